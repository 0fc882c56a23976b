"""What lies along each direction: co-occurrences (GLCM) and run lengths (GLRLM).

One count for each voxel and direction gives both. A voxel either differs from the one before
it, which is a co-occurrence, or takes a run on to some length.
"""

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.radiomics.texture.levels import OVERRUN, Levels
from kitsview.imaging.radiomics.texture.matrices import Indices, Matrices

EARLIER = np.array([(4, -1), *((row, di) for row in (3, 2, 1, 0) for di in (-1, 0, 1))])
"""The 13 neighbours that come before a voxel, as (row of `near`, di). 4 are in its slice."""

_MAX_TABLE = 2**24


def line_matrices(levels: Levels) -> tuple[Matrices, Matrices]:
    """The GLCM, with each pair once and its higher level first, and the GLRLM, by direction."""
    directions = EARLIER[: 4 if levels.flat else 13]
    side = levels.top + 1
    width = side + levels.longest + 2
    cells = levels.cells
    reached = np.empty(len(cells), np.uint16)
    places = np.empty(levels.longest + OVERRUN, np.uint32)
    at_once = max(_MAX_TABLE // (side * width), 1)
    pairs, runs = [], []
    for first in range(0, len(directions), at_once):
        some = directions[first : first + at_once]
        tables = np.zeros((len(some), side, width), np.uint32)
        lines = tables.reshape(len(some), -1)
        _count(cells, levels.near, levels.lengths, some, side, width, reached, places, lines)
        longest = _separate(tables)
        pairs.append(Matrices.from_dense(tables[:, 1:, 1:side], levels.shift + 1, levels.shift + 1))
        by_length = tables[:, 1:, side + 1 : side + 1 + longest]
        runs.append(Matrices.from_dense(by_length, levels.shift + 1, 1))
    return Matrices.stacked(pairs), Matrices.stacked(runs)


@kernel
def _count(
    cells: NDArray[np.uint16],
    near: Indices,
    lengths: Indices,
    directions: Indices,
    side: int,
    width: int,
    reached: NDArray[np.uint16],
    places: NDArray[np.uint32],
    tables: NDArray[np.uint32],
) -> None:
    """Count at (level, level before), or where they are equal at (level, side + length so far)."""
    fresh = np.empty(len(places), np.uint16)
    for d in range(len(directions)):
        table = tables[d]
        row, di = directions[d, 0], directions[d, 1]
        for n in range(len(lengths)):
            here, before = np.uint64(near[n, 4]), np.uint64(near[n, row] + di)
            if row == 4:  # along the run, each voxel waits for the last
                so_far = 0
                for i in range(np.uint64(lengths[n])):
                    level, other = cells[here + i], cells[before + i]
                    goes_on = level == other
                    so_far = so_far * goes_on + 1
                    place = level * width + other + goes_on * (side + so_far - other)
                    table[np.uint64(place)] += np.uint32(1)
                continue
            padded = np.uint64(lengths[n] + OVERRUN - 1 & -OVERRUN)
            for i in range(padded):
                level, other = cells[here + i], cells[before + i]
                goes_on = (level == other) & (level != 0)
                fresh[i] = length = np.uint16(reached[before + i] * goes_on + 1)
                column = np.uint32(side + length) if goes_on else np.uint32(other)
                places[i] = np.uint32(level * np.uint32(width)) + column
            for i in range(padded):  # apart, since a store so near the loads would not vectorise
                reached[here + i] = fresh[i]
            for i in range(np.uint64(lengths[n])):
                table[places[i]] += np.uint32(1)


@kernel
def _separate(tables: NDArray[np.uint32]) -> int:
    """Fold the pairs into the lower triangle, and turn runs that reach a length into runs that
    end at it. Returns the longest."""
    side, longest = tables.shape[1], 1
    for table in tables:
        for level in range(1, side):
            row = table[level]
            for other in range(side):  # any voxel that differs from the one before starts a run
                row[side + 1] += row[other]
            length = 2
            while row[side + length]:
                row[level] += row[side + length]
                row[side + length - 1] -= row[side + length]
                length += 1
            longest = max(longest, length - 1)
        for level in range(1, side):
            for other in range(1, level):
                table[level, other] += table[other, level]
                table[other, level] = 0
    return longest
