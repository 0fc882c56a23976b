import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from kitsview.imaging.agreement import Agreement
from kitsview.imaging.editing.carrying import carried, same_voxels
from kitsview.imaging.editing.cleaning import fill_holes, keep_largest, remove_islands, smooth
from kitsview.imaging.editing.drawing import swept
from kitsview.imaging.editing.edges import joined
from kitsview.imaging.editing.interpolation import between_slices
from kitsview.imaging.editing.labelling import erase, paint
from kitsview.imaging.formats import read_mask
from kitsview.imaging.formats.layers import overlap
from kitsview.imaging.grid import Grid
from kitsview.imaging.matching import on_grid
from kitsview.imaging.region import Region
from tests.masks import affines, blobs, cube, dense, diagonal, mask_of, region_of

SHAPE = (17, 14, 9)


def ball(centre, radius, shape=(40, 40, 40), spacing=(1, 1, 1)):
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    return np.linalg.norm(offsets, axis=-1) <= radius


@given(blobs(SHAPE))
def test_islands_match_scipy(array):
    parts, _ = ndimage.label(array, np.ones((3, 3, 3)))
    sizes, mask = np.bincount(parts.ravel()), mask_of(array, diagonal((1, 1, 2)))
    assert np.array_equal(dense(remove_islands(mask, 1, 6).region(1)), array & (sizes[parts] >= 3))
    assert keep_largest(mask, 1, 2).region(1).voxels == np.sort(sizes[1:])[-2:].sum()


@given(blobs(SHAPE), st.sampled_from([None, 0, 1, 2]))
def test_holes_match_scipy(array, axis):
    if axis is None:
        expected = ndimage.binary_fill_holes(array)
    else:
        slices = [ndimage.binary_fill_holes(s) for s in np.moveaxis(array, axis, 0)]
        expected = np.stack(slices, axis)
    assert np.array_equal(dense(fill_holes(mask_of(array), 1, axis).region(1)), expected)


def test_a_tumour_inside_a_kidney_is_no_hole():
    array = ball(20, 12).astype(np.uint8) + ball(20, 4)
    mask = mask_of(array)
    assert fill_holes(mask, 1) is mask


def test_smoothing_recovers_a_ball_and_keeps_each_parts_volume():
    shape, spacing = (60, 40, 20), (1, 1, 2)
    clean = ball((20, 20, 10), 12, shape, spacing)
    noise = np.random.default_rng(0).random(shape) < 0.5
    rough = (
        ball((20, 20, 10), 10.5, shape, spacing) | ball((20, 20, 10), 13.3, shape, spacing) & noise
    )
    small = ball((50, 20, 10), 3, shape, spacing)
    result = dense(smooth(mask_of(rough | small, diagonal(spacing)), 1, 2).region(1))
    assert result[:40].sum() == pytest.approx(rough.sum(), rel=0.01)
    assert result[40:].sum() == pytest.approx(small.sum(), rel=0.15)
    assert (result[:40] ^ clean[:40]).sum() < 0.35 * (rough ^ clean).sum()


def test_smoothing_opens_no_gap_and_spares_a_locked_neighbour():
    array = ball(20, 17).astype(np.uint8)
    array[14:26, 14:26, 14:26] = 2
    mask = mask_of(array)
    rounded = smooth(mask, 2, 2).to_volume().array
    assert rounded[14, 14, 14] == 1
    assert np.array_equal(rounded > 0, array > 0)
    assert smooth(mask, 2, 2, locked={1}).region(1) is mask.region(1)


@given(blobs(SHAPE), blobs(SHAPE), st.sampled_from([0.1, 1, 4]))
def test_smoothing_never_overlaps_labels(one, two, sigma):
    mask = mask_of(np.where(two, 2, one).astype(np.uint8))
    assert not overlap(smooth(mask, 2, sigma).regions.values())


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_two_discs_are_joined_by_a_slanted_cone(axis):
    k, y, x = np.indices((11, 60, 40))
    cone = np.hypot(y - 10 - 1.8 * k, x - 20) <= 5 + 0.5 * k
    drawn = np.moveaxis(cone & (k % 10 == 0), 0, axis)
    filled = drawn | dense(between_slices(region_of(drawn), axis, 20))
    assert Agreement(region_of(np.moveaxis(cone, 0, axis)), region_of(filled)).dice > 0.96
    assert not between_slices(region_of(drawn), axis, 8).voxels


def test_a_second_lesion_is_interpolated_beside_a_finished_one():
    array = np.zeros((30, 10, 12), bool)
    array[2:8, 2:8, :] = array[20:26, 2:8, 1] = array[20:26, 2:8, 9] = True
    expected = np.zeros_like(array)
    expected[20:26, 2:8, 2:9] = True
    assert np.array_equal(dense(between_slices(region_of(array), 2, 20)), expected)


def test_real_kidneys_come_back_from_every_tenth_slice(shared):
    kidneys = read_mask(shared / "data/kits_ct/crop/case_00001/segmentation.nii.gz").region(1, 2)
    sparse = dense(kidneys)
    sparse[np.arange(len(sparse)) % 10 > 0] = False
    drawn = Region(kidneys.grid, region_of(sparse).runs)
    assert Agreement(kidneys, joined(drawn, between_slices(drawn, 0, 20))).dice > 0.97


@given(affines(), blobs(SHAPE), blobs(SHAPE), st.booleans())
def test_a_source_on_another_grid_changes_only_under_the_edit(affine, one, two, erasing):
    array = np.where(two, 2, one).astype(np.uint8)
    source = mask_of(array, affine)
    centre = source.grid.to_world((8, 7, 4))
    image = Grid((9, 9, 9), np.c_[np.eye(4)[:, :3] * 1.3, [*(centre - 5.1), 1]])
    shown = on_grid(source, image)
    assert same_voxels(carried(shown, source), source)
    dab = swept(image, (4, 4, 4), (4, 4, 4), 3)
    saved = carried(erase(shown, [1, 2], dab) if erasing else paint(shown, 1, dab), source)
    assert not overlap(saved.regions.values())
    changed = np.argwhere(on_grid(saved, source.grid).to_volume().array != array)
    assert all(map(dab.contains, np.rint(image.to_index(source.grid.to_world(changed)))))


def test_a_cropped_source_widens_for_what_is_drawn_beyond_it():
    image = Grid((30, 30, 30), np.eye(4))
    source = mask_of(cube(), image.box((10, 10, 10), (20, 20, 20)).affine)
    edited = paint(on_grid(source, image), 2, swept(image, (4, 12, 12), (4, 12, 12), 2))
    saved = carried(edited, source)
    assert saved.grid.same_as(image.box((3, 10, 10), (20, 20, 20)))
    assert same_voxels(on_grid(saved, image), edited)
