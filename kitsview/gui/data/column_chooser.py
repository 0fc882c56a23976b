"""Which columns the table shows. Each change applies at once, and is remembered."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QAbstractItemView, QListWidgetItem, QWidget

from kitsview.cohort.column_choice import ColumnChoice
from kitsview.gui.data.browser import Browser
from kitsview.gui.data.column_list import ColumnList
from kitsview.gui.data.dialog import CohortDialog
from kitsview.gui.widgets import button, label, row


class ColumnChooser(CohortDialog):
    def __init__(self, parent: QWidget, browser: Browser) -> None:
        super().__init__(parent, browser, "Columns")
        self.columns, self.count = ColumnList(), label(role="muted", wrap=True)
        self.columns.list.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.columns.list.setMinimumHeight(300)
        self.show_all = button("Show all", lambda: self._show(True), "All that the search finds")
        self.hide_all = button("Hide all", lambda: self._show(False), "All that the search finds")
        self.to_front = button("Move to the front", self._lead, "The selected columns")
        self.reset = button("Reset", lambda: browser.choose(ColumnChoice()))
        buttons = row(self.show_all, self.hide_all, self.to_front, None, self.reset)
        self.lay_out(self.columns, buttons, self.count, letters=54)
        self.columns.list.itemChanged.connect(self._toggle)
        browser.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        if not self.browser.selection:
            return
        order, shown = self.browser.choice.order(self.browser.sheet), set(self.browser.names)
        if order != list(self.columns.items):
            self.columns.fill(self.browser.sheet, order)
        states = (Qt.CheckState.Unchecked, Qt.CheckState.Checked)
        with QSignalBlocker(self.columns.list):
            for name, item in self.columns.items.items():
                item.setCheckState(states[name in shown])
        self.count.setText(
            f"{len(shown) - 1:,} of {len(order):,} shown. Analyses can use them all."
        )

    def _toggle(self, item: QListWidgetItem) -> None:
        shown = item.checkState() == Qt.CheckState.Checked
        self.browser.choose(self.browser.choice.showing([self.columns.name_of(item)], shown))

    def _show(self, shown: bool) -> None:
        self.browser.choose(self.browser.choice.showing(self.columns.found(), shown))

    def _lead(self) -> None:
        names = list(map(self.columns.name_of, self.columns.list.selectedItems()))
        self.notice.tell("" if names else "Select the columns to move first.")
        self.browser.choose(self.browser.choice.leading(names))
