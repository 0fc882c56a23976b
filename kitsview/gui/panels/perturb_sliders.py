"""The Perturb panel's sliders: two that are always there, and any that the user adds."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QDoubleSpinBox,
    QFormLayout,
    QSlider,
    QToolButton,
    QWidget,
)

from kitsview.gui.widgets import combo, fill_combo, having, label, row, tip
from kitsview.imaging.perturbing.catalogue import STEPS, Name, Step

_ALWAYS: tuple[Name, ...] = ("offset", "random")


class Size(QWidget):
    """A slider with a box for typing the same value."""

    changed = Signal()

    def __init__(self, step: Step) -> None:
        super().__init__()
        self._per_unit = 10**step.decimals
        low, high = (round(end * self._per_unit) for end in step.usual)
        self.slider = having(QSlider(Qt.Orientation.Horizontal), accessibleName=step.title)
        self.slider.setRange(low, high)
        self.slider.setSingleStep(max(self._per_unit // 10, 1))
        self.slider.setPageStep(self._per_unit)
        self.box = having(QDoubleSpinBox(), decimals=step.decimals, accessibleName=step.title)
        self.box.setSuffix(step.unit if step.unit in "°%" else f" {step.unit}")
        self.box.setSingleStep(self.slider.singleStep() / self._per_unit)
        self.box.setRange(*step.usual)
        self.box.setKeyboardTracking(False)
        self.box.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.box.setFixedWidth(self.fontMetrics().horizontalAdvance("-20.0 mm") + 14)
        self.remove = having(QToolButton(), text="×", autoRaise=True)
        self.remove.setAccessibleName(f"Remove {step.title}")
        self.setToolTip(tip(step.about))
        self.setLayout(row(self.slider, self.remove, self.box))
        self.slider.valueChanged.connect(lambda steps: self.box.setValue(steps / self._per_unit))
        self.box.valueChanged.connect(self._take_value)

    def _take_value(self, value: float) -> None:
        self.slider.setValue(round(value * self._per_unit))
        self.changed.emit()


class Sliders(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.sizes: dict[Name, Size] = {}
        self.more = having(combo(), accessibleName="Add a change")
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setVerticalSpacing(2)
        self._form.addRow(self.more)
        for name in _ALWAYS:
            self.add(name).remove.hide()
        self.more.activated.connect(self._add_chosen)

    def values(self) -> dict[Name, float]:
        return {name: size.box.value() for name, size in self.sizes.items()}

    def add(self, name: Name) -> Size:
        """The rows stand in the order in which their steps apply."""
        if name not in self.sizes:
            size = self.sizes[name] = Size(STEPS[name])
            caption = having(label(STEPS[name].title), toolTip=size.toolTip())
            shown = [self.sizes[own] for own in STEPS if own in self.sizes]
            self._form.insertRow(shown.index(size), caption, size)
            size.changed.connect(self.changed)
            size.remove.clicked.connect(lambda: self._remove(name))
            stops = [part for own in shown for part in (own.slider, own.remove, own.box)]
            if len(shown) > 1:
                for before, after in zip(stops, [*stops[1:], self.more], strict=True):
                    QWidget.setTabOrder(before, after)
            self._offer_the_rest()
        return self.sizes[name]

    def zero(self) -> None:
        """Without a signal."""
        with QSignalBlocker(self):
            for size in self.sizes.values():
                size.box.setValue(0)

    def _add_chosen(self) -> None:
        if name := self.more.currentData():
            self.add(name).slider.setFocus()

    def _remove(self, name: Name) -> None:
        taken = self._form.takeRow(self.sizes.pop(name))
        for item in (taken.labelItem, taken.fieldItem):
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        self._offer_the_rest()
        self.more.setFocus()
        self.changed.emit()

    def _offer_the_rest(self) -> None:
        rest = [(step.title, name) for name, step in STEPS.items() if name not in self.sizes]
        fill_combo(self.more, [("Add a change…", None), *rest])
