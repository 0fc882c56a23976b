"""Values from R are those of lme4's lmer, and of survival's coxph with tmerge or tt."""

import json

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.figures import Points
from tests.stats.simulated_visits import simulate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::FutureWarning")

BILIRUBIN = {"values": "bili", "scale": "log"}


@pytest.fixture(scope="module")
def pbc(shared):
    return kitsview.open_cohort(shared / "data/rdatasets/pbcseq.csv")


@pytest.fixture(scope="module")
def table():
    series, survival = simulate(0, 60)
    own = series.patient
    return pd.DataFrame(
        {
            "id": [f"p{number}" for number in own],
            "day": (series.time * 365.25).round(),
            "marker": series.value,
            "futime": np.ceil(survival.time * 365.25)[own],
            "status": survival.event[own],
            "arm": survival.predictors[own, 0],
        }
    )


def run(name, table, **options):
    return kitsview.run(name, table, **{"values": "marker"} | options)


def slope(table, **options):
    return run("trajectories", table, **options).tables["coefficients"]["estimate"][1]


def association(table, **options):
    return run("joint-model", table, **options).tables["association"]["estimate"].tolist()


def said(result, words):
    return any(words in note for note in result.notes)


def test_the_mixed_model_matches_lme4(shared, pbc):
    reference = json.loads((shared / "reference/statistics.json").read_text())
    expected = reference["pbcseq_mixed_log_bili_on_years_reml"]
    tables = kitsview.run("trajectories", pbc, **BILIRUBIN).tables
    fixed = pd.DataFrame(expected["fixed"])[["Estimate", "Std. Error"]].to_numpy()
    assert tables["coefficients"][["estimate", "std_error"]].to_numpy() == pytest.approx(
        fixed, 1e-5
    )
    intercepts, slopes, residual = tables["variation"]["variance"]
    found = [intercepts, slopes, tables["variation"]["covariance"][1], residual]
    assert found == pytest.approx([each["vcov"] for each in expected["random"]], rel=2e-5)
    assert tables["model"]["log_likelihood"][0] == pytest.approx(-1531.36038)
    line = tables["patients"].set_index("patient").loc["10", ["intercept", "slope"]]
    assert line.tolist() == pytest.approx([2.31208597, 0.308074896], rel=1e-5)


def test_covariates_and_their_interactions_match_lme4(pbc):
    result = kitsview.run("trajectories", pbc, covariates=["sex", "age"], **BILIRUBIN)
    found = result.tables["coefficients"].set_index("term").loc[["sex=m", "time:sex=m", "time:age"]]
    assert found["estimate"].tolist() == pytest.approx([0.2740378, 0.0683870, 0.00068261], 1e-4)
    assert found["std_error"].tolist() == pytest.approx([0.1858808, 0.0391851, 0.0012293], 1e-4)


def test_a_random_intercept_alone_matches_lme4(pbc):
    tables = kitsview.run("trajectories", pbc, values="albumin", random_slopes=False).tables
    assert tables["coefficients"]["std_error"].tolist() == pytest.approx([0.02348948, 0.00302938])
    assert tables["variation"]["sd"].tolist() == pytest.approx([0.35713493, 0.35135454])


def test_a_singular_fit_is_said_to_be_so():
    days, noise = [0, 100, 200, 300], np.array([1, -1, -1, 1])
    rows = [
        (f"p{n}", d, n + (-1) ** n * e) for n in range(8) for d, e in zip(days, noise, strict=True)
    ]
    result = run("trajectories", pd.DataFrame(rows, columns=["id", "day", "marker"]))
    assert result.tables["model"]["singular"][0]
    assert "singular" in result.summary


def test_a_value_that_is_fixed_for_each_patient_is_refused(table):
    with pytest.raises(InputError, match="“futime” did not converge"):
        run("trajectories", table, values="futime")


def test_lines_without_any_noise_are_refused(table):
    slopes = pd.factorize(table["id"])[0] % 3
    for marker in (table["day"], slopes * table["day"]):
        with pytest.raises(InputError, match="did not converge"):
            slope(table.assign(marker=marker))


def test_order_dates_weeks_and_a_column_for_each_visit_give_one_result(table):
    expected = pytest.approx(slope(table), rel=1e-6)
    assert slope(table.sample(frac=1, random_state=0)) == expected
    assert slope(table.assign(week=table["day"] / 7).drop(columns="day")) == expected
    assert slope(table.rename(columns={"id": "mouse"}), patient="mouse") == expected
    assert slope(table.rename(columns={"day": "t"}), time_unit="days") == expected
    assert slope(table, per="days") * 365.25 == expected
    assert slope(dated(table).drop(columns=["began", "ended"])) == expected
    wide = table.assign(n=table.groupby("id").cumcount()).pivot(index="id", columns="n")
    wide.columns = [f"{name}{n}" for name, n in wide.columns]
    values, days = (list(wide.filter(like=name)) for name in ("marker", "day"))
    assert slope(wide.reset_index(), values=values, visit_times=days) == expected


def dated(table):
    began = pd.Timestamp("2010-01-01") + pd.to_timedelta(pd.factorize(table["id"])[0] * 40, "D")
    seen, ended = (began + pd.to_timedelta(table[n].to_numpy(), "D") for n in ("day", "futime"))
    return table.assign(began=began, seen=seen, ended=ended).drop(columns="day")


def test_what_is_unclear_is_asked(table):
    with pytest.raises(ChoiceNeededError, match="--visit-times"):
        slope(table.assign(week=table["day"] / 7))
    with pytest.raises(InputError, match="No patient has a second value"):
        slope(table.drop(columns="id"))


def test_gaps_are_counted_and_points_stand_for_their_rows(table):
    holed = table.copy()
    holed.loc[[1, 2], "marker"], holed.loc[3, "day"], holed.loc[4, "id"] = np.nan, np.nan, None
    result = run("trajectories", holed)
    assert said(result, "id is missing in 1, “marker” is missing in 2 and “day” is missing in 1")
    assert slope(holed) == pytest.approx(slope(table.drop(index=[1, 2, 3, 4])))
    (points,) = [m for m in result.figures[0].panels[0].marks if isinstance(m, Points)]
    assert points.y.tolist() == table["marker"][np.array(points.cases, int) - 1].tolist()


def test_a_covariate_counts_as_at_the_first_visit(table):
    def effect(arm):
        result = run("trajectories", table.assign(arm=arm)[::-1], covariates="arm")
        return result.tables["coefficients"]["estimate"].tolist()

    first = table["day"] == 0
    assert effect(table["arm"].where(first, 5)) == pytest.approx(effect(table["arm"]))
    assert effect(table["arm"].where(first)) == pytest.approx(effect(table["arm"]))


def test_kits_egfr_visits_lie_around_surgery_with_a_step_and_a_cap(shared):
    kits = kitsview.open_cohort(shared / "data/kits19")
    result = kitsview.run("trajectories", kits, covariates="surgical_procedure")
    marks = [m for m in result.figures[0].panels[0].marks if isinstance(m, Points)]
    drawn = [
        (case, round(x * 365.25), y, mark.symbol == "tick")
        for mark in marks
        for case, x, y in zip(mark.cases, mark.x, mark.y, strict=True)
    ]
    expected = {
        (entry["case_id"], sign * visit["days_before_nephrectomy"], 90 if cap else value, cap)
        for entry in json.loads((shared / "data/kits19/kits.json").read_text())
        for sign, name in [(-1, "last_preop"), (1, "first_postop"), (1, "last_postop")]
        if (value := (visit := entry[f"{name}_egfr"])["value"]) not in (None, "age<16")
        for cap in [value == ">=90"]
    }
    assert sorted(drawn) == sorted(expected)
    assert result.tables["model"]["method"][0] == "censored"
    steps = result.tables["coefficients"].set_index("term")["upper"]
    assert steps["step:surgical_procedure=radical_nephrectomy"] < -10


def test_zeros_are_censored_on_the_log_scale_and_negatives_refused(table):
    sizes = np.exp(table["marker"])
    result = run("trajectories", table.assign(marker=sizes.where(sizes > 1, 0)), scale="log")
    assert said(result, f"{(sizes <= 1).sum()} values of 0")
    assert result.tables["coefficients"]["estimate"][1] == pytest.approx(slope(table), abs=0.04)
    with pytest.raises(InputError, match="no logarithm"):
        slope(table, scale="log")


def test_the_joint_model_matches_published_output_of_the_jm_package(pbc):
    """JM fitted a Weibull baseline, whose shape of 1.018 (z = 0.21) is all but constant."""
    options = {"event_value": 2, "predictors": "trt", "covariates": "trt", "knots": 1}
    tables = kitsview.run("joint-model", pbc, **BILIRUBIN, **options).tables
    assert tables["model"]["log_likelihood"][0] == pytest.approx(
        -1918.529 - 0.2139**2 / 2, abs=0.02
    )
    assert tables["hazard"]["estimate"].tolist() == pytest.approx([1.2396, 0.0377], abs=0.01)
    assert tables["hazard"]["std_error"].tolist() == pytest.approx([0.0931, 0.1799], abs=0.002)
    fixed = tables["trajectory"]
    assert fixed["estimate"].tolist() == pytest.approx(
        [0.5594, -0.1334, 0.1865, -0.0038], abs=0.003
    )
    assert fixed["std_error"].tolist() == pytest.approx([0.0827, 0.1162, 0.0189, 0.0255], abs=1e-4)
    assert tables["variation"]["sd"].tolist() == pytest.approx([1.0003, 0.1807, 0.3471], abs=5e-4)


def test_the_two_cox_models_match_r(pbc):
    result = kitsview.run("joint-model", pbc, event_value=2, predictors="age", **BILIRUBIN)
    found = result.tables["association"].set_index("method")[["estimate", "std_error"]]
    assert found.loc["two-stage"].tolist() == pytest.approx([1.246265793, 0.08530415], rel=1e-5)
    assert found.loc["last-value"].tolist() == pytest.approx([1.461696804, 0.094490605])


def test_visits_after_the_event_are_counted_and_never_used(table):
    dead = table[table["status"]].drop_duplicates("id")[:3]
    late = pd.concat([table, dead.assign(day=dead["futime"] + 1, marker=99)])
    assert said(run("joint-model", late), "comes after the event in 3")
    assert association(late) == pytest.approx(association(table))


def test_follow_up_in_another_unit_is_converted_or_refused(table):
    expected = pytest.approx(association(table), rel=1e-3)
    years = table.assign(futime=table["futime"] / 365.25)
    assert association(years.rename(columns={"futime": "futime_years"})) == expected
    with pytest.raises(InputError, match="after follow-up has ended"):
        association(years)
    with pytest.raises(ChoiceNeededError, match="another unit"):
        association(table.assign(week=table["day"] / 7).drop(columns="day"))
    dates = dated(table)
    assert association(dates, time="ended", start="began") == expected
    assert association(dates, start="seen") == expected
    with pytest.raises(ChoiceNeededError, match="--start"):
        association(dates)


def test_the_marker_may_be_in_any_unit(table):
    scaled = association(table.assign(marker=1e6 * table["marker"] + 1e8))
    assert 1e6 * np.array(scaled) == pytest.approx(association(table), rel=1e-3)


def test_a_status_that_differs_between_a_patients_rows_is_refused(table):
    with pytest.raises(InputError, match="“status” differs between the rows of p"):
        association(table.assign(status=table["status"] & (table["day"] > 0)))


def test_a_group_without_events_gets_no_ratio_and_no_prediction(table):
    grouped = table.assign(benign=~table["status"] & (table["arm"] == 1))
    case = grouped.loc[grouped["benign"], "id"].iloc[0]
    result = run("joint-model", grouped, predictors=["benign"], case=case)
    assert result.tables["hazard"]["term"].tolist() == ["value"]
    assert "prediction" not in result.tables
    assert said(result, "Not estimated: “benign")


def test_a_fit_that_does_not_converge_gives_no_estimate():
    """Whoever has the highest value always dies next, so no finite hazard ratio fits."""
    noise = np.random.default_rng(0).normal(0, 0.01, (12, 3))
    rows = [(f"p{n}", 1.5 * v, -n + noise[n, v], 3 + n, 1) for n in range(12) for v in range(3)]
    result = run(
        "joint-model", pd.DataFrame(rows, columns=["id", "day", "marker", "time", "event"])
    )
    assert "did not converge" in result.summary
    assert np.isnan(result.tables["association"]["estimate"][0])
    assert set(result.tables) == {"association", "model"}


def test_a_prediction_moves_with_the_patient_and_the_landmark(demo):
    first = kitsview.run("joint-model", demo)
    row = first.tables["association"].iloc[0]
    assert 0 < row["lower"] < 0.8 < row["upper"]
    later = kitsview.restate(first, demo, case="case_00008", landmark=2).tables["prediction"]
    assert later["case"].eq("case_00008").all()
    assert later["time"].tolist() == pytest.approx([3, 4, 5, 7])
    assert later["survival"].is_monotonic_decreasing
    assert later["survival"].between(later["survival_lower"], later["survival_upper"]).all()
    assert kitsview.restate(first, demo, landmark=99).tables["prediction"].empty


@pytest.mark.parametrize("name", ["cause_of_death", "vital_status", "watched_volume_9"])
def test_outcomes_are_refused_as_predictors(demo, name):
    with pytest.raises(InputError, match="Remove it"):
        kitsview.run("joint-model", demo, predictors=[name])


@pytest.mark.parametrize("release", ["kits19", "kits23"])
def test_the_joint_model_converges_on_kits(shared, release):
    result = kitsview.run("joint-model", shared / "data" / release)
    assert result.tables["model"]["converged"][0]
    assert said(result, "after the last contact")
