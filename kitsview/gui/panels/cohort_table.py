"""The clinical record joined to the measurements, under one line of search and filters."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLineEdit, QMenu, QPushButton, QWidget

from kitsview.cohort.filters import Levels, Step
from kitsview.core.columns import count_of
from kitsview.gui.data.browser import Browser
from kitsview.gui.data.chips import Chips
from kitsview.gui.data.grid import CohortGrid
from kitsview.gui.widgets import button, column, label, row, tip
from kitsview.gui.workspace import Workspace

_LONGEST_NAME = 20


class CohortPanel(QWidget):
    columns_requested = Signal()
    subsets_requested = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.browser = browser = Browser(workspace)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setFixedWidth(18 * self.fontMetrics().horizontalAdvance("n"))
        self.search.setToolTip(tip("Keeps the rows that hold every word, in any column."))
        self.chips, self.count, self.table = (
            Chips(browser),
            label(role="muted"),
            CohortGrid(browser),
        )
        self.columns = button("Columns…", self.columns_requested.emit, "Choose the columns on show")
        self.more = QPushButton("More")
        self.more.setMenu(QMenu(self.more, toolTipsVisible=True))
        line = row(self.search, self.chips, self.count, self.columns, self.more)
        line.setStretch(1, 1)
        layout = column(line, self.table, margin=4)
        layout.setSpacing(4)
        self.setLayout(layout)
        self.search.textChanged.connect(self._search)
        self.table.case_activated.connect(workspace.open_case)
        self.table.filter_requested.connect(self.filter_column)
        self.chips.edit_requested.connect(self._edit_step)
        self.chips.all_requested.connect(self.subsets_requested)
        browser.changed.connect(self._follow)
        self._follow()

    def offer(self, actions: Sequence[QAction]) -> None:
        """List commands under the More button."""
        self.more.menu().addActions(actions)

    def filter_column(self, name: str) -> None:
        own = [s for s in self.browser.query.steps if s.filter.column == name]
        self._open_filter(name, next((s for s in own if not self._lists_ids(s)), None))

    def _lists_ids(self, step: Step) -> bool:
        return isinstance(step.filter, Levels) and step.filter.column == self.table.id_column

    def _edit_step(self, step: Step) -> None:
        if self._lists_ids(step):
            self.subsets_requested.emit()
        else:
            self._open_filter(step.filter.column, step)

    def _open_filter(self, name: str, step: Step | None) -> None:
        from kitsview.gui.data.filter_editor import FilterEditor

        FilterEditor(self, self.browser, name, step).show_at(self.table.below_heading(name))

    def _search(self, text: str) -> None:
        self.browser.ask(replace(self.browser.query, words=text.strip()))

    def _follow(self) -> None:
        selection, query = self.browser.selection, self.browser.query
        if query.words != self.search.text().strip():
            with QSignalBlocker(self.search):
                self.search.setText(query.words)
        for control in (self.search, self.columns, self.more):
            control.setEnabled(selection is not None)
        if selection is None:
            self.count.clear()
            return
        shown, total = len(selection.rows), len(selection.sheet.table)
        name = query.name[:_LONGEST_NAME] + "…" * (len(query.name) > _LONGEST_NAME)
        part = f"{name}: " * bool(name) + f"{shown:,} of " * (shown < total)
        self.count.setText(part + count_of(total, "patient"))
        self.count.setToolTip(tip("The case list and every analysis use the rows on show."))
