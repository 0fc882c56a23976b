"""The kernels that grow and walk the trees of `novelty`."""

import numpy as np

from kitsview.core.jit import kernel

_THINNEST = 0.01
"""The least share of a term's variance that counts as its own."""


@kernel
def _varying(terms: np.ndarray, rows: np.ndarray, chance: float, taken: int) -> int:
    """The first term from a random start that varies in these rows, or −1."""
    count = terms.shape[1]
    for step in range(count):
        term = (int(chance * count) + step) % count
        for row in rows:
            if term != taken and terms[row, term] != terms[rows[0], term]:
                return term
    return -1


@kernel
def _direction(
    terms: np.ndarray, rows: np.ndarray, first: int, second: int, angle: float
) -> tuple[float, float]:
    """Two weights, at an angle in the plane in which the two terms are uncorrelated."""
    u = v = uu = uv = vv = 0.0
    for row in rows:
        du = terms[row, first] - terms[rows[0], first]
        dv = terms[row, second] - terms[rows[0], second]
        u, v, uu, uv, vv = u + du, v + dv, uu + du * du, uv + du * dv, vv + dv * dv
    uu, uv, vv = uu - u * u / len(rows), uv - u * v / len(rows), vv - v * v / len(rows)
    across = np.sin(angle) / np.sqrt(max(vv - uv * uv / uu, _THINNEST * vv))
    return np.cos(angle) / np.sqrt(uu) - across * uv / uu, across


@kernel
def grow(
    terms: np.ndarray,
    partners: np.ndarray,
    samples: np.ndarray,
    below: np.ndarray,
    chances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`samples` holds each tree's rows, and is reordered. `chances` has four for each node."""
    trees, size = samples.shape
    order, deepest = samples.ravel(), np.log2(size)
    links = np.zeros((len(chances), 3), dtype=np.int32)
    cuts, spans = np.zeros((len(chances), 5)), np.zeros((len(chances), 3), dtype=np.int64)
    for tree in range(trees):
        spans[tree, 0], spans[tree, 1] = tree * size, (tree + 1) * size
    values, node, count = np.empty(size), -1, trees
    while node + 1 < count:
        node += 1
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        rows = order[start:stop]
        cuts[node, 0] = below[len(rows)]
        first = _varying(terms, rows, chances[node, 0], -1) if depth < deepest else -1
        if first < 0:
            continue
        # Half of the cuts watch a term beside the one that it follows most closely.
        chance = 2 * chances[node, 1]
        chance = chance if chance < 1 else (partners[first] + 0.5) / len(partners)
        second = _varying(terms, rows, chance, first)
        angle = np.pi * chances[node, 2] if second >= 0 else 0.0
        second = second if second >= 0 else first
        a, b = _direction(terms, rows, first, second, angle)
        low, high = np.inf, -np.inf
        for place in range(len(rows)):
            values[place] = a * terms[rows[place], first] + b * terms[rows[place], second]
            low, high = min(low, values[place]), max(high, values[place])
        cut, left = low + chances[node, 3] * (high - low), 0
        for place in range(len(rows)):
            if values[place] < cut:
                rows[left], rows[place] = rows[place], rows[left]
                left += 1
        if left == 0 or left == len(rows):
            continue
        links[node, 0], links[node, 1], links[node, 2] = first, second, count
        cuts[node, 0], cuts[node, 1], cuts[node, 2] = a, b, low
        cuts[node, 3], cuts[node, 4] = cut, high
        spans[count, 0], spans[count, 1], spans[count, 2] = start, start + left, depth + 1
        spans[count + 1, 0], spans[count + 1, 1], spans[count + 1, 2] = (
            start + left,
            stop,
            depth + 1,
        )
        count += 2
    return links[:count].copy(), cuts[:count].copy()


@kernel
def depths(
    terms: np.ndarray, folds: np.ndarray, seen: np.ndarray, links: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    """The depth at which each row can expect to be cut off from the others."""
    means = np.empty(len(terms))
    for row in range(len(terms)):
        total, trees = 0.0, 0
        for tree in range(seen.shape[1]):
            if folds[row] >= 0 and seen[folds[row], tree]:
                continue
            node, together = tree, 1.0
            while links[node, 2]:
                value = cuts[node, 0] * terms[row, links[node, 0]]
                value += cuts[node, 1] * terms[row, links[node, 1]]
                low, high = cuts[node, 2], cuts[node, 4]
                total += together
                if value < low or value > high:
                    together *= (high - low) / (max(high, value) - min(low, value))
                node = links[node, 2] + (value >= cuts[node, 3])
            total += together * cuts[node, 0]
            trees += 1
        means[row] = total / max(trees, 1)
    return means
