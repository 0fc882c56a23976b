import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.stats.allocation import allocate
from kitsview.stats.balance import category_difference, mean_difference
from kitsview.stats.outliers import gross_outliers


def test_the_interval_covers_the_true_difference_with_unequal_groups():
    random, truth = np.random.default_rng(0), 2 / np.sqrt((9 + 1) / 2)
    found = [
        mean_difference(random.normal(2, 3, 30), random.normal(0, 1, 120)) for _ in range(2000)
    ]
    assert np.mean([own.lower < truth < own.upper for own in found]) == pytest.approx(
        0.95, abs=0.015
    )


def test_category_differences_match_r_and_the_binary_formula():
    assert category_difference(np.array([10, 20, 30]), np.array([25, 10, 5])) == pytest.approx(
        1.15817332979
    )
    binary = 0.3 / np.sqrt((0.2 * 0.8 + 0.5 * 0.5) / 2)
    assert category_difference(np.array([8, 2, 0]), np.array([5, 5, 0])) == pytest.approx(binary)


def test_groups_that_do_not_overlap_are_infinitely_far_apart():
    assert category_difference(np.array([3, 4, 0]), np.array([0, 0, 5])) == np.inf
    assert mean_difference(np.ones(3), np.full(4, 5.0)).estimate == -np.inf
    assert mean_difference(np.full(3, 0.1), np.full(7, 0.1)).estimate == 0


@given(st.lists(st.integers(0, 3), min_size=1, max_size=200), st.integers(0, 9))
def test_each_part_gets_its_share_of_the_whole_and_of_each_stratum(strata, seed):
    strata, shares = np.array(strata), np.array([0.6, 0.25, 0.15])
    parts = allocate(strata, np.arange(len(strata)), shares, np.random.default_rng(seed))
    assert np.abs(np.bincount(parts, minlength=3) - shares * len(strata)).max() < 1
    for own in (parts[strata == stratum] for stratum in range(4)):
        assert np.abs(np.bincount(own, minlength=3) - shares * len(own)).max() < 2


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30)), min_size=1, max_size=100))
def test_a_group_is_never_split_and_a_share_of_nothing_gets_nothing(rows):
    strata, groups = np.array(rows).T
    parts = allocate(strata, groups, [0.7, 0, 0.3], np.random.default_rng(0))
    assert all(len(set(parts[groups == group])) == 1 for group in groups)
    assert 1 not in parts


def test_a_long_tail_is_no_outlier_but_a_slip_of_the_unit_is():
    volumes = np.random.default_rng(0).lognormal(3, 1, 500)
    assert not gross_outliers(volumes).any()
    assert np.flatnonzero(gross_outliers(np.append(volumes, [np.nan, 20_000]))).tolist() == [501]
