"""What the views draw: one case with its crosshair, and the look that carries over cases."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QObject, Signal

from kitsview.gui.theme import THEMES
from kitsview.gui.viewer.tool import Tool
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Region
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume
from kitsview.study.loading import LoadedCase

if TYPE_CHECKING:
    from kitsview.gui.viewer.looking_tools import Ruler

WINDOW_PRESETS = {
    "Abdomen": (350.0, 40.0),
    "Kidney": (500.0, 100.0),
    "Soft tissue": (440.0, 40.0),
    "KiTS": (1024.0, 0.0),
    "Bone": (1000.0, 400.0),
    "Lung": (1400.0, -500.0),
}
"""Width and level in HU."""
CHANGED_COLOR = "#ff5cd6"


@dataclass(frozen=True)
class Look:
    width: float = WINDOW_PRESETS["Kidney"][0]
    level: float = WINDOW_PRESETS["Kidney"][1]
    masks: bool = True
    style: Literal["both", "fill", "outline"] = "both"
    opacity: float = 0.25
    hidden: frozenset[int] = frozenset()
    crosshair: bool = True
    smooth: bool = True
    slab_mm: int = 0
    """The thickness of a maximum-intensity projection."""


class Display(QObject):
    """Holds the Look and the tool that all views share."""

    changed = Signal()
    tool_changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.look = Look()
        self.tool = self.crosshair_tool = Tool()

    def use_tool(self, tool: Tool) -> None:
        if tool is not self.tool:
            previous, self.tool = self.tool, tool
            previous.put_down()
            self.tool_changed.emit()

    def set(self, **changes: Any) -> None:
        if (look := replace(self.look, **changes)) != self.look:
            self.look = look
            self.changed.emit()


class Scene(QObject):
    replaced = Signal()
    """Another case is on show."""
    changed = Signal()
    jumped = Signal()
    """The crosshair went somewhere that a view may have to pan to."""
    label_picked = Signal(int)
    """In a list of the case's labels or lesions."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.title = ""
        self.grid: Grid | None = None
        self.image: Volume | None = None
        self.mask: Mask | None = None
        self.cursor = np.zeros(3, np.int64)
        self.changed_region: Region | None = None
        """A perturbed contour, drawn over the original."""
        self.sketch: dict[str, Region] = {}
        """By colour, what a tool has drawn that is not yet part of the mask."""
        self.marker: NDArray[np.float64] | None = None
        """The two ends of a distance, in RAS mm."""
        self.value_map: ValueMap | None = None
        self.measurements: list[Ruler] = []
        self.prepared: dict[Any, Any] = {}
        self.provisional = False
        self.main_label: int | None = None
        self.unit = ""
        self.phase = ""
        """Named while the image is not the one that the mask was drawn on."""

    @property
    def position(self) -> NDArray[np.float64]:
        """Of the crosshair, in RAS mm."""
        assert self.grid
        return self.grid.to_world(self.cursor)

    def show(self, loaded: LoadedCase | None) -> None:
        self.title = loaded.case.id if loaded else ""
        self.grid = loaded.grid if loaded else None
        self.image = loaded.image if loaded else None
        self.mask = loaded.shown_mask if loaded else None
        self.changed_region = self.marker = self.value_map = None
        self.provisional, self.sketch = False, {}
        self.prepared = loaded.prepared if loaded else {}
        self.main_label = loaded.main_label if loaded else None
        self.unit, self.phase, self.measurements = loaded.unit if loaded else "", "", []
        if loaded and self.grid:
            self.cursor = self.clipped(self.grid.to_index(loaded.focus))
        self.replaced.emit()
        self.changed.emit()

    def show_phase(self, name: str, image: Volume) -> None:
        self.phase, self.image = name, image
        self.changed.emit()

    def clear_measurements(self) -> None:
        self.measurements, self.marker = [], None
        self.changed.emit()

    def show_mask(self, mask: Mask | None, provisional: bool = False) -> None:
        """The same case with another mask, as after an edit, or provisionally during a stroke."""
        self.mask, self.provisional = mask, provisional
        self.changed.emit()

    def show_map(self, value_map: ValueMap | None) -> None:
        self.value_map = value_map
        self.changed.emit()

    def show_sketch(self, sketch: dict[str, Region]) -> None:
        if sketch != self.sketch:
            self.sketch = sketch
            self.changed.emit()

    def show_changed(self, region: Region | None) -> None:
        if region is not self.changed_region or self.marker is not None:
            self.changed_region, self.marker = region, None
            self.changed.emit()

    def move_cursor(self, index: ArrayLike) -> None:
        if self.grid and not np.array_equal(cursor := self.clipped(index), self.cursor):
            self.cursor = cursor
            self.changed.emit()

    def jump_to(self, position: ArrayLike, marker: NDArray[np.float64] | None = None) -> None:
        """Put the crosshair on a point in RAS mm, and bring it into view."""
        if self.grid:
            self.marker = marker
            self.cursor = self.clipped(self.grid.to_index(position))
            self.changed.emit()
            self.jumped.emit()

    def clipped(self, index: ArrayLike) -> NDArray[np.int64]:
        assert self.grid
        return np.rint(np.clip(index, 0, np.subtract(self.grid.shape, 1))).astype(np.int64)

    def readout(self, index: NDArray[np.int64]) -> str:
        """Position, value and label of a voxel."""
        if not self.grid:
            return ""
        position = zip("RAS", self.grid.to_world(index), strict=True)
        parts = [
            "  ".join(f"{axis} {mm:z.1f}" for axis, mm in position) + " mm",
            f"voxel {', '.join(map(str, index))}",
        ]
        if self.image:
            parts.append(f"{self.image.array[tuple(index)]:z.5g} {self.unit}".strip())
        if mask := self.mask:
            inside = [value for value, region in mask.regions.items() if region.contains(index)]
            parts.append(", ".join(label_title(mask.labels, n) for n in inside) or "No label")
        return "   ·   ".join(parts)


def label_color(labels: LabelSet, value: int) -> str:
    return labels[value].color or THEMES["dark"].color(value - 1)


def label_title(labels: LabelSet, value: int) -> str:
    title = labels[value].title
    return f"{title} ({value})" if value in labels.labels else title
