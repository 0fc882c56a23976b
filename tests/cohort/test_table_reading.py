import json
from contextlib import suppress
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from kitsview import InputError, open_cohort
from kitsview.cohort.tables import delimited, numerals, options
from kitsview.cohort.tables.dates import date_readings
from kitsview.cohort.tables.json_records import parse_records
from kitsview.cohort.tables.reading import type_cells
from kitsview.cohort.tables.table_cohort import cohort_of
from kitsview.core.errors import ChoiceNeededError

CLEAN = "id,size,seen,status\n007,1234.5,2020-03-14,dead\n008,2.5,2021-01-02,alive\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008"],
        "size": [1234.5, 2.5],
        "seen": pd.to_datetime(["2020-03-14", "2021-01-02"]),
        "status": ["dead", "alive"],
    }
)


@pytest.fixture
def opened(tmp_path):
    def open_text(text, name="table.csv", **choices):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_cohort(tmp_path / name, **choices)

    return open_text


def cells_of(values):
    return [None if pd.isna(value) else value for value in values]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n") + ",,,,\n  \n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Kidney study\n\n" + CLEAN,
        "# Exported: 2019-09-03\nRows,2\n" + CLEAN,
        "Patient,,Follow-up,\n" + CLEAN,
        CLEAN + "Total,1237,,\n",
        CLEAN.replace("status\n", "status\n,mm,,\n"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace(".5", ".5 mm"),
        "id;size;seen;status\n007;1.234,5;14.03.2020;dead\n008;2,5;02.01.2021;alive\n",
        "id;size;seen;status\n007;1\xa0234,5;3/14/20;dead\n008;2,5;1/2/21;alive\n",
        CLEAN.replace("2020-03-14", "14 Mar 2020").replace("2021-01-02", '"January 2, 2021"'),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(opened, text):
    pd.testing.assert_frame_equal(opened(text).record, EXPECTED)


def test_semicolons_and_decimal_commas(opened):
    record = opened("id;size\na;2,5\nb;3,5\n").record
    assert list(record) == ["id", "size"]
    assert record["size"].mean() == 3.0


def test_none_is_a_level(opened):
    assert cells_of(opened("id,grade\na,None\nb,II\nc,\n").record["grade"]) == ["None", "II", None]


def test_a_table_with_no_id_gets_row_numbers_and_plain_defaults(opened):
    rows = zip("11223345", "11111010", "11100100", strict=True)
    cohort = opened("time,event,x,c\n" + "".join(f"{t},{e},{x},1\n" for t, e, x in rows))
    assert list(cohort.record[cohort.id_column]) == list("12345678")
    assert cohort.defaults == {"time": "time", "event": "event"}
    assert list(cohort.record["c"]) == [1] * 8


def test_two_candidates_give_no_default(opened):
    assert "event" not in opened("time,event,status\n1,0,1\n2,1,1\n").defaults


def test_special_values_keep_their_meaning(opened):
    cohort = opened("id,egfr,stage\na,>=90,1\nb,55,3a\nc,age<16,2\nd,NA,1\ne,not_applicable,1\n")
    assert cells_of(cohort.record["egfr"]) == [90, 55, None, None, None]
    assert cells_of(cohort.record["egfr_note"]) == [">=90", None, "age<16", None, "not_applicable"]
    assert list(cohort.record["stage"]) == ["1", "3a", "2", "1", "1"]
    assert "egfr_note" in cohort.notes[0]


@pytest.mark.parametrize(
    ("text", "option", "answers"),
    [
        ("id;v\na;1,234\nb;7\n", "decimal", {"point": 1234, "comma": 1.234}),
        ("id;v\na;1.234\nb;7\n", "decimal", {"point": 1.234, "comma": 1234}),
        (
            "id,v\na,01/02/2024\n",
            "dates",
            {"day-first": pd.Timestamp(2024, 2, 1), "month-first": pd.Timestamp(2024, 1, 2)},
        ),
        ("id,v\na,Zoë\n".encode("cp1252"), "encoding", {"cp1252": "Zoë"}),
        ("id\tv\na\tZoë\n".encode("utf-16"), "encoding", {"utf-16": "Zoë"}),
    ],
)
def test_what_is_ambiguous_is_asked_about(opened, text, option, answers):
    with pytest.raises(ChoiceNeededError, match=r"table\.csv") as caught:
        opened(text)
    assert caught.value.parameter == option
    for answer, value in answers.items():
        assert answer in caught.value.options
        assert opened(text, **{option: answer}).record["v"][0] == value


def test_an_answer_can_be_remembered(opened):
    opened("id;v\na;1,234\n", decimal="comma", remember=True)
    assert opened("id;v\na;1,234\n").record["v"][0] == 1.234


def test_other_columns_settle_a_doubt(opened):
    record = opened("id;n;w;a;b\nx;1.234;2,5;01/02/2024;30/01/2024\n").record
    assert record["n"][0] == 1234
    assert record["a"][0] == pd.Timestamp(2024, 2, 1)


def test_two_digit_birth_years_are_not_guessed(opened):
    cohort = opened("id,born\na,3/14/25\nb,1/2/48\n")
    assert list(cohort.record["born"]) == ["3/14/25", "1/2/48"]
    assert "century" in cohort.notes[0]


def test_spellings_are_joined_but_genotypes_are_not(opened):
    record = opened("id,s,g\na,dead,AA\nb,Dead.,Aa\nc,dead,aa\n").record
    assert list(record["s"]) == ["dead"] * 3
    assert list(record["g"]) == ["AA", "Aa", "aa"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a,b\n0,1,x\n1,2,y\n", ["row", "column_1", "a", "b"]),
        ("a\tb\nP1\t1\tx\nP2\t2\ty\n", ["column_1", "a", "b"]),
        ("id,a,,b\np,u,v,w\nq,x,y,z\n", ["id", "a", "column_3", "b"]),
        ("id,a,a\np,1,2\n", ["id", "a", "a_2"]),
        ("Title\nid,2019,2020\np,1,2\n", ["id", "2019", "2020"]),
        ("id,a,b\np,1\nq,1,2\n", ["id", "a", "b"]),
    ],
)
def test_odd_headers(opened, text, names):
    assert list(opened(text).record) == names


def test_a_total_nephrectomy_is_not_a_row_of_totals(opened):
    assert len(opened("extent,size\npartial,2\ntotal,5\n")) == 2
    assert len(opened("extent,size\npartial,2\nradical,3\nTotal,5\n")) == 2
    assert len(opened("extent,size\ntotal,2\ntotal,5\n")) == 2


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("", "t.csv", "empty"),
        ("id,a\n", "t.csv", "no rows"),
        ("id,size\na,2,5\nb,3,5\n", "t.csv", "Row 2 has 3 cells"),
        ('id,a\n1,"open\n2,b\n', "t.csv", "Line 2"),
        ("p1,2.5,3\np2,3.5,4\n", "t.csv", "not column names"),
        ("id,d\na,13/01/2020\nb,01/13/2020\n", "t.csv", "day first"),
        ("junk", "t.xlsx", "Excel"),
        ("junk", "t.parquet", "Parquet"),
        ("junk", "t.xls", r"\.xlsx"),
        ("[" * 100_000, "t.json", "JSON"),
        ("[" + '{"a":' * 30 + "1" + "}" * 30 + "]", "t.json", "nest"),
    ],
    ids=range(11),
)
def test_bad_tables_name_their_cause(opened, text, name, cause):
    with pytest.raises(InputError, match=cause) as caught:
        opened(text, name)
    assert caught.value.path.name == name


def test_a_table_past_the_limit_is_refused(opened):
    with pytest.raises(InputError, match="columns"):
        opened("a," * (options.MAX_COLUMNS + 1) + "\n1\n")
    with pytest.raises(InputError, match="rows"):
        opened("a\n" + "1\n" * (options.MAX_ROWS + 100))


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "lines"])
def test_each_json_form_of_pandas(opened, orient):
    form = {"orient": "records", "lines": True} if orient == "lines" else {"orient": orient}
    record = opened(EXPECTED.to_json(date_format="iso", **form), "t.json").record
    pd.testing.assert_frame_equal(record[list(EXPECTED)], EXPECTED)


def test_nested_json_keyed_by_id(opened):
    document = {"P1": {"lab": {"egfr": 1.234}}, "P2": {"lab": {"egfr": "2,5"}}}
    record = opened(json.dumps(document), "t.json").record
    assert record.to_dict("list") == {"id": ["P1", "P2"], "lab.egfr": [1.234, 2.5]}


def test_excel_sheets_titles_and_padded_ids(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Patients")
    sheet.append(["Kidney study"])
    sheet.append(list(EXPECTED))
    sheet.append([7, 1234.5, date(2020, 3, 14), "dead"])
    sheet.append(["008", "2,5", date(2021, 1, 2), "alive"])
    sheet["A3"].number_format = "000"
    book.save(path := tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(open_cohort(path).record, EXPECTED)

    book.copy_worksheet(sheet).title = "Other"
    book.save(path)
    with pytest.raises(ChoiceNeededError) as caught:
        open_cohort(path)
    assert caught.value.options == ("Patients", "Other")
    assert len(open_cohort(path, sheet="Other")) == 2


def test_an_excel_97_workbook_reads_like_a_new_one(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("Read me").write(0, 0, "Read me")
    sheet = book.add_sheet("Patients")
    rows = [
        ["Kidney study"],
        list(EXPECTED),
        [7, 1234.5, date(2020, 3, 14), "dead"],
        ["008", "2,5", date(2021, 1, 2), "alive"],
    ]
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            pattern = {0: "000", 2: "dd/mm/yyyy"}.get(column, "General")
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=pattern))
    book.save(path := tmp_path / "t.xls")
    pd.testing.assert_frame_equal(open_cohort(path).record, EXPECTED)


def test_a_dataframe_keeps_its_types_and_is_not_changed():
    frame = pd.DataFrame(
        {
            "code": ["1", "2"],
            "egfr": [">=90", 55.5],
            "grade": pd.Categorical(["high", "low"], ["low", "high"]),
            5: pd.array([1, None], "Int64"),
        },
        index=pd.Index([7, 8], name="patient_id"),
    )
    before = frame.copy()
    cohort = open_cohort(frame)
    assert list(cohort.record[cohort.id_column]) == ["7", "8"]
    assert list(cohort.record["code"]) == ["1", "2"]
    assert list(cohort.record["egfr"]) == [90, 55.5]
    assert list(cohort.column("grade").levels) == ["low", "high"]
    assert cohort.record["5"].dtype == float
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("name", ["lung", "pbc", "colon", "rotterdam"])
def test_real_tables_match_pandas(shared, name):
    path = shared / "data" / "rdatasets" / f"{name}.csv"
    cohort, expected = open_cohort(path), pd.read_csv(path, float_precision="round_trip")
    expected = expected.select_dtypes("number").drop(columns=["id", "pid"], errors="ignore")
    pd.testing.assert_frame_equal(cohort.record[list(expected)], expected)
    assert cohort.record[cohort.id_column].is_unique


@pytest.mark.parametrize("last", ["1.5", ">=90"])
def test_the_way_for_large_files_agrees(opened, monkeypatch, last):
    text = f"id,a,b,c\n1.10,0.25,1.234,x\n1.20,NA,2,y\n,,,\n1.30,{last},3,z\nTotal,1,2,\n"
    small = opened(text).record
    monkeypatch.setattr(delimited, "_LARGE", 0)
    pd.testing.assert_frame_equal(opened(text).record, small)
    assert list(small["id"]) == ["1.10", "1.20", "1.30"]


PIECES = [*",;\t\n\r\" .-/:0123456789e<>='#%", "id", "NA", "true", "Total", "mm", "é", "\0", "Jan"]
messy_text = st.lists(st.sampled_from([*PIECES, "2020-01-02", "1,234", "\n"]), max_size=40).map(
    "".join
)
json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | messy_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(messy_text, inner, max_size=3),
    max_leaves=8,
)


@given(st.sampled_from(["", "a,b\n", "id;x\n"]), messy_text)
def test_any_text_gives_a_cohort_or_a_message(header, text):
    with suppress(InputError):
        table = type_cells(delimited.parse_delimited(header + text), options.ReadOptions())
        cohort = cohort_of(table, "t", None, None)
        assert cohort.record[cohort.id_column].is_unique
        assert cohort.record.columns.is_unique


@given(json_values)
def test_any_json_gives_a_table_or_a_message(document):
    with suppress(InputError):
        assert len(type_cells(parse_records(document), options.ReadOptions()).frame)


@given(st.integers(-(10**12), 10**12), st.sampled_from(["", ",", " ", "'"]))
def test_grouped_numbers_read_back(cents, group):
    text = f"{cents / 100:,.2f}".replace(",", group)
    assert numerals.readings(text) == {"point": cents / 100}
    assert numerals.readings(text.translate(str.maketrans(".,", ",."))) == {"comma": cents / 100}


@given(st.datetimes(pd.Timestamp(1900, 1, 1), pd.Timestamp(2100, 1, 1)), messy_text)
def test_dates_read_back(moment, junk):
    moment = pd.Timestamp(moment).floor("s")
    assert date_readings(f"{moment:%d.%m.%Y %H:%M:%S}")["day-first"] == moment
    assert date_readings(f"{moment:%m/%d/%Y %I:%M:%S %p}")["month-first"] == moment
    assert all(np.datetime64(value) for value in date_readings(junk).values())
