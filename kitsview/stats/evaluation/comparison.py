"""Paired differences between models that were scored in the same resamples."""

import math

import numpy as np

from kitsview.stats.distributions import Z_95, normal_p
from kitsview.stats.evaluation.resampling import Draws, Scale


def difference(
    first: Draws, second: Draws, scale: Scale, support: float, chance: float | None = None
) -> list[float]:
    """First less second, its 95% bounds, and the p that those bounds imply."""
    estimate, lower, upper = (first - second).interval("any", support)
    if second.variance < 1e-20:  # a fixed mark, as chance is: say no more than the first's own
        own = first.interval(scale, support, chance) - second.estimate
        lower, upper = min(lower, own[1]), max(upper, own[2])
    reach = estimate - lower if estimate > 0 else upper - estimate
    p = normal_p(Z_95 * estimate / reach) if reach > 1e-12 else math.nan
    return [float(estimate), float(lower), float(upper), p]


def holm(p: np.ndarray) -> np.ndarray:
    """Adjusted for having looked at them all. NaN stays, and does not count."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
