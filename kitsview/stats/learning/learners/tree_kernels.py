"""Growing and walking trees. The arrays are described in `trees.py`.

A split is found without sorting: a node's rows are dropped into at most 256 bins, and a bit for
each bin says which of them to visit.
"""

import numpy as np

from kitsview.core.jit import kernel, trailing_zeros

_BLOCK = 64
_PER_CACHE_LINE = 8
_NEGLIGIBLE = 1e-12

Arrays = tuple[np.ndarray, ...]


@kernel
def fill_bins(x: np.ndarray, order: np.ndarray, bins: Arrays) -> None:
    """A bin for each distinct value of each row of `x`, or for each quantile if there are more."""
    codes, lows, highs = bins
    n, most = x.shape[1], lows.shape[1]
    for j in range(len(x)):
        values, ranked = x[j], order[j]
        distinct = 1
        for i in range(1, n):
            distinct += values[ranked[i]] > values[ranked[i - 1]]
        code = quantile = 0
        lows[j, 0] = highs[j, 0] = values[ranked[0]]
        for i in range(n):
            value = values[ranked[i]]
            if value > highs[j, code] and (distinct <= most or i * most // n > quantile):
                code, quantile = code + 1, i * most // n
                lows[j, code] = value
            highs[j, code], codes[j, ranked[i]] = value, code


@kernel
def _best_split(
    codes: np.ndarray,
    rows: np.ndarray,
    entries: np.ndarray,
    size: float,
    leaf: int,
    tries: int,
    terms: np.ndarray,
    state: np.ndarray,
    tally: np.ndarray,
) -> tuple[float, int, int, int]:
    """The fall in squared error, the term, and the bins on either side of the cut.

    `entries` has each row's weight, then its weighted outputs less the node's means.
    """
    width, most = entries.shape[1], len(tally)
    crowded, further = len(rows) > most // 2, np.empty(width)
    best, term, below, above = _NEGLIGIBLE, -1, 0, 0
    for drawn in range(len(terms)):
        if drawn >= tries and term >= 0:
            break
        state[0] = state[0] * 6364136223846793005 + 1442695040888963407  # Knuth's generator
        pick = drawn + ((((state[0] >> 32) & 0xFFFFFFFF) * (len(terms) - drawn)) >> 32)
        j = terms[pick]
        terms[pick], terms[drawn] = terms[drawn], j
        for i in range(len(rows)):
            code = codes[j, rows[i]]
            tally[code, 0] += entries[i, 0]
            tally[code, 1] += entries[i, 1]
        for k in range(2, width):
            further[k] = 0.0
            for i in range(len(rows)):
                tally[codes[j, rows[i]], k] += entries[i, k]
        weight, first, previous = 0.0, 0.0, 0
        for word in range(most // 64):
            bits = np.uint64(0)
            for at in range(64 if crowded else 0):
                bits |= np.uint64(tally[64 * word + at, 0] > 0) << np.uint64(at)
            for i in range(0 if crowded else len(rows)):
                code = codes[j, rows[i]]
                bits |= np.uint64(code >> 6 == word) << np.uint64(code & 63)
            while bits:
                at = (64 * word + trailing_zeros(bits)) & 255
                bits &= bits - np.uint64(1)
                squares, balance = first * first, weight * (size - weight)
                if width > 2:
                    for k in range(2, width):
                        squares += further[k] * further[k]
                        further[k] += tally[at, k]
                        tally[at, k] = 0.0
                if squares > best * balance and leaf <= weight <= size - leaf:
                    best, term, below, above = squares / balance, j, previous, at
                weight, first, previous = weight + tally[at, 0], first + tally[at, 1], at
                tally[at, 0] = tally[at, 1] = 0.0
    return best * size, term, below, above


@kernel
def _grow(
    bins: Arrays,
    y: np.ndarray,
    weights: np.ndarray,
    limits: tuple[int, int, int],
    state: np.ndarray,
    nodes: Arrays,
    root: int,
) -> int:
    """Write one tree into `nodes`, level by level from `root`, and give the next free node."""
    (codes, lows, highs), (depth, leaf, tries) = bins, limits
    term, threshold, left, values, sizes, gains = nodes
    n, outputs = y.shape
    rows, aside, count = np.empty(n, np.uint32), np.empty(n, np.uint32), 0
    for i in range(n):
        rows[count] = i
        count += weights[i] > 0
    terms = np.empty(len(codes), np.uint32)
    for j in range(len(terms)):
        terms[j] = j
    entries, tally = np.empty((n, 1 + outputs)), np.zeros((lows.shape[1], 1 + outputs))
    spans = np.empty((2 * n, 3), np.int64)  # a node's first row, its end, and its level
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, count, 0
    node, free = root - 1, root + 1
    while node + 1 < free:
        node += 1
        start, end, level = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
        own, size, spread = rows[start:end], 0.0, 0.0
        for i in range(len(own)):
            entries[i, 0] = weights[own[i]]
            size += entries[i, 0]
        for k in range(outputs):
            total = 0.0
            for i in range(len(own)):
                total += entries[i, 0] * y[own[i], k]
            values[node, k] = mean = total / size
            for i in range(len(own)):
                entries[i, 1 + k] = entries[i, 0] * (y[own[i], k] - mean)
                spread += entries[i, 1 + k] * entries[i, 1 + k]
        term[node], threshold[node], left[node], sizes[node] = 0, np.inf, node, size
        if level == depth or size < 2 * leaf or spread < _NEGLIGIBLE:
            continue
        gain, j, below, above = _best_split(
            codes, own, entries, size, leaf, tries, terms, state, tally
        )
        if j < 0:
            continue
        middle = (highs[j, below] + lows[j, above]) / 2
        # Between neighbouring floats, the middle may round up.
        threshold[node] = middle if middle < lows[j, above] else highs[j, below]
        term[node], left[node] = j, free
        gains[j] += gain
        kept = 0
        for i in range(len(own)):
            row = own[i]
            own[kept] = aside[i - kept] = row
            kept += codes[j, row] <= below
        for i in range(len(own) - kept):
            own[kept + i] = aside[i]
        at = free - root
        spans[at, 0], spans[at, 1], spans[at, 2] = start, start + kept, level + 1
        spans[at + 1, 0], spans[at + 1, 1], spans[at + 1, 2] = start + kept, end, level + 1
        free += 2
    return free


@kernel
def grow_forest(
    bins: Arrays,
    y: np.ndarray,
    weights: np.ndarray,
    limits: tuple[int, int, int],
    state: np.ndarray,
    nodes: Arrays,
    roots: np.ndarray,
) -> None:
    """A tree for each row of `weights`. Each ends where the next of `roots` begins."""
    for tree in range(len(weights)):
        roots[tree + 1] = _grow(bins, y, weights[tree], limits, state, nodes, roots[tree])


@kernel
def _slopes(
    y: np.ndarray, scores: np.ndarray, classes: bool, gradient: np.ndarray, curvature: np.ndarray
) -> None:
    n, outputs = y.shape
    for i in range(n):
        if not classes:
            gradient[i, 0], curvature[i, 0] = y[i, 0] - scores[i, 0], 1.0
            continue
        total = 1.0 if outputs == 1 else 0.0
        for k in range(outputs):
            gradient[i, k] = np.exp(scores[i, k])
            total += gradient[i, k]
        for k in range(outputs):
            chance = gradient[i, k] / total
            gradient[i, k], curvature[i, k] = y[i, k] - chance, chance * (1 - chance)


@kernel
def grow_boosted(
    bins: Arrays,
    y: np.ndarray,
    weights: np.ndarray,
    limits: tuple[int, int, int],
    state: np.ndarray,
    nodes: Arrays,
    roots: np.ndarray,
    x: np.ndarray,
    scores: np.ndarray,
    classes: bool,
    rate: float,
    ridge: float,
) -> None:
    """Fit each tree to the gradient, and give each leaf a damped Newton step."""
    term, threshold, left, values, sizes, _ = nodes
    n, outputs = y.shape
    gradient, curvature = np.empty((n, outputs)), np.empty((n, outputs))
    reached = np.empty(n, np.uint32)
    for tree in range(len(weights)):
        root = roots[tree]
        _slopes(y, scores, classes, gradient, curvature)
        end = roots[tree + 1] = _grow(bins, gradient, weights[tree], limits, state, nodes, root)
        for i in range(n):
            reached[i] = root
        for _level in range(limits[0]):
            for i in range(n):
                at = reached[i]
                reached[i] = left[at] + (x[term[at], i] > threshold[at])
        for k in range(outputs):
            totals = np.zeros(end - root)
            for i in range(n):
                totals[reached[i] - root] += weights[tree, i] * curvature[i, k]
            for node in range(root, end):
                step = values[node, k] * sizes[node] / (totals[node - root] + ridge)
                values[node, k] = rate * step if left[node] == node else 0.0
            for i in range(n):
                scores[i, k] += values[reached[i], k]


@kernel
def add_leaves(
    x: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    term: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
) -> float:
    """A block of rows goes down a tree in step, so no row waits on a mispredicted branch.

    If the trees will want most of a row, it is first read in order, which memory serves several
    times faster. What is returned only keeps the compiler from dropping that read.
    """
    reached, fetched, steps = np.empty(_BLOCK, np.uint32), 0.0, 0
    for depth in depths:
        steps += depth
    for first in range(0, len(x), _BLOCK):
        block, sums = x[first : first + _BLOCK], totals[first : first + _BLOCK]
        for i in range(len(block) if x.shape[1] <= _PER_CACHE_LINE * steps else 0):
            for j in range(0, x.shape[1], _PER_CACHE_LINE):
                fetched += block[i, np.uint64(j)]
        for tree in range(len(roots)):
            for i in range(len(block)):
                reached[i] = roots[tree]
            for _level in range(depths[tree]):
                for i in range(len(block)):
                    at = reached[i]
                    reached[i] = left[at] + (block[i, term[at]] > threshold[at])
            for k in range(values.shape[1]):
                for i in range(len(block)):
                    sums[i, k] += values[reached[i], k]
    return fetched
