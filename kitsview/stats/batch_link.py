"""How far batches go with an outcome. ComBat would take that much of the signal out with them."""

from dataclasses import dataclass

import numpy as np

from kitsview.stats.combat import LEAST_IN_A_BATCH
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.learning.contract import Target

CONFOUNDING_P = 0.005
CONFOUNDING_SHARE = 0.1


@dataclass(frozen=True)
class BatchLink:
    share: float
    """Of the outcome's entropy, or of its ranks' variance, beyond what chance gives. For survival,
    the log-rank statistic for each event."""
    p: float

    @property
    def is_confounded(self) -> bool:
        return self.share >= CONFOUNDING_SHARE and self.p < CONFOUNDING_P


def batch_link(batch: np.ndarray, target: Target, patients: np.ndarray) -> BatchLink:
    """Of the batches that ComBat would correct. A patient counts once in each of theirs."""
    codes, sizes = np.unique(batch[batch >= 0], return_counts=True)
    rows = np.flatnonzero(np.isin(batch, codes[sizes >= LEAST_IN_A_BATCH]))
    rows = rows[np.unique([patients[rows], batch[rows]], axis=1, return_index=True)[1]]
    groups, target = np.unique(batch[rows], return_inverse=True)[1], target[rows]
    varies = target.exact if target.kind == "survival" else target.values != target.values[:1]
    if not groups.any() or varies is None or not varies.any():
        return BatchLink(0.0, 1.0)
    link = {"classes": _of_classes, "number": _of_number, "survival": _of_survival}[target.kind]
    share, test = link(groups, target)
    return BatchLink(float(np.clip(share, 0, 1)), float(np.nan_to_num(test.p, nan=1)))


def _of_classes(groups: np.ndarray, target: Target) -> tuple[float, ChiSquareTest]:
    """Pearson's test, and G with Williams's correction over its greatest value."""
    classes = np.unique(target.values, return_inverse=True)[1]
    counts = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(counts, (groups, classes), 1)
    sizes, totals, n = counts.sum(axis=1), counts.sum(axis=0), len(groups)
    expected, df = np.outer(sizes, totals) / n, (len(sizes) - 1) * (len(totals) - 1)
    g = 2 * np.sum(counts * np.log(np.where(counts > 0, counts / expected, 1)))
    williams = 1 + (np.sum(n / sizes) - 1) * (np.sum(n / totals) - 1) / (6 * n * df)
    test = ChiSquareTest(float(np.sum((counts - expected) ** 2 / expected)), df)
    return (g / williams - df) / (2 * totals @ np.log(n / totals)), test


def _of_number(groups: np.ndarray, target: Target) -> tuple[float, ChiSquareTest]:
    """Kruskal and Wallis's test."""
    ordered, sizes = np.sort(target.values), np.bincount(groups)
    ranks = np.searchsorted(ordered, target.values) + np.searchsorted(
        ordered, target.values, "right"
    )
    between = np.sum(np.bincount(groups, ranks - ranks.mean()) ** 2 / sizes)
    test = ChiSquareTest(float(between / ranks.var(ddof=1)), len(sizes) - 1)
    return (test.statistic - test.df) / max(len(groups) - len(sizes), 1), test


def _of_survival(groups: np.ndarray, target: Target) -> tuple[float, ChiSquareTest]:
    from kitsview.stats.survival.kaplan_meier import log_rank

    assert target.exact is not None
    test = log_rank(target.values, target.exact, groups, entry=target.entry)
    return np.nan_to_num(test.statistic - test.df) / target.exact.sum(), test
