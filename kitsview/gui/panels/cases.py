"""The list of cases, in the cohort table's order and filter."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

from kitsview.core.columns import count_of
from kitsview.gui.widgets import column, label
from kitsview.gui.workspace import Workspace


class CaseList(QListWidget):
    """Choosing a case opens it, and the open case is the chosen one."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__()
        self._workspace = workspace
        self._rows: dict[str, int] = {}
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(60, 50)
        self.currentTextChanged.connect(lambda case: workspace.open_case(case) if case else None)
        workspace.case_requested.connect(self._follow)

    def show_cases(self, cases: list[str]) -> None:
        """The same cases again leave the list where it is scrolled to."""
        if cases != list(self._rows):
            self._rows = {case: row for row, case in enumerate(cases)}
            with QSignalBlocker(self):
                self.clear()
                self.addItems(cases)
            self._follow()

    def focusInEvent(self, event: QFocusEvent) -> None:
        with QSignalBlocker(self):  # Qt picks the first row of a list that has none
            super().focusInEvent(event)
        self._follow()

    def _follow(self) -> None:
        with QSignalBlocker(self):
            self.setCurrentRow(self._rows.get(self._workspace.requested_id or "", -1))


class CasesPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.search = QLineEdit(placeholderText="Find a case", clearButtonEnabled=True)
        self.cases = CaseList(workspace, "Cases")
        self.count = label(role="muted", wrap=True)
        self._column = column(self.search, self.cases, self.count, margin=6)
        self.setLayout(self._column)
        self.search.textChanged.connect(self._fill)
        self.search.returnPressed.connect(self._open_first)
        workspace.cohort_opened.connect(self.search.clear)
        workspace.selection_changed.connect(self._fill)

    def add_footer(self, widget: QWidget) -> None:
        self._column.addWidget(widget)

    def _open_first(self) -> None:
        """The list takes the keys, so that the next letter marks the case and is not typed."""
        if self.cases.count():
            self.cases.setCurrentRow(0)
            self.cases.setFocus()

    def _fill(self) -> None:
        wanted, cohort = self.search.text().strip().lower(), self._workspace.cohort
        shown = [case for case in self._workspace.case_order if wanted in case.lower()]
        self.cases.show_cases(shown)
        total = len(cohort.cases) if cohort else 0
        part = "" if len(shown) == total else f"{len(shown):,} of "
        kind = "synthetic case" if cohort and cohort.synthetic else "case"
        self.count.setText(part + count_of(total, kind))
