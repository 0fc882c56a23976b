"""Rows so alike that one is probably a copy of the other, perhaps with noise added."""

from statistics import NormalDist

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.threads import one_blas_thread

LEAST_ROWS = 30
_NEIGHBOUR = 10
_MOST_TIED = 0.2
_SHARED_AXES = 2
_EXTREME = 1.6
_GREATEST_RATIO = 0.25
_CELLS_AT_ONCE = 2_000_000


def detailed_columns(x: np.ndarray) -> np.ndarray:
    """True for those in which no value, nor a gap, takes a fifth of the rows."""
    commonest = [np.unique(own, return_counts=True, equal_nan=True)[1].max() for own in x.T]
    return np.array(commonest, dtype=int) < _MOST_TIED * len(x)


def twins(
    x: np.ndarray, alarm: float, seed: int, progress: Progress = no_progress
) -> np.ndarray | None:
    """Pairs × 2 rows, or None if not even a copy would stand out.

    In m dimensions, a stranger lies within r times the distance to a row's tenth neighbour with a
    chance of about 10 rᵐ. So r is set for `alarm` over all rows, with m read from the data.
    """
    count, random = len(x), np.random.default_rng(seed)
    if count < LEAST_ROWS or not x.shape[1]:
        return None
    points = _normal_scores(x, random)
    with one_blas_thread():
        axes = _evened(points)
        nearest, squares = _neighbours(points @ axes, progress)
        least = (((points - _normal_scores(x, random)) @ axes) ** 2).sum(axis=1)  # a perfect copy's
    tenth, twentieth = squares[:, _NEIGHBOUR - 1], squares[:, -1]
    dimensions = min(2 * np.log(2) / max(np.log(twentieth / tenth).mean(), 1e-9), x.shape[1])
    ratio = min((alarm / (count * _NEIGHBOUR)) ** (1 / dimensions), _GREATEST_RATIO)
    reach = ratio**2 * tenth
    # Rows that are extreme in every column pin the curves, which leaves them no details.
    is_judged = np.abs(points).mean(axis=1) < _EXTREME
    rows, places = np.nonzero((squares < reach[:, None]) & is_judged[:, None])
    if not len(rows) and np.median(least / reach) > 1:
        return None
    return np.unique(np.sort(np.column_stack([rows, nearest[rows, places]]), axis=1), axis=0)


def _normal_scores(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """By a smooth curve, since ranks would part a value from its copy.

    A value moves at random within its last digit. Gaps, and values too common to be copies, are
    spread over the scores that they share.
    """
    scores = np.array([NormalDist().inv_cdf((n + 0.5) / len(x)) for n in range(len(x))])
    knots = np.unique(scores.searchsorted(np.arange(-5, 5.5, 0.5)).clip(max=len(x) - 1))
    found = scores[np.lexsort((random.random(x.shape), x), axis=0).argsort(axis=0)]
    for values, own in zip(x.T, found.T, strict=True):
        distinct, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
        rare, ordered = (sizes[level] <= _NEIGHBOUR) & ~np.isnan(values), np.sort(values)
        if rare.sum() > 1 and len(steps := np.diff(distinct[~np.isnan(distinct)])):
            known = knots.clip(max=np.count_nonzero(~np.isnan(values)) - 1)
            moved = values[rare] + steps.min() * (random.random(rare.sum()) - 0.5)
            own[rare] = np.interp(moved, ordered[known], scores[known])
    return found


def _evened(points: np.ndarray) -> np.ndarray:
    """Axes that weigh down what most columns share, such as size, so that details count."""
    _, spreads, axes = np.linalg.svd(points, full_matrices=False)
    most = spreads[min(_SHARED_AXES, len(spreads) - 1)]
    return axes.T * np.minimum(1, most / np.maximum(spreads, 1e-12))


def _neighbours(points: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest twenty, in order, and their squared distances."""
    lengths, step = (points**2).sum(axis=1), max(_CELLS_AT_ONCE // len(points), 1)
    nearest, squares = [], []
    for start in range(0, len(points), step):
        own = slice(start, start + step)
        apart = lengths[own, None] + lengths - 2 * points[own] @ points.T
        np.fill_diagonal(apart[:, start:], np.inf)
        near = np.argpartition(apart, 2 * _NEIGHBOUR, axis=1)[:, : 2 * _NEIGHBOUR]
        near = np.take_along_axis(near, np.take_along_axis(apart, near, 1).argsort(axis=1), 1)
        nearest.append(near)
        squares.append(np.take_along_axis(apart, near, 1))
        progress(start / len(points))
    return np.concatenate(nearest), np.concatenate(squares)


def joined(patients: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """New numbers from 0, which a pair's patients share."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = patients.max() + 1
    links = coo_array((np.ones(len(pairs)), tuple(patients[pairs].T)), shape=(size, size))
    return connected_components(links, directed=False)[1][patients]
