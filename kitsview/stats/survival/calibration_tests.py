"""Predicted against Kaplan–Meier risks in groups: the tests of Nam and D'Agostino."""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.evaluation.calibration import risk_groups
from kitsview.stats.survival.censoring import followed_beyond, mean_risk
from kitsview.stats.survival.kaplan_meier import kaplan_meier

_MOST_GROUPS = 10
LEAST_EVENTS = 5
"""In a group. With fewer, Greenwood's variance is too rough (Demler, Paynter and Cook, 2015)."""
_AMPLE_EVENTS = 25
"""Groups of five events reject a true model twice as often as they should, so more are sought."""


@dataclass(frozen=True)
class CalibrationGroups:
    """From the lowest predicted risk up. Arrays but the first have one entry per group."""

    group: np.ndarray
    """Of each row."""
    patients: np.ndarray
    events: np.ndarray
    predicted: np.ndarray
    observed: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    variance: np.ndarray
    """Greenwood's, of `observed`."""

    def nam_dagostino(self, fitted: bool) -> ChiSquareTest:
        """Its binomial variance ignores censoring, so it rejects too often where there is much."""
        return self._test(self.predicted * (1 - self.predicted) / self.patients, fitted)

    def greenwood(self, fitted: bool) -> ChiSquareTest:
        return self._test(self.variance, fitted)

    def _test(self, variance: np.ndarray, fitted: bool) -> ChiSquareTest:
        """Risks that were `fitted` to these patients have the right mean, which costs a degree."""
        df = len(variance) - fitted
        if not df or not (variance > 0).all():
            return ChiSquareTest(math.nan, df)
        return ChiSquareTest(float(((self.observed - self.predicted) ** 2 / variance).sum()), df)


def calibration_groups(
    risk: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    horizon: float,
    least: int = 0,
    entry: np.ndarray | None = None,
) -> CalibrationGroups:
    """Tenths of the risk, joined until each has `least` events and outlasts the horizon."""
    happened, tenths = event & (time <= horizon), risk_groups(risk, _MOST_GROUPS)
    least = least or int(np.clip(happened.sum() // 6, LEAST_EVENTS, _AMPLE_EVENTS))
    joined, count, events, outlasting = [], 0, 0, 0
    followed = followed_beyond(time, np.array([horizon]), entry)[:, 0]
    tallies = np.bincount(tenths, happened), np.bincount(tenths, followed)
    for own_events, own_outlasting in zip(*tallies, strict=True):
        joined.append(count)
        events, outlasting = events + own_events, outlasting + own_outlasting
        if events >= least and outlasting:
            count, events, outlasting = count + 1, 0, 0
    group = np.minimum(joined, max(count - 1, 0))[tenths]
    found = []
    for own in (group == each for each in range(group.max() + 1)):
        began = None if entry is None else entry[own]
        curve = kaplan_meier(time[own], event[own], entry=began)
        predicted = mean_risk(risk[own], time[own], event[own], horizon, began)
        survival, low, high = curve.estimates_at([horizon])[:, 0]
        steps = curve.events / curve.at_risk / np.maximum(curve.at_risk - curve.events, 1)
        variance = survival**2 * steps[curve.time <= horizon].sum()
        found.append([predicted, 1 - survival, 1 - high, 1 - low, variance])
    sizes, counts = np.bincount(group), np.bincount(group, happened).astype(int)
    return CalibrationGroups(group, sizes, counts, *np.transpose(found))
