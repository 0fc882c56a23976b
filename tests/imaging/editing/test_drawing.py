import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPolygonF
from scipy import ndimage

from kitsview.core.errors import InputError
from kitsview.imaging.editing import edges
from kitsview.imaging.editing.drawing import polygon, swept, within_range
from kitsview.imaging.editing.filling import enclosed, flooded, part_at
from kitsview.imaging.editing.labelling import erase, named, paint, relabel
from kitsview.imaging.grid import Grid
from kitsview.imaging.volume import Volume
from tests.masks import affines, blobs, cube, dense, diagonal, mask_of, region_of

SHAPE = (17, 14, 9)
axes = st.sampled_from([0, 1, 2])
seeds = st.integers(0, 10**6)


def assert_is(region, array):
    """Also that its runs are in order and never touch."""
    assert np.array_equal(region.runs, region_of(array).runs)


@given(blobs(SHAPE), blobs(SHAPE))
def test_set_operations_match_numpy(one, other):
    other[:, :, :2] = other[:, :, 7:] = False
    a, b = region_of(one), region_of(other)
    assert_is(edges.joined(a, b), one | other)
    assert_is(edges.without(a, b), one & ~other)
    assert_is(edges.common(a, b), one & other)
    for changed, flipped in ((b, one ^ other), (edges.joined(a, b), other > one), (a, one > one)):
        assert_is(edges.from_edges(a.grid, edges.differing(a, changed)), flipped)
    assert_is(edges.from_array(a.grid, one, (0, 0, 0)), one)
    assert_is(edges.from_voxels(a.grid, edges.voxels_of(a)[::-1]), one)
    assert edges.joined(a, edges.common(a, b)) is a


@given(affines(), seeds, st.none() | axes, st.sampled_from(["any", "still", "row", "column"]))
def test_a_stroke_covers_what_lies_within_its_radius(affine, seed, axis, way):
    grid, random = Grid(SHAPE, affine), np.random.default_rng(seed)
    start = random.uniform(-2, SHAPE)
    mobile = {"any": (1, 1, 1), "still": (0, 0, 0), "row": (1, 0, 0), "column": (0, 1, 0)}[way]
    end = start + random.uniform(-9, 9, 3) * mobile
    if axis is not None:
        start[axis] = end[axis] = 4
    diameter = random.uniform(6, 14)  # wider than a voxel, so it holds those that it crosses
    index = np.moveaxis(np.indices(SHAPE), 0, -1)
    offsets, travel = grid.to_world(index) - grid.to_world(start), grid.steps @ (end - start)
    along = (offsets @ travel / (travel @ travel or 1)).clip(0, 1)
    expected = np.linalg.norm(offsets - along[..., None] * travel, axis=-1) <= diameter / 2
    assume(diameter > np.linalg.norm(grid.steps.sum(axis=1)) + 0.5)
    if axis is not None:
        expected &= index[..., axis] == 4
    assert_is(swept(grid, start, end, diameter, axis), expected)


@given(seeds)
def test_a_brush_thinner_than_a_voxel_leaves_no_gap(seed):
    start, end = np.random.default_rng(seed).uniform(0, 8, (2, 3))
    line = dense(swept(Grid(SHAPE, diagonal((5, 5, 5))), start, end, 0.5))
    assert ndimage.label(line, np.ones((3, 3, 3)))[1] == 1
    assert line[tuple(np.rint([start, end]).astype(int).T)].all()


@given(seeds, axes)
def test_a_polygon_fills_as_qt_winds(seed, axis):
    vertices = np.random.default_rng(seed).uniform(-3, 20, (7, 3))
    outline = QPolygonF([QPointF(*point) for point in np.delete(vertices, axis, 1)])
    expected = np.zeros(SHAPE, bool)
    flat = np.moveaxis(expected, axis, 0)[3]
    for at in np.ndindex(flat.shape):
        flat[at] = outline.containsPoint(QPointF(*at), Qt.FillRule.WindingFill)
    assert_is(polygon(Grid(SHAPE, np.eye(4)), vertices, axis, 3), expected)


def test_a_range_includes_its_limits_and_no_missing_value():
    values = np.arange(1000.0).reshape(10, 10, 10)
    values[2, 3, 4] = np.nan
    kept = within_range(region_of(cube()), Volume(values, np.eye(4)), (223, 345))
    assert_is(kept, (cube() > 0) & (values >= 223) & (values <= 345))


@given(blobs(SHAPE), blobs(SHAPE), blobs(SHAPE), st.sets(st.sampled_from([1, 2])))
def test_painting_takes_over_all_but_locked_labels(one, two, stroke, locked):
    array = np.where(two, 2, one).astype(np.uint8)
    painted = paint(mask_of(array), 3, region_of(stroke), locked).to_volume().array
    assert np.array_equal(painted, np.where(stroke & ~np.isin(array, list(locked)), 3, array))


def test_a_locked_label_is_refused_by_name():
    mask, everything = named(mask_of(cube()), 1, "kidney"), region_of(np.ones((10, 10, 10), bool))
    for edit in (
        lambda: paint(mask, 1, everything, {1}),
        lambda: erase(mask, [1], everything, {1}),
        lambda: relabel(mask, 1, 2, {1}),
        lambda: relabel(paint(mask, 2, everything, {1}), 2, 1, {1}),
    ):
        with pytest.raises(InputError, match="Kidney is locked"):
            edit()


@pytest.mark.parametrize(("name", "cause"), [(" ", "needs a name"), ("Tumour", "already named")])
def test_a_new_label_needs_a_name_of_its_own(name, cause):
    with pytest.raises(InputError, match=cause):
        named(named(mask_of(cube()), 2, "tumor"), 3, name)


def test_relabelling_moves_a_whole_label_or_one_part():
    array = cube()
    array[8, 8, 8] = 1
    mask = mask_of(array)
    part = part_at(mask.region(1), np.array([8, 8, 8]))
    assert {v: r.voxels for v, r in relabel(mask, 1, 4, part=part).regions.items()} == {1: 64, 4: 1}
    assert np.array_equal(relabel(mask, 1, 4).to_volume().array, array * 4)
    assert not relabel(mask, 1, 0).regions


def test_an_outline_fills_only_once_it_is_closed():
    array, seed = np.zeros((3, 12, 12), np.uint8), np.array([1, 5, 5])
    array[1, 2:9, 2:9] = 1
    array[1, 3:8, 3:8] = 0
    assert enclosed(mask_of(array), 1, seed, 0).voxels == 25
    array[1, 2, 5] = 2
    assert enclosed(mask_of(array), 1, seed, 0).voxels == 25
    array[1, 2, 5] = 0
    with pytest.raises(InputError, match="open to the edge"):
        enclosed(mask_of(array), 1, seed, 0)


def test_a_flood_follows_its_range_and_stops_at_its_reach():
    values = cube((30, 30, 30)).astype(np.int16) * 100
    values[20:, 20:, 20:] = 100
    image, seed = Volume(values, np.eye(4)), np.array([2, 3, 4])
    region, cut = flooded(image, seed, (50, 150), 100, None)
    assert (region.voxels, cut) == (64, False)
    assert flooded(image, seed, (50, 150), 100, 2)[0].voxels == 16
    region, cut = flooded(image, np.array([14, 14, 14]), (-5, 5), 3, None)
    assert (region.voxels, cut) == (123, True)  # the lattice points within a radius of 3
    with pytest.raises(InputError, match="100 HU, outside"):
        flooded(image, seed, (0, 50), 10, None)


def test_a_flood_too_large_is_refused_before_it_starts():
    image = Volume(np.broadcast_to(np.int16(0), (1000, 1000, 1000)), np.eye(4))
    with pytest.raises(InputError, match="shorter"):
        flooded(image, np.array([500, 500, 500]), (0, 1), 200, None)
