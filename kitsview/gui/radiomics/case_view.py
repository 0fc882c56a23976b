"""The open case's radiomics, which follow its mask and the Perturb sliders."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QSplitter,
    QStackedWidget,
    QWidget,
)

from kitsview.core.columns import Dictionary
from kitsview.core.context import Context
from kitsview.gui.preloading import preload
from kitsview.gui.radiomics.feature_list import FeatureList
from kitsview.gui.radiomics.preset_choice import PresetChoice
from kitsview.gui.viewer.scene import Scene, label_title
from kitsview.gui.widgets import column, combo, fill_combo, holding, label, row
from kitsview.gui.workspace import Workspace
from kitsview.imaging.mask import Mask
from kitsview.imaging.radiomics.preset import Preset
from kitsview.imaging.radiomics.texture_map import MAPS, colour_limits, texture_map
from kitsview.imaging.region import Region
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume

if TYPE_CHECKING:
    from kitsview.gui.radiomics.plots import TexturePlots
    from kitsview.imaging.radiomics.inspection import Inspection

_OWN, _CHANGED, _MAP = "radiomics", "changed radiomics", "texture map"


@dataclass(frozen=True)
class _Subject:
    """Volumes and masks compare by identity, so any edit makes another subject."""

    image: Volume | None
    mask: Mask
    label: int
    preset: Preset
    unit: str


class CaseView(QWidget):
    def __init__(
        self, workspace: Workspace, scene: Scene, perturbed_label: Callable[[], int | None]
    ) -> None:
        super().__init__()
        self._workspace, self._scene, self._perturbed_label = workspace, scene, perturbed_label
        self._watched = False
        self._subject: _Subject | None = None
        self._changed_region: Region | None = None
        self._own: tuple[Inspection, Dictionary] | None = None
        self._changed: Inspection | None = None
        self._mapped: object = None
        self.label, self.presets = combo(), PresetChoice()
        self.map = combo(
            [("No map", None), *((entry.label, name) for name, entry in MAPS.items())], 9
        )
        self.radius = QDoubleSpinBox(suffix=" mm", decimals=0, minimum=1, maximum=20, value=3)
        self.radius.setKeyboardTracking(False)
        self.radius.setToolTip("How far the map’s window reaches from each voxel")
        self.radius.setAccessibleName("Radius of the map’s window")
        self.notes, self.message = label(role="muted", wrap=True), label(role="muted", wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.features = FeatureList()
        self.plots: TexturePlots | None = None
        self._lay_out()

        for signal in (self.label.activated, self.presets.changed, self.map.activated):
            signal.connect(self._refresh)
        self.radius.valueChanged.connect(self._refresh)
        workspace.case_loaded.connect(self._take_case)
        workspace.case_measured.connect(self._take_mask)
        scene.changed.connect(self._follow_perturbation)
        self._take_case()

    def set_watched(self, watched: bool) -> None:
        self._watched = watched
        self._refresh()

    def _lay_out(self) -> None:
        self.label.setAccessibleName("Label to describe")
        self.map.setAccessibleName("Texture map")
        controls = row(self.label, self.presets, self.map, self.radius, self.features.search)
        controls.setStretch(4, 1)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.message)
        self._pages.addWidget(self.features)
        right = column(controls, self._pages, self.notes)
        right.setStretch(1, 1)
        for widget in (self._pages, self.features.search):  # so that they force no dock larger
            widget.setMinimumSize(40, 20)
        self._sides = QSplitter(childrenCollapsible=False)
        self._sides.addWidget(holding(right))
        self.setLayout(row(self._sides))

    def _take_case(self) -> None:
        self._own = self._mapped = None
        self.label.clear()
        self._take_mask()

    def _take_mask(self) -> None:
        loaded = self._workspace.loaded
        mask = loaded.shown_mask if loaded else None
        labels = [(label_title(mask.labels, n), n) for n in mask.regions] if mask else []
        chosen = self.label.currentData() or (loaded.main_label if loaded else None)
        fill_combo(self.label, labels, chosen)
        self.label.setEnabled(bool(labels))
        for widget in (self.map, self.radius):
            widget.setEnabled(bool(labels and loaded and loaded.image))
        self._refresh()

    def _refresh(self) -> None:
        loaded, subject, jobs = self._workspace.loaded, None, self._workspace.jobs
        if loaded and loaded.shown_mask and (value := self.label.currentData()):
            subject = _Subject(
                loaded.image, loaded.shown_mask, value, self.presets.preset, loaded.unit
            )
        self._refresh_map(subject)
        before, self._subject = self._subject, subject if self._watched else None
        if self._subject != before or not subject:
            jobs.drop(_OWN)
            jobs.drop(_CHANGED)
            self._changed = self._changed_region = None
            # After an edit, the old numbers stay for the moment that the new ones take.
            edited = subject and before and (before.label, before.preset) == (value, subject.preset)
            if not (edited and self._own):
                self._say("Computing…" if subject else "Open a case that has a mask.")
            if own := self._subject:
                work = partial(_inspect, own, own.mask.region(own.label))
                cancelled = partial(self._say, "Cancelled. Choose the label again to go on.", True)
                jobs.start(
                    _OWN, "Radiomics", work, self._take_own, failed=self._fail, cancelled=cancelled
                )
        self._follow_perturbation()

    def _follow_perturbation(self) -> None:
        region, subject = self._scene.changed_region, self._subject
        if not subject or region is self._changed_region:
            return
        self._changed_region = region
        if region is None or self._perturbed_label() != subject.label:
            self._workspace.jobs.drop(_CHANGED)
            self._take_changed(None)
        else:
            work = partial(_inspect, subject, region)
            self._workspace.jobs.start(_CHANGED, "", work, self._take_changed, interrupt=False)

    def _refresh_map(self, subject: _Subject | None) -> None:
        name = self.map.currentData()
        wanted = (
            (subject, name, self.radius.value()) if name and subject and subject.image else None
        )
        if wanted == self._mapped and wanted:
            return
        self._workspace.jobs.drop(_MAP)
        if self._mapped:
            self._scene.show_map(None)
        self._mapped = wanted
        if wanted:
            self._workspace.jobs.start(
                _MAP,
                "Mapping texture",
                partial(_map, *wanted),
                self._scene.show_map,
                cancelled=self._forget_map,
            )

    def _forget_map(self) -> None:
        self._mapped = None
        self.map.setCurrentIndex(0)

    def _take_own(self, outcome: "tuple[Inspection, Dictionary]") -> None:
        self._own = outcome
        self._draw()

    def _take_changed(self, outcome: "tuple[Inspection, Dictionary] | None") -> None:
        self._changed = outcome[0] if outcome else None
        self._draw()

    def _draw(self) -> None:
        if not (self._own and (subject := self._subject)):
            return
        (own, entries), changed = self._own, self._changed
        if self.plots is None:
            from kitsview.gui.radiomics.plots import TexturePlots

            self.plots = TexturePlots()
            self._sides.addWidget(self.plots)
            self._sides.setSizes([6000, 4200])
        self.plots.setVisible(len(own.histogram) > 0)
        if len(own.histogram):
            self.plots.draw(own, changed, _scale_of(subject))
        self.features.show_values(entries, own.values, changed.values if changed else None)
        notes = list(own.notes)
        if subject.image is None:
            notes.insert(0, "There is no image, so only the mask is measured.")
        if self._changed_region and not changed and self._perturbed_label() != subject.label:
            notes.insert(0, "Perturb is changing another label.")
        self.notes.setText(" ".join(notes))
        self.notes.setVisible(bool(notes))
        self._pages.setCurrentWidget(self.features)

    def _fail(self, error: Exception) -> None:
        self._say("These settings give no features for this label.")
        self._workspace.problem.emit(error)

    def _say(self, text: str, forget: bool = False) -> None:
        self._own, self._subject = None, None if forget else self._subject
        self.notes.hide()
        self.message.setText(text)
        self._pages.setCurrentWidget(self.message)


def _scale_of(subject: _Subject) -> str:
    if subject.preset.settings.filter:
        return "Filter response"
    return f"Intensity ({subject.unit})" if subject.unit else "Intensity"


def _inspect(
    subject: _Subject, region: Region, context: Context
) -> "tuple[Inspection, Dictionary]":
    from kitsview.cohort.feature_tables import describe_features
    from kitsview.imaging.radiomics.inspection import inspect

    found = inspect(
        subject.image, subject.mask, subject.label, region, subject.preset, context.report
    )
    preload("kitsview.gui.radiomics.plots", context)
    return found, describe_features(found.values, subject.preset)


def _map(subject: _Subject, name: str, radius_mm: float, context: Context) -> ValueMap:
    assert subject.image
    region, settings = subject.mask.region(subject.label), subject.preset.settings
    volume = texture_map(subject.image, region, settings, name, radius_mm, context.report)
    entry = replace(MAPS[name], unit=MAPS[name].unit.replace("HU", subject.unit))
    return ValueMap(entry.title, volume, colour_limits(volume.array))
