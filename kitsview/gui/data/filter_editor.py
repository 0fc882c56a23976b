"""One column's filter, in a small window under its heading."""

from dataclasses import replace

from pandas.api import types
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QLineEdit,
    QListWidgetItem,
    QWidget,
)

from kitsview.cohort.browsing import level_name, sketch
from kitsview.cohort.filters import Contains, Filter, Levels, Present, Range, Step, typed_range
from kitsview.core.columns import level_text
from kitsview.core.errors import InputError
from kitsview.gui.data.browser import Browser
from kitsview.gui.data.dialog import named_list
from kitsview.gui.widgets import Notice, button, column, combo, holding, label, row

_MOST_LEVELS, _LEVELS_IN_SIGHT = 200, 10
_TICK = {True: Qt.CheckState.Checked, False: Qt.CheckState.Unchecked}
_LEVEL = Qt.ItemDataRole.UserRole


class FilterEditor(QDialog):
    def __init__(self, parent: QWidget, browser: Browser, name: str, step: Step | None) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setObjectName("filter")
        self.setStyleSheet("#filter { border: 1px solid palette(placeholder-text) }")
        self._browser, self._name, self._step = browser, name, step
        self._values, entry = browser.sheet.table[name], browser.sheet.columns[name]
        whole = sketch(self._values, entry, _MOST_LEVELS)
        self._is_date = types.is_datetime64_any_dtype(self._values)
        self.low, self.high = QLineEdit(), QLineEdit()
        self.low.setAccessibleName("From")
        self.high.setAccessibleName("To")
        self.text = QLineEdit(placeholderText="Part of the text")
        self.levels = named_list("Values")
        self.keep_missing = QCheckBox(f"Keep the {whole.missing:,} with no value")
        self.reason = QLineEdit(placeholderText="Why the others are excluded (optional)")
        self.notice = Notice()

        modes: list[tuple[str, type]] = []
        if whole.low is not None:
            modes.append(("in a range", Range))
            for field, end in ((self.low, whole.low), (self.high, whole.high)):
                field.setPlaceholderText(entry.format(end)[: 10 if self._is_date else None])
        tally = whole if whole.levels else sketch(self._values, replace(entry, kind="text"), 12)
        if tally.levels and not tally.other:
            modes.append(("among these", Levels))
            for level, count in zip(tally.levels, tally.counts, strict=True):
                item = QListWidgetItem(f"{level_name(entry, level)}  ({count:,})", self.levels)
                item.setData(_LEVEL, level)
            rows = min(len(tally.levels), _LEVELS_IN_SIGHT)
            self.levels.setFixedHeight(rows * self.levels.sizeHintForRow(0) + 10)
        if whole.levels and not types.is_bool_dtype(self._values):
            modes.insert(0 if entry.kind == "text" else len(modes), ("containing", Contains))
        self._modes: list[type] = [kind for _, kind in modes] + [Present, Present]
        titles = [*(title for title, _ in modes), "that are known", "that are missing"]
        self.mode = combo(((title, None) for title in titles), 16)
        self._pages = {
            Range: holding(row(self.low, label("to"), self.high, label(entry.unit))),
            Levels: holding(column(self.levels, row(*self._tick_buttons(), None))),
            Contains: self.text,
        }
        self.apply = button("Apply", self._apply)
        self.apply.setDefault(True)
        remove = button("Remove", lambda: self._finish(None))
        self.setLayout(
            column(
                label(entry.title, "heading", wrap=True),
                row(label("Keep values"), self.mode),
                *self._pages.values(),
                *(self.keep_missing, self.reason, self.notice, row(None, remove, self.apply)),
                margin=10,
            )
        )
        remove.setVisible(step is not None)
        self._has_missing = bool(whole.missing)
        self.reason.setMinimumWidth(40 * self.fontMetrics().averageCharWidth())
        self._tick_all(True)
        if step:
            self._show_step(step)
        self.mode.currentIndexChanged.connect(self._show_mode)
        self._show_mode()

    def show_at(self, point: QPoint) -> None:
        self.adjustSize()
        room = self.screen().availableGeometry()
        x = min(point.x(), room.right() - self.width())
        self.move(max(x, room.left()), min(point.y(), room.bottom() - self.height()))
        self.show()
        fields = {Range: self.low, Levels: self.levels, Contains: self.text}
        fields.get(self._kind, self.mode).setFocus()

    @property
    def _kind(self) -> type:
        return self._modes[self.mode.currentIndex()]

    def _tick_buttons(self) -> list[QWidget]:
        return [
            button("All", lambda: self._tick_all(True)),
            button("None", lambda: self._tick_all(False)),
        ]

    def _items(self) -> list[QListWidgetItem]:
        return [self.levels.item(n) for n in range(self.levels.count())]

    def _tick_all(self, ticked: bool) -> None:
        for item in self._items():
            item.setCheckState(_TICK[ticked])

    def _show_mode(self) -> None:
        for kind, page in self._pages.items():
            page.setVisible(kind is self._kind)
        self.keep_missing.setVisible(self._has_missing and self._kind in (Range, Levels))
        self.adjustSize()

    def _show_step(self, step: Step) -> None:
        own = step.filter
        self.reason.setText(step.reason)
        if type(own) in self._modes:
            missing = isinstance(own, Present) and own.missing
            self.mode.setCurrentIndex(self._modes.index(type(own)) + missing)
        self.keep_missing.setChecked(getattr(own, "keep_missing", False))
        if isinstance(own, Range):
            for field, limit in ((self.low, own.low), (self.high, own.high)):
                field.setText("" if limit is None else level_text(limit))
        elif isinstance(own, Levels):
            for item in self._items():
                item.setCheckState(_TICK[(item.data(_LEVEL) in own.values) != own.exclude])
        elif isinstance(own, Contains):
            self.text.setText(own.text)

    def _filter(self) -> Filter | None:
        keep_missing = self.keep_missing.isChecked()
        if self._kind is Range:
            limits = self.low.text(), self.high.text()
            found = typed_range(self._name, *limits, self._is_date, keep_missing)
            return None if found.low is None and found.high is None else found
        if self._kind is Levels:
            kept = [i.data(_LEVEL) for i in self._items() if i.checkState() == _TICK[True]]
            if len(kept) == self.levels.count() and (keep_missing or not self._has_missing):
                return None
            return Levels(self._name, tuple(kept), keep_missing=keep_missing)
        if self._kind is Contains:
            return Contains(self._name, text) if (text := self.text.text().strip()) else None
        return Present(self._name, missing=self.mode.currentIndex() == len(self._modes) - 1)

    def _apply(self) -> None:
        try:
            chosen = self._filter()
        except InputError as error:
            self.notice.tell(str(error))
        else:
            self._finish(Step(chosen, self.reason.text().strip()) if chosen else None)

    def _finish(self, step: Step | None) -> None:
        if step or self._step:
            self._browser.swap_step(self._step, step)
        self.close()
