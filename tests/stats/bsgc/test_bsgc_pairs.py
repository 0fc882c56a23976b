import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import kitsview
from kitsview.stats.bsgc.pairs import PixelPairs, classic_features, grey_edges
from tests.stats.bsgc.lesions import lesions

PIXELS = st.one_of(st.integers(-5, 12).map(float), st.just(np.nan))
SHAPES = array_shapes(min_dims=2, max_dims=3, max_side=4)


@given(arrays(float, SHAPES, elements=PIXELS), arrays(int, (2, 3), elements=st.integers(-7, 14)))
def test_the_matrix_counts_every_ordered_pair_of_neighbours(region, edges):
    edges, expected = np.sort(edges), np.zeros((2, 4, 4))
    for a, b in itertools.permutations(map(tuple, np.argwhere(np.isfinite(region))), 2):
        if np.abs(np.subtract(a, b)).max() == 1:
            expected[[0, 1], (region[a] > edges).sum(axis=1), (region[b] > edges).sum(axis=1)] += 1
    np.testing.assert_array_equal(PixelPairs.of(region).matrices(edges), expected)


def test_the_edges_are_quantiles_of_the_training_pixels_alone():
    regions = lesions(np.zeros(6), np.random.default_rng(0))
    regions[0] += 1000
    trained = ~np.eye(6, dtype=bool)
    found = grey_edges([PixelPairs.of(own) for own in regions], trained)
    for seen, edges in zip(trained, found, strict=True):
        pixels = np.concatenate(
            [own[np.isfinite(own)] for own in itertools.compress(regions, seen)]
        )
        shares = 0.025 + 0.95 * np.arange(1, 8) / 8
        np.testing.assert_array_equal(edges, np.quantile(pixels, shares, method="inverted_cdf"))


def test_an_image_of_small_fractions_keeps_its_texture():
    regions = lesions(np.zeros(4), np.random.default_rng(1))
    scaled = kitsview.GLCM().fit_transform([own / 4096 for own in regions])
    assert scaled == pytest.approx(kitsview.GLCM().fit_transform(regions))


def test_the_features_match_ibsis_digital_phantom(shared):
    folder = shared / "data" / "ibsi1_digital_phantom"
    image, mask = (kitsview.read_volume(folder / f"{n}.nii.gz").array for n in ("phantom", "mask"))
    matrix = PixelPairs.of(np.where(mask, image, np.nan)).matrices(np.arange(1, 6)[None])
    merged_in_3d = [0.183, 0.291, 5.12, 2.57, 0.631]
    assert classic_features(matrix)[0] == pytest.approx(merged_in_3d, rel=2e-3)


def test_a_flat_region_follows_the_rule_of_the_other_texture_features():
    matrix = PixelPairs.of(np.full((4, 4), 40)).matrices(np.array([[10, 50]]))
    assert classic_features(matrix)[0].tolist() == [1, 1, 0, 0, 1]
