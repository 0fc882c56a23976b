"""What surrounds each voxel: grey-tone differences (NGTDM) and dependence counts (NGLDM)."""

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.radiomics.texture.levels import OVERRUN, Levels
from kitsview.imaging.radiomics.texture.matrices import Indices, Matrices

_PER_NEIGHBOUR = np.append(0, 1 / np.arange(1, 27))
# One word holds the sum of 27 levels, how many there are, and how many equal the centre.
_PRESENT, _EQUAL = 20, 26


def neighbourhood_matrices(levels: Levels) -> tuple[Matrices, Matrices]:
    """The NGTDM, whose columns are IBSI's n and s, and the NGLDM."""
    tables = np.zeros((3, levels.top + 1, 27), np.int64)
    sums = np.empty(levels.longest + OVERRUN, np.uint32)
    _count(levels.cells, levels.near, levels.lengths, 3 * levels.flat, sums, tables)
    dependences, voxels, differences = tables[:, 1:]
    tones = np.column_stack([voxels[:, 1:].sum(axis=1), differences @ _PER_NEIGHBOUR])
    return (
        Matrices.from_dense(tones[None], levels.shift + 1, 0),
        Matrices.from_dense(dependences[None], levels.shift + 1, 1),
    )


@kernel
def _count(
    cells: NDArray[np.uint16],
    near: Indices,
    lengths: Indices,
    skipped_rows: int,
    sums: NDArray[np.uint32],
    tables: Indices,
) -> None:
    """By level: voxels by equal neighbours; voxels by neighbours; and likewise the distance
    from the neighbours' mean, times their number, which keeps it whole."""
    one, two = np.uint64(1), np.uint64(2)
    for n in range(len(lengths)):
        here, padded = np.uint64(near[n, 4]), np.uint64(lengths[n] + OVERRUN - 1 & -OVERRUN)
        for i in range(padded):
            sums[i] = 0
        for row in range(skipped_rows, 9 - skipped_rows):
            start = np.uint64(near[n, row] - 1)
            for i in range(padded):
                level = cells[here + i]
                a, b, c = cells[start + i], cells[start + i + one], cells[start + i + two]
                present = np.uint16((a != 0) + (b != 0) + (c != 0))
                equal = np.uint16((a == level) + (b == level) + (c == level))
                counts = np.uint16(present + (equal << _EQUAL - _PRESENT))
                sums[i] += np.uint32(np.uint16(a + b + c) + (counts << _PRESENT))
        for i in range(np.uint64(lengths[n])):
            level, word = cells[here + i], np.int64(sums[i])
            if level:
                voxels = word >> _PRESENT & 31
                others = np.uint64(voxels - 1)
                tables[0, level, np.uint64((word >> _EQUAL) - 1)] += 1
                tables[1, level, others] += 1
                tables[2, level, others] += abs(level * voxels - (word & (1 << _PRESENT) - 1))
