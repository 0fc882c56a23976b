"""A study reopens as it was left, and loses nothing when its file or its data give trouble."""

import errno
import json
import os
import zipfile
from contextlib import contextmanager

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import kitsview
from kitsview.cohort import study_file
from kitsview.cohort.filters import Range, Step
from kitsview.core.atomic import atomic_path
from kitsview.gui import settings
from kitsview.gui.application import resume
from kitsview.gui.study.last_open import LastOpen
from kitsview.gui.study.recent import recent_sources
from kitsview.gui.study.relinking import RelinkDialog
from kitsview.gui.study.view import ViewKeeper
from kitsview.study.study import Study
from tests.gui.driver import Driver
from tests.gui.studying import (
    QUICK_MODEL,
    answer,
    choosing,
    click_step,
    history,
    notices,
    run,
)
from tests.masks import cube, save

pytestmark = pytest.mark.usefixtures("ran")


@pytest.fixture
def path(app, table, tmp_path):
    """Of a study with one step, which the window has not opened yet."""
    cohort = kitsview.open_cohort(table)
    study = Study.create(tmp_path / "studies" / "sizes.kvstudy", cohort)
    study.run("scatter", study.cohort(), {})
    return study.path


@pytest.fixture
def full(monkeypatch):
    """The folders in this list have no room for a study."""
    folders = []

    @contextmanager
    def write(path):
        with atomic_path(path) as scratch:
            if path.parent in folders:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            yield scratch

    monkeypatch.setattr(study_file, "atomic_path", write)
    return folders


def analyses_in(path):
    return [step.analysis for step in Study.open(path).steps]


def test_a_study_reopens_as_it_was_left_and_is_not_written(app, path, ran):
    app.open(path)
    app.window.cohort.browser.set_steps([Step(Range("age", low=40), "too young")])
    app.workspace.open_case("P07")
    app.settle()
    results = run(app, "scatter", x="age", y="size")
    app.click(results.pin_button)
    run(app, "classify", **QUICK_MODEL).view.figures.show_named("calibration")
    results.form.fields["repeats"].widget.setText("2")  # typed, and not yet run

    def state():
        results = app.window.results
        shown = [(own.result.summary, own.figures.figure.name) for own in results.pinned]
        return (
            *(shown, results.result.summary, results.view.figures.figure.name),
            *(results.form.values(), app.workspace.model.name, app.workspace.patient),
            *(list(app.workspace.rows), app.window.layouts.state(), app.window.windowTitle()),
        )

    before = state()
    app.restart()
    written = path.stat().st_mtime_ns
    app.open(path)
    assert state() == before
    assert before[2] == "calibration"
    assert before[-1] == "sizes – kitsview"
    assert ran == ["scatter", "classify"]
    assert app.window.results.outdated.isHidden()
    app.restart()
    assert path.stat().st_mtime_ns == written


def test_the_window_starts_on_what_was_last_open(app, tmp_path):
    for case in ("case_00000", "case_00001"):
        for name in ("imaging", "segmentation"):
            image = save(tmp_path / "kits" / case / f"{name}.nii.gz", cube())

    def start(source=None):
        app.restart()
        resume(app.window, source)
        app.settle()

    start(str(tmp_path / "kits"))
    run(app, "measure")
    app.command("Next case")
    app.command("Review layout")
    start()
    assert (app.workspace.loaded.case.id, app.window.layouts.preset) == ("case_00001", "review")
    assert app.window.results.result.analysis == "measure"
    assert LastOpen.recall().source == str(tmp_path / "kits")
    app.restart()
    assert LastOpen.recall().first_read(None) == image.with_name("imaging.nii.gz")
    (tmp_path / "kits").rename(tmp_path / "gone")
    start()
    assert app.workspace.cohort.origin == "demo"
    assert "kits" in notices(app).message.text()


def test_a_screenshot_leaves_the_users_settings_aside(app, table, path, monkeypatch):
    app.open(table)
    run(app, "describe")
    app.restart()
    files = [path, *(table.parents[1] / "config").rglob("*.*")]
    before = [own.read_bytes() for own in files]
    monkeypatch.setattr(settings, "_aside", [{}])
    assert recent_sources() == []
    for source in (table, path):
        app.open(source)
        assert (app.window.results.result is None) == (source is table)
        app.command("Images only")
    app.restart()
    assert [own.read_bytes() for own in files] == before


def test_save_as_takes_the_steps_along_and_new_takes_none(app, table, tmp_path, monkeypatch):
    app.open(table)
    run(app, "scatter")
    first = choosing(monkeypatch, tmp_path / "first.kvstudy")
    app.command("Save study as…")
    assert app.window.results.result.analysis == "scatter"
    run(app, "describe")
    app.command("New study…")
    assert "That is the open study" in notices(app).message.text()
    second = choosing(monkeypatch, tmp_path / "second.kvstudy")
    app.command("New study…")
    assert app.window.windowTitle() == "second – kitsview"
    assert (analyses_in(first), analyses_in(second)) == (["scatter", "describe"], [])
    assert recent_sources() == [str(second), str(first), str(table)]


def test_steps_that_cannot_be_saved_wait_in_memory(app, path, full, tmp_path, monkeypatch):
    app.open(path)
    full.append(path.parent)
    run(app, "describe")
    assert "1 step is only in memory" in notices(app).message.text()
    assert "No space left" in notices(app).message.text()
    assert notices(app).height() < 60
    assert not app.window.close()
    answer(app, "Cancel")
    full.clear()
    app.click(notices(app).retry)
    assert notices(app).isHidden()
    assert analyses_in(path) == ["scatter", "describe"]

    full.append(path.parent)
    run(app, "quality")
    click_step(app, 0)
    click_step(app, 2)
    assert app.window.results.result.analysis == "quality"
    app.open(path.parents[1] / "data" / "table.csv")  # the notice outlasts its study
    copy = choosing(monkeypatch, tmp_path / "copy.kvstudy")
    app.click(notices(app).save_as)
    assert analyses_in(copy) == ["scatter", "describe", "quality"]
    assert notices(app).isHidden()


def test_quitting_waits_for_the_last_save_or_asks(app, path, full):
    app.open(path)
    run(app, "classify", **QUICK_MODEL).form.set_number("threshold", 0.25)
    app.settle()
    app.restart()
    assert Study.open(path).steps[-1].params["threshold"] == 0.25
    app.open(path)
    full.append(path.parent)
    click_step(app, 0)
    app.window.findChild(ViewKeeper).save()
    app.settle()
    assert notices(app).isHidden()  # only looking loses nothing
    run(app, "describe")
    app.window.close()
    answer(app, "Quit without saving")
    app.qtbot.waitUntil(app.window.isHidden)


def test_marks_that_cannot_be_saved_go_into_the_copy(app, full, tmp_path, monkeypatch):
    app.open_arrays(tmp_path, cube(), cube())
    choosing(monkeypatch, tmp_path / "a" / "first.kvstudy")
    app.command("New study…")
    full.append(tmp_path / "a")
    app.command("Flag case")
    copy = choosing(monkeypatch, tmp_path / "copy.kvstudy")
    app.command("Save study as…")
    assert list(kitsview.open_cohort(copy).record["review"]) == ["flagged"]


def test_two_windows_see_each_others_steps(app, path, qtbot):
    other = Driver(qtbot)
    for each in (app, other):
        each.open(path)
    run(app, "describe")
    other.window.results.side.open("partition", {"save_as": "split"})
    other.window.results.run()
    other.settle()
    steps = history(app).steps
    qtbot.waitUntil(lambda: "split" in app.workspace.cohort.record, timeout=30_000)
    other.close()
    assert steps.count() == 3
    assert analyses_in(path) == ["scatter", "describe", "partition"]


def test_moved_data_leave_the_results_readable_until_relinked(app, path, table):
    moved = table.rename(table.with_name("renamed.csv"))
    app.open(path)
    assert "no longer" in notices(app).message.text()
    click_step(app, 0)
    assert app.window.results.view.figures
    assert app.window.results.form is None
    app.click(notices(app).relink)
    dialog = app.window.findChild(RelinkDialog)
    QTest.keyClicks(dialog.place.field, str(table))
    app.click(dialog.go)
    assert "no such file" in dialog.notice.message.text()
    dialog.place.set_path(moved)
    app.click(dialog.go)
    assert len(app.workspace.cohort) == 60
    assert notices(app).isHidden()
    assert history(app).steps.lines[0].warning == ""


def test_a_folder_that_a_step_names_is_relinked_on_its_own(app, tmp_path):
    for folder in ("reference", "predicted"):
        save(tmp_path / folder / "p1_mask.nii.gz", cube())
    study = Study.create(tmp_path / "a.kvstudy", kitsview.open_cohort(tmp_path / "reference"))
    study.run("compare", study.cohort(), {"test": tmp_path / "predicted"})
    moved = (tmp_path / "predicted").rename(tmp_path / "elsewhere")
    app.open(study.path)
    (dialog := RelinkDialog(app.window, app.workspace, app.workspace.study.study)).open()
    app.settle()
    QTest.keyClick(dialog.subject, Qt.Key.Key_Down)
    assert dialog.subject.currentText().startswith("predicted")
    dialog.place.set_path(moved)
    app.click(dialog.go)
    assert study.locate(str(tmp_path / "predicted")) == moved
    assert not study.changes(study.cohort())


def newer(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("study.json", json.dumps({"format": "kitsview study", "version": 99}))


def damaged(path):
    path.write_bytes(path.read_bytes()[:-100])


@pytest.mark.parametrize("spoil", [newer, damaged])
def test_a_spoilt_study_is_explained_and_left_alone(app, path, table, spoil, monkeypatch):
    automatic = Study.of(cohort := kitsview.open_cohort(table))
    automatic.run("scatter", cohort, {})
    for own in (path, automatic.path):
        spoil(own)
    before = path.read_bytes(), automatic.path.read_bytes()
    app.open(path)
    assert spoil.__name__ in app.viewer.notice.message.text()
    app.open(table)
    assert spoil.__name__ in notices(app).message.text()
    run(app, "describe")
    copy = choosing(monkeypatch, path.with_name("copy.kvstudy"))
    app.click(notices(app).save_as)
    assert analyses_in(copy) == ["describe"]
    assert (path.read_bytes(), automatic.path.read_bytes()) == before
