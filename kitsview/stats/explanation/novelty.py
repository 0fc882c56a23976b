"""How unlike the training rows a row is, by an extended isolation forest.

Each cut runs obliquely through two terms, so an odd combination of usual values stands out. A row
beyond a node's range may be cut off there, so the score keeps rising outside the training range.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

_TREES = 150
_MOST_ROWS = 128
_FOLDS = 5
_LEFT_OUT = 0.4
"""The share of the folds that each tree does without."""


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
    """Folds × trees."""
    usual_depth: float
    training: np.ndarray
    """The training rows' scores by the trees that had not seen them, rising."""
    limits: np.ndarray
    """The least and the greatest value of each input, 2 × inputs."""

    def score(self, x: np.ndarray, folds: np.ndarray | None = None) -> np.ndarray:
        """From 0 to 1. Usual rows score about 0.5.

        `folds` gives the fold of the training row that each row is, or was made from, or −1. The
        trees that had seen that fold are passed over.
        """
        from kitsview.stats.explanation.isolation import depths

        terms = _terms(x, self.sources, self.levels, self.fills)
        folds = np.full(len(x), -1) if folds is None else np.array(folds, np.int64)
        self._check(terms.shape[1], folds)
        arrays = (np.require(each, None, ["C", "W"]) for each in (self.seen, self.links, self.cuts))
        return 2 ** (-depths(terms, folds, *arrays) / self.usual_depth)

    def percentile(self, scores: np.ndarray) -> np.ndarray:
        """The share of training rows, from 0 to 100, that are less novel. Ties count as half."""
        below = (np.searchsorted(self.training, scores, side) for side in ("left", "right"))
        return 50 * sum(below) / np.array(len(self.training))

    def _check(self, terms: int, folds: np.ndarray) -> None:
        """The kernel checks no index, and these arrays may come from a damaged file."""
        nodes, children = len(self.links), self.links[:, 2]
        if not (
            self.cuts.shape == (nodes, 5)
            and folds.max(initial=-1) < len(self.seen)
            and self.seen.shape[1] <= nodes
            and 0 <= self.links[:, :2].min() <= self.links[:, :2].max() < terms
            and ((children == 0) | ((np.arange(nodes) < children) & (children < nodes - 1))).all()
        ):
            raise ValueError("The isolation trees do not fit together.")


def fit_novelty(
    x: np.ndarray, seed: int, categories: np.ndarray | None = None, folds: np.ndarray | None = None
) -> Novelty:
    """`x` is as recorded, with NaN for gaps, and has at least two rows.

    `categories` marks the columns that hold levels. `folds` numbers each row's fold from 0.
    """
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
    folds = rng.permutation(len(x)) % _FOLDS if folds is None else folds
    count = folds.max() + 1
    seen = (np.arange(count)[:, None] + np.arange(_TREES)) % count >= round(_LEFT_OUT * count)
    size = min(_MOST_ROWS, seen[folds].sum(axis=0).min())
    samples = np.array([rng.choice(np.flatnonzero(own), size, False) for own in seen[folds].T])
    # The mean depth of a leaf in a random tree of so many rows.
    below = np.append([0, 0], 2 * np.cumsum(1 / np.arange(2, size + 1)))
    terms = _terms(x, sources, levels, fills)
    chances = rng.random((_TREES * 2 * size, 4))
    links, cuts = grow(terms, _partners(terms[samples[0]]), samples, below, chances)
    limits = np.array([np.fmin.reduce(x), np.fmax.reduce(x)])
    depth = max(float(below[-1]), 1.0)
    forest = Novelty(sources, levels, fills, links, cuts, seen, depth, np.empty(0), limits)
    return replace(forest, training=np.sort(forest.score(x, folds)))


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
