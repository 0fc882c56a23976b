"""A set of voxels, held as runs along the first array axis."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.core.properties import cached_property
from kitsview.imaging.grid import Grid

Runs = NDArray[np.int64]
"""One row per run: (start, stop, j, k) covers array[start:stop, j, k]. Runs are sorted by k, j
and start, and those of one row never touch."""

Box = tuple[NDArray[np.int64], NDArray[np.int64]]
"""The lowest index along each axis, and one past the highest."""


@dataclass(frozen=True, eq=False)
class Region:
    grid: Grid
    runs: Runs

    @classmethod
    def empty(cls, grid: Grid) -> "Region":
        return cls(grid, np.empty((0, 4), np.int64))

    @cached_property
    def voxels(self) -> int:
        return int(self.runs[:, 1].sum() - self.runs[:, 0].sum())

    @cached_property
    def box(self) -> Box:
        if not self.voxels:
            return np.zeros(3, np.int64), np.zeros(3, np.int64)
        start, stop, j, k = self.runs.T
        return np.array([start.min(), j.min(), k[0]]), np.array(
            [stop.max(), j.max() + 1, k[-1] + 1]
        )

    def moved(self, offset: ArrayLike, grid: Grid | None = None) -> "Region":
        """Add whole voxels to every index, and drop what then lies outside the grid."""
        grid = grid or self.grid
        runs = self.runs + np.asarray(offset, np.int64)[[0, 0, 1, 2]]
        runs[:, :2] = runs[:, :2].clip(0, grid.shape[0])
        rows = runs[:, 2:]
        inside = (runs[:, 0] < runs[:, 1]) & ((rows >= 0) & (rows < grid.shape[1:])).all(axis=1)
        return Region(grid, runs[inside])

    def paint(self, array: NDArray[Any], value: int, low: ArrayLike = (0, 0, 0)) -> None:
        """Set these voxels in an array whose first voxel has the index `low`."""
        from kitsview.imaging.run_coding import paint_runs

        # Transposed, a single row has the layout of any other box, and needs no second compilation.
        paint_runs(self.runs - np.asarray(low)[[0, 0, 1, 2]], array.T, value)

    def section(self, axis: int, index: int) -> "Region":
        """The part that lies in one slice."""
        if axis == 2:
            first, end = (bisect_left(self.runs[:, 3], k) for k in (index, index + 1))
            return Region(self.grid, self.runs[first:end].copy())
        if axis == 1:
            return Region(self.grid, self.runs.compress(self.runs[:, 2] == index, axis=0))
        runs = self.runs.compress((self.runs[:, 0] <= index) & (index < self.runs[:, 1]), axis=0)
        runs[:, :2] = index, index + 1
        return Region(self.grid, runs)

    def contains(self, index: Sequence[int] | NDArray[np.int64]) -> bool:
        start, stop, j, _ = self.section(2, index[2]).runs.T
        return bool(((j == index[1]) & (start <= index[0]) & (index[0] < stop)).any())

    def nearest_voxel(self, position: ArrayLike) -> NDArray[np.int64]:
        """The index of the region's voxel that is closest to a point in RAS mm."""
        return self.nearest_run(position)[1]

    def nearest_run(self, position: ArrayLike) -> tuple[int, NDArray[np.int64]]:
        """Which run holds that voxel, and the voxel."""
        start, stop, j, k = self.runs.T
        along = np.clip(round(self.grid.to_index(position)[0]), start, stop - 1)
        candidates = np.column_stack([along, j, k])
        run = int(
            ((self.grid.to_world(candidates) - np.asarray(position)) ** 2).sum(axis=1).argmin()
        )
        return run, candidates[run]

    def cropped(self) -> NDArray[np.uint8]:
        """Ones and zeros over `box`."""
        low, high = self.box
        array = np.zeros(high - low, np.uint8, order="F")
        self.paint(array, 1, low)
        return array


def enclosing_box(*regions: Region) -> Box:
    boxes = [region.box for region in regions if region.voxels] or [regions[0].box]
    corners = np.array(boxes)
    return corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)
