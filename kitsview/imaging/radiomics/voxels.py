"""Between a region's runs and arrays. Kernels see only int16 or float64, first axis fastest."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Box, Region, Runs

Flat = tuple[NDArray[Any], int, int]
"""An array's memory, and the steps in it along the second and third axes."""


def cut(array: NDArray[Any], box: Box) -> NDArray[Any]:
    """A box of an image, which is copied only if the kernels cannot read it where it is."""
    view = array[tuple(map(slice, *box))]
    if not np.can_cast(view.dtype, np.int16) and _as_int16(view[::8, ::8, ::8]) is not None:
        view = whole if (whole := _as_int16(view)) is not None else view
    kind = np.dtype(np.int16 if np.can_cast(view.dtype, np.int16) else np.float64)
    size, steps = kind.itemsize, view.strides
    readable = view.dtype == kind and view.flags.aligned and steps[0] == size and min(steps) > 0
    return view if readable else np.array(view, kind, order="F")


def _as_int16(array: NDArray[Any]) -> NDArray[np.int16] | None:
    """None if that loses anything. Whole HU often come as floats, on which every step is slower."""
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int16)
    return whole if np.array_equal(whole, array) else None


def flat(array: NDArray[Any]) -> Flat:
    """Of what `cut` gives. It is always read-only, so that one compiled signature serves."""
    _, row, slab = (step // array.itemsize for step in array.strides)
    size = array.shape[0] + (array.shape[1] - 1) * row + (array.shape[2] - 1) * slab
    return as_strided(array, (size,), (array.itemsize,), writeable=False), row, slab


def values_in(array: NDArray[Any], region: Region) -> NDArray[Any]:
    """In the order of the runs."""
    values = np.empty(region.voxels, array.dtype)
    _gather(*flat(array), region.runs, values)
    return values


def painted(region: Region) -> NDArray[np.bool_]:
    array = np.zeros(region.grid.shape, np.uint8, order="F")
    region.paint(array, 1)
    return array.view(bool)


def region_of(mask: NDArray[np.bool_], grid: Grid | None = None) -> Region:
    rows = np.zeros((*mask.shape[:0:-1], mask.shape[0] + 2), bool)
    rows[:, :, 1:-1] = mask.T
    cells = rows.ravel()
    row, ends = np.divmod((cells[1:] != cells[:-1]).nonzero()[0], rows.shape[2])
    k, j = np.divmod(row[::2], rows.shape[1])
    runs = np.column_stack([ends[::2], ends[1::2], j, k])
    return Region(grid or Grid(mask.shape, np.eye(4)), runs)


def shifted(region: Region, offset: NDArray[np.int64], grid: Grid) -> Region:
    """Like `Region.moved`, but quicker, since the region must fit the grid."""
    return Region(grid, region.runs + offset[[0, 0, 1, 2]])


def subset(region: Region, keep: NDArray[np.bool_]) -> Region:
    """The voxels to keep, which are given in the order of the runs."""
    lengths = region.runs[:, 1] - region.runs[:, 0]
    begins = lengths.cumsum() - lengths
    breaks = np.ones(len(keep), bool)
    breaks[1:] = keep[1:] != keep[:-1]
    breaks[begins] = True
    starts = breaks.nonzero()[0]
    kept = keep[starts]
    starts, stops = starts[kept], np.append(starts[1:], len(keep))[kept]
    run = begins.searchsorted(starts, "right") - 1
    runs = region.runs[run]
    runs[:, 0] += starts - begins[run]
    runs[:, 1] = runs[:, 0] + stops - starts
    return Region(region.grid, runs)


@kernel
def _gather(memory: NDArray[Any], row: int, slab: int, runs: Runs, values: NDArray[Any]) -> None:
    voxel = np.uint64(0)
    for n in range(len(runs)):
        start = np.uint64(runs[n, 0] + runs[n, 2] * row + runs[n, 3] * slab)
        length = np.uint64(runs[n, 1] - runs[n, 0])
        for i in range(length):
            values[voxel + i] = memory[start + i]
        voxel += length
