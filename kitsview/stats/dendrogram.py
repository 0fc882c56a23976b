"""A SciPy linkage as the order of its leaves and as one line to draw."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Dendrogram:
    order: np.ndarray
    """The leaves, first to last. Leaf `order[i]` lies at position i."""
    positions: np.ndarray
    heights: np.ndarray
    """With `positions`, the corners of each link, and a NaN between links."""


def dendrogram(linkage: np.ndarray) -> Dendrogram:
    """Without recursion, so that a chain of thousands of leaves is no trouble."""
    from scipy.cluster.hierarchy import leaves_list

    order = leaves_list(linkage)
    children = linkage[:, :2].astype(int)
    position = np.argsort(order).tolist()
    for left, right in children.tolist():
        position.append((position[left] + position[right]) / 2)
    across = np.array(position, dtype=float)[children]
    top = linkage[:, 2]
    below = np.concatenate([np.zeros(len(order)), top])[children]
    gap = np.full(len(linkage), np.nan)
    positions = np.column_stack([across[:, [0, 0, 1, 1]], gap])
    heights = np.column_stack([below[:, 0], top, top, below[:, 1], gap])
    return Dendrogram(order, positions.ravel(), heights.ravel())
