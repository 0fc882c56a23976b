"""Scores of held-out predictions against R 4.2 (pROC 1.18, glm), scikit-learn and formulas."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as peer

from kitsview.stats.evaluation import calibration, decisions, ranking, residuals
from kitsview.stats.evaluation.delong import delong
from kitsview.stats.evaluation.metrics import MORE_CLASSES, NUMBERS, TWO_CLASSES
from kitsview.stats.evaluation.recalibrating import recalibrated
from kitsview.stats.evaluation.resampling import observe, resample, resamples
from tests.stats.held_out import classes, numbers

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

_I = np.arange(1, 161)
_Z = 2 * np.sin(_I * 1.7)
Y = (calibration.expit(_Z - 0.5) > (_I * 0.618034) % 1).astype(int)
A = calibration.expit(1.6 * _Z + np.cos(_I * 2.3) + 0.3).round(2)
B = calibration.expit(0.4 * _Z + np.sin(_I * 0.9)).round(1)
PEERS = {
    "auc": peer.roc_auc_score,
    "average_precision": peer.average_precision_score,
    "brier": peer.brier_score_loss,
    "log_loss": peer.log_loss,
}


@pytest.mark.parametrize("key", PEERS)
@pytest.mark.parametrize("truth", [Y, 1 - Y])
def test_each_resample_scores_as_scikit_learn_scores_its_rows(key, truth):
    weights = resamples(np.arange(160), draws=5)
    draws = resample(TWO_CLASSES[key].statistic, classes(truth, B), weights)
    rows = [np.repeat(np.arange(160), own) for own in weights.T]
    assert draws.estimate == pytest.approx(PEERS[key](truth, B))
    assert draws.resampled[0] == pytest.approx([PEERS[key](truth[own], B[own]) for own in rows])


def test_delong_matches_proc():
    a, b = (delong(Y == 1, own, np.arange(160)) for own in (A, B))
    assert (a.estimate, *a.bounds()) == pytest.approx((0.8218665393, 0.7570180514, 0.8867150271))
    assert (b.estimate, *b.bounds()) == pytest.approx((0.6917502787, 0.6112490075, 0.7722515499))
    assert (a - b).p() == pytest.approx(0.0002948888123)
    assert (a - b).bounds(-1) == pytest.approx((0.0596629839369, 0.2005695371652))


def test_delong_gains_nothing_from_a_patients_second_row():
    twice = delong(np.tile(Y, 2) == 1, np.tile(A, 2), np.tile(np.arange(160), 2))
    assert twice.bounds() == pytest.approx((0.7570180514, 0.8867150271))


def test_the_roc_curve_matches_proc_through_ties():
    curve = observe(ranking.roc, classes(Y, B))[0]
    assert curve[[10, 30, 60]] == pytest.approx([0.2902898551, 0.5144927536, 0.8393374741])


def test_precision_is_read_off_where_the_recall_is_first_reached():
    truth = np.array([1, 0, 1, 0, 0, 1, 1, 0])
    curve = observe(ranking.precision_recall, classes(truth, np.linspace(0.9, 0.1, 8)))[0]
    assert curve[[24, 49, 74, 99]] == pytest.approx([1, 2 / 3, 3 / 6, 4 / 7])


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 2)), max_size=30))
def test_auc_counts_the_pairs_within_each_fold(rows):
    truth, scores, folds = np.array([(0, 0, 0), (1, 1, 0), *rows], int).T
    pairs = np.outer(truth, 1 - truth) * np.equal.outer(folds, folds)
    ordered = (np.sign(np.subtract.outer(scores, scores)) + 1) / 2
    found = TWO_CLASSES["auc"].value(classes(truth, scores / 4, folds))
    assert found == pytest.approx((pairs * ordered).sum() / pairs.sum())


def test_predicting_the_training_prevalence_scores_as_chance_where_pooling_does_not():
    truth, folds = (np.arange(210) < 18).astype(int), np.arange(210) % 5
    scores = np.array([truth[folds != fold].mean() for fold in folds])
    held_out = classes(truth, scores, folds)
    assert peer.roc_auc_score(truth, scores) < 0.47
    assert TWO_CLASSES["auc"].interval(held_out, resamples(np.arange(210))) == pytest.approx(0.5)
    assert observe(ranking.roc, held_out)[0] == pytest.approx(ranking.RATES, abs=1e-6)
    assert TWO_CLASSES["average_precision"].value(held_out) == pytest.approx(18 / 210)
    assert np.isnan(TWO_CLASSES["calibration_slope"].value(held_out))


def test_repeats_are_scored_apart_and_not_as_an_ensemble():
    both = classes(Y, np.array([A, B]))
    assert TWO_CLASSES["auc"].value(both) == pytest.approx((0.8218665393 + 0.6917502787) / 2)


def test_calibration_matches_glm_and_its_sandwich_error():
    held_out, weights = classes(Y, A), resamples(np.arange(160))
    slope = resample(calibration.calibration_slope, held_out, weights)
    assert TWO_CLASSES["calibration_intercept"].value(held_out) == pytest.approx(-0.8590340802)
    assert slope.estimate == pytest.approx(0.5871883659)
    assert np.sqrt(slope.variance) == pytest.approx(0.09406714243, rel=0.04)


def test_hosmer_lemeshow_matches_r():
    test = calibration.hosmer_lemeshow(classes(Y, A))
    assert (test.statistic, test.df, test.p) == pytest.approx((64.59717418, 10, 4.839877104e-10))


def test_certain_predictions_give_a_finite_intercept_and_separation_no_slope():
    certain = classes([0, 0, 0, 1, 1, 1, 1, 1], [0, 1, 1, 1, 1, 1, 1, 1])
    # Five of the seven called certain are positive, so their log-odds must fall to log(5 / 2).
    expected = np.log(5 / 2) - calibration.log_odds(np.array(1.0))
    assert TWO_CLASSES["calibration_intercept"].value(certain) == pytest.approx(expected, abs=1e-4)
    assert np.isnan(TWO_CLASSES["calibration_slope"].value(certain))
    apart = classes(A > 0.5, A, np.arange(160) % 5)
    assert np.isnan(TWO_CLASSES["calibration_slope"].value(apart))


def test_the_calibration_curve_and_recalibration_find_a_known_distortion():
    random = np.random.default_rng(0)
    odds = random.normal(size=20_000)
    truth = random.random(20_000) < calibration.expit(odds)
    honest = classes(truth, calibration.expit(odds))
    curve = observe(calibration.calibration_curve, honest)[0]
    assert curve == pytest.approx(calibration.window_means(honest), abs=0.025)
    adjusted, *line = recalibrated(classes(truth, calibration.expit(2 * odds + 1)), seed=0)
    assert line == pytest.approx([-0.5, 0.5], abs=0.04)
    brier = TWO_CLASSES["brier"].value
    assert brier(adjusted) == pytest.approx(brier(honest), abs=2e-4)


def test_rates_and_net_benefit_follow_from_the_confusion_matrix():
    held_out = decisions.with_threshold(classes(Y, B), 0.6)
    counts = decisions.confusion(held_out, np.ones((160, 1)))
    (_, alarms), (misses, hits) = expected = peer.confusion_matrix(Y, B >= 0.6)
    assert counts[0, ..., 0].tolist() == expected.tolist()
    precision, recall, f1, _ = peer.precision_recall_fscore_support(Y, B >= 0.6)
    assert decisions.recalls(counts).ravel() == pytest.approx(recall)
    assert decisions.precisions(counts).ravel() == pytest.approx(precision)
    assert decisions.f1(counts).item() == pytest.approx(f1[1])
    assert np.ravel(decisions.recalls_at(held_out, np.array([0.6]))) == pytest.approx(recall)
    for prevalence in (None, Y.mean()):
        cost = decisions.cost(counts, 3, prevalence)
        assert cost.item() == pytest.approx((alarms + 3 * misses) / 160)
    benefit = observe(decisions.net_benefit, held_out)[0, 59]
    assert benefit == pytest.approx((hits - 1.5 * alarms) / 160)


def test_predictive_values_follow_bayes_rule_and_stay_defined_at_the_ends():
    sensitivity, specificity = np.array([0.9, 0.8, 0.95]), np.array([0.85, 0.75, 0.92])
    ppv, npv = decisions.predictive_values(sensitivity, specificity, 0.01)
    assert (ppv[0], npv[0]) == pytest.approx((0.009 / 0.1575, 0.8415 / 0.8425))
    assert 0.008 / 0.2555 < ppv[1] < ppv[0] < ppv[2] < 0.0095 / 0.0887
    ppv, _ = decisions.predictive_values(sensitivity, np.array([1, 0.8, 1]), 0.5)
    assert ppv == pytest.approx([1, 0.8, 1])


def test_the_cheapest_threshold_moves_with_the_cost_and_the_prevalence():
    assert decisions.cheapest_threshold(4, 0.5, None) == pytest.approx(0.2)
    assert decisions.cheapest_threshold(4, 0.5, 0.2) == pytest.approx(0.5)


def test_several_classes_match_scikit_learn():
    random = np.random.default_rng(1)
    truth, chances = random.integers(4, size=90), random.dirichlet(np.ones(4), 90)
    base = classes(truth, np.zeros(90))
    target = replace(base.target, classes=4)
    held_out = replace(base, target=target, predictions=chances[None])
    assert {key: own.value(held_out) for key, own in MORE_CLASSES.items()} == pytest.approx(
        {
            "auc": peer.roc_auc_score(truth, chances, multi_class="ovr"),
            "brier": ((chances - np.eye(4)[truth]) ** 2).sum(axis=1).mean(),
            "log_loss": peer.log_loss(truth, chances),
            "accuracy": peer.accuracy_score(truth, chances.argmax(axis=1)),
            "balanced_accuracy": peer.balanced_accuracy_score(truth, chances.argmax(axis=1)),
        }
    )


def test_numbers_match_scikit_learn():
    truth, predicted = 50 + 10 * _Z + 20 * A, 48 + 12 * _Z
    assert {key: own.value(numbers(truth, predicted)) for key, own in NUMBERS.items()} == (
        pytest.approx(
            {
                "rmse": peer.root_mean_squared_error(truth, predicted),
                "mae": peer.mean_absolute_error(truth, predicted),
                "r_squared": peer.r2_score(truth, predicted),
                "bias": np.mean(predicted - truth),
                "calibration_slope": stats.linregress(predicted, truth).slope,
            }
        )
    )


def test_a_prediction_above_the_cap_is_right_for_a_capped_value():
    held_out = numbers([90, 90, 80, 60], [120, 85, 100, 62], cap=90)
    assert NUMBERS["mae"].value(held_out) == pytest.approx((0 + 5 + 10 + 2) / 4)


def test_residual_tests_find_what_was_planted_and_are_not_fooled_by_a_cap():
    x, noise = np.random.default_rng(2).normal(size=(2, 2000))

    def found(truth, cap=None):
        tests = residuals.residual_tests(numbers(truth, x, cap))
        return {key for key, test in tests.items() if test.p < 0.001}

    assert found(x + noise) == found(x + noise, cap=1.5) == set()
    assert found(x + 0.15 * x**2 + noise) >= {"curvature"}
    assert found(x + noise * np.exp(0.2 * x)) - {"normality"} == {"spread"}
    normality = residuals.residual_tests(numbers(x + noise**3, x))["normality"]
    assert normality.statistic == pytest.approx(stats.jarque_bera(noise**3).statistic)


def test_normal_scores_allow_for_residuals_that_are_only_lower_bounds():
    true, limit = np.random.default_rng(3).normal(size=(2, 5000))
    exact = true < limit + 1
    scores = residuals.normal_scores(np.minimum(true, limit + 1), exact)
    assert np.polyfit(scores[exact], true[exact], 1) == pytest.approx([1, 0], abs=0.04)
