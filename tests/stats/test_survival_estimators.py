"""The estimators against lifelines and against definitions, on small samples full of ties."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test
from lifelines.utils import concordance_index
from scipy.optimize import linprog

from kitsview.core.errors import CancelledError
from kitsview.stats.survival.concordance import concordance
from kitsview.stats.survival.cox import fit_cox
from kitsview.stats.survival.kaplan_meier import kaplan_meier, log_rank

seeds = st.integers(0, 10_000)


def sample(seed, count, columns=2):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(count, columns)).round(1)
    time = np.floor(4 * random.exponential(np.exp(-0.5 * matrix[:, 0])))
    event = random.random(count) < 0.7
    event[0] = True
    return time, event, matrix


@given(seeds, st.integers(1, 60))
def test_curve_matches_lifelines(seed, count):
    time, event, _ = sample(seed, count)
    curve, peer = kaplan_meier(time, event), KaplanMeierFitter().fit(time, event)
    assert curve.survival == pytest.approx(peer.survival_function_at_times(curve.time).to_numpy())
    assert curve.at_risk.tolist() == [(time >= moment).sum() for moment in curve.time]
    alive = curve.survival > 0
    bounds = peer.confidence_interval_.loc[curve.time].to_numpy()[alive]
    assert np.column_stack([curve.lower, curve.upper])[alive] == pytest.approx(bounds)


@given(st.lists(st.integers(0, 20), min_size=1))
def test_the_median_without_censoring_is_the_ordinary_one(times):
    curve = kaplan_meier(np.array(times, dtype=float), np.ones(len(times), dtype=bool))
    assert curve.median()[0] == np.median(times)


@given(seeds, st.integers(2, 5))
def test_log_rank_matches_lifelines(seed, groups):
    time, event, _ = sample(seed, 40)
    group = np.arange(40) % groups
    test, peer = log_rank(time, event, group), multivariate_logrank_test(time, group, event)
    assert (test.statistic, test.p) == pytest.approx((peer.test_statistic, peer.p_value))


def test_a_group_lost_before_any_event_does_not_count():
    time, event = np.arange(7.0), np.arange(7) > 0
    group = np.array([0, 1, 2, 1, 1, 2, 2])
    assert log_rank(time, event, group) == log_rank(time[1:], event[1:], group[1:])


@given(seeds, st.integers(5, 130))
def test_concordance_matches_lifelines(seed, count):
    time, event, matrix = sample(seed, count)
    assume(time[event].min() < time.max())
    risk = matrix[:, 0]
    assert concordance(time, event, risk) == pytest.approx(concordance_index(time, -risk, event))


def test_concordance_needs_a_comparable_pair():
    assert math.isnan(concordance(np.ones(3), np.ones(3, dtype=bool), np.arange(3.0)))


@pytest.mark.parametrize("seed", range(5))
def test_cox_matches_lifelines(seed):
    time, event, matrix = sample(seed, 80, columns=3)
    table = pd.DataFrame(matrix, columns=list("abc")).assign(time=time, event=event)
    options = {"precision": 1e-12, "r_precision": 1e-16}
    peer = CoxPHFitter().fit(table, "time", "event", fit_options=options)
    fit = fit_cox(time, event, matrix)
    assert fit.estimate == pytest.approx(peer.params_.to_numpy(), abs=1e-6)
    assert fit.std_error == pytest.approx(peer.standard_errors_.to_numpy(), abs=1e-6)
    expected = peer.log_likelihood_ratio_test().test_statistic
    assert fit.likelihood_ratio.statistic == pytest.approx(expected)


@given(seeds, st.integers(-12, 12), st.sampled_from([0, 1e5]))
def test_cox_ignores_scale_and_origin(seed, power, origin):
    time, event, matrix = sample(seed, 40)
    scale = np.array([10.0**power, 1])
    plain, moved = fit_cox(time, event, matrix), fit_cox(time, event, (matrix + origin) * scale)
    assert moved.estimate * scale == pytest.approx(plain.estimate, abs=1e-7)
    assert moved.std_error * scale == pytest.approx(plain.std_error)


def test_an_outlier_that_the_model_explains_changes_nothing():
    time, event, matrix = sample(1, 100)
    expected = fit_cox(time + 1, event, matrix).estimate
    fit = fit_cox(np.append(time + 1, 0), np.append(event, True), np.vstack([matrix, [1e6, 0]]))
    assert fit.estimate == pytest.approx(expected)


@given(seeds, st.integers(4, 14))
def test_separation_matches_a_linear_programme(seed, count):
    """A term is unbounded if a direction that involves it ranks no event below its risk set."""
    time, event, matrix = sample(seed, count, columns=3)
    matrix[:, 1] = matrix[:, 1] > 0.5
    fit = fit_cox(time, event, matrix)
    assume(not (fit.constant | fit.collinear).any())
    gaps = np.vstack([matrix[time >= time[i]] - matrix[i] for i in np.flatnonzero(event)])

    def reach(direction):
        return -linprog(-direction, A_ub=gaps, b_ub=np.zeros(len(gaps)), bounds=(-1, 1)).fun

    assert fit.separating.tolist() == [max(reach(axis), reach(-axis)) > 1e-7 for axis in np.eye(3)]


def test_a_column_that_orders_every_event_separates():
    time = np.random.default_rng(0).random(500)
    assert fit_cox(time, np.ones(500, dtype=bool), -time[:, None]).separating.all()


def test_variation_before_the_first_event_does_not_count():
    time, event = np.arange(5.0), np.arange(5) > 0
    matrix = np.array([[1, 0, 0, 0, 0], [5, 1, 3, 0, 2], [0, 2, 6, 0, 4]], dtype=float).T
    fit = fit_cox(time, event, matrix)
    assert fit.constant.tolist() == [True, False, False]
    assert fit.collinear.tolist() == [False, False, True]


def test_a_fit_can_be_cancelled():
    def cancel(fraction):
        raise CancelledError

    with pytest.raises(CancelledError):
        fit_cox(*sample(0, 20), cancel)
