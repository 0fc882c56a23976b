"""The matrices, against their definitions written out plainly."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from kitsview.imaging.radiomics.extraction import extract_prepared, merged_glcm
from kitsview.imaging.radiomics.preparation import prepare
from kitsview.imaging.radiomics.settings import Settings
from kitsview.imaging.radiomics.texture.levels import Levels
from kitsview.imaging.radiomics.texture.lines import EARLIER, line_matrices
from kitsview.imaging.radiomics.texture.neighbourhoods import neighbourhood_matrices
from kitsview.imaging.radiomics.texture.zones import zone_matrices
from kitsview.imaging.volume import Volume
from tests.masks import blobs, region_of

STEPS = [(di, row % 3 - 1, row // 3 - 1) for row, di in EARLIER.tolist()]
shapes = st.tuples(st.sampled_from([1, 5, 37]), st.integers(1, 7), st.integers(1, 5))


@st.composite
def pieces(draw):
    """A volume or a slice: its Levels, grey levels and morphological mask. Some have holes."""
    mask = draw(blobs(draw(shapes)))
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    image = random.integers(3, draw(st.sampled_from([4, 5, 8, 40])), mask.shape)
    image[random.random(mask.shape) < draw(st.sampled_from([0, 0.2]))] = -5
    image[tuple(np.argwhere(mask)[0])] = 3
    volume = Volume(image.astype(draw(st.sampled_from(["i2", "f4"]))), np.eye(4))
    prepared = prepare(volume, region_of(mask), Settings(range=(1, None), bin_width=1))
    grey = np.where(mask, image.clip(0), 0)
    if draw(st.booleans()):
        return Levels.of_volume(prepared), grey, mask
    filled = np.flatnonzero(grey.any(axis=(0, 1)))
    n = draw(st.integers(0, len(filled) - 1))
    return Levels.of_slices(prepared)[n], grey[:, :, filled[n], None], mask[:, :, filled[n], None]


def entries(matrices):
    places = zip(matrices.page, matrices.level, matrices.column, strict=True)
    return dict(zip(places, matrices.amount, strict=True))


def voxels(grey):
    return {tuple(index): grey[tuple(index)] for index in np.argwhere(grey).tolist()}


def beside(voxel, step, times=1):
    return tuple(at + times * by for at, by in zip(voxel, step, strict=True))


@given(pieces())
def test_co_occurrences_and_runs(piece):
    levels, grey, _ = piece
    known, pairs, runs = voxels(grey), Counter(), Counter()
    for page, step in enumerate(STEPS[: 4 if levels.flat else 13]):
        for voxel, level in known.items():
            other = known.get(beside(voxel, step))
            if other:
                pairs[page, max(level, other), min(level, other)] += 1
            if other != level:
                ahead = (known.get(beside(voxel, step, -n)) for n in itertools.count())
                runs[page, level, next(n for n, seen in enumerate(ahead) if seen != level)] += 1
    assert list(map(entries, line_matrices(levels))) == [pairs, runs]


@given(pieces())
def test_zones(piece):
    levels, grey, mask = piece
    if levels.flat:
        grey, mask = grey[:, :, 0], mask[:, :, 0]
    depth = ndimage.distance_transform_cdt(np.pad(mask, 1), "taxicab")[(slice(1, -1),) * mask.ndim]
    sizes, distances = Counter(), Counter()
    for level in np.unique(grey[grey > 0]):
        zones, count = ndimage.label(grey == level, np.ones((3,) * grey.ndim))
        for zone in range(1, count + 1):
            sizes[0, level, (zones == zone).sum()] += 1
            distances[0, level, depth[zones == zone].min()] += 1
    assert list(map(entries, zone_matrices(levels))) == [sizes, distances]


@given(pieces())
def test_neighbourhoods(piece):
    levels, grey, _ = piece
    known, tones, dependences = voxels(grey), Counter(), Counter()
    for voxel, level in known.items():
        around = [known.get(beside(voxel, step, sign)) for step in STEPS for sign in (1, -1)]
        around = [other for other in around if other]
        dependences[0, level, around.count(level) + 1] += 1
        if around:
            tones[0, level, 0] += 1
            tones[0, level, 1] += abs(level - np.mean(around))
    found_tones, found_dependences = map(entries, neighbourhood_matrices(levels))
    assert found_tones == pytest.approx(+tones)
    assert found_dependences == dependences


def test_the_directions_are_all_13():
    assert len({*STEPS, *(tuple(-n for n in step) for step in STEPS)} - {(0, 0, 0)}) == 26


def test_the_glcm_on_display_is_the_one_measured_even_with_many_levels():
    image = np.random.default_rng(0).integers(0, 1500, (9, 8, 7), np.int16)
    prepared = prepare(Volume(image, np.eye(4)), region_of(image >= 0), Settings(bin_width=1))
    counts = merged_glcm(prepared)
    i, j = np.indices(counts.shape)
    assert counts.sum() == 25 * 22 * 19 - image.size
    contrast = extract_prepared(prepared).values["cm_contrast_3D_comb"]
    assert contrast == pytest.approx(((i - j) ** 2 * counts).sum() / counts.sum())
