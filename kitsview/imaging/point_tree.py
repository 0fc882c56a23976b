"""Exact nearest-point distances through a tree of tight boxes, for points far from the set.

Far from a surface, many of its points are almost equally near. Tight boxes, and starting each
search from the last answer, keep that cheap where a KD-tree's splitting planes do not.
"""

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel, leading_zeros

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

_LEAF_POINTS = 16
_CELL_BITS = 10
_INDEX_BITS = 63 - 3 * _CELL_BITS
_SPREAD_BITS = sum((np.arange(1 << _CELL_BITS) >> bit & 1) << 3 * bit for bit in range(_CELL_BITS))


def nearest_squared(queries: Floats, points: Floats) -> Floats:
    """The squared distance from each query to the nearest of `points`."""
    lowest = points.min()
    keys = np.empty(len(points), np.int64)
    cell = (points.max() - lowest + 1e-9) / ((1 << _CELL_BITS) - 1)
    _morton_keys(points, lowest, cell, np.asarray(_SPREAD_BITS), keys)
    keys.sort()
    points = points.take(keys & (1 << _INDEX_BITS) - 1, axis=0)
    nodes = np.empty((2 * len(points), 3), np.int64)
    boxes = np.empty((len(nodes), 6))
    _build(keys, points, nodes, boxes)
    squared = np.empty(len(queries))
    _search(queries, points, nodes, boxes, np.empty(128, np.int64), np.empty(128), squared)
    return squared


@kernel
def _morton_keys(
    points: Floats, lowest: float, cell: float, spread: Indices, keys: Indices
) -> None:
    for n in range(len(points)):
        code = 0
        for axis in range(3):
            code |= spread[int((points[n, axis] - lowest) / cell)] << axis
        keys[n] = code << _INDEX_BITS | n


@kernel
def _build(keys: Indices, points: Floats, nodes: Indices, boxes: Floats) -> None:
    """A node is (first point, end, first of its two children or 0), split at its top key bit."""
    nodes[0, 0], nodes[0, 1] = 0, len(points)
    node, count = 0, 1
    while node < count:
        begin, end = nodes[node, 0], nodes[node, 1]
        nodes[node, 2] = 0
        if end - begin > _LEAF_POINTS:
            bit = 1 << 63 - leading_zeros(np.uint64(keys[begin] ^ keys[end - 1]))
            below, split = begin, end - 1
            while split - below > 1:
                middle = (below + split) // 2
                below, split = (below, middle) if keys[middle] & bit else (middle, split)
            nodes[node, 2] = count
            nodes[count, 0], nodes[count, 1] = begin, split
            nodes[count + 1, 0], nodes[count + 1, 1] = split, end
            count += 2
        node += 1
    for node in range(count - 1, -1, -1):
        child = nodes[node, 2]
        for axis in range(3):
            if child:
                low = min(boxes[child, axis], boxes[child + 1, axis])
                high = max(boxes[child, axis + 3], boxes[child + 1, axis + 3])
            else:
                low, high = np.inf, -np.inf
                for n in range(nodes[node, 0], nodes[node, 1]):
                    low, high = min(low, points[n, axis]), max(high, points[n, axis])
            boxes[node, axis], boxes[node, axis + 3] = low, high


@kernel
def _search(
    queries: Floats,
    points: Floats,
    nodes: Indices,
    boxes: Floats,
    stack: Indices,
    bounds: Floats,
    squared: Floats,
) -> None:
    def to_box(node: np.uint64, x: float, y: float, z: float) -> float:
        dx = max(boxes[node, 0] - x, x - boxes[node, 3], 0.0)
        dy = max(boxes[node, 1] - y, y - boxes[node, 4], 0.0)
        dz = max(boxes[node, 2] - z, z - boxes[node, 5], 0.0)
        return dx * dx + dy * dy + dz * dz

    def to_point(n: np.uint64, x: float, y: float, z: float) -> float:
        return (points[n, 0] - x) ** 2 + (points[n, 1] - y) ** 2 + (points[n, 2] - z) ** 2

    nearest = 0
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        best = to_point(np.uint64(nearest), x, y, z)
        stack[0], bounds[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            node, bound = np.uint64(stack[np.uint64(depth)]), bounds[np.uint64(depth)]
            while bound < best and nodes[node, 2]:
                child = nodes[node, 2]
                first, second = (
                    to_box(np.uint64(child), x, y, z),
                    to_box(np.uint64(child + 1), x, y, z),
                )
                turn = int(second < first)
                stack[np.uint64(depth)] = child + 1 - turn
                bounds[np.uint64(depth)] = max(first, second)
                depth += int(max(first, second) < best)
                node, bound = np.uint64(child + turn), min(first, second)
            if bound < best:
                for n in range(nodes[node, 0], nodes[node, 1]):
                    distance = to_point(np.uint64(n), x, y, z)
                    nearest = n if distance < best else nearest
                    best = min(best, distance)
        squared[query] = best
