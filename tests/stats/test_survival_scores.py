"""Values on lung are from R: survival 3.5-3 and riskRegression 2022.11.28."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kitsview.stats.evaluation.decisions import THRESHOLDS, benefit_of_all
from kitsview.stats.evaluation.resampling import observe, resample, resamples
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.survival.calibration_tests import calibration_groups
from kitsview.stats.survival.censoring import brier_loss, status_weights, still_followed
from kitsview.stats.survival.concordance import concordance
from kitsview.stats.survival.held_out_scores import by_then, harrell, survival_metrics, uno
from kitsview.stats.survival.kaplan_meier import kaplan_meier
from kitsview.stats.survival.risk_groups import RiskGroups, log_rank_scores, maximally_selected

# A time, an event, a risk, a fold and a count of copies, with many ties.
small = st.integers(0, 4)
rows = st.lists(
    st.tuples(small, st.booleans(), small, st.integers(0, 1), st.integers(0, 2)),
    min_size=2,
    max_size=25,
).map(lambda found: np.array(found, dtype=int).T)


def held(time, event, survival, times, folds=None):
    folds = np.zeros(len(time), int) if folds is None else folds
    target = Target("survival", time.astype(float), exact=event == 1, times=np.array(times, float))
    none = np.zeros((1, len(time), 0))
    return HeldOut(target, np.arange(len(time)), survival[None], folds[None], none, none, False)


@pytest.fixture(scope="module")
def lung(shared):
    table, times = pd.read_csv(shared / "data/rdatasets/lung.csv"), np.array([100, 200, 365, 500])
    hazard = np.exp(np.round(0.02 * (table.age - 60) - 0.5 * (table.sex - 1), 8))
    return held(
        table.time.values, table.status.values - 1, np.exp(-np.outer(hazard, times / 350)), times
    )


def test_auc_and_brier_at_each_time_match_r(lung):
    auc, brier = (
        [survival_metrics(n)[key].value(lung) for n in range(4)] for key in ("auc", "brier")
    )
    assert_allclose(auc, [0.6713205292, 0.6152928520, 0.5967171635, 0.6280167647])
    assert_allclose(brier, [0.1206154925, 0.2158674332, 0.2368412054, 0.1995918829])
    area = np.trapezoid([0, *brier], [0, 100, 200, 365, 500]) / 500
    assert survival_metrics()["integrated_brier"].value(lung) == pytest.approx(area)
    target = lung.target
    loss = brier_loss(target.values, target.exact, target.times, lung.predictions)
    assert loss.mean() == pytest.approx(np.mean(brier))


@pytest.mark.parametrize(
    ("key", "expected", "std_error"),
    [
        ("concordance", 0.6025532128, None),
        ("uno", 0.5986132766, None),
        ("auc", 0.5967171635, 0.04287726),
        ("brier", 0.2368412054, 0.01048714),
        ("observed_to_expected", 0.9927380077, None),
        ("calibration_slope", 1.0363107314, 0.30272098),
    ],
)
def test_scores_at_one_year_and_their_errors_match_r(lung, key, expected, std_error):
    draws = resample(survival_metrics(2)[key].statistic, lung, resamples(lung.patients))
    assert draws.estimate == pytest.approx(expected, rel=1e-6)
    assert std_error is None or np.sqrt(draws.variance) == pytest.approx(std_error, rel=0.08)


def test_both_tests_of_calibration_match_their_formulas_in_r(lung):
    target = lung.target
    groups = calibration_groups(1 - lung.predictions[0, :, 2], target.values, target.exact, 365, 5)
    assert groups.events.tolist() == [9, 11, 9, 9, 13, 12, 13, 13, 15, 17]
    tests = groups.nam_dagostino(fitted=True), groups.greenwood(fitted=True)
    assert_allclose([test.statistic for test in tests], [3.233390289, 2.753888008])
    assert (tests[1].df, groups.greenwood(fitted=False).df) == (9, 10)


def test_calibration_groups_are_joined_until_each_has_five_events():
    risk, time = np.arange(100) / 100, np.where(np.arange(100) % 8 == 0, 1.0, 9.0)
    assert calibration_groups(risk, time, time == 1, 5).events.tolist() == [5, 8]
    alone = calibration_groups(risk[:30], time[:30], time[:30] == 1, 5)
    assert np.isnan(alone.greenwood(fitted=True).p)


def test_the_benefit_of_treating_all_follows_from_kaplan_meier(lung):
    survival = kaplan_meier(lung.target.values, lung.target.exact).survival_at(365)
    expected = 1 - survival - survival * THRESHOLDS / (1 - THRESHOLDS)
    assert_allclose(observe(by_then(benefit_of_all, 2), lung)[0], expected)


@given(rows)
def test_weighted_survivors_give_kaplan_meier(found):
    time, event, times = found[0].astype(float), found[1] == 1, np.arange(4.0)
    survived, weights = status_weights(time, event, times)
    known = times < time.max()
    expected = kaplan_meier(time, event).survival_at(times)
    assert_allclose((survived * weights).mean(axis=0)[known], expected[known])
    assert_allclose(weights.mean(axis=0)[known], 1)


@given(rows)
def test_a_resample_scores_as_its_copies_would_within_their_folds(found):
    time, event, risk, folds, copies = found
    with np.errstate(invalid="ignore"):
        score = harrell(held(time, event, -risk[:, None], [2], folds), copies[:, None] * 1.0)
    time, event, risk, folds = (np.repeat(own, copies) for own in found[:4])
    expected = concordance(time, event == 1, risk, strata=folds) if event.any() else np.nan
    assert_allclose(score[0, 0], expected)


@given(rows)
def test_unos_concordance_is_its_sum_over_pairs(found):
    time, event, risk, *_ = found
    followed, agreeing, total = still_followed(time, event == 1, time, just_before=True), 0.0, 0.0
    for i, j in permutations(range(len(time)), 2):
        if event[i] and time[i] <= 2 and (time[j], -event[j]) > (time[i], -1):
            total += followed[i] ** -2
            agreeing += followed[i] ** -2 * (np.sign(risk[i] - risk[j]) + 1) / 2
    with np.errstate(invalid="ignore"):
        score = uno(held(time, event, -risk[:, None], [2]), np.ones((len(time), 1)), 0)
    assert_allclose(score[0, 0], agreeing / total if total else np.nan)


def test_nothing_is_scored_past_the_end_of_follow_up():
    own = held(
        np.arange(1, 7), np.array([1, 1, 0, 1, 0, 0]), np.linspace(0.2, 0.7, 6)[:, None], [9]
    )
    metrics = survival_metrics()
    assert all(np.isnan(metrics[key].value(own)) for key in ("auc", "brier", "integrated_brier"))


def test_the_optimised_cut_finds_a_planted_step_and_is_the_best_of_all():
    rng = np.random.default_rng(0)
    risk = rng.random(400)
    time, event = rng.exponential(np.where(risk > 0.7, 0.2, 1)), rng.random(400) < 0.8
    cut, statistic = maximally_selected(risk, time, event)
    assert cut == pytest.approx(0.7, abs=0.1)
    scores = log_rank_scores(time, event)
    each = [abs(np.corrcoef(risk > at, scores)[0, 1]) * 399**0.5 for at in np.sort(risk)[39:360]]
    assert statistic == pytest.approx(max(each))


@pytest.mark.parametrize("method", ["median", "fixed", "optimised"])
def test_equal_risks_all_fall_in_the_lowest_group(method):
    cuts = RiskGroups(method).cuts(np.full(20, 0.3), np.arange(20.0), np.arange(20) % 2 == 0)
    assert (cuts >= 0.3).all()


def test_greenwoods_test_seldom_rejects_true_risks_and_catches_doubled_ones():
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        hazard = 0.03 * np.exp(0.8 * rng.normal(size=1000))
        wait, lost = rng.exponential(1 / hazard), rng.exponential(3, 1000)
        follow_up = np.minimum(wait, lost), wait < lost, 3
        each = (calibration_groups(1 - np.exp(-3 * own * hazard), *follow_up) for own in (1, 2))
        found.append([groups.greenwood(fitted=False).p < 0.05 for groups in each])
    size, power = np.mean(found, axis=0)
    assert size < 0.09
    assert power > 0.95
