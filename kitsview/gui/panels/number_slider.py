"""A slider with a box beside it. What is typed is kept exactly, and may lie beyond the slider."""

import math
from contextlib import suppress

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QLineEdit, QSlider, QWidget

from kitsview.core.columns import level_text
from kitsview.gui.widgets import row

_STEPS = 200


class _SteadySlider(QSlider):
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling a form must not move the sliders that pass under the pointer."""
        event.ignore()


class NumberSlider(QWidget):
    changed = Signal()

    def __init__(
        self,
        low: float,
        high: float,
        value: object,
        log: bool = False,
        whole: bool = False,
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self._log, self._whole = log, whole
        self._low, self._span = self._scaled(low), self._scaled(high) - self._scaled(low)
        steps = min(round(high - low), _STEPS) if whole and not log else _STEPS
        self.slider = _SteadySlider(Qt.Orientation.Horizontal, self)
        self.slider.setRange(0, max(steps, 1))
        self.edit = QLineEdit("" if value is None else level_text(value), self)
        self.edit.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 9))
        self.setLayout(row(self.slider, self.edit))
        self.setFocusProxy(self.edit)
        self._follow_text()
        self.slider.valueChanged.connect(self._slide)
        self.edit.textEdited.connect(self._follow_text)
        self.edit.editingFinished.connect(self.changed)

    def allow_blank(self, allowed: bool) -> None:
        self.edit.setClearButtonEnabled(allowed)
        self.edit.setPlaceholderText("Auto" if allowed else "")

    def text(self) -> str | None:
        return self.edit.text().strip() or None

    def set_number(self, number: float) -> None:
        self._write(number)
        self._follow_text()

    def _scaled(self, number: float) -> float:
        return math.log(number) if self._log else number

    def _write(self, number: float) -> None:
        step = self._span / self.slider.maximum() * (number if self._log else 1)
        decimals = 0 if self._whole or step <= 0 else -math.floor(math.log10(step))
        self.edit.setText(level_text(round(float(number), decimals)))

    def _slide(self, step: int) -> None:
        at = self._low + self._span * step / self.slider.maximum()
        self._write(math.exp(at) if self._log else at)
        self.changed.emit()

    def _follow_text(self) -> None:
        if not self.text() and self.edit.isClearButtonEnabled():
            self.changed.emit()
        with suppress(ValueError, ZeroDivisionError), QSignalBlocker(self.slider):
            fraction = (self._scaled(float(self.edit.text())) - self._low) / self._span
            self.slider.setValue(round(min(max(fraction, 0), 1) * self.slider.maximum()))
