"""What regressions with an intercept share: scaling, Newton's method and robust errors."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.collinearity import is_collinear, is_constant
from kitsview.stats.distributions import ChiSquareTest

Objective = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""From coefficients to a log likelihood, its score and its information."""

_MOST_STEPS = 200
_CONVERGED = 1e-10
"""The gain in log likelihood that is left to make."""
LEAST_INFORMATION = 1e-12
_LONGEST_STEP = 5.0
_FLAT_VARIANCE = 1e5


@dataclass(frozen=True)
class Scaled:
    """The columns that can be estimated, centred and scaled, after a column of ones."""

    matrix: np.ndarray
    back: np.ndarray
    """Turns its coefficients into an intercept and one for each original column."""
    constant: np.ndarray
    collinear: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Scaled":
        constant, collinear = is_constant(matrix), is_collinear(matrix)
        used = np.flatnonzero(~(constant | collinear))
        centre = np.quantile(matrix[:, used], 0.5, axis=0, method="lower")
        centred = matrix[:, used] - centre
        # An outlier does not set this scale, and it is 1 for an indicator.
        scale = np.array([np.median(own[own > 1e-12 * own.max()]) for own in np.abs(centred).T])
        back = np.zeros((matrix.shape[1] + 1, len(used) + 1))
        back[0] = [1, *(-centre / scale)]
        back[used + 1, np.arange(len(used)) + 1] = 1 / scale
        ones = np.ones(len(matrix))
        return cls(np.column_stack([ones, centred / scale]), back, constant, collinear)

    def flat(self, covariance: np.ndarray, step: np.ndarray) -> np.ndarray:
        """For the intercept and each original column, whether no finite value fits.

        Near collinearity gives vast variances too, but then Newton's next `step` moves no row.
        """
        variance = ((self.back @ covariance) * self.back).sum(axis=1)
        diverging = np.abs(self.matrix @ step).max() > 1e-3
        return diverging & (variance > _FLAT_VARIANCE * (self.back**2).sum(axis=1))


@dataclass(frozen=True)
class Fit:
    """The intercept comes first. A column that was left out has 0 for an estimate."""

    estimate: np.ndarray
    covariance: np.ndarray
    constant: np.ndarray
    collinear: np.ndarray
    """For each column, without the intercept, why it was left out."""
    fitted: np.ndarray
    """Each row's linear predictor."""
    log_likelihood: float
    test: ChiSquareTest
    """Of all terms together: by the likelihood ratio, or by Wald's test with robust errors."""

    @property
    def std_error(self) -> np.ndarray:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    @property
    def used(self) -> np.ndarray:
        """For the intercept and each column."""
        return np.append(True, ~(self.constant | self.collinear))


def maximise(
    objective: Objective, start: np.ndarray, progress: Progress = no_progress
) -> np.ndarray:
    """Newton's method with halved steps. With no maximum, it stops where little is left to gain."""
    point, (value, score, information) = start, objective(start)
    for count in range(_MOST_STEPS):
        progress(count / (count + 4))
        step = invert(information) @ score
        if step @ score < _CONVERGED:
            return point + step if np.abs(step).max() < 1e-3 else point
        # A step for a rare level can leap to where the likelihood is too flat to find the way back.
        step /= max(1.0, np.max(np.abs(step) / (_LONGEST_STEP + np.abs(point))))
        for _ in range(40):
            with np.errstate(all="ignore"):
                trial = objective(point + step)
            if trial[0] >= value - 1e-13 * abs(value):
                break
            step /= 2
        else:
            break
        point, (value, score, information) = point + step, trial
    return point


def invert(information: np.ndarray) -> np.ndarray:
    """A direction with no information gets a vast variance, and leaves the others alone."""
    values, vectors = np.linalg.eigh(information)
    return (vectors / np.maximum(np.abs(values), LEAST_INFORMATION)[..., None, :]) @ vectors.mT


def clustered(covariance: np.ndarray, scores: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The sandwich estimate from each row's score, scaled by G / (G − 1) for G clusters."""
    count = clusters.max() + 1
    sums = np.zeros((count, scores.shape[1]))
    np.add.at(sums, clusters, scores)
    influence = sums @ covariance
    return influence.T @ influence * count / max(count - 1, 1)


def wald_test(estimate: np.ndarray, covariance: np.ndarray, terms: Iterable[int]) -> ChiSquareTest:
    """That these coefficients are all 0. Those without an estimate are passed over."""
    own = [term for term in terms if np.isfinite(estimate[term]) and covariance[term, term] > 0]
    errors = np.sqrt(np.diag(covariance)[own])
    correlation = covariance[np.ix_(own, own)] / np.outer(errors, errors)
    if not own or np.linalg.eigvalsh(correlation)[0] < 1e-12:
        return ChiSquareTest(math.nan, len(own))
    z = estimate[own] / errors
    return ChiSquareTest(float(z @ np.linalg.solve(correlation, z)), len(own))
