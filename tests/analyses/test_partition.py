import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.cohort import editing, partitions
from kitsview.core.errors import ChoiceNeededError, InputError


@pytest.fixture
def table():
    rows = np.arange(100)
    return pd.DataFrame(
        {
            "case_id": [f"scan{row:02}" for row in rows],
            "size": np.random.default_rng(0).lognormal(1, 0.5, 100),
            "outcome": rows % 10 < 2,
            "site": np.where(rows < 75, "north", "south"),
            "scan_date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rows, "D"),
        }
    )


@pytest.fixture
def path(table, tmp_path):
    table.to_csv(tmp_path / "scans.csv", index=False)
    return tmp_path / "scans.csv"


@pytest.fixture
def saved(path):
    assert kitsview.run("partition", path, save_as="split").artefacts.keys() == {"kept", "filled"}
    return kitsview.open_cohort(path)


def parts(data, **params):
    return kitsview.run("partition", data, **params).tables["parts"].set_index("case")["part"]


def test_it_is_stratified_and_follows_the_seed_not_the_order_of_rows(table):
    split = parts(table)
    counts = pd.crosstab(split.to_numpy(), table["outcome"].to_numpy())
    assert counts.loc[["train", "validation", "test"]].to_numpy().tolist() == [
        [48, 12],
        [16, 4],
        [16, 4],
    ]
    assert parts(table[::-1]).to_dict() == split.to_dict()
    assert not parts(table, seed=1).equals(split)


def test_a_patients_scans_stay_together_unasked(table):
    table["patient_id"] = [f"P{row // 2}" for row in range(100)]
    table["family"] = (np.arange(100) + 1) // 2 // 5 * 7
    assert (parts(table).groupby(table["patient_id"].to_numpy()).nunique() == 1).all()
    held = parts(table, hold_out="site", value="SOUTH")
    assert held.index[held == "test"].tolist() == table["case_id"][74:].tolist()
    with pytest.raises(InputError, match="only 1 value of “patient_id” and “family”"):
        parts(table, group="family")  # every family shares a patient with the next


def test_dates_hold_out_the_latest(table):
    assert (parts(table, hold_out="scan_date") == "test").tolist() == [False] * 80 + [True] * 20
    assert (parts(table, hold_out="scan_date", at_least="2020-03-31") == "test").sum() == 10


def test_the_thin_slices_of_kits19(shared):
    cohort = kitsview.open_cohort(shared / "data" / "kits19")
    held = (parts(cohort, hold_out="z_spacing") == "test").to_numpy()
    assert (held.sum(), cohort.record["malignant"][held].sum()) == (49, 44)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"hold_out": "site"}, ChoiceNeededError, "north, south"),
        ({"hold_out": "site", "value": "west"}, ChoiceNeededError, "never “west”"),
        ({"hold_out": "size", "at_most": "0"}, InputError, "No patient meets “size ≤ 0”"),
        ({"at_most": "3"}, InputError, "needs a column"),
        ({"test": 0.7, "validation": 0.3}, InputError, "nothing for training"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(table, params, error, message):
    with pytest.raises(error, match=message):
        parts(table, **params)


def test_a_saved_partition_is_locked(saved, path):
    before = saved.record["split"].tolist()
    assert before == parts(path, save_as="split").tolist()
    with pytest.raises(InputError, match="locked"):
        parts(path, save_as="split", seed=1)
    with pytest.raises(InputError, match="locked"):
        editing.remove_kept(saved, "split")
    assert kitsview.open_cohort(path).record["split"].tolist() == before


def test_each_use_of_test_patients_is_counted_and_shown(saved):
    def notes(name, cohort, **params):
        return [n for n in kitsview.run(name, cohort, **params).notes if "test set of" in n]

    assert "use 1 of the test set of “split”" in notes("describe", saved)[0]
    assert not notes("describe", saved.subset(saved.record["split"] != "test", "development"))
    with pytest.raises(InputError):
        notes("describe", saved, by="nothing")
    assert not notes("partition", saved)
    assert not notes("correlation", saved, partition="split", features=["size", "outcome"])
    assert "use 2 " in notes("pca", saved, partition="split", features=["size", "outcome"])[0]
    tables = kitsview.run("partition", saved).tables
    assert tables["saved"].iloc[0, :5].tolist() == ["split", 60, 20, 20, 2]
    assert tables["uses"].iloc[:, 2:].to_numpy().tolist() == [
        ["describe", 20, "analysed"],
        ["pca", 20, "projected"],
    ]


def test_a_cohort_opened_before_the_split_was_saved_counts_too(path):
    earlier = kitsview.open_cohort(path)
    kitsview.run("partition", earlier, save_as="split")
    assert "use 1 " in partitions.record_use(earlier, "cox", {})[0]


def test_with_no_partition_nothing_is_written(path):
    cohort = kitsview.open_cohort(path)
    assert partitions.record_use(cohort, "describe", {}) == []
    assert not cohort.store.where("uses").exists()


def test_two_processes_lose_no_use(saved, path):
    code = (
        "import sys, kitsview; from kitsview.cohort.partitions import record_use\n"
        "cohort = kitsview.open_cohort(sys.argv[1]); print(flush=True); input()\n"
        "for _ in range(15): record_use(cohort, 'cox', {})"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", code, path]
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as two:
        for process in (one, two):
            process.stdout.readline()
        for process in (one, two):
            process.stdin.write(b"\n")
            process.stdin.flush()
    assert len(partitions.uses_of(saved)) == 30


@pytest.mark.parametrize("text", ["{", "[]", json.dumps({"version": 99, "uses": []})])
def test_a_log_that_cannot_be_read_is_kept_and_reported(saved, text):
    log = saved.store.where("uses")
    log.write_text(text)
    assert "could not be recorded" in partitions.record_use(saved, "cox", {})[0]
    assert log.read_text() == text
