"""Cox regression, and the exact score test of proportional hazards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.collinearity import is_collinear, is_constant
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.survival.kaplan_meier import kaplan_meier
from kitsview.stats.survival.partial_likelihood import PartialLikelihood, RiskSets

_MOST_STEPS = 100
_CONVERGED = 1e-9
"""The gain in log likelihood that is left to make."""
_LEAST_INFORMATION = 1e-12
_FLAT_VARIANCE = 1e7


@dataclass(frozen=True)
class CoxFit:
    """Arrays have one entry per column. Three kinds of column have NaN for an estimate."""

    estimate: np.ndarray
    std_error: np.ndarray
    constant: np.ndarray
    """Left out: it does not vary among the patients at risk."""
    collinear: np.ndarray
    """Left out: it is a combination of earlier columns."""
    separating: np.ndarray
    """The likelihood has no maximum in it. The other columns take their values in that limit."""
    risk: np.ndarray
    """Each patient's linear predictor, up to a constant."""
    likelihood_ratio: ChiSquareTest
    optimum: PartialLikelihood
    """On the columns that were not left out, centred and scaled."""


def fit_cox(
    time: np.ndarray, event: np.ndarray, matrix: np.ndarray, progress: Progress = no_progress
) -> CoxFit:
    """`event` is boolean, with at least one true. Ties are handled by Efron's method."""
    at_risk = time >= time[event].min()
    constant, collinear = is_constant(matrix[at_risk]), is_collinear(matrix[at_risk])
    used = ~(constant | collinear)
    centred = matrix[:, used] - np.quantile(matrix[at_risk], 0.5, axis=0, method="lower")[used]
    scale = np.array([_typical_size(column) for column in centred[at_risk].T])
    scaled = centred / scale
    sets = RiskSets(time[at_risk], event[at_risk], scaled[at_risk])
    null = PartialLikelihood(sets, np.zeros(len(scale)))
    optimum, variance, finite = _maximise(null, progress)

    estimate, std_error = np.full((2, matrix.shape[1]), np.nan)
    estimate[used] = np.where(finite, optimum.coefficients / scale, np.nan)
    std_error[used] = np.where(finite, np.sqrt(variance) / scale, np.nan)
    gain = max(0.0, optimum.log_likelihood - null.log_likelihood)
    return CoxFit(
        estimate,
        std_error,
        constant,
        collinear,
        separating=used & np.isnan(estimate),
        risk=(scaled * optimum.coefficients).sum(axis=1),  # with @, equal rows can round apart
        likelihood_ratio=ChiSquareTest(2 * gain, len(scale)),
        optimum=optimum,
    )


def _typical_size(centred: np.ndarray) -> float:
    """A scale that an outlier does not set, and that is 1 for an indicator."""
    sizes = np.abs(centred)
    return float(np.median(sizes[sizes > 1e-12 * sizes.max()]))


def _maximise(
    point: PartialLikelihood, progress: Progress
) -> tuple[PartialLikelihood, np.ndarray, np.ndarray]:
    """Newton's method. Gives the optimum, the variances, and which coefficients are finite."""
    for count in range(_MOST_STEPS):
        progress(count / (count + 4))
        score, covariance = point.score(), _invert(point.information())
        step = covariance @ score
        point = _advance(point, step)
        if step @ score < _CONVERGED:
            # At a maximum the variance has settled. Where there is none, each step multiplies
            # it by about e, until rounding takes over.
            variance = np.diag(_invert(point.information()))
            return point, variance, variance < np.minimum(1.2 * np.diag(covariance), _FLAT_VARIANCE)
    return point, np.diag(covariance), np.zeros(len(step), dtype=bool)


def _advance(point: PartialLikelihood, step: np.ndarray) -> PartialLikelihood:
    # A step for a rare level can leap to where the likelihood is too flat to find the way back.
    allowed = 5 / np.ptp(point.sets.matrix, axis=0) + np.abs(point.coefficients)
    step = step / np.max(np.abs(step) / allowed, initial=1.0)
    for halvings in range(20):
        trial = PartialLikelihood(point.sets, point.coefficients + step / 2**halvings)
        if trial.log_likelihood >= point.log_likelihood - _CONVERGED:
            return trial
    return point


def _invert(information: np.ndarray) -> np.ndarray:
    """A direction with no information gets a vast variance, and leaves the others alone."""
    values, vectors = np.linalg.eigh(information)
    return (vectors / np.maximum(np.abs(values), _LEAST_INFORMATION)) @ vectors.T


def proportional_hazards(
    fit: CoxFit, time: np.ndarray, event: np.ndarray, groups: Sequence[Sequence[int]]
) -> list[ChiSquareTest]:
    """For each group of columns, whether its effect changes with time, as R's cox.zph tests it.

    This is Grambsch and Therneau's score test for adding column × g(time), with the full
    information matrix and g as 1 − Kaplan–Meier. Columns without an estimate are not tested.
    """
    optimum = fit.optimum
    event_times = optimum.sets.time[optimum.sets.event]
    elapsed = 1 - kaplan_meier(time, event).survival_at(event_times, just_before=True)
    elapsed -= elapsed.mean()
    score, mixed = optimum.score(elapsed), optimum.information(elapsed)
    information = optimum.information(elapsed**2) - mixed @ _invert(optimum.information()) @ mixed
    position = np.cumsum(~(fit.constant | fit.collinear)) - 1

    def test(columns: Sequence[int]) -> ChiSquareTest:
        own = [position[column] for column in columns if not np.isnan(fit.estimate[column])]
        block = information[np.ix_(own, own)]
        noise = 1e-7 * np.mean(elapsed**2)
        if not own or not noise or np.linalg.eigvalsh(block)[0] <= noise:
            return ChiSquareTest(math.nan, len(own))
        return ChiSquareTest(float(score[own] @ np.linalg.solve(block, score[own])), len(own))

    return [test(columns) for columns in groups]
