"""Axial planes of a set size in millimetres, whatever the order and spacing of an image's axes.

They are slices × rows × columns, running towards the head, the back and the patient's left. An
oblique scan keeps its own tilt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Box, Region

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Planes:
    grid: Grid
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    centre: NDArray[np.float64]
    """As an index of the grid."""

    @classmethod
    def covering(cls, grid: Grid, spacing: tuple[float, ...]) -> "Planes":
        counts = np.rint(lengths_of(grid, grid.shape) / spacing).clip(1).astype(int)
        return cls(grid, tuple(counts.tolist()), spacing, (np.array(grid.shape) - 1) / 2)

    def sample(self, array: NDArray[Any], outside: float, low: ArrayLike = (0, 0, 0)) -> Floats:
        """Of an array whose first voxel has the index `low`. Finer voxels are averaged."""
        weights, inside = [], []
        for axis, (first, size) in enumerate(zip(np.asarray(low), self.grid.shape, strict=True)):
            places, step = self._places(axis)
            within = np.abs(places - (size - 1) / 2) <= size / 2
            own = _tents(places, size, max(abs(step), 1)) * within[:, None]
            weights.append(own[:, first : first + array.shape[axis]])
            inside.append(within)
        sampled = _resampled(array, weights, outside)
        for axis, within in enumerate(inside):
            np.moveaxis(sampled, axis, 0)[~within] = outside
        return np.ascontiguousarray(sampled.transpose(_axes(self.grid)))

    def share_of(self, region: Region) -> Floats:
        """How much of each pixel lies in a region of the grid, which is not empty."""
        return self.sample(region.cropped(), 0, region.box[0])

    def restore(self, values: Floats, box: Box) -> Floats:
        """Values on these planes, interpolated at the voxels of a box of the grid."""
        weights = []
        for axis, (low, high) in enumerate(zip(*box, strict=True)):
            places, step = self._places(axis)
            weights.append(_tents((np.arange(low, high) - places[0]) / step, len(places), 1))
        return _resampled(values.transpose(np.argsort(_axes(self.grid))), weights, 0)

    def box_of(self, chosen: NDArray[np.bool_]) -> Box:
        """The voxels that the chosen pixels, of which there are some, can reach in `restore`."""
        low, high = [], []
        for axis, size in enumerate(self.grid.shape):
            own = _axes(self.grid).index(axis)
            places, step = self._places(axis)
            used = places[chosen.any(axis=tuple({0, 1, 2} - {own}))]
            low.append(np.clip(np.floor(used.min() - abs(step)), 0, size - 1))
            high.append(np.clip(np.ceil(used.max() + abs(step)) + 1, 1, size))
        return np.array(low, np.int64), np.array(high, np.int64)

    def _places(self, axis: int) -> tuple[NDArray[np.float64], float]:
        """Along an axis of the grid: the index of each of the planes' points, and their step."""
        own = _axes(self.grid).index(axis)
        step = _direction(self.grid, own) * self.spacing[own] / self.grid.spacing[axis]
        count = self.shape[own]
        return self.centre[axis] + step * (np.arange(count) - (count - 1) / 2), step


def lengths_of(grid: Grid, voxels: ArrayLike) -> NDArray[np.float64]:
    """The millimetres that so many voxels span across slices, rows and columns."""
    return (np.asarray(voxels) * grid.spacing)[list(_axes(grid))]


def upright(array: NDArray[Any], grid: Grid) -> NDArray[Any]:
    """A view of the voxels as they are, in the planes' order."""
    flips = tuple(slice(None, None, _direction(grid, own)) for own in range(3))
    return array.transpose(_axes(grid))[flips]


def _axes(grid: Grid) -> tuple[int, ...]:
    return grid.anatomical_axes[::-1]


def _direction(grid: Grid, own: int) -> int:
    rises = grid.steps[2 - own, _axes(grid)[own]] > 0
    return 1 if rises == (own == 0) else -1


def _tents(places: NDArray[np.floating], size: int, reach: float) -> Floats:
    """Places × size: weights that add up to 1. With a reach of 1 they interpolate linearly."""
    distances = np.abs(places.clip(0, size - 1)[:, None] - np.arange(size))
    weights = (1 - distances / reach).clip(0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _resampled(array: NDArray[Any], weights: Sequence[Floats], unknown: float) -> Floats:
    """One matrix along each axis. A scan is read in the order of memory, and is never copied."""
    order = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
    spans = [_span(weights[axis].any(axis=0)) for axis in order]
    across, down, along = (weights[axis][:, span] for axis, span in zip(order, spans, strict=True))
    source = array.transpose(order)[tuple(spans)]
    result = np.zeros((len(across), len(down), len(along)), np.float32)
    for plane, own in zip(result, across, strict=True):
        span = _span(own > 0)
        slab = source[span].astype(np.float32)
        if array.dtype.kind == "f":
            slab[~np.isfinite(slab)] = unknown
        plane[...] = down @ np.tensordot(own[span], slab, 1) @ along.T
    return result.transpose(np.argsort(order))


def _span(used: NDArray[np.bool_]) -> slice:
    places = np.flatnonzero(used)
    return slice(places[0], places[-1] + 1) if len(places) else slice(0, 0)
