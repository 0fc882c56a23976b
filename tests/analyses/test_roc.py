import json

import pandas as pd
import pytest

import kitsview
from kitsview.core.errors import ChoiceNeededError, InputError

TABLE = pd.DataFrame({"y": [0] * 8 + [1, 1], "score": [1, 2, 3, 4, 5, 6, 7, 9, 8, 10]})


def test_size_for_malignancy_matches_proc(shared):
    reference = json.loads((shared / "reference" / "statistics.json").read_text())
    expected = reference["kits19_auc_of_size_for_malignant"]
    row = kitsview.run("roc", shared / "data" / "kits19").tables["delong"].iloc[0]
    assert row["score"] == "radiographic_size"
    assert row["estimate"] == pytest.approx(expected["auc"])
    assert [row["lower"], row["upper"]] == pytest.approx(expected["delong_interval"])


def test_the_direction_is_the_users_and_never_guessed():
    table = TABLE.assign(turned=-TABLE["score"])
    result = kitsview.run("roc", table, outcome="y", scores=["score", "turned"])
    assert result.tables["delong"]["estimate"].tolist() == [0.9375, 0.0625]
    assert any("Lower values of “turned”" in note for note in result.notes)
    named = kitsview.run("roc", table, **result.params | {"lower_is_positive": ["turned"]})
    assert named.tables["delong_tests"]["estimate"].tolist() == [0]


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(ChoiceNeededError, match="3 classes"):
        kitsview.run("roc", TABLE.assign(y=[*"aaaabbbccc"]), outcome="y", scores=["score"])
    with pytest.raises(InputError, match="only one patient"):
        kitsview.run("roc", TABLE[:9], outcome="y", scores=["score"])
    with pytest.raises(InputError, match="leave out the outcome"):
        kitsview.run("roc", TABLE, outcome="y", scores=["y"])
