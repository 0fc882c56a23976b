"""Grey levels laid out so that a run of voxels finds its neighbours with no test of bounds."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.radiomics.preparation import Prepared
from kitsview.imaging.radiomics.voxels import region_of, values_in
from kitsview.imaging.region import Region, Runs

Indices = NDArray[np.int64]

OVERRUN = 16
"""Loops may go on to a multiple of this, which lets them do whole vectors only."""


@dataclass(frozen=True, eq=False)
class Levels:
    """The runs of the morphological mask, in a volume or in one slice."""

    cells: NDArray[np.uint16] = field(repr=False)
    """Row after row, each just long enough to flank its neighbours. 0 is no grey level."""
    near: Indices = field(repr=False)
    """For each run, the cell beside its first voxel in row 3·dk + dj + 4. Row 4 is its own."""
    lengths: Indices = field(repr=False)
    shift: int
    """Add this to a cell to get its grey level."""
    top: int
    """The highest cell."""
    longest: int
    """No straight line in the mask has more voxels."""
    flat: bool = False

    @classmethod
    def of_volume(cls, prepared: Prepared) -> "Levels":
        values = prepared.values
        lowest, highest = prepared.distribution.values[[0, -1]]
        if values.dtype == np.int16:
            first, table = int(lowest), prepared.bins.levels(np.arange(lowest, highest + 1))
        else:
            values = prepared.bins.levels(values).astype(np.int16)
            first, table = int(values.min()), np.arange(values.min(), values.max() + 1)
        return cls._laid(
            prepared.morphological_region, prepared.intensity_region, values, first, table
        )

    @classmethod
    def of_slices(cls, prepared: Prepared) -> list["Levels"]:
        """The axial slices that hold a grey level."""
        axial = prepared.grid.anatomical_axes[2]
        levels = np.asfortranarray(np.moveaxis(prepared.levels, axial, 2)).view(np.int16)
        shape = region_of(np.moveaxis(prepared.morphological_mask, axial, 2))
        kept = region_of(levels > 0)
        values = values_in(levels, kept)
        table = np.arange(values.min(), values.max() + 1)
        whole = cls._laid(shape, kept, values, int(table[0]), table)
        slices = np.unique(kept.runs[:, 3])
        bounds = shape.runs[:, 3].searchsorted([slices, slices + 1]).T
        return [
            replace(whole, near=whole.near[a:b], lengths=whole.lengths[a:b], flat=True)
            for a, b in bounds
        ]

    @classmethod
    def _laid(
        cls, shape: Region, kept: Region, values: NDArray[Any], first: int, table: Indices
    ) -> "Levels":
        """`table` has the grey level of each value from `first` up."""
        low, high = shape.box
        _, width, depth = (high - low + 2).tolist()
        origins = np.full((depth, width), high[0])
        near = np.empty((len(shape.runs), 9), np.int64)
        size = _place_rows(shape.runs, low, origins, np.zeros_like(origins), near)
        cells = np.zeros(size + 2 * OVERRUN, np.uint16)
        shift = int(table[0]) - 1
        _fill(kept.runs, low, origins, values, first, (table - shift).astype(np.uint16), cells)
        lengths = shape.runs[:, 1] - shape.runs[:, 0]
        return cls(cells, near, lengths, shift, int(table[-1]) - shift, int((high - low).max()))


@kernel
def _place_rows(runs: Runs, low: Indices, origins: Indices, stops: Indices, near: Indices) -> int:
    """Find each row's span, and leave in `origins` the cell that its index 0 would have."""
    for n in range(len(runs)):
        for row in range(9):
            k, j = runs[n, 3] - low[2] + row // 3, runs[n, 2] - low[1] + row % 3
            origins[k, j] = min(origins[k, j], runs[n, 0] - 1)
            stops[k, j] = max(stops[k, j], runs[n, 1] + 1)
    size = 0
    for k in range(origins.shape[0]):
        for j in range(origins.shape[1]):
            start = origins[k, j]
            origins[k, j] = size - start
            size += max(stops[k, j] - start, 0)
    for n in range(len(runs)):
        for row in range(9):
            k, j = runs[n, 3] - low[2] + row // 3, runs[n, 2] - low[1] + row % 3
            near[n, row] = origins[k, j] + runs[n, 0]
    return size


@kernel
def _fill(
    runs: Runs,
    low: Indices,
    origins: Indices,
    values: NDArray[np.int16],
    first: int,
    table: NDArray[np.uint16],
    cells: NDArray[np.uint16],
) -> None:
    voxel = 0
    for n in range(len(runs)):
        origin = origins[runs[n, 3] - low[2] + 1, runs[n, 2] - low[1] + 1]
        for cell in range(origin + runs[n, 0], origin + runs[n, 1]):
            cells[np.uint64(cell)] = table[np.uint64(values[np.uint64(voxel)] - first)]
            voxel += 1
