"""A sortable view of a DataFrame, which formats only the cells on screen."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QTableView, QWidget

from kitsview.cohort.query import sort_order
from kitsview.core.columns import Column
from kitsview.gui.widgets import tip

Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_SAMPLED_ROWS = 30
_WIDEST = 360
_PADDING = 16
_SHORT_HEADING = 8
_SENTENCE = 40
_MOST_WRAPPED = 100


class TableModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.table = pd.DataFrame()
        self.names: Sequence[str] = []
        self.columns: Sequence[Column] = []
        self.rows: NDArray[np.int64] = np.empty(0, np.int64)
        """Positions in `table` of the rows on show, in their order."""
        self.wide: set[int] = set()
        """The columns whose cells leave room for the whole heading on one line."""
        self._sorting: tuple[str, bool] | None = None
        self._arrays: dict[str, Any] = {}

    def show(self, table: pd.DataFrame, columns: Sequence[Column]) -> None:
        self.beginResetModel()
        self.table, self.columns, self.names, self._arrays = table, columns, [*table.columns], {}
        self.wide = set()
        self._arrange()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        known = 0 <= column < len(self.columns)
        ascending = order == Qt.SortOrder.AscendingOrder
        self._sorting = (self.names[column], ascending) if known else None
        self._arrange()

    def value(self, row: int, column: int) -> Any:
        return self._array(self.names[column])[self.rows[row]]

    def part(self, rows: NDArray[np.int64]) -> pd.DataFrame:
        """What copying these positions of `table` gives."""
        return self.table.iloc[rows]

    def text(self, row: int, column: int) -> str:
        return self.columns[column].format(self.value(row, column))

    def heading(self, column: int) -> str:
        """Broken at the space nearest its middle, so that more columns fit."""
        title = self.columns[column].title
        spaces = [at for at, letter in enumerate(title) if letter == " "]
        if len(title) <= _SHORT_HEADING or not spaces or column in self.wide:
            return title
        at = min(spaces, key=lambda at: max(at, len(title) - at - 1))
        return f"{title[:at]}\n{title[at + 1 :]}"

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.DisplayRole:
            return self.text(index.row(), index.column())
        if role == _Role.TextAlignmentRole:
            value, column = self.value(index.row(), index.column()), self.columns[index.column()]
            is_worded = column.levels or column.kind in ("text", "category")  # NaN is a float
            is_gap = value is pd.NA and self._array(self.names[index.column()]).dtype.kind in "iuf"
            if (isinstance(value, np.number | float) or is_gap) and not is_worded:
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
            return tip(f"{column.description}\nIn scripts: {self.names[section]}".strip())
        return self.heading(section) if role == _Role.DisplayRole else None

    def _array(self, name: str) -> Any:
        if name not in self._arrays:
            self._arrays[name] = self.table[name].array
        return self._arrays[name]

    def _arrange(self) -> None:
        self.rows = np.arange(len(self.table))
        if self._sorting and self._sorting[0] in self.table:
            name, ascending = self._sorting
            column = self.columns[self.names.index(name)]
            self.rows = sort_order(self.table[name], column, ascending)
        self.endResetModel()


class TableView(QTableView):
    case_activated = Signal(str)
    case_chosen = Signal()
    """By a double click, after which the keys are wanted for that case."""
    row_activated = Signal(int)
    """By a click or Enter, with its position in the table."""

    def __init__(self, source: TableModel | None = None, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.source = source or TableModel()
        self.source.setParent(self)
        self.id_column = "case"
        self._sized: set[int] = set()
        self._prose: int | None = None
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
        self.doubleClicked.connect(self._choose)
        self.clicked.connect(self._activate_row)
        self.source.modelReset.connect(self._fit_prose)
        self.horizontalScrollBar().valueChanged.connect(self._size_visible_columns)
        self.horizontalScrollBar().rangeChanged.connect(self._size_visible_columns)

    def show_table(self, table: pd.DataFrame, columns: Sequence[Column]) -> None:
        self._prose = None
        self.source.show(table, columns)
        self._sized = set()
        if self.isVisible():  # most of a result's tables are never looked at
            self._size_visible_columns()

    def wrap_sentences(self) -> None:
        """In a short table, a column of long text takes the width that is left, on more lines."""
        model = self.source
        texts = [n for n, own in enumerate(model.columns) if own.kind == "text"]
        if texts and model.rowCount() <= _MOST_WRAPPED:
            rows = range(model.rowCount())
            longest = {n: max((len(model.text(row, n)) for row in rows), default=0) for n in texts}
            if max(longest.values()) > _SENTENCE:
                self._prose = max(texts, key=longest.__getitem__)
                model.wide.add(self._prose)
                self.setWordWrap(True)
                self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
                self._sized.update(range(self._prose))
                for column in range(self._prose):
                    self.setColumnWidth(column, self._longest_word(column))
                self._fit_prose()

    def wanted_width(self) -> int:
        """Enough to show every column."""
        scroll_bar = self.verticalScrollBar().sizeHint().width()
        if self._prose is not None:
            return self.window().width()
        self._size_visible_columns()
        return self.horizontalHeader().length() + 2 * self.frameWidth() + scroll_bar

    def spans(self) -> list[tuple[int, int]]:
        """The first and last row of each selected block."""
        blocks = self.selectionModel().selection()
        return [(blocks.at(n).top(), blocks.at(n).bottom()) for n in range(blocks.count())]

    def selected_rows(self) -> NDArray[np.int64]:
        """Their positions in the table, in the order shown."""
        chosen = np.zeros(len(self.source.rows), bool)
        for top, bottom in self.spans():
            chosen[top : bottom + 1] = True
        return self.source.rows[chosen]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            QApplication.clipboard().setText(self._selection_text())
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self._activate(self.currentIndex())
            self._activate_row(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._size_visible_columns()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._size_visible_columns()
        self._fit_prose()

    def _activate_row(self, index: QModelIndex) -> None:
        self.row_activated.emit(int(self.source.rows[index.row()]))

    def _longest_word(self, column: int) -> int:
        model = self.source
        texts = [model.heading(column), *(model.text(n, column) for n in range(model.rowCount()))]
        words = " ".join(texts).split()
        return max(map(self.fontMetrics().horizontalAdvance, words), default=0) + _PADDING

    def _fit_prose(self) -> None:
        if self._prose is not None:
            before = sum(self.columnWidth(column) for column in range(self._prose))
            room = self.contentsRect().width() - self.verticalScrollBar().sizeHint().width()
            self._sized.add(self._prose)
            self.setColumnWidth(self._prose, max(room - before, _WIDEST // 2))
            self.resizeRowsToContents()

    def _choose(self, index: QModelIndex) -> None:
        if self.id_column in self.source.table:
            self._activate(index)
            self.case_chosen.emit()

    def _activate(self, index: QModelIndex) -> None:
        table = self.source.table
        if self.id_column in table:
            self.case_activated.emit(str(table[self.id_column].iloc[self.source.rows[index.row()]]))

    def _size_visible_columns(self) -> None:
        """Only those near the screen, since there can be thousands."""
        column = max(self.columnAt(0), 0)
        reach = self.window().width()
        while column < self.source.columnCount() and self.columnViewportPosition(column) < reach:
            if column not in self._sized:
                self._sized.add(column)
                self.setColumnWidth(column, self._width_of(column))
            column += 1

    def _width_of(self, column: int) -> int:
        model, advance = self.source, self.fontMetrics().horizontalAdvance
        texts = {model.text(row, column) for row in range(min(model.rowCount(), _SAMPLED_ROWS))}
        widest = min(max(map(advance, texts), default=0) + _PADDING, _WIDEST)
        if advance(model.columns[column].title) + _PADDING <= widest:
            model.wide.add(column)
        return max(
            widest, *(advance(line) + _PADDING for line in model.heading(column).split("\n"))
        )

    def _selection_text(self) -> str:
        from kitsview.cohort.tables.writing import clipboard_text

        return clipboard_text(self.source.part(self.selected_rows()))
