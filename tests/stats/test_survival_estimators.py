"""The estimators against lifelines and against definitions, on small samples full of ties."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter, NelsonAalenFitter
from lifelines.statistics import multivariate_logrank_test
from lifelines.utils import concordance_index
from scipy.optimize import linprog

from kitsview.core.context import LocalContext
from kitsview.core.errors import CancelledError
from kitsview.stats.survival import validation
from kitsview.stats.survival.adjusted import mean_survival
from kitsview.stats.survival.concordance import concordance
from kitsview.stats.survival.cox import CoxProblem, fit_cox
from kitsview.stats.survival.firth import penalised
from kitsview.stats.survival.hazard import smoothed_hazard
from kitsview.stats.survival.kaplan_meier import kaplan_meier, log_rank
from kitsview.stats.survival.loops import Loop
from kitsview.stats.survival.risk_sets import RiskSets
from kitsview.stats.survival.shrinkage import Shrinkage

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


def staggered(seed, count):
    """With late entry, two strata and weights."""
    time, event, matrix = sample(seed, count)
    random = np.random.default_rng(seed + 1)
    entry = time - random.integers(1, 5, count)
    more = {"entry": entry, "strata": random.integers(0, 2, count)}
    return time, event, matrix, more, random.uniform(0.5, 2, count)


def by_definition(time, event, matrix, more, weights, slopes):
    """Efron's log likelihood, one risk set at a time."""
    linear, total = matrix @ slopes, 0.0
    for moment, stratum in set(zip(time[event], more["strata"][event], strict=True)):
        own = (more["strata"] == stratum) & (more["entry"] < moment) & (time >= moment)
        tied = own & event & (time == moment)
        relative = linear - linear[own].max()
        risk, lost = (weights[rows] @ np.exp(relative[rows]) for rows in (own, tied))
        steps = np.log(risk - lost * np.arange(tied.sum()) / tied.sum())
        total += weights[tied] @ relative[tied] - weights[tied].mean() * steps.sum()
    return total


def slope_of(function, point, step=1e-5):
    shifts = step * np.eye(len(point))
    return np.array([(function(point + h) - function(point - h)) / (2 * step) for h in shifts])


@given(seeds, st.integers(15, 40), st.sampled_from([0.5, 20, 3000]))
def test_the_likelihood_matches_its_definition_however_far_apart_the_hazards(seed, count, size):
    time, event, matrix, more, weights = staggered(seed, count)
    problem = CoxProblem.of(RiskSets(time, event, **more), matrix, weights)
    assume(problem.used.all())
    point = np.array([size, -size / 2])

    def defined(at):
        return by_definition(time, event, matrix, more, weights, at / problem.scale)

    optimum = problem.at(point).optimum
    assert optimum.log_likelihood == pytest.approx(defined(point))
    assert optimum.score == pytest.approx(slope_of(defined, point), abs=1e-4)


@given(seeds)
def test_residuals_and_firths_slope_agree_with_the_likelihood(seed):
    time, event, matrix, more, weights = staggered(seed, 40)
    problem, point = (
        CoxProblem.of(RiskSets(time, event, **more), matrix, weights),
        np.array([0.4, -0.2]),
    )
    optimum = problem.at(point).optimum
    assert optimum.score_residuals().sum(axis=0) == pytest.approx(optimum.score)
    assert optimum.weighted_information(np.ones(event.sum())) == pytest.approx(optimum.information)
    curvature = slope_of(lambda at: problem.at(at).optimum.score, point)
    assert optimum.information == pytest.approx(-curvature, abs=1e-5)
    slope = slope_of(lambda at: penalised(problem.data, at)[0], point)
    assert penalised(problem.data, point)[1] == pytest.approx(slope, abs=1e-5)


@given(seeds, st.integers(2, 40))
def test_concordance_with_entry_and_strata_counts_every_pair(seed, count):
    time, event, matrix, more, _ = staggered(seed, count)
    later = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    same = more["strata"] == more["strata"][:, None]
    pairs = event[:, None] & later & same & (more["entry"] < time[:, None])
    assume(pairs.any())
    expected = (1 + np.sign(matrix[:, :1] - matrix[:, 0]))[pairs].mean() / 2
    assert concordance(time, event, matrix[:, 0], **more) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_resamples_as_counts_are_the_same_as_copied_rows(seed):
    time, event, matrix, more, _ = staggered(seed, 60)
    # One level is so rare that some resamples lack it, and others see it with no event.
    rare = np.isin(np.arange(60), [np.flatnonzero(event & (time > 1))[0], np.argmax(time * ~event)])
    matrix = np.column_stack([matrix, rare])
    problem = CoxProblem.of(RiskSets(time, event, **more), matrix)
    refit = validation.plain_refit(problem, problem.fit())

    def fitted(rows):
        return fit_cox(
            time[rows], event[rows], matrix[rows], **{k: v[rows] for k, v in more.items()}
        )

    def score(fit, rows):
        own = {name: values[rows] for name, values in more.items()}
        return concordance(time[rows], event[rows], fit.predict(matrix[rows]), **own)

    drawn = validation.bootstrap(problem, refit, np.arange(60), 12, seed, LocalContext())
    for number, (estimate, optimism) in enumerate(
        zip(drawn.estimates, drawn.optimism, strict=True)
    ):
        fit = fitted(rows := validation.draw(60, seed, number))
        assert estimate == pytest.approx(fit.estimate, abs=1e-5, nan_ok=True)
        assert optimism == pytest.approx(score(fit, rows) - score(fit, np.arange(60)), abs=0.004)
    folds = np.where(rare, 0, np.arange(60) % 3)
    expected = [score(fitted(folds != fold), folds == fold) for fold in range(3)]
    assert validation.cross_validate(problem, refit, folds, LocalContext()) == pytest.approx(
        expected
    )


@given(seeds, st.sampled_from([0.01, 0.1, 1]))
def test_a_lasso_meets_the_conditions_for_its_optimum(seed, strength):
    time, event, matrix, more, _ = staggered(seed, 40)
    problem = CoxProblem.of(RiskSets(time, event, **more), matrix)
    slopes = Shrinkage(problem, "lasso").fit(strength).slopes
    slope = slope_of(lambda at: by_definition(time, event, matrix, more, np.ones(40), at), slopes)
    pull = slope / 40 / matrix.std(axis=0) / strength
    assert pull[slopes != 0] == pytest.approx(np.sign(slopes[slopes != 0]), abs=1e-3)
    assert (np.abs(pull) < 1 + 1e-3).all()


def test_compiled_and_interpreted_loops_give_the_same_bits(monkeypatch):
    time, event, matrix, more, weights = staggered(0, 80)
    found = []
    for way in ("interpreted", "compiled"):
        monkeypatch.setattr(Loop, "run", lambda loop, _, *own, way=way: getattr(loop, way)(*own))
        fit = fit_cox(time, event, matrix, weights=weights, **more)
        found.append([*fit.estimate, *fit.std_error, concordance(time, event, fit.risk, **more)])
    assert found[0] == found[1]


def test_one_patients_curve_and_band_match_r(shared):
    veteran = pd.read_csv(shared / "data/rdatasets/veteran.csv")
    time, event = veteran["time"].to_numpy(float), veteran["status"].to_numpy(bool)
    fit, patient = fit_cox(time, event, veteran[["karno", "age"]].to_numpy()), np.array([[60, 50]])
    times = np.array([30.0, 200.0])
    expected = [0.727793656, 0.167236733, 0.633374344, 0.095796655, 0.801667606, 0.255758501]
    for cuts in ([], [20, 100]):
        matrices = [patient] * (len(cuts) + 1)
        found = mean_survival(fit, matrices, np.zeros(1, int), times, fit.covariance(), cuts)
        assert found.ravel() == pytest.approx(expected)
    assert fit.survival(fit.predict(patient), times)[0] == pytest.approx(expected[:2])


def test_the_smoothed_hazard_matches_lifelines_away_from_the_ends():
    time = np.random.default_rng(0).exponential(size=300)
    event = np.arange(300) % 4 > 0
    peer = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(time, event).smoothed_hazard_(0.4)
    peer = peer.loc[0.4:2].iloc[:, 0]
    found = smoothed_hazard(kaplan_meier(time, event), peer.index.to_numpy(), 0.4)[0]
    assert found == pytest.approx(peer.to_numpy())
