"""A notebook keeps its cohort while other programs write to the files."""

import json
import os
import time
from pathlib import Path

import numpy as np
import pytest

import kitsview
from kitsview import InputError, Study
from kitsview.cohort import editing
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.filters import Range, Step, apply_steps
from tests.imaging.formats.samples import square, write_rtstruct, write_series
from tests.masks import save


def write_cube(folder, number, side):
    array = np.zeros((12, 12, 12), np.uint8)
    array[:side, :side, :side] = 2
    save(folder / f"case_{number:05d}" / "segmentation.nii.gz", array, np.eye(4))


def write_record(folder, age):
    rows = [{"case_id": f"case_{n:05d}", "age_at_nephrectomy": age + n} for n in range(3)]
    (folder / "kits.json").write_text(json.dumps(rows))


@pytest.fixture
def folder(tmp_path):
    for number in range(3):
        write_cube(tmp_path / "data", number, 4 + number)
    write_record(tmp_path / "data", 50)
    return tmp_path / "data"


def voxels(cohort):
    return kitsview.run("measure", cohort).tables["measurements"]["voxels"].tolist()


def test_a_replaced_mask_is_measured_again_in_the_cohort_and_its_subsets(folder):
    cohort = kitsview.open_cohort(folder)
    assert voxels(cohort) == [64, 125, 216]
    older = apply_steps(cohort, [Step(Range("age_at_nephrectomy", low=51))])
    large = apply_steps(cohort, [Step(Range("tumor_volume_cm3", low=0.1))])
    write_cube(folder, 1, 2)
    assert cohort.table["tumor_volume_cm3"].tolist() == pytest.approx([0.064, 0.008, 0.216])
    assert voxels(older) == [8, 216]
    with pytest.raises(InputError, match="chosen by the measurements"):
        voxels(large)


def test_a_replaced_record_is_refused_until_it_is_opened_again(folder):
    cohort = kitsview.open_cohort(folder)
    write_record(folder, 100)
    for use in (lambda: cohort.table, lambda: kitsview.run("describe", cohort)):
        with pytest.raises(InputError, match=r"kits\.json: It has changed"):
            use()
    assert kitsview.open_cohort(folder).table["age_at_nephrectomy"][0] == 100


def test_a_table_counts_from_when_it_is_read_and_may_be_removed(folder, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("case_id,grade\ncase_00000,1\n")
    cohort, alone = kitsview.open_cohort(folder), kitsview.open_cohort(sheet)
    editing.preview_join(cohort, sheet)
    sheet.write_text("case_id,grade\ncase_00000,22\n")
    joined = editing.add_join(cohort, sheet)
    assert joined.table["grade"][0] == 22
    sheet.write_text("case_id,grade\ncase_00000,333\n")
    for own in (joined, alone):
        with pytest.raises(InputError, match=r"sheet\.csv"):
            own.table  # noqa: B018
    sheet.unlink()
    assert alone.table["grade"][0] == 1


def test_a_step_never_takes_the_checksum_of_a_file_that_came_after_its_run(folder, tmp_path):
    study = Study.create(tmp_path / "a.kvstudy", kitsview.open_cohort(folder))
    tomorrow = time.time() + 86_400
    os.utime(folder / "case_00000" / "segmentation.nii.gz", (tomorrow, tomorrow))
    result = kitsview.run("measure", cohort := study.cohort())
    time.sleep(0.02)  # a file's clock ticks more coarsely
    write_cube(folder, 1, 2)
    study.add(result, cohort)
    study.run("measure", cohort, {})
    assert study.changes(study.cohort()) == {1: ["The mask has changed for case_00001."]}


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="It needs Linux's /proc")
def test_a_folder_that_takes_no_files_is_not_said_to_be_busy(folder):
    with pytest.raises(InputError, match=r"cannot be written.*must be writable"):
        Study.create("/proc/a.kvstudy", kitsview.open_cohort(folder))


def test_slices_that_are_overwritten_in_place_are_measured_again(tmp_path):
    def write_ct(spacing):
        write_series(tmp_path / "ct", [0, 2, 4], shape=(20, 20), PixelSpacing=[spacing] * 2)

    write_ct(1)
    outlines = write_rtstruct(tmp_path / "rs.dcm", {"tumor": [square(0.75, 4.75, 2)]})
    case = Case("a", {"ct": tmp_path / "ct"}, {"outlines": outlines})
    cohort = Cohort.of_cases([case], "a")
    assert voxels(cohort) == [16]
    write_ct(0.5)
    assert voxels(cohort) == [64]
