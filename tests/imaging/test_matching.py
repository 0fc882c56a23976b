import numpy as np
import pytest
from hypothesis import given

from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid
from kitsview.imaging.matching import check_fit, on_grid, on_one_grid
from tests.masks import affines, blobs, cube, dense, diagonal, mask_of, orientations, reoriented


def at(x):
    affine = np.eye(4)
    affine[:3, 3] = (-341.66461 + x, -494, -1789)
    return affine


@given(blobs(), affines(), orientations)
def test_other_axes_come_back_exactly(blob, affine, orientation):
    turned, grid = mask_of(*reoriented(blob, affine, *orientation)), Grid(blob.shape, affine)
    assert np.array_equal(dense(on_grid(turned, grid).region(1)), blob)
    assert len(check_fit(turned, grid)) <= 1


def test_rounding_in_the_origin_is_the_same_grid_but_a_millimetre_is_not():
    grid = Grid((10, 10, 10), at(0))
    assert check_fit(mask_of(cube(), at(0.0001)), grid) == ()
    shifted = mask_of(cube(), at(1))
    assert "matched by position" in check_fit(shifted, grid)[0]
    assert np.array_equal(dense(on_grid(shifted, grid).region(1)), np.roll(cube(), 1, 0))


def test_a_coarse_mask_keeps_its_volume_on_a_fine_grid():
    fine = diagonal((0.5, 0.5, 0.5))
    fine[:3, 3] = -0.25
    assert on_grid(mask_of(cube()), Grid((20, 20, 20), fine)).region(1).voxels == 64 * 8


def test_a_mask_outside_its_image():
    grid = Grid((10, 10, 10), at(0))
    assert "25% of it lies outside" in check_fit(mask_of(cube(), at(6)), grid)[1]
    with pytest.raises(InputError, match="does not fit its image"):
        check_fit(mask_of(cube(), at(50)), grid)


def test_test_voxels_beyond_the_reference_image_still_count():
    reference, test, _ = on_one_grid(mask_of(cube(), at(0)), mask_of(cube(), at(-3)))
    assert reference.region(1).voxels == test.region(1).voxels == 64
    assert (dense(reference.region(1)) & dense(test.region(1))).sum() == 16
