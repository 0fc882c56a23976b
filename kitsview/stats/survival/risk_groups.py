"""Where to cut predicted risks into groups. Give it training rows only."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kitsview.stats.survival.hazard import hazard_by_own_time

CutMethod = Literal["median", "fixed", "optimised"]

_SMALLEST_SHARE = 0.1


@dataclass(frozen=True)
class RiskGroups:
    method: CutMethod = "median"
    quantiles: tuple[float, ...] = (1 / 3, 2 / 3)
    """Those of the method `fixed`, rising."""

    def cuts(
        self, risk: np.ndarray, time: np.ndarray, event: np.ndarray, entry: np.ndarray | None = None
    ) -> np.ndarray:
        """Rising. A risk equal to a cut falls below it."""
        if self.method == "optimised":
            return np.array([maximally_selected(risk, time, event, entry)[0]])
        return np.quantile(risk, self.quantiles if self.method == "fixed" else [0.5])


def maximally_selected(
    risk: np.ndarray, time: np.ndarray, event: np.ndarray, entry: np.ndarray | None = None
) -> tuple[float, float]:
    """The cut with the largest standardised log-rank statistic, and that statistic.

    This is Hothorn and Lausen's method, with a tenth of the rows or more on each side. Where no
    such cut exists, it gives the median.
    """
    count, order = len(risk), np.argsort(risk)
    scores = log_rank_scores(time, event, entry)
    below = np.flatnonzero(np.diff(risk[order]) > 0) + 1
    below = below[np.minimum(below, count - below) >= _SMALLEST_SHARE * count]
    if not below.size or not scores.any():
        return float(np.median(risk)), 0.0
    variance = below * (count - below) / count * scores.var(ddof=1)
    statistic = np.abs(np.cumsum(scores[order])[below - 1]) / np.sqrt(variance)
    best = below[statistic.argmax()]
    return float(risk[order[best - 1 : best + 1]].mean()), float(statistic.max())


def log_rank_scores(
    time: np.ndarray, event: np.ndarray, entry: np.ndarray | None = None
) -> np.ndarray:
    """Events seen less events expected. A group's sum is its log-rank score, and everyone's 0."""
    return event - hazard_by_own_time(time, event, entry)


def risk_group_names(count: int) -> list[str]:
    """From the lowest risk up."""
    middle = ["Medium risk"] if count == 3 else [f"Medium risk {n}" for n in range(1, count - 1)]
    return ["Low risk", *middle, "High risk"]
