"""A row of a table leads to its figure and its patients."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontMetrics

import kitsview
from kitsview.core.columns import Column
from kitsview.core.figures import Axis, Figure, Line, Panel
from kitsview.core.page import Link
from kitsview.core.result import Result
from kitsview.gui.panels.folder_list import FolderList
from kitsview.gui.panels.result_view import ResultView
from kitsview.gui.plots.axes import PlainAxis
from kitsview.imaging.value_map import ValueMap
from tests.masks import save


def test_a_click_or_enter_follows_the_row_however_the_table_is_sorted(app, qtbot):
    panel = Panel(Axis("x"), Axis("y"), [Line([0, 1], [0, 1])])
    links = [Link("second", cases=("case_00003", "case_00004")), Link("first"), Link()]
    result = Result(
        "Three findings.",
        {"findings": pd.DataFrame({"finding": ["A long sentence. " * 12, "B", "C"]})},
        {"finding": Column("Finding", kind="text")},
        [Figure(name, name, [panel]) for name in ("first", "second")],
        artefacts={"links": {"findings": links}},
    )
    qtbot.addWidget(view := ResultView(result, app.workspace))
    view.resize(900, 400)
    view.show()
    table = view.tables["findings"]
    table.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    assert table.rowHeight(2) > 1.5 * table.rowHeight(0)
    assert table.columnWidth(0) <= table.viewport().width()

    centre = table.visualRect(table.model().index(2, 0)).center()
    qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=centre)
    assert view.figures.figure.name == "second"
    assert app.workspace.picks.cases == {"case_00003", "case_00004"}
    for key in (Qt.Key.Key_Up, Qt.Key.Key_Return):
        qtbot.keyClick(table, key)
    assert view.figures.figure.name == "first"
    assert not app.workspace.picks.cases

    for key in (Qt.Key.Key_Up, Qt.Key.Key_Return):
        qtbot.keyClick(table, key)
    assert not view.figures.view.isVisible()
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Return):
        qtbot.keyClick(table, key)
    assert view.figures.view.isVisible()


def test_a_row_opens_its_case_with_its_own_overlay(app, qtbot):
    app.open("demo")
    case = app.workspace.cohort["case_00002"]
    tumour = case.read_mask().region(2)
    overlays = [
        (case.id, partial(ValueMap.of_regions, title, {"Missed": (tumour, "#00ff00")}))
        for title in ("First method", "Second method")
    ]
    result = Result(
        "Two rows of one case.",
        {"worst": pd.DataFrame({"case": [case.id] * 2})},
        artefacts={"row_overlays": {"worst": overlays}},
    )
    qtbot.addWidget(view := ResultView(result, app.workspace))
    view.show()
    table, scene = view.tables["worst"], app.window.viewer.scene
    for row, title in [(1, "Second method"), (0, "First method")]:
        centre = table.visualRect(table.model().index(row, 0)).center()
        qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=centre)
        qtbot.waitUntil(lambda t=title: getattr(scene.value_map, "title", "") == t, timeout=20_000)
    assert app.workspace.loaded.case.id == case.id


def test_a_pasted_folder_may_have_quotes_or_a_tilde(qtbot):
    qtbot.addWidget(folders := FolderList("Masks", ['"/data/swin unetr" ', "", "~/nnunet"]))
    assert list(map(Path, folders.paths())) == [Path("/data/swin unetr"), Path.home() / "nnunet"]


@pytest.mark.parametrize("top", [1, 2, 5, 12, 1000])
def test_an_axis_that_counts_has_no_fractions(qtbot, top):
    axis = PlainAxis("left", Axis("Patients", whole=True), QFontMetrics(QFont()), 100)
    ticks = [tick for _, own in axis.tickValues(0, 1.05 * top, 400) for tick in own]
    assert len(ticks) > 1
    assert not any(tick % 1 for tick in ticks)


def test_a_finding_of_the_mask_checks_opens_its_case_at_the_fault(app, qtbot, tmp_path):
    array = np.zeros((60, 40, 40), np.uint8)
    array[2:22, 5:35, 5:35], array[22:32, 10:20, 10:20] = 1, 2
    save(tmp_path / "case_00000" / "segmentation.nii.gz", array)
    array[53:56, 33:36, 33:36] = 2
    save(tmp_path / "case_00001" / "segmentation.nii.gz", array)
    app.open(tmp_path)
    result = kitsview.run("check-masks", tmp_path)
    qtbot.addWidget(view := ResultView(result, app.workspace))
    view.show()
    table, scene = view.tables["cases"], app.window.viewer.scene
    for _ in ("while another case is open", "while its own is"):
        scene.jump_to((0, 0, 0))
        centre = table.visualRect(table.model().index(0, 0)).center()
        qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=centre)
        app.settle()
        assert (app.workspace.loaded.case.id, *scene.cursor) == ("case_00001", 54, 34, 34)
