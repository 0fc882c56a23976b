"""How unlike the training rows a row is, by an extended isolation forest.

Each cut runs obliquely through two terms, so an odd combination of usual values stands out. A row
beyond a node's range may be cut off there, so the score keeps rising outside the training range.
"""

import math
from dataclasses import dataclass

import numpy as np

_TREES = 100
_MOST_ROWS = 256
_SHARE = 0.6
"""Of the rows in each tree, so that every row is left out of many."""


@dataclass(frozen=True)
class Novelty:
    sources: np.ndarray
    """The input behind each term."""
    levels: np.ndarray
    """The value that a term flags: infinity for a gap, or NaN where it is the number itself."""
    fills: np.ndarray
    """What stands in for each input's gaps."""
    links: np.ndarray
    """Nodes × (two terms, first child). The trees' roots come first; a leaf has no child, 0."""
    cuts: np.ndarray
    """Nodes × (two weights, low, cut, high). A leaf's first number is the depth left below it."""
    seen: np.ndarray
    """Training rows × trees."""
    training: np.ndarray
    """Each training row's score by the trees that had not seen it."""

    def score(self, x: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """From 0 to 1. Usual rows score about 0.5.

        `rows` gives the training row that each one is, or was made from, or −1. The trees that
        had seen it are then passed over.
        """
        from kitsview.stats.explanation.isolation import depths

        terms = _terms(x, self.sources, self.levels, self.fills)
        rows = np.full(len(x), -1) if rows is None else rows
        depth = depths(terms, rows.astype(np.int64), self.seen, self.links, self.cuts)
        return 2 ** (-depth / max(_mean_depth(int(self.seen[:, 0].sum())), 1))

    def percentile(self, scores: np.ndarray) -> np.ndarray:
        """The share of training rows, from 0 to 100, that are less novel. Ties count as half."""
        ranked = np.sort(self.training)
        below = np.searchsorted(ranked, scores) + np.searchsorted(ranked, scores, "right")
        return 50 * below / len(ranked)


def fit_novelty(x: np.ndarray, seed: int, categories: np.ndarray | None = None) -> Novelty:
    """`x` is as recorded, with NaN for gaps. `categories` marks the columns that hold levels."""
    from kitsview.stats.explanation.isolation import grow

    pairs, fills = [], np.zeros(x.shape[1])
    for index, values in enumerate(x.T):
        known = values[np.isfinite(values)]
        fills[index] = np.median(known) if len(known) else 0.0
        if categories is not None and categories[index]:
            pairs += [(index, level) for level in np.unique(known)]
        else:
            pairs.append((index, math.nan))
        pairs += [(index, math.inf)] * (len(known) < len(values))
    sources, levels = np.array([p[0] for p in pairs]), np.array([p[1] for p in pairs])

    rng = np.random.default_rng(seed)
    size = min(_MOST_ROWS, max(1, int(_SHARE * len(x))))
    samples = np.array([rng.choice(len(x), size, replace=False) for _ in range(_TREES)])
    seen = np.zeros((len(x), _TREES), dtype=bool)
    seen[samples, np.arange(_TREES)[:, None]] = True
    below = np.array([_mean_depth(count) for count in range(size + 1)])
    terms = _terms(x, sources, levels, fills)
    chances = rng.random((_TREES * 2 * size, 4))
    links, cuts = grow(terms, _partners(terms[samples[0]]), samples, below, chances)
    forest = Novelty(sources, levels, fills, links, cuts, seen, np.empty(len(x)))
    forest.training[:] = forest.score(x, np.arange(len(x)))
    return forest


def _terms(x: np.ndarray, sources: np.ndarray, levels: np.ndarray, fills: np.ndarray) -> np.ndarray:
    terms = np.where(np.isfinite(x), x, fills)[:, sources]
    flags = np.flatnonzero(~np.isnan(levels))
    flagged = x[:, sources[flags]]
    terms[:, flags] = np.where(np.isfinite(flagged), flagged, np.inf) == levels[flags]
    return np.ascontiguousarray(terms)


def _partners(terms: np.ndarray) -> np.ndarray:
    """For each term, the other one that is most correlated with it."""
    centred = terms - terms.mean(axis=0)
    units = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    blocks = np.array_split(units.T, 1 + units.shape[1] // 1000)
    runner_up = max(-2, -units.shape[1])
    return np.concatenate(
        [np.argpartition(np.abs(own @ units), runner_up)[:, runner_up] for own in blocks]
    )


def _mean_depth(rows: int) -> float:
    """Of a leaf in a random tree that parts so many rows."""
    return 2 * sum(1 / count for count in range(2, rows + 1))
