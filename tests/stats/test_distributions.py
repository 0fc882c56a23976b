import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kitsview.stats.distributions import Z_95, ChiSquareTest, normal_p


@given(st.floats(0, 1000), st.integers(1, 500))
def test_chi_square_tail_matches_scipy(statistic, df):
    expected = stats.chi2.sf(statistic, df)
    assert ChiSquareTest(statistic, df).p == pytest.approx(expected, rel=1e-10, abs=0)


@given(st.floats(-30, 30))
def test_normal_tails_match_scipy(z):
    assert normal_p(z) == pytest.approx(2 * stats.norm.sf(abs(z)), rel=1e-10, abs=0)


def test_the_interval_covers_95_percent():
    assert normal_p(Z_95) == pytest.approx(0.05, rel=1e-12)


def test_no_statistic_gives_no_p():
    assert math.isnan(ChiSquareTest(math.nan, 2).p)
    assert math.isnan(ChiSquareTest(0, 0).p)
