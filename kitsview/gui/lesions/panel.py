"""The open case's lesions, what the mask checks found in it, and its area profile."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import count_of, format_number
from kitsview.core.context import Context
from kitsview.gui.lesions.profile_plot import ProfilePlot
from kitsview.gui.viewer.scene import Scene, label_color
from kitsview.gui.widgets import column, label, swatch, tip
from kitsview.gui.workspace import Workspace
from kitsview.imaging.label_roles import without_body
from kitsview.imaging.mask import Mask
from kitsview.study.loading import LoadedCase

if TYPE_CHECKING:
    from kitsview.imaging.lesions import AreaProfile, Lesion
    from kitsview.imaging.mask_checks import Finding

_LANE = "lesions"
_AXES_HINT = (
    "The longest distance between voxel centres on any axial slice, × the width across it on that "
    "slice. Contact is the part of the lesion's surface that faces the kidney."
)


@dataclass(frozen=True)
class Reading:
    lesions: "list[Lesion]"
    findings: "list[Finding]"
    profiles: "dict[int, AreaProfile]"


class LesionsPanel(QWidget):
    def __init__(self, workspace: Workspace, scene: Scene) -> None:
        super().__init__()
        self._workspace, self._scene = workspace, scene
        self.reading = Reading([], [], {})
        self._stale = False
        self.status = label("No case is open.", "muted", wrap=True)
        self.entries = QListWidget()
        self.entries.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.entries.setWordWrap(True)
        self.entries.setSpacing(1)
        self.entries.setAccessibleName("Lesions and findings")
        self.entries.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.entries.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.entries.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.entries.setMinimumHeight(50)
        self.profile = ProfilePlot(scene)
        layout = column(self.status, self.entries, self.profile, margin=6)
        layout.setStretch(1, 1)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.entries.itemClicked.connect(self._jump)
        self.entries.itemActivated.connect(self._jump)
        workspace.case_loaded.connect(self._take_case)
        workspace.case_measured.connect(self._refresh)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Only a panel that can be seen is painted; a tab behind another counts as visible."""
        if self._stale:
            self._refresh()

    def _take_case(self) -> None:
        self._workspace.jobs.drop(_LANE)
        loaded = self._workspace.loaded
        self._show(Reading([], [], {}))
        absent = "This case has no mask." if loaded else "No case is open."
        self.status.setText("Measuring…" if loaded and loaded.mask else absent)
        self._refresh()

    def _refresh(self) -> None:
        loaded, cohort = self._workspace.loaded, self._workspace.cohort
        self._stale = self.visibleRegion().isEmpty()
        if not self._stale and loaded and loaded.mask and cohort is not None:
            work = partial(_read, loaded, loaded.mask, cohort)
            self._workspace.jobs.start(_LANE, "", work, self._show, failed=self._fail)

    def _fail(self, error: Exception) -> None:
        self.status.setText("The lesions could not be measured.")
        self._workspace.problem.emit(error)

    def _show(self, reading: Reading) -> None:
        self.reading, loaded = reading, self._workspace.loaded
        self.entries.clear()
        self.profile.show_profiles(reading.profiles)
        if not loaded or not loaded.mask:
            return
        names = loaded.mask.labels
        total = sum(row["components"] for row in loaded.labels if _is_listed(row["label"], reading))
        for lesion in reading.lesions:
            text = _describe(lesion, names[lesion.label].title, loaded.unit)
            item = QListWidgetItem(swatch(label_color(names, lesion.label)), text, self.entries)
            item.setToolTip(tip(_AXES_HINT))
        for finding in reading.findings:
            item = QListWidgetItem(f"⚠ {finding.detail}", self.entries)
            item.setToolTip(tip(f"A mask check's finding, of severity {finding.severity} in 100."))
        listed = f", the largest {len(reading.lesions)} listed" * (total > len(reading.lesions))
        findings = count_of(len(reading.findings), "finding") if reading.findings else "passed"
        self.status.setText(f"{count_of(total, 'lesion')}{listed}. Mask checks: {findings}.")

    def _jump(self, item: QListWidgetItem) -> None:
        row, lesions = self.entries.row(item), self.reading.lesions
        if row < len(lesions):
            self._scene.label_picked.emit(lesions[row].label)
            self._scene.jump_to(lesions[row].ends.mean(axis=0), lesions[row].ends)
        elif position := self.reading.findings[row - len(lesions)].position:
            self._scene.jump_to(position)


def _is_listed(value: int, reading: Reading) -> bool:
    return any(lesion.label == value for lesion in reading.lesions)


def _describe(lesion: "Lesion", name: str, unit: str) -> str:
    volume = format_number(lesion.volume_cm3, 3 if lesion.volume_cm3 < 0.1 else 2)
    side = f", {'both sides' if lesion.side == 'both' else lesion.side}" if lesion.side else ""
    lines = [
        f"{name}{', part' * name[-1:].isdigit()} {lesion.rank}{side}: {volume} cm³",
        f"Axial {lesion.long_axis_mm:.1f} × {lesion.short_axis_mm:.1f} mm",
    ]
    if lesion.mean_hu is not None:
        lines[1] += f", mean {lesion.mean_hu:z.0f} HU" if unit else f", mean {lesion.mean_hu:z.4g}"
    if lesion.kidney_distance_mm:
        lines.append(f"{lesion.kidney_distance_mm:.1f} mm from the kidney, no contact")
    elif lesion.kidney_contact_cm2 is not None:
        lines.append(f"Touches the kidney over {lesion.kidney_contact_cm2:.2f} cm²")
    return "\n".join(lines)


def _read(loaded: LoadedCase, mask: Mask, cohort: Cohort, context: Context) -> Reading:
    from kitsview.analyses.contour.check_masks import Params, recorded_sizes
    from kitsview.imaging.lesions import area_profile, measure_lesions
    from kitsview.imaging.mask_checks import check_mask

    shown = loaded.shown_mask or mask
    return Reading(
        measure_lesions(mask, loaded.image, context.report),
        check_mask(mask, recorded_sizes(cohort, Params(), context).get(loaded.case.id)),
        {value: area_profile(region) for value, region in without_body(shown).regions.items()},
    )
