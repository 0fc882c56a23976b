"""The clinical record joined to the measurements."""

import numpy as np
from PySide6.QtWidgets import QLineEdit, QWidget

from kitsview.core.columns import count_of
from kitsview.gui.panels.table_view import TableView
from kitsview.gui.widgets import column, label, row
from kitsview.gui.workspace import Workspace


class CohortPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.count = label(role="muted")
        self.table = TableView()
        self.setLayout(column(row(self.search, None, self.count), self.table, margin=6))
        self.search.textChanged.connect(self._fill)
        self.table.case_activated.connect(workspace.open_case)
        self.table.source.rows_changed.connect(self._publish)
        workspace.cohort_opened.connect(self._fill)
        workspace.columns_changed.connect(self._fill)

    def _fill(self) -> None:
        if (cohort := self._workspace.cohort) is not None:
            table = cohort.known_table()
            words = table.astype(str).agg(" ".join, axis=1).str.lower()
            keep = np.asarray(words.str.contains(self.search.text().lower(), regex=False))
            self.table.id_column = cohort.id_column
            self.table.show_table(table, [cohort.column(name) for name in table.columns], keep)

    def _publish(self) -> None:
        if self._workspace.cohort is not None:
            rows = self.table.source.rows
            self.count.setText(count_of(len(rows), "patient"))
            keep = np.isin(np.arange(len(self._workspace.cohort)), rows)
            words = f"containing “{self.search.text()}”"
            self._workspace.select(rows, None if keep.all() else lambda c: c.subset(keep, words))
