"""The least change of one row that alters a model's call, found by asking the model alone.

A change costs the sum of its steps, each in its input's SDs, and 1 for another level. The search
tries each input, then pairs of the strongest, then the ways to real rows that are called
otherwise, and trims the best. It may miss a smaller change, but what it returns does flip.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

_GRID, _PAIR_GRID, _FINE = 41, 13, 33
_STRONGEST, _NEIGHBOURS, _STARTS, _MOST_ROUNDS = 5, 12, 3, 60
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Space:
    """What the inputs can be. Each array has one entry for each."""

    low: np.ndarray
    high: np.ndarray
    scale: np.ndarray
    is_level: np.ndarray
    is_whole: np.ndarray
    free: np.ndarray
    examples: np.ndarray
    """Real rows."""

    def steps(self, rows: np.ndarray, start: np.ndarray) -> np.ndarray:
        gaps = np.nan_to_num(np.abs(rows - start))
        return np.where(self.is_level, gaps > 0, gaps / self.scale)

    def grid(self, place: int, count: int) -> np.ndarray:
        low, high = self.low[place], self.high[place]
        if self.is_level[place]:
            return np.arange(low, high + 1)
        values = np.linspace(low, high, count)
        return np.unique(values.round()) if self.is_whole[place] else values


@dataclass(frozen=True)
class Search:
    space: Space
    start: np.ndarray
    margin: Callable[[np.ndarray], np.ndarray]
    """Of rows: above 0 where the call is another, and higher the nearer to that."""
    plausible: Callable[[np.ndarray], np.ndarray]

    @property
    def free(self) -> np.ndarray:
        """A gap is no value, so it cannot be changed."""
        return self.space.free & np.isfinite(self.start)

    def changes(self) -> list[np.ndarray]:
        """Rows that flip, the cheapest first: the best, and the best of each input alone."""
        places, singles, reach = np.flatnonzero(self.free), [], []
        if not len(places):
            return []
        lines = [self.along([place], _GRID) for place in places.tolist()]
        margins = self._margins(np.concatenate(lines))
        for rows, own in zip(lines, np.split(margins, np.cumsum([*map(len, lines)])), strict=False):
            reach.append(own.max())
            singles += self._cheapest(rows[own > 0], 1, flipped=True)
        strongest = places[np.argsort(reach)[::-1][:_STRONGEST]]
        pairs = [self.along(list(pair), _PAIR_GRID) for pair in combinations(strongest, 2)]
        joint = self._cheapest(np.concatenate([*pairs, self._towards_examples()]), _STARTS)
        found = sorted(map(self._trimmed, [*singles, *joint]), key=self.cost)
        by_inputs: dict[bytes, np.ndarray] = {}
        for row in found:
            moved = self.space.steps(row, self.start) > 0
            if moved.sum() == 1 or not by_inputs:
                by_inputs.setdefault(moved.tobytes(), row)
        return list(by_inputs.values())

    def cost(self, rows: np.ndarray) -> np.ndarray:
        return self.space.steps(rows, self.start).sum(axis=-1)

    def along(self, places: list[int], count: int) -> np.ndarray:
        """The start, with these inputs at every point of their grids."""
        values = np.meshgrid(*(self.space.grid(place, count) for place in places))
        rows = np.tile(self.start, (values[0].size, 1))
        rows[:, places] = np.column_stack([own.ravel() for own in values])
        return rows

    def _margins(self, rows: np.ndarray) -> np.ndarray:
        parts = np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
        return np.concatenate([self.margin(own) for own in parts])

    def _cheapest(self, rows: np.ndarray, count: int, flipped: bool = False) -> list[np.ndarray]:
        rows = rows if flipped or not len(rows) else rows[self._margins(rows) > 0]
        rows = rows[self.plausible(rows)] if len(rows) else rows
        return list(rows[np.argsort(self.cost(rows), kind="stable")[:count]])

    def _towards_examples(self) -> np.ndarray:
        """Inputs that move together in real rows move together on these paths."""
        space = self.space
        ends = np.where(self.free & np.isfinite(space.examples), space.examples, self.start)
        ends = np.where(self.free, ends.clip(space.low, space.high), self.start)
        paths = [
            self._between(end, np.linspace(0, 1, 9)) for end in self._cheapest(ends, _NEIGHBOURS)
        ]
        return np.concatenate([ends[:0], *paths])

    def _between(self, end: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Shares of the way from the start, for the rows or for each of their inputs."""
        space, shares = self.space, shares.reshape(len(shares), -1)
        rows = np.where(shares == 1, end, self.start + shares * (end - self.start))
        rows = np.where(space.is_whole, rows.round(), rows).clip(space.low, space.high)
        rows = np.where(space.is_level, end, rows)
        return np.where((shares > 0) & (space.steps(end, self.start) > 0), rows, self.start)

    def _trimmed(self, row: np.ndarray) -> np.ndarray:
        """Take back whole steps, and parts of steps, while it still flips and is plausible."""
        fine = 1 - np.linspace(0, 1, _FINE)[1:] ** 2
        for _ in range(_MOST_ROUNDS):
            steps = self.space.steps(row, self.start)
            moved = np.argsort(steps)[-int((steps > 0).sum()) :]
            alone = np.eye(len(row))[moved]
            shares = [1 - alone.cumsum(axis=0), 1 - alone, np.outer(fine, np.ones(len(row)))]
            if 1 < len(moved) <= 2 * _STRONGEST:
                shares += [1 - np.outer(1 - fine, own) for own in alone]
            better = self._cheapest(self._between(row, np.concatenate(shares)), 1)
            if not better or self.cost(better[0]) >= self.cost(row):
                break
            row, gain = better[0], 1 - self.cost(better[0]) / self.cost(row)
            if gain < 0.02:
                break
        return row
