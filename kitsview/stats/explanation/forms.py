"""What a predictor gives for mixtures of two rows of terms, by the quickest way that it allows.

A form sees only the terms that its predictor uses. Its costs are rough counts of operations: they
set how much is sampled, and are not timed, so that every machine gives the same values.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from kitsview.stats.explanation.sum_kernels import changed_sums
from kitsview.stats.explanation.tree_kernels import WORD, add_shapley, add_steps, add_swaps
from kitsview.stats.learning.learners.trees import Trees

Predict = Callable[[np.ndarray], np.ndarray]
Score = Callable[[np.ndarray], np.ndarray]
"""One number from the outputs on the last axis, and a straight function of them."""

_OUTPUT_COST = 20
_CACHED_CELLS = 50_000


def along_last(function: Predict, values: np.ndarray) -> np.ndarray:
    """Apply a function of rows to an array with more leading axes."""
    rows = math.prod(values.shape[:-1])
    return function(values.reshape(rows, values.shape[-1])).reshape(*values.shape[:-1], -1)


class Form:
    """Any predictor, asked afresh about each mixture."""

    straight = False
    """Its Shapley values have a closed form, which `shapley` gives."""

    def __init__(self, used: np.ndarray, predict: Predict, work: float, outputs: int) -> None:
        self.used, self.predict = used, predict
        self.row_cost = 3 * len(used) + work + _OUTPUT_COST * outputs
        self.step_cost = self.row_cost
        """Of one step of `walk`, or one group of `swap`."""

    def swap(
        self, own: np.ndarray, donors: np.ndarray, picks: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        """Rows × picks × groups × outputs, with one group of terms taken from the picked donor.

        `picks` is rows × picks. `groups` holds each term's, from 0 to `count` − 1, or −1.
        """
        taken = groups == np.arange(count)[:, None]
        return along_last(self.predict, np.where(taken, donors[picks, None], own[:, None, None]))

    def walk(
        self, own: np.ndarray, starts: np.ndarray, turns: np.ndarray, count: int
    ) -> np.ndarray:
        """Rows × paths × (count + 1) × outputs, as each start turns into the row step by step.

        `turns` is paths × terms: the step, from 1 to `count`, at which each term turns.
        """
        turned = turns[:, None] <= np.arange(count + 1)[:, None]
        return along_last(self.predict, np.where(turned, own[:, None, None], starts[:, None]))

    def shapley(
        self, own: np.ndarray, background: np.ndarray, players: np.ndarray, count: int, score: Score
    ) -> np.ndarray:
        """Rows × players."""
        raise NotImplementedError


class Sums(Form):
    """A predictor that begins by adding up what each term gives, as most but trees do.

    Terms give `value × weights`, or with `distances`, their squared distance to the weights.
    """

    def __init__(
        self,
        weights: np.ndarray,
        head: Predict,
        outputs: int,
        *,
        distances: bool = False,
        straight: bool = False,
    ) -> None:
        used = np.flatnonzero(weights.any(axis=1) | distances)
        self._weights, self._head, self._distances = weights[used], head, distances
        self.straight, width = straight, weights.shape[1]
        work = (10 * distances + len(used) / 8) * width
        super().__init__(used, lambda x: head(self._total(x)), work, outputs)
        self.step_cost = (3 + 6 * distances) * width + _OUTPUT_COST * outputs

    def _total(self, x: np.ndarray) -> np.ndarray:
        products = x @ self._weights
        if not self._distances:
            return products
        return (x**2).sum(axis=-1, keepdims=True) - 2 * products + (self._weights**2).sum(axis=0)

    def _changed(
        self,
        old: np.ndarray,
        new: np.ndarray,
        moved: np.ndarray,
        slots: np.ndarray,
        count: int,
        running: bool = False,
    ) -> np.ndarray:
        """Leading axes × slots × outputs, as the `moved` terms of each slot take `new` values."""
        *leading, terms = shape = np.broadcast_shapes(old[..., moved].shape, new.shape)
        size, width = math.prod(leading), self._weights.shape[1]
        start = np.broadcast_to(self._total(old), (*leading, width)).reshape(size, width)
        old, new, slots = (
            _plain(np.broadcast_to(own, shape).reshape(size, terms))
            for own in (old[..., moved], new, slots)
        )
        kind = _plain(self._weights[moved]), self._distances, running
        step, outputs = max(_CACHED_CELLS // (count * width), 1), []
        for own in (slice(first, first + step) for first in range(0, size, step)):
            sums = np.empty((len(old[own]), count, width))
            changed_sums(old[own], new[own], slots[own], *kind, _plain(start[own]), sums)
            outputs.append(along_last(self._head, sums))
        return np.concatenate(outputs).reshape(*leading, count, -1)

    def swap(
        self, own: np.ndarray, donors: np.ndarray, picks: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        moved = np.flatnonzero(groups >= 0)
        return self._changed(own[:, None], donors[:, moved][picks], moved, groups[moved], count)

    def walk(
        self, own: np.ndarray, starts: np.ndarray, turns: np.ndarray, count: int
    ) -> np.ndarray:
        every = np.arange(own.shape[1])
        return self._changed(starts, own[:, None], every, turns, count + 1, running=True)

    def shapley(
        self, own: np.ndarray, background: np.ndarray, players: np.ndarray, count: int, score: Score
    ) -> np.ndarray:
        mean, every = background.mean(axis=0)[None], np.arange(own.shape[1])
        return score(self._changed(mean, own, every, players, count)) - score(self.predict(mean))


class TreeSums(Form):
    """A predictor that is a function, `head`, of the sum of its trees' leaves."""

    def __init__(self, trees: Trees, head: Predict, outputs: int, straight: bool) -> None:
        trees.total(np.zeros((0, len(trees.gains))))  # refuses arrays that do not fit together
        splits = trees.left != np.arange(len(trees.left))
        used = np.flatnonzero(np.bincount(trees.term[splits], minlength=1)) if splits.any() else [0]
        places = np.zeros(len(trees.gains), np.uint32)
        places[used] = np.arange(len(used))
        self._trees = trees = replace(trees, term=places[trees.term], gains=trees.gains[used])
        self._head, self.straight = head, straight
        nodes = trees.term, _plain(trees.threshold), np.array(trees.left)
        self._arrays = np.array(trees.roots), nodes, _plain(trees.values)
        work = 2 * trees.depths.sum() + trees.values.shape[1] * len(trees.roots)
        super().__init__(np.array(used), lambda x: head(trees.total(x)), work, outputs)
        self.step_cost = 8 * work / len(used) + _OUTPUT_COST * outputs

    def swap(
        self, own: np.ndarray, donors: np.ndarray, picks: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        changes = np.zeros((*picks.shape, count, self._trees.values.shape[1]))
        own, donors, picks, groups = map(_plain, (own, donors, picks, groups))
        add_swaps(own, donors, picks, groups, *self._arrays, changes)
        return along_last(self._head, changes + self._trees.total(own)[:, None, None])

    def walk(
        self, own: np.ndarray, starts: np.ndarray, turns: np.ndarray, count: int
    ) -> np.ndarray:
        changes = np.zeros((len(own), len(starts), count + 1, self._trees.values.shape[1]))
        add_steps(_plain(own), _plain(starts), _plain(turns), *self._arrays, changes)
        return along_last(self._head, np.cumsum(changes, axis=2, out=changes))

    def shapley(
        self, own: np.ndarray, background: np.ndarray, players: np.ndarray, count: int, score: Score
    ) -> np.ndarray:
        roots, nodes, values = self._arrays
        scores = _plain(score(self._head(values * len(roots))))
        pushes = np.zeros((len(own), count))
        for first in range(0, len(background), WORD):
            columns = _plain(np.vstack([own, background[first : first + WORD]]).T)
            add_shapley(columns, _plain(players), roots, nodes, scores, _weights(WORD), pushes)
        return pushes / (len(roots) * len(background))


def _plain(array: np.ndarray) -> np.ndarray:
    """So that a kernel is compiled for one layout only."""
    return np.require(array, float if array.dtype.kind == "f" else np.int64, ["C", "W"])


@cache
def _weights(size: int) -> np.ndarray:
    return np.array(
        [[1 / (a * math.comb(a + b, a)) if a else 0.0 for b in range(size)] for a in range(size)]
    )
