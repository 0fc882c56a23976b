"""k-nearest neighbours. Rows tied with the k-th all count, so their order never matters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.outputs import Link, responses

_BLOCK_CELLS = 2**18
_LEAST_BLOCK = 64
_TIED = 1e-9
_PRIOR = 0.25


def squared_distances(x: np.ndarray, known: np.ndarray) -> Iterator[np.ndarray]:
    """From blocks of `x` to each known row, so that memory stays small."""
    lengths, doubled = np.einsum("ij,ij->i", known, known), -2 * known.T
    size = max(_BLOCK_CELLS // max(len(known), 1), _LEAST_BLOCK)
    for block in np.array_split(x, len(x) // size + 1):
        distances = block @ doubled
        distances += lengths
        distances += np.einsum("ij,ij->i", block, block)[:, None]
        yield distances


@dataclass(frozen=True)
class Neighbours:
    rows: np.ndarray
    responses: np.ndarray
    count: int
    prior: float
    """So many average patients join the neighbours, so that no class is called impossible."""
    link: Link

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([self.from_distances(own) for own in squared_distances(x, self.rows)])

    def from_distances(self, squared: np.ndarray) -> np.ndarray:
        return self.at_counts(squared, [self.count])[0]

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
