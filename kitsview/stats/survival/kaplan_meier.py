"""The Kaplan–Meier estimate and the log-rank test, by the conventions of R's survival package."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kitsview.stats.distributions import Z_95, ChiSquareTest

Interval = Literal["log-log", "log"]

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Curve:
    """One entry per distinct time. The 95% bounds are NaN once survival reaches 0."""

    time: np.ndarray
    at_risk: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def survival_at(self, times: ArrayLike, *, just_before: bool = False) -> np.ndarray:
        passed = np.searchsorted(self.time, times, side="left" if just_before else "right")
        return np.append(1.0, self.survival)[passed]

    def at_risk_at(self, times: ArrayLike) -> np.ndarray:
        return np.append(self.at_risk, 0)[np.searchsorted(self.time, times)]

    def median(self) -> tuple[float, float, float]:
        """The median time and its bounds; NaN for each that is not reached."""
        return self._halfway(self.survival), self._halfway(self.lower), self._halfway(self.upper)

    def _halfway(self, values: np.ndarray) -> float:
        """Where a curve rests on exactly one half, this is the middle of that stretch."""
        reached = self.time[values <= 0.5 + _ROUNDING]
        passed = self.time[values < 0.5 - _ROUNDING]
        if not reached.size:
            return math.nan
        return float(reached[0] + (passed[0] if passed.size else self.time[-1])) / 2


def kaplan_meier(time: np.ndarray, event: np.ndarray, interval: Interval = "log-log") -> Curve:
    """Survival, with pointwise bounds from Greenwood's variance. `event` is boolean."""
    times = np.unique(time)
    at_risk, events = _counts(time, event, times)
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        margin = Z_95 * np.sqrt(np.cumsum(events / at_risk / (at_risk - events)))
        if interval == "log":
            bounds = np.minimum(survival * np.exp([-margin, margin]), 1)
        else:
            bounds = survival ** np.exp([-margin, margin] / np.log(survival))
    bounds[:, survival == 1] = 1
    bounds[:, survival == 0] = np.nan
    return Curve(times, at_risk, survival, bounds[0], bounds[1])


def log_rank(time: np.ndarray, event: np.ndarray, group: np.ndarray) -> ChiSquareTest:
    """A group with nobody at risk at any event adds no degree of freedom."""
    times = np.unique(time[event])
    members = [group == level for level in np.unique(group)]
    at_risk, events = np.stack([_counts(time[own], event[own], times) for own in members], axis=1)
    everyone, all_events = at_risk.sum(axis=0), events.sum(axis=0)
    share = at_risk / everyone
    spread = all_events * (everyone - all_events) / np.maximum(everyone - 1, 1)
    excess = events.sum(axis=1) - share @ all_events
    covariance = np.diag(share @ spread) - (share * spread) @ share.T
    free = np.flatnonzero(share @ spread > 0)[1:]
    if not free.size:
        return ChiSquareTest(math.nan, 0)
    statistic = excess[free] @ np.linalg.solve(covariance[np.ix_(free, free)], excess[free])
    return ChiSquareTest(float(statistic), free.size)


def _counts(time: np.ndarray, event: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Patients at risk, and events, at each of `times`, which include every event's."""
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    events = np.bincount(np.searchsorted(times, time[event]), minlength=len(times))
    return np.array([at_risk, events])
