import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from surface_distance import compute_dice_coefficient, compute_surface_distances

from kitsview.core.errors import InputError
from kitsview.imaging.perturbation import Perturbation
from kitsview.imaging.perturbing.catalogue import PLANES, STEPS, as_fields
from kitsview.imaging.perturbing.slices import Slice
from tests.masks import (
    KITS_AFFINE,
    affines,
    blobs,
    cube,
    dense,
    diagonal,
    orientations,
    region_of,
    reoriented,
)

SMALL = blobs(shape=(9, 14, 8))


def border_distances(first, second, spacing=None):
    """Of both directions together."""
    borders = [array & ~ndimage.binary_erosion(array) for array in (first, second)]
    there, back = (ndimage.distance_transform_edt(~border, spacing) for border in borders)
    return np.r_[there[borders[1]], back[borders[0]]]


def perturbed(array, affine=None, plane=None, **fields):
    region = region_of(array, affine)
    return dense(Perturbation(**fields).apply(region, plane and Slice.through(region, plane))[0])


def ellipsoid(radii, spacing=(1, 1, 1), turn=0):
    """Turned from right towards anterior."""
    shape = (64 / np.array(spacing)).astype(int)
    r, a, s = (np.indices(shape).T * spacing - (31.3, 31.6, 31.1)).T
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    along = np.array([cos * r + sin * a, cos * a - sin * r, s])
    return ((along.T / radii) ** 2).sum(axis=-1).T < 1


def usual_size(name):
    return 0.43 * STEPS[name].usual[1]


@pytest.mark.parametrize("name", STEPS)
def test_every_step_changes_something_whatever_the_axes(name):
    array = np.pad(ellipsoid((14, 9, 11), (2, 1, 1))[4:, :50, 3:], ((0, 1), (0, 0), (0, 0)))
    array[1:4, 3:9, 2:6] = True
    affine, fields = diagonal((2, 1, 1)), as_fields({name: usual_size(name)})
    changed = perturbed(array, affine, **fields)
    assert (changed != array).any()
    for orientation in (((2, 0, 1), (1, -1, -1)), ((1, 0, 2), (-1, -1, 1))):
        other = perturbed(*reoriented(array, affine, *orientation), **fields)
        assert np.array_equal(other, reoriented(changed, affine, *orientation)[0])
    reseeded = perturbed(array, affine, **fields, seed=3)
    assert (reseeded != changed).any() == STEPS[name].seeded


@given(SMALL, affines(), st.sampled_from(list(STEPS)), st.sampled_from([None, *PLANES]))
def test_any_step_takes_any_region_and_leaves_other_slices_alone(blob, affine, name, plane):
    try:
        changed = perturbed(blob, affine, plane, **as_fields({name: usual_size(name)}))
    except InputError:
        assert plane
        return
    if plane:
        on = Slice.through(region_of(blob, affine), plane)
        assert not np.delete(changed != blob, on.index, on.axis).any()


@given(SMALL, affines(), orientations, st.sampled_from(PLANES))
def test_a_slice_does_not_depend_on_the_axes(blob, affine, orientation, plane):
    fields = {"offset": 0.7, "random": 0.3, "dilate_voxels": 1}
    expected, _ = reoriented(perturbed(blob, affine, plane, **fields), affine, *orientation)
    other = perturbed(*reoriented(blob, affine, *orientation), plane, **fields)
    assert np.array_equal(other, expected)


@given(blobs(), st.integers(1, 3))
def test_voxel_steps_are_those_of_scipy(blob, times):
    grown, shrunk = perturbed(blob, dilate_voxels=times), perturbed(blob, erode_voxels=times)
    assert np.array_equal(grown, ndimage.binary_dilation(blob, iterations=times))
    assert np.array_equal(shrunk, ndimage.binary_erosion(blob, iterations=times, border_value=1))


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_scores_on_a_slice_are_those_of_2d_peers(axis):
    spacing = (1, 0.8, 2)
    first, second = ellipsoid((20, 12, 15), spacing), ellipsoid((17, 14, 16), spacing, 20)
    on = Slice(axis, first.shape[axis] // 2)
    found = on.agreement(*(region_of(own, diagonal(spacing)) for own in (first, second)))
    flat = first.take(on.index, axis), second.take(on.index, axis), np.delete(spacing, axis)
    assert found.dice == pytest.approx(compute_dice_coefficient(*flat[:2]))
    assert found.hausdorff_mm == pytest.approx(border_distances(*flat).max())
    assert found.hd95_pooled_mm == pytest.approx(np.percentile(border_distances(*flat), 95))
    peer = compute_surface_distances(*flat)
    distances = np.r_[peer["distances_gt_to_pred"], peer["distances_pred_to_gt"]]
    lengths = np.r_[peer["surfel_areas_gt"], peer["surfel_areas_pred"]]
    assert found.surface_dice == pytest.approx(np.average(distances <= 1, weights=lengths))


def test_an_offset_on_a_slice_adds_perimeter_times_offset():
    ball = ellipsoid((25, 25, 25), (0.5, 0.5, 5))
    added = perturbed(ball, diagonal((0.5, 0.5, 5)), "axial", offset=0.1).sum() - ball.sum()
    assert added * 0.25 == pytest.approx(2 * np.pi * 25 * 0.1, rel=0.05)


@pytest.mark.parametrize("spacing", [(0.8, 0.8, 1), (0.8, 0.8, 5)])
def test_scaling_and_rotation_give_the_analytic_shape(spacing):
    radii, affine = np.array([24, 12, 18]), diagonal(spacing)
    shape = ellipsoid(radii, spacing)
    grown = perturbed(shape, affine, scale=1).sum() / shape.sum()
    assert grown - 1 == pytest.approx(1.01**3 - 1, rel=0.15)
    turned = perturbed(shape, affine, scale=-10, rotate=(0, 0, 30))
    assert compute_dice_coefficient(turned, ellipsoid(0.9 * radii, spacing, 30)) > 0.975


def test_each_lesion_is_scaled_where_it_lies():
    pair = np.concatenate([ellipsoid((8, 8, 8))] * 2)
    assert np.array_equal(*np.split(perturbed(pair, scale=50), 2))


def test_smoothing_takes_off_a_spur_and_keeps_the_volume():
    ball = ellipsoid((12, 12, 12))
    spurred = ball.copy()
    spurred[31, 31, 31:55] = True
    smoothed = perturbed(spurred, smooth=2)
    assert smoothed.sum() == pytest.approx(spurred.sum(), abs=2)
    assert border_distances(smoothed, ball).max() <= 1


def test_end_slices_follow_the_patient_not_the_array():
    def slices(**fields):  # the first axis runs downwards
        return np.flatnonzero(perturbed(cube(), KITS_AFFINE, **fields).any(axis=(1, 2))).tolist()

    assert slices(end_slices=-1) == [2, 3, 4]
    assert slices(end_slices=2, end="inferior") == [1, 2, 3, 4, 5, 6]
    assert slices(end_slices=-1, end="both") == [2, 3]
    assert slices(end_slices=-3, end="both") == []


def test_a_lesion_is_missed_by_its_rank():
    two = cube((30, 10, 10))
    two[24:26, 2:4, 3:5] = 1
    assert [perturbed(two, miss=rank).sum() for rank in (1, 2, 3)] == [8, 64, 72]
    assert "fewer than 3" in Perturbation(miss=3).apply(region_of(two))[1][0]


@pytest.mark.parametrize("seed", range(4))
def test_an_island_is_a_ball_that_stands_clear(seed):
    lesion = ellipsoid((8, 6, 7))
    island = perturbed(lesion, island=8, seed=seed) & ~lesion
    assert island.sum() == pytest.approx(np.pi * 8**3 / 6, rel=0.1)
    assert ndimage.distance_transform_edt(~lesion)[island].min() == pytest.approx(10, abs=1.5)


def test_thicker_slices_repeat_one_outline_through_each_slab():
    ball = ellipsoid((20, 20, 20))
    thick = perturbed(ball, thicken=5)
    changes = np.flatnonzero(np.diff(thick, axis=2).any(axis=(0, 1)))
    assert set(np.diff(changes)) == {5}
    assert thick.sum() == pytest.approx(ball.sum(), rel=0.02)
    assert np.array_equal(perturbed(ball, thicken=1), ball)


def test_speckle_swaps_border_voxels_for_as_many_outside():
    speckled = perturbed(cube(), speckle=50)
    assert (speckled.sum(), (speckled & cube()).sum()) == (64, 64 - 28)


def test_steps_chain_in_their_order():
    shape = ellipsoid((14, 9, 11))
    steps = {"offset": 0.6, "rotate": (10, 0, 0), "end_slices": -2, "shift": (2, 0, 0)}
    one_by_one = shape
    for name, size in steps.items():
        one_by_one = perturbed(one_by_one, **{name: size})
    assert np.array_equal(perturbed(shape, **steps), one_by_one)


@pytest.mark.parametrize("fields", [{"shift": (0, 0, 2)}, {"rotate": (5, 0, 0)}, {"thicken": 3}])
def test_a_step_that_would_leave_the_slice_is_refused(fields):
    with pytest.raises(InputError, match="work in 3D"):
        perturbed(cube(), None, "axial", **fields)
