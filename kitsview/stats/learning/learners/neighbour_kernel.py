"""The inner loop of predicting from a few neighbours."""

import numpy as np

from kitsview.core.jit import kernel

_TILE = 64


@kernel
def add_neighbours(
    cells: np.ndarray,
    by_row: np.ndarray,
    by_known: np.ndarray,
    values: np.ndarray,
    count: int,
    tied: float,
    slack: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Fills `totals`, rows × outputs, with the sum of the `values` of each row's neighbours.

    A squared distance is its cell, known × rows, plus its entries of `by_row` and `by_known`. One
    that is tied but for its row's `slack` counts too. A tile of rows is ranked at once with no
    branch, so that it takes vector instructions.
    """
    squared = np.zeros((len(values), _TILE), cells.dtype)
    least, passed = np.empty((count, _TILE), cells.dtype), np.empty(_TILE, cells.dtype)
    sums = np.empty(_TILE)
    for first in range(0, len(by_row), _TILE):
        own = by_row[first : first + _TILE]
        least[:] = np.inf
        for j in range(len(values)):
            line, length = cells[j, first : first + _TILE], by_known[j]
            for i in range(len(own)):
                squared[j, i] = line[i] + length + own[i]
            for i in range(_TILE):
                passed[i] = squared[j, i]
            for rank in range(count):
                for i in range(_TILE):
                    held, new = least[rank, i], passed[i]
                    least[rank, i] = new if new < held else held
                    passed[i] = held if new < held else new
        for i in range(len(own)):
            passed[i] = abs(least[count - 1, i]) * (1 + tied) + tied + slack[first + i]
        for output in range(values.shape[1]):
            sums[:] = 0.0
            for j in range(len(values)):
                value = values[j, output]
                for i in range(_TILE):
                    sums[i] += value if squared[j, i] <= passed[i] else 0.0
            for i in range(len(own)):
                totals[first + i, output] = sums[i]
