"""Standardised differences: how far apart two groups lie, whatever their sizes and units."""

import math

import numpy as np

from kitsview.stats.collinearity import is_constant
from kitsview.stats.distributions import Z_95
from kitsview.stats.method_agreement import Estimate

_ROUNDING = 1e-9


def mean_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """First less second, over the root of their mean variance, with Bonett's (2008) interval.

    It is infinite where each group holds one value, and the two differ.
    """
    if min(len(first), len(second)) < 2:
        return Estimate()
    gap = first.mean() - second.mean()
    if is_constant(first) and is_constant(second):
        same = is_constant(np.array([first[0], second[0]]))
        return Estimate(0.0 if same else math.copysign(math.inf, gap))
    variances = np.array([first.var(ddof=1), second.var(ddof=1)])
    df = np.array([len(first), len(second)]) - 1
    d, shares = float(gap / math.sqrt(variances.mean())), variances / variances.mean()
    reach = Z_95 * math.sqrt(np.sum((d * d * shares**2 / 8 + shares) / df))
    return Estimate(d, d - reach, d + reach)


def category_difference(first: np.ndarray, second: np.ndarray) -> float:
    """Yang and Dalton's, from each group's count of every level. It has no sign.

    It is infinite where the groups share no level.
    """
    if not first.sum() or not second.sum():
        return math.nan
    if not (first * second).any():
        return math.inf
    p, q = first / first.sum(), second / second.sum()
    covariance = (np.diag(p + q) - np.outer(p, p) - np.outer(q, q)) / 2
    return math.sqrt(abs((p - q) @ np.linalg.pinv(covariance, _ROUNDING) @ (p - q)))
