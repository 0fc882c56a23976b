"""Controls that fit a narrow panel."""

from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QSizePolicy, QToolButton

from kitsview.gui.widgets import tip


def check_box(text: str, hint: str) -> QCheckBox:
    box = QCheckBox(text)
    box.setToolTip(tip(hint))
    return box


def small_button(text: str, clicked: Callable[[], object], hint: str = "") -> QToolButton:
    """A click leaves the keyboard with the views."""
    widget = QToolButton()
    widget.setText(text)
    widget.setToolTip(tip(hint))
    widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    widget.clicked.connect(lambda: clicked())
    return widget


def number_box(
    name: str,
    low: float,
    high: float,
    value: float,
    suffix: str,
    prefix: str = "",
    decimals: int = 1,
) -> QDoubleSpinBox:
    box = QDoubleSpinBox(prefix=prefix, suffix=suffix, decimals=decimals)
    box.setAccessibleName(name)
    box.setRange(low, high)
    box.setValue(value)
    box.setSingleStep(1 if decimals == 0 else 0.5 if decimals == 1 else 0.05)
    box.setKeyboardTracking(False)
    box.setToolTip(tip(name))
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    box.setMinimumWidth(box.fontMetrics().horizontalAdvance(box.text()) + 26)
    return box
