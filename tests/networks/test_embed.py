from tests.networks.extra import skip_without, tiny_encoder

skip_without()

import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import kitsview
from kitsview.cohort.kept_embeddings import KeptEmbeddings
from kitsview.cohort.store import MemoryStore
from kitsview.core.errors import InputError
from kitsview.networks import encoders
from kitsview.study.recording import given_again
from kitsview.study.step import StudyStep
from tests.masks import save
from tests.networks.phantoms import AFFINE, phantom, phantom_cohort, with_case


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"))


def reopened(cohort):
    return replace(cohort, measurements=None, embeddings=KeptEmbeddings())


def columns_of(cohort):
    return cohort.table.set_index("case_id").filter(like="embedding_")


def test_a_vector_is_the_mean_of_the_models_last_layer_on_normalised_colours(encoder):
    from transformers import Dinov2Model

    grey = np.random.default_rng(0).random((28, 28), np.float32)
    colours = np.stack([(grey - 0.5) / 0.2, (grey - 0.4) / 0.25, (grey - 0.3) / 0.3])
    states = Dinov2Model.from_pretrained(encoder)(torch.tensor(colours)[None]).last_hidden_state
    found = encoders.load_encoder(encoder, "cpu").vectors(grey[None])
    assert np.allclose(found, states.mean(dim=1).detach().numpy(), atol=1e-5)


def test_embeddings_are_an_imaging_block_for_fusion(encoder, tmp_path):
    cohort = phantom_cohort(tmp_path, range(24))
    cohort.record["age"] = np.random.default_rng(0).normal(60, 9, 24)
    kitsview.run("embed", cohort, encoder=encoder)
    options = {"blocks": ["clinical", "imaging"], "folds": 3, "repeats": 1}
    result = kitsview.run(
        "classify",
        pickle.loads(pickle.dumps(reopened(cohort))),
        predictors=["age"],
        imaging=["embedding_*"],
        known_in_time=["embedding_*"],
        **options,
    )
    auc = result.tables["performance"].query("metric == 'auc'").set_index("model")["estimate"]
    assert auc["elastic-net:imaging"] > 0.95 > auc["elastic-net:clinical"]
    step = f"scatter --x age --y {columns_of(cohort).columns[0]}"
    with pytest.raises(InputError, match="do not follow a perturbed contour"):
        kitsview.run("propagate", cohort, of=step)


@pytest.mark.parametrize("changed", ["image_path", "mask_path"])
def test_they_do_not_outlive_a_file_and_only_that_case_is_embedded_again(
    encoder, tmp_path, monkeypatch, changed
):
    cohort = phantom_cohort(tmp_path, range(3))
    made = kitsview.run("embed", cohort, encoder=encoder).tables["embeddings"].set_index("case")
    assert np.array_equal(columns_of(reopened(cohort)), made)
    save(getattr(cohort["p01"], changed), phantom(9)[changed == "mask_path"], AFFINE)
    for own in (cohort, reopened(cohort)):
        assert columns_of(own).isna().all(axis=1).tolist() == [False, True, False]
        result = kitsview.run("measure", own)
        assert any("embedding columns are empty for p01:" in note for note in result.notes)

    read, read_tumour = [], encoders.read_tumour
    monkeypatch.setattr(
        encoders, "read_tumour", lambda case, w: read.append(case.id) or read_tumour(case, w)
    )
    result = kitsview.run("embed", cohort, encoder=encoder)
    assert read == ["p01"]
    assert (columns_of(cohort) != made).any(axis=1).tolist() == [False, True, False]
    assert not any("are empty" in note for note in result.notes)


def test_other_weights_or_settings_give_other_names_and_the_columns_can_go(encoder, tmp_path):
    cohort, names = phantom_cohort(tmp_path / "cases", range(2)), set()
    for options in ({}, {"slices": 1}, {"encoder": tiny_encoder(tmp_path / "other", seed=1)}):
        kitsview.run("embed", cohort, **{"encoder": encoder} | options)
        assert columns_of(cohort).shape == (2, 8)
        names.add(columns_of(cohort).columns[0])
    kitsview.run("embed", cohort, encoder=str(shutil.copytree(encoder, tmp_path / "moved")))
    assert len(names) == 3
    assert columns_of(cohort).columns[0] in names
    kitsview.run("embed", cohort, remove=True)
    assert columns_of(cohort).empty
    assert columns_of(reopened(cohort)).empty


def test_the_first_saved_version_reads_and_a_damaged_one_is_noted(tmp_path):
    cohort = phantom_cohort(tmp_path, range(1))
    (path := cohort.store.where("embeddings")).parent.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).parent / "samples" / "embeddings-1.json", path)
    assert list(columns_of(cohort)) == ["embedding_0123ab_1", "embedding_0123ab_2"]
    path.write_text("{")
    assert columns_of(cohort).empty
    assert "Run embed again" in cohort.embeddings.notes(cohort)[0]


def test_a_case_without_ct_is_named(encoder, tmp_path):
    cohort = with_case(phantom_cohort(tmp_path, range(2)), "p01", images={})
    assert "Left out p01: There is no CT." in kitsview.run("embed", cohort, encoder=encoder).notes
    with pytest.raises(InputError, match="p01: There is no CT"):
        kitsview.run("embed", cohort.subset([False, True], "one"), encoder=encoder)


def test_pickled_weights_a_folders_own_code_and_a_mistyped_path_are_refused(encoder, tmp_path):
    old, custom = (shutil.copytree(encoder, tmp_path / name) for name in ("old", "custom"))
    (old / "model.safetensors").unlink()
    torch.save(encoders.load_encoder(encoder, "cpu").model.state_dict(), old / "pytorch_model.bin")
    (custom / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}
    (custom / "config.json").write_text(json.dumps(config))
    for folder in (old, custom):
        with pytest.raises(InputError, match="cannot be loaded as an encoder"):
            encoders.load_encoder(str(folder), "cpu")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="no such folder"):
        encoders.load_encoder(str(tmp_path / "absent"), "cpu")


def test_the_default_encoder_finds_tumours_of_one_kind_alike(tmp_path):
    from huggingface_hub import snapshot_download

    try:
        snapshot_download("facebook/dinov2-small", allow_patterns=["*.json", "*.safetensors"])
    except OSError as error:
        pytest.skip(f"the model cannot be had: {error}")
    table = kitsview.run("embed", phantom_cohort(tmp_path, range(4)), slices=1).tables["embeddings"]
    vectors = table.drop(columns="case").to_numpy()
    assert vectors.shape == (4, 384)
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    assert distances[[0, 1], [2, 3]].mean() < distances[[0, 0, 2, 2], [1, 3, 1, 3]].mean()


def test_a_step_that_is_run_again_downloads_no_encoder(tmp_path, monkeypatch):
    def absent(name, device, *, offline):
        assert offline
        raise OSError

    monkeypatch.setattr(encoders, "_load", absent)
    blank = dict.fromkeys(["title", "summary", "when", "result", "provenance", "inputs"], "")
    step = StudyStep(analysis="embed", params={"encoder": "someone/model"}, **blank)
    given = given_again(step, MemoryStore(), None)
    with pytest.raises(InputError, match="not on this computer"):
        kitsview.run("embed", phantom_cohort(tmp_path, range(1)), **given)


def test_a_study_holds_the_columns_for_a_machine_with_no_cache(encoder, tmp_path, monkeypatch):
    for case in phantom_cohort(tmp_path / "loose", range(2)):
        (home := tmp_path / "data" / case.id).mkdir(parents=True)
        shutil.copy(case.image_path, home / f"ct{''.join(case.image_path.suffixes)}")
        shutil.copy(case.mask_path, home / f"mask{''.join(case.mask_path.suffixes)}")
    named = kitsview.name_structures(tmp_path / "data", {"label 2": "tumor"})
    study = kitsview.Study.create(tmp_path / "a.kvstudy", named)
    made = kitsview.run("embed", study, add=True, encoder=encoder).tables["embeddings"]
    monkeypatch.setenv("KITSVIEW_CACHE", str(tmp_path / "empty"))
    assert np.array_equal(columns_of(study.cohort()), made.set_index("case"))
