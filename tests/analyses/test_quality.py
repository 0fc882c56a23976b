from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.analyses.cohort._checks import _shipped
from kitsview.cohort.formula import columns_in


def findings(data):
    table = kitsview.run("quality", data).tables["findings"]
    return {check: own["case"].tolist() for check, own in table.groupby("check")}


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    surgery = pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 900, 60), "D")
    return pd.DataFrame(
        {
            "id": [f"P{number}" for number in range(60)],
            "age": random.integers(30, 85, 60),
            "size_mm": random.lognormal(3.6, 0.5, 60).round(1),
            "size_change_mm": random.normal(8, 4, 60).round(1),
            "sodium": random.normal(140, 3, 60).round(1),
            "time": random.exponential(900, 60).round(),
            "surgery_date": surgery,
            "death_date": surgery + pd.Timedelta(days=400),
            "centre": "A",
        }
    )


def test_a_clean_table_has_no_findings(table):
    table.loc[0, "size_change_mm"] = -2
    result = kitsview.run("quality", table)
    assert result.tables["findings"].empty
    assert result.tables["constant_columns"].to_numpy().tolist() == [["centre", "A", 60]]


def test_planted_faults_are_each_found_once(table):
    table.loc[1, "age"], table.loc[2, "size_mm"], table.loc[3, "time"] = 999, -4, -1
    table.loc[4, "sodium"], table.loc[5, "sodium"] = 14.1, np.inf
    table.loc[6, "death_date"] = pd.Timestamp("2010-01-01")
    table.loc[7, "death_date"] = pd.Timestamp("2200-01-01")
    table.iloc[9, 1:] = table.iloc[8, 1:]
    table.loc[11, "id"] = "p10"
    assert findings(table) == {
        "Age outside 0 to 120": ["P1"],
        "Negative amount": ["P2"],
        "Negative follow-up": ["P3"],
        "Far from the other values": ["P4"],
        "Infinite value": ["P5"],
        "Event after death": ["P6"],
        "Date in the future": ["P7"],
        "Repeated row": ["P8", "P9"],
        "Repeated id": ["P10", "p10"],
    }


def test_rows_alike_by_chance_are_no_copies_unless_they_share_an_id():
    table = pd.DataFrame(
        {"id": range(100, 140), "sex": ["f", "m"] * 20, "grade": [1, 2, 3, 4] * 10}
    )
    assert findings(table) == {}
    table.loc[4, "id"] = 100
    assert findings(table) == {"Repeated id": ["1", "5"], "Repeated row": ["1", "5"]}


def test_a_copied_mask_and_a_wrong_size_are_found(demo):
    few = demo.subset(np.arange(len(demo)) < 4, "four")
    a, b, c, _ = few.cases
    sizes = few.record["radiographic_size"] * [1, 1, 10, 1]
    found = findings(
        replace(
            few,
            cases={**few.cases, b: replace(few[a], id=b)},
            record=few.record.assign(radiographic_size=sizes),
            measurements=None,
        )
    )
    assert found["Masks of the same size and place"] == [a, b]
    assert c in found["Recorded size far from the mask’s"]


def test_the_faults_of_kits23(shared):
    cohort = kitsview.open_cohort(shared / "data" / "kits23")
    found = {check: [int(case[5:]) for case in cases] for check, cases in findings(cohort).items()}
    assert found["T stage against pathological size"] == [16, 145, 208]
    assert found["Benign, but staged"] == [403]
    assert found["Risk group against malignancy"] == [498]
    assert found["Quit smoking before the age of 5"] == [246]


def test_every_rule_names_real_columns(demo):
    names = {name for rule in _shipped("kits")["rule"] for name in columns_in(rule["when"])}
    assert names - set(demo.table) == {"aua_risk_score"}  # KiTS23's alone
    assert not any("not checked" in note for note in kitsview.run("quality", demo).notes)
