"""Trees as flat arrays, and the grower that a single tree, forests and boosting share.

A split minimises squared error, summed over the outputs. On indicators of classes that is the
Gini index. It is exact for a term with a bin for each distinct value, and otherwise on quantiles.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from kitsview.stats.learning.contract import allow_cancel
from kitsview.stats.learning.learners import tree_kernels

MOST_BINS = 256
_UNLIMITED = 60
_TALLIES_AT_A_TIME = 10**7
"""For each level of the trees that are grown between two chances to cancel."""
_PLAIN: Final = ("C", "W")
"""Any other layout would compile the kernels again."""


@dataclass(frozen=True)
class Trees:
    """A row goes to node `left + 1` if its `term` is above `threshold`, and otherwise to `left`.

    A leaf is its own `left`, with an infinite threshold. Children come after their parent.
    """

    roots: np.ndarray
    depths: np.ndarray
    term: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    values: np.ndarray
    """Nodes × outputs."""
    sizes: np.ndarray
    """The training rows' weight in each node."""
    gains: np.ndarray
    """For each term, the squared error that its splits removed."""

    def total(self, x: np.ndarray, which: slice = slice(None)) -> np.ndarray:
        """Rows × outputs: the values of the leaves that each row reaches, summed over trees."""
        self._check(x)
        totals = np.zeros((len(x), self.values.shape[1]))
        arrays = self.roots[which], self.depths[which], self.term, self.threshold, self.left
        rows, values = (np.require(each, float, _PLAIN) for each in (x, self.values))
        tree_kernels.add_leaves(rows, *arrays, values, totals)
        return totals

    def shrunk(self, shrinkages: np.ndarray) -> "Trees":
        """Damp each step from a parent's mean by size / (size + shrinkage), so small nodes count
        for less (hierarchical shrinkage). The outputs are repeated for each shrinkage."""
        means = np.tile(self.values, len(shrinkages))
        each, values = np.repeat(shrinkages, self.values.shape[1]), means.copy()
        for parents, _ in _levels(self.roots, self.left):
            kept = self.sizes[parents, None] / (self.sizes[parents, None] + each)
            start = values[parents] - kept * means[parents]
            for children in (self.left[parents], self.left[parents] + 1):
                values[children] = start + kept * means[children]
        return replace(self, values=values)

    def shares(self) -> np.ndarray:
        """Each term's share of the impurity removed."""
        return self.gains / (self.gains.sum() or 1.0)

    def _check(self, x: np.ndarray) -> None:
        """The kernel checks no index, and these arrays may come from a damaged file."""
        nodes = len(self.left)
        if not (
            len(self.term) == len(self.threshold) == len(self.values) == nodes
            and len(self.depths) == len(self.roots)
            and self.roots.dtype == self.term.dtype == self.left.dtype == np.uint32
            and max(self.roots.max(), self.left.max()) < nodes
            and (self.threshold[self.left == nodes - 1] == np.inf).all()
            and self.depths.max() <= _UNLIMITED
            and self.term.max() < x.shape[1] == len(self.gains)
        ):
            raise ValueError("The trees do not fit together, or do not fit these terms.")


def _levels(roots: np.ndarray, left: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The nodes that split, and their trees, from the roots down."""
    nodes, trees = roots, np.arange(len(roots))
    while (splits := left[nodes] != nodes).any():
        nodes, trees = nodes[splits], trees[splits]
        yield nodes, trees
        nodes, trees = np.concatenate([left[nodes], left[nodes] + 1]), np.tile(trees, 2)


class Grower:
    """Bins the rows once, for any number of trees.

    `y` is rows × outputs, of about unit size. `weights` is trees × rows: how many times each tree
    draws each row. A leaf has at least `leaf` draws, and each split tries `tries` random terms.
    """

    def __init__(self, x: np.ndarray, bins: int = MOST_BINS) -> None:
        """`bins` is 64, 128 or 256."""
        self._x = np.array(x.T, float, order="C")
        edges = np.empty((2, len(self._x), bins))
        self._bins = np.empty(self._x.shape, np.uint8), edges[0], edges[1]
        tree_kernels.fill_bins(self._x, self._x.argsort(axis=1), self._bins)

    def forest(
        self,
        y: np.ndarray,
        weights: np.ndarray,
        leaf: int,
        tries: int | None,
        seed: int,
        depth: int = _UNLIMITED,
    ) -> Trees:
        """Every node's values are its mean of `y`. With no `tries`, every term is tried."""
        tries = tries or len(self._x)
        return self._grow(tree_kernels.grow_forest, y, weights, (depth, leaf, tries), seed)

    def boosted(
        self,
        y: np.ndarray,
        weights: np.ndarray,
        leaf: int,
        tries: int,
        seed: int,
        depth: int,
        *,
        start: np.ndarray,
        classes: bool,
        rate: float,
        ridge: float,
    ) -> Trees:
        """The leaves' values add to the scores `start`, which are log-odds for `classes`."""
        more = self._x, np.tile(start, (len(y), 1)), classes, float(rate), float(ridge)
        return self._grow(tree_kernels.grow_boosted, y, weights, (depth, leaf, tries), seed, *more)

    def _grow(
        self,
        grow: Callable[..., None],
        y: np.ndarray,
        weights: np.ndarray,
        limits: tuple[int, int, int],
        seed: int,
        *more: object,
    ) -> Trees:
        y, weights = np.require(y, float, _PLAIN), np.require(weights, np.uint8, _PLAIN)
        depth, leaf, tries = min(int(limits[0]), _UNLIMITED), int(limits[1]), int(limits[2])
        most_leaves = min(2**depth, max(int(weights.sum(axis=1).max()) // leaf, 1))
        room = len(weights) * 2 * most_leaves
        term, left = np.empty((2, room), np.uint32)
        threshold, sizes = np.empty((2, room))
        nodes: tree_kernels.Arrays = term, threshold, left, np.empty((room, y.shape[1])), sizes
        gains, roots = np.zeros(len(self._x)), np.zeros(len(weights) + 1, np.int64)
        state = np.random.default_rng(seed).integers(2**63, size=1)
        limits, filled = (depth, leaf, tries), (*nodes, gains)
        step = max(_TALLIES_AT_A_TIME // (len(y) * tries), 1)
        for first in range(0, len(weights), step):
            allow_cancel()
            own = weights[first : first + step]
            grow(self._bins, y, own, limits, state, filled, roots[first:], *more)
        term, threshold, left, values, sizes = (array[: roots[-1]].copy() for array in nodes)
        firsts, depths = roots[:-1].astype(np.uint32), np.zeros(len(weights), np.int64)
        for level, (_, trees) in enumerate(_levels(firsts, left), 1):
            depths[trees] = level
        return Trees(firsts, depths, term, threshold, left, values, sizes, gains)


def enough_bins(rows: int) -> int:
    """For many trees together, which gain nothing from cuts finer than the data can place."""
    return 64 if rows < 5000 else MOST_BINS


def bootstrap(trees: int, rows: int, seed: int) -> np.ndarray:
    """Trees × rows: how many times each row is drawn."""
    draws = np.random.default_rng(seed).integers(rows, size=(trees, rows))
    draws += rows * np.arange(trees)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(trees, rows)
