"""DeLong's standard error of an AUC, and of the difference between two on the same patients.

It takes the scores as given, so it suits a measurement or a test set, and not cross-validation.
"""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.stats.distributions import Z_95, normal_p


@dataclass(frozen=True)
class DeLong:
    """Subtracting two pairs them."""

    estimate: float
    influence: np.ndarray
    """What each patient adds to the estimate's error."""

    def __sub__(self, other: "DeLong") -> "DeLong":
        return DeLong(self.estimate - other.estimate, self.influence - other.influence)

    @property
    def std_error(self) -> float:
        return math.sqrt(self.influence @ self.influence)

    def bounds(self, least: float = 0.0) -> tuple[float, float]:
        reach = Z_95 * self.std_error
        lower, upper = np.clip([self.estimate - reach, self.estimate + reach], least, 1)
        return float(lower), float(upper)

    def p(self, null: float = 0.0) -> float:
        return normal_p((self.estimate - null) / self.std_error) if self.std_error else math.nan


def delong(positive: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> DeLong:
    """A patient's rows are summed, which is Obuchowski's form for clustered data."""
    influence, estimate = np.zeros(patients.max() + 1), math.nan
    for side, own in enumerate((~positive, positive)):
        others = np.sort(scores[~own])
        below = np.searchsorted(others, scores[own]) + np.searchsorted(others, scores[own], "right")
        placed = below / (2 * len(others)) if side else 1 - below / (2 * len(others))
        estimate, count = float(placed.mean()), len(np.unique(patients[own]))
        scale = math.sqrt(count / (count - 1)) / len(placed) if count > 1 else math.nan
        influence += np.bincount(patients[own], (placed - estimate) * scale, len(influence))
    return DeLong(estimate, influence)
