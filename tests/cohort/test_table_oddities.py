import pandas as pd
import pytest

import kitsview


def opened(tmp_path, name, *cells):
    rows = [f"{number},{cell}" for number, cell in enumerate(cells)]
    (path := tmp_path / "t.csv").write_text("\n".join([f"id,{name}", *rows]))
    return kitsview.open_cohort(path).record[name]


@pytest.mark.parametrize(
    "cells", [("43480", "45322"), ("20190115", "20240131"), ("2019-01-15", "45322")]
)
def test_numbers_in_a_column_of_dates_are_dates(tmp_path, cells):
    values = opened(tmp_path, "Surgery date", *cells)
    assert values.tolist() == [pd.Timestamp("2019-01-15"), pd.Timestamp("2024-01-31")]


@pytest.mark.parametrize(
    ("name", "number"),
    [("platelets", 43480), ("days_to_date", 43480), ("surgery_date", 21564), ("date", 2019)],
)
def test_other_numbers_and_other_programs_day_counts_stay_numbers(tmp_path, name, number):
    assert opened(tmp_path, name, number, number + 1).tolist() == [number, number + 1]


def test_lone_surrogates_stay_distinct_and_can_be_written():
    texts = ["1\udce9", "1\udce8"]
    frame = pd.DataFrame({"a\udce9": texts, "b": pd.Categorical(["x", texts[0]])})
    record = kitsview.open_cohort(frame).record
    assert record.nunique().tolist() == [2, 2, 2]
    assert record.to_csv().encode().isascii()


def test_a_column_named_in_other_case_is_suggested():
    frame = pd.DataFrame({"LAST_SEEN": [1, 2], "size": [3, 4]})
    with pytest.raises(kitsview.InputError, match="closest are: LAST_SEEN"):
        kitsview.run("scatter", frame, x="last_seen", y="size")


def test_a_total_whose_formulas_were_never_computed_is_no_patient(tmp_path):
    (path := tmp_path / "t.csv").write_text("MRN,size\n100,3\n101,4\nTotal,\n")
    assert kitsview.open_cohort(path).record["MRN"].tolist() == ["100", "101"]
