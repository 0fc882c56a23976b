"""Correlation coefficients, with 95% intervals by Fisher's transformation."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from kitsview.stats.collinearity import is_constant, unit_vector
from kitsview.stats.distributions import Z_95

_MOST_PERMUTED = 7


@dataclass(frozen=True)
class Correlation:
    """A value is NaN where a variable is constant or the points are too few for it."""

    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p: float = math.nan


def pearson(x: np.ndarray, y: np.ndarray) -> Correlation:
    return _correlate(x, y, ranked=False)


def spearman(x: np.ndarray, y: np.ndarray) -> Correlation:
    """The interval uses Bonett and Wright's variance, and p the t approximation from 8 points."""
    return _correlate(x, y, ranked=True)


def kendall(x: np.ndarray, y: np.ndarray) -> Correlation:
    """Tau-b. The interval uses Fieller, Hartley and Pearson's variance."""
    from scipy.stats import kendalltau

    if len(x) < 3 or is_constant(x) or is_constant(y):
        return Correlation()
    tau, p = map(float, kendalltau(x, y))
    return _with_interval(tau, p, 0.437 / (len(x) - 4)) if len(x) > 4 else Correlation(tau, p=p)


def ranks(matrix: np.ndarray) -> np.ndarray:
    """Within each column, from 1. Ties share their mean rank, and NaN stays NaN."""
    return pd.DataFrame(matrix).rank().to_numpy()


def _correlate(x: np.ndarray, y: np.ndarray, *, ranked: bool) -> Correlation:
    from scipy.special import betainc

    count = len(x)
    if count < 3 or is_constant(x) or is_constant(y):
        return Correlation()
    if ranked:
        x, y = (pd.Series(values).rank().to_numpy() for values in (x, y))
    r = float(np.clip(unit_vector(x) @ unit_vector(y), -1, 1))
    p = float(betainc(count / 2 - 1, 0.5, (1 - r) * (1 + r)))
    if ranked and count <= _MOST_PERMUTED:  # t would call four points in order p < 0.001
        chance = np.array(list(permutations(unit_vector(y)))) @ unit_vector(x)
        p = float(np.mean(np.abs(chance) >= abs(r) - 1e-9))
    if count == 3:
        return Correlation(r, p=p)
    return _with_interval(r, p, (1 + r * r / 2 if ranked else 1) / (count - 3))


def _with_interval(r: float, p: float, variance: float) -> Correlation:
    reach = math.tanh(Z_95 * math.sqrt(variance))
    # tanh(atanh(r) ± margin), in a form that also holds at r = ±1
    return Correlation(r, (r - reach) / (1 - r * reach), (r + reach) / (1 + r * reach), p)
