from tests.networks.extra import skip_without

skip_without()

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

import kitsview
from kitsview.analyses.imaging import _cnn_training
from kitsview.cohort.case import Case
from kitsview.cohort.partitions import save_partition
from kitsview.core.errors import InputError
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.volume import Volume
from kitsview.networks.architectures import restored
from kitsview.networks.checkpoint import load_checkpoint
from kitsview.networks.classifying import Committee
from kitsview.networks.devices import as_batch
from kitsview.networks.patches import patch_of, read_tumour, views
from tests.masks import save
from tests.networks.phantoms import AFFINE, BRIEF, CNN, phantom, phantom_cohort, with_case


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("cnn") / "net.safetensors"


@pytest.fixture(scope="module")
def trained(phantoms, saved):
    return kitsview.run("cnn", phantoms, **CNN, epochs=3, steps=20, folds=2, save_checkpoint=saved)


def estimates(result):
    return result.tables["performance"].set_index(["model", "metric"])["estimate"]


def test_it_beats_the_baseline_on_held_out_patients(trained):
    found = estimates(trained)
    assert (found["cnn", "auc"], found["baseline", "auc"]) == (1, 0.5)
    chances = trained.artefacts["classification"].evaluation.scores.held_outs["cnn"].predictions
    brier = brier_score_loss(np.arange(16) % 2, chances[0, :, 1])
    assert found["cnn", "brier"] == pytest.approx(brier)
    assert "model" not in trained.artefacts


def test_no_network_sees_a_patient_whom_it_is_scored_on(phantoms, monkeypatch):
    def spy(design, draw, validation, *rest):
        seen.append(({patch.scan for patch in draw.args[0]}, validation[0]))
        designs.append(design)
        return train(design, draw, validation, *rest)

    seen, designs, train = [], [], _cnn_training.train
    monkeypatch.setattr(_cnn_training, "train", spy)
    twice = with_case(phantoms, "p03", images=phantoms["p01"].images)
    result = kitsview.run("cnn", twice, **CNN, **BRIEF, folds=4)
    folds = result.artefacts["classification"].evaluation.scores.held_outs["cnn"].folds[0]
    assert folds[1] == folds[3]
    for case, fold in zip(twice, folds, strict=True):
        patch, (scans, validation) = patch_of(case, designs[0]), seen[fold]
        assert patch.scan not in scans
        middle = views(patch, patch.areas.argmax(keepdims=True), designs[0])
        assert not (validation == middle).all(axis=(1, 2, 3)).any()


def test_saliency_adds_up_to_the_log_odds_and_lies_on_the_tumour(trained, phantoms, saved):
    checkpoint = load_checkpoint(saved, "cnn")
    design, weights = checkpoint.card.design, checkpoint.members[0]
    patch = patch_of(phantoms["p01"], design)
    planes = views(patch, np.arange(len(patch.image)), design)
    odds = restored(design, weights, "cpu")(
        as_batch(np.concatenate([planes, 0 * planes[:1]]), "cpu")
    )
    parts = Committee(design, [weights], "cpu").saliency(patch, 1).sum(axis=(1, 2))
    assert np.allclose(parts, (odds[:-1, 1] - odds[-1, 1]).detach().numpy(), atol=1e-4)

    means = []
    for number in (0, 1):
        drawn = trained.artefacts["overlays"][f"p{number:02}"]().volume
        known = np.isfinite(drawn.array)
        places = np.rint(drawn.grid.to_world(np.argwhere(known)) / 3).astype(int)
        on_it, mask = phantom(number)[1][tuple(places.T)] == 2, phantom(number)[1]
        assert on_it.sum() > 0.9 * (mask == 2).sum()
        assert on_it.mean() > 0.5
        means.append(drawn.array[known].mean())
    assert means[1] > means[0]


def test_a_checkpoint_scores_only_new_patients_and_needs_no_outcome(trained, saved, tmp_path):
    cohort = phantom_cohort(tmp_path, [3, *range(20, 26)])
    result = kitsview.run("cnn", cohort, checkpoint=saved)
    assert "in 6 patients" in result.summary
    assert estimates(result)["cnn", "auc"] == 1
    bare = replace(cohort, record=cohort.record[["case_id"]], defaults={})
    table = kitsview.run("cnn", bare, checkpoint=saved).tables["probabilities"]
    assert table.equals(result.tables["probabilities"])
    assert set(table.loc[table["learnt_from"], "case"]) == {"p03"}


def test_a_named_test_set_is_scored_by_networks_that_learnt_from_the_rest(tmp_path):
    parts = {f"p{n:02}": "test" if n < 4 else "train" for n in range(16)}
    cohort = save_partition(phantom_cohort(tmp_path), "split", parts, "")
    result = kitsview.run("cnn", cohort, **CNN, **BRIEF, folds=2, partition="split", slices=3)
    assert set(result.tables["predictions"]["case"]) == {"p00", "p01", "p02", "p03"}
    assert result.provenance["network"]["patients"] == 12


def test_it_tells_three_classes_apart(phantoms):
    cohort = replace(phantoms, record=phantoms.record.assign(kind=list("abc" * 6)[:16]))
    result = kitsview.run("cnn", cohort, outcome="kind", **CNN, **BRIEF, folds=2)
    assert "(3 classes)" in result.summary
    assert result.artefacts["overlays"]["p00"]().title.startswith("Log odds of")


def test_a_class_of_one_and_unusable_cases_are_named(phantoms, tmp_path):
    lonely = replace(phantoms, record=phantoms.record.assign(malignant=np.arange(16) != 5))
    with pytest.raises(InputError, match="“Malignant” No, and has only p05"):
        kitsview.run("cnn", lonely)
    healthy = save(tmp_path / "kidney.nii", phantom(2)[1].clip(0, 1), AFFINE)
    cohort = with_case(with_case(phantoms, "p01", images={}), "p02", masks={"mask": healthy})
    notes = " ".join(kitsview.run("cnn", cohort, **CNN, **BRIEF, folds=2).notes)
    assert "p01: There is no CT" in notes
    assert "p02: The mask has no tumour" in notes


def test_a_cached_patch_follows_its_mask(trained, saved, tmp_path):
    design, (case,) = load_checkpoint(saved, "cnn").card.design, phantom_cohort(tmp_path, [0])
    before = patch_of(case, design).areas.sum()
    assert patch_of(case, design).areas.sum() == before
    save(case.mask_path, (phantom(0)[1] > 0).astype(np.uint8) * 2, AFFINE)
    assert patch_of(case, design).areas.sum() > 2 * before


def test_the_tumour_is_found_by_its_name_and_never_by_its_size():
    image, mask = phantom(0)
    case = Case("p", {"CT": Volume(image, AFFINE)}, {"mask": Volume(mask, AFFINE)})
    with pytest.raises(InputError, match="which is the tumour"):
        read_tumour(case, (-150, 300))
    named = replace(case, labels=LabelSet({1: Label("mass"), 2: Label("artery")}))
    assert read_tumour(named, (-150, 300))[1].voxels == (mask == 1).sum()
