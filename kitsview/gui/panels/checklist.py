"""A form's list of choices, any of which may be ticked."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from kitsview.gui.widgets import button, column, having, label, row

_LISTED_ROWS = 8
_TICKED, _UNTICKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class Checklist(QWidget):
    changed = Signal()

    def __init__(
        self,
        options: Sequence[tuple[str, str]],
        chosen: Sequence[str],
        has_usual: bool,
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self._has_usual = has_usual
        self._used: Sequence[str] = ()
        self.listing = listing = having(QListWidget(self), uniformItemSizes=True)
        listing.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        listing.setSizeAdjustPolicy(QListWidget.SizeAdjustPolicy.AdjustIgnored)
        place = {name: position for position, name in enumerate(chosen)}
        self._items: dict[str, QListWidgetItem] = {}
        for text, name in sorted(options, key=lambda option: place.get(option[1], len(place))):
            self._items[name] = item = QListWidgetItem(text, listing)
            item.setCheckState(_TICKED if name in place else _UNTICKED)

        is_short = listing.count() <= _LISTED_ROWS + 1  # a row takes less room than a search would
        rows = listing.count() if is_short else _LISTED_ROWS
        listing.setFixedHeight(max(listing.sizeHintForRow(0), 0) * rows + 6)
        self._hint = label("With none ticked, the usual ones are used.", "muted", wrap=True)
        self.tick_used = button("Usual", self._tick_used, "Tick those that are used by default")
        every = button("All", self._tick_found, "Tick all that are listed, or untick them")
        for each in (self.tick_used, every):
            each.setFixedWidth(self.fontMetrics().horizontalAdvance("n" * 7))
        if is_short:
            self.setLayout(column(row(listing, column(every, self.tick_used, None)), self._hint))
            self.setFocusProxy(listing)
        else:
            search = QLineEdit(self, placeholderText="Find", clearButtonEnabled=True)
            search.textChanged.connect(self._narrow)
            self.setLayout(column(row(search, self.tick_used, every), listing, self._hint))
            self.setFocusProxy(search)
            self.setTabOrder(every, listing)
        self.tick_used.hide()
        self._show_hint()
        listing.itemChanged.connect(self._take_change)

    def ticked(self) -> list[str]:
        return [name for name, item in self._items.items() if item.checkState() == _TICKED]

    def offer_used(self, names: Sequence[str]) -> None:
        """The usual ones depend on the other fields, so only a result can tell which they are."""
        if not self.ticked() and self._items.keys() >= set(names):
            self._used = names
            self.tick_used.show()

    def _tick_used(self) -> None:
        self._items = {name: self._items[name] for name in self._used} | self._items
        with QSignalBlocker(self.listing):
            for place, item in enumerate(self._items[name] for name in self._used):
                self.listing.insertItem(place, self.listing.takeItem(self.listing.row(item)))
                item.setCheckState(_TICKED)
        self.listing.scrollToTop()
        self._take_change()

    def _tick_found(self) -> None:
        found = [item for item in self._items.values() if not item.isHidden()]
        are_ticked = all(item.checkState() == _TICKED for item in found)
        with QSignalBlocker(self.listing):
            for item in found:
                item.setCheckState(_UNTICKED if are_ticked else _TICKED)
        self._take_change()

    def _narrow(self, words: str) -> None:
        for item in self._items.values():
            item.setHidden(words.lower() not in item.text().lower())

    def _take_change(self) -> None:
        self._show_hint()
        self.changed.emit()

    def _show_hint(self) -> None:
        self._hint.setVisible(self._has_usual and not self.ticked())
