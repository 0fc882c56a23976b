"""The cohort dock, worked with the mouse and the keys."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import kitsview
from kitsview.cohort import derived, editing
from kitsview.cohort.filters import Range, Step
from kitsview.gui import file_choosers
from kitsview.gui.data.column_chooser import ColumnChooser
from kitsview.gui.data.deriving import DeriveDialog
from kitsview.gui.data.dictionary_editor import DictionaryEditor
from kitsview.gui.data.filter_editor import FilterEditor
from kitsview.gui.data.joining import JoinDialog
from kitsview.gui.data.subsets import ExclusionDialog, SubsetsDialog
from tests.gui.test_data_opening import shown, type_into

CLINIC = """id,age,sex,egfr,seen,left
P1,61,male,>=90,2020-01-01,2020-01-31
P2,45,female,55,2020-03-01,2021-03-01
P10,70,female,not_applicable,2021-06-15,2021-06-16
P4,,male,72,2022-01-01,2022-01-11
P5,52,male,61,2023-01-01,2023-02-01
"""


@pytest.fixture
def clinic(app, tmp_path):
    path = tmp_path / "clinic.csv"
    path.write_text(CLINIC)
    app.open(path)
    return path


def cells(app, name="id"):
    model = app.window.cohort.table.source
    return [model.text(row, model.names.index(name)) for row in range(model.rowCount())]


def click_heading(app, name, sketch=False):
    header = app.window.cohort.table.header
    section = app.window.cohort.table.source.names.index(name)
    x = header.sectionViewportPosition(section) + 20
    app.click(header.viewport(), QPoint(x, header.height() - 5 if sketch else 6))


def open_filter(app, name):
    click_heading(app, name, sketch=True)
    return shown(app, FilterEditor)


def keep_from(app, name, low):
    editor = open_filter(app, name)
    type_into(app, editor.low, low)
    app.click(editor.apply)


def test_special_values_read_as_such_and_leave_with_their_notes(app, clinic, monkeypatch):
    assert cells(app, "egfr") == [">=90", "55", "not applicable", "72", "61"]
    keep_from(app, "age", "60")
    target = clinic.with_name("out.xlsx")
    monkeypatch.setattr(file_choosers, "choose_output", lambda *_: target)
    app.command("Export the table…")
    written = pd.read_excel(target)
    assert list(written["id"]) == ["P1", "P10"]
    assert list(written["egfr_note"]) == [">=90", "not_applicable"]

    monkeypatch.setattr(file_choosers, "choose_output", lambda *_: clinic)
    app.command("Export the table…")
    assert clinic.read_text() == CLINIC
    assert "It is an input" in app.viewer.notice.message.text()


def test_titles_sort_up_down_and_back(app, clinic):
    orders = []
    for _ in range(3):
        click_heading(app, "age")
        orders.append(cells(app, "age"))
    assert orders == [
        ["45", "52", "61", "70", "–"],
        ["70", "61", "52", "45", "–"],
        ["61", "45", "70", "–", "52"],
    ]
    app.click(app.window.cohort.table.id_heading, QPoint(10, 6))
    assert cells(app) == ["P1", "P2", "P4", "P5", "P10"]


def test_filters_and_search_choose_the_rows_of_analyses(app, clinic):
    panel = app.window.cohort
    editor = open_filter(app, "age")
    type_into(app, editor.low, "fifty")
    app.click(editor.apply)
    assert "is not a number" in editor.notice.message.text()
    type_into(app, editor.low, "50,5")
    type_into(app, editor.reason, "too young")
    QTest.keyClick(editor.reason, Qt.Key.Key_Return)
    app.settle()
    editor = open_filter(app, "sex")
    editor.levels.item(1).setCheckState(Qt.CheckState.Unchecked)
    app.click(editor.apply)
    assert cells(app) == ["P1", "P5"]
    assert [chip.count for chip in panel.chips.chips] == ["−2", "−1"]
    assert "(2 rows excluded: too young)" in app.workspace.selected().notes[-1]

    type_into(app, panel.search, "2023")
    assert list(app.workspace.selected().record["id"]) == cells(app) == ["P5"]
    assert "“2023”" in app.workspace.selected().notes[-1]
    assert panel.count.text() == "1 of 5 patients"
    type_into(app, panel.search, "")
    app.click(panel.chips.chips[0].cross)
    assert cells(app) == ["P1", "P4", "P5"]
    app.command("Show every row")
    assert app.workspace.selected() is app.workspace.cohort


def test_dates_and_missing_values_filter(app, clinic):
    keep_from(app, "seen", "2021-06-15")
    assert cells(app) == ["P10", "P4", "P5"]
    editor = open_filter(app, "age")
    editor.mode.setCurrentText("that are missing")
    app.click(editor.apply)
    assert cells(app) == ["P4"]


def test_the_view_survives_new_columns_without_a_new_selection(app, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((300, 60))).add_prefix("x")
    table.to_csv(tmp_path / "wide.csv", index=False)
    app.open(tmp_path / "wide.csv")
    grid = app.window.cohort.table
    keep_from(app, "x0", "0.2")
    click_heading(app, "x1")
    grid.selectRow(105)
    grid.verticalScrollBar().setValue(100)
    grid.horizontalScrollBar().setValue(900)
    before, selected, selections = cells(app, "row"), grid.selected_rows(), []
    app.workspace.selection_changed.connect(lambda: selections.append(1))
    app.workspace.update_cohort(editing.add_derived(app.workspace.cohort, derived.log_of("x2")))
    app.settle()
    assert "log_x2" in grid.source.names
    assert cells(app, "row") == before
    assert len(before) == (table["x0"] >= 0.2).sum()
    assert (grid.verticalScrollBar().value(), grid.horizontalScrollBar().value()) == (100, 900)
    assert list(grid.selected_rows()) == list(selected)
    assert not selections

    keep_from(app, "x15", "-1")  # it keeps every row
    app.window.cohort.browser.swap_step(None, Step(Range("log_x2", low=-1)))
    app.settle()
    app.workspace.update_cohort(editing.remove_derived(app.workspace.cohort, "log_x2"))
    app.settle()
    assert cells(app, "row") == before
    assert len(app.workspace.selected()) == len(before)
    assert "no longer fits" in app.viewer.notice.message.text()


def test_exclusions_are_saved_applied_and_deleted(app, clinic):
    grid = app.window.cohort.table
    app.click(grid.viewport(), grid.visualRect(grid.source.index(1, 1)).center())
    app.command("Exclude the selected rows…")
    dialog = shown(app, ExclusionDialog)
    assert not dialog.go.isEnabled()
    type_into(app, dialog.reason, "motion")
    app.click(dialog.go)
    app.command("Subsets…")
    dialog = shown(app, SubsetsDialog)
    dialog.steps.item(0, 2).setText("motion artefact")
    app.settle()
    assert "motion artefact" in app.workspace.selected().notes[-1]
    type_into(app, dialog.name, "still")
    app.click(dialog.go)
    assert app.workspace.selected().subset_name == "still"
    assert list(kitsview.open_cohort(clinic, "still").record["id"]) == ["P1", "P10", "P4", "P5"]

    app.open(clinic)
    assert len(cells(app)) == 5
    app.command("Subsets…")
    dialog = shown(app, SubsetsDialog)
    app.click(dialog.apply)
    assert app.window.cohort.count.text() == "still: 4 of 5 patients"
    app.click(dialog.delete)
    assert not kitsview.open_cohort(clinic).additions.subsets


def test_chosen_columns_are_remembered(app, clinic):
    app.click(app.window.cohort.columns)
    dialog = shown(app, ColumnChooser)
    app.click(dialog.hide_all)
    type_into(app, dialog.columns.search, "se")
    app.click(dialog.show_all)
    dialog.columns.items["seen"].setSelected(True)
    app.click(dialog.to_front)
    app.restart()
    app.open(clinic)
    assert app.window.cohort.table.source.names == ["id", "seen", "sex"]


@pytest.mark.parametrize(
    ("recipe", "field", "text", "expected"),
    [
        ("Natural logarithm", "unit", "", ["4.111", "3.807", "4.248", "–", "3.951"]),
        ("Ratio", "unit", "", ["0.6778", "0.8182", "–", "–", "0.8525"]),
        ("Groups at cut points", "cuts", "52, 61", ["> 52 to 61", "≤ 52", "> 61", "–", "≤ 52"]),
        ("Days between dates", "unit", "", ["30", "365", "1", "10", "31"]),
        ("Formula", "formula", "age * 2", ["122", "90", "140", "–", "104"]),
    ],
)
def test_derived_columns(app, clinic, recipe, field, text, expected):
    app.command("Derive a column…")
    dialog = shown(app, DeriveDialog)
    dialog.recipe.setCurrentText(recipe)
    type_into(app, getattr(dialog, field), text)
    type_into(app, dialog.name, "age")
    assert "already a column" in dialog.notice.message.text()
    assert not dialog.go.isEnabled()
    type_into(app, dialog.name, "made")
    assert [dialog.preview.source.text(row, 1) for row in range(5)] == expected
    app.click(dialog.go)
    assert cells(app, "made") == expected


def test_a_join_is_previewed(app, clinic):
    labs = clinic.with_name("labs.csv")
    labs.write_text("patient,hb\nP2,13.5\nP1,12\nP9,11\n")
    app.command("Join a table…")
    dialog = shown(app, JoinDialog)
    dialog.source.file.set_path(labs)
    app.settle()
    assert "Only in the table (1): P9" in dialog.summary.text()
    assert "Only in the cohort (3): P10, P4, P5" in dialog.summary.text()
    app.click(dialog.go)
    assert cells(app, "hb") == ["12", "13.5", "–", "–", "–"]


def test_the_dictionary_is_edited(app, clinic):
    app.command("Data dictionary…")
    dialog = shown(app, DictionaryEditor)
    type_into(app, dialog.label, "Age")
    type_into(app, dialog.unit, "years")
    dialog.known.setCurrentText("Before surgery")
    dialog.columns.list.setCurrentItem(dialog.columns.items["sex"])
    app.settle()
    entry = kitsview.open_cohort(clinic).column("age")
    assert (entry.title, entry.known) == ("Age (years)", "before surgery")
    dialog.kind.setCurrentText("Number")
    app.click(dialog.go)
    assert "cannot be read as number" in dialog.notice.message.text()


def test_kits_begins_with_its_useful_columns_and_marks_the_open_case(app, shared):
    app.open(shared / "data" / "kits23")
    grid = app.window.cohort.table
    assert grid.source.names[:7] == [
        *("case_id", "age_at_nephrectomy", "gender", "radiographic_size", "malignant"),
        *("tumor_side", "tumor_volume_cm3"),
    ]
    keep_from(app, "tumor_volume_cm3", "0")
    click_heading(app, "tumor_volume_cm3")
    by_volume = app.workspace.cohort.table.dropna(subset="tumor_volume_cm3")
    assert app.workspace.case_order == list(by_volume.sort_values("tumor_volume_cm3")["case_id"])
    grid.setCurrentIndex(grid.source.index(2, 1))
    QTest.keyClick(grid, Qt.Key.Key_Return)
    app.settle()
    assert app.workspace.loaded.case.id == app.workspace.case_order[2]
    assert grid.source.open_row == 2
