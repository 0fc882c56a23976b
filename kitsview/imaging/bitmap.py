"""Regions as one bit per voxel over a box, where set operations take a word at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.core.jit import count_ones, kernel, trailing_zeros
from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Box, Region, Runs, enclosing_box

Words = NDArray[np.uint64]

Stencil = NDArray[np.int64]
"""Offsets to neighbours, as rows (lowest di, highest di, dj, dk)."""

_NO_SPREAD = np.zeros((1, 4), np.int64)


@dataclass(frozen=True, eq=False)
class Frame:
    """The layout of flat bitmaps over a box: bits run along the first axis, in whole words."""

    grid: Grid
    low: NDArray[np.int64]
    size: NDArray[np.int64]
    """Voxels along each axis; the first is a multiple of 64."""

    @classmethod
    def around(cls, grid: Grid, box: Box, margin: ArrayLike = 0) -> "Frame":
        low = box[0] - np.asarray(margin)
        size = box[1] + np.asarray(margin) - low
        size[0] += -size[0] % 64
        return cls(grid, low, size)

    @property
    def row_words(self) -> int:
        return int(self.size[0]) // 64

    @property
    def slab_words(self) -> int:
        return self.row_words * int(self.size[1])

    def draw(self, region: Region, spread: Stencil = _NO_SPREAD) -> Words:
        """Set the region's voxels, each spread by the stencil, within the frame and the grid."""
        words = np.zeros(self.slab_words * self.size[2], np.uint64)
        first = np.maximum(-self.low, 0)
        last = np.minimum(self.grid.shape - self.low, self.size)
        _draw(region.runs, spread, self.low, first, last, self.row_words, self.slab_words, words)
        return words

    def region(self, words: Words) -> Region:
        runs = np.empty((0, 4), np.int64)
        count = _trace(words, self.row_words, self.size[1], runs)
        runs = np.empty((count, 4), np.int64)
        _trace(words, self.row_words, self.size[1], runs)
        return Region(self.grid, runs + self.low[[0, 0, 1, 2]])

    def to_world(self, bits: NDArray[np.int64]) -> NDArray[np.float64]:
        """The voxel centres of flat bit positions."""
        points = np.empty((len(bits), 3))
        _locate_bits(
            bits, self.size, self.low, np.ascontiguousarray(self.grid.affine, float), points
        )
        return points


@kernel
def count_bits(words: Words) -> int:
    count = 0
    for n in range(len(words)):
        count += count_ones(words[n])
    return count


def bit_positions(words: Words) -> NDArray[np.int64]:
    positions = np.empty(count_bits(words), np.int64)
    _list_bits(words, positions)
    return positions


def union(*regions: Region) -> Region:
    frame = Frame.around(regions[0].grid, enclosing_box(*regions))
    return frame.region(frame.draw(Region(frame.grid, np.concatenate([r.runs for r in regions]))))


def difference(region: Region, removed: Region, spread: Stencil = _NO_SPREAD) -> Region:
    frame = Frame.around(region.grid, region.box)
    return frame.region(frame.draw(region) & ~frame.draw(removed, spread))


def spread_by(region: Region, stencil: Stencil) -> Region:
    reach = np.abs(stencil).max(axis=0)[1:]
    low, high = region.box
    box = np.maximum(low - reach, 0), np.minimum(high + reach, region.grid.shape)
    frame = Frame.around(region.grid, box)
    return frame.region(frame.draw(region, stencil))


@kernel
def _draw(
    runs: Runs,
    spread: Stencil,
    low: NDArray[np.int64],
    first: NDArray[np.int64],
    last: NDArray[np.int64],
    row_words: int,
    slab_words: int,
    words: Words,
) -> None:
    ones = ~np.uint64(0)
    for n in range(len(runs)):
        for m in range(len(spread)):
            start = max(runs[n, 0] + spread[m, 0] - low[0], first[0])
            final = min(runs[n, 1] + spread[m, 1] - low[0], last[0]) - 1
            j, k = runs[n, 2] + spread[m, 2] - low[1], runs[n, 3] + spread[m, 3] - low[2]
            if start > final or not (first[1] <= j < last[1] and first[2] <= k < last[2]):
                continue
            row = j * row_words + k * slab_words
            bits = ones << np.uint64(start & 63)
            for word in range(row + (start >> 6), row + (final >> 6)):
                words[np.uint64(word)] |= bits
                bits = ones
            words[np.uint64(row + (final >> 6))] |= bits & ones >> np.uint64(63 - (final & 63))


@kernel
def _trace(words: Words, row_words: int, rows: int, runs: Runs) -> int:
    """Count the runs, and write them if there is room."""
    edges = 0
    for row in range(len(words) // row_words if row_words else 0):
        carry = np.uint64(0)
        for n in range(row_words + 1):
            word = words[row * row_words + n] if n < row_words else np.uint64(0)
            changes = word ^ (word << np.uint64(1) | carry)
            carry = word >> np.uint64(63)
            while changes:
                if len(runs):
                    runs[edges >> 1, edges & 1] = n * 64 + trailing_zeros(changes)
                    runs[edges >> 1, 2], runs[edges >> 1, 3] = row % rows, row // rows
                edges += 1
                changes &= changes - np.uint64(1)
    return edges >> 1


@kernel
def _list_bits(words: Words, positions: NDArray[np.int64]) -> None:
    count = 0
    for n in range(len(words)):
        word = words[n]
        while word:
            positions[np.uint64(count)] = n * 64 + trailing_zeros(word)
            count += 1
            word &= word - np.uint64(1)


@kernel
def _locate_bits(
    bits: NDArray[np.int64],
    size: NDArray[np.int64],
    low: NDArray[np.int64],
    affine: NDArray[np.float64],
    points: NDArray[np.float64],
) -> None:
    for n in range(len(bits)):
        row = bits[n] // size[0]
        i, j, k = bits[n] % size[0] + low[0], row % size[1] + low[1], row // size[1] + low[2]
        for axis in range(3):
            step = affine[axis]
            points[n, axis] = step[0] * i + step[1] * j + step[2] * k + step[3]
