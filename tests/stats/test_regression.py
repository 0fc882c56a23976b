"""Reference values are from R 4: lm, glm, survreg, ns, the formulas of vcovCL, logistf 1.26."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

from kitsview.stats.censored_regression import fit_censored
from kitsview.stats.fitting import wald_test
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.learners import find_learner
from kitsview.stats.least_squares import FTest, fit_least_squares
from kitsview.stats.logistic import Firth, fit_logistic
from kitsview.stats.splines import spline_basis, spline_knots

N = np.arange(1, 41)
A, B, PAIRS = (N * 7) % 11 + N / 10, (N % 3 == 0) * 1.0, (N - 1) // 2
X = np.column_stack([A, B])
Y = 2 + 0.8 * A - 3 * B + (PAIRS * 5) % 7 + (N * 13) % 5 / 2
POSITIVE = (N * 11) % 7 + A / 2 > 6.5
CAPPED, EXACT = np.minimum(Y, 14), Y < 14


def test_least_squares_and_its_diagnostics():
    fit = fit_least_squares(Y, X)
    assert_allclose(fit.estimate, [4.8416649597, 0.9639586899, -2.9269738277])
    assert_allclose(fit.std_error, [0.8656277430, 0.1079526435, 0.7621434062])
    assert_allclose(fit.test.f, 43.78015741)
    assert_allclose(fit.cooks_distance[:3], [0.01666093602, 0.04388121952, 0.04224147247])
    assert_allclose(fit.standardised[:3], [-1.139166715, -1.325715562, 1.121662310])
    assert_allclose(fit.spread_test.statistic, 1.728212589)
    assert_allclose(fit.left_out[0], Y[0] - fit_least_squares(Y[1:], X[1:]).estimate @ [1, *X[0]])


def test_logistic_regression():
    fit = fit_logistic(POSITIVE, X)
    assert_allclose(fit.estimate, [-1.6311754376, 0.2220442285, 0.4311016518])
    assert_allclose(fit.std_error, [0.8815646783, 0.1101308252, 0.7254756105], rtol=1e-6)
    assert_allclose(fit.test.statistic, 5.22846247)


def test_cluster_robust_errors():
    rows, hundred = np.arange(120) % 40, np.arange(120) * 5 // 6
    linear = fit_least_squares(Y[rows], X[rows], hundred)
    logistic = fit_logistic(POSITIVE[rows], X[rows], hundred)
    tobit = fit_censored(CAPPED[rows], EXACT[rows], X[rows], clusters=hundred)
    assert_allclose(linear.std_error, [0.439364321739, 0.049144008541, 0.419886436388])
    assert_allclose(logistic.std_error, [0.4930263109, 0.0610347484, 0.4221882171], rtol=1e-6)
    unscaled = tobit.std_error * np.sqrt(99 / 100)  # survreg has no factor for few clusters
    assert_allclose(unscaled, [0.5019718756, 0.0751509049, 0.4970643884], rtol=1e-6)


@pytest.mark.parametrize(
    ("errors", "estimate", "std_error", "scale", "log_likelihood"),
    [
        ("normal", 1.109369586, 0.1407527712, 2.386181906, -70.16840295),
        ("logistic", 1.110590406, 0.1484897357, 1.441589397, -71.30327841),
        ("extreme-value", 1.126690054, 0.1504111506, 2.040942952, -71.52955454),
    ],
)
def test_censored_regression(errors, estimate, std_error, scale, log_likelihood):
    fit = fit_censored(CAPPED, EXACT, X, errors)
    found = [fit.estimate[1], fit.std_error[1], fit.scale, fit.log_likelihood]
    assert_allclose(found, [estimate, std_error, scale, log_likelihood], rtol=1e-6)


def test_a_fixed_scale_and_bounds_on_both_sides():
    fixed = fit_censored(CAPPED, EXACT, X, "extreme-value", scale=2)
    assert_allclose(fixed.estimate, [5.220706382, 1.120642826, -2.969409686], rtol=1e-6)
    assert_allclose(fixed.std_error, [0.8815286334, 0.1413943547, 0.8105197401], rtol=1e-6)
    both = fit_censored(Y.clip(7, 14), EXACT & (Y > 7), X, below=Y <= 7)
    expected = [3.017666963, 1.278564076, -3.549389789, 2.725003004]
    assert_allclose([*both.estimate, both.scale], expected, rtol=1e-6)


def test_delayed_entry_maximises_the_truncated_likelihood():
    entry = np.where(N % 2, CAPPED - 1 - N % 5, -np.inf)

    def loss(point):
        law = stats.norm(point[0] + X @ point[1:3], point[3])
        return -(np.where(EXACT, law.logpdf(CAPPED), law.logsf(CAPPED)) - law.logsf(entry)).sum()

    fit = fit_censored(CAPPED, EXACT, X, entry=entry)
    best = optimize.minimize(loss, [4, 1, -3, 2.4])
    assert_allclose([*fit.estimate, fit.scale], best.x, rtol=1e-3)
    assert_allclose(fit.log_likelihood, -best.fun)


@pytest.mark.parametrize("errors", ["normal", "logistic", "extreme-value"])
def test_a_group_without_exact_values_leaves_the_fit_of_the_others(errors):
    fit = fit_censored(CAPPED, EXACT & (B == 0), X, errors)
    rest = fit_censored(CAPPED[B == 0], EXACT[B == 0], X[B == 0, :1], errors)
    assert fit.separating.tolist() == [False, False, True]
    assert_allclose(fit.estimate[:2], rest.estimate, rtol=1e-5)


def test_firth_with_a_separating_group():
    positive = np.array([0, 0, 0, 1, 0, 1, 0, 1, 1, 0, 1, 1, 1, 1, 1, 1], bool)
    size = [1.2, 2.5, 3.1, 1.9, 4.4, 5.0, 2.2, 3.8, 6.1, 4.9, 2.0, 3.3, 7.5, 1.1, 5.5, 4.0]
    x = np.column_stack([size, np.arange(16) >= 10])
    assert fit_logistic(positive, x).separating.tolist() == [False, False, True]
    firth = Firth(positive, x)
    found = [
        [firth.fit.estimate[n], firth.fit.std_error[n], *firth.interval(n), firth.test([n]).p]
        for n in range(3)
    ]
    expected = [
        [-1.7203967687, 1.4902588521, -5.7088625589, 1.143895021, 0.25470811806],
        [0.3825965483, 0.3701804662, -0.3530793430, 1.360870564, 0.32464490779],
        [2.9321955770, 1.5594001804, 0.3501452259, 8.038854230, 0.02250057493],
    ]
    assert_allclose(found, expected, rtol=1e-5)
    assert_allclose(firth.fit.test.statistic, 6.075792791)


def test_firth_with_complete_separation():
    firth = Firth(np.arange(8) > 3, np.arange(1.0, 9)[:, None])
    found = [firth.fit.estimate[1], *firth.interval(1)]
    assert_allclose(found, [1.032744393, 0.1341405626, 5.7464961423], rtol=1e-5)


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_in_a_two_by_two_table_firth_adds_a_half_to_each_cell(cells):
    a, b, c, d = cells[0] + 1, cells[1], cells[2], cells[3] + 1
    positive, x = np.repeat([1, 0, 1, 0], [a, b, c, d]) == 1, np.repeat([1.0, 0], [a + b, c + d])
    firth, expected = Firth(positive, x[:, None]), (a + 0.5) * (d + 0.5) / (b + 0.5) / (c + 0.5)
    lower, upper = firth.interval(1)
    assert lower < firth.fit.estimate[1] < upper
    assert firth.fit.estimate[1] == pytest.approx(np.log(expected), abs=1e-4)
    assert fit_logistic(positive, x[:, None]).separating.any() == (b * c == 0)


def test_neither_an_outlier_nor_near_collinearity_passes_for_separation():
    twin = A + 1e-4 * np.sin(N)
    assert not fit_logistic(POSITIVE, np.column_stack([A, twin])).separating.any()
    outlier = np.where(N[POSITIVE][0] == N, 1e7, A)
    assert not fit_logistic(POSITIVE, outlier[:, None]).separating.any()


@given(st.floats(-8, 8), st.floats(-1e4, 1e4))
def test_a_unit_changes_only_its_own_slope(power, shift):
    moved = np.column_stack([(A + shift) * 10**power, B])
    for fit in (
        lambda x: fit_least_squares(Y, x),
        lambda x: fit_logistic(POSITIVE, x),
        lambda x: fit_censored(CAPPED, EXACT, x),
    ):
        assert_allclose(fit(moved).estimate[1:] * [10**power, 1], fit(X).estimate[1:], rtol=1e-6)


def test_a_spline_fits_as_ns_does_and_is_straight_outside_its_knots():
    knots = spline_knots(A, 4)
    fit = fit_least_squares(Y, np.column_stack([spline_basis(A, knots), B]))
    assert_allclose(fit.fitted[:3], [11.782344471, 7.644430887, 12.420474835])
    bend = wald_test(fit.estimate, fit.covariance, [2, 3])
    assert FTest(bend.statistic, 2, fit.df).p == pytest.approx(0.37431, abs=1e-5)
    for beyond in (np.arange(20.0, 30), np.arange(-9.0, 0)):
        assert_allclose(np.diff(spline_basis(beyond, knots), 2, axis=0), 0, atol=1e-10)


def test_the_tobit_learner_sees_past_the_cap_and_takes_wide_data():
    learner, target = find_learner("tobit", "number"), Target("number", CAPPED, exact=EXACT)
    x = (X - X.mean(axis=0)) / X.std(axis=0)
    fitted = learner.fit(x, target, {"ridge": 1e-9}, 0).predict(x)[:, 0]
    assert_allclose(fitted, fit_censored(CAPPED, EXACT, X).fitted, rtol=1e-6)
    wide = np.hstack([x, np.zeros((40, 60))])
    narrow, padded = (learner.fit(own, target, {"ridge": 5}, 0).predict(own) for own in (x, wide))
    assert_allclose(padded, narrow, rtol=1e-6)
