"""Analyses become steps, which History lists, reopens, marks and removes."""

import shlex

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import kitsview
from kitsview.cli.main import main
from kitsview.cohort import editing
from kitsview.cohort.filters import Range, Step
from kitsview.core.columns import Column
from kitsview.core.result import Result
from kitsview.gui.data.picks_bar import PicksBar
from kitsview.gui.panels.run import Run
from kitsview.gui.study.report_dialog import CaptionDialog, ReportDialog
from kitsview.gui.study.step_list import Line, StepList
from kitsview.study.study import Study
from tests.gui.studying import (
    QUICK_MODEL,
    answer,
    choosing,
    click_step,
    history,
    notices,
    run,
    saved,
    step_command,
)
from tests.masks import cube, save

pytestmark = pytest.mark.usefixtures("ran")
UNTICKED = Qt.CheckState.Unchecked


@pytest.fixture
def opened(app, table):
    app.open(table)
    return app


def slide(app, *numbers):
    for number in numbers:
        app.window.results.form.set_number("threshold", number)
        app.settle()


def test_each_analysis_is_one_step_however_often_it_is_opened(opened):
    assert not opened.workspace.study.study.path.exists()
    for name in ("scatter", "describe", "scatter"):
        summary = run(opened, name).result.summary
    assert [(step.number, step.analysis) for step in saved(opened)] == [
        (1, "scatter"),
        (2, "describe"),
    ]
    (line,) = history(opened).steps.selected()
    assert (line.title, line.found) == ("1. Scatter plot", summary)


def test_a_step_records_its_rows_however_they_were_chosen(opened):
    browser, workspace = opened.window.cohort.browser, opened.workspace

    def pick():
        workspace.picks.choose(workspace.selected().record["id"][:9])
        opened.click(opened.window.findChild(PicksBar).keep)

    ways = (
        lambda: browser.set_steps([Step(Range("age", low=0))]),  # it excludes nobody
        lambda: browser.set_steps([Step(Range("age", low=50))]),
        lambda: QTest.keyClicks(opened.window.cohort.search, "radical"),
        pick,
    )
    for way, filters in zip(ways, (1, 1, 2, 3), strict=True):
        way()
        opened.settle()
        run(opened, "scatter")
        step = saved(opened)[-1]
        again = workspace.study.study.cohort(step=step)
        assert list(again.record["id"]) == sorted(browser.sheet.ids(workspace.rows))
        assert len(step.filters) == filters
    click_step(opened, 1)
    assert "other rows" in opened.window.results.outdated.message.text()
    step_command(opened, 1, "Filter")
    assert opened.window.results.outdated.isHidden()


def test_a_slider_updates_its_step_and_runs_a_stored_one_again(opened, ran):
    results = run(opened, "classify", **QUICK_MODEL)
    slide(opened, 0.2, 0.3, 0.4)
    assert [step.params["threshold"] for step in saved(opened)] == [0.4]
    run(opened, "scatter")
    opened.window.cohort.browser.set_steps([Step(Range("age", low=50))])
    history(opened).steps.setCurrentRow(0)
    QTest.keyClick(history(opened).steps, Qt.Key.Key_Return)
    opened.settle()
    assert ran == ["classify", "scatter"]
    assert results.form.values()["threshold"] == "0.4"
    assert results.form.values()["predictors"] == ["size"]
    slide(opened, 0.5, 0.6)
    assert ran == ["classify", "scatter", "classify"]
    first, _ = saved(opened)
    assert (first.params["threshold"], first.patients) == (0.6, 60)

    opened.window.cohort.browser.clear()
    opened.click(results.pin_button)
    opened.click(results.run_button)
    slide(opened, 0.7)
    assert [step.params.get("threshold") for step in saved(opened)] == [0.6, None, 0.7]


def test_steps_whose_columns_have_changed_are_marked(opened):
    run(opened, "scatter")
    assert history(opened).steps.lines[0].warning == ""
    entry = Column("Age", kind="category")
    opened.workspace.update_cohort(editing.describe_column(opened.workspace.cohort, "age", entry))
    opened.settle()
    assert "“Age”" in history(opened).steps.lines[0].warning
    assert "“Age”" in opened.window.results.outdated.message.text()


def test_a_mask_that_another_program_changed_is_noticed(app, tmp_path):
    case = app.open_arrays(tmp_path, cube(), cube())
    run(app, "measure")
    panel = history(app)
    save(case / "segmentation.nii.gz", 2 * cube())
    QApplication.instance().applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
    app.settle()
    assert panel.steps.lines[0].warning == "The mask has changed for case_00000."


def test_a_step_is_removed_only_after_a_question(opened):
    run(opened, "scatter")
    run(opened, "describe")
    for reply, left in (("Cancel", [1, 2]), ("Remove", [1])):
        QTest.keyClick(history(opened).steps, Qt.Key.Key_Delete)
        answer(opened, reply)
        assert [step.number for step in saved(opened)] == left
    assert history(opened).steps.count() == 1


def test_the_list_can_be_emptied_while_its_layout_is_due(qtbot):
    qtbot.addWidget(steps := StepList())
    steps.show()
    steps.show_lines([Line(Run(Result("", {}), number=n), "Title", "Found") for n in (1, 2)])
    steps.point_at(2)
    steps.scheduleDelayedItemsLayout()
    steps.show_lines([])
    assert steps.selected() == []


def test_a_copied_step_gives_the_same_result(opened, capsys):
    opened.window.cohort.browser.set_steps([Step(Range("age", low=50))])
    opened.settle()
    summary = run(opened, "scatter", x="age", y="size").result.summary
    step_command(opened, 0, "Copy as Python")
    exec(QApplication.clipboard().text(), names := {})
    assert names["result"].summary == summary
    step_command(opened, 0, "Copy as a command")
    assert main([*shlex.split(QApplication.clipboard().text())[1:], "--json"]) == 0
    assert f'"rows": {len(opened.workspace.rows)}' in capsys.readouterr().out


def test_the_report_prints_what_is_ticked(opened, tmp_path, monkeypatch):
    run(opened, "scatter")
    run(opened, "describe")
    step_command(opened, 0, "Caption")
    dialog = opened.window.findChild(CaptionDialog)
    QTest.keyClicks(dialog.caption, "Size & <age>")
    next(iter(dialog.tree.steps[1].parts.values())).setCheckState(0, UNTICKED)
    opened.click(dialog.go)
    opened.command("Report…")
    dialog, path = opened.window.findChild(ReportDialog), tmp_path / "report.html"
    QTest.keyClicks(dialog.title, "Does <size> matter?")
    QTest.keyClicks(dialog.answer, "It may.")
    QTest.keyClicks(dialog.limitations, "One centre.")
    dialog.tree.steps[2].setCheckState(0, UNTICKED)
    choosing(monkeypatch, path)
    opened.click(dialog.go)
    assert all(own in path.read_text() for own in ("It may.", "One centre."))
    first, second = saved(opened)
    assert {name.partition(":")[0] for name in first.reported} == {"table"}
    assert (first.caption, second.reported) == ("Size & <age>", ())
    line = history(opened).steps.lines[0]
    assert line.title == "1. Size & <age>"
    assert line.details.startswith(f"{first.title}, run ")
    assert str(path) in notices(opened).message.text()
    assert "Does &lt;size&gt; matter?" in path.read_text()


def test_replay_and_the_script_cover_every_step(opened, ran, tmp_path, monkeypatch):
    run(opened, "scatter")
    run(opened, "describe")
    opened.command("Replay the study")
    assert opened.window.results.result.summary.startswith("2 of 2 steps came out the same")
    assert ran == ["scatter", "describe"] * 2
    assert len(saved(opened)) == 2
    run(opened, "scatter")
    path = choosing(monkeypatch, tmp_path / "steps.py")
    opened.command("Export a script…")
    assert path.read_text().count("kitsview.run(") == 2


def test_a_strangers_study_cannot_make_a_form_write(app, table, tmp_path):
    cohort = kitsview.open_cohort(table)
    study = Study.create(tmp_path / "theirs.kvstudy", cohort)
    study.run("scatter", cohort, {})
    saving = {**QUICK_MODEL, "save_model": str(tmp_path / "x.kvmodel")}
    forms = {"classify": saving, "partition": {"save_as": "x"}}
    results = {"forms": forms, "shown": [], "pinned": [3, {"step": 9}]}
    study.save_view({"case": 5, "filter": {"steps": 3}, "layout": {"front": 1}, "results": results})
    app.open(study.path)
    assert app.window.results.side.values == {"classify": QUICK_MODEL, "partition": {}}
