"""Regression on values of which some are known only to lie above a bound.

The model is value = intercept + columns · estimate + scale × error. With normal errors it is the
tobit model; on the logarithms of times it is an accelerated failure time model. The likelihood is
maximised in Olsen's coefficients (estimate / scale, 1 / scale), in which it is concave.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.cluster_jackknife import ClusterJackknife
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import Reference, are_few
from kitsview.stats.fitting import Fit, Scaled, clustered, invert, maximise, wald_test

Errors = Literal["normal", "logistic", "extreme-value"]
_Derivatives = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A logarithm, its slope, and minus its curvature."""


def _normal(z: np.ndarray) -> tuple[_Derivatives, _Derivatives]:
    from scipy.special import log_ndtr

    density, tail = -(z**2 + math.log(2 * math.pi)) / 2, log_ndtr(-z)
    hazard = np.exp(density - tail)
    return (density, -z, np.ones_like(z)), (tail, -hazard, hazard * (hazard - z))


def _logistic(z: np.ndarray) -> tuple[_Derivatives, _Derivatives]:
    tail = -np.logaddexp(0, z)
    hazard, spread = np.exp(z + tail), np.exp(z + 2 * tail)
    return (z + 2 * tail, 1 - 2 * hazard, 2 * spread), (tail, -hazard, spread)


def _extreme_value(z: np.ndarray) -> tuple[_Derivatives, _Derivatives]:
    hazard = np.exp(np.minimum(z, 700))
    return (z - hazard, 1 - hazard, hazard), (-hazard, -hazard, hazard)


_DENSITY_AND_TAIL: Mapping[Errors, Callable[[np.ndarray], tuple[_Derivatives, _Derivatives]]] = {
    "normal": _normal,
    "logistic": _logistic,
    "extreme-value": _extreme_value,
}


def log_survival(z: np.ndarray, errors: Errors) -> np.ndarray:
    """The log of the chance that a standard error term exceeds z."""
    return _DENSITY_AND_TAIL[errors](z)[1][0]


@dataclass(frozen=True)
class CensoredLikelihood:
    """A row's standardised residual is `rows @ (coefficients, 1 / scale)`."""

    rows: np.ndarray
    """Minus the columns, then the value."""
    exact: np.ndarray
    errors: Errors = "normal"
    entry: np.ndarray | None = None
    """Minus infinity where a row was observed from the start."""

    def by_row(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The log likelihood, each row's score, and the information."""
        terms = _DENSITY_AND_TAIL[self.errors]
        value, slope, bend = np.where(self.exact, *map(np.array, terms(self.rows @ point)))
        total = value.sum() + self.exact.sum() * np.log(point[-1])
        scores, information = self.rows * slope[:, None], (self.rows.T * bend) @ self.rows
        scores[:, -1] += self.exact / point[-1]
        information[-1, -1] += self.exact.sum() / point[-1] ** 2
        if self.entry is not None:
            late = np.isfinite(self.entry)
            rows = np.column_stack([self.rows[late, :-1], self.entry[late]])
            value, slope, bend = terms(rows @ point)[1]
            total -= value.sum()
            scores[late] -= rows * slope[:, None]
            information -= (rows.T * bend) @ rows
        return float(total), scores, information

    def only(self, kept: np.ndarray) -> "CensoredLikelihood":
        entry = None if self.entry is None else self.entry[kept]
        return CensoredLikelihood(self.rows[kept], self.exact[kept], self.errors, entry)

    def maximum(self, start: np.ndarray, free_scale: bool, progress: Progress) -> np.ndarray:
        free = len(start) - (not free_scale)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            value, scores, information = self.by_row(np.append(point, start[free:]))
            return value, scores.sum(axis=0)[:free], information[:free, :free]

        return np.append(maximise(objective, start[:free], progress), start[free:])


@dataclass(frozen=True)
class CensoredFit(Fit):
    scale: float
    joint_covariance: np.ndarray
    """As `covariance`, with a last row and column for the log of the scale."""
    separating: np.ndarray
    """For the intercept and each column: the likelihood has no maximum in it, as when a level has
    no exact value. Its estimate is then arbitrary, and the others are those of the limit."""
    cooks_distance: np.ndarray
    """How far leaving each row out would move the coefficients, to first order."""

    @property
    def log_scale_error(self) -> float:
        return math.sqrt(self.joint_covariance[-1, -1])


def fit_censored(
    values: np.ndarray,
    exact: np.ndarray,
    matrix: np.ndarray,
    errors: Errors = "normal",
    *,
    below: np.ndarray | None = None,
    entry: np.ndarray | None = None,
    scale: float | None = None,
    clusters: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> CensoredFit:
    """`exact` is false where the truth lies above the value, and true at least once.

    With symmetric errors, `below` marks those inexact rows whose truth lies below instead. A row
    is observed only because it exceeded its `entry`, which may be minus infinity. `scale` fixes
    the scale. `clusters` numbers the rows' patients from 0, and gives robust errors.
    """
    scaled = Scaled.of(matrix)
    centre, spread = values.mean(), scale or values.std() or 1.0
    rows = np.column_stack([-scaled.matrix, (values - centre) / spread])
    if below is not None:
        rows[below] *= -1
    entry = None if entry is None else (entry - centre) / spread
    free = rows.shape[1] - (scale is not None)

    plain = CensoredLikelihood(rows[:, [0, -1]], exact, errors, entry)
    start = np.zeros(rows.shape[1])
    start[[0, -1]] = null = plain.maximum(np.array([0.0, 1.0]), scale is None, no_progress)
    likelihood = CensoredLikelihood(rows, exact, errors, entry)
    point = likelihood.maximum(start, scale is None, progress)
    value, scores, information = likelihood.by_row(point)
    covariance = np.zeros_like(information)
    covariance[:free, :free] = invert(information[:free, :free])
    sigma, slopes = spread / point[-1], point[:-1] / point[-1]
    # The slopes of (estimate, log scale) in Olsen's coefficients.
    jacobian = np.eye(len(point))
    jacobian[:, -1] = -np.append(slopes, 1 / point[-1])
    step = covariance @ scores.sum(axis=0)
    separating = scaled.flat((jacobian @ covariance @ jacobian.T)[:-1, :-1], step[:-1])
    jacobian = np.vstack([sigma * scaled.back @ jacobian[:-1], jacobian[-1]])

    cooks_distance = ((scores @ covariance) * scores).sum(axis=1) / free
    if clusters is not None and are_few(clusters):

        def derivatives(kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            _, scores, information = likelihood.only(kept).by_row(point)
            return scores.sum(axis=0)[:free], information[:free, :free]

        joint = ClusterJackknife.of(derivatives, clusters).covariance(jacobian[:, :free])
    else:
        covariance = covariance if clusters is None else clustered(covariance, scores, clusters)
        joint = jacobian @ covariance @ jacobian.T
    estimate = sigma * scaled.back @ point[:-1]
    estimate[0] += centre
    test = ChiSquareTest(2 * max(0.0, value - plain.by_row(null)[0]), len(point) - 2)
    if clusters is not None:
        wald = wald_test(estimate, joint, np.flatnonzero(~separating[1:]) + 1)
        test = Reference.of(clusters).test(wald)
    return CensoredFit(
        estimate,
        joint[:-1, :-1],
        scaled.constant,
        scaled.collinear,
        fitted=centre + sigma * scaled.matrix @ point[:-1],
        log_likelihood=value - exact.sum() * math.log(spread),
        test=test,
        scale=float(sigma),
        joint_covariance=joint,
        separating=separating,
        cooks_distance=cooks_distance,
    )
