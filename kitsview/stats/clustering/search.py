"""Clusters the rows for each k, and gathers the evidence by which one k is chosen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Context
from kitsview.stats.clustering import geometry, resampling
from kitsview.stats.clustering.geometry import Floats, Labels
from kitsview.stats.clustering.methods import Hierarchy, KMeans, Method, Mixtures, Random
from kitsview.stats.clustering.valleys import Valleys, find_valleys, spread_ties

_MIXTURE_AXES = 10
_ROWS_PER_AXIS = 15


@dataclass(frozen=True)
class Effort:
    most_clusters: int
    restarts: int
    references: int
    resamples: int


@dataclass(frozen=True, eq=False)
class Candidate:
    labels: Labels
    """From 0, by size."""
    silhouettes: Floats
    subsamples: Labels
    ambiguous: float
    valleys: Valleys


@dataclass(frozen=True, eq=False)
class Search:
    method: Method
    scores: Floats
    """The rows on their principal axes."""
    mixtures: Mixtures
    mixture_axes: int
    """How many leading components the mixtures were fitted to; 0 if to the columns themselves."""
    candidates: dict[int, Candidate]
    """By k, from 2."""
    gap: resampling.Gap

    @property
    def choices(self) -> dict[str, int]:
        """The k that each criterion favours."""
        own, fits = self.candidates, self.mixtures.fits

        def least(cost: Callable[[Candidate], float]) -> int:
            return min(own, key=lambda k: cost(own[k]))

        valleys = {k: len(c.valleys.borders) for k, c in own.items() if c.valleys.distinct}
        # k-means may cut a large group before it sets a small one apart.
        valleys = valleys or {k: n for k, c in own.items() if (n := len(c.valleys.certain))}
        return {
            "separation": max(valleys, key=valleys.__getitem__, default=1),
            "silhouette": least(lambda c: -np.nan_to_num(c.silhouettes.mean(), nan=-1)),
            "gap": self.gap.choice,
            "bic": min(sorted(fits), key=lambda k: fits[k].bic),
            "consensus": least(lambda c: c.ambiguous),
        }


def search_clusters(
    values: Floats, method_name: str, effort: Effort, random: Random, context: Context
) -> Search:
    """`method_name` is k-means, mixture or a linkage. Memory grows with the rows squared."""
    most, restarts = effort.most_clusters, effort.restarts
    rows, counts = len(values), range(2, most + 1)
    values = values - values.mean(axis=0)
    scores, distances = geometry.principal_scores(values), geometry.distance_matrix(values)
    axes = min(_MIXTURE_AXES, max(2, rows // _ROWS_PER_AXIS), scores.shape[1])
    reduced = axes < values.shape[1]
    modelled = scores[:, :axes] if reduced else values
    mixtures, streams = Mixtures(modelled, restarts), random.spawn(most)
    context.map(lambda k: mixtures.fit(k, streams[k - 1]), range(1, most + 1), "Mixtures")

    method: Method = Hierarchy(distances, method_name)
    if method_name == "k-means":
        method = KMeans(scores, restarts)
    elif method_name == "mixture":
        method = mixtures
    partitions = method.partitions(np.arange(rows), counts, random)
    rounds = effort.resamples // resampling.FOLDS
    subsamples = resampling.subsample_labels(method, rows, counts, rounds, random, context)

    leading = scores[:, : max(axes, most - 1)]
    untied = spread_ties(values, random) @ geometry.axes_of(values, leading)

    def judge(k: int) -> Candidate:
        labels, own = geometry.by_size(partitions[k - 2]), subsamples[k - 2]
        return Candidate(
            labels,
            geometry.silhouettes(distances, labels),
            own,
            resampling.ambiguous_share(resampling.consensus_matrix(own)),
            find_valleys(untied, labels, own),
        )

    candidates = dict(zip(counts, context.map(judge, counts, "Separation"), strict=True))
    gap = resampling.gap_statistic(scores, most, restarts, effort.references, random, context)
    return Search(method, scores, mixtures, axes if reduced else 0, candidates, gap)
