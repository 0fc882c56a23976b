"""A Gaussian mixture of an image's values, fitted to their histogram."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.stats.codebook import Histogram, fit_centres, nearest

Floats = NDArray[np.float64]

_BINS = 256
_MOST_ROUNDS = 1000
_SETTLED = 1e-6
"""The gain in log-likelihood per voxel at which the fit stops."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """Components in rising order of their means."""

    shares: Floats
    means: Floats
    deviations: Floats

    def log_densities(self, values: Floats) -> Floats:
        """Components × values, each weighted by its share."""
        scaled = (values - self.means[:, None]) / self.deviations[:, None]
        return np.log(self.shares / self.deviations / np.sqrt(2 * np.pi))[:, None] - scaled**2 / 2

    def likeliest(self, values: NDArray[Any], histogram: Histogram) -> NDArray[np.uint8]:
        """The component of each value, going by the nearest in their histogram."""
        levels = histogram.values
        best = self.log_densities(levels).argmax(axis=0).astype(np.uint8)
        ends = np.flatnonzero(np.diff(best))
        borders = (levels[ends] + levels[ends + 1]) / 2
        return best[np.append(ends, -1)][np.searchsorted(borders, values)]


def fit_mixture(histogram: Histogram, count: int) -> Mixture:
    """By expectation and maximisation, from the k-means clusters. There must be so many values."""
    histogram = coarsened(histogram)
    levels, weights = histogram.values, histogram.counts / histogram.total
    start = nearest(levels, fit_centres(histogram, count))
    # The variance of rounding keeps a component from collapsing onto one value.
    least = np.median(np.diff(levels)) ** 2 / 12
    belonging, earlier = np.eye(count)[:, start], -np.inf
    for _ in range(_MOST_ROUNDS):
        mass = belonging * weights
        shares = mass.sum(axis=1).clip(1e-200)
        means = mass @ levels / shares
        deviations = np.sqrt((mass * (levels - means[:, None]) ** 2).sum(axis=1) / shares + least)
        logs = Mixture(shares, means, deviations).log_densities(levels)
        highest = logs.max(axis=0)
        belonging = np.exp(logs - highest)
        totals = belonging.sum(axis=0)
        belonging /= totals
        likelihood = float(weights @ (highest + np.log(totals)))
        if likelihood - earlier < _SETTLED:
            break
        earlier = likelihood
    order = np.argsort(means)
    return Mixture(shares[order], means[order], deviations[order])


def coarsened(histogram: Histogram) -> Histogram:
    """A few hundred bins, none of which spans much of the range, the finer bins or the voxels."""
    values, counts = histogram.values, histogram.counts
    by_value = np.floor((values - values[0]) / np.ptp(values) * _BINS)
    by_rank = np.arange(len(values)) * _BINS // len(values)
    by_share = np.floor((counts.cumsum() - counts / 2) / histogram.total * _BINS)
    firsts = np.flatnonzero(np.diff(by_value + by_rank + by_share, prepend=-1))
    merged = np.add.reduceat(counts, firsts)
    return Histogram(np.add.reduceat(counts * values, firsts) / merged, merged)
