import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
import xlwt
from pyarrow import parquet

import kitsview
from kitsview.cohort.tables.writing import write_tables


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


@pytest.mark.parametrize("cell", ["(3.7)", "3.7-"])
def test_another_minus_sign_does_not_remove_the_negative_values(tmp_path, cell):
    with pytest.raises(kitsview.InputError, match=r"Write it as -3\.7"):
        opened(tmp_path, "change", "1.5", "2", cell)
    assert opened(tmp_path, "change", "1.5", "-2", cell).isna().tolist() == [False, False, True]
    assert opened(tmp_path, "stain", "1", "2", "2-").tolist() == ["1", "2", "2-"]


@pytest.mark.parametrize("cell", ["<b>clear</b>&nbsp;", "**clear**", "\x1b[32mclear\x1b[0m"])
def test_markup_makes_no_new_level(tmp_path, cell):
    assert set(opened(tmp_path, "subtype", cell, "clear", "*", "***")) == {"clear", "*", "***"}


def test_a_file_that_stops_within_a_row_is_refused(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,days,dead\na,1200,1\nb,13")
    with pytest.raises(kitsview.InputError, match="cut short: it stops in row 3"):
        kitsview.open_cohort(path)
    path.write_text("id,days,dead\na,1200,1\nb,1300,0\nSource: the registry")
    assert len(kitsview.open_cohort(path)) == 2


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated_are_neither_missing_nor_zero(tmp_path, engine):
    table = pd.DataFrame({"cm": [3, 4], "mm": ["=A2*10", "=A3*10"]})
    table.to_excel(path := tmp_path / "t.xlsx", index=False, engine=engine)
    with pytest.raises(kitsview.InputError, match="never been calculated"):
        kitsview.open_cohort(path)


def test_a_formula_gives_its_saved_value(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        (sheet := book.add_worksheet()).write_column(0, 0, ["cm", 3])
        sheet.write(0, 1, "mm")
        sheet.write_formula(1, 1, "=A2*10", None, 30)
    assert kitsview.open_cohort(path).record["mm"].tolist() == [30]


@pytest.mark.parametrize("text", ['[\n{"a": 1}\n]', '{"a": 1}\n', '{\n"a": 1}\r\n {"a": 1}'])
def test_json_lines_in_any_layout(tmp_path, text):
    (path := tmp_path / "t.jsonl").write_text(text)
    assert kitsview.open_cohort(path).record["a"].tolist() == [1] * text.count("a")


def test_a_repeated_id_in_json_drops_no_patient(tmp_path):
    (path := tmp_path / "t.json").write_text('{"P1": {"a": 1}, "P2": {"a": 2}, "P1": {"a": 3}}')
    with pytest.raises(kitsview.InputError, match="“P1” twice"):
        kitsview.open_cohort(path)


def test_dates_as_pandas_writes_them_to_json(tmp_path):
    (path := tmp_path / "t.json").write_text('[{"dob": -315619200000}, {"dob": 1706659200000}]')
    dates = kitsview.open_cohort(path).record["dob"]
    assert dates.tolist() == [pd.Timestamp("1960-01-01"), pd.Timestamp("2024-01-31")]


def test_long_integers_in_parquet_keep_every_digit(tmp_path):
    columns = {"a": pa.array([2**64 - 1, 1], "uint64"), "b": [2**60 + 1, None], "c": [7, None]}
    parquet.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    record = kitsview.open_cohort(path).record
    assert record.loc[0, ["a", "b", "c"]].tolist() == [str(2**64 - 1), str(2**60 + 1), 7]
    assert record["c"].dtype == float


def test_a_saved_parquet_table_shows_damage_to_its_values(tmp_path):
    values = np.random.default_rng(0).random(1000)
    write_tables({"t": pd.DataFrame({"x": values})}, path := tmp_path / "t.parquet")
    path.write_bytes(path.read_bytes().replace(values[500].tobytes(), bytes(8)))
    with pytest.raises(kitsview.InputError, match="not a whole Parquet"):
        kitsview.open_cohort(path)


@pytest.mark.parametrize("suffix", ["xlsx", "xls"])
def test_a_cell_merged_over_rows_counts_in_each(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    book = xlsxwriter.Workbook(path) if suffix == "xlsx" else xlwt.Workbook()
    sheet = book.add_worksheet() if suffix == "xlsx" else book.add_sheet("a")
    for row, text in enumerate(["size", "(mm)", 3, 4, 5, 6]):
        sheet.write(row, 1, text)
    sheet.write(5, 0, "P2")
    for top, bottom, column, value in [
        (0, 1, 0, "mrn"),
        (0, 1, 2, "age"),
        (2, 4, 0, "P1"),
        (2, 3, 2, 61),
    ]:
        if suffix == "xlsx":
            sheet.merge_range(top, column, bottom, column, value)
        else:
            sheet.write_merge(top, bottom, column, column, value)
    book.close() if suffix == "xlsx" else book.save(path)
    record = kitsview.open_cohort(path).record.fillna(0)
    assert (record["mrn"].tolist(), record["age"].tolist()) == (["P1"] * 3 + ["P2"], [61, 61, 0, 0])


@pytest.mark.parametrize("name", ["Size (mm)", "min_size_mm", "size_mm", "Size [mm]", "Size\n,mm"])
def test_a_cell_may_repeat_the_unit_of_its_column(tmp_path, name):
    (path := tmp_path / "t.csv").write_text(f"id,{name}\n1,23\n2,21 mm\n3,4.5mm\n4,30")
    assert kitsview.open_cohort(path).record.iloc[:, 1].tolist() == [23, 21, 4.5, 30]


@pytest.mark.parametrize("name", ["Size", "gamm", "Size m", "Size (g)"])
def test_a_unit_that_the_column_does_not_state_is_not_dropped(tmp_path, name):
    assert opened(tmp_path, name, 2.3, "21 mm", 4.5, 3).dropna().tolist() == [2.3, 4.5, 3]


@pytest.mark.parametrize("name", ["Size (cm or mm)", "Size in cm unless mm", "Size cm / mm"])
def test_a_heading_with_two_units_settles_neither(tmp_path, name):
    assert 21 not in opened(tmp_path, name, 2.3, "21 mm", 4.5, 3).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("Size (mm)", ["1.1 cm", 23.5, 40], [11, 23.5, 40]),
        ("Size (cm)", ["21 mm", "4 cm", 2.3], [2.1, 4, 2.3]),
        ("Size (cm)", ["21 mm", "4 cm"], [2.1, 4]),
        ("Size", ["2.1 cm", "3 cm", "40 mm"], [21, 30, 40]),
        ("Volume", ["2 cc", "500 mm3", "1.5 mL"], [2000, 500, 1500]),
        ("age_years", ["6 months", 61, 45], [0.5, 61, 45]),
    ],
)
def test_cells_in_several_units_come_to_one(tmp_path, name, cells, values):
    assert opened(tmp_path, name, *cells).tolist() == values


def test_a_conversion_is_told_and_names_the_unit(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,size\n1,2.1 cm\n2,40 mm")
    cohort = kitsview.open_cohort(path)
    assert cohort.column("size").unit == "mm"
    assert "In “size”, cells such as “2.1 cm” were converted to mm." in cohort.notes


def test_units_that_do_not_convert_stay_text(tmp_path):
    assert opened(tmp_path, "Dose", "20 mg", "5 mL").tolist() == ["20 mg", "5 mL"]
