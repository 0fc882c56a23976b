"""A form's list of choices, any of which may be ticked."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from kitsview.gui.widgets import button, column, having, label, row

_LISTED_ROWS = 8
_NONE_TICKED = "With none ticked, the usual ones are used. A tick replaces them."
_USUAL_TICKED = "The usual ones are ticked."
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
        self._shows_usual = False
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
        self._hint = label(role="muted", wrap=True)
        self.none = button("None", self._untick, "Untick all, to choose afresh")
        every = button("All", self._tick_found, "Tick all that are listed, or untick them")
        for each in (self.none, every):
            each.setFixedWidth(self.fontMetrics().horizontalAdvance("n" * 7))
        if is_short:
            self.setLayout(column(row(listing, column(every, self.none, None)), self._hint))
            self.setFocusProxy(listing)
        else:
            search = QLineEdit(self, placeholderText="Find", clearButtonEnabled=True)
            search.textChanged.connect(self._narrow)
            self.setLayout(column(row(search, self.none, every), listing, self._hint))
            self.setFocusProxy(search)
            self.setTabOrder(every, listing)
        self.none.hide()
        self._show_hint()
        listing.itemChanged.connect(self._take_change)

    def ticked(self) -> list[str]:
        """The user's choice, which the usual ones are only once a tick has been changed."""
        if self._shows_usual:
            return []
        return [name for name, item in self._items.items() if item.checkState() == _TICKED]

    def show_usual(self, names: Sequence[str]) -> None:
        """Tick them, so that one more adds to them. Only a result can tell which they are."""
        if not (names or self._shows_usual) or self.ticked():
            return
        names = names if self._items.keys() >= set(names) else ()
        self._items = {name: self._items[name] for name in names} | self._items
        self._set_ticks(self._items.values(), _UNTICKED)
        self._set_ticks((self._items[name] for name in names), _TICKED)
        for place, item in enumerate(self._items[name] for name in names):
            if (now := self.listing.row(item)) != place:
                is_hidden = item.isHidden()
                self.listing.insertItem(place, self.listing.takeItem(now))
                item.setHidden(is_hidden)
        self._shows_usual = bool(names)
        self.none.setVisible(self._shows_usual)
        self._show_hint()

    def _set_ticks(self, items: Iterable[QListWidgetItem], state: Qt.CheckState) -> None:
        with QSignalBlocker(self.listing):
            for item in items:
                item.setCheckState(state)

    def _untick(self) -> None:
        self._set_ticks(self._items.values(), _UNTICKED)
        self._take_change()

    def _tick_found(self) -> None:
        found = [item for item in self._items.values() if not item.isHidden()]
        are_ticked = all(item.checkState() == _TICKED for item in found)
        self._set_ticks(found, _UNTICKED if are_ticked else _TICKED)
        self._take_change()

    def _narrow(self, words: str) -> None:
        for item in self._items.values():
            item.setHidden(words.lower() not in item.text().lower())

    def _take_change(self) -> None:
        self._shows_usual = False
        self._show_hint()
        self.changed.emit()

    def _show_hint(self) -> None:
        self._hint.setText(_USUAL_TICKED if self._shows_usual else _NONE_TICKED)
        self._hint.setVisible(self._shows_usual or (self._has_usual and not self.ticked()))
