"""k-means by Hartigan's transfers from k-means++ starts, on coordinates or on inner products.

With the inner products at hand, judging a row costs nothing per column, so a wide table costs
little more than a narrow one. Hartigan's rule also escapes optima in which Lloyd's would stay.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

_ROWS_PER_COLUMN = 60
"""With more rows than this to a column, the coordinates are quicker."""
_MOST_PASSES = 300


@dataclass(frozen=True, eq=False)
class Cloud:
    """Rows in the form on which k-means is quickest. Both forms give the same partitions."""

    table: Floats
    is_gram: bool

    @classmethod
    def of(cls, values: Floats) -> "Cloud":
        centred = np.ascontiguousarray(values - values.mean(axis=0))
        if len(values) > _ROWS_PER_COLUMN * values.shape[1]:
            return cls(centred, False)
        return cls(centred @ centred.T, True)

    def take(self, rows: Labels) -> "Cloud":
        table = self.table[rows]
        return Cloud(table.take(rows, axis=1) if self.is_gram else table, self.is_gram)

    def kmeans(self, k: int, restarts: int, random: np.random.Generator) -> tuple[Labels, float]:
        """The best partition of the restarts, and its within-cluster sum of squares."""
        table = self.table
        norms = table.diagonal().copy() if self.is_gram else np.einsum("ij,ij->i", table, table)
        draws = random.random((restarts if k > 1 else 1, k, 2 + int(np.log(k))))
        labels, within = np.zeros(len(table), np.int64), np.inf
        for start in draws:
            trial = np.zeros_like(labels)
            _seed(table, self.is_gram, norms, start, trial)
            if (own := _transfer(table, self.is_gram, norms, k, trial)) < within:
                labels, within = trial, own
        return labels, max(within, 0.0)


@kernel
def _seed(table: Floats, is_gram: bool, norms: Floats, draws: Floats, labels: Labels) -> None:
    """Greedy k-means++: of a few rows drawn by squared distance, the most useful is a centre."""
    rows = len(norms)
    nearest, trial, best = np.full(rows, np.inf), np.empty(rows), np.empty(rows)
    total = 0.0
    for cluster in range(len(draws)):
        least = np.inf
        for draw in draws[cluster, : draws.shape[1] if cluster else 1]:
            pick = int(draw * rows)
            if cluster:
                pick, passed = 0, nearest[0]
                while passed <= draw * total and pick < rows - 1:
                    pick += 1
                    passed += nearest[pick]
            left = 0.0
            for row in range(rows):
                product = table[pick, row] if is_gram else _dot(table[pick], table[row])
                trial[row] = min(nearest[row], max(norms[row] + norms[pick] - 2 * product, 0.0))
                left += trial[row]
            if left < least:
                least, best, trial = left, trial, best
        for row in range(rows):
            if best[row] < nearest[row]:
                nearest[row], labels[row] = best[row], cluster
        total = least


@kernel
def _transfer(table: Floats, is_gram: bool, norms: Floats, k: int, labels: Labels) -> float:
    """Move single rows while that lowers the sum of squares, and return it."""
    rows, width = table.shape
    # A cluster's sum of rows; for a Gram matrix, that is its sum's product with every row.
    sums, sizes, squares, products = np.zeros((k, width)), np.zeros(k), np.zeros(k), np.zeros(k)
    for row in range(rows):
        _add(sums[labels[row]], table[row], 1.0)
        sizes[labels[row]] += 1
    total = 0.0
    for row in range(rows):
        own = labels[row]
        squares[own] += sums[own, row] if is_gram else _dot(sums[own], table[row])
        total += norms[row]
    rounding = 1e-12 * total / rows
    for _ in range(_MOST_PASSES):
        moved = False
        for row in range(rows):
            own = to = labels[row]
            if sizes[own] == 1:
                continue
            saving, cost = 0.0, np.inf
            for c in range(k):
                size = sizes[c]
                products[c] = sums[c, row] if is_gram else _dot(sums[c], table[row])
                spread = size * (size * norms[row] - 2 * products[c]) + squares[c]
                change = spread / max(size * (size - 1 if c == own else size + 1), 1.0)
                if c == own:
                    saving = change
                elif change < cost:
                    cost, to = change, c
            if cost < saving - rounding:
                for c, sign in ((own, -1.0), (to, 1.0)):
                    squares[c] += norms[row] + 2 * sign * products[c]
                    sizes[c] += sign
                    _add(sums[c], table[row], sign)
                labels[row], moved = to, True
        if not moved:
            break
    for c in range(k):
        total -= squares[c] / max(sizes[c], 1.0)
    return total


@kernel
def _dot(first: Floats, second: Floats) -> float:
    product = 0.0
    for n in range(len(first)):
        product += first[n] * second[n]
    return product


@kernel
def _add(target: Floats, values: Floats, sign: float) -> None:
    for n in range(len(target)):
        target[n] += sign * values[n]
