"""The list of cases, in the cohort table's order and filter."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QLineEdit, QListWidget, QWidget

from kitsview.core.columns import count_of
from kitsview.gui.widgets import column, label
from kitsview.gui.workspace import Workspace


class CasesPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.search = QLineEdit(placeholderText="Find a case", clearButtonEnabled=True)
        self.cases = QListWidget(uniformItemSizes=True)
        self.cases.setAccessibleName("Cases")
        self.count = label(role="muted", wrap=True)
        self.setLayout(column(self.search, self.cases, self.count, margin=6))
        self.search.textChanged.connect(self._fill)
        self.search.returnPressed.connect(lambda: self.cases.setCurrentRow(0))
        self.cases.currentTextChanged.connect(lambda case: case and workspace.open_case(case))
        workspace.cohort_opened.connect(self.search.clear)
        workspace.selection_changed.connect(self._fill)
        workspace.case_requested.connect(self._follow)

    def _fill(self) -> None:
        wanted, cohort = self.search.text().strip().lower(), self._workspace.cohort
        shown = [case for case in self._workspace.case_order if wanted in case.lower()]
        with QSignalBlocker(self.cases):
            self.cases.clear()
            self.cases.addItems(shown)
        total = len(cohort.cases) if cohort else 0
        part = "" if len(shown) == total else f"{len(shown):,} of "
        kind = "synthetic case" if cohort and cohort.synthetic else "case"
        self.count.setText(part + count_of(total, kind))
        self._follow()

    def _follow(self) -> None:
        found = self.cases.findItems(self._workspace.requested_id or "", Qt.MatchFlag.MatchExactly)
        with QSignalBlocker(self.cases):
            self.cases.setCurrentRow(self.cases.row(found[0]) if found else -1)
