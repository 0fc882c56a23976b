from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from kitsview.core.errors import CancelledError, InputError
from kitsview.imaging.alignment import align_rigidly, find_movement, resample_onto
from kitsview.imaging.formats import read_mask, read_volume
from kitsview.imaging.grid import Grid, box_corners
from kitsview.imaging.volume import Volume


@pytest.fixture(scope="module")
def crop(shared):
    folder = shared / "data/kits_ct/crop/case_00000"
    return read_volume(folder / "imaging.nii.gz"), read_mask(folder / "segmentation.nii.gz")


def movement_about(grid, angles, shift):
    centre = grid.to_world((np.array(grid.shape) - 1) / 2)
    movement = np.eye(4)
    movement[:3, :3] = Rotation.from_rotvec(angles, degrees=True).as_matrix()
    movement[:3, 3] = centre + shift - movement[:3, :3] @ centre
    return movement


def later_phase(fixed, movement):
    """The moved patient on thicker slices, with washed-out contrast and fresh noise."""
    affine = fixed.affine @ np.diag([4.0, 1, 1, 1])
    shape = (fixed.array.shape[0] // 4, *fixed.array.shape[1:])
    to_fixed = np.linalg.solve(movement @ fixed.affine, affine)
    array = ndimage.affine_transform(
        fixed.array, to_fixed, output_shape=shape, order=1, mode="nearest"
    )
    array = np.interp(array, (-1024, 40, 120, 300, 3000), (-1024, 40, 90, 70, 3000))
    return Volume((array + np.random.default_rng(0).normal(0, 10, shape)).astype("int16"), affine)


def worst_error(found, true, grid, box):
    corners = np.column_stack([grid.to_world(box_corners(*box)), np.ones(8)])
    return np.linalg.norm(corners @ (found - true).T, axis=1).max()


@pytest.mark.parametrize("label", [None, 2])
def test_a_known_movement_of_real_ct_is_recovered(crop, label):
    fixed, mask = crop
    true = movement_about(fixed.grid, (2, -3, 4), (5, -7, 12))
    box = mask.regions[label].box if label else None
    found, _ = find_movement(later_phase(fixed, true), fixed, box)
    assert worst_error(found, true, fixed.grid, mask.regions[label or 1].box) < 0.5


def test_alignment_repeats_exactly_and_reports_the_movement_though_the_origin_is_lost(crop):
    fixed = crop[0]
    moving = replace(
        fixed, affine=movement_about(fixed.grid, (0, 0, 3), (0, 0, 400)) @ fixed.affine
    )
    aligned = align_rigidly(moving, fixed)
    assert (aligned.grid.same_as(fixed.grid), aligned.array.dtype) == (True, np.int16)
    assert np.abs(aligned.array - fixed.array)[5:-5, 5:-5, 5:-5].mean() < 3
    assert "400.0 mm away" in aligned.notes[-1]
    assert "3.0°" in aligned.notes[-1]
    np.testing.assert_array_equal(aligned.array, align_rigidly(moving, fixed).array)


@given(st.tuples(*[st.floats(-180, 180)] * 3), st.floats(0, 0.4))
def test_resampling_keeps_a_linear_field_in_its_place(angles, shear):
    def field(grid):
        return grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1)) @ (1, -2, 3)

    affine = np.array([[2, 0, 0, -30], [0, -2, 3 * shear, 25], [0, 0, 3, -30], [0, 0, 0, 1.0]])
    source = Grid((30, 40, 20), affine)
    target = Grid((5, 6, 7), movement_about(Grid((5, 6, 7), np.eye(4)), angles, 0))
    resampled = resample_onto(Volume(field(source), affine), target)
    np.testing.assert_allclose(resampled.array, field(target), atol=1e-3)


def test_what_a_phase_does_not_cover_is_noted_or_refused():
    moving = Volume(np.arange(1000, dtype="int16").reshape(10, 10, 10) - 1000, np.eye(4))
    half = resample_onto(moving, moving.grid.box((5, 0, 0), (15, 10, 10)))
    np.testing.assert_array_equal(half.array[:5], moving.array[5:])
    assert (half.array[5:] == -1000).all()
    assert "50% of that grid" in half.notes[-1]
    with pytest.raises(InputError, match="does not overlap"):
        resample_onto(moving, moving.grid.box((50, 0, 0), (60, 10, 10)))
    with pytest.raises(InputError, match="too little"):
        align_rigidly(replace(moving, array=0 * moving.array), moving)


def test_alignment_can_be_cancelled(crop):
    def cancel(done):
        if done > 0.2:
            raise CancelledError

    with pytest.raises(CancelledError):
        align_rigidly(crop[0], crop[0], progress=cancel)
