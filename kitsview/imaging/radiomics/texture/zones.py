"""Connected voxels of one grey level, by size (GLSZM) and by distance to the edge (GLDZM)."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel, trailing_zeros
from kitsview.imaging.radiomics.texture.levels import OVERRUN, Levels
from kitsview.imaging.radiomics.texture.lines import EARLIER
from kitsview.imaging.radiomics.texture.matrices import Indices, Matrices

Cells = NDArray[np.uint16]
Labels = NDArray[np.uint32]


def zone_matrices(levels: Levels) -> tuple[Matrices, Matrices]:
    # A slice's cells are all together, so its scratch arrays need not cover the volume.
    rows = slice(3, 6) if levels.flat else slice(0, 9)
    begin = int(levels.near[0, rows.start]) - 1
    end = int(levels.near[-1, rows.stop - 1] + levels.lengths[-1]) + 2 * OVERRUN
    cells, near, lengths = levels.cells[begin:end], levels.near - begin, levels.lengths

    depths = np.zeros(len(cells), np.uint16)
    _measure_depths(near, lengths, levels.flat, depths)
    zones = np.empty((int(lengths.sum()) + 2, 3), np.uint32)
    count = _find_zones(
        cells,
        near,
        lengths,
        depths,
        EARLIER,
        1 if levels.flat else 4,
        _apart(),
        np.empty(levels.longest + OVERRUN, np.uint16),
        np.empty(levels.longest + 1, np.uint32),
        np.empty(len(cells), np.uint32),
        np.empty(len(zones), np.uint32),
        zones,
    )
    level, size, depth = zones[:count].T.astype(np.int64, order="C")
    level += levels.shift
    return Matrices.summed(1, 0, level, size, None), Matrices.summed(1, 0, level, depth, None)


@cache
def _apart() -> Cells:
    """For each set of earlier neighbours, one from each group that touch. Those that touch
    have been joined already."""
    row, di = EARLIER.T
    steps = np.column_stack([di, row % 3, row // 3])
    bits = 1 << np.arange(13)
    touching = (np.abs(steps[:, None] - steps).max(axis=2) <= 1) @ bits
    grown = np.zeros(1, np.int64)
    for neighbours in touching:
        grown = np.concatenate([grown, grown | neighbours])
    left, chosen = np.arange(2**13), np.zeros(2**13, np.int64)
    while left.any():
        group = left & -left
        chosen |= group
        while not np.array_equal(group, wider := grown[group] & left):
            group = wider
        left ^= group
    return chosen.astype(np.uint16)


@kernel
def _measure_depths(near: Indices, lengths: Indices, flat: bool, depths: Cells) -> None:
    """Steps across faces to the nearest voxel outside the mask: one sweep each way."""
    for n in range(len(lengths)):
        here, length = np.uint64(near[n, 4]), np.uint64(lengths[n])
        row, slab = np.uint64(near[n, 3]), np.uint64(near[n, 3 if flat else 1])
        for i in range(length):
            along = min(np.uint16(i), np.uint16(np.uint16(length - i) - 1))
            depths[here + i] = min(along, min(depths[row + i], depths[slab + i])) + 1
    for n in range(len(lengths) - 1, -1, -1):
        here = np.uint64(near[n, 4])
        row, slab = np.uint64(near[n, 5]), np.uint64(near[n, 5 if flat else 7])
        for i in range(np.uint64(lengths[n])):
            across = np.uint16(min(depths[row + i], depths[slab + i]) + 1)
            depths[here + i] = min(depths[here + i], across)


@kernel
def _find_zones(
    cells: Cells,
    near: Indices,
    lengths: Indices,
    depths: Cells,
    earlier: Indices,
    earlier_rows: int,
    apart: Cells,
    equals: Cells,
    bridges: Labels,
    labels: Labels,
    parent: Labels,
    zones: Labels,
) -> int:
    """Union-find. Writes each zone's level, size and least depth, and returns how many there are.

    Which neighbours are equal is as good as random, so the loop over all voxels has no branch:
    each takes a neighbour's label or a new one, and the few that bridge groups are listed.
    """
    one, two = np.uint64(1), np.uint64(2)
    starts = np.empty(14, np.uint64)
    count = np.uint64(0)
    for n in range(len(lengths)):
        here, length = np.uint64(near[n, 4]), np.uint64(lengths[n])
        padded = np.uint64(lengths[n] + OVERRUN - 1 & -OVERRUN)
        for d in range(13):
            starts[d] = near[n, earlier[d, 0]] + earlier[d, 1]
        starts[13] = here
        for i in range(padded):
            equals[i] = cells[here + i] == cells[here + i - one]
        for row in range(earlier_rows):
            start, bit = starts[3 * row + 1], np.uint16(2 << 3 * row)
            for i in range(padded):
                level = cells[here + i]
                a, b, c = cells[start + i], cells[start + i + one], cells[start + i + two]
                equals[i] |= np.uint16((a == level) + 2 * (b == level) + 4 * (c == level)) * bit

        bridging = np.uint64(0)
        for i in range(length):
            level = cells[here + i]
            groups = np.uint64(apart[equals[i]] * (level != 0))
            labels[here + i] = parent[count] = count
            zones[count, 0], zones[count, 1], zones[count, 2] = level, 0, 2**16
            count += np.uint64(groups == 0)
            first = np.uint64(trailing_zeros(groups | np.uint64(2**13)))
            labels[here + i] = labels[starts[first] + i]
            bridges[bridging] = i
            bridging += np.uint64(groups & (groups - one) != 0)

        for bridge in range(bridging):
            at = np.uint64(bridges[bridge])
            groups = np.uint64(apart[equals[at]])
            groups &= groups - one
            own = parent[labels[here + at]]
            while groups:
                other = parent[labels[starts[np.uint64(trailing_zeros(groups))] + at]]
                groups &= groups - one
                while parent[own] != parent[other]:  # Rem's splicing
                    own, other = max(own, other), min(own, other)
                    above = parent[own]
                    parent[own] = min(above, parent[other])
                    own = above

        for i in range(length):
            label = parent[labels[here + i]]
            labels[here + i] = label
            zones[label, 1] += 1
            zones[label, 2] = min(zones[label, 2], np.uint32(depths[here + i]))

    for label in range(np.int64(count) - 1, -1, -1):  # a parent precedes its child
        if parent[label] != label:
            zones[parent[label], 1] += zones[label, 1]
            zones[parent[label], 2] = min(zones[parent[label], 2], zones[label, 2])
    found = 0
    for label in range(np.int64(count)):
        for column in range(3):
            zones[found, column] = zones[label, column]
        found += (parent[label] == label) & (zones[label, 0] != 0)
    return found
