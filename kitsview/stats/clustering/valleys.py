"""Whether rows thin out between neighbouring clusters, as they do not in a continuum that is cut.

With one peak, no stretch of a line is emptier than the stretches on both sides of it. Each row is
placed on the line between two centres that were found without it, so a clustering cannot dig the
valley that it is judged by.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import bdtr

from kitsview.stats.clustering.geometry import Floats, Labels, centres_of, squared_distances
from kitsview.stats.clustering.resampling import FOLDS

LEVEL = 0.05
LONE_LEVEL = 0.001
HIGHEST_FLOOR = 0.7
"""A large cohort makes any ripple significant, so a valley must also be this low."""
SMALLEST_CLUSTER = 5
_SHRINKAGE = 0.05
_PEAK = 0.75
_SHOULDERS = (1.25, 2.0)
"""In a cluster's SDs from its centre: how far its peak reaches, and where a valley may begin."""


@dataclass(frozen=True)
class Border:
    between: tuple[int, int]
    p: float
    floor: float
    """The density in the valley, as a share of that on the lower peak."""

    def is_valley(self, level: float) -> bool:
        return self.p < level and self.floor <= HIGHEST_FLOOR


@dataclass(frozen=True)
class Valleys:
    borders: tuple[Border, ...] = ()
    """Along the shortest tree that joins the centres. Outliers have none."""

    @property
    def weakest(self) -> Border:
        return max(self.borders, key=lambda own: own.p, default=Border((0, 0), np.nan, np.nan))

    @property
    def distinct(self) -> bool:
        return bool(self.borders) and all(own.is_valley(LEVEL) for own in self.borders)

    @property
    def certain(self) -> list[Border]:
        """Valleys that stand even when picked out from among many borders."""
        return [own for own in self.borders if own.is_valley(LONE_LEVEL)]


def spread_ties(values: Floats, random: np.random.Generator) -> Floats:
    """Undo rounding and capping, whose heaps and holes would pass for peaks and valleys."""
    spread = values.copy()
    for column in spread.T:
        levels, own, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(levels) in (1, len(column)):
            continue
        halves = np.diff(levels) / 2
        below, above = np.append(halves[0], halves), np.append(halves, halves[-1])
        for reach, end, rest in ((below, 0, levels[1:]), (above, -1, levels[:-1])):
            odds = counts[end] / (len(column) - counts[end])
            reach[end] = max(reach[end], min(odds, 1) * np.ptp(rest))
        column += np.where(counts[own] > 1, random.uniform(-below[own], above[own]), 0)
    return spread


def find_valleys(values: Floats, labels: Labels, subsamples: Labels) -> Valleys:
    """`subsamples` are rounds of labels with −1 for rows left out; the median round counts."""
    large = np.flatnonzero(np.bincount(labels) >= SMALLEST_CLUSTER)
    if len(large) < 2:
        return Valleys()
    k = int(max(labels.max(), subsamples.max())) + 1
    centres = centres_of(values, labels, k)
    axes, centres = _rounding_axes(values - centres[labels]), centres[large]
    lengths = squared_distances(centres @ axes, centres @ axes) + 1  # to SciPy, 0 is no edge
    borders = np.transpose(minimum_spanning_tree(np.triu(lengths, 1)).nonzero())
    rounds = []
    for folds in subsamples.reshape(-1, FOLDS, len(labels)):
        placed = [_place(values, fold, k, centres, borders) for fold in folds]
        rounds.append([_valley(*border) for border in np.concatenate(placed, axis=2)])
    tests = zip(large[borders].tolist(), np.median(rounds, axis=0).tolist(), strict=True)
    return Valleys(tuple(Border((a, b), p, floor) for (a, b), (p, floor) in tests))


def _rounding_axes(offsets: Floats) -> Floats:
    """Axes on which clusters are round, so the line between two is Fisher's discriminant."""
    squares, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
    return axes / np.sqrt(squares + _SHRINKAGE * squares.mean() + np.finfo(float).tiny ** 0.25)


def _place(values: Floats, fold: Labels, k: int, named: Floats, borders: Labels) -> Floats:
    """By border, the rows left out: where they lie from −1 to 1, and whether in its clusters.

    They lie nowhere (NaN) if this fold did not find the same two clusters.
    """
    centres, rows = centres_of(values, fold, k), values[fold < 0]
    matched = linear_sum_assignment(squared_distances(named, centres))[1]
    drift = np.linalg.norm(centres[matched] - named, axis=1)[borders].max(axis=1)
    recurs = drift < np.linalg.norm(np.subtract(*named[borders.T]), axis=1)
    axes = _rounding_axes(values[fold >= 0] - centres[fold[fold >= 0]])
    centres, rows = centres @ axes, rows @ axes
    distances, apart = squared_distances(rows, centres), squared_distances(centres, centres)
    placed = []
    for (a, b), is_same in zip(matched[borders], recurs, strict=True):
        along = (distances[:, a] - distances[:, b]) / max(apart[a, b], 1e-12)
        # A row counts if sliding it along the line brings it onto the two clusters' own border.
        # That picks a tube, which has no waist; the two clusters' members alone may have one.
        slid = distances - np.outer(along, apart[b] - apart[a]) / 2
        in_tube = is_same & np.isin(slid.argmin(axis=1), (a, b))
        placed.append([np.where(in_tube, along, np.nan), np.isin(distances.argmin(axis=1), (a, b))])
    return np.array(placed)


def _valley(along: Floats, is_member: Floats) -> tuple[float, float]:
    """The p-value and the floor, by binomial tests of the valley's rows against each peak's.

    Having to pass against both peaks more than pays for trying two widths: see docs/phenotypes.md.
    """
    sides = [along[(is_member > 0) & side] for side in (along < 0, along >= 0)]
    if min(map(len, sides)) < SMALLEST_CLUSTER:
        return 1.0, 1.0
    middles = np.array([side.mean() for side in sides])
    spreads = np.array([side.std(ddof=1) for side in sides]) + 1e-6
    peaks = (np.abs(along - middles[:, None]) <= _PEAK * spreads[:, None]).sum(axis=1)
    if not peaks.all():
        return 1.0, 1.0
    # The higher peak's slope runs further before it has fallen to the same height.
    excess = 2 * np.log(peaks / spreads / (peaks / spreads).min())
    best = 1.0, 1.0
    for shoulder in _SHOULDERS:
        low, high = middles + np.sqrt(shoulder**2 + excess) * spreads * (1, -1)
        if high > low:
            count = np.count_nonzero((along > low) & (along < high))
            odds = (high - low) / (2 * _PEAK * spreads)
            p = bdtr(count, count + peaks, odds / (1 + odds)).max()
            best = min(best, (p, (count / peaks / odds).max()))
    return best
