import numpy as np
import pandas as pd
import pytest

import kitsview
from kitsview.cohort.case import Case
from tests.masks import save


def write_box(path, length):
    labels = np.zeros((12, 8, 8), np.uint8)
    labels[1 : 1 + length, 2:6, 2:6] = 1
    save(path, labels)


@pytest.fixture
def folders(tmp_path):
    for case, length in {"p1": 8, "p2": 4, "p3": 0}.items():
        write_box(tmp_path / "reference" / f"{case}.nii.gz", 8)
        write_box(tmp_path / "test" / f"{case}.nii.gz", length)
    return tmp_path / "reference", tmp_path / "test"


@pytest.fixture
def read(monkeypatch):
    ids, read_mask = set(), Case.read_mask
    monkeypatch.setattr(Case, "read_mask", lambda case: ids.add(case.id) or read_mask(case))
    return ids


def test_a_second_run_reads_nothing_and_says_the_same(folders, read):
    first = kitsview.compare(*folders)
    read.clear()
    second = kitsview.compare(*folders)
    assert not read
    assert (second.summary, second.notes) == (first.summary, first.notes)
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(second.tables[name], table, check_exact=True)


@pytest.mark.parametrize(("side", "length", "dice"), [(0, 4, 1.0), (1, 2, 0.4)])
def test_only_a_changed_mask_is_scored_again(folders, read, side, length, dice):
    kitsview.compare(*folders)
    read.clear()
    write_box(folders[side] / "p2.nii.gz", length)
    assert kitsview.compare(*folders).tables["agreement"]["dice"].tolist() == [1, dice, 0]
    assert read == {"p2"}


def test_other_settings_are_not_given_the_last_scores(folders):
    def row(**settings):
        return kitsview.compare(*folders, **settings).tables["agreement"].iloc[1]

    assert "hausdorff_mm" not in row(metrics=["dice"])
    assert row()["surface_dice"] < 1
    assert row(tolerance=4)["surface_dice"] == 1
    assert row(tolerance=4, labels=[2])["label"] == 2


def test_one_file_under_another_case_name_keeps_that_name(folders):
    kitsview.compare(*folders)
    for folder in folders:
        (folder / "p4.nii.gz").symlink_to(folder / "p2.nii.gz")
    assert kitsview.compare(*folders).tables["agreement"]["case"].tolist() == [
        f"p{number}" for number in range(1, 5)
    ]
