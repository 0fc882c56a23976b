"""A cohort's columns in a list that can be searched."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QLineEdit, QListWidgetItem, QWidget

from kitsview.cohort.query import Sheet
from kitsview.gui.data.dialog import named_list
from kitsview.gui.widgets import column

_NAME = Qt.ItemDataRole.UserRole


class ColumnList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.search = QLineEdit(placeholderText="Find a column", clearButtonEnabled=True)
        self.list = named_list("Columns")
        self.items: dict[str, QListWidgetItem] = {}
        self._words: dict[str, str] = {}
        self.setLayout(column(self.search, self.list))
        self.setFocusProxy(self.search)
        self.search.textChanged.connect(self._narrow)

    @staticmethod
    def name_of(item: QListWidgetItem) -> str:
        return item.data(_NAME)

    def fill(self, sheet: Sheet, names: Sequence[str]) -> None:
        with QSignalBlocker(self.list):
            self.list.clear()
            self.items = {name: QListWidgetItem(sheet.columns[name].title) for name in names}
            for name, item in self.items.items():
                item.setData(_NAME, name)
                self.list.addItem(item)
                entry = sheet.columns[name]
                self._words[name] = f"{name} {entry.title} {entry.known or ''}".casefold()
        if self.search.text():
            self._narrow()

    def found(self) -> list[str]:
        words = self.search.text().casefold().split()
        return [name for name in self.items if all(word in self._words[name] for word in words)]

    def _narrow(self) -> None:
        found = set(self.found())
        for position, name in enumerate(self.items):
            self.list.setRowHidden(position, name not in found)
