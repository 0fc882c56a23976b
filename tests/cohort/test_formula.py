import math
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview import InputError
from kitsview.cohort.derived import days_between, groups_of, log_of, ratio_of
from kitsview.cohort.formula import evaluate

TABLE = pd.DataFrame(
    {
        "a": [4.0, 0.0, None],
        "size (µm)": [2, 7, 8],
        "class": ["x^y", "b", None],
        "start": pd.to_datetime(["2020-02-28", "2020-01-01", None]),
        "end": pd.to_datetime(["2020-03-01", "2021-01-01", "2021-01-01"]),
    }
)


def cells_of(values):
    return [None if pd.isna(value) else value for value in values]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1 + 2 * a^2 - 1e1", [23, -9, None]),
        ("a^0", [1, 1, None]),
        ("9^9^9^9", [None] * 3),
        ("max(a, `size (µm)`)", [4, 7, None]),
        ('class = "x^y"', [True, False, None]),
        ("a > 1 or `size (µm)` >= 8", [True, False, True]),
        ("not (0 < a <= 4) and true", [False, True, None]),
        ("0 if missing(a) else a", [4, 0, 0]),
        ('"big" if a > 1 else "small"', ["big", "small", None]),
        ("start + 1", [pd.Timestamp(2020, 2, 29), pd.Timestamp(2020, 1, 2), None]),
    ],
)
def test_formulas(formula, expected):
    assert cells_of(evaluate(formula, TABLE)) == expected


def test_ready_made_columns():
    assert cells_of(log_of("a").compute(TABLE)) == [math.log(4), None, None]
    assert cells_of(ratio_of("size (µm)", "a").compute(TABLE)) == [0.5, None, None]
    assert cells_of(days_between("start", "end").compute(TABLE)) == [2, 366, None]
    assert cells_of(groups_of("size (µm)", [7, 4]).compute(TABLE)) == ["≤ 4", "> 4 to 7", "> 7"]
    assert cells_of(groups_of("a", [1]).compute(TABLE)) == ["> 1", "≤ 1", None]


@pytest.mark.parametrize(
    "formula",
    [
        "__import__('os')",
        "a.__class__",
        "[x for x in a]",
        "(lambda: 1)()",
        "a[0]",
        "f'{a}'",
        "log(a, base=2)",
        "class * 1000",
        "end + start",
        "class > 3",
        "b",
        "-" * 900 + "a",
        "(" * 400 + "a" + ")" * 400,
        "a+" * 600 + "a",
    ],
    ids=lambda formula: formula[:16],
)
def test_anything_else_is_refused(formula):
    with pytest.raises(InputError):
        evaluate(formula, TABLE)


WORDS = ["a", "class", "end", "log", "min", "missing", "if", "else", "and", "not", "1", "'b'", "=="]


@given(st.lists(st.sampled_from([*WORDS, *"+-*/^()<,`.\0"]), max_size=7).map(" ".join))
def test_any_text_gives_a_column_or_a_message(formula):
    with suppress(InputError):
        assert len(evaluate(formula, TABLE)) == 3
