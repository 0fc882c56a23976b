"""One clustering of all the rows, with its stability and a map."""

from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Context
from kitsview.stats.clustering.geometry import (
    Floats,
    Labels,
    axes_of,
    by_size,
    centres_of,
    squared_distances,
)
from kitsview.stats.clustering.methods import Hierarchy, Random
from kitsview.stats.clustering.resampling import bootstrap_jaccard
from kitsview.stats.clustering.search import Candidate, Effort, Search, search_clusters

MOST_ROWS = 3000
"""Distances and consensus take memory as the square of the rows, so more than this are sampled."""
ROWS_PER_CLUSTER = 5


@dataclass(frozen=True, eq=False)
class Solution:
    search: Search
    fitted: Labels
    """The rows that the search saw."""
    candidate: Candidate | None
    """The partition of them that was chosen, if there is more than one cluster."""
    labels: Labels
    """From 0, by size."""
    silhouettes: Floats
    probabilities: Floats | None
    """A mixture's, of each row's own cluster. Like silhouettes, NaN outside `fitted`."""
    remoteness: Floats
    """Each row's distance from its cluster's centre."""
    stability: Floats
    map: Floats
    explained: Floats
    """The first two principal components, and their shares of the variance."""
    tree: Floats | None

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


def solve(
    values: Floats, method: str, choice: int | str, effort: Effort, random: Random, context: Context
) -> Solution:
    """`choice` is k, or a criterion, which gives one cluster if no partition is distinct."""
    rows = len(values)
    fitted = np.sort(random.permutation(rows)[:MOST_ROWS])
    values = values - values[fitted].mean(axis=0)
    seen = values[fitted]
    search = search_clusters(seen, method, effort, random, context)
    if isinstance(choice, str):
        choice = search.choices[choice] if search.choices["separation"] > 1 else 1

    labels, silhouettes, stability = np.zeros(rows, np.int64), np.full(rows, np.nan), np.ones(1)
    probabilities = None
    if candidate := search.candidates.get(choice):
        centres = centres_of(seen, candidate.labels, candidate.labels.max() + 1)
        labels = squared_distances(values, centres).argmin(axis=1)
        labels[fitted], silhouettes[fitted] = candidate.labels, candidate.silhouettes
        labels = by_size(labels)
        stability = bootstrap_jaccard(
            search.method, labels[fitted], effort.resamples, random, context
        )
        if search.method is search.mixtures:
            probabilities = np.full(rows, np.nan)
            probabilities[fitted] = search.mixtures.fits[choice].probabilities.max(axis=0)
    offsets = values - centres_of(values, labels, labels.max() + 1)[labels]

    leading = search.scores[:, :2]
    squares, missing = (leading**2).sum(axis=0), (0, 2 - leading.shape[1])
    hierarchy = search.method if isinstance(search.method, Hierarchy) else None
    return Solution(
        search,
        fitted,
        candidate if labels.any() else None,
        labels,
        silhouettes,
        probabilities,
        np.linalg.norm(offsets, axis=1),
        stability,
        np.pad(values @ axes_of(seen, leading), ((0, 0), missing)),
        np.pad(squares / (seen**2).sum(), missing),
        hierarchy.tree(np.arange(len(fitted))) if hierarchy else None,
    )
