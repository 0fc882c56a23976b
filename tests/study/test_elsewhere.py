"""A study on another machine: no cache, no settings, and perhaps no CTs."""

import json
import shutil

import numpy as np
import pytest

import kitsview
from kitsview import InputError, Study
from kitsview.cli.main import main
from kitsview.cohort import editing
from kitsview.cohort.case import Case
from kitsview.cohort.derived import Derived
from kitsview.cohort.filters import Range, Step, apply_steps
from kitsview.cohort.structures import name_structures
from kitsview.core.figures import Axis, Figure, Panel, Points
from kitsview.study.differences import Comparison
from tests.cohort.test_extraction import CASES, QUICK, scan, write_cohort
from tests.masks import save
from tests.study.conftest import clinic_table

MEANS = list(range(100, 100 + CASES))
SCATTER = {"x": "tumor_stat_mean", "y": "tumor_volume_cm3"}


@pytest.fixture
def new_machine(tmp_path, monkeypatch):
    def start():
        for name in ("KITSVIEW_CACHE", "KITSVIEW_CONFIG"):
            shutil.rmtree(tmp_path / name, ignore_errors=True)
            monkeypatch.setenv(name, str(tmp_path / name))

    start()
    return start


@pytest.fixture
def reads(monkeypatch):
    seen, read = [], Case.read_image
    monkeypatch.setattr(Case, "read_image", lambda c, **o: seen.append(c.id) or read(c, **o))
    return seen


@pytest.fixture
def radiomic(tmp_path, new_machine):
    data = write_cohort(tmp_path / "project" / "data")
    study = Study.create(data.with_name("a.kvstudy"), kitsview.open_cohort(data))
    kitsview.run("measure", study, add=True, keep=True, **QUICK)
    kitsview.run("scatter", study, add=True, **SCATTER)
    return study


def means(study):
    return study.cohort().table["tumor_stat_mean"].tolist()


def changes(study):
    return study.changes(study.cohort())


def test_a_replay_finds_what_a_wrong_cache_had_put_into_a_step(radiomic, tmp_path, reads):
    entry = next((tmp_path / "KITSVIEW_CACHE" / "measurements").iterdir())
    stored = json.loads(entry.read_text())
    stored["value"]["labels"][0]["voxels"] += 1
    entry.write_text(json.dumps(stored))
    kitsview.run("measure", radiomic, add=True)
    editing.add_derived(radiomic.cohort(), Derived("twice", "2 * tumor_stat_mean"))
    kitsview.run("scatter", radiomic, add=True, **SCATTER | {"x": "twice"})
    reads.clear()
    assert kitsview.replay(radiomic, cached=True).tables["steps"]["outcome"][2] == "same"
    assert not reads
    outcomes = kitsview.replay(radiomic).tables["steps"]["outcome"]
    assert outcomes.tolist() == ["same", "same", "differs", "same"]
    assert len(reads) == CASES
    assert json.loads(entry.read_text()) == stored


def test_the_columns_open_with_no_cache_and_follow_a_changed_image(radiomic, new_machine, reads):
    new_machine()
    reads.clear()
    assert (means(radiomic), reads) == (MEANS, [])
    save(radiomic.path.with_name("data") / "case_00002" / "imaging.nii.gz", scan(2)[0] * 0 + 7)
    assert (means(radiomic), reads) == ([100, 101, 7, 103, 104, 105], ["case_00002"])


def test_the_columns_open_without_the_cts_but_not_for_another_mask(radiomic, new_machine):
    new_machine()
    data = radiomic.path.with_name("data")
    for image in data.glob("*/imaging.nii.gz"):
        image.unlink()
    kitsview.run("measure", radiomic, **QUICK)  # this caches what the masks alone give
    assert means(radiomic) == MEANS
    assert changes(radiomic)[2][0].startswith("The image is missing for case_00000")
    assert kitsview.replay(radiomic, cached=True).tables["steps"]["outcome"][1] == "same"
    assert kitsview.replay(radiomic).tables["steps"]["outcome"][1] == "failed"
    save(data / "case_00000" / "segmentation.nii.gz", scan(1)[1])
    assert means(radiomic) == pytest.approx([float("nan"), *MEANS[1:]], nan_ok=True)


def test_a_new_study_takes_the_values_along_and_damaged_ones_are_made_again(
    tmp_path, new_machine, reads
):
    kitsview.measure(data := write_cohort(tmp_path / "data"), keep=True, **QUICK)
    study = Study.create(tmp_path / "a.kvstudy", kitsview.open_cohort(data))
    new_machine()
    reads.clear()
    assert (means(study), reads) == (MEANS, [])
    study.cohort().store.update("values/radiomics", lambda own: own.replace(b"103.0", b'"x"'))
    assert (means(study), reads) == (MEANS, ["case_00003"])


@pytest.fixture
def abroad(study, tmp_path, new_machine):
    """A model's second cohort, whose `size` is a derived column."""
    table = clinic_table(seed=1).assign(patient=lambda own: "Q" + own["patient"])
    table = table.assign(mm=table["size"] * 10).drop(columns="size")
    table.to_csv(path := tmp_path / "abroad.csv", index=False)
    editing.add_derived(kitsview.open_cohort(path), Derived("size", "mm / 10"))
    options = {"predictors": ["age", "size"], "models": ["logistic"], "repeats": 1}
    kitsview.run("classify", study, add=True, outcome="malignant", **options)
    kitsview.run("transport", study, add=True, other=path)
    return path


def test_what_was_added_to_a_second_cohort_is_checked_and_replayed(study, abroad):
    assert not changes(study)
    other = editing.remove_derived(kitsview.open_cohort(abroad), "size")
    editing.add_derived(other, Derived("size", "mm / 20"))
    [reason] = changes(study)[2]
    assert reason.startswith(f"In {abroad}: The values or the dictionary entry have changed")
    assert kitsview.replay(study).artefacts["reproduced"]


def test_a_second_cohort_is_relinked_with_what_was_added(study, abroad, new_machine, capsys):
    new_machine()
    (place := abroad.parent / "far" / "abroad.csv").parent.mkdir()
    abroad.rename(place)
    assert changes(study) == {2: [f"{abroad} is missing."]}
    with pytest.raises(InputError, match=r"Give one of: .*abroad\.csv"):
        study.relink(place, of="other.csv")
    assert main(["relink", str(study.path), str(place), "--of", "abroad.csv"]) == 0
    assert "match every step" in capsys.readouterr().out
    assert kitsview.replay(study).artefacts["reproduced"]
    assert kitsview.run("transport", study, other=place).summary == study[2].summary


def test_a_study_as_the_second_cohort_changes_with_its_data_and_not_its_steps(study, abroad):
    other = Study.create(abroad.with_suffix(".kvstudy"), kitsview.open_cohort(abroad))
    study.remove(2)
    kitsview.run("transport", study, add=True, other=other.path)
    kitsview.run("describe", other, add=True)
    assert not changes(study)
    editing.remove_derived(other.cohort(), "size")
    assert list(changes(study)) == [3]
    assert kitsview.replay(study).artefacts["reproduced"]


def test_names_given_to_predicted_masks_mark_the_step_that_scored_them(tmp_path, new_machine):
    data = write_cohort(tmp_path / "data")
    for number in range(CASES):
        save(tmp_path / "predicted" / f"case_{number:05d}.nii.gz", scan(number + 1)[1])
    study = Study.create(tmp_path / "a.kvstudy", kitsview.open_cohort(data))
    for _ in range(2):
        kitsview.run("compare", study, add=True, test=tmp_path / "predicted")
    name_structures(kitsview.open_cohort(tmp_path / "predicted"), {"label 1": "tumor"})
    assert "The mask has changed" in changes(Study.open(study.path))[1][0]
    assert kitsview.replay(study).artefacts["reproduced"]


@pytest.mark.parametrize("by_filter", [True, False])
def test_a_subset_as_the_second_cohort_is_checked_and_replayed_as_one(study, abroad, by_filter):
    whole = kitsview.open_cohort(abroad)
    older = apply_steps(whole, [Step(Range("age", low=55))])
    older = older if by_filter else whole.subset(whole.record["age"] >= 55, "the older")
    summary = kitsview.run("transport", study, add=True, other=older).summary
    assert summary != study[2].summary
    assert not changes(study)
    assert kitsview.replay(study).artefacts["reproduced"]
    assert kitsview.run("transport", study, other=abroad).summary == study[2].summary


def test_two_subsets_of_one_second_cohort_are_not_kept_as_one(tmp_path, new_machine):
    study = Study.create(tmp_path / "a.kvstudy", kitsview.open_cohort(write_cohort(tmp_path / "a")))
    whole = kitsview.open_cohort(write_cohort(tmp_path / "b"))
    some = whole.subset(whole.record.index > 1, "the later")
    with pytest.raises(InputError, match="two selections"):
        kitsview.run("score", study, add=True, predictions=[whole, some])


def test_points_that_are_drawn_in_another_order_are_no_difference():
    def drawn(x, cases):
        panel = Panel(Axis("x"), Axis("y"), [Points(x, np.square(x), list(cases))])
        return kitsview.Result("", {}, figures=[Figure("dots", "Dots", [panel])])

    assert not Comparison(drawn([1, 2, 3], "abb"), drawn([3, 1, 2], "bab"), 0).differences
    assert Comparison(drawn([1, 2, 3], "abb"), drawn([3, 1, 2], "abb"), 0).differences


def test_the_opened_demo_replays_as_a_second_cohort(tmp_path, demo):
    study = Study.create(tmp_path / "a.kvstudy", demo)
    kitsview.run("surface-distance", study, add=True, test=demo)
    assert study.steps[0].params["test"] == "demo"
    assert main(["replay", str(study.path), "--cached"]) == 0


def test_a_part_of_the_demo_replays_as_that_part(tmp_path, demo):
    study = Study.create(tmp_path / "a.kvstudy", demo)
    some = demo.subset(demo.record.index < 4, "the first")
    result = kitsview.run("compare", study, add=True, test=some)
    assert result.summary != kitsview.run("compare", demo, test=demo).summary
    assert not changes(study)
    assert main(["replay", str(study.path), "--cached"]) == 0
