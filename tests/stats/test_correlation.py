import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kitsview.stats.correlation import pearson, spearman


@given(st.integers(0, 10_000), st.integers(8, 200), st.sampled_from([1e-200, 1, 1e200]))
def test_correlations_match_scipy_at_any_scale(seed, count, scale):
    random = np.random.default_rng(seed)
    x = random.normal(size=count).round(1)
    y = (x + 2 * random.normal(size=count)).round(1)
    linear, peer = pearson(x * scale, y), stats.pearsonr(x, y)
    assert (linear.estimate, linear.p) == pytest.approx(tuple(peer))
    assert (linear.lower, linear.upper) == pytest.approx(tuple(peer.confidence_interval()))
    ranked = spearman(x * scale, y)
    assert (ranked.estimate, ranked.p) == pytest.approx(tuple(stats.spearmanr(x, y)))
    margin = 1.959964 * math.sqrt((1 + ranked.estimate**2 / 2) / (count - 3))
    assert math.atanh(ranked.upper) - math.atanh(ranked.estimate) == pytest.approx(margin)


def test_a_perfect_line_has_a_point_for_an_interval():
    line = pearson(np.arange(5.0), -np.arange(5.0))
    assert (line.estimate, line.lower, line.upper, line.p) == pytest.approx((-1, -1, -1, 0))


def test_rounding_is_not_variation():
    assert math.isnan(pearson(np.array([0.3, 0.1 + 0.2, 0.3, 0.3]), np.arange(4.0)).estimate)


def test_a_few_ranks_get_an_exact_p():
    assert spearman(np.arange(4.0), np.arange(4.0)).p == pytest.approx(2 / math.factorial(4))
    # The identity, its four swaps of neighbours, and their five mirror images.
    assert spearman(np.arange(5.0), np.array([1.0, 0, 2, 3, 4])).p == pytest.approx(10 / 120)
