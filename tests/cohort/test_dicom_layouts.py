"""DICOM exports and pictures, opened without a manifest."""

import shutil

import numpy as np
import pytest
from PIL import Image

from kitsview.cohort.layouts import pairing
from kitsview.cohort.opening import open_cohort
from tests.imaging.formats.samples import write_series
from tests.masks import cube, save


@pytest.mark.parametrize("part", ["", "image", "mask", "mask/DCM_RS_00060.dcm"])
def test_a_series_and_its_contours_open_together(shared, part):
    (case,) = open_cohort(shared / "data" / "ibsi1_ct_phantom" / "dicom" / part)
    assert case.read_image().array.shape == (204, 201, 60)
    assert case.read_mask().region(1).voxels == pytest.approx(125256, rel=0.01)


def test_a_folder_of_patients_is_a_cohort(shared, tmp_path):
    samples = shared / "data" / "formats" / "dicom_seg"
    for patient, inner in (("p1", "."), ("p2", "study/ct")):
        (home := tmp_path / patient / inner).mkdir(parents=True, exist_ok=True)
        for file in (samples / "ct-3slice").iterdir():
            shutil.copyfile(file, home / file.name)
        shutil.copyfile(samples / "liver.dcm", tmp_path / patient / "liver.dcm")
    write_series(tmp_path / "p3" / "ct", [0, 1, 2], PatientID="other")
    cohort = open_cohort(tmp_path)
    assert list(cohort.cases) == ["p1", "p2", "p3"]
    assert [cohort[p].read_mask().region(1).voxels for p in ("p1", "p2")] == [107098, 107098]
    assert not cohort["p3"].masks
    assert not open_cohort(tmp_path / "p3" / "ct")["ct"].masks


def test_the_series_of_one_study_are_one_case(tmp_path):
    for number in (1, 2):
        write_series(tmp_path / f"s{number}", [0, 1], SeriesInstanceUID=f"1.2.{number}")
    assert list(open_cohort(tmp_path).cases) == [tmp_path.name]


def test_a_folder_of_unnamed_scans_opens_as_images(tmp_path):
    for name in ("p1", "p2"):
        save(tmp_path / f"{name}.nii.gz", cube().astype("int16") - 1000)
    assert [bool(case.images) for case in open_cohort(tmp_path)] == [True, True]


def test_a_folder_with_one_table_opens_it(tmp_path):
    (tmp_path / "ages.csv").write_text("id,age\nP1,61\n")
    assert list(open_cohort(tmp_path).record["age"]) == [61]


def test_screenshots_are_not_cases(tmp_path):
    for name in ("a_mask", "b_mask"):
        save(tmp_path / f"{name}.nii.gz", cube())
    (tmp_path / "figures").mkdir()
    for name in ("screenshot.png", "figures/a.png"):
        Image.new("L", (8, 8)).save(tmp_path / name)
    assert list(open_cohort(tmp_path).cases) == ["a_mask", "b_mask"]
    assert pairing.list_files(tmp_path) == ["a_mask.nii.gz", "b_mask.nii.gz"]


@pytest.mark.parametrize(
    ("pixels", "is_mask"),
    [
        (np.tile(np.arange(100), (40, 1)), False),
        (np.random.default_rng(0).integers(0, 12, (40, 40)), False),
        (np.kron([[0, 1], [2, 0]], np.ones((20, 20))), True),
    ],
)
def test_a_grey_photograph_is_an_image(tmp_path, pixels, is_mask):
    Image.fromarray(pixels.astype("uint8")).save(tmp_path / "a.png")
    for source in (tmp_path / "a.png", tmp_path):
        assert open_cohort(source).has_masks == is_mask
