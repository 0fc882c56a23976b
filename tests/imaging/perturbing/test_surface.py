"""The offset and the random displacement, against analytic shapes and real tumours."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.imaging.agreement import Agreement
from kitsview.imaging.formats import read_mask
from kitsview.imaging.perturbing import disagreement
from kitsview.imaging.perturbing.contour import Contour
from kitsview.imaging.perturbing.masks import draw_seed, perturbed_mask, redrawn
from tests.imaging.perturbing.areas import smooth_area
from tests.masks import (
    affines,
    blobs,
    dense,
    diagonal,
    mask_of,
    orientations,
    region_of,
    reoriented,
)

TILT = np.array([0.6, 0.48, 0.64])
THIN, THICK = (0.5, 0.8, 0.8), (5, 0.8, 0.8)


def positions(spacing, side=72):
    shape = (side / np.array(spacing)).astype(int)
    return (np.moveaxis(np.indices(shape), 0, -1) - shape / 2 + (0.3, 0.1, 0.45)) * spacing


# Each gives the exact signed distance, and the exact volume at an offset.
def ball(at, radius=20):
    return np.linalg.norm(at, axis=-1) - radius, lambda d: 4 / 3 * np.pi * (radius + d) ** 3


def capsule(at):
    nearest = (at @ TILT).clip(-15, 15)[..., None] * TILT
    distance = np.linalg.norm(at - nearest, axis=-1) - 14
    return distance, lambda d: 4 / 3 * np.pi * (14 + d) ** 3 + 30 * np.pi * (14 + d) ** 2


def torus(at):
    height = at @ TILT
    ring = np.linalg.norm(at - height[..., None] * TILT, axis=-1) - 21
    return np.hypot(ring, height) - 10, lambda d: 2 * np.pi**2 * 21 * (10 + d) ** 2


def gained_mm3(contour, *sizes):
    return (contour.moved(*sizes).voxels - contour.region.voxels) * contour.region.grid.voxel_volume


@pytest.mark.parametrize("spacing", [THIN, THICK])
@pytest.mark.parametrize("shape", [ball, capsule, torus])
def test_an_offset_gives_the_exact_volume_and_surface(shape, spacing):
    distance, volume = shape(positions(spacing))
    contour = Contour(region_of(distance < 0, diagonal(spacing)))
    area = (volume(1e-4) - volume(0)) / 1e-4
    assert smooth_area(contour.region) == pytest.approx(area, rel=0.03)
    for offset in (-0.2, -0.02, 0.02, 0.2):
        assert gained_mm3(contour, offset) == pytest.approx(area * offset, rel=0.06)
    for offset in (-2, -1, 1, 2):
        assert gained_mm3(contour, offset) == pytest.approx(volume(offset) - volume(0), rel=0.06)
        misplaced = (dense(contour.moved(offset)) != (distance < offset)).sum() * np.prod(spacing)
        assert misplaced / area < (0.07 if spacing == THIN else 0.35)  # mm


def test_real_tumours_gain_area_times_offset_on_thin_and_thick_slices(shared):
    paths, thicknesses = sorted(shared.glob("data/kits19/*/segmentation.nii.gz"))[::21], set()
    for path in paths:
        contour = Contour(read_mask(path).region(2))
        area = smooth_area(contour.region)
        for offset in (-0.1, 0.1):
            assert gained_mm3(contour, offset) == pytest.approx(area * offset, rel=0.15)
        thicknesses.add(round(contour.region.grid.spacing[0], 1))
    assert {0.5, 5} <= thicknesses


@given(blobs(), affines())
def test_offsets_nest_and_the_smallest_changes_nothing(blob, affine):
    contour = Contour(region_of(blob, affine))
    for offset in (-1e-12, 0, 1e-12):
        assert np.array_equal(dense(contour.moved(offset)), blob)
    nested = np.array([dense(contour.moved(size)) for size in (-4, -1, -0.2, 0, 0.1, 0.7, 3)])
    assert (nested[1:] >= nested[:-1]).all()


@given(blobs(), affines(), st.sampled_from([-2.1, -0.3, 0.3, 2.1]))
def test_a_draw_does_not_depend_on_earlier_ones(blob, affine, offset):
    used = Contour(region_of(blob, affine))
    used.shell(-9, 9)
    fresh = Contour(region_of(blob, affine))
    assert np.array_equal(used.moved(offset, 0.3, 1).runs, fresh.moved(offset, 0.3, 1).runs)


@given(blobs(), affines(), orientations, st.sampled_from([-1.3, 0, 0.21, 2.1]))
def test_the_surface_does_not_depend_on_the_axes(blob, affine, orientation, offset):
    for sizes in ((offset,), (offset, 0.6, 5)):
        moved = dense(Contour(region_of(blob, affine)).moved(*sizes))
        other = Contour(region_of(*reoriented(blob, affine, *orientation))).moved(*sizes)
        assert np.array_equal(dense(other), reoriented(moved, affine, *orientation)[0])


def test_a_face_that_the_image_cuts_stays_put():
    half = np.zeros((9, 9, 20), np.uint8)
    half[..., :10] = 1
    assert np.array_equal(dense(Contour(region_of(half)).moved(-3)), half & np.roll(half, -3, 2))
    assert Contour(region_of(np.ones((4, 4, 4), np.uint8))).moved(-1, 1).voxels == 64


def test_the_random_displacement_has_the_size_and_correlation_asked_for():
    slab = np.zeros((200, 60, 60), np.uint8)
    slab[:100] = 1
    contour = Contour(region_of(slab, diagonal((0.1, 1, 1))))
    heights = [dense(contour.moved(0, 1.5, seed, 6, 0)).sum(axis=0) for seed in range(40)]
    moved = 0.1 * (np.array(heights) - 100)
    assert moved.mean() == pytest.approx(0, abs=0.1)
    assert moved.std() == pytest.approx(1.5, rel=0.04)
    assert (np.abs(moved) > 1.96 * 1.5).mean() == pytest.approx(0.05, abs=0.01)
    for lag in (3, 6, 12):
        found = np.corrcoef(moved[:, lag:].ravel(), moved[:, :-lag].ravel())[0, 1]
        assert found == pytest.approx(np.exp(-((lag / 6) ** 2)), abs=0.05)


@pytest.mark.parametrize("spacing", [THIN, THICK])
def test_the_spread_of_volume_is_that_of_the_formula(spacing):
    contour = Contour(region_of(ball(positions(spacing, 40), 12)[0] < 0, diagonal(spacing)))
    gained = [gained_mm3(contour, 0, 0.4, seed) / (4 * np.pi * 12**2) for seed in range(400)]
    # On a sphere, the squared distance between two random points is uniform.
    across, share = (24 / disagreement.CORRELATION_MM) ** 2, disagreement.WHOLE_SHARE
    expected = 0.4 * (share + (1 - share) * (1 - np.exp(-across)) / across) ** 0.5
    assert np.std(gained) == pytest.approx(expected, rel=0.1)
    assert np.mean(gained) == pytest.approx(0, abs=0.05)
    found = contour.mean_displacement_sd(0.4, disagreement.CORRELATION_MM)
    assert found == pytest.approx(expected, rel=0.02)


def test_default_readers_disagree_as_the_annotators_do(shared):
    real, simulated = [], []
    for case in sorted(shared.glob("data/kits23/case_*")):
        drawn = [read_mask(p).region(1) for p in case.glob("instances/tumor_instance-1_*")]
        vote = Contour(read_mask(case / "segmentation.nii.gz").region(2))
        readers = [vote.moved(0, disagreement.RANDOM_MM, seed) for seed in range(20)]
        for own, found in ((drawn, real), (readers, simulated)):
            found += [Agreement(a, b).dice for a, b in zip(own, np.roll(own, 1), strict=True)]
    assert np.mean(simulated) == pytest.approx(np.mean(real), abs=0.005)


@pytest.fixture
def embedded():
    """A tumour with one half in a kidney."""
    at = positions((1, 1, 1), 40)
    return mask_of(np.where(ball(at, 10)[0] < 0, 2, at[..., 0] < 0).astype(np.uint8))


def test_a_neighbour_takes_what_the_label_gives_up(embedded):
    before, after = (m.to_volume().array for m in (embedded, perturbed_mask(embedded, 2, -2, 0)))
    lost = (before == 2) & (after != 2)
    assert set(after[:19][lost[:19]]) == {1}
    assert set(after[21:][lost[21:]]) == {0}
    assert np.array_equal(before[~lost], after[~lost])


def test_neighbours_that_were_prepared_for_other_draws_follow_as_fresh_ones_do(embedded):
    contour = Contour.of(embedded.regions[2])
    for sizes in ((0.5, 0.4, 1), (-1, 0.4, 2), (-4, 0, 0), (0, 1, 3), (-40, 0, 0), (2, 0, 0)):
        drawn, fresh = (
            perturbed_mask(embedded, 2, *sizes),
            redrawn(embedded, 2, contour.moved(*sizes)),
        )
        assert np.array_equal(drawn.to_volume().array, fresh.to_volume().array)
        assert list(drawn.regions) == list(fresh.regions)


def test_a_neighbour_keeps_what_it_shared_with_the_label(embedded):
    both = replace(embedded, regions={1: embedded.region(1, 2), 2: embedded.regions[2]})
    outside = dense(embedded.regions[1])
    for bias in (-2, 2):
        drawn = perturbed_mask(both, 2, bias, 0)
        expected = dense(embedded.regions[2]) | outside & ~dense(drawn.regions[2])
        assert np.array_equal(dense(drawn.regions[1]), expected)


def test_a_label_can_be_kept_out_of_its_neighbour(embedded):
    free, kept = (perturbed_mask(embedded, 2, 2, 0, keep_out=own) for own in ((), (1,)))
    assert np.array_equal(kept.regions[1].runs, embedded.regions[1].runs)
    assert np.array_equal(dense(kept.region(2)), dense(free.region(2)) & ~dense(embedded.region(1)))


def test_each_case_and_draw_errs_in_its_own_way(embedded):
    seeds = [draw_seed(*own) for own in ((0, "a", 0), (0, "b", 0), (0, "a", 1), (1, "a", 0))]
    drawn = [perturbed_mask(embedded, 2, seed=seed).region(2).runs.tobytes() for seed in seeds * 2]
    assert drawn[:4] == drawn[4:]
    assert len(set(drawn)) == 4


def test_a_prepared_contour_lives_as_long_as_its_region():
    region = region_of(np.eye(3, dtype=np.uint8)[None])
    prepared = weakref.ref(Contour.of(region))
    assert Contour.of(region) is prepared()
    del region
    gc.collect()
    assert prepared() is None
