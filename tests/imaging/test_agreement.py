import numpy as np
import pandas as pd
import pytest
import surface_distance
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from kitsview.imaging.agreement import Agreement
from kitsview.imaging.formats import read_mask
from tests import masks
from tests.masks import affines, blobs, cube, diagonal, orientations, region_of, reoriented

DISTANCES = ("hausdorff_mm", "hd95_mm", "hd95_pooled_mm", "assd_mm")
pairs = masks.shapes.flatmap(lambda shape: st.tuples(blobs(shape), blobs(shape)))


def agreement(first, second, affine=None, tolerance=1.0):
    return Agreement(region_of(first, affine), region_of(second, affine), tolerance)


def test_kits23_annotators_match_the_reference(shared):
    for row in pd.read_csv(shared / "reference/agreement.csv").itertuples():
        regions = [read_mask(shared / "data" / name).region(1) for name in row[1:3]]
        scores = Agreement(*regions)
        for field in ("dice", *DISTANCES):
            assert getattr(scores, field) == pytest.approx(getattr(row, field), abs=1e-6)
        assert scores.surface_dice == pytest.approx(row.surface_dice_at_1mm, abs=1e-6)


@given(pairs, affines())
def test_distances_match_a_kd_tree(pair, affine):
    first, second = (masks.border_points(array, affine) for array in pair)
    there, back = KDTree(second).query(first)[0], KDTree(first).query(second)[0]
    both = np.concatenate([there, back])
    scores = agreement(*pair, affine)
    assert [getattr(scores, field) for field in DISTANCES] == pytest.approx(
        [
            both.max(),
            max(np.percentile(there, 95), np.percentile(back, 95)),
            np.percentile(both, 95),
            both.mean(),
        ]
    )
    assert scores.dice == pytest.approx(2 * (pair[0] & pair[1]).sum() / np.sum(pair))
    if both.max():
        assert np.linalg.norm(np.subtract(*scores.hausdorff_ends)) == pytest.approx(both.max())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(pairs, masks.spacings, st.sampled_from([0, 1, 2.1, 20]))
def test_surface_dice_matches_the_surface_distance_package(pair, spacing, tolerance):
    distances = surface_distance.compute_surface_distances(*pair, spacing)
    expected = surface_distance.compute_surface_dice_at_tolerance(distances, tolerance)
    assert agreement(*pair, diagonal(spacing), tolerance).surface_dice == pytest.approx(expected)


@given(pairs, affines(), orientations)
def test_nothing_depends_on_the_order_or_direction_of_the_axes(pair, affine, orientation):
    (first, turned), (second, _) = (reoriented(array, affine, *orientation) for array in pair)
    stored, moved = agreement(*pair, affine), agreement(first, second, turned)
    for field in ("dice", "surface_dice", *DISTANCES):
        assert getattr(stored, field) == pytest.approx(getattr(moved, field))


def test_the_two_meanings_of_hd95():
    first = cube((30, 10, 10))
    second = first.copy()
    second[24, 2:6, 3] = 1
    scores = agreement(first, second)
    assert scores.dice == pytest.approx(0.9697, abs=1e-4)
    assert (scores.hausdorff_mm, scores.hd95_mm, scores.hd95_pooled_mm) == (20, 20, 0)
    assert scores.hausdorff_ends[:, 0].tolist() == [24, 4]


def test_a_mask_that_fills_the_image_has_a_border():
    full = np.ones((6, 6, 6), np.uint8)
    cut = full.copy()
    cut[:, :, 4:] = 0
    assert (agreement(full, full).dice, agreement(full, full).hausdorff_mm) == (1, 0)
    assert (agreement(full, cut).dice, agreement(full, cut).hausdorff_mm) == (0.8, 2)


def test_empty_masks():
    nothing = np.zeros((10, 10, 10), np.uint8)
    missed, neither = agreement(cube(), nothing), agreement(nothing, nothing)
    assert (missed.dice, missed.jaccard, missed.surface_dice) == (0, 0, 0)
    assert missed.volume_change_percent == -100
    assert np.isnan([getattr(missed, field) for field in DISTANCES]).all()
    assert (neither.dice, neither.jaccard, neither.surface_dice) == (1, 1, 1)
    assert [getattr(neither, field) for field in DISTANCES] == [0, 0, 0, 0]
    assert missed.hausdorff_ends is neither.hausdorff_ends is None
