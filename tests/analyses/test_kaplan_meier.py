"""Values from R are those of survfit and survdiff in survival 3.5.3."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.analyses.registry import run_analysis
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.opening import open_cohort
from kitsview.core.context import LocalContext
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.figures import Band, Line, Points

pytestmark = pytest.mark.filterwarnings("error")

SMALL = pd.DataFrame(
    {
        "id": list("abcdefgh"),
        "time": [1, 1, 2, 2, 3, 3, 4, 5],
        "event": [1, 1, 1, 1, 1, 0, 1, 0],
        "x": [1, 1, 1, 0, 0, 1, 0, 0],
    }
)


def run(data, **params):
    if isinstance(data, pd.DataFrame):
        params = {"time": "time", "event": "event", **params}
    return run_analysis("kaplan-meier", open_cohort(data), params, LocalContext())


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference/statistics.json").read_text("utf-8"))


@pytest.mark.parametrize(("interval", "key"), [(None, "log_log"), ("log", "log")])
def test_kits_curve_matches_r(shared, reference, interval, key):
    curve = run(shared / "data/kits19", interval=interval).tables["survival"]
    assert list(curve) == ["group", "time", "at_risk", "survival", "lower", "upper"]
    assert set(curve["group"]) == {"all"}
    for expected in reference[f"kits19_kaplan_meier_{key}_interval"]:
        assert curve[curve["time"] >= expected["days"]]["at_risk"].iloc[0] == expected["at_risk"]
        row = curve[curve["time"] <= expected["days"]].iloc[-1]
        for field in ("survival", "lower", "upper"):
            assert row[field] == pytest.approx(expected[field], abs=1e-8)


def test_kits_log_rank_matches_r(shared, reference):
    result = run(shared / "data/kits19", by="radiographic_size", cut=[4])
    (test,) = result.tables["tests"].itertuples()
    assert test.test == "log-rank"
    assert test.statistic == pytest.approx(reference["kits19_log_rank_size_over_4cm"]["chi_square"])
    assert result.tables["groups"]["group"].tolist() == ["<=4", ">4"]
    assert result.readable("groups")["Radiographic size"].tolist() == ["≤ 4 cm", "> 4 cm"]


@pytest.mark.parametrize(
    ("interval", "medians"),
    [("log", [[270, 212, 310], [426, 348, 550]]), ("log-log", [[270, 210, 306], [426, 345, 524]])],
)
def test_lung_matches_r_once_the_event_is_named(shared, interval, medians):
    lung = pd.read_csv(shared / "data/rdatasets/lung.csv")
    with pytest.raises(ChoiceNeededError, match="--event-value"):
        run(lung, event="status")
    tables = run(lung, event="status", event_value=2, by="sex", interval=interval).tables
    assert tables["groups"].iloc[:, :3].to_numpy().tolist() == [["1", 138, 112], ["2", 90, 53]]
    assert tables["groups"].iloc[:, 3:].to_numpy().tolist() == medians
    assert tables["tests"]["statistic"][0] == pytest.approx(10.32674195)


def test_veteran_matches_r(shared):
    veteran = pd.read_csv(shared / "data/rdatasets/veteran.csv")
    tables = run(veteran, event="status", by="celltype").tables
    assert tables["groups"].set_index("group").iloc[:, 2:].T.to_dict("list") == {
        "adeno": [51, 24, 90],
        "large": [156, 100, 216],
        "smallcell": [51, 24, 61],
        "squamous": [118, 44, 242],
    }
    assert tables["tests"].loc[0, ["statistic", "df"]].tolist() == pytest.approx([25.40370035, 3])


def test_one_group_has_no_test():
    tests = run(SMALL).tables["tests"]
    assert tests.empty
    assert {"test", "statistic", "p"} <= set(tests)


def test_censor_marks_name_their_patients_and_the_risk_table_follows_the_ticks():
    curves, risk = run(SMALL, by="x").figures[0].panels
    marks = [(m.cases, *m.x, *m.y) for m in curves.marks if isinstance(m, Points)]
    assert marks == [(["h"], 5, pytest.approx(0.25)), (["f"], 3, pytest.approx(0.25))]
    assert list(curves.x.ticks) == list(risk.marks[0].x) == [0, 1, 2, 3, 4, 5]
    assert ["".join(row.texts) for row in risk.marks] == ["444321", "442100"]
    assert risk.text_rows == 2


def test_many_numbers_are_cut_at_the_median():
    result = run(SMALL.assign(size=range(8)), by="size")
    assert result.tables["groups"]["group"].tolist() == ["<=3.5", ">3.5"]
    assert any("cut at its median, 3.5" in note for note in result.notes)


def test_a_median_at_the_cap_still_gives_two_groups():
    capped = pd.DataFrame({"time": range(20), "event": 1, "egfr": [*range(7), *[90] * 13]})
    assert run(capped, by="egfr").tables["groups"]["patients"].tolist() == [7, 13]


def test_an_empty_group_is_named():
    result = run(SMALL.assign(size=range(8)), by="size", cut=[9, 2])
    assert result.tables["groups"]["group"].tolist() == ["<=2", ">2 to 9"]
    assert "No patient has “size” > 9." in result.notes


def test_dates_give_days():
    start = pd.Series(pd.date_range("2020-02-25", periods=8))
    dated = SMALL.assign(start=start, end=start + pd.to_timedelta(SMALL["time"], "D"))
    result = run(dated, time="end", start="start")
    assert result.tables["survival"].equals(run(SMALL).tables["survival"])
    assert result.columns["time"].unit == "days"
    with pytest.raises(ChoiceNeededError, match="--start"):
        run(dated, time="end")
    with pytest.raises(InputError, match="before the start date for a, b"):
        run(dated, time="start", start="end")


def test_negative_times_are_refused_by_case_and_zero_is_kept():
    assert run(SMALL.assign(time=SMALL["time"] - 1)).tables["survival"]["survival"][0] == 0.75
    with pytest.raises(InputError, match=r"negative for a, b\."):
        run(SMALL.assign(time=SMALL["time"] - 2))


def test_dropping_rows_does_not_settle_the_coding():
    table = SMALL.assign(event=[2, *SMALL["event"][1:]], x=[None, *SMALL["x"][1:]])
    with pytest.raises(ChoiceNeededError):
        run(table, by="x")


def test_the_event_value_may_be_a_boolean():
    result = run(SMALL.assign(event=SMALL["event"] == 0), event_value=False)
    assert result.tables["survival"].equals(run(SMALL).tables["survival"])


def test_repeated_ids_are_noted():
    cohort = Cohort("visits", SMALL.assign(id=list("aabcdefg")), "id")
    notes = run(cohort, time="time", event="event").notes
    assert any("several rows for 1 id (a)" in note for note in notes)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"time": "word"}, "“word” holds categories, such as “soon” for a"),
        ({"time": "event"}, "one column"),
        ({"by": "blank"}, "“blank” is missing in every row"),
        ({"by": "word", "cut": [1]}, "needs a column of numbers"),
        ({"cut": [1]}, "needs a column of numbers"),
    ],
)
def test_unusable_choices_are_explained(params, message):
    with pytest.raises(InputError, match=message):
        run(SMALL.assign(word=["soon", "late"] * 4, blank=np.nan), **params)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.integers(0, 2)), min_size=1))
def test_degenerate_samples_give_a_drawable_result(rows):
    result = run(pd.DataFrame(rows, columns=["time", "event", "x"]), by="x")
    assert result.tables["groups"]["patients"].sum() == len(rows)
    assert "nan" not in result.summary
    assert all(field in result.columns for table in result.tables.values() for field in table)
    for mark in result.figures[0].panels[0].marks:
        if isinstance(mark, Band):
            assert ((mark.lower >= 0) & (mark.lower <= mark.upper) & (mark.upper <= 1)).all()
        elif isinstance(mark, Line):
            assert (np.diff(mark.y) <= 0).all()
