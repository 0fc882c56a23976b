"""The same rows give the same numbers, however a sheet is sorted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kitsview
from kitsview.analyses.row_order import first_rows, in_standard_order, restore_order
from kitsview.cohort.measuring import Measurements
from kitsview.cohort.opening import open_cohort

CLASSIFY = {"outcome": "grade", "predictors": ["age", "size"], "models": ["logistic"], "repeats": 2}


@pytest.fixture
def sheet():
    random = np.random.default_rng(0)
    size = random.normal(4, 1, 60).round(1)
    grade = (size + random.normal(size=60) > 4).astype(int)
    return pd.DataFrame({"grade": grade, "age": random.integers(40, 80, 60), "size": size})


def ordered_record(table):
    with in_standard_order(open_cohort(table)) as ordered:
        return ordered.record.drop(columns="row", errors="ignore")


@pytest.mark.parametrize("ids", [None, np.arange(60), np.arange(60) // 3])
def test_a_sorted_sheet_gives_the_same_scores_and_keeps_its_order(sheet, ids):
    sheet = sheet if ids is None else sheet.assign(patient_id=[f"P{own}" for own in ids])
    by_size = sheet.sort_values("size")
    first, second = (kitsview.run("classify", own, **CLASSIFY) for own in (sheet, by_size))
    pd.testing.assert_frame_equal(
        first.tables["performance"], second.tables["performance"], check_exact=True
    )
    cohort = open_cohort(by_size)
    for result in (second, kitsview.restate(second, cohort, threshold=0.3)):
        listed = result.tables["predictions"].groupby(["model", "repeat"], observed=True)["case"]
        assert all(own.tolist() == cohort.record[cohort.id_column].tolist() for _, own in listed)


@given(st.data())
def test_every_order_leads_to_one(data):
    cells = st.tuples(st.sampled_from(["a", "b", None]), st.sampled_from([0.5, 2, np.nan]))
    rows = data.draw(st.lists(cells, min_size=1, max_size=8))
    first, second = (
        ordered_record(pd.DataFrame([("b", 1.0), *own], columns=["side", "size"]).assign(age=1))
        for own in (rows, data.draw(st.permutations(rows)))
    )
    pd.testing.assert_frame_equal(first, second)


def test_ids_are_read_as_numbers_and_a_column_added_later_changes_nothing(sheet):
    named = open_cohort(sheet.assign(case_id=[f"P{own}" for own in range(60)]))
    with in_standard_order(named) as ordered:
        assert ordered is named
    sheet = sheet.drop_duplicates()
    wider = ordered_record(sheet.assign(weight=np.arange(len(sheet)) / 7))
    pd.testing.assert_frame_equal(wider.drop(columns="weight"), ordered_record(sheet))


@pytest.mark.parametrize(
    ("name", "values"),
    [("day", [90, 7]), ("visit", ["post", "pre"]), ("lesion_no", [2, 1]), ("scan", ["T10", "T2"])],
)
def test_a_patients_first_row_is_the_earliest(sheet, name, values):
    table = sheet.assign(patient_id=np.arange(60) // 2, **{name: values * 30})
    with in_standard_order(open_cohort(table)) as ordered:
        assert set(first_rows(ordered).record[name]) == {values[1]}


def test_it_is_not_the_smallest_nor_the_first_to_fail():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"patient_id": np.arange(600) // 3, "size": random.random(600)})
    table = table.assign(time=random.random(600), status=1, dfs_days=random.random(600))
    with in_standard_order(open_cohort(table.sort_values("size"))) as ordered:
        means = first_rows(ordered).record[["size", "time", "dfs_days"]].mean()
    assert means.tolist() == pytest.approx([0.5] * 3, abs=0.06)


def test_a_ranking_of_patients_is_left_as_it_is(sheet):
    cohort = open_cohort(sheet)
    ranked = cohort.record.rename(columns={"row": "case"}).sort_values(["grade", "size"])
    result = kitsview.Result("", {"worst": ranked})
    with in_standard_order(cohort) as ordered:
        restore_order(result, cohort, ordered)
    assert result.tables["worst"] is ranked


def test_rows_with_no_id_are_partitioned_alike(sheet):
    first, second = (
        kitsview.run("partition", own, stratify="grade").tables["balance"]
        for own in (sheet, sheet.sort_values("size"))
    )
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("scan_ids", [False, True])
@pytest.mark.parametrize("days", [None, [90, 7]])
def test_the_first_row_is_the_earliest_or_else_the_sheets_first(sheet, scan_ids, days):
    table = sheet.assign(patient_id=np.arange(60) // 2, **({"day": days * 30} if days else {}))
    if scan_ids:
        table.insert(0, "id", [f"A{own}" for own in np.random.default_rng(1).permutation(60)])
    firsts = table[1::2] if days else table[::2]
    for name in ("scatter", "method-agreement"):
        results = (kitsview.run(name, own, x="age", y="size") for own in (table, firsts))
        pd.testing.assert_frame_equal(*(next(iter(own.tables.values())) for own in results))


def test_measurements_that_arrive_during_a_run_are_not_undone(sheet):
    cohort, measured = open_cohort(sheet), Measurements({}, {})
    with in_standard_order(cohort) as ordered:
        assert ordered is not cohort
        cohort.measurements = measured  # as the window's own job does
    assert cohort.measurements is measured
