import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kitsview
from kitsview.core.errors import InputError
from kitsview.stats.survival.concordance import concordance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

QUICK = {"time": "time", "event": "event", "models": ["cox"], "repeats": 1}


def patients(rows=150, effect=1.0, noise=2, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 1 + noise))
    wait, lost = rng.exponential(40 / np.exp(effect * x[:, 0])), rng.uniform(0, 90, rows)
    outcome = {"time": np.floor(np.minimum(wait, lost)), "event": (wait <= lost).astype(int)}
    names = [f"P{seed}-{n}" for n in range(rows)]
    return (
        pd.DataFrame({"patient_id": names}).join(pd.DataFrame(x).add_prefix("x")).assign(**outcome)
    )


def run(table, **params):
    return kitsview.run("predict-survival", table, **QUICK | params)


def score(result, metric="concordance", model="cox"):
    table = result.tables["performance"].set_index(["model", "metric"])
    return table.loc[model, metric]


def predictions(result, model="cox"):
    return result.tables["predictions"].query("model == @model")


@pytest.fixture(scope="module")
def result():
    return run(patients(), horizon=24)


def test_the_exported_predictions_give_the_reported_concordance(result):
    table = predictions(result)
    assert table["case"].tolist() == patients()["patient_id"].tolist()
    columns = (table[name].to_numpy() for name in ("time", "event", "risk"))
    expected = concordance(*columns, strata=table["fold"].to_numpy())
    assert score(result).estimate == pytest.approx(expected)
    assert score(result).lower > 0.6
    assert score(result, model="baseline").estimate == 0.5
    assert_allclose(table["risk"], 1 - table["survival_24"])


def test_a_patients_outcome_moves_neither_their_own_curve_nor_their_group(result):
    table = patients()
    table.loc[0, "time"] += 7
    before, after = (predictions(own) for own in (result, run(table, horizon=24)))
    same_fold = (before["fold"] == before["fold"].iloc[0]).to_numpy()
    kept = ["risk", "risk_group"]
    pd.testing.assert_frame_equal(before.loc[same_fold, kept], after.loc[same_fold, kept])
    assert (before.loc[~same_fold, "risk"] != after.loc[~same_fold, "risk"]).all()


def test_noise_averages_a_half_even_after_selection():
    found = [
        score(run(patients(60, effect=0, noise=200, seed=seed), keep=5, folds=3)).estimate
        for seed in range(10)
    ]
    assert np.mean(found) == pytest.approx(0.5, abs=0.06)


def test_every_learner_finds_the_demos_planted_effects(demo):
    models = ["cox", "penalised-cox", "survival-forest"]
    found = kitsview.run("predict-survival", demo, models=models, repeats=1, folds=3)
    assert all(score(found, model=name).estimate > 0.62 for name in ["best", *models])
    assert found.artefacts["model"].name == "best"


@pytest.mark.parametrize(
    ("params", "shares"),
    [
        ({}, [0.5, 0.5]),
        ({"risk_groups": "fixed"}, [1 / 3] * 3),
        ({"quantiles": [0.75, 0.25]}, [0.25, 0.5, 0.25]),
    ],
)
def test_risk_groups_have_the_sizes_asked_for_and_rising_risk(params, shares):
    groups = run(patients(), **params).tables["risk_groups"]
    assert_allclose(groups["patients"] / 150, shares, atol=0.06)
    assert groups["observed"].is_monotonic_increasing
    assert groups["hazard_ratio_lower"].iloc[-1] > 1


def test_a_median_cut_halves_new_patients_even_for_a_nearly_flat_model():
    fitted = run(patients(100, effect=0, seed=3), models=["penalised-cox"], folds=2)
    model, new = fitted.artefacts["model"], np.random.default_rng(0).normal(size=(2000, 3))
    for pipeline in model.pipelines:
        above = model.outcome.score(pipeline.predict(new)) > pipeline.cuts[0]
        assert above.mean() == pytest.approx(0.5, abs=0.15)


def test_the_default_horizon_is_one_that_a_fifth_outlast():
    table = patients()
    horizon = run(table).artefacts["model"].outcome.horizon
    assert 0.2 <= (table["time"] > horizon).mean() < 0.4


def test_another_time_is_judged_without_a_refit(result):
    later = kitsview.restate(result, patients(), at=37)
    assert later.artefacts["model"] is result.artefacts["model"]
    assert score(later).estimate == score(result).estimate
    assert score(later, "brier").estimate == pytest.approx(
        score(run(patients(), horizon=24, at=37), "brier").estimate
    )
    assert score(later, "brier").estimate != score(result, "brier").estimate
    assert any("the nearest of its times to time 37" in note for note in later.notes)


@pytest.mark.parametrize(
    ("changes", "params", "words"),
    [
        ({}, {"horizon": 500}, "Too few patients were followed beyond time 500. Choose a horizon"),
        ({"time": patients()["time"] + 5}, {"horizon": 2}, "have 0 events"),
        ({"time": 0}, {}, "At no time"),
        ({"event": 0}, {}, "patients with an event, not 0"),
        ({"time": patients()["time"] - 1}, {}, "is negative for P0-"),
        ({}, {"predictors": ["x0", "time"]}, "is the outcome itself"),
        ({"months": patients()["time"] / 30}, {"predictors": ["months"]}, "recorded afterwards"),
        ({}, {"risk_groups": "optimised", "quantiles": [0.5]}, "one or the other"),
    ],
)
def test_what_cannot_be_answered_is_refused_with_the_reason(changes, params, words):
    with pytest.raises(InputError, match=words):
        run(patients().assign(**changes), **params)


@pytest.mark.parametrize("learner", ["cox", "survival-forest"])
def test_a_saved_model_is_judged_on_a_new_cohort(tmp_path, learner):
    path, new = tmp_path / "model.kvmodel", patients(200, seed=1)
    model = run(patients(), models=[learner], folds=2, save_model=path).artefacts["model"]
    applied = kitsview.run("apply-model", new, model=path)
    risk = -model.predict(new[["x0", "x1", "x2"]].to_numpy()).sum(axis=1)
    expected = concordance(new["time"].to_numpy(), new["event"].to_numpy() == 1, risk)
    assert score(applied, model=learner).estimate == pytest.approx(expected)


@pytest.mark.parametrize(("end", "words"), [(10, "judged at time 8"), (1, "too short to judge")])
def test_a_cohort_with_shorter_follow_up_is_judged_where_it_can_be(result, end, words):
    new = patients(200, seed=1)
    new = new.assign(event=new["event"] * (new["time"] < end), time=new["time"].clip(upper=end))
    new.loc[0, "time"] = 30
    applied = kitsview.run("apply-model", new, model=result.artefacts["model"])
    assert any(words in note for note in applied.notes)
    assert applied.to_json()


def test_a_new_cohort_without_events_is_not_scored(result):
    new = patients(30, seed=1).assign(event=0)
    applied = kitsview.run("apply-model", new, model=result.artefacts["model"])
    assert "too few for a score" in applied.summary


def test_explain_finds_the_one_real_predictor(result):
    explained = kitsview.run("explain", patients(), model=result.artefacts["model"])
    assert "“x0”" in explained.summary
