import pickle

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.cohort import editing
from kitsview.cohort.filters import excluding


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    sizes = random.normal(size=60) + 20 * (np.arange(60) % 2)
    return pd.DataFrame({"size": sizes, "age": random.integers(20, 80, 60), "site": "north"})


@pytest.fixture
def write(tmp_path):
    def write(table, **options):
        table.to_csv(tmp_path / "rows.csv", index=False, **options)
        return kitsview.open_cohort(tmp_path / "rows.csv")

    return write


def by_size(cohort, name):
    return cohort.record.sort_values("size")[name].fillna("").tolist()


@pytest.mark.parametrize("repeated_ids", [False, True])
@pytest.mark.parametrize(("analysis", "params"), [("partition", {}), ("cluster", {"k": 2})])
def test_a_kept_column_follows_its_rows(table, write, repeated_ids, analysis, params):
    if repeated_ids:
        table["id"] = np.arange(60) // 3 * 7
    cohort = write(table)
    some = cohort.subset(np.arange(60) >= 12, "most")
    kitsview.run(analysis, pickle.loads(pickle.dumps(some)), save_as="kept", **params)
    before = by_size(write(table), "kept")
    assert before.count("") == 12
    again = write(table.sort_values("age").assign(more=1), float_format="%.15g")
    assert by_size(again, "kept") == before
    assert not any("no value for" in note for note in again.notes)


def test_a_patients_new_row_takes_their_part_and_counts_as_a_use(table, write):
    table["id"] = np.arange(60) // 3 * 7
    kitsview.run("partition", write(table), save_as="split")
    longer = write(pd.concat([table.assign(age=90), table]))
    assert (longer.record.groupby("id")["split"].nunique(dropna=False) == 1).all()
    assert "include 24 test patients" in kitsview.run("describe", longer).notes[-1]


def test_an_edited_row_has_no_part_and_is_reported(table, write):
    kitsview.run("partition", write(table), save_as="split")
    table.loc[5, "age"] = None
    cohort = write(table)
    assert np.flatnonzero(cohort.record["split"].isna()).tolist() == [5]
    assert "“split” has no value for 1 row" in cohort.notes[-1]


def test_ids_are_never_taken_for_row_numbers(table, write):
    kitsview.run("partition", write(table.assign(id=np.arange(60, 0, -1))), save_as="split")
    cohort = write(table)
    assert cohort.record["split"].isna().all()
    assert "no value for 60 rows" in cohort.notes[-1]


def test_a_saved_subset_leaves_out_the_same_rows_after_a_sort(table, write):
    cohort = write(table)
    editing.save_subset(cohort, "clean", [excluding(cohort, ["1", "2"], "by hand")])
    again = write(table[::-1])
    for own in (again, editing._whole(again.subset(np.arange(60) < 9, "few"))):
        left = editing.saved_subset(own, "clean").record["size"]
        assert sorted(left) == pytest.approx(sorted(table["size"][2:]))
    assert not editing.remove_subset(again, "clean").additions.subset_rows
