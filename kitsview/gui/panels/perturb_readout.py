"""The Perturb panel's numbers: a changed contour's scores, and an ensemble's intervals."""

from collections.abc import Callable, Mapping

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from kitsview.core.columns import shipped_dictionary
from kitsview.gui.widgets import button, label, tip
from kitsview.study.perturbing import METRICS, TOLERANCE_MM, Intervals


class Scores(QWidget):
    def __init__(self, go_to_hausdorff: Callable[[], None]) -> None:
        super().__init__()
        self._fields = shipped_dictionary("agreement")
        self.values = {name: button("", go_to_hausdorff) for name in METRICS}
        self._captions = {name: label(self._fields[name].label) for name in METRICS}
        self._captions["surface_dice"].setText(f"Surface Dice at {TOLERANCE_MM:g} mm")
        grid = _grid(self)
        for line, (name, value) in enumerate(self.values.items()):
            self._captions[name].setToolTip(tip(self._fields[name].description))
            value.setProperty("role", "link")
            value.setAccessibleName(self._fields[name].label)
            grid.addWidget(self._captions[name], line, 0)
            grid.addWidget(value, line, 1)
        self.values["hausdorff_mm"].setToolTip("Go to where it occurs")
        self.values["hausdorff_mm"].setCursor(Qt.CursorShape.PointingHandCursor)

    def show_scores(self, scores: Mapping[str, float], on_a_slice: bool) -> None:
        change = "Area change" if on_a_slice else "Volume change"
        self._captions["volume_change_percent"].setText(change)
        for name, value in self.values.items():
            field, score = self._fields[name], scores.get(name, np.nan)
            value.setText(f"{field.format(score)} {'' if np.isnan(score) else field.unit}".strip())
            value.setEnabled(name == "hausdorff_mm" and score > 0)


class IntervalTable(QWidget):
    def __init__(self) -> None:
        super().__init__()
        grid = _grid(self)
        self._headings = [_cell("muted"), _cell("muted")]
        self.cells = {
            way: [_cell(), _cell()] for way in ("As drawn", "Monte Carlo", "Delta method")
        }
        for line, (way, cells) in enumerate({"": self._headings, **self.cells}.items()):
            for place, cell in enumerate([label(way), *cells]):
                grid.addWidget(cell, line, place)
        self._note = label(role="muted", wrap=True)
        grid.addWidget(self._note, 4, 0, 1, 3)
        self.hide()

    def show_intervals(self, found: Intervals | None) -> None:
        self.setVisible(found is not None)
        if not found:
            return
        self._note.setText(found.note)
        for place, (title, (entry, own)) in enumerate(
            zip(("Volume", "Diameter"), found.sizes, strict=True)
        ):
            text = {name: entry.format(value) for name, value in own.items()}
            self._headings[place].setText(f"{title} ({entry.unit})")
            self._headings[place].setToolTip(tip(entry.description))
            self.cells["As drawn"][place].setText(text["drawn"])
            self.cells["Monte Carlo"][place].setText("{lower} to {upper}".format(**text))
            self.cells["Delta method"][place].setText(
                "{delta_lower} to {delta_upper}".format(**text)
            )


def _grid(owner: QWidget) -> QGridLayout:
    grid = QGridLayout(owner)
    grid.setContentsMargins(0, 0, 0, 0)
    grid.setVerticalSpacing(1)
    grid.setColumnStretch(0, 1)
    return grid


def _cell(role: str = "") -> QLabel:
    cell = label(role=role)
    cell.setAlignment(Qt.AlignmentFlag.AlignRight)
    return cell
