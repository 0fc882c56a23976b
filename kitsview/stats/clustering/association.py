"""How closely another column follows the clusters."""

import numpy as np
import pandas as pd

from kitsview.stats.clustering.geometry import Labels
from kitsview.stats.distributions import ChiSquareTest


def with_numbers(labels: Labels, values: np.ndarray) -> tuple[float, ChiSquareTest]:
    """The correlation ratio of the ranks, from 0 to 1, and Kruskal and Wallis's test."""
    ranks = pd.Series(values).rank()
    share = ranks.groupby(labels).transform("mean").var() / ranks.var()
    return float(np.sqrt(share)), ChiSquareTest((len(ranks) - 1) * share, len(set(labels)) - 1)


def with_categories(labels: Labels, values: np.ndarray) -> tuple[float, ChiSquareTest]:
    """Cramér's V and Pearson's test."""
    seen = pd.crosstab(labels, pd.factorize(values)[0]).to_numpy()
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(labels)
    statistic, free = float(((seen - expected) ** 2 / expected).sum()), np.array(seen.shape) - 1
    strength = float(np.sqrt(statistic / len(labels) / free.min()))
    return strength, ChiSquareTest(statistic, int(free.prod()))
