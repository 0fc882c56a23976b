"""The filters in force, in one line. Each shows how many rows it takes out."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractButton, QSizePolicy, QToolButton, QWidget

from kitsview.cohort.filters import Step
from kitsview.core.columns import count_of
from kitsview.gui.data.browser import Browser
from kitsview.gui.theme import current_theme
from kitsview.gui.widgets import button, row, tip

_MOST_CHIPS, _WIDEST, _NARROWEST, _CROSS = 3, 300, 70, 20


class Chip(QAbstractButton):
    """A click edits the filter, and its cross removes it."""

    def __init__(self, text: str, step: Step) -> None:
        super().__init__()
        self.description, self.count = text, f"−{step.excluded or 0:,}"
        reason = f": {step.reason}" if step.reason else ""
        self.setToolTip(tip(f"{text}\n{count_of(step.excluded or 0, 'row')} excluded{reason}"))
        self.setAccessibleName(text)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.cross = QToolButton(autoRaise=True)
        self.cross.setText("×")
        self.cross.setToolTip("Remove this filter")
        self.cross.setFixedSize(_CROSS, _CROSS)
        self.setLayout(row(None, self.cross))

    def sizeHint(self) -> QSize:
        width = self.fontMetrics().horizontalAdvance(self.description + self.count) + _CROSS + 22
        return QSize(min(width, _WIDEST), _CROSS + 2)

    def minimumSizeHint(self) -> QSize:
        return QSize(_NARROWEST, _CROSS + 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, metrics, align = current_theme(), self.fontMetrics(), Qt.AlignmentFlag
        inside = self.rect().adjusted(8, 0, -_CROSS, 0)
        room = inside.width() - metrics.horizontalAdvance(self.count) - 6
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.accent if self.hasFocus() else theme.selection))
            painter.setBrush(QColor(theme.selection))
            painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 9, 9)
            painter.setPen(QColor(theme.text))
            text = metrics.elidedText(self.description, Qt.TextElideMode.ElideRight, room)
            painter.drawText(inside, align.AlignVCenter, text)
            painter.drawText(inside, align.AlignVCenter | align.AlignRight, self.count)


class Chips(QWidget):
    edit_requested = Signal(object)
    all_requested = Signal()

    def __init__(self, browser: Browser) -> None:
        super().__init__()
        self._browser = browser
        self.chips: list[Chip] = []
        self.more = button("", self.all_requested.emit, "List every filter")
        self.more.hide()
        self._line = row(self.more, None)
        self.setLayout(self._line)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        browser.changed.connect(self._fill)

    def _fill(self) -> None:
        for chip in self.chips:
            chip.hide()
            chip.deleteLater()
        self.chips = []
        steps = self._browser.selection.counted if self._browser.selection else ()
        for position, step in enumerate(steps[:_MOST_CHIPS]):
            column = self._browser.sheet.columns[step.filter.column]
            chip = Chip(step.filter.describe(column), step)
            chip.clicked.connect(partial(self._edit, step))
            chip.cross.clicked.connect(partial(self._remove, step))
            self._line.insertWidget(position, chip)
            self.chips.append(chip)
        self.more.setText(f"{len(steps) - _MOST_CHIPS} more…")
        self.more.setVisible(len(steps) > _MOST_CHIPS)

    def _edit(self, step: Step, checked: bool = False) -> None:
        self.edit_requested.emit(step)

    def _remove(self, step: Step, checked: bool = False) -> None:
        self._browser.swap_step(step, None)
