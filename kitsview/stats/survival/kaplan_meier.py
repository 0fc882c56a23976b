"""The Kaplan–Meier estimate and the log-rank test, by the conventions of R's survival package."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import NORMAL, Reference
from kitsview.stats.survival.jackknife import Jackknife
from kitsview.stats.survival.risk_sets import RiskSets

Interval = Literal["log-log", "log"]

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Curve:
    """One entry per distinct time. The 95% bounds are NaN once survival reaches 0."""

    time: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    entries: np.ndarray
    """Not by time: every row's time of entry, in order, if any entered late."""
    clustered: tuple[Jackknife, np.ndarray] | None = None
    """The rows and which are events, if they are not independent."""
    reference: Reference = NORMAL

    def survival_at(self, times: ArrayLike, *, just_before: bool = False) -> np.ndarray:
        passed = np.searchsorted(self.time, times, side="left" if just_before else "right")
        return np.append(1.0, self.survival)[passed]

    def estimates_at(self, times: ArrayLike) -> np.ndarray:
        """Survival and its two bounds, each by time. NaN beyond what was observed."""
        values = np.column_stack([np.ones(3), [self.survival, self.lower, self.upper]])
        found = values[:, np.searchsorted(self.time, times, "right")]
        return np.where(np.asarray(times) > self.known_until, np.nan, found)

    @property
    def known_until(self) -> float:
        return float(self.time[-1]) if self.survival[-1] else math.inf

    def at_risk_at(self, times: ArrayLike) -> np.ndarray:
        remaining = np.append(self.at_risk + _from(self.entries, self.time), 0)
        return remaining[np.searchsorted(self.time, times)] - _from(self.entries, times)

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

    def restricted_mean(self, horizon: float) -> tuple[float, float]:
        """The area under the curve from 0 to `horizon`, and its standard error."""
        if horizon > self.known_until:
            return math.nan, math.nan
        after = self._areas_after(horizon)
        if self.clustered:
            return float(after[0]), float(np.linalg.norm(self._on_mean(horizon)))
        greenwood = self.events / self.at_risk / np.maximum(self.at_risk - self.events, 1)
        return float(after[0]), math.sqrt(after[1:] ** 2 @ greenwood)

    def mean_difference(self, reference: "Curve", horizon: float) -> tuple[float, float]:
        """In restricted means, with its standard error. A patient may have rows in both curves."""
        means, errors = zip(
            *(own.restricted_mean(horizon) for own in (self, reference)), strict=True
        )
        error = math.hypot(*errors)
        if self.clustered and reference.clustered and not math.isnan(error):
            size = 1 + max(rows.clusters.max() for rows, _ in (self.clustered, reference.clustered))
            gaps = self._on_mean(horizon, size) - reference._on_mean(horizon, size)
            error = float(np.linalg.norm(gaps))
        return means[0] - means[1], error

    def _areas_after(self, horizon: float) -> np.ndarray:
        """From 0, and from each time."""
        edges = np.minimum(np.concatenate([[0], self.time, [horizon]]), horizon)
        return np.cumsum((np.diff(edges) * np.append(1, self.survival))[::-1])[::-1]

    def _on_mean(self, horizon: float, size: int = 0) -> np.ndarray:
        """Each patient's influence on the restricted mean."""
        assert self.clustered
        rows, event = self.clustered
        if self.reference.clusters:
            widths = np.diff(np.minimum(np.append(self.time, horizon), horizon))
            return np.bincount(np.unique(rows.clusters), rows.on_survival(event) @ widths, size)
        weights = -self._areas_after(horizon)[1:] * _on_log(self.at_risk, self.events)
        return rows.by_patient(event, weights, size)


def kaplan_meier(
    time: np.ndarray,
    event: np.ndarray,
    interval: Interval = "log-log",
    *,
    entry: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
) -> Curve:
    """Survival, with pointwise bounds from Greenwood's variance or the jackknife over `clusters`.

    `event` is boolean. A row is at risk after its `entry`, which is before its time.
    """
    times, place, leaving = np.unique(time, return_inverse=True, return_counts=True)
    entries = np.empty(0) if entry is None else np.sort(entry)
    at_risk = np.cumsum(leaving[::-1])[::-1] - _from(entries, times)
    events = np.bincount(place[event], minlength=len(times))
    survival = np.cumprod(1 - events / at_risk)
    rows = None if clusters is None else Jackknife(time, entry, clusters)
    reference = Reference.of(clusters)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if rows and reference.clusters:
            variance = np.square(rows.on_survival(event) / survival).sum(axis=0)
        elif rows:
            variance = rows.running_variance((event, _on_log(at_risk, events), 1.0))
        else:
            variance = np.cumsum(events / at_risk / (at_risk - events))
        margin = reference.multiplier * np.sqrt(variance)
        if interval == "log":
            bounds = np.minimum(survival * np.exp([-margin, margin]), 1)
        else:
            bounds = survival ** np.exp([-margin, margin] / np.log(survival))
    bounds[:, survival == 1] = 1
    bounds[:, survival == 0] = np.nan
    clustered = (rows, event) if rows else None
    return Curve(
        times, at_risk, events, survival, bounds[0], bounds[1], entries, clustered, reference
    )


def _on_log(at_risk: np.ndarray, events: np.ndarray) -> np.ndarray:
    """How fast the log of survival falls as each hazard rises. A hazard of 1 cannot move."""
    return at_risk / np.where(events < at_risk, at_risk - events, np.inf)


def _from(ordered: np.ndarray, times: ArrayLike) -> np.ndarray:
    """How many values are at or after each time."""
    return len(ordered) - np.searchsorted(ordered, times)


@dataclass(frozen=True)
class LogRank(ChiSquareTest):
    expected: np.ndarray = field(compare=False)
    """Each group's events, were its hazard that of the others."""
    reference: Reference = NORMAL

    @property
    def p(self) -> float:
        return self.reference.test(ChiSquareTest(self.statistic, self.df)).p


def log_rank(
    time: np.ndarray,
    event: np.ndarray,
    group: np.ndarray,
    *,
    entry: np.ndarray | None = None,
    strata: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
) -> LogRank:
    """A group that is never at risk beside another adds no degree of freedom.

    With `clusters`, numbered from 0, it is the robust score test of R's coxph. If they are few,
    the variance is the jackknife's, and the test Hotelling's.
    """
    levels, group = np.unique(group, return_inverse=True)
    sets = RiskSets(time, event, entry, strata)
    group, shape = group[sets.order], (len(sets.time) + 1, len(levels))

    def tally(numbers: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return np.bincount(numbers * shape[1] + groups, minlength=math.prod(shape)).reshape(shape)

    def counts(kept: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Groups × sets: those at risk, and the events."""
        first, last, ended, own = (
            each[kept] for each in (sets.first, sets.last, sets.event, group)
        )
        at_risk = np.cumsum(tally(first, own) - tally(last + 1, own), axis=0)
        return at_risk[:-1].T, tally(last[ended], own[ended])[:-1].T

    at_risk, events = counts(slice(None))
    everyone, all_events = at_risk.sum(axis=0), events.sum(axis=0)
    share = at_risk / everyone
    spread = all_events * (everyone - all_events) / np.maximum(everyone - 1, 1)
    expected = share @ all_events
    covariance = np.diag(share @ spread) - (share * spread) @ share.T
    reference = Reference.of(clusters)
    if clusters is not None and reference.clusters:
        without = [_excess(*counts(clusters[sets.order] != own)) for own in np.unique(clusters)]
        shifts = without - np.mean(without, axis=0)
        covariance = shifts.T @ shifts
    elif clusters is not None:
        residuals = _score_residuals(sets, group, share.T, all_events / everyone)
        sums = np.array([np.bincount(clusters[sets.order], own) for own in residuals.T])
        covariance = sums @ sums.T
    values, vectors = np.linalg.eigh(covariance)
    free = values > 1e-12 * max(spread.sum(), 1)
    excess = (events.sum(axis=1) - expected) @ vectors[:, free]
    statistic = float(excess**2 @ (1 / values[free])) if free.any() else math.nan
    return LogRank(statistic, int(free.sum()), expected, reference)


def _excess(at_risk: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Each group's events, less those expected."""
    return events.sum(axis=1) - at_risk @ (events.sum(axis=0) / np.maximum(at_risk.sum(axis=0), 1))


def _score_residuals(
    sets: RiskSets, group: np.ndarray, share: np.ndarray, hazard: np.ndarray
) -> np.ndarray:
    """Rows × groups: each row's part in the excess of events. `share` is sets × groups."""

    def while_at_risk(steps: np.ndarray) -> np.ndarray:
        totals = np.cumsum(np.insert(steps, 0, 0, axis=0), axis=0)
        return totals[sets.last + 1] - totals[sets.first]

    member, hazard = np.eye(share.shape[1])[group], hazard[:, None]
    expected = member * while_at_risk(hazard) - while_at_risk(share * hazard)
    return sets.event[:, None] * (member - share[sets.last]) - expected
