import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from scipy import optimize, special, stats

from kitsview.cohort.demo import demo_truth, planted
from kitsview.cohort.demo.patients import draw_patient
from kitsview.cohort.demo.record import record_of


def records(count, seed=planted.SEED):
    return [record_of(draw_patient(seed, number)) for number in range(count)]


def as_table(entries):
    table = pd.json_normalize(json.loads(json.dumps(entries)))

    def egfr(visit):
        return pd.to_numeric(table[f"{visit}_egfr.value"].replace(">=90", "90"), errors="coerce")

    return table.assign(
        male=table["gender"] == "male",
        radical=table["surgical_procedure"] == "radical_nephrectomy",
        dead=table["vital_status"] == "dead",
        preop_egfr=egfr("last_preop"),
        postop_egfr=egfr("first_postop"),
    )


@pytest.fixture(scope="module")
def large():
    return as_table(records(6000, seed=2024))


@pytest.fixture(scope="module")
def default():
    return as_table(records(planted.PATIENTS))


def design(table, model):
    return np.column_stack([np.ones(len(table)), table[list(model.slopes)].to_numpy(float)])


def fit_logistic(table):
    x, y = design(table, planted.MALIGNANCY), table["malignant"].to_numpy(float)
    estimate = optimize.root(lambda b: x.T @ (y - special.expit(x @ b)), np.zeros(3)).x
    p = special.expit(x @ estimate)
    return estimate, np.sqrt(np.diag(np.linalg.inv(x.T * (p * (1 - p)) @ x)))


def fit_cox(table):
    columns = ["vital_days_after_surgery", "dead", *planted.DEATH.slopes]
    return CoxPHFitter().fit(table[columns], *columns[:2]).summary


def test_logistic_regression_recovers_the_effects_on_malignancy(large):
    estimate, error = fit_logistic(large)
    truth = [planted.MALIGNANCY.intercept, *planted.MALIGNANCY.slopes.values()]
    assert (np.abs(estimate - truth) < 3 * error).all()
    assert (error < 0.12 * np.abs(truth)).all()


def test_tobit_regression_recovers_the_effects_on_egfr(large):
    table = large.dropna(subset=["preop_egfr", "postop_egfr"])
    x, y = design(table, planted.POSTOP_EGFR), table["postop_egfr"].to_numpy()

    def deviance(parameters):
        normal = stats.norm(x @ parameters[:-1], np.exp(parameters[-1]))
        return -np.where(y < 90, normal.logpdf(y), normal.logsf(89.5)).mean()

    start = np.append(np.linalg.lstsq(x, y)[0], 2)
    intercept, *slopes, log_sd = optimize.minimize(deviance, start).x
    assert intercept == pytest.approx(planted.POSTOP_EGFR.intercept, abs=3)
    assert slopes == pytest.approx(list(planted.POSTOP_EGFR.slopes.values()), rel=0.1)
    assert np.exp(log_sd) == pytest.approx(planted.POSTOP_EGFR_SD, rel=0.04)


def test_cox_regression_recovers_the_effects_on_death(large):
    fit = fit_cox(large)
    truth = pd.Series(planted.DEATH.slopes)
    assert ((fit["coef"] - truth).abs() < 3 * fit["se(coef)"]).all()
    assert (fit["se(coef)"] < 0.08 * truth).all()


@pytest.mark.parametrize("column", planted.NO_EFFECT)
@pytest.mark.parametrize("outcome", ["malignant", "dead", "radical"])
def test_some_columns_have_no_effect(large, column, outcome):
    assert stats.chi2_contingency(pd.crosstab(large[column], large[outcome])).pvalue > 0.002


def test_the_default_cohort_is_large_enough_to_show_the_effects(default):
    assert 35 <= default["dead"].sum() <= 45
    assert (~default["malignant"]).sum() >= 20
    assert (fit_cox(default)["p"] < 0.01).all()
    estimate, error = fit_logistic(default)
    assert (estimate[1:] > 2 * error[1:]).all()


def test_the_record_has_the_special_values_of_kits(default):
    assert {">=90", "age<16"} <= set(default["first_postop_egfr.value"])
    assert default["last_preop_egfr.value"].isna().any()
    assert "died_before_discharge" in set(default["hospitalization"])
    assert ((default["ischemia_time"] == "not_applicable") == default["radical"]).all()
    assert default["age_when_quit_smoking"].str.isdigit().any()
    assert ((default["vital_days_after_surgery"] == 0) & ~default["dead"]).any()
    assert default["comorbidities.aids"].nunique() == 1
    assert ((default["pathology_t_stage"] == "0") != default["malignant"]).all()


def leaves(entry, prefix=""):
    for key, value in entry.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        elif key not in ("case_id", "synthetic"):
            is_word = isinstance(value, str) and not value.isdigit()
            yield prefix + key, value if is_word else type(value)


def test_fields_order_types_and_words_are_those_of_kits19(shared):
    real = json.loads((shared / "data/kits19/kits.json").read_text())
    ours = json.loads(json.dumps(records(planted.PATIENTS)))
    assert list(dict(leaves(ours[0]))) == list(dict(leaves(real[0])))
    known = {leaf for entry in real for leaf in leaves(entry)}
    assert {leaf for entry in ours for leaf in leaves(entry)} - known == set()


@given(st.integers(0, 2**40), st.sampled_from([0, 1, 17, 43, 88, 99_999]))
def test_any_seed_gives_a_coherent_record(seed, number):
    entry = json.loads(json.dumps(record_of(draw_patient(seed, number)), allow_nan=False))
    first, last = (entry[f"{v}_postop_egfr"]["days_before_nephrectomy"] for v in ("first", "last"))
    assert 0 <= (first or 0) <= (last or 0) <= entry["vital_days_after_surgery"]
    assert entry["malignant"] or entry["tumor_isup_grade"] is None
    assert 1 <= entry["radiographic_size"] <= 16


def test_the_truth_lies_behind_the_record(default):
    truth = demo_truth()
    assert truth.index.tolist() == default["case_id"].tolist()
    followed = truth[["death_day", "censoring_day"]].min(axis=1)
    assert followed.tolist() == default["vital_days_after_surgery"].tolist()
    assert demo_truth(5)["diameter_mm"].equals(truth["diameter_mm"].head(5))
