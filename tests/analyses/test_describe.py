import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.cohort.filters import Levels, Range, Step, apply_steps
from kitsview.core.errors import InputError


def test_summaries_match_r(shared):
    result = kitsview.run("describe", shared / "data" / "rdatasets" / "lung.csv", by="sex")
    men = result.tables["numbers"].query("column == 'age' and group == '1'").iloc[0]
    assert men[
        ["mean", "sd", "minimum", "q1", "median", "q3", "maximum"]
    ].tolist() == pytest.approx([63.3405797101, 9.1392283346, 39, 57, 64, 70, 82])
    heading, age = result.tables["table_1"].query("column == 'age'").to_dict("records")[:2]
    assert (age["group_1"], age["group_2"]) == ("63.3 (9.1)", "61.1 (8.8)")
    assert heading["smd"] == pytest.approx(
        2.2628019323 / np.hypot(9.1392283346, 8.8473036301) * 2**0.5
    )


def test_special_values_of_kits19_are_shown(shared):
    result = kitsview.run("describe", shared / "data" / "kits19")
    table = result.tables["table_1"]
    table = table.set_index(["column", table["row"].str.strip()])
    assert table["all"]["last_preop_egfr", "Recorded as “≥ 90”"] == "33 (15.7%)"
    assert table["missing"]["last_preop_egfr"].iloc[0] == 57
    assert table["all"]["ischemia_time", "Recorded as “not applicable”"] == "70 (33.3%)"
    assert table["all"]["malignant", "Yes"] == "192 (91.4%)"
    assert sum("A bound counts" in note for note in result.notes) == 1


@pytest.fixture
def cohort():
    table = {
        "id": list("abcdefgh"),
        "age (y)": [9, 12, 40, 50, 60, 70, 80, 85],
        "site": ["x", "x", "z", "x", "y", None, "y", "x"],
        "size": [1, 2, 3, None, None, 6, np.inf, 8],
        "grade": [1, 1, 2, None, 2, 2, 3, None],
    }
    return kitsview.open_cohort(pd.DataFrame(table))


def test_the_flow_follows_the_subset_then_the_group_then_the_gaps(cohort):
    steps = [
        Step(Range("age (y)", 18), "Children (any age)", excluded=5),
        Step(Levels("site", ("z",), exclude=True, keep_missing=True)),
    ]
    result = kitsview.run("describe", apply_steps(cohort, steps, "adults"), by="site")
    assert result.tables["flow"].to_numpy().tolist() == [
        ["All of table", 0, 8],
        ["Children (any age)", 2, 6],
        ["Fails “site is not z”", 1, 5],
        ["No “site”", 1, 4],
        ["No “size”", 3, 1],
        ["No “grade”", 1, 0],
    ]


def test_a_subset_without_steps_is_one_step(cohort):
    flow = kitsview.run("describe", cohort.subset(np.arange(8) < 3, "by hand")).tables["flow"]
    assert flow.iloc[1].tolist() == ["Not in the subset: by hand", 5, 3]


def test_patterns_and_bars_hold_the_right_patients(cohort):
    result = kitsview.run("describe", cohort, columns=["size", "grade"])
    patterns = result.tables["missingness"].set_index("pattern")["patients"].to_dict()
    assert patterns == {"Nothing": 4, "size": 2, "grade": 1, "size, grade": 1}
    figures = {figure.name: figure.panels[0].marks[0] for figure in result.figures}
    assert list(map(sorted, figures["missingness"].cases)) == [["d", "e", "g"], ["d"], ["h"]]
    assert sorted(case for bar in figures["numbers"].cases for case in bar) == list("abcfh")


def test_an_id_is_refused(cohort):
    with pytest.raises(InputError, match="“id” identifies patients"):
        kitsview.run("describe", cohort, columns=["id"])


def test_the_flow_keeps_reasons_whatever_they_say(cohort):
    reason = "young (1 row excluded); or so"
    subset = apply_steps(cohort, [Step(Range("age (y)", 18), reason)])
    assert kitsview.run("describe", subset).tables["flow"].iloc[1].tolist() == [reason, 2, 6]


@pytest.mark.filterwarnings("error")
def test_infinities_in_a_column_named_like_an_id_give_no_warning():
    table = pd.DataFrame({"risk_index": [*range(10), np.inf, np.inf], "size": np.arange(12) % 5})
    assert "Nothing is missing for 10 of them" in kitsview.run("describe", table).summary


def test_a_table_of_visits_is_not_passed_off_as_patients(shared):
    cohort = kitsview.open_cohort(shared / "data" / "rdatasets" / "pbcseq.csv")
    assert "only 312 values in 1,945 rows" in kitsview.run("describe", cohort).summary
    first = cohort.subset(cohort.record["day"] == 0, "first visits")
    assert "not patients" not in kitsview.run("describe", first).summary
