"""The border of a set of pixels, as lines to draw."""

import numpy as np
from numpy.typing import NDArray


def outline(pixels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """The edges between inside and outside, as straight stretches (x1, y1, x2, y2)."""
    padded = np.zeros((pixels.shape[0] + 2, pixels.shape[1] + 2), bool)
    padded[1:-1, 1:-1] = pixels
    across, down = _stretches(padded), _stretches(padded.T.copy())
    return np.concatenate([across, down[:, [1, 0, 3, 2]]])


def _stretches(padded: NDArray[np.bool_]) -> NDArray[np.int64]:
    edges = padded[1:] != padded[:-1]
    # In two dimensions, `nonzero` is ten times slower.
    y, x = np.divmod(np.flatnonzero(edges[:, 1:] != edges[:, :-1]), edges.shape[1] - 1)
    return np.column_stack([x[::2], y[::2], x[1::2], y[::2]])
