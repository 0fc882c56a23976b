"""How closely two measurements of the same thing agree. Intervals are 95%."""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.stats.collinearity import is_constant

_LIMIT = 1.96
"""Standard deviations to each limit of agreement, as Bland and Altman round it."""


@dataclass(frozen=True)
class Estimate:
    """NaN stands for what the data cannot give."""

    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p: float = math.nan


@dataclass(frozen=True)
class StraightLine:
    slope: Estimate
    intercept: float = math.nan
    r_squared: float = math.nan


def bland_altman(differences: np.ndarray) -> tuple[Estimate, Estimate, Estimate]:
    """The bias and the two limits, with the standard errors of Bland and Altman (1999)."""
    count, bias, spread = len(differences), differences.mean(), differences.std(ddof=1)
    limit_error = spread * math.sqrt(1 / count + _LIMIT**2 / (2 * (count - 1)))
    lower, upper = (
        _student(bias + side * _LIMIT * spread, limit_error, count - 1, tested=False)
        for side in (-1, 1)
    )
    return _student(bias, spread / math.sqrt(count), count - 1), lower, upper


def least_squares(x: np.ndarray, y: np.ndarray) -> StraightLine:
    if len(x) < 3 or is_constant(x):
        return StraightLine(Estimate())
    across, up = x - x.mean(), y - y.mean()
    slope = across @ up / (across @ across)
    unexplained = np.sum((up - slope * across) ** 2)
    error = math.sqrt(unexplained / (len(x) - 2) / (across @ across))
    r_squared = math.nan if is_constant(y) else 1 - unexplained / (up @ up)
    return StraightLine(_student(slope, error, len(x) - 2), y.mean() - slope * x.mean(), r_squared)


def intraclass(*readings: np.ndarray) -> tuple[Estimate, Estimate]:
    """Shrout and Fleiss's ICC(2,1), of absolute agreement, and ICC(3,1), of consistency."""
    from scipy.special import fdtri

    values = np.array(readings, float)
    k, n = values.shape
    # Differences from the first reading are exactly zero where the readings agree.
    gaps = values - values[0]
    residuals = gaps - gaps.mean(axis=0) - gaps.mean(axis=1, keepdims=True) + gaps.mean()
    patients = k * float(np.var(values.mean(axis=0), ddof=1))
    methods = n * float(np.var(gaps.mean(axis=1), ddof=1))
    error_df = (n - 1) * (k - 1)
    error = float((residuals**2).sum()) / error_df
    if patients == 0:
        return Estimate(), Estimate()
    factors = 1, 1 / fdtri(n - 1, error_df, 0.975), fdtri(error_df, n - 1, 0.975)
    consistency = Estimate(
        *((patients * f - error) / (patients * f + (k - 1) * error) for f in factors)
    )
    if methods == error == 0:
        return consistency, consistency

    rest = k * methods + (k * n - k - n) * error
    icc = n * (patients - error) / (rest + n * patients)
    a, b = k * icc * methods, (n * (1 + (k - 1) * icc) - k * icc) * error
    df = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / error_df)  # Satterthwaite's
    scales = 1 / fdtri(n - 1, df, 0.975), fdtri(df, n - 1, 0.975)
    bounds = (n * (patients * s - error) / (rest + n * patients * s) for s in scales)
    return Estimate(icc, *bounds), consistency


def _student(value: float, error: float, df: int, *, tested: bool = True) -> Estimate:
    from scipy.special import stdtr, stdtrit

    reach = stdtrit(df, 0.975) * error
    p = 2 * stdtr(df, -abs(value) / error) if tested and error > 0 else math.nan
    return Estimate(float(value), float(value - reach), float(value + reach), float(p))
