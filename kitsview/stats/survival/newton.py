"""Newton's method for the partial likelihood, on many resamples side by side."""

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.survival.partial_likelihood import CoxData

CONVERGED = 1e-9
"""The gain in log likelihood that is left to make."""
_MOST_TRIALS = 150
_LEAST_INFORMATION = 1e-12
_FLAT_VARIANCE = 1e8


def maximise(
    data: CoxData,
    counts: np.ndarray,
    start: np.ndarray,
    ridge: np.ndarray,
    progress: Progress = no_progress,
) -> tuple[np.ndarray, np.ndarray]:
    """For each line of `counts`: the coefficients, and which of them have a finite optimum.

    Half of `ridge` times a coefficient's square is taken from the log likelihood.
    """
    shape = len(counts), len(start)
    point, step = np.broadcast_to(start, shape).copy(), np.zeros(shape)
    height, variance = np.full(len(counts), -np.inf), np.full(shape, np.inf)
    finite, was_level = np.zeros(shape, bool), np.zeros(len(counts), bool)
    going = np.ones(len(counts), bool)
    for count in range(_MOST_TRIALS):
        if not (own := np.flatnonzero(going)).size:
            break
        progress(count / (count + 4))
        trial = point[own] + step[own]
        value, score, information = data.derivatives(trial, counts[own])
        value -= trial**2 @ ridge / 2
        better = value >= height[own] - CONVERGED - 1e-13 * np.abs(value)
        step[own[~better]] /= 2
        own, trial = own[better], trial[better]
        score = score[better] - ridge * trial
        covariance = invert(information[better] + np.diag(ridge))
        full = (covariance @ score[..., None])[..., 0]
        point[own], height[own], step[own] = trial, value[better], limited(data, trial, full)
        # At a maximum the variance has settled. Where there is none, each step multiplies it by
        # about e, until rounding takes over.
        latest = np.diagonal(covariance, axis1=1, axis2=2)
        settled = latest < np.minimum(1.2 * variance[own], _FLAT_VARIANCE)
        level = (full * score).sum(axis=1) < CONVERGED
        going[own] = ~(level & (settled.all(axis=1) | was_level[own]))
        finite[own], variance[own], was_level[own] = settled & level[:, None], latest, level
    return point + np.where(finite.all(axis=1, keepdims=True), step, 0), finite


def limited(data: CoxData, point: np.ndarray, step: np.ndarray) -> np.ndarray:
    """A step for a rare level can leap to where the likelihood is too flat to find the way back."""
    allowed = 5 / data.ranges + np.abs(point)
    return step / np.max(np.abs(step) / allowed, axis=-1, initial=1.0, keepdims=True)


def invert(information: np.ndarray) -> np.ndarray:
    """A direction with no information gets a vast variance, and leaves the others alone."""
    values, vectors = np.linalg.eigh(information)
    return (vectors / np.maximum(np.abs(values), _LEAST_INFORMATION)[..., None, :]) @ vectors.mT
