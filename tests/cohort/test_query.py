import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.cohort.filters import Range, Step, apply_steps, typed_range
from kitsview.cohort.opening import open_cohort
from kitsview.cohort.query import Query, Sheet, sort_order
from kitsview.cohort.tables.special_values import note_columns
from kitsview.core.columns import Column
from kitsview.core.errors import InputError


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(0, 30), st.sampled_from(["", "p1"]))
def test_the_rows_on_show_are_those_analysed_and_those_saved(ages, low, words):
    cohort = open_cohort(pd.DataFrame({"id": [f"P{n}" for n in range(len(ages))], "age": ages}))
    query = Query((Step(Range("age", low)),), words=words, sort="age")
    selection = Sheet(cohort).select(query)
    expected = [f"P{n}" for n, age in enumerate(ages) if age >= low and words in f"p{n}"]
    assert selection.sheet.ids(selection.rows) == sorted(expected, key=lambda p: ages[int(p[1:])])
    for subset in (selection.subset(cohort), apply_steps(cohort, selection.steps_to_save)):
        assert list(subset.record["id"]) == expected


def test_levels_sort_in_their_declared_order():
    column = Column("Risk", levels={"low": "Low", "high": "High"})
    assert list(sort_order(pd.Series(["high", None, "low"]), column)) == [2, 0, 1]


def test_a_remark_does_not_hide_its_number():
    table = pd.DataFrame({"a": [90], "a_note": [">=90"], "b": [4], "b_note": ["hard to see"]})
    assert note_columns(table) == {"a": "a_note"}


@pytest.mark.parametrize(
    ("low", "high", "cause"), [("1,234", "", "two ways"), ("9", "2", "above"), ("x", "", "number")]
)
def test_doubtful_limits_are_refused(low, high, cause):
    with pytest.raises(InputError, match=cause):
        typed_range("a", low, high)
