"""Numbers or classes on a box of voxels, for the viewer to draw in colour."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from kitsview.core.figure_style import DIVERGING, SEQUENTIAL, shades
from kitsview.imaging.grid import Grid
from kitsview.imaging.matching import box_on
from kitsview.imaging.region import Region, enclosing_box
from kitsview.imaging.volume import Volume

_OUTSIDE = np.float32("nan")


@dataclass(frozen=True, eq=False)
class ValueMap:
    title: str
    volume: Volume
    """Floats on a box of the mask's grid. NaN is clear."""
    limits: tuple[float, float]
    diverging: bool = False
    classes: Mapping[str, str] = field(default_factory=dict)
    """Names and colours of the values 0, 1 and so on, in place of a scale."""
    surface: Region | None = None
    """The region on whose border the values lie, which the 3D view then paints."""
    focus: NDArray[np.float64] | None = None
    """Where to look first, in RAS mm."""
    faint: bool = False
    """Pale and under the outlines, for classes that fill whole structures."""
    rim: bool = False
    """The values lie along a contour, so they are drawn over its outline."""

    @classmethod
    def of_regions(cls, title: str, parts: Mapping[str, tuple[Region, str]]) -> "ValueMap":
        """Each name's region in its colour. A later one covers an earlier."""
        regions = [region for region, _ in parts.values()]
        low, high = enclosing_box(*regions)
        box = regions[0].grid.box(low, np.maximum(high, low + 1))
        numbers = np.zeros(box.shape, np.uint8, order="F")
        for number, region in enumerate(regions, 1):
            region.paint(numbers, number, low)
        values = np.where(numbers, numbers - np.float32(1), _OUTSIDE)
        classes = {name: color for name, (_, color) in parts.items()}
        return cls(title, Volume(values, box.affine), (0, len(parts) - 1), classes=classes)

    @property
    def anchors(self) -> Sequence[str]:
        return [*self.classes.values()] or (DIVERGING if self.diverging else SEQUENTIAL)

    def fractions(self, values: NDArray[np.floating]) -> NDArray[np.floating]:
        low, high = self.limits
        return np.clip((values - low) / (high - low or 1), 0, 1)

    def colors_near(self, positions: NDArray[np.floating]) -> NDArray[np.uint8]:
        """RGB of the nearest voxel that has a value, for points in RAS mm."""
        from scipy.spatial import KDTree

        known = np.argwhere(np.isfinite(self.volume.array))
        tree = KDTree(self.volume.grid.to_world(known), balanced_tree=False, compact_nodes=False)
        values = self.volume.array[tuple(known[tree.query(positions)[1]].T)]
        return shades(self.anchors, self.fractions(values))

    def on_lattice(self, grid: Grid) -> "ValueMap":
        """Resampled, if its voxels are not those of `grid`, as when a mask is not its image's."""
        own = self.volume.grid
        target = grid.box(
            *_at_least_one(*box_on(grid, own, (np.zeros(3, int), np.array(own.shape))))
        )
        if target.same_as(own):
            return self
        from scipy.ndimage import affine_transform

        to_source = np.linalg.solve(own.affine, target.affine)
        to_source[3] = (0, 0, 0, 1)
        values = affine_transform(
            self.volume.array,
            to_source,
            0,
            target.shape,
            order=0,
            mode="grid-constant",
            cval=np.nan,
        )
        return replace(self, volume=Volume(values, target.affine))


Overlays = Mapping[str, Callable[[], ValueMap]]
"""A result's `artefacts["overlays"]`: for each case, what to draw once it is open."""


def _at_least_one(
    low: NDArray[np.int64], high: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return low, np.maximum(high, low + 1)
