"""Whether held-out residuals curve, fan out or depart from a normal distribution."""

import math
from statistics import NormalDist

import numpy as np

from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.evaluation.calibration import cap_of, on_record, windows
from kitsview.stats.learning.held_out import HeldOut

_FEWEST_ROWS = 20
_CLEAR_OF_CAP = 2.0
"""In RMSEs. Nearer than that, the cap alone would bend the residuals and narrow them."""


def residual_curve(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """The mean residual in each window of the calibration curve."""
    near = windows(predicted := on_record(held_out))
    return ((near * (held_out.target.values - predicted)[:, None]) @ weights) / (near @ weights)


def normal_scores(residuals: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """Each exact residual's normal quantile. The others are known only to be at least theirs."""
    order = np.lexsort((~exact, residuals))
    hazard = exact[order] / np.arange(len(order), 0, -1)
    beyond = np.cumprod(np.r_[1, 1 - hazard])
    shares = np.clip(1 - (beyond[1:] + beyond[:-1]) / 2, 1e-12, None)
    return np.array([NormalDist().inv_cdf(share) for share in shares])[np.argsort(order)]


def residual_tests(held_out: HeldOut) -> dict[str, ChiSquareTest]:
    """On each patient's first row in the first repeat.

    A score test of the squared prediction that allows for unequal spread, Koenker's form of the
    Breusch-Pagan test, and Jarque-Bera.
    """
    first = np.unique(held_out.patients, return_index=True)[1]
    predicted = on_record(held_out)[0, first]
    residuals = held_out.target.values[first] - predicted
    clear = predicted + _CLEAR_OF_CAP * np.sqrt(np.mean(residuals**2)) < cap_of(held_out)
    curvature = spread = normality = math.nan
    if (count := clear.sum()) >= _FEWEST_ROWS:
        with np.errstate(all="ignore"):
            x, y = ((v[clear] - v[clear].mean()) / v[clear].std() for v in (predicted, residuals))
            bend, rest = (v - v.mean() - x * np.mean(x * v) for v in (x**2, y))
            curvature = (bend @ rest) ** 2 / (bend**2 @ rest**2)
            spread = count * np.mean(x * y**2) ** 2 / np.var(y**2)
            normality = count * (np.mean(y**3) ** 2 / 6 + (np.mean(y**4) - 3) ** 2 / 24)
    return {
        "curvature": ChiSquareTest(float(curvature), 1),
        "spread": ChiSquareTest(float(spread), 1),
        "normality": ChiSquareTest(float(normality), 2),
    }
