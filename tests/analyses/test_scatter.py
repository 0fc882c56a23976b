from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitsview.analyses.registry import run_analysis
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import Measurements
from kitsview.cohort.opening import open_cohort
from kitsview.core.context import LocalContext
from kitsview.core.errors import ChoiceNeededError, InputError

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pd.DataFrame(
    {
        "id": list("abcdef"),
        "u": [1, 2, 4, 8, 0, np.inf],
        "v": [1, 2, 3, 4, 5, None],
        "side": ["left", "right"] * 3,
    }
)


def run(data, **params):
    return run_analysis("scatter", open_cohort(data), params, LocalContext())


def test_lung_matches_cor_test_in_r(shared):
    lung = pd.read_csv(shared / "data/rdatasets/lung.csv")
    table = run(lung, x="age", y="meal.cal").tables["correlations"].set_index("method")
    expected = [-0.2314107134, -0.3649502842, -0.0885415041, 0.001722056246]
    assert table.loc["pearson", ["estimate", "lower", "upper", "p"]].tolist() == pytest.approx(
        expected
    )
    expected = [-0.2073638523, 0.005094793545]
    assert table.loc["spearman", ["estimate", "p"]].tolist() == pytest.approx(expected)


def test_each_point_keeps_its_patient_and_group():
    result = run(TABLE, x="u", y="v", by="side")
    marks = {m.name: (m.cases, list(m.x), list(m.y)) for m in result.figures[0].panels[0].marks}
    assert marks == {
        "left": (["a", "c", "e"], [1, 4, 0], [1, 3, 5]),
        "right": (["b", "d"], [2, 8], [2, 4]),
    }
    assert result.tables["points"].iloc[1].tolist() == ["b", 2, 2, "right"]


def test_dropped_rows_are_counted_by_cause():
    notes = run(Cohort("table", TABLE, "id"), x="u", y="v").notes
    assert notes == ["Left out 1 of 6 rows: “u” is infinite in 1 and “v” is missing in 1."]


def test_a_log_axis_drops_what_it_cannot_show():
    result = run(TABLE, x="u", y="v", log_x=True)
    assert result.figures[0].panels[0].x.log
    assert result.tables["points"]["x"].tolist() == [1, 2, 4, 8]
    assert result.tables["correlations"]["estimate"].tolist() == pytest.approx([1, 1])
    assert any("is 0 or less in 1" in note for note in result.notes)
    with pytest.raises(InputError, match="No row can be used"):
        run(TABLE.assign(u=0), x="u", y="v", log_x=True)


def test_a_plain_table_starts_from_its_first_two_numbers():
    (panel,) = run(TABLE.assign(id=range(6))).figures[0].panels
    assert (panel.x.label, panel.y.label) == ("u", "v")
    assert run(TABLE, y="u").figures[0].panels[0].x.label == "v"
    with pytest.raises(ChoiceNeededError, match="--y"):
        run(TABLE.drop(columns="v"))


def test_categories_are_refused_by_name():
    with pytest.raises(InputError, match=r"“side” holds categories.*“X axis”: it takes numbers"):
        run(TABLE, x="side", y="v")


def test_measurements_say_what_they_describe_and_who_lacks_them(demo):
    few = demo.subset(np.arange(len(demo)) < 5, "the first five")
    measured = few.measure(LocalContext())
    first, *rest = measured.by_case
    failed = Measurements(measured.of(rest).by_case, {first: "The file is cut short."})
    result = run(replace(few, measurements=failed), x="radiographic_size", y="tumor_volume_cm3")
    assert result.tables["points"]["case"].tolist() == rest
    assert result.figures[0].panels[0].x.label == "Radiographic size (cm)"
    assert f"The masks of {first} could not be measured. The file is cut short." in result.notes
    assert any("largest lesion" in note for note in result.notes)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1))
def test_degenerate_samples_are_still_drawn(rows):
    result = run(pd.DataFrame(rows, columns=["u", "v"]), x="u", y="v")
    assert len(result.tables["points"]) == len(rows)
    assert not (result.tables["correlations"]["estimate"].abs() > 1).any()
    assert "nan" not in result.summary
    assert all(field in result.columns for table in result.tables.values() for field in table)
