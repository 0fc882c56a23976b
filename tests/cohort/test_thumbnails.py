import os

import nibabel as nib
import numpy as np
import pytest

from kitsview.cohort import thumbnails
from kitsview.cohort.case import Case
from kitsview.cohort.thumbnails import as_rgb, identity_of, make_thumbnail, remembered_thumbnail
from kitsview.core.folders import result_cache
from kitsview.imaging import formats
from kitsview.imaging.formats.boxes import read_box
from tests.masks import KITS_AFFINE, save


@pytest.fixture
def case(tmp_path):
    mask = np.zeros((8, 200, 220), np.uint8)
    mask[1:4, 90:100, 100:110], mask[2, 85:105, 100:120] = 1, 1
    image = np.arange(mask.size, dtype=np.float32).reshape(mask.shape)
    images = {"CT": save(tmp_path / "ct.nii.gz", image, KITS_AFFINE)}
    return Case("a", images, {"mask": save(tmp_path / "mask.nii", mask, KITS_AFFINE)})


def remembered(case):
    return remembered_thumbnail(case, identity_of(case))


def test_it_is_the_largest_slice_with_the_image_under_it(case):
    thumbnail = make_thumbnail(case)
    whole = case.read_image()
    low = np.rint(whole.grid.to_index(thumbnail.affine[:3, 3])).astype(int)
    assert (low[0], thumbnail.labels.sum()) == (2, 400)
    assert (
        thumbnail.pixels == whole.array[tuple(map(slice, low, low + thumbnail.labels.shape))]
    ).all()


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.img"])
def test_a_streamed_box_is_that_of_the_whole_image(tmp_path, name):
    image = nib.Nifti1Image(np.random.default_rng(0).normal(size=(5, 6, 7)), KITS_AFFINE)
    image.set_data_dtype(">i2")  # which makes nibabel scale the values
    nib.save(image, tmp_path / name)
    box = read_box(
        tmp_path / name, lambda grid: np.array([(1, 2, 3), (4, 3, 6)]), lambda done: None
    )
    whole = formats.read_volume(tmp_path / name)
    assert box.array == pytest.approx(whole.array[1:4, 2:3, 3:6], abs=1e-5)


def test_the_cache_serves_until_a_file_changes_even_with_its_old_time(case, monkeypatch):
    first = remembered(case)
    with monkeypatch.context() as patch:
        patch.setattr(thumbnails, "make_thumbnail", None)
        assert (remembered(case).pixels == first.pixels).all()
    before = case.mask_path.stat()
    smaller = np.zeros((8, 200, 220), np.uint8)
    smaller[5, 10:12, 10:12] = 1
    save(case.mask_path, smaller, KITS_AFFINE)
    os.utime(case.mask_path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert remembered(case).labels.sum() == 4


def test_a_damaged_cache_is_made_again(case):
    remembered(case)
    for entry in (result_cache() / "thumbnails").iterdir():
        entry.write_bytes(entry.read_bytes()[:200])
    assert remembered(case).labels.sum() == 400


def test_a_bare_image_shows_its_middle_slice(case):
    thumbnail = make_thumbnail(Case("a", case.images))
    assert (thumbnail.pixels[0] == case.read_image().array[4]).all()


@pytest.mark.parametrize("axes", ["RAS", "LPS", "IPL", "ASR"])
def test_its_picture_is_radiological_however_the_case_is_stored(tmp_path, axes):
    mask, image = np.zeros((120, 60, 3), np.uint8), np.full((120, 60, 3), -160, np.float32)
    mask[50:70, 25:35, 1] = 1  # 20 mm each way
    image[80:, 40:] = 240  # right and anterior
    turn = nib.orientations.ornt_transform(*map(nib.orientations.axcodes2ornt, ("RAS", axes)))
    for name, array in (("mask.nii", mask), ("ct.nii", image)):
        nib.save(nib.Nifti1Image(array, np.diag([1, 2, 5, 1])).as_reoriented(turn), tmp_path / name)
    case = Case("a", {"CT": tmp_path / "ct.nii"}, {"mask": tmp_path / "mask.nii"})
    picture = as_rgb(make_thumbnail(case), side=120)
    expected = np.zeros((120, 120, 3), np.uint8)
    expected[:40, :40], expected[50:70, 50:70], expected[51:69, 51:69] = 255, (86, 180, 233), 0
    assert (picture == expected).all()
