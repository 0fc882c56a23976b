"""The ways to partition rows, behind one call that resampling can repeat on any of them."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from kitsview.stats.clustering.geometry import Floats, Labels
from kitsview.stats.clustering.kmeans import Cloud
from kitsview.stats.clustering.mixture import Mixture, best_mixture, fit_mixture

Random = np.random.Generator


class Method(Protocol):
    def partitions(self, rows: Labels, counts: Sequence[int], random: Random) -> list[Labels]:
        """Labels of these rows, for each number of clusters."""


class KMeans:
    def __init__(self, values: Floats, restarts: int) -> None:
        self._cloud, self._restarts = Cloud.of(values), restarts

    def partitions(self, rows: Labels, counts: Sequence[int], random: Random) -> list[Labels]:
        cloud = self._cloud.take(rows)
        return [cloud.kmeans(k, self._restarts, random)[0] for k in counts]


class Hierarchy:
    def __init__(self, distances: Floats, linkage: str) -> None:
        self._distances, self._linkage = distances, linkage

    def tree(self, rows: Labels) -> Floats:
        """SciPy's linkage matrix."""
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import squareform

        pairs = squareform(self._distances[rows].take(rows, axis=1), checks=False)
        return linkage(pairs, self._linkage)

    def partitions(self, rows: Labels, counts: Sequence[int], random: Random) -> list[Labels]:
        from scipy.cluster.hierarchy import fcluster

        tree = self.tree(rows)
        tree[:, 2] = np.arange(len(tree))  # so that tied heights still give k clusters
        return [fcluster(tree, k, "maxclust").astype(np.int64) - 1 for k in counts]


class Mixtures:
    """BIC chooses the covariances' shape for each k on all the rows, and resamples keep it."""

    def __init__(self, values: Floats, restarts: int) -> None:
        self._values, self._restarts = values, restarts
        # Groups that lie side by side along a shared long axis show only once it is shortened.
        sphered = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[0]
        self._starts = KMeans(values, restarts), KMeans(sphered, restarts)
        self.fits: dict[int, Mixture] = {}

    def fit(self, k: int, random: Random) -> None:
        starts = self._start(np.arange(len(self._values)), k, random)
        self.fits[k] = best_mixture(self._values, starts)

    def partitions(self, rows: Labels, counts: Sequence[int], random: Random) -> list[Labels]:
        if len(rows) == len(self._values):
            return [self.fits[k].labels for k in counts]
        return [self._refit(rows, k, random).labels for k in counts]

    def _refit(self, rows: Labels, k: int, random: Random) -> Mixture:
        values, shape = self._values[rows], self.fits[k].shape
        fits = [fit_mixture(values, start, shape, 1e-3) for start in self._start(rows, k, random)]
        return min(fits, key=lambda fit: fit.bic)

    def _start(self, rows: Labels, k: int, random: Random) -> list[Labels]:
        return [method.partitions(rows, [k], random)[0] for method in self._starts]
