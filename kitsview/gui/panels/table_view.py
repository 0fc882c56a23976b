"""A sortable view of a DataFrame, which formats only the cells on screen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemView, QApplication, QTableView

from kitsview.core.columns import Column
from kitsview.gui.widgets import tip

Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_SAMPLED_ROWS = 30
_WIDEST = 360


class TableModel(QAbstractTableModel):
    rows_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.table = pd.DataFrame()
        self.columns: Sequence[Column] = []
        self.rows: NDArray[np.int64] = np.empty(0, np.int64)
        """Positions in `table` of the rows on show, in their order."""
        self._keep: NDArray[np.bool_] | None = None
        self._sorting: tuple[str, bool] | None = None
        self._arrays: dict[int, Any] = {}

    def show(
        self, table: pd.DataFrame, columns: Sequence[Column], keep: NDArray[np.bool_] | None = None
    ) -> None:
        self.beginResetModel()
        self.table, self.columns, self._keep, self._arrays = table, columns, keep, {}
        self._arrange()

    def keep_rows(self, keep: NDArray[np.bool_] | None) -> None:
        self.beginResetModel()
        self._keep = keep
        self._arrange()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        known = 0 <= column < len(self.columns)
        ascending = order == Qt.SortOrder.AscendingOrder
        self._sorting = (self.table.columns[column], ascending) if known else None
        self._arrange()

    def value(self, row: int, column: int) -> Any:
        if column not in self._arrays:
            self._arrays[column] = self.table.iloc[:, column].array
        return self._arrays[column][self.rows[row]]

    def text(self, row: int, column: int) -> str:
        return self.columns[column].format(self.value(row, column))

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.DisplayRole:
            return self.text(index.row(), index.column())
        if role == _Role.TextAlignmentRole:
            value = self.value(index.row(), index.column())
            if isinstance(value, np.number | float) and not self.columns[index.column()].levels:
                return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == _Role.ToolTipRole and len(text := self.text(index.row(), index.column())) > 30:
            return tip(text)
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        if role == _Role.ToolTipRole:
            return tip(f"{column.description}\nIn scripts: {self.table.columns[section]}".strip())
        return column.title if role == _Role.DisplayRole else None

    def _arrange(self) -> None:
        self.rows = np.arange(len(self.table))
        if self._sorting and self._sorting[0] in self.table:
            name, ascending = self._sorting
            values = self.table[name].reset_index(drop=True)
            if values.dtype == object:  # mixed types cannot be compared
                values = values.map(lambda value: str(value).lower(), na_action="ignore")
            self.rows = values.sort_values(ascending=ascending, kind="stable").index.to_numpy()
        if self._keep is not None:
            self.rows = self.rows[self._keep[self.rows]]
        self.endResetModel()
        self.rows_changed.emit()


class TableView(QTableView):
    case_activated = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.source = TableModel()
        self.source.setParent(self)
        self.id_column = "case"
        self._sized: set[int] = set()
        self.setModel(self.source)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setSortIndicatorClearable(True)
        self.setSortingEnabled(True)
        self.doubleClicked.connect(self._activate)
        self.horizontalScrollBar().valueChanged.connect(self._size_visible_columns)
        self.horizontalScrollBar().rangeChanged.connect(self._size_visible_columns)

    def show_table(
        self, table: pd.DataFrame, columns: Sequence[Column], keep: NDArray[np.bool_] | None = None
    ) -> None:
        self.source.show(table, columns, keep)
        self._sized = set()
        self._size_visible_columns()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            QApplication.clipboard().setText(self._selection_text())
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self._activate(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def _activate(self, index: QModelIndex) -> None:
        table = self.source.table
        if self.id_column in table:
            self.case_activated.emit(str(table[self.id_column].iloc[self.source.rows[index.row()]]))

    def _size_visible_columns(self) -> None:
        """Only those near the screen, since there can be thousands."""
        model, metrics = self.source, self.fontMetrics()
        first = max(self.columnAt(0), 0)
        for column in set(range(first, min(first + 40, model.columnCount()))) - self._sized:
            self._sized.add(column)
            texts = [model.text(row, column) for row in range(min(model.rowCount(), _SAMPLED_ROWS))]
            widest = min(max(map(metrics.horizontalAdvance, texts), default=0) + 20, _WIDEST)
            heading = metrics.horizontalAdvance(model.columns[column].title) + 32
            self.setColumnWidth(column, max(widest, heading))

    def _selection_text(self) -> str:
        from kitsview.cohort.tables.writing import clipboard_text

        spans = self.selectionModel().selection()
        rows = sorted({row for span in spans for row in range(span.top(), span.bottom() + 1)})
        return clipboard_text(self.source.table.iloc[self.source.rows[rows]])
