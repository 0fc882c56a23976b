"""k-nearest neighbours. Rows tied with the k-th all count, so their order never matters."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.outputs import Link, responses

_BLOCK_CELLS = 2**18
_LEAST_BLOCK = 64
_TIED = 1e-9
_SINGLE_ROUNDING = 2.0**-23
_PRIOR = 0.25
_FEW = 50
_WORTH_A_KERNEL = 2**17
"""So many distances, to `_FEW` neighbours at most, are ranked by a kernel."""


def squared_distances(x: np.ndarray, known: np.ndarray) -> Iterator[np.ndarray]:
    """From blocks of `x` to each known row, so that memory stays small."""
    lengths, doubled = np.vecdot(known, known), -2 * known.T
    for block in _blocks(x, len(known)):
        distances = block @ doubled
        distances += lengths
        distances += np.vecdot(block, block)[:, None]
        yield distances


def _blocks(x: np.ndarray, width: int) -> list[np.ndarray]:
    return np.array_split(x, len(x) // max(_BLOCK_CELLS // max(width, 1), _LEAST_BLOCK) + 1)


@dataclass(frozen=True)
class Neighbours:
    rows: np.ndarray
    responses: np.ndarray
    count: int
    prior: float
    """So many average patients join the neighbours, so that no class is called impossible."""
    link: Link

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Single precision settles who is nearest to most rows, at half the cost."""
        if not self._suits_kernel(len(x)):
            blocks = squared_distances(x, self.rows)
            return np.concatenate([self.from_distances(own) for own in blocks])
        with np.errstate(over="ignore", invalid="ignore"):
            totals = self._totals(self._cells(x, np.float32))
        if (unsettled := totals[:, -1] != min(self.count, len(self.rows))).any():
            totals[unsettled] = self._totals(self._cells(x[unsettled], np.float64))
        return self._from_totals(totals)

    def from_distances(self, squared: np.ndarray) -> np.ndarray:
        if not self._suits_kernel(len(squared)):
            return self.at_counts(squared, [self.count])[0]
        zeros = np.zeros(len(self.rows))
        blocks = (
            (np.array(own.T, float, order="C"), np.zeros(len(own)), zeros, np.zeros(len(own)))
            for own in _blocks(squared, 2 * len(self.rows))
        )
        return self._from_totals(self._totals(blocks))

    def _suits_kernel(self, rows: int) -> bool:
        return 0 < self.count <= _FEW and rows * len(self.rows) >= _WORTH_A_KERNEL

    def _cells(self, x: np.ndarray, kind: type[np.floating]) -> Iterator[tuple[np.ndarray, ...]]:
        """The parts of the squared distances, and how far rounding could move two of them apart."""
        known = self.rows.astype(kind)
        lengths, doubled = np.vecdot(self.rows, self.rows).astype(kind), -2 * known
        rounding = (known.shape[1] + 16) * _SINGLE_ROUNDING * (kind is np.float32)
        for block in _blocks(x, 2 * max(known.shape)):
            own = np.asarray(block, kind)
            by_row = np.vecdot(own, own)
            size = by_row + lengths.max()
            # Where a product may overflow, NaN leaves the row no neighbour, and so unsettled.
            slack = np.where(size < np.finfo(kind).max / 4, rounding * size, np.nan)
            yield doubled @ own.T, by_row, lengths, slack

    def _totals(self, blocks: Iterable[tuple[np.ndarray, ...]]) -> np.ndarray:
        """Each row's sums of its neighbours' responses, and then their number."""
        from kitsview.stats.learning.learners.neighbour_kernel import add_neighbours

        # The kernel checks no index. Stacking refuses a damaged file's arrays of unequal length.
        values, found = np.ascontiguousarray(np.c_[self.responses, np.ones(len(self.rows))]), []
        count = min(self.count, len(values))
        for cells, by_row, by_known, slack in blocks:
            found.append(totals := np.empty((len(by_row), values.shape[1])))
            add_neighbours(cells, by_row, by_known, values, count, _TIED, slack, totals)
        return np.concatenate(found)

    def _from_totals(self, totals: np.ndarray) -> np.ndarray:
        total = totals[:, :-1] + self.prior * self.responses.mean(axis=0)
        return self.link.from_means(total / (totals[:, -1:] + self.prior))

    def at_counts(self, squared: np.ndarray, counts: Sequence[int]) -> np.ndarray:
        """Counts × rows × outputs, from squared distances to the known rows."""
        ranks = np.minimum(counts, len(self.rows)) - 1
        nearest = np.partition(squared, ranks.max(), axis=1)[:, : ranks.max() + 1]
        reaches = np.abs(np.sort(nearest, axis=1)[:, ranks]) * (1 + _TIED) + _TIED
        within = np.flatnonzero(squared <= reaches.max(axis=1, keepdims=True))
        (query, neighbour), apart = np.divmod(within, len(self.rows)), squared.ravel()[within]
        starts, values = np.searchsorted(query, np.arange(len(squared))), self.responses[neighbour]
        means, average = [], self.responses.mean(axis=0)
        for reach in reaches.T:
            counted = (apart <= reach[query])[:, None].astype(float)
            total = np.add.reduceat(counted * values, starts) + self.prior * average
            means.append(total / (np.add.reduceat(counted, starts) + self.prior))
        return self.link.from_means(np.array(means))

    def importance(self) -> None:
        return None


def _grid(rows: int, terms: int) -> list[Setting]:
    counts = [count for count in (150, 80, 45, 25, 15, 9, 5, 3) if count <= max(rows / 2, 3)]
    return [{"neighbours": count} for count in counts]


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> Neighbours:
    y, link = responses(target)
    prior = _PRIOR if link.is_log_odds else 0.0
    return Neighbours(np.array(x, float), y, int(setting["neighbours"]), prior, link)


def _trial(
    x: np.ndarray, target: Target, settings: Sequence[Setting], seed: int, new: np.ndarray
) -> np.ndarray:
    model = _fit(x, target, settings[0], seed)
    counts = [int(setting["neighbours"]) for setting in settings]
    return np.hstack([model.at_counts(own, counts) for own in squared_distances(new, x)])


KNN = Learner("Nearest neighbours", ("classes", "number"), _grid, _fit, _trial, holds_rows=True)
