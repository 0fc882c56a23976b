"""A row of a table leads to its figure and its patients."""

import pandas as pd
from PySide6.QtCore import Qt

from kitsview.core.columns import Column
from kitsview.core.figures import Axis, Figure, Line, Panel
from kitsview.core.page import Link
from kitsview.core.result import Result
from kitsview.gui.panels.result_view import ResultView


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
