import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import spsolve

import kitsview
from kitsview.core.errors import InputError
from kitsview.imaging.agreement import Agreement
from kitsview.imaging.editing.drawing import swept
from kitsview.imaging.editing.edges import common, from_array, joined
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import resample
from kitsview.imaging.radiomics.lesion import largest_parts
from kitsview.imaging.region import Region
from kitsview.imaging.segmentation import seeded
from kitsview.imaging.segmentation.seeded import grow_from_strokes, parts_under
from kitsview.imaging.segmentation.strokes import Strokes
from kitsview.imaging.segmentation.walker import walk
from kitsview.imaging.volume import Volume
from tests.imaging.segmentation.simulated import simulated_strokes


def phantom(spacing=(1, 1, 1), centres=((30, 30, 30),), length=60):
    """Balls of 12 mm radius, 60 HU brighter than their noisy surroundings."""
    shape = np.divide((length, 60, 60), spacing).astype(int)
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    balls = [np.linalg.norm(places - centre, axis=-1) <= 12 for centre in centres]
    values = 40 + 60 * sum(balls) + np.random.default_rng(0).normal(0, 10, shape)
    image = Volume(values, np.diag([*spacing, 1.0]))
    return image, *(from_array(image.grid, ball, (0, 0, 0)) for ball in balls)


@given(st.tuples(*[st.integers(1, 6)] * 2, st.integers(2, 6)), st.integers(0, 99))
@settings(max_examples=30, deadline=None)
def test_the_walk_solves_the_dirichlet_problem(shape, seed):
    rng, numbers = np.random.default_rng(seed), np.arange(np.prod(shape)).reshape(shape)
    links = [rng.uniform(0.01, 1, np.diff(numbers, axis=n).shape).astype("f4") for n in range(3)]
    inside = numbers == 0
    outside = ((rng.random(shape) < 0.1) | (numbers == numbers.max())) & ~inside
    graph = sparse.lil_array((numbers.size,) * 2)
    for axis, own in enumerate(links):
        if own.size:
            graph[np.delete(numbers, -1, axis).ravel(), np.delete(numbers, 0, axis).ravel()] = (
                own.ravel()
            )
    laplacian = sparse.csgraph.laplacian(graph + graph.T).tolil()
    for seeded_cell in np.flatnonzero(inside | outside):
        laplacian[seeded_cell] = np.eye(numbers.size)[seeded_cell]
    exact = spsolve(laplacian.tocsr(), inside.ravel().astype(float)).reshape(shape)
    assert walk(links, inside, outside, 1e-6) == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.8, 0.8, 4), (3, 0.7, 0.7)])
def test_a_ball_is_found_on_any_voxels_and_the_strokes_are_obeyed(spacing):
    image, ball = phantom(spacing)
    strokes = simulated_strokes(ball)
    wrong = swept(ball.grid, *[np.divide((30, 38, 36), spacing)] * 2, 5)
    found = grow_from_strokes(image, strokes := strokes.drawn(wrong, inside=False))
    assert Agreement(ball, found).dice > 0.93
    assert common(found, strokes.inside).voxels == strokes.inside.voxels
    assert not common(found, strokes.outside).voxels


def test_neither_the_order_of_axes_nor_the_unit_matters():
    image, ball = phantom((1, 1.5, 3))
    strokes, turned = simulated_strokes(ball), image.transposed((2, 0, 1))
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = turned.array.shape[0] - 1
    other = Volume(turned.array[::-1] / 1000 + 3, turned.affine @ flip)
    moved = Strokes(*(resample(own, other.grid) for own in (strokes.inside, strokes.outside)))
    back = resample(grow_from_strokes(other, moved), image.grid)
    assert Agreement(grow_from_strokes(image, strokes), back).dice > 0.999


def test_a_large_lesion_is_found_on_coarser_cells(monkeypatch):
    monkeypatch.setattr(seeded, "MOST_CELLS", 10_000)
    image, ball = phantom()
    assert Agreement(ball, grow_from_strokes(image, simulated_strokes(ball))).dice > 0.95


def test_lesions_far_apart_are_each_found():
    image, one, other = phantom((2, 1, 1), ((30, 30, 30), (130, 30, 30)), 160)
    first, second = simulated_strokes(one), simulated_strokes(other)
    found = grow_from_strokes(image, first.drawn(second.inside, True).drawn(second.outside, False))
    assert Agreement(joined(one, other), found).dice > 0.95
    assert parts_under(second.inside, joined(one, other)).voxels == other.voxels


@pytest.mark.parametrize("fill", [0, np.nan])
def test_a_blank_image_or_a_single_slice_still_gives_a_region(fill):
    image = Volume(np.full((40, 40, 1), fill, float), np.eye(4))
    dot = swept(image.grid, (20, 20, 0), (20, 20, 0), 2)
    found = grow_from_strokes(image, Strokes(dot, Region.empty(image.grid)))
    assert dot.voxels <= found.voxels < 400


def test_labels_are_read_by_name_before_number():
    array = np.zeros((4, 4, 4), np.uint8)
    array[0, 0, 0], array[2:, 0, 0] = 1, 2
    names = LabelSet({1: Label("Outside"), 2: Label("Inside")})
    for labels, inside in ((LabelSet(), 1), (names, 2)):
        mask = Mask.from_volume(Volume(array, np.eye(4), labels=labels))
        assert Strokes.of(mask, mask.grid)[0].inside.voxels == inside
    for values, cause in ((array * 3, "hold label 3"), (array & 2, "marked as inside")):
        with pytest.raises(InputError, match=cause):
            Strokes.of(Mask.from_volume(Volume(values, np.eye(4))), mask.grid)


@pytest.mark.parametrize("case", ["case_00000", "case_00001"])
def test_four_strokes_find_a_real_tumour(shared, case):
    case = kitsview.open_cohort(shared / "data" / "kits_ct" / "crop")[case]
    (lesion,) = largest_parts(case.read_mask().region(2), 1)
    found = grow_from_strokes(case.read_image(), simulated_strokes(lesion))
    assert Agreement(lesion, found).dice > 0.8
