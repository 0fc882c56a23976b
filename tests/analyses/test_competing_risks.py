"""Values on pbc are from R: cmprsk 2.2-11 and survival 3.5-3."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kitsview
from kitsview.core.errors import ChoiceNeededError, InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TWO_COLUMNS = {
    "time": "ptime",
    "event": "pstat",
    "competing_time": "futime",
    "competing_event": "death",
}
SMALL = pd.DataFrame(
    {
        "t": [0, 1, 1, 2, 3, 4, 5, 6],
        "why": ["cancer", "heart", "alive", "cancer", "alive", "heart", "cancer", "alive"],
        "died": [1, 1, 0, 1, 0, 1, 1, 0],
        "arm": list("aaaabbbb"),
    }
)
# 1/8, then 3/4 still free × 1/5 at risk, then 2/5 × 1/2.
CANCER = [0.125, 0.275, 0.475]


def run(table, **params):
    return kitsview.run("competing-risks", table, **params)


def incidence(result, cause):
    return result.tables["incidence"].query("cause == @cause")["incidence"].tolist()


@pytest.fixture(scope="module")
def pbc(shared):
    return pd.read_csv(shared / "data/rdatasets/pbc.csv")


@pytest.mark.parametrize("layout", ["a time for each event", "one cause column"])
def test_mgus2_matches_the_reference(shared, layout):
    known = json.loads((shared / "reference/statistics.json").read_text())
    table, params = pd.read_csv(shared / "data/rdatasets/mgus2.csv"), TWO_COLUMNS
    causes = {"1": "pstat", "2": "death"}
    if layout == "one cause column":
        table["first"] = np.where(table.pstat, 1, 2 * table.death)
        table["until"] = np.where(table.pstat, table.ptime, table.futime)
        params, causes = {"time": "until", "cause": "first"}, {"1": "1", "2": "2"}
    result = run(table, **params, by="sex", at=[60, 120, 240], predictors=["age", "sex"])
    found = result.tables["incidence"].set_index(["group", "cause", "time"])["incidence"]
    for row in known["mgus2_cumulative_incidence_by_sex"]:
        sex, cause = row.pop("term").split()
        assert_allclose([found[sex, causes[cause], int(at)] for at in row], [*row.values()], 1e-7)
    gray = [[row["stat"], row["pv"]] for row in known["mgus2_gray_test"]]
    assert_allclose(result.tables["tests"][["statistic", "p"]], gray, rtol=1e-6)
    fine_gray = [[row["coef"], row["se(coef)"]] for row in known["mgus2_fine_gray_progression"]]
    assert_allclose(result.tables["coefficients"][["estimate", "std_error"]][:2], fine_gray, 1e-4)


def test_four_groups_of_which_one_never_has_the_event(pbc):
    result = run(pbc, time="time", cause="status", by="stage", at=[3000])
    assert_allclose(result.tables["tests"]["statistic"], [2.101842385, 60.829416933])
    assert result.tables["tests"]["df"].tolist() == [3, 3]
    transplant = result.tables["incidence"][:4]
    assert_allclose(transplant["incidence"], [0, 0.06072547644, 0.07664275922, 0.08209917203])
    assert_allclose(transplant["std_error"], [0, 0.03007620569, 0.02572968231, 0.02625034765])
    assert "Left out 6 of 418 rows: “stage” is missing in 6." in result.notes


def test_missing_predictors_cost_rows_in_the_regressions_only(pbc):
    result = run(
        pbc, time="time", event="status", event_value=2, predictors=["age", "bili", "chol"]
    )
    assert result.summary.startswith("418 patients with 186 events.")
    assert any("regressions only: left out 134 of 418" in note for note in result.notes)
    table = result.tables["coefficients"].query("term == 'bili'")
    assert table["cause"].tolist() == ["2", "2", "1", "1"]
    assert table["model"].tolist() == ["fine-gray", "cause-specific"] * 2
    assert_allclose(
        table["estimate"], [0.1369170192, 0.1378585238, -0.00684220976, 0.0835115208], 1e-6
    )
    assert_allclose(
        table["std_error"], [0.0176686087, 0.0148824232, 0.0587730668, 0.0723204805], 1e-6
    )


@pytest.mark.parametrize(
    ("changes", "params"),
    [
        ({}, {"cause": "why"}),
        ({}, {"event": "why"}),
        ({}, {"event": "died", "cause": "why"}),
        ({"why": SMALL.why.mask(SMALL.died == 0)}, {"event": "died", "cause": "why"}),
        ({"why": SMALL.why.replace("alive", "lost")}, {"cause": "why", "censored": "Lost"}),
        (
            {"cancer": SMALL.why == "cancer"},
            {"event": "cancer", "competing_event": "died"},
        ),
        (
            {"cancer": SMALL.why == "cancer", "seen": SMALL.t, "t": SMALL.t[SMALL.why == "cancer"]},
            {"event": "cancer", "competing_event": "died", "competing_time": "seen"},
        ),
    ],
)
def test_every_layout_gives_the_incidence_worked_by_hand(changes, params):
    result = run(SMALL.assign(**changes), time="t", at=[0, 2, 6], **params)
    assert incidence(result, "cancer") == pytest.approx(CANCER)
    assert result.tables["incidence"]["at_risk"][:3].tolist() == [8, 5, 1]
    assert result.tables["incidence"]["one_minus_km"][2] == pytest.approx(1 - 7 / 8 * 4 / 5 / 2)


def test_a_death_of_unknown_cause_competes_and_is_not_dropped():
    table = SMALL.assign(why=SMALL.why.mask(SMALL.why != "cancer"))
    result = run(table, time="t", event="died", cause="why", at=[0, 2, 6])
    assert incidence(result, "cancer") == pytest.approx(CANCER)
    assert any("missing for 2 events" in note for note in result.notes)


def test_a_death_after_follow_up_for_recurrence_ended_is_censored_there():
    table = pd.DataFrame(
        {
            "ptime": [1, 2, 3, 4],
            "pstat": [0, 1, 0, 0],
            "futime": [9, 5, 3, 4],
            "death": [1, 1, 1, 0],
        }
    )
    result = run(table, **TWO_COLUMNS, at=[4])
    assert result.tables["incidence"]["incidence"].tolist() == pytest.approx([1 / 3, 1 / 3])
    assert any(note.startswith("In 1 row, follow-up") for note in result.notes)


def test_nothing_is_said_of_times_beyond_a_groups_follow_up():
    result = run(SMALL, time="t", cause="why", by="arm", at=[5.5, 7])
    # Everyone still in arm a has had an event by time 2, so its incidence is final.
    assert incidence(result, "cancer") == pytest.approx([0.75, 0.75, 1 / 3, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("changes", "params", "error", "words"),
    [
        ({}, {}, ChoiceNeededError, "--cause"),
        ({"why": [1, 2, 3, 1] * 2}, {"cause": "why"}, ChoiceNeededError, "--censored"),
        ({"t": SMALL.t - 1}, {"cause": "why"}, InputError, "negative"),
        ({"died": 1}, {"event": "died", "cause": "why"}, InputError, "records none"),
        ({"why": "alive"}, {"cause": "why"}, InputError, "no events"),
        ({}, {"cause": "why", "of": "stroke"}, InputError, "cancer, heart"),
        ({}, {"cause": "why", "predictors": ["why"]}, InputError, "part of the outcome"),
        (
            {"b": [1, 2] * 4},
            {"event": "died", "competing_event": "b"},
            InputError,
            "competing-value",
        ),
    ],
)
def test_what_is_unclear_is_asked_or_refused(changes, params, error, words):
    with pytest.raises(error, match=words):
        run(SMALL.assign(**changes), time="t", **params)


def test_a_term_with_no_such_events_gets_a_blank_and_a_reason(demo):
    result = run(demo, predictors=["malignant", "radiographic_size"])
    cancer = result.tables["coefficients"].query("cause == 'kidney_cancer'").set_index("term")
    assert cancer.loc["malignant", ["hazard_ratio", "p"]].isna().all(axis=None)
    assert (cancer.loc["radiographic_size", "hazard_ratio_lower"] > 1).all()
    assert any("no finite ratio fits “Malignant" in note for note in result.notes)


def test_kits_has_no_cause_of_death_and_none_is_invented(shared):
    result = run(shared / "data/kits19")
    assert result.summary.startswith("KiTS records no cause of death")
    table = result.tables["incidence"]
    assert set(table["cause"]) == {"any"}
    assert_allclose(1 - table["incidence"][:3], [0.949, 0.900, 0.870], atol=5e-4)
    assert "coefficients" not in result.tables
