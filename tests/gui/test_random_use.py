"""A short run of tests/gui/monkey.py."""

import os

from tests.gui.monkey import Monkey


def test_random_use_meets_no_fault_and_loses_nothing(app, monkeypatch, tmp_path):
    seed, cohort = os.environ.get("KITSVIEW_TEST_SEED", "1"), os.environ.get("KITSVIEW_TEST_COHORT")
    monkey = Monkey(app, monkeypatch, tmp_path, seed, cohort)
    monkey.run(int(os.environ.get("KITSVIEW_TEST_STEPS", "80")))
    assert not monkey.faults
