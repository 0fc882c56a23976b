from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kitsview.stats.explanation.grouping import correlated_groups
from kitsview.stats.explanation.novelty import fit_novelty
from kitsview.stats.explanation.uncertainty import sampling_interval

CATEGORIES = np.array([False, False, True, False])


def patients(count, seed):
    rng = np.random.default_rng(seed)
    size, other = rng.normal(size=(2, count))
    other[rng.random(count) < 0.1] = np.nan
    volume, site = size + 0.2 * rng.normal(size=count), rng.integers(3, size=count)
    return np.column_stack([size, volume, site, 100 * other])


@pytest.fixture(scope="module")
def forest():
    return fit_novelty(patients(210, 0), 0, CATEGORIES)


def test_new_patients_of_the_same_kind_spread_evenly_over_the_percentiles(forest):
    """Chance moves the median of 210 training rows by 3.5 percentiles."""
    found = forest.percentile(forest.score(patients(3000, 1)))
    np.testing.assert_allclose(np.percentile(found, [10, 50, 90]), [10, 50, 90], atol=9)


def test_an_odd_pair_of_usual_values_stands_out_and_so_does_distance(forest):
    rows = [[1.2, 1.2, 1, 0], [1.2, -1.2, 1, 0], [0, 0, 1, 500], [0, 0, 1, 50_000]]
    usual, odd, far, farther = scores = forest.score(np.array(rows, float))
    assert forest.percentile(scores)[0] < 70 < 95 < forest.percentile(scores)[1]
    assert usual < odd
    assert usual < far < farther


@given(arrays(float, (7, 3), elements=st.sampled_from([0, 1, -2.5, 1e9, np.nan])))
def test_any_small_matrix_gets_scores_between_0_and_1(x):
    scores = fit_novelty(x, 0, np.array([False, True, False])).score(x)
    assert ((scores > 0) & (scores <= 1)).all()


def test_damaged_trees_are_refused_before_they_are_walked(forest):
    links = forest.links.copy()
    links[0, 2] = len(links)
    with pytest.raises(ValueError, match="do not fit"):
        replace(forest, links=links).score(patients(2, 0))


def test_a_category_groups_with_the_number_that_it_follows():
    x = patients(200, 2)
    x[:, 3] = (x[:, 2] == 1) + 0.1 * x[:, 3] / 100
    groups = correlated_groups(x, CATEGORIES, 0.7)
    assert groups[0] == groups[1] != groups[2] == groups[3]


def test_fits_that_agree_still_leave_the_interval_of_the_prevalence():
    """Wald's interval on the log-odds for 18 in 210 runs from 0.055 to 0.132."""
    lower, upper = sampling_interval(18 / 210, [np.full(5, 18 / 210)] * 3, (18, 192), False)
    assert 0.05 < lower < 0.055
    assert 0.132 < upper < 0.14
