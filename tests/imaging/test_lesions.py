from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from scipy import ndimage
from scipy.spatial.distance import pdist

import kitsview
from kitsview.imaging.labels import shipped_labels
from kitsview.imaging.lesions import area_profile, measure_lesions
from kitsview.imaging.volume import Volume
from tests.masks import KITS_AFFINE, affines, blobs, mask_of, orientations, region_of, reoriented


def kits(array, affine=None):
    return replace(mask_of(array.astype(np.uint8), affine), labels=shipped_labels("kits23"))


def test_an_ellipsoid_has_its_axial_axes_however_tall_it_is():
    s, p, left = (np.indices((21, 80, 80)).T - (10, 40, 40)).T * np.reshape(
        [5, 0.8, 0.8], (3, 1, 1, 1)
    )
    along, across = (p + left) / 2**0.5, (p - left) / 2**0.5
    inside = (s / 45) ** 2 + (along / 25) ** 2 + (across / 12) ** 2 <= 1
    image = Volume(np.where(inside, 70, -100), KITS_AFFINE)
    (lesion,) = measure_lesions(kits(2 * inside, KITS_AFFINE), image)
    assert (lesion.long_axis_mm, lesion.short_axis_mm) == pytest.approx((50, 24), abs=0.8)
    assert lesion.volume_cm3 == pytest.approx(4 / 3 * np.pi * 45 * 25 * 12 / 1000, rel=0.02)
    assert lesion.ends[0, 2] == lesion.ends[1, 2]
    assert np.linalg.norm(np.diff(lesion.ends, axis=0)) == pytest.approx(lesion.long_axis_mm)
    assert (lesion.mean_hu, lesion.kidney_distance_mm) == (70, None)


@given(blobs((12, 11, 5)), affines())
def test_each_part_agrees_with_scipy(blob, affine):
    values = np.random.default_rng(0).normal(size=blob.shape)
    parts, _ = ndimage.label(blob, np.ones((3, 3, 3)))
    for lesion in measure_lesions(kits(2 * blob, affine), Volume(values, affine)):
        end = np.rint(nib.affines.apply_affine(np.linalg.inv(affine), lesion.ends[0])).astype(int)
        own = parts == parts[tuple(end)]
        slices = [np.argwhere(own[..., k]) @ affine[:3, :2].T for k in range(5)]
        longest = max(pdist(points).max(initial=0) for points in slices if len(points))
        assert lesion.long_axis_mm == pytest.approx(longest)
        assert lesion.short_axis_mm <= longest + 1e-6
        assert lesion.mean_hu == pytest.approx(values[own].mean())


@given(blobs((12, 11, 5)), blobs((12, 11, 5)), affines(), orientations)
def test_axis_order_does_not_matter(tumour, kidney, affine, orientation):
    array = np.where(tumour, 2, kidney)
    stored = measure_lesions(kits(array, affine))
    turned = measure_lesions(kits(*reoriented(array, affine, *orientation)))
    for one, other in zip(stored, turned, strict=True):
        assert vars(one) | {"ends": 0} == pytest.approx(vars(other) | {"ends": 0})
        assert one.ends == pytest.approx(other.ends)


def test_cysts_are_listed_with_their_gap_to_the_kidney():
    array = np.zeros((30, 10, 10))
    array[:5], array[5:9, 2:6, 2:6], array[20:22, 2:4, 2:4] = 1, 2, 3
    tumour, cyst = measure_lesions(kits(array))
    assert (tumour.label, tumour.kidney_distance_mm) == (2, 0)
    assert tumour.kidney_contact_cm2 == pytest.approx(0.16, rel=0.2)
    assert (cyst.label, cyst.kidney_distance_mm, cyst.kidney_contact_cm2) == (3, 16, 0)


@given(blobs(), affines(), orientations)
def test_the_profile_is_the_area_of_each_slice_from_the_feet_up(blob, affine, orientation):
    profile = area_profile(region_of(*reoriented(blob, affine, *orientation)))
    pixel = np.linalg.norm(np.cross(*affine[:3, :2].T))
    assert profile.area_cm2 == pytest.approx(np.trim_zeros(blob.sum(axis=(0, 1))) * pixel / 100)
    assert np.diff(profile.superior_mm) == pytest.approx(affine[2, 2])


def test_the_real_first_case(shared):
    case = kitsview.open_cohort(shared / "data/kits_ct/crop/case_00000")["case_00000"]
    mask = case.read_mask()
    (lesion,) = measure_lesions(mask, case.read_image())
    assert lesion.side == "right"
    assert (lesion.volume_cm3, lesion.mean_hu) == pytest.approx((7.824, 121.10), abs=0.005)
    areas = area_profile(mask.region(2)).area_cm2
    assert (len(areas), areas.max()) == pytest.approx((57, 4.5444), abs=1e-4)
