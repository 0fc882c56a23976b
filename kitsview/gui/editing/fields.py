"""A number box that fits a narrow panel."""

from PySide6.QtWidgets import QDoubleSpinBox, QSizePolicy

from kitsview.gui.widgets import tip


def number_box(
    name: str,
    low: float,
    high: float,
    value: float,
    suffix: str,
    prefix: str = "",
    decimals: int = 1,
) -> QDoubleSpinBox:
    box = QDoubleSpinBox(prefix=prefix, suffix=suffix, decimals=decimals, accessibleName=name)
    box.setRange(low, high)
    box.setValue(value)
    box.setSingleStep(1 if decimals == 0 else 0.5 if decimals == 1 else 0.05)
    box.setKeyboardTracking(False)
    box.setToolTip(tip(name))
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    box.setMinimumWidth(box.fontMetrics().horizontalAdvance(box.text()) + 26)
    return box
