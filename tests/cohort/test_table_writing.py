import csv

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview import InputError, open_cohort
from kitsview.cohort.tables.writing import TABLE_OUTPUT_SUFFIXES, write_tables

RISKY = ["=1+1", "+SUM(A1)", "-x", "@cmd", "'=kept", "<r><f>1</f></r>", 'a;"b",\nc é', "None"]
TABLE = pd.DataFrame(
    {
        "id": [f"{number:03}" for number in range(8)],
        "=text": RISKY,
        "size": [0.1 + 0.2, -1e-300, 1.234, None, 1e22, 5, 6, 7],
        "count": range(-3, 5),
        "flag": pd.array([True, None, *[False] * 6], "boolean"),
        "seen": pd.to_datetime(["2020-01-02", None, *["1899-05-06"] * 6]),
    }
)


@pytest.mark.parametrize("suffix", TABLE_OUTPUT_SUFFIXES)
def test_what_is_written_reads_back(tmp_path, suffix):
    [path] = write_tables({"a": TABLE}, tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(open_cohort(path).record, TABLE, check_exact=True)


@pytest.mark.parametrize("suffix", TABLE_OUTPUT_SUFFIXES)
def test_a_kits_record_reads_back(tmp_path, shared, suffix):
    record = open_cohort(shared / "data" / "kits19").record
    [path] = write_tables({"record": record}, tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(open_cohort(path).record, record, check_exact=True)


def test_text_is_never_a_formula(tmp_path):
    with write_tables({"a": TABLE}, tmp_path / "t.csv")[0].open(encoding="utf-8-sig") as stream:
        assert not [row[1] for row in csv.reader(stream) if row[1][0] in "=+-@"]
    sheet = openpyxl.load_workbook(write_tables({"a": TABLE}, tmp_path / "t.xlsx")[0]).active
    assert [(cell.value, cell.data_type) for cell in sheet["B"][1:]] == [(t, "s") for t in RISKY]


def test_further_tables_get_files_or_sheets(tmp_path):
    tables = {"first": TABLE, "../b": TABLE[:0], "empty": pd.DataFrame()}
    paths = write_tables(tables, tmp_path / "t.csv")
    assert [path.name for path in paths] == ["t.csv", "t-___b.csv", "t-empty.csv"]
    [book] = write_tables(tables, tmp_path / "t.xlsx")
    assert openpyxl.load_workbook(book).sheetnames == ["first", "___b", "empty"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "t.xlsx").write_text("old")
    with pytest.raises(InputError, match="too long"):
        write_tables({"a": pd.DataFrame({"a": ["x" * 40_000]})}, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(
    st.lists(st.floats(allow_nan=False), min_size=1, max_size=4),
    st.text("=+-@'\",;|\t\n é", max_size=6),
    st.sampled_from([".csv", ".tsv"]),
)
def test_any_number_and_text_read_back(tmp_path_factory, numbers, text, suffix):
    table = pd.DataFrame({"id": (text + "x").strip(), "value": numbers})
    [path] = write_tables({"a": table}, tmp_path_factory.getbasetemp() / f"any{suffix}")
    assert open_cohort(path).record[["id", "value"]].to_dict("list") == table.to_dict("list")
