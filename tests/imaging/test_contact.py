import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.distance import cdist

from kitsview.imaging.contact import contact_area, gap_mm
from kitsview.imaging.morphometry import measure_mask
from tests.masks import (
    affines,
    blobs,
    border_points,
    diagonal,
    mask_of,
    orientations,
    reoriented,
)


def meeting(array, affine=None):
    mask = mask_of(array, affine)
    return contact_area(mask.region(2), mask.region(1)), gap_mm(mask.region(2), mask.region(1))


def test_a_flat_contact_is_its_rectangle():
    array = np.zeros((10, 90, 70), np.uint8)
    array[:5], array[5:, 5:85, 5:65] = 1, 2
    area, gap = meeting(array, diagonal((0.5, 0.5, 0.75)))
    assert area == pytest.approx(40 * 45, rel=0.02)
    assert gap == 0


def test_a_half_buried_ball_touches_with_a_hemisphere():
    offsets = np.indices((50, 50, 50)) - 24.5
    array = np.where((offsets**2).sum(axis=0) < 20**2, 2, offsets[0] < 0).astype(np.uint8)
    # A marching-cubes sphere is 8.8% larger than a smooth one; voxel faces would be 50% larger.
    assert meeting(array)[0] == pytest.approx(1.088 * 2 * np.pi * 20**2, rel=0.01)


@given(blobs(), affines())
def test_a_buried_region_touches_with_its_whole_surface(blob, affine):
    array = np.pad(blob, 1).astype(np.uint8) + 1
    surface = measure_mask(mask_of(array, affine))[0][1]["surface_cm2"] * 100
    assert meeting(array, affine)[0] == pytest.approx(surface)


@given(blobs((9, 8, 7)), blobs((9, 8, 7)), affines(), orientations)
def test_axis_order_does_not_matter(one, other, affine, orientation):
    array = np.where(one, 2, other).astype(np.uint8)
    assert meeting(*reoriented(array, affine, *orientation)) == pytest.approx(
        meeting(array, affine)
    )


@given(blobs((9, 8, 7)), blobs((9, 8, 7)), affines())
def test_the_gap_is_that_of_the_nearest_border_voxels(one, other, affine):
    array = np.concatenate([2 * one, np.zeros((3, 8, 7)), other]).astype(np.uint8)
    nearest = cdist(border_points(array == 2, affine), border_points(array == 1, affine)).min()
    assert meeting(array, affine) == pytest.approx((0, nearest))


def test_an_absent_region_is_infinitely_far():
    assert meeting(np.full((2, 2, 2), 2, np.uint8)) == (0, np.inf)
