"""One result: what was found, its figures with its tables beside them, and its notes."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QTabWidget, QWidget

from kitsview.core.columns import describe
from kitsview.core.result import Result
from kitsview.gui.panels.table_view import TableView
from kitsview.gui.plots.figure_panel import FigurePanel
from kitsview.gui.widgets import column, holding, label, row, scrolling
from kitsview.gui.workspace import Workspace


class ResultView(QWidget):
    """A narrow one, as beside a pinned result, has figure, tables and notes in one set of tabs."""

    case_chosen = Signal()
    """With the mouse."""

    def __init__(self, result: Result, workspace: Workspace, narrow: bool = False) -> None:
        super().__init__()
        self.result = result
        self.summary = label(result.summary, "heading", wrap=True)
        self.notes = label("\n".join(f"• {note}" for note in result.notes), "muted", wrap=True)
        self.figures = FigurePanel(result.figures, workspace) if result.figures else None
        self.tables: dict[str, TableView] = {}
        self._table_tabs = tabs = QTabWidget()
        if self.figures:
            self.figures.case_chosen.connect(self.case_chosen)
            if narrow:
                tabs.addTab(self.figures, "Figures")
        for name, table in result.tables.items():
            if len(table):
                view = self.tables[name] = TableView()
                view.show_table(table, [describe(result.columns, field) for field in table.columns])
                view.case_activated.connect(workspace.open_case)
                view.case_chosen.connect(self.case_chosen)
                tabs.addTab(view, name.replace("_", " ").capitalize())

        beside = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        beside.addWidget(tabs)
        if result.notes:
            notes = scrolling(holding(column(self.notes, None)))
            if narrow:
                tabs.addTab(notes, "Notes")
            else:
                beside.addWidget(notes)
            beside.setSizes([600, 400] if self.figures else [800, 200])
        self._body = QSplitter(childrenCollapsible=False)
        self._moved = narrow
        self._body.splitterMoved.connect(self._leave_as_moved)
        tabs.currentChanged.connect(self._share_width)
        for part in (self.figures, beside) if self.figures and not narrow else (beside,):
            self._body.addWidget(part)
        self.heading = row(self.summary)
        self.heading.setStretch(0, 1)
        layout = column(self.heading, self._body)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def discard(self) -> None:
        if self.figures:
            self.figures.stop()
        self.hide()
        self.deleteLater()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._share_width()

    def _leave_as_moved(self) -> None:
        self._moved = True

    def _share_width(self) -> None:
        """The table gets what its columns need, within limits, and the figure the rest."""
        table, whole = self._table_tabs.currentWidget(), self.width()
        if self.figures and not self._moved:
            wanted = table.wanted_width() + 8 if isinstance(table, TableView) else 0
            width = min(max(wanted, round(0.3 * whole)), round(0.45 * whole))
            self._body.setSizes([whole - width, width])
