"""One result: what was found, its figures with its tables beside them, and its notes."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QMenu, QSplitter, QTabWidget, QToolButton, QWidget

from kitsview.analyses.wording import choice_title
from kitsview.core.columns import describe
from kitsview.core.result import POSITION, Result
from kitsview.gui.panels.table_view import TableView
from kitsview.gui.plots.figure_panel import FigurePanel
from kitsview.gui.widgets import button, column, having, holding, label, row, scrolling
from kitsview.gui.workspace import Workspace

_TABS_THAT_FIT = 4


class ResultView(QWidget):
    """A narrow one, as beside a pinned result, has figure, tables and notes in one set of tabs."""

    case_chosen = Signal()
    """With the mouse."""
    parameter_set = Signal(str, float)

    def __init__(
        self,
        result: Result,
        workspace: Workspace,
        narrow: bool = False,
        parent: QWidget | None = None,
    ) -> None:
        """Parts are nested while empty: each move to a new parent styles every widget afresh."""
        super().__init__(parent)
        self.result, self._workspace = result, workspace
        self.summary = label(role="heading", wrap=True)
        self.notes = label(role="muted", wrap=True)
        self.tables: dict[str, TableView] = {}
        """Those that have been in front. Most of a result's tables never are."""
        self._pages: dict[str, QWidget] = {}
        self._body = QSplitter(self, childrenCollapsible=False)
        self.figures = None
        if result.figures:
            self.figures = FigurePanel(result.figures, workspace, self._body)
        beside = QSplitter(Qt.Orientation.Vertical, self._body, childrenCollapsible=False)
        self._table_tabs = tabs = QTabWidget(beside)
        if self.figures:
            self.figures.case_chosen.connect(self.case_chosen)
            self.figures.parameter_set.connect(self.parameter_set)
            if narrow:
                tabs.addTab(self.figures, "Figures")
            else:
                self.figures.chosen.connect(self._show_table_of)
        self._first_table = tabs.count()
        self._fill(result)
        if len(self._pages) > _TABS_THAT_FIT:
            tabs.setCornerWidget(self._tab_list())

        if result.notes:
            notes = scrolling(holding(column(self.notes, None)), beside)
            if narrow:
                tabs.addTab(notes, "Notes")
            leads = "links" in result.artefacts  # the table then leads, and the figure follows
            beside.setSizes([600, 400] if self.figures and not leads else [800, 200])
        self._moved = narrow
        self._body.splitterMoved.connect(self._leave_as_moved)
        tabs.currentChanged.connect(self._show_table)
        tabs.currentChanged.connect(self._share_width)
        self.heading = row(self.summary)
        self.heading.setStretch(0, 1)
        if "masks" in result.artefacts:
            hint = "Take its mask of the open case into the editor. No file changes."
            self.heading.addWidget(button("Edit this mask", self._ask_to_edit, hint))
        layout = column(self.heading, self._body)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def show_restated(self, result: Result) -> None:
        """In place, so that a drag goes on and the same figure and table stay in front."""
        self.result = result
        # The figure must not move under the pointer when the summary loses a line.
        self.summary.setMinimumHeight(self.summary.height())
        self._fill(result)
        if self.figures and result.figures:
            self.figures.show_figures(result.figures)

    def discard(self) -> None:
        if self.figures:
            self.figures.stop()
        self.hide()
        self.deleteLater()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._share_width()

    def _show_table_of(self, figure: str) -> None:
        if page := self._pages.get(figure):
            self._table_tabs.setCurrentWidget(page)

    def _ask_to_edit(self) -> None:
        self._workspace.mask_wanted.emit(self.result)

    def _fill(self, result: Result) -> None:
        self.summary.setText(result.summary)
        self.notes.setText("\n".join(f"• {note}" for note in result.notes))
        names = [name for name, table in result.tables.items() if len(table)]
        for name in self._pages.keys() - names:
            gone = self._pages.pop(name)
            self.tables.pop(name, None)
            self._table_tabs.removeTab(self._table_tabs.indexOf(gone))
            gone.deleteLater()
        for place, name in enumerate(names, self._first_table):
            if name not in self._pages:
                self._pages[name] = holding(column())
                self._table_tabs.insertTab(place, self._pages[name], choice_title(name))
        self._show_table()

    def _show_table(self) -> None:
        """Bring the one in front up to date."""
        if (name := self._in_front()) not in self.result.tables:
            return
        if name not in self.tables:
            page = self._pages[name]
            view = self.tables[name] = TableView(parent=page)
            view.case_activated.connect(self._workspace.open_case)
            view.case_chosen.connect(self.case_chosen)
            view.row_activated.connect(partial(self._follow, name))
            page.layout().addWidget(view)  # type: ignore[union-attr]
            page.setFocusProxy(view)
        view, table = self.tables[name], self.result.tables[name]
        if view.source.table is not table:
            view.show_table(table, [describe(self.result.columns, name) for name in table.columns])
            view.wrap_sentences()

    def _in_front(self) -> str:
        page = self._table_tabs.currentWidget()
        return next((name for name, own in self._pages.items() if own is page), "")

    def _follow(self, table: str, row: int) -> None:
        """Show the figure, overlay or place that a row is linked to, and select its patients."""
        if overlays := self.result.artefacts.get("row_overlays", {}).get(table):
            self._workspace.overlay_wanted.emit(*overlays[row])
        if links := self.result.artefacts.get("links", {}).get(table):
            if self.figures:
                self.figures.show_named(links[row].figure)
            self._workspace.picks.choose(links[row].cases)
        if {"case", *POSITION} <= set(rows := self.result.tables[table]):
            place = rows[POSITION].iloc[row]
            if place.notna().all():
                self._workspace.place_wanted.emit(rows["case"].iloc[row], place.to_numpy())

    def _tab_list(self) -> QToolButton:
        tabs, chooser = self._table_tabs, having(QToolButton(), text="All", toolTip="Every table")
        menu = QMenu(chooser)

        def list_tabs() -> None:
            menu.clear()
            for place in range(tabs.count()):
                menu.addAction(tabs.tabText(place), partial(tabs.setCurrentIndex, place))

        menu.aboutToShow.connect(list_tabs)
        chooser.setMenu(menu)
        chooser.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        return chooser

    def _leave_as_moved(self) -> None:
        self._moved = True

    def _share_width(self) -> None:
        """The table gets what its columns need, within limits, and the figure the rest."""
        table, whole = self.tables.get(self._in_front()), self.width()
        if self.figures and not self._moved:
            wanted = table.wanted_width() + 8 if table else 0
            most = 0.53 if "links" in self.result.artefacts else 0.45
            width = min(max(wanted, round(0.3 * whole)), round(most * whole))
            self._body.setSizes([whole - width, width])
