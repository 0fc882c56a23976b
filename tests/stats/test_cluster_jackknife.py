"""Robust errors from few clusters.

Reference values are from R 4, leaving each patient out by hand: with lm, survreg, survfit and
survdiff in full, and with one step of glm, coxph and crr from the estimate of all patients.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from kitsview.stats.censored_regression import fit_censored
from kitsview.stats.fitting import wald_test
from kitsview.stats.least_squares import fit_least_squares
from kitsview.stats.logistic import fit_logistic
from kitsview.stats.survival.accelerated import fit_accelerated
from kitsview.stats.survival.adjusted import mean_survival
from kitsview.stats.survival.cox import CoxProblem, fit_cox
from kitsview.stats.survival.fine_gray import fit_fine_gray
from kitsview.stats.survival.firth import Firth
from kitsview.stats.survival.kaplan_meier import kaplan_meier, log_rank
from kitsview.stats.survival.risk_sets import RiskSets
from tests.benchmarks.clustered_alarms import cox_p, lesions
from tests.stats.test_regression import CAPPED, EXACT, POSITIVE, N, X, Y

PATIENT = (N - 1) // 4
TIME, CAUSE = (N * 17) % 23 + 1.0 + PATIENT, (N * 5) % 7 % 3
EVENT = CAUSE > 0


def weibull(event, x, patient):
    return fit_accelerated(TIME, event, x, "weibull", clusters=patient).regression.std_error[1:]


SURVIVAL_ERRORS = {
    "cox": lambda event, x, own: np.sqrt(np.diag(fit_cox(TIME, event, x).covariance(own))),
    "fine-gray": lambda event, x, own: (
        fit_fine_gray(TIME, event, CAUSE == 0, x, clusters=own).std_error
    ),
    "weibull": weibull,
}
ERRORS = {
    **SURVIVAL_ERRORS,
    "linear": lambda _, x, own: fit_least_squares(Y, x, own).std_error[1:],
    "logistic": lambda _, x, own: fit_logistic(POSITIVE, x, own).std_error[1:],
}


def test_least_squares_matches_refits_and_is_tested_by_hotellings_f():
    fit = fit_least_squares(Y, X, PATIENT)
    assert_allclose(fit.std_error, [0.8414835023, 0.1017425080, 0.6379328573])
    squared = wald_test(fit.estimate, fit.covariance, [1, 2]).statistic
    assert_allclose(fit.test.p, stats.f.sf(squared * 8 / (2 * 9), 2, 8))


def test_one_step_matches_r():
    logistic = fit_logistic(POSITIVE, X, PATIENT)
    assert_allclose(logistic.std_error, [0.5364690567, 0.0539583527, 0.7951816852], rtol=1e-6)
    cox = fit_cox(TIME, EVENT, X, entry=TIME // 4, strata=N % 2).covariance(PATIENT)
    assert_allclose(np.sqrt(np.diag(cox)), [0.06327419168, 0.46160751392], rtol=1e-6)
    gray = fit_fine_gray(TIME, CAUSE == 1, CAUSE == 2, X, clusters=PATIENT)
    assert_allclose(gray.std_error, [0.07143423455, 0.65084506366], rtol=1e-6)


def test_censored_regression_is_near_refits():
    tobit = fit_censored(CAPPED, EXACT, X, clusters=PATIENT)
    assert_allclose(tobit.std_error, [1.0508387625, 0.1653213986, 0.8020319027], rtol=0.015)
    assert_allclose(weibull(EVENT, X, PATIENT), [0.01913415523, 0.17288161458], rtol=0.03)


def test_kaplan_meier_matches_refits():
    curve = kaplan_meier(TIME, EVENT, "log", entry=TIME // 4, clusters=PATIENT)
    survival, lower, _ = curve.estimates_at([10, 20])
    errors = survival * np.log(survival / lower) / stats.t.ppf(0.975, 9)
    assert_allclose(errors, [0.04088343577, 0.05453969473])
    assert_allclose(kaplan_meier(TIME, EVENT, clusters=PATIENT).restricted_mean(20)[1], 0.364634643)


def test_the_log_rank_test_matches_refits():
    test = log_rank(TIME, EVENT, N % 3, strata=N % 2, clusters=PATIENT)
    assert_allclose([test.statistic, test.df, test.p], [0.014804385614, 2, 0.993447242303])
    assert np.isnan(log_rank(TIME, EVENT, N % 3, clusters=0 * PATIENT).p)


def test_a_difference_within_few_patients_is_paired():
    def gap(kept):
        first, second = (
            kaplan_meier(TIME[own], EVENT[own], clusters=3 * PATIENT[own])
            for own in (kept & (N % 2 == 0), kept & (N % 2 == 1) & (PATIENT < 9))
        )
        return first.mean_difference(second, 20)

    whole, error = gap(N > 0)
    shifts = [gap(patient != PATIENT)[0] - whole for patient in range(10)]
    assert_allclose(error, np.linalg.norm(shifts) * 0.9**0.5, rtol=0.01)


@pytest.mark.parametrize("model", ERRORS)
def test_only_a_term_that_rests_on_one_patient_has_no_error(model):
    event = CAUSE == 1
    errors = ERRORS[model](event, np.column_stack([X, PATIENT == 2]), PATIENT)
    assert np.isnan(errors).tolist() == [False, False, True]
    assert np.isnan(ERRORS[model](event, X, 0 * PATIENT)).all()


@pytest.mark.parametrize("model", SURVIVAL_ERRORS)
def test_errors_stay_finite_where_the_other_patients_are_separated(model):
    x = np.column_stack([X, PATIENT < 3])
    errors = SURVIVAL_ERRORS[model]((CAUSE == 1) & (PATIENT >= 2), x, PATIENT)
    assert ((errors > 0) & (errors < 10)).all()


@pytest.mark.parametrize("model", SURVIVAL_ERRORS)
def test_gaps_in_the_numbers_of_patients_change_nothing(model):
    dense, sparse = (SURVIVAL_ERRORS[model](CAUSE == 1, X, own) for own in (PATIENT, 7 * PATIENT))
    assert_allclose(sparse, dense)


def test_a_separating_term_leaves_the_others_the_errors_of_the_limit():
    kept = N % 5 > 0
    fit = fit_cox(TIME, EVENT & kept, np.column_stack([X, ~kept]))
    limit = fit_cox(TIME[kept], EVENT[kept], X[kept])
    assert_allclose(fit.covariance(PATIENT)[:2, :2], limit.covariance(PATIENT[kept]), rtol=1e-5)


def test_a_band_is_blank_if_a_term_has_no_error():
    x = np.column_stack([X, PATIENT == 2])
    fit, times = fit_cox(TIME, EVENT, x), np.array([20.0])
    curves = mean_survival(fit, [x], 0 * N, times, fit.covariance(PATIENT), (), PATIENT)
    assert np.isnan(curves[:, 0]).tolist() == [False, True, True]


def test_firths_errors_are_no_smaller_than_the_jackknifes():
    time, event, x, patient, _ = lesions(3, 10)
    firth = Firth(CoxProblem.of(RiskSets(time, event), x), clusters=patient)
    assert (np.diag(firth.covariance) >= np.diag(firth.fit.covariance(patient)) - 1e-12).all()
    lower, upper, _ = firth.profile(1)
    ratio = (upper - lower) / 2 / firth.covariance[1, 1] ** 0.5
    assert ratio == pytest.approx(stats.t.ppf(0.975, 9), rel=0.08)


@pytest.mark.parametrize("patients", [10, 40])
def test_few_patients_raise_few_false_alarms(patients):
    found = np.array([cox_p(*lesions(seed, patients)[:4]) for seed in range(400)])
    assert 0.02 < np.mean(found < 0.05) < 0.07
