"""What a step reads beside the cohort's table: further masks, folders, presets and models."""

import os
import shlex
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest

import kitsview
from kitsview import Study
from kitsview.cli.main import main
from kitsview.cohort import study_file
from kitsview.cohort.checksums import MISSING, path_checksum
from kitsview.cohort.partitions import record_use, uses_of
from kitsview.core.context import LocalContext
from kitsview.core.result import Result
from kitsview.study.differences import Comparison
from kitsview.study.script import command_of, script_of
from tests.study.conftest import clinic_table

COX = {"time": "days", "event": "died", "predictors": ["age", "size"]}
CLASSIFY = {"outcome": "malignant", "predictors": ["age", "size"], "repeats": 1}


def write_cube(path, side, value=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    array = np.zeros((12, 12, 12), np.uint8)
    array[1:side, 1:side, 1:side] = value
    nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), path)


@pytest.fixture
def masked(tmp_path):
    """Three cases with an image and two readers' masks, and a folder of predictions."""
    folder, rows = tmp_path / "project", ["case,image,mask,mask_second"]
    for number in range(3):
        for kind, side in ("image", 9), ("mask", 5), ("second", 6), ("predicted", 7):
            write_cube(folder / kind / f"case{number}.nii.gz", side + number)
        files = (f"{kind}/case{number}.nii.gz" for kind in ("image", "mask", "second"))
        rows.append(",".join([f"case{number}", *files]))
    (folder / "manifest.csv").write_text("\n".join(rows))
    return Study.create(folder / "b.kvstudy", kitsview.open_cohort(folder / "manifest.csv"))


def moved(study, target):
    shutil.move(study.path.parent, target)
    return Study.open(target / study.path.name)


def changes(study):
    return study.changes(study.cohort())


def test_a_change_to_another_readers_mask_is_marked(masked):
    kitsview.run("consensus", masked, add=True)
    masked.refresh()
    write_cube(masked.path.with_name("second") / "case1.nii.gz", 3)
    assert changes(masked) == {1: ["A further mask has changed for case1."]}


def test_a_folder_of_predictions_changes_with_its_names_but_not_with_what_is_hidden(masked):
    folder = masked.path.with_name("predicted")
    masked.run("score", masked.cohort(), {"predictions": [folder]})
    write_cube(folder / ".git" / "index.nii", 2)
    assert not changes(masked)
    (folder / "case2.nii.gz").rename(folder / "case9.nii.gz")
    assert changes(masked) == {1: [f"{folder} has changed."]}


def test_commands_and_scripts_follow_files_that_moved_with_the_study(masked, tmp_path):
    masked.run("score", masked.cohort(), {"predictions": [masked.path.with_name("predicted")]})
    study = moved(masked, tmp_path / "elsewhere")
    assert main(shlex.split(command_of(study, study[1]))[1:]) == 0
    exec(script_of(study), names := {})
    assert names["step_1"].tables.keys() == study[1].tables.keys()


def test_a_users_preset_travels_in_the_study(masked, tmp_path):
    (preset := tmp_path / "mine.yaml").write_text("featureClass:\n  firstorder:\n")
    masked.run("measure", masked.cohort(), {"features": "radiomics", "preset": str(preset)})
    preset.unlink()
    study = moved(masked, tmp_path / "elsewhere")
    assert not changes(study)
    assert kitsview.replay(study).artefacts["reproduced"]
    assert main(shlex.split(command_of(study, study[1]))[1:]) == 0


def test_a_model_that_an_inner_analysis_names_is_checked_and_found(study, tmp_path, monkeypatch):
    monkeypatch.chdir(study.path.parent)
    kitsview.run("classify", study, save_model="m.kvmodel", **CLASSIFY)
    clinic_table(seed=1).assign(patient=lambda own: "Q" + own["patient"]).to_csv("new.csv")
    study = Study.create("new.kvstudy", kitsview.open_cohort("new.csv"))
    study.run("sensitivity", study.cohort(), {"of": "apply-model --model m.kvmodel"})
    monkeypatch.chdir(tmp_path)
    study = moved(study, tmp_path / "elsewhere")
    assert kitsview.replay(study).artefacts["reproduced"]
    study.path.with_name("m.kvmodel").write_text("another")
    assert "m.kvmodel has changed" in changes(study)[1][0]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="It needs a named pipe")
def test_a_pipe_in_place_of_a_file_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert path_checksum(tmp_path / "pipe", LocalContext()) == MISSING


def test_an_early_step_is_no_way_round_the_log_of_a_later_test_set(study):
    study.run("classify", study.cohort(), CLASSIFY)
    study.run("partition", study.cohort(), {"stratify": "malignant", "save_as": "split"})
    exec(script_of(study), {})
    assert not uses_of(study.cohort())
    result = kitsview.run("classify", study.cohort(step=1), **CLASSIFY | {"predictors": ["age"]})
    assert [own.kind for own in uses_of(study.cohort())] == ["analysed"]
    assert any("use 1 of the test set" in note for note in result.notes)


def test_a_study_that_cannot_be_reached_has_no_test_set_to_speak_of(study):
    cohort = study.cohort()
    unreachable = study_file.StudyFile(study.path.with_name("gone.kvstudy"))
    assert record_use(replace(cohort, study=unreachable), "cox", {}) == []


def test_a_number_that_only_the_summary_holds_is_compared():
    def differences(summary):
        return Comparison(Result("Of 1,200, p = 0.03.", {}), Result(summary, {}), 1e-9).differences

    assert not differences("Among 1,200 patients, p was 0.03.")
    assert [own.where for own in differences("Of 1,200, p = 0.04.")] == ["Summary"]


def test_a_step_keeps_the_labels_of_an_analysis_that_was_repeated_by_default(study):
    result = kitsview.run("sensitivity", study, of="cox --time days --event died --predictors age")
    result.params["of"] = None
    assert {"age", "days", "died"} <= study.inputs(study.add(result, study.cohort())).labels.keys()
