import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from kitsview.stats.codebook import Histogram, Residuals, fit_centres


def misses(values, centres):
    return np.abs(np.subtract.outer(np.ravel(values).astype(float), centres)).min(axis=1)


@given(st.lists(st.integers(-40, 40), min_size=1, max_size=11), st.integers(1, 4))
def test_no_other_partition_has_a_smaller_sum_of_squares(values, count):
    values = np.sort(np.array(values, np.int16))
    count = min(count, len(set(values)))
    least = min(
        sum(part.var() * len(part) for part in np.split(values, cuts))
        for cuts in itertools.combinations(range(1, len(values)), count - 1)
    )
    centres = fit_centres(Histogram.of(values), count)
    assert (misses(values, centres) ** 2).sum() == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", ">i2", "u2", "i4", "i8", "f2", "f4", ">f8"])
def test_every_type_of_voxel_gives_the_exact_statistics(dtype):
    rng = np.random.default_rng(0)
    array = (rng.gamma(3, 9, (9, 8, 14)).clip(max=120) - 40 * ("u" not in dtype)).astype(dtype)
    array, centres = array[:, ::-1, ::2], np.array([-3.2, 10.0, 31.5])
    found, sizes = Residuals(Histogram.of(array), centres), misses(array, centres)
    assert [found.mae, found.mse, found.wcss] == pytest.approx(
        [sizes.mean(), (sizes**2).mean(), (sizes**2).sum()]
    )
    assert [found.quantile(0.5), found.quantile(0.9)] == pytest.approx(
        np.quantile(sizes, [0.5, 0.9])
    )
    assert found.beyond == pytest.approx(((array < -3.2) | (array > 31.5)).mean())


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 0), (1, 1e7)])
def test_binned_fractions_are_as_good_as_scikit_learn_run_to_the_end(scale, offset):
    rng = np.random.default_rng(1)
    values = offset + scale * (rng.choice([-900, -90, 40], 70_000) + 30 * rng.standard_t(5, 70_000))
    histogram = Histogram.of(values)
    assert len(histogram.values) < len(values)
    centres = fit_centres(histogram, 4)
    peer = KMeans(4, tol=0, n_init=1, random_state=0).fit(values[:, None]).cluster_centers_.ravel()
    wcss = (misses(values, centres) ** 2).sum()
    assert wcss <= (misses(values, peer) ** 2).sum() * (1 + 1e-7)
    assert Residuals(histogram, centres).wcss == pytest.approx(wcss, rel=1e-6)


@pytest.mark.parametrize("padding", [-3.4e38, 3.4e38])
def test_padding_takes_one_centre_and_gaps_take_none(padding):
    values = np.random.default_rng(2).normal(40, 20, 100_000).astype(np.float32)
    spoilt = np.r_[values, [padding] * 7, np.nan, np.inf, -np.inf].astype(np.float32)
    histogram = Histogram.of(spoilt)
    assert histogram.total == len(values) + 7
    centres = fit_centres(histogram, 4)
    assert centres[abs(centres) < 1e3] == pytest.approx(
        fit_centres(Histogram.of(values), 3), abs=0.1
    )


@pytest.mark.parametrize("padding", [-1024, -3.4e38, np.nan])
def test_a_large_image_of_fractions_loses_next_to_nothing_by_its_bins(padding):
    values = 30 * np.random.default_rng(3).standard_t(4, 1_200_000).astype(np.float32)
    values[::3] = padding
    histogram, known = Histogram.of(values), values[np.isfinite(values)]
    assert histogram.total == len(known)
    distinct, counts = np.unique(known, return_counts=True)
    least = (misses(known, fit_centres(Histogram(distinct.astype(float), counts), 3)) ** 2).sum()
    assert (misses(known, fit_centres(histogram, 3)) ** 2).sum() == pytest.approx(least, rel=1e-7)
