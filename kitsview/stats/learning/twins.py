"""Rows so alike that one is probably a copy of the other, perhaps with noise added."""

import numpy as np

from kitsview.core.context import Progress, no_progress

LEAST_ROWS = 30
_NEIGHBOUR = 10
_MOST_TIED = 0.2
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

    Distances are between ranks, with ties broken at random, so that coarse values prove little.
    In m dimensions, a stranger lies within r times the distance to a row's tenth neighbour with a
    chance of about 10 rᵐ. So r is set for `alarm` over all rows, with m read from the data.
    """
    count, random = len(x), np.random.default_rng(seed)
    if count < LEAST_ROWS or not x.shape[1]:
        return None
    ranks = np.empty(x.shape)
    ties = np.empty(x.shape)
    for column, values in enumerate(x.T):
        order = np.lexsort((random.random(count), values))
        ranks[order, column] = np.arange(count) / count
        _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
        ties[:, column] = (sizes[level] + 1) / count
    nearest, squares = _neighbours(ranks, progress)
    tenth, twentieth = squares[:, _NEIGHBOUR - 1], squares[:, -1]
    dimensions = min(2 * np.log(2) / max(np.log(twentieth / tenth).mean(), 1e-9), x.shape[1])
    ratio = min((alarm / (count * _NEIGHBOUR)) ** (1 / dimensions), _GREATEST_RATIO)
    reach = ratio**2 * tenth
    rows, places = np.nonzero(squares < reach[:, None])
    if not len(rows) and np.median((ties**2).sum(axis=1) / 6 / reach) > 1:
        return None
    return np.unique(np.sort(np.column_stack([rows, nearest[rows, places]]), axis=1), axis=0)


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
