"""DeLong's standard error of an AUC, and of the difference between two on the same patients.

It takes the scores as given, so for cross-validated ones it is widened as a resampled one is.
"""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.stats.distributions import Z_95, normal_p
from kitsview.stats.evaluation.resampling import fold_count, widened_variance
from kitsview.stats.learning.held_out import HeldOut


@dataclass(frozen=True)
class DeLong:
    """Subtracting two pairs them."""

    estimate: float
    influence: np.ndarray
    """Repeats × patients: what each adds to the estimate's error."""
    folds: int = 1

    def __sub__(self, other: "DeLong") -> "DeLong":
        return DeLong(self.estimate - other.estimate, self.influence - other.influence, self.folds)

    @property
    def std_error(self) -> float:
        if np.isnan(self.influence).any():
            return math.nan
        return math.sqrt(widened_variance(self.influence, self.folds) * self.influence.shape[1])

    def bounds(self, least: float = 0.0) -> tuple[float, float]:
        reach = Z_95 * self.std_error
        lower, upper = np.clip([self.estimate - reach, self.estimate + reach], least, 1)
        return float(lower), float(upper)

    def p(self, null: float = 0.0) -> float:
        return normal_p((self.estimate - null) / self.std_error) if self.std_error else math.nan

    def against_chance(self, chance: float, least: float = 0.0) -> list[float]:
        """The estimate, its bounds, its error and p. As in `Draws.interval`, cross-validation
        cannot show a model to be worse than chance."""
        (lower, upper), p = self.bounds(least), self.p(chance)
        if self.folds > 1 and upper < chance:
            upper, p = chance, normal_p(Z_95)
        return [self.estimate, lower, upper, self.std_error, p]


def delong(positive: np.ndarray, scores: np.ndarray, patients: np.ndarray) -> DeLong:
    """A patient's rows are summed, which is Obuchowski's form for clustered data."""
    estimate, influence = _placements(positive, scores, patients, np.zeros(len(scores), int))
    return DeLong(estimate, influence[None])


def held_out_delong(held_out: HeldOut) -> DeLong:
    """Of the AUC within folds, averaged over the repeats."""
    positive = held_out.target.values == 1
    each = [
        _placements(positive, scores, held_out.patients, folds)
        for scores, folds in zip(held_out.predictions[..., -1], held_out.folds, strict=True)
    ]
    estimates, influences = zip(*each, strict=True)
    return DeLong(float(np.mean(estimates)), np.array(influences), fold_count(held_out))


def _placements(
    positive: np.ndarray, scores: np.ndarray, patients: np.ndarray, folds: np.ndarray
) -> tuple[float, np.ndarray]:
    """The AUC and each patient's influence. A row meets the other class only in its own fold."""
    first = folds.astype(np.int64) * len(scores)
    keys = first + np.unique(scores, return_inverse=True)[1]
    influence, estimate = np.zeros(patients.max() + 1), math.nan
    for side, own in enumerate((~positive, positive)):
        sought = first[own], keys[own], keys[own] + 1, first[own] + len(scores)
        start, below, through, end = np.searchsorted(np.sort(keys[~own]), sought)
        pairs, middle = end - start, (below + through) / 2
        ordered = middle - start if side else end - middle
        estimate, count = float(ordered.sum() / pairs.sum()), len(np.unique(patients[own]))
        scale = math.sqrt(count / (count - 1)) / pairs.sum() if count > 1 else math.nan
        errors = (ordered - estimate * pairs) * scale
        influence += np.bincount(patients[own], errors, len(influence))
    return estimate, influence
