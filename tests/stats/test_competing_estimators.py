"""Incidence, Gray's test and Fine–Gray, against their own laws. The analysis's tests hold R's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kitsview.stats.survival.cox import fit_cox
from kitsview.stats.survival.fine_gray import fit_fine_gray
from kitsview.stats.survival.incidence import aalen_johansen, gray_test
from kitsview.stats.survival.kaplan_meier import kaplan_meier

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# A time, a cause (0 is censored) and a group, with many ties and times of zero.
histories = st.lists(
    st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=40
).map(lambda rows: np.array(rows).T)


def simulated(rows=150):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 2))
    waits = rng.exponential(8 / np.exp([0 * x[:, 0], 0.7 * x[:, 0], -0.4 * x[:, 1]]))
    return np.floor(waits.min(axis=0)), waits.argmin(axis=0), x


@given(histories)
def test_the_causes_and_survival_add_up_to_one(history):
    time, cause, _ = history
    first, second = (aalen_johansen(time, cause == own, cause == 3 - own) for own in (1, 2))
    free = kaplan_meier(time, cause > 0).survival
    assert_allclose(first.incidence[1:] + second.incidence[1:] + free, 1)
    assert (first.incidence <= first.naive + 1e-12).all()
    lower, upper = first.bounds()
    assert not (lower > first.incidence + 1e-12).any()
    assert not (upper < first.incidence - 1e-12).any()


@given(histories)
def test_without_censoring_incidence_is_a_plain_share(history):
    time, cause, _ = history
    curve = aalen_johansen(time, cause == 1, cause != 1)
    shares = [np.mean((time <= at) & (cause == 1)) for at in range(8)]
    assert_allclose(curve.incidence[curve.step_at(range(8))], shares, atol=1e-12)
    assert curve.known_until == np.inf


@given(histories)
def test_grays_test_minds_neither_the_groups_order_nor_the_clock(history):
    time, cause, group = history
    test = gray_test(time, cause == 1, cause == 2, group)
    turned = gray_test(time**2 + 3, cause == 1, cause == 2, 2 - group)
    assert turned.df == test.df
    assert_allclose(turned.statistic, test.statistic, atol=1e-8)
    assert not test.statistic < 0


def test_a_group_that_left_before_any_event_adds_nothing():
    time, cause, x = simulated()
    group = (x[:, 0] > 0).astype(int)
    two = gray_test(time + 1, cause == 1, cause == 2, group)
    time, cause, group = np.append(time + 1, 0), np.append(cause, 0), np.append(group, 2)
    three = gray_test(time, cause == 1, cause == 2, group)
    assert (three.statistic, three.df) == (pytest.approx(two.statistic), 1)


def test_with_nothing_competing_fine_gray_is_robust_cox():
    time, cause, x = simulated()
    fit = fit_fine_gray(time, cause == 1, np.zeros(len(time), bool), x)
    cox = fit_cox(time, cause == 1, x, ties="breslow")
    assert_allclose(fit.estimate, cox.estimate, rtol=1e-7)
    assert_allclose(fit.std_error**2, np.diag(cox.covariance(np.arange(len(time)))), rtol=1e-6)


def test_without_censoring_a_competing_event_is_at_risk_for_ever():
    time, cause, x = simulated()
    fit = fit_fine_gray(time, cause == 1, cause != 1, x)
    cox = fit_cox(np.where(cause == 1, time, 1e9), cause == 1, x, ties="breslow")
    assert_allclose(fit.estimate, cox.estimate, rtol=1e-7)


def test_a_time_of_zero_is_a_time_like_any_other():
    time, cause, x = simulated()
    assert set(cause[time == 0]) == {0, 1, 2}
    fit, later = (fit_fine_gray(own, cause == 1, cause == 2, x) for own in (time, time + 1))
    assert_allclose([fit.estimate, fit.std_error], [later.estimate, later.std_error])


def test_terms_that_cannot_be_estimated_are_named_and_leave_the_rest():
    time, cause, x = simulated()
    spared = (cause != 1) & (x[:, 1] > 0.5)
    matrix = np.column_stack([x[:, 0] * 1e6, np.ones(len(x)), x[:, 0], spared])
    fit = fit_fine_gray(time, cause == 1, cause == 2, matrix)
    assert [own.nonzero()[0].tolist() for own in (fit.constant, fit.collinear, fit.separating)] == [
        [1],
        [2],
        [3],
    ]
    rest = fit_fine_gray(time[~spared], cause[~spared] == 1, cause[~spared] == 2, x[~spared, :1])
    assert fit.estimate[0] * 1e6 == pytest.approx(rest.estimate[0], rel=0.05)


def test_a_predictor_that_orders_the_events_perfectly_has_no_estimate():
    time = np.arange(60.0)
    fit = fit_fine_gray(time, time % 3 == 0, time > 57, -(time[:, None] ** 1.5))
    assert fit.separating.all()
