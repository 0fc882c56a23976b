"""Sliders that change a contour, with its agreement to the original as they move."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QGridLayout, QSlider, QWidget

from kitsview.cohort.inputs import protect_inputs
from kitsview.core.columns import shipped_dictionary
from kitsview.core.context import Context
from kitsview.gui.file_choosers import choose_mask_output
from kitsview.gui.viewer.scene import Scene, label_title
from kitsview.gui.widgets import button, column, combo, fill_combo, having, label, row, tip
from kitsview.gui.workspace import Workspace
from kitsview.imaging import formats
from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Region

_SLIDERS = {
    "dilate": ("Dilate", 0, 10),
    "erode": ("Erode", 0, 10),
    "noise": ("Roughen", 0, 10),
    "right": ("Shift right", -20, 20),
    "anterior": ("Shift anterior", -20, 20),
    "superior": ("Shift superior", -20, 20),
}
_METRICS = ("dice", "hausdorff_mm", "hd95_mm", "assd_mm", "surface_dice", "volume_change_percent")
_TOLERANCE_MM = 1.0
_STEPS_PER_MM = 10


@dataclass(frozen=True)
class _Outcome:
    changed: Region
    shown: Region
    scores: dict[str, float]
    hausdorff_ends: NDArray[np.float64] | None
    notes: list[str]


class _Millimetres(QWidget):
    """A slider with a box for typing the same value."""

    changed = Signal()

    def __init__(self, name: str, low: int, high: int) -> None:
        super().__init__()
        self.slider = having(QSlider(Qt.Orientation.Horizontal), accessibleName=name)
        self.slider.setRange(low * _STEPS_PER_MM, high * _STEPS_PER_MM)
        self.box = having(
            QDoubleSpinBox(), suffix=" mm", decimals=1, singleStep=0.5, accessibleName=name
        )
        self.box.setRange(low, high)
        self.box.setKeyboardTracking(False)
        self.box.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.box.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.box.setFixedWidth(self.fontMetrics().horizontalAdvance("-20.0 mm") + 14)
        self.setLayout(row(self.slider, self.box))
        self.slider.valueChanged.connect(lambda steps: self.box.setValue(steps / _STEPS_PER_MM))
        self.box.valueChanged.connect(self._take_value)

    def _take_value(self, value: float) -> None:
        self.slider.setValue(round(value * _STEPS_PER_MM))
        self.changed.emit()


class PerturbPanel(QWidget):
    def __init__(self, workspace: Workspace, scene: Scene) -> None:
        super().__init__()
        self._workspace, self._scene = workspace, scene
        self._outcome: _Outcome | None = None
        self._seed = 0
        self._fields = shipped_dictionary("agreement")
        self.label = combo()
        self.label.setAccessibleName("Label to change")
        self.sizes = {name: _Millimetres(*slider) for name, slider in _SLIDERS.items()}
        self.values = {name: button("", self._show_hausdorff) for name in _METRICS}
        self.notes = label(role="muted", wrap=True)
        self._save = button(
            "Save…", self._ask_where_to_save, "Write the changed mask to a new file"
        )
        reseed = button("New noise", self._reseed, "Roughen with another random pattern")
        self.setLayout(
            column(
                self._slider_grid(),
                row(button("Reset", self.reset), reseed, self._save),
                self._metric_grid(),
                self.notes,
                None,
                margin=6,
            )
        )
        self.label.activated.connect(self._restart)
        workspace.case_loaded.connect(self._take_case)
        workspace.case_measured.connect(self._take_case)
        self._take_case()

    def reset(self) -> None:
        for size in self.sizes.values():
            with QSignalBlocker(size):
                size.box.setValue(0)
        self._restart()

    def save(self, path: Path) -> None:
        loaded, cohort, outcome = self._workspace.loaded, self._workspace.cohort, self._outcome
        if not (loaded and cohort and outcome and (mask := loaded.mask)):
            return
        value = self.label.currentData()

        def write(context: Context) -> str:
            protect_inputs(path, cohort)
            changed = mask.with_region(value, outcome.changed)
            formats.write_mask(changed, path, image=loaded.case.image_path)
            return f"Saved {path}"

        self._workspace.jobs.start(
            f"save {path}", "Saving the mask", write, self._workspace.news.emit
        )

    def _slider_grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setVerticalSpacing(2)
        grid.addWidget(label("Label"), 0, 0)
        grid.addWidget(self.label, 0, 1)
        for line, (name, size) in enumerate(self.sizes.items(), 1):
            grid.addWidget(label(_SLIDERS[name][0]), line, 0)
            grid.addWidget(size, line, 1)
            size.changed.connect(self._recompute)
        grid.setColumnStretch(1, 1)
        return grid

    def _metric_grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setVerticalSpacing(1)
        for line, (name, value) in enumerate(self.values.items()):
            field = self._fields[name]
            at = f" at {_TOLERANCE_MM:g} mm" if name == "surface_dice" else ""
            caption = label(field.label + at)
            caption.setToolTip(tip(field.description))
            value.setProperty("role", "link")
            value.setAccessibleName(field.label)
            grid.addWidget(caption, line, 0)
            grid.addWidget(value, line, 1)
        self.values["hausdorff_mm"].setToolTip("Go to where it occurs")
        self.values["hausdorff_mm"].setCursor(Qt.CursorShape.PointingHandCursor)
        grid.setColumnStretch(0, 1)
        return grid

    def _take_case(self) -> None:
        loaded = self._workspace.loaded
        mask = loaded.mask if loaded else None
        labels = (
            [(label_title(mask.labels, value), value) for value in mask.regions] if mask else []
        )
        fill_combo(self.label, labels, loaded.main_label if loaded else None)
        self.setEnabled(bool(labels))
        self._restart()

    def _restart(self) -> None:
        """Forget what was computed for another case or label."""
        self._workspace.jobs.drop("perturb")
        self._show(None)
        self._recompute()

    def _reseed(self) -> None:
        self._seed += 1
        self._recompute()

    def _recompute(self) -> None:
        loaded, jobs = self._workspace.loaded, self._workspace.jobs
        sizes = {name: size.box.value() for name, size in self.sizes.items()}
        if not (
            loaded and loaded.mask and loaded.grid and self.label.count() and any(sizes.values())
        ):
            jobs.drop("perturb")
            self._show(None)
            return
        original = loaded.mask.region(self.label.currentData())
        work = partial(_perturb, original, loaded.grid, sizes, self._seed)
        jobs.start(
            "perturb",
            "Changing the contour",
            work,
            self._show,
            cancelled=self.reset,
            interrupt=False,
        )

    def _show(self, outcome: _Outcome | None) -> None:
        self._outcome = outcome
        self._scene.show_changed(outcome.shown if outcome else None)
        self._save.setEnabled(outcome is not None)
        for name, value in self.values.items():
            field, score = self._fields[name], outcome.scores[name] if outcome else np.nan
            value.setText(f"{field.format(score)} {'' if np.isnan(score) else field.unit}".strip())
            value.setEnabled(name == "hausdorff_mm" and score > 0)
        hint = "Move a slider to score a changed contour against the original."
        self.notes.setText(" ".join(outcome.notes) if outcome else hint)

    def _show_hausdorff(self) -> None:
        if self._outcome and (ends := self._outcome.hausdorff_ends) is not None:
            self._scene.jump_to(ends[0], marker=ends)

    def _ask_where_to_save(self) -> None:
        if path := choose_mask_output(self, f"{self._scene.title}_perturbed"):
            self.save(path)


def _perturb(
    original: Region, shown_on: Grid, sizes: dict[str, float], seed: int, context: Context
) -> _Outcome:
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.matching import resample
    from kitsview.imaging.perturbation import Perturbation

    shift = (sizes["right"], sizes["anterior"], sizes["superior"])
    change = Perturbation(
        dilate=sizes["dilate"], erode=sizes["erode"], noise=sizes["noise"], shift=shift, seed=seed
    )
    changed, notes = change.apply(original)
    if change.noise:
        notes.append(f"Noise seed {seed}.")
    context.report(0.5)
    agreement = Agreement(original, changed, _TOLERANCE_MM)
    scores = {name: getattr(agreement, name) for name in _METRICS}
    return _Outcome(changed, resample(changed, shown_on), scores, agreement.hausdorff_ends, notes)
