"""The inputs that move a prediction most, each with its push and a control to change it."""

from functools import partial
from typing import Any

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from kitsview.analyses.modelling.account import Account, Entry
from kitsview.core.figure_style import POINT_SCALE
from kitsview.gui.panels.number_slider import NumberSlider
from kitsview.gui.theme import current_theme
from kitsview.gui.widgets import button, column, combo, fill_combo, row, tip

_SHOWN_AT_FIRST = 8
_BAR_PIXELS = 56


class WhatIf(QWidget):
    changed = Signal(object)
    """With every input that differs from the record, by name."""

    def __init__(self, account: Account, parent: QWidget) -> None:
        super().__init__(parent)
        self._account = self._latest = account
        self._changes: dict[str, Any] = {}
        self.pushes: dict[str, Push] = {}
        self.editors: dict[str, QWidget] = {}
        self._rows = column()
        self._rows.setSpacing(1)
        self.more = combo((), 10, self)
        self.more.setAccessibleName("Another input")
        self.more.activated.connect(self._add_chosen)
        self.reset = button("As recorded", self._reset, "Undo every change")
        self.setLayout(column(self._rows, row(self.more, None, self.reset)))
        for entry in sorted(account.entries, key=lambda own: -abs(own.push))[:_SHOWN_AT_FIRST]:
            self._add(entry)
        self._list_the_rest()

    def show_pushes(self, account: Account) -> None:
        self._latest = account
        reach = max(abs(entry.push) for entry in account.entries) or 1.0
        for entry in account.entries:
            if entry.name in self.pushes:
                points = f"{100 * entry.push:+z.1f} pt" if account.share else f"{entry.push:+z.3g}"
                self.pushes[entry.name].show_push(entry.push / reach, points)
        self.reset.setEnabled(bool(self._changes))

    def _add(self, entry: Entry) -> None:
        self.pushes[entry.name] = Push(entry.column.title)
        self.editors[entry.name] = self._editor(entry)
        self._rows.addWidget(self.pushes[entry.name])
        self._rows.addWidget(self.editors[entry.name])

    def _editor(self, entry: Entry) -> QWidget:
        editor: QWidget
        if entry.limits is None:
            editor = box = combo(parent=self)
            levels = [(title, key) for key, title in entry.column.levels.items()]
            known = entry.recorded in entry.column.levels
            unlisted = [] if known else [(str(entry.recorded or "Missing"), entry.recorded)]
            fill_combo(box, [*unlisted, *levels], entry.recorded)
            box.activated.connect(lambda: self._change(entry, box.currentData()))
        else:
            low, high = entry.limits
            high = high if high > low else low + 1
            editor = slider = NumberSlider(low, high, _shown(entry), parent=self)
            slider.edit.setPlaceholderText("Missing")
            slider.changed.connect(partial(self._change_number, entry, slider))
        editor.setAccessibleName(entry.column.title)
        return editor

    def _change_number(self, entry: Entry, slider: NumberSlider) -> None:
        text = slider.text()
        try:
            value = None if text is None else float(text)
        except ValueError:
            self._change(entry, text)  # the account says what is wrong with it
        else:
            self._change(entry, entry.recorded if value == _shown(entry) else value)

    def _change(self, entry: Entry, value: Any) -> None:
        changes = self._changes | {entry.name: value}
        if value == entry.recorded:
            del changes[entry.name]
        if changes != self._changes:
            self._changes = changes
            self.changed.emit(changes)

    def _reset(self) -> None:
        self._changes = {}
        for entry in self._account.entries:
            if old := self.editors.get(entry.name):
                self.editors[entry.name] = self._editor(entry)
                self._rows.replaceWidget(old, self.editors[entry.name])
                old.hide()
                old.deleteLater()
        self.changed.emit({})

    def _add_chosen(self) -> None:
        if entry := self.more.currentData():
            self._add(entry)
            self._list_the_rest()
            self.show_pushes(self._latest)

    def _list_the_rest(self) -> None:
        rest = [entry for entry in self._account.entries if entry.name not in self.editors]
        fill_combo(self.more, [("Another input…", None), *((e.column.title, e) for e in rest)])
        self.more.setVisible(bool(rest))


class Push(QWidget):
    """An input's name, and how far it moves the prediction from the average patient's."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title, self.share, self.text = title, 0.0, ""
        self.setFixedHeight(self.fontMetrics().height() + 4)
        self.setToolTip(tip(f"{title}\nThe bar is its SHAP value: its push on this prediction."))

    def show_push(self, share: float, text: str) -> None:
        self.share, self.text = share, text
        self.setAccessibleName(f"{self._title}: {text}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, theme, area = self.fontMetrics(), current_theme(), QRectF(self.rect())
        middle = area.right() - metrics.horizontalAdvance("+00.0 pt ") - _BAR_PIXELS / 2
        room = round(middle - _BAR_PIXELS / 2 - 4)
        name = metrics.elidedText(self._title, Qt.TextElideMode.ElideRight, room)
        bar = QRectF(middle, area.center().y() - 4, self.share * _BAR_PIXELS / 2, 8).normalized()
        with QPainter(self) as painter:
            painter.fillRect(bar, QColor(POINT_SCALE[-1 if self.share > 0 else 0]))
            painter.fillRect(QRectF(middle, 3, 1, area.height() - 6), QColor(theme.muted))
            painter.setPen(QColor(theme.text))
            for words, side in (
                (name, Qt.AlignmentFlag.AlignLeft),
                (self.text, Qt.AlignmentFlag.AlignRight),
            ):
                painter.drawText(area, side | Qt.AlignmentFlag.AlignVCenter, words)


def _shown(entry: Entry) -> float | None:
    return None if entry.recorded is None else float(f"{entry.recorded:.4g}")
