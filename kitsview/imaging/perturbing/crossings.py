"""Where, between a voxel inside a region and its neighbour outside, the surface most likely lies.

A lattice falls on a smooth surface at random, so the crossings are spread evenly between the two
centres. Their order follows from how full the neighbourhood of each is.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.core.properties import cached_property
from kitsview.imaging.bitmap import Frame, Words, bit_positions
from kitsview.imaging.grid import Grid
from kitsview.imaging.parts import Parts
from kitsview.imaging.region import Region

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

_WIDTH = 0.8
"""Of the Gaussian that weighs a neighbourhood, in steps along the axis that is crossed."""
_WIDEST_VOXELS = 5.0
_TIE_BREAK = np.sqrt([2.0, 3.0, 5.0])
"""A direction in the patient along which no two voxels lie level."""


@dataclass(frozen=True, eq=False)
class Crossings:
    """Those along one array axis."""

    grid: Grid
    axis: int
    lower: Indices
    """Of each pair of voxels, the one with the lower index."""
    fraction: Floats
    """How far towards the other the surface lies."""

    @classmethod
    def along(cls, region: Region, axis: int) -> "Crossings":
        """There are none at the image's edge, so a cut face stays put."""
        grid, step = region.grid, np.eye(3, dtype=np.int64)[axis]
        offsets, weights = _neighbourhood(grid, axis)
        frame = Frame.around(grid, region.box, np.abs(offsets).max(axis=0) + 2)
        words = frame.draw(region)
        bits = bit_positions(words ^ _draw_moved(frame, region, -step))
        lower = voxels_at(frame, bits)
        within = (lower[:, axis] >= 0) & (lower[:, axis] < grid.shape[axis] - 1)
        bits, lower = bits[within], lower[within]
        leaving = are_set(words, bits)
        fullness = np.empty(len(bits))
        _weigh(words, bits, offsets @ _strides(frame), weights, fullness)
        lesion = _part_of(region, frame, bits + ~leaving * _strides(frame)[axis])
        middles = grid.to_world(lower + step / 2)
        outwards = spread_evenly(fullness, middles, 2 * lesion + leaving)
        return cls(grid, axis, lower, np.where(leaving, outwards, 1 - outwards))

    @property
    def points(self) -> Floats:
        """In RAS millimetres."""
        return self.grid.to_world(self.lower + np.outer(self.fraction, np.eye(3)[self.axis]))

    def distances(self, voxels: Indices) -> Floats:
        """From each voxel along the axis to the nearest crossing, in mm; infinite with none."""
        lines, places = self._sorted
        line, place = self._line(voxels), voxels[:, self.axis]
        side = self.grid.shape[self.axis]
        after = np.searchsorted(lines * side + np.floor(places).astype(int), line * side + place)
        gaps = [
            np.where(lines[n] == line, np.abs(places[n] - place), np.inf)
            for n in (after - 1, after)
        ]
        return np.minimum(gaps[0], gaps[1]) * self.grid.spacing[self.axis]

    def _line(self, voxels: Indices) -> Indices:
        first, second = (other for other in range(3) if other != self.axis)
        return voxels[:, second] * self.grid.shape[first] + voxels[:, first]

    @cached_property
    def _sorted(self) -> tuple[Indices, Floats]:
        """Each crossing's line and place on it, between two that lie on no line."""
        lines, places = self._line(self.lower), self.lower[:, self.axis] + self.fraction
        order = np.argsort(lines * self.grid.shape[self.axis] + self.lower[:, self.axis])
        return np.r_[-1, lines[order], 1 << 33], np.r_[0, places[order], 0]


def spread_evenly(values: Floats, positions: Floats, groups: Indices) -> Floats:
    """Ranks within each group, from 0 to 1. Position settles ties, so axis order never does."""
    counts = np.bincount(groups)
    # As np.lexsort would order them, but whole numbers that never tie sort twice as fast.
    order = np.argsort(positions @ _TIE_BREAK)
    levels = np.unique(values.round(7)[order], return_inverse=True)[1]
    order = order[np.sort(levels * len(order) + np.arange(len(order))) % max(len(order), 1)]
    order = order[np.argsort(groups[order].astype(np.min_scalar_type(len(counts))), kind="stable")]
    ranks = np.empty(len(values))
    ranks[order] = np.arange(len(values)) + 0.5
    return (ranks - (counts.cumsum() - counts)[groups]) / counts[groups]


def voxels_at(frame: Frame, bits: Indices) -> Indices:
    return np.column_stack(np.unravel_index(bits, frame.size, order="F")) + frame.low


def bits_at(frame: Frame, voxels: Indices) -> Indices:
    return (voxels - frame.low) @ _strides(frame)


def are_set(words: Words, bits: Indices) -> NDArray[np.bool_]:
    return (words[bits >> 6] >> (bits & 63).astype(np.uint64) & np.uint64(1)).astype(bool)


def _strides(frame: Frame) -> Indices:
    return np.array([1, 64 * frame.row_words, 64 * frame.slab_words])


def _draw_moved(frame: Frame, region: Region, step: Indices) -> Words:
    return Frame(frame.grid, frame.low - step, frame.size).draw(region)


def _part_of(region: Region, frame: Frame, bits: Indices) -> Indices:
    starts = bits_at(frame, region.runs[:, [0, 2, 3]])
    return Parts.connected(region).of_run[np.searchsorted(starts, bits, "right") - 1]


def _neighbourhood(grid: Grid, axis: int) -> tuple[Indices, Indices]:
    """Offsets from the lower voxel, and their weights: a Gaussian about each of the pair.

    The weights are whole numbers, so that their sum does not depend on its order.
    """
    spacing = np.array(grid.spacing)
    widths = np.minimum(_WIDTH * spacing[axis] / spacing, _WIDEST_VOXELS)
    reach = (np.ceil(3 * widths).astype(int) + 1) * (np.array(grid.shape) > 1)
    offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    squares = [(((offsets - centre) / widths) ** 2).sum(axis=1) for centre in (0, np.eye(3)[axis])]
    weights = (4096 * (np.exp(-np.column_stack(squares) / 2) - 0.03)).clip(0).astype(np.int64)
    used = weights.any(axis=1)
    return offsets[used], weights[used].sum(axis=1)


@kernel
def _weigh(words: Words, bits: Indices, offsets: Indices, weights: Indices, sums: Floats) -> None:
    for n in range(len(bits)):
        total = 0
        for m in range(len(offsets)):
            bit = np.uint64(bits[n] + offsets[m])
            inside = words[bit >> np.uint64(6)] >> (bit & np.uint64(63)) & np.uint64(1)
            total += np.int64(inside) * weights[m]
        sums[n] = total
