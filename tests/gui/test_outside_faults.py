"""What other programs and the system do to the window while it is open."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMessageBox

from kitsview.cohort.marks import mark_case
from kitsview.cohort.opening import open_cohort
from kitsview.gui.review.marking import Marking
from kitsview.study import edit_saving
from kitsview.study.study import Study
from tests.gui.studying import choosing, notices, run, saved
from tests.gui.test_corrections import FIRST, stored, voxels
from tests.gui.test_editing import CTRL, Key, answer, at, cohort, drawn, panel, stroke
from tests.masks import save

__all__ = ["cohort"]


def come_back(app):
    """From another program. Returns what the window then says."""
    QApplication.instance().applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
    app.settle()
    return notices(app).message.text()


def refusal(app, name):
    app.window.open_analysis(name)
    app.settle()
    assert app.window.results.result is None
    return app.window.results.notice.message.text()


@pytest.mark.parametrize("name", ["segmentation", "imaging"])
def test_nothing_is_computed_from_a_case_that_was_replaced(app, cohort, ran, name):
    stroke(app)
    edited, path = drawn(app).sum(), cohort / f"case_00001/{name}.nii.gz"
    assert not come_back(app)
    save(path, np.ones((40, 40, 40), np.uint8))
    assert f"{path}: It has changed" in refusal(app, "describe")
    assert f"{path}: It has changed" in come_back(app)
    app.click(notices(app).reopen)
    assert notices(app).isHidden()
    assert voxels(app.workspace.cohort) == [1331, 64000 if name == "segmentation" else 1331]
    assert drawn(app).sum() == edited
    run(app, "describe")


def test_edits_outlive_the_files_of_their_case(app, cohort, tmp_path, monkeypatch):
    stroke(app)
    for path in (cohort / FIRST).iterdir():
        path.unlink()
    assert "imaging.nii.gz: It has gone" in come_back(app)
    app.command("Save the mask")
    assert "segmentation.nii.gz" in app.viewer.notice.message.text()
    copy = choosing(monkeypatch, tmp_path / "copy.nii.gz")
    app.command("Export the mask…")
    assert next(iter(open_cohort(copy))).read_mask().region(1).voxels == drawn(app).sum() > 1331


def test_the_windows_own_files_are_no_change(app, cohort, monkeypatch):
    stroke(app)
    app.command("Replace the source mask…")
    answer(app, "Replace")
    choosing(monkeypatch, cohort / "copy.nii.gz")
    app.command("Export the mask…")
    assert not come_back(app)


def test_a_table_that_was_edited_is_read_again(app, table, ran):
    app.open(table)
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:31]))
    assert f"{table}: It has changed" in refusal(app, "describe")
    come_back(app)
    app.click(notices(app).reopen)
    run(app, "describe")
    assert [step.patients for step in saved(app)] == [30]


def test_a_study_that_was_removed_can_be_saved_again(app, table, ran, tmp_path, monkeypatch):
    app.open(path := Study.create(tmp_path / "own.kvstudy", open_cohort(table)).path)
    run(app, "describe")
    path.unlink()
    assert f"{path} has been moved or removed" in come_back(app)
    choosing(monkeypatch, path)
    app.click(notices(app).save_as)
    assert [step.analysis for step in saved(app)] == ["describe"]
    assert notices(app).isHidden()


def test_another_study_in_its_place_is_left_alone(app, cohort, table, ran, tmp_path, monkeypatch):
    app.open(path := Study.create(tmp_path / "own.kvstudy", open_cohort(cohort)).path)
    run(app, "measure")
    Study.create(tmp_path / "other.kvstudy", open_cohort(table)).path.replace(path)
    other = path.read_bytes()
    app.command("Flag case")
    run(app, "describe")
    assert f"{path}: A study of other data" in notices(app).message.text()
    copy = choosing(monkeypatch, tmp_path / "copy.kvstudy")
    app.click(notices(app).save_as)
    assert [step.analysis for step in saved(app)] == ["measure", "describe"]
    assert open_cohort(copy).record["review"].tolist() == ["flagged", "unreviewed"]
    assert path.read_bytes() == other


def test_a_killed_worker_is_replaced(app, table):
    app.open(table)
    app.window.open_analysis("describe")
    app.qtbot.waitUntil(lambda: app.window.worker.pid is not None, timeout=60_000)
    os.kill(app.window.worker.pid, signal.SIGTERM)
    app.settle()
    assert "Run the analysis again" in app.window.results.notice.message.text()
    run(app, "describe")
    os.kill(app.window.worker.pid, signal.SIGTERM)  # while it is idle
    app.qtbot.waitUntil(lambda: not app.window.worker._process.is_alive())
    run(app, "scatter")
    assert [step.analysis for step in saved(app)] == ["describe", "scatter"]


def test_strokes_made_during_a_save_are_on_show_after_quitting(app, cohort, monkeypatch):
    go_on, write = threading.Event(), edit_saving.save_correction
    monkeypatch.setattr(edit_saving, "save_correction", lambda *own: go_on.wait() and write(*own))
    stroke(app)
    first = drawn(app).sum()
    QTest.keyClick(app.axial, Key.Key_S, CTRL)
    QTest.mouseClick(app.axial, Qt.MouseButton.LeftButton, pos=at(app, 30, 10).toPoint())
    both = drawn(app).sum()
    go_on.set()
    app.restart()
    app.open(cohort)
    assert drawn(app).sum() == both > first == stored(cohort)


def test_a_dropped_correction_ends_its_edits_and_leaves_the_viewer(app, cohort):
    stroke(app)
    app.key(Key.Key_S, CTRL)
    editor, jobs, dropped = panel(app).editor, app.window.jobs, threading.Event()
    editor.run("Slow", lambda mask, context: dropped.wait() and mask)
    app.window.menus.find("Drop the correction…").trigger()
    app.window.findChild(QMessageBox).buttons()[-1].click()
    jobs.finish(f"save edits of {FIRST}")
    jobs.cancel(next(job for job in jobs.visible if job.title.startswith("Loading")))
    dropped.set()
    app.settle()
    assert app.workspace.loaded is None
    app.command("Next case")
    assert drawn(app).sum() == 1331


def test_marks_made_while_a_copy_is_saved_and_opened_are_in_it(app, cohort, tmp_path, monkeypatch):
    copy, jobs = choosing(monkeypatch, tmp_path / "copy.kvstudy"), app.window.jobs
    marking = app.window.findChild(Marking)
    app.window.menus.find("Save study as…").trigger()
    jobs._running["study: "].thread.join()
    marking.book.set(FIRST, "flagged")
    marking.book.save()
    jobs.finish("study: ")
    marking.comment(marking.book, "case_00001", "Late")
    app.settle()
    for own in (app.workspace.cohort, open_cohort(copy)):
        assert own.record["review"][0] == "flagged"
        assert own.record["review_comment"][1] == "Late"


@pytest.mark.parametrize("moment", ["before", "copied", "opening"])
def test_what_is_saved_while_a_copy_is_made_and_opened_is_in_it(
    app, cohort, tmp_path, monkeypatch, moment
):
    copy, jobs = choosing(monkeypatch, tmp_path / "copy.kvstudy"), app.window.jobs
    stroke(app)
    edited, save_correction = drawn(app).sum(), edit_saving.save_correction

    def slowly(*given):
        time.sleep(0.2)
        return save_correction(*given)

    def add():
        app.window.menus.find("Save the mask").trigger()
        mark = lambda own, _: mark_case(own, FIRST, "flagged")  # noqa: E731
        app.window.cohort.browser.edit("Adding", mark, lambda: None, pytest.fail)

    monkeypatch.setattr(edit_saving, "save_correction", slowly)
    if moment == "before":
        add()
    app.window.menus.find("Save study as…").trigger()
    if moment != "before":
        jobs.threads(["study: "])[0].join() if moment == "copied" else jobs.finish("study: ")
        add()
    app.qtbot.waitUntil(lambda: not app.workspace.handover._copying, timeout=30_000)
    app.settle()
    assert app.workspace.study.study.path == copy
    assert stored(copy) == drawn(app).sum() == voxels(app.workspace.cohort)[0] == edited
    assert stored(cohort) == (edited if moment == "before" else 1331)
    assert app.workspace.cohort.record["review"][0] == "flagged"
    assert open_cohort(copy).record["review"][0] == "flagged"
    assert not panel(app).editor.store.entries()


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_window_that_is_killed_while_it_saves_loses_nothing(tmp_path):
    command = [sys.executable, "-m", "tests.gui.killing", tmp_path, "4"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 0


def test_analyses_load_where_pydantic_came_before_qt():
    code = "import pydantic, kitsview.gui.main_window; from pydantic import Field"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
