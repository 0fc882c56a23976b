"""Resamples a flat image and its labels under one affine map."""

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel


@kernel
def warp(
    stack: NDArray[np.float32],
    labels: NDArray[np.uint8],
    steps: NDArray[np.float64],
    first: NDArray[np.float64],
    image: NDArray[np.float32],
    moved: NDArray[np.uint8],
) -> None:
    """Linear for the image and nearest for the labels, at `first + steps @ (row, column)`."""
    last_row, last_column = labels.shape[0] - 1, labels.shape[1] - 1
    for i in range(moved.shape[0]):
        for j in range(moved.shape[1]):
            row = min(last_row, max(0.0, first[0] + steps[0, 0] * i + steps[0, 1] * j))
            column = min(last_column, max(0.0, first[1] + steps[1, 0] * i + steps[1, 1] * j))
            moved[i, j] = labels[int(row + 0.5), int(column + 0.5)]
            top, left = int(row), int(column)
            bottom, right = min(top + 1, last_row), min(left + 1, last_column)
            down, across = row - top, column - left
            for c in range(len(stack)):
                upper = stack[c, top, left] * (1 - across) + stack[c, top, right] * across
                lower = stack[c, bottom, left] * (1 - across) + stack[c, bottom, right] * across
                image[c, i, j] = upper * (1 - down) + lower * down
