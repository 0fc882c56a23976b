"""Sliders that change a contour, with its agreement to the original as they move."""

from functools import partial
from pathlib import Path
from typing import get_args

from PySide6.QtWidgets import QCheckBox, QWidget

from kitsview.cohort.inputs import protect_inputs
from kitsview.core.context import Context
from kitsview.gui.file_choosers import choose_mask_output
from kitsview.gui.panels.perturb_readout import IntervalTable, Scores
from kitsview.gui.panels.perturb_sliders import Sliders
from kitsview.gui.viewer.scene import Scene, label_title
from kitsview.gui.widgets import button, column, combo, fill_combo, having, label, row, tip
from kitsview.gui.workspace import Workspace
from kitsview.imaging import formats
from kitsview.imaging.perturbing.catalogue import Plane
from kitsview.imaging.value_map import ValueMap
from kitsview.study.perturbing import Changed, Intervals, Request, change, intervals, slice_at

_HINT = "Move a slider to score a changed contour against the original."


class PerturbPanel(QWidget):
    def __init__(self, workspace: Workspace, scene: Scene) -> None:
        super().__init__()
        self._workspace, self._scene = workspace, scene
        self._changed: Changed | None = None
        self._intervals: Intervals | None = None
        self._drawn: ValueMap | None = None
        self._on: tuple[Plane, int] | None = None
        self._ensemble_of: object = None
        self._seed = 0
        self.label = having(combo(), accessibleName="Label to change")
        planes = [(f"On the {plane} slice", plane) for plane in get_args(Plane)]
        self.plane = having(combo([("In 3D", None), *planes], 14), accessibleName="Where")
        self.plane.setToolTip(tip("Change and score the volume, or the slice at the crosshair"))
        self.sliders = Sliders()
        self.keep_out = _switch("Keep out of others", "It does not grow into another label")
        self.paint = _switch("Paint distances", "Colour the outline by how far it has moved")
        self.ensemble = button(
            "Ensemble", self._follow_ensemble, "Draw many plausible contours, and their intervals"
        )
        self.ensemble.setCheckable(True)
        self.ensemble.toggled.connect(
            lambda on: self.ensemble.setText("Hide" if on else "Ensemble")
        )
        self._save = button(
            "Save…", self._ask_where_to_save, "Write the changed mask to a new file"
        )
        reseed = button("Reseed", self._reseed, "Take another random pattern")
        buttons = button("Reset", self.reset), reseed, self.ensemble, self._save
        for own in buttons:  # at their usual width, four would not fit a small screen's dock
            own.setMinimumWidth(self.fontMetrics().horizontalAdvance(own.text()) + 20)
        self.intervals, self._scores = IntervalTable(), Scores(self._show_hausdorff)
        self.sizes, self.values = self.sliders.sizes, self._scores.values
        self.notes = label(role="muted", wrap=True)
        self.setLayout(
            column(
                row(self.label, self.plane),
                self.sliders,
                row(self.keep_out, self.paint),
                row(*buttons),
                self.intervals,
                self._scores,
                self.notes,
                None,
                margin=6,
            )
        )
        self.label.activated.connect(self._restart)
        for signal in (
            self.plane.activated,
            self.sliders.changed,
            self.keep_out.toggled,
            self.paint.toggled,
        ):
            signal.connect(self._recompute)
        scene.changed.connect(self._follow_crosshair)
        workspace.case_loaded.connect(self._take_case)
        workspace.case_measured.connect(self._take_case)
        self._take_case()

    def reset(self) -> None:
        self.sliders.zero()
        self.ensemble.setChecked(False)
        self._restart()

    def save(self, path: Path) -> None:
        loaded, cohort, changed = self._workspace.loaded, self._workspace.cohort, self._changed
        if not (loaded and cohort and changed):
            return

        def write(context: Context) -> str:
            protect_inputs(path, cohort)
            formats.write_mask(changed.whole_mask(), path, image=loaded.case.image_path)
            return f"Saved {path}"

        self._workspace.jobs.start(
            f"save {path}", "Saving the mask", write, self._workspace.news.emit
        )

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
        self._on = self._slice()
        self._show(_HINT)
        self._recompute()

    def _reseed(self) -> None:
        self._seed += 1
        self._recompute()

    def _slice(self) -> tuple[Plane, int] | None:
        loaded, plane = self._workspace.loaded, self.plane.currentData()
        if plane and loaded and loaded.mask and self._scene.grid:
            return slice_at(loaded.mask.grid, plane, self._scene.position)
        return None

    def _follow_crosshair(self) -> None:
        if self._on and self._slice() != self._on:
            self._recompute()

    def _request(self) -> Request | None:
        loaded, value = self._workspace.loaded, self.label.currentData()
        if not (loaded and loaded.mask and loaded.grid and value in loaded.mask.regions):
            return None
        sizes, keep_out = self.sliders.values(), self.keep_out.isChecked()
        paint = self.paint.isChecked()
        return Request(
            loaded.mask, value, loaded.grid, sizes, self._seed, keep_out, self._on, paint
        )

    def _recompute(self) -> None:
        self._on = self._slice()
        jobs, request = self._workspace.jobs, self._request()
        if request and any(request.sizes.values()):
            title, work = "Changing the contour", partial(change, request)
            jobs.start("perturb", title, work, self._show, cancelled=self.reset, interrupt=False)
        else:
            jobs.drop("perturb")
            self._show(_HINT)
        self._follow_ensemble()

    def _follow_ensemble(self) -> None:
        """It is drawn again only when something that it depends on has changed."""
        workspace, request = self._workspace, self._request()
        wanted = None
        if request and self.ensemble.isChecked():
            error = request.sizes["offset"], request.sizes["random"], request.keep_out
            wanted = request.mask, request.label, request.seed, *error
        if wanted == self._ensemble_of:
            return
        self._ensemble_of = wanted
        workspace.jobs.drop("ensemble")
        self._show_intervals(None)
        if wanted and request and workspace.cohort is not None and workspace.loaded:
            work = partial(intervals, workspace.cohort, workspace.loaded.case.id, request)
            title, stop = "Drawing contours", self._stop_ensemble
            workspace.jobs.start("ensemble", title, work, self._show_intervals, cancelled=stop)

    def _stop_ensemble(self) -> None:
        self.ensemble.setChecked(False)
        self._follow_ensemble()

    def _show(self, outcome: Changed | str) -> None:
        self._changed = changed = None if isinstance(outcome, str) else outcome
        self._scene.show_changed(changed.shown if changed else None)
        self._save.setEnabled(changed is not None)
        self._scores.show_scores(changed.scores if changed else {}, self._on is not None)
        self.notes.setText(outcome if isinstance(outcome, str) else " ".join(outcome.notes))
        self._draw()

    def _show_intervals(self, found: Intervals | None) -> None:
        self._intervals = found
        self.intervals.show_intervals(found)
        self._draw()

    def _draw(self) -> None:
        """An overlay that another panel has drawn since is replaced, but never cleared."""
        self._scores.setVisible(bool(self._changed or not self._intervals))
        wanted = self._changed.distances if self._changed else None
        wanted = self._intervals.probability if self._intervals else wanted
        if wanted is not self._drawn and (wanted or self._scene.value_map is self._drawn):
            self._scene.show_map(wanted)
        self._drawn = wanted

    def _show_hausdorff(self) -> None:
        if self._changed and (ends := self._changed.hausdorff_ends) is not None:
            self._scene.jump_to(ends[0], marker=ends)

    def _ask_where_to_save(self) -> None:
        if path := choose_mask_output(self, f"{self._scene.title}_perturbed"):
            self.save(path)


def _switch(text: str, hint: str) -> QCheckBox:
    return having(QCheckBox(text), toolTip=tip(hint))
