"""Values from R are those of survival 3.5.3 and glmnet 4.1.6, on `Surv(entry_day, days, died)`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given as given_any
from hypothesis import strategies as st

import kitsview
from kitsview.core.errors import ChoiceNeededError
from kitsview.stats.evaluation.resampling import observe
from kitsview.stats.evaluation.surprises import surprises
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.learners import find_learner
from kitsview.stats.learning.learners.hazards import follow_up
from kitsview.stats.survival.calibration_tests import calibration_groups
from kitsview.stats.survival.censoring import status_weights
from kitsview.stats.survival.concordance import concordance
from kitsview.stats.survival.cox_path import CoxDescent
from kitsview.stats.survival.held_out_scores import harrell, survival_metrics
from kitsview.stats.survival.kaplan_meier import kaplan_meier
from kitsview.stats.survival.risk_groups import log_rank_scores

LATE = {"time": "days", "event": "died", "entry": "entry_day"}
TIMES = np.array([30.0, 90.0])


def entrants(rows=160, seed=0, truncated=True):
    """The hazard is 0.01 exp(0.8 a). Those who died before they could enter were never seen."""
    random = np.random.RandomState(seed)
    a, b = random.normal(size=(4 * rows, 2)).T
    death = np.ceil(random.exponential(100, len(a)) * np.exp(-0.8 * a))
    entry = np.floor(random.uniform(-30, 100, len(a))).clip(min=0) * truncated
    end = entry + np.ceil(random.exponential(200, len(a)))
    table = pd.DataFrame({"entry_day": entry, "days": np.minimum(death, end), "died": death <= end})
    table = table.assign(a=a, b=b, treated_day=np.where(b > 0, 60 * b, np.nan))
    return table[death > entry].head(rows).reset_index(drop=True)


def target_of(table):
    time, event, entry = (table[name].to_numpy() for name in LATE.values())
    return Target("survival", time, exact=event, times=TIMES, entry=entry)


def true_curves(table):
    none, survival = (
        np.zeros((1, len(table), 0)),
        np.exp(-np.outer(np.exp(0.8 * table["a"]), TIMES / 100)),
    )
    folds = np.zeros((1, len(table)), int)
    return HeldOut(
        target_of(table), np.arange(len(table)), survival[None], folds, none, none, False
    )


def test_analyses_that_follow_everyone_from_zero_refuse_late_entry():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "days": 50 + random.exponential(900, 150).round(),
            "died": random.integers(0, 2, 150),
            "age": random.normal(60, 9, 150),
            "drug": random.choice(["a", "b"], 150),
        }
    )
    columns = {"time": "days", "event": "died", "predictors": ["age"]}
    model = kitsview.run("predict-survival", table, models=["cox"], repeats=1, **columns)
    table = table.assign(age=random.normal(60, 9, 150))  # new patients, who are scored
    late = table.assign(entry_day=random.integers(0, 50, 150))
    effect = {"exposure": "drug", "outcome": "days", "event": "died", "confounders": ["age"]}
    for name, given in (("apply-model", {"model": model}), ("confounding", effect)):
        kitsview.run(name, table, **given)
        with pytest.raises(kitsview.InputError, match="came under observation"):
            kitsview.run(name, late, **given)


def test_the_learners_match_r():
    table = entrants()
    x, target, new = table[["a", "b"]].to_numpy(), target_of(table), np.array([[1.0, 0.0]])
    cox = find_learner("cox", "survival").fit(x, target, {"ridge": 1e-9}, 0)
    assert cox.coefficients == pytest.approx([0.91169797, 0.09105722], abs=1e-5)
    assert cox.predict(new)[0] == pytest.approx([0.53002659, 0.15515416], abs=1e-5)
    baseline = find_learner("baseline", "survival").fit(x, target, {}, 0)
    assert baseline.predict(new)[0] == pytest.approx([0.7371502017, 0.4598393924])
    lasso = CoxDescent(x, target.values, target.exact, entry=target.entry)
    path = np.array([lasso.fit(penalty) for penalty in (0.3, 0.1, 0.02)])
    assert path.T.ravel() == pytest.approx([0.12618, 0.64124, 0.85067, 0, 0, 0.06197], abs=1e-4)
    scores = log_rank_scores(target.values, target.exact, target.entry)
    assert scores[:3] == pytest.approx([0.7392750024, 0.2851925236, 0.3724672032])
    assert observe(harrell, true_curves(table)) == pytest.approx(0.7060580913)


@given_any(
    st.lists(
        st.tuples(st.integers(-2, 4), st.integers(1, 4), st.booleans(), st.integers(0, 3)),
        min_size=2,
        max_size=25,
    )
)
def test_weights_give_kaplan_meier_and_pairs_are_those_at_risk(rows):
    entry, length, event, risk = np.array(rows, float).T
    time, event, times = entry + length, event == 1, np.arange(6.0)
    survived, weights = status_weights(time, event, times, entry)
    curve = kaplan_meier(time, event, entry=entry)
    assert (weights * ~survived).mean(axis=0) == pytest.approx(1 - curve.survival_at(times))
    target, none = Target("survival", time, 0, event, times, entry), np.zeros((1, len(time), 0))
    folds = np.zeros((1, len(time)), int)
    held = HeldOut(target, np.arange(len(time)), -risk[None, :, None], folds, none, none)
    expected = concordance(time, event, risk, entry=entry) if event.any() else np.nan
    assert observe(harrell, held)[0] == pytest.approx(expected, nan_ok=True)


def test_scores_are_those_of_the_population_that_was_followed_from_the_start():
    late, whole = (true_curves(entrants(8000, truncated=own)) for own in (True, False))
    metrics = survival_metrics()
    for name in ("uno", "auc", "brier", "integrated_brier", "observed_to_expected"):
        found, expected = (observe(metrics[name].statistic, own) for own in (late, whole))
        assert found == pytest.approx(expected, rel=0.04), name
    assert observe(metrics["calibration_slope"].statistic, late) == pytest.approx(1, abs=0.05)
    seen = surprises(late)
    assert seen.observed.sum() == pytest.approx(seen.expected.sum(), rel=0.04)
    groups = calibration_groups(
        1 - late.predictions[0, :, 1], *follow_up(late.target)[:2], 90, entry=late.target.entry
    )
    assert groups.observed == pytest.approx(groups.predicted, abs=0.06)


def test_every_model_recovers_the_true_risks_and_scores_new_entrants(tmp_path):
    table, path = entrants(500), tmp_path / "late.kvmodel"
    models = ["cox", "penalised-cox", "survival-forest"]
    given = {"models": models, "predictors": ["*"], "horizon": 90, "repeats": 1, "folds": 3}
    with pytest.raises(ChoiceNeededError, match="--entry"):
        kitsview.run("predict-survival", table, time="days", event="died", **given)
    known = table.drop(columns="treated_day")
    result = kitsview.run("predict-survival", known, **LATE, **given, save_model=path)
    assert [own.name for own in result.artefacts["model"].inputs] == ["a", "b"]
    truth = 1 - true_curves(table).predictions[0, :, 1]
    risks = result.tables["predictions"].groupby("model", observed=True)["risk"].mean()
    assert risks[models].tolist() == pytest.approx([truth.mean()] * 3, abs=0.05)
    new = entrants(300, 1)
    tables = kitsview.run("apply-model", new, model=path).tables
    risk = tables["patients"]["risk"].to_numpy()
    expected = concordance(*follow_up(target_of(new))[:2], risk, entry=target_of(new).entry)
    assert tables["performance"]["estimate"][0] == pytest.approx(expected, abs=0.002)


def test_an_event_among_the_first_few_entrants_is_refused():
    table = entrants().eval("days = days + 10").eval("entry_day = entry_day + 10")
    table.loc[0, ["entry_day", "days", "died"]] = [1, 4, True]
    with pytest.raises(kitsview.InputError, match="under observation at the event at 4 days"):
        kitsview.run("predict-survival", table, predictors=["a"], **LATE)


def test_a_landmark_keeps_those_who_have_entered_by_it():
    given = {"exposed_from": "treated_day", "predictors": ["a"], "landmarks": [40]}
    tables = kitsview.run("landmark", entrants(), **LATE, **given).tables
    counts = tables["landmarks"].loc[0, ["patients", "not_entered", "unmeasured"]]
    assert counts.tolist() == [77, 49, 0]
    assert tables["exposed_ratios"]["estimate"].tolist() == pytest.approx(
        [-0.2605399888, -0.04042246224, 0.001574907204], abs=1e-7
    )
