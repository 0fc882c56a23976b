"""Cumulative incidence under competing risks, and Gray's test, by the conventions of cmprsk.

`event` is true for the cause of interest and `competing` for any other. The rest are censored.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import NORMAL, Reference

_MOST_CELLS = 2**15


@dataclass(frozen=True)
class Incidence:
    """One entry per distinct time, after one for the start."""

    time: np.ndarray
    remaining: np.ndarray
    """Those whose time has not passed, whether or not they have entered."""
    incidence: np.ndarray
    std_error: np.ndarray
    naive: np.ndarray
    """One minus the Kaplan–Meier estimate that treats competing events as censoring."""
    known_until: float
    """The last time, or for ever if by then everyone has had an event."""
    entries: np.ndarray
    """In order; empty if everyone is followed from the start."""
    reference: Reference = NORMAL

    def at_risk_at(self, times: ArrayLike) -> np.ndarray:
        remaining = np.append(self.remaining, 0)[np.searchsorted(self.time, times)]
        return remaining - _yet_to_enter(self.entries, times)

    def step_at(self, times: ArrayLike) -> np.ndarray:
        """The entry that holds at each of `times`."""
        return np.searchsorted(self.time, times, side="right") - 1

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """95%, on the log-log scale. They are NaN where the incidence is 0 or 1."""
        value = np.where(
            (self.incidence > 0) & (self.incidence < 1 - 1e-12), self.incidence, np.nan
        )
        margin = self.reference.multiplier * self.std_error / (value * np.log(value))
        with np.errstate(over="ignore"):
            return value ** np.exp(-margin), value ** np.exp(margin)


class _Table:
    """Groups × times: who is at risk, what happens to them, and the curves that follow.

    `counts` are of the cause and of the others. The first column is the start, and has none.
    """

    def __init__(
        self, left: np.ndarray, counts: list[np.ndarray], waiting: np.ndarray | None
    ) -> None:
        own, other = counts
        self.remaining = _running_sum(left[..., ::-1])[..., ::-1]
        self.at_risk = self.remaining if waiting is None else self.remaining - waiting
        self._divisor = np.maximum(self.at_risk, 1.0)
        self.hazard = own / self._divisor
        self.free = _running_product(1.0 - (own + other) / self._divisor)
        """Of every cause, which is what the next step of the incidence is a share of."""
        self.free_before = _before(self.free)
        self.incidence = _running_sum(self.free_before * self.hazard)

    def step_variances(self, *counts: np.ndarray) -> list[np.ndarray]:
        """Of the step in the incidence that each of the counts makes, corrected for ties."""
        squares = np.square(self.free_before / self._divisor)
        others = np.maximum(self._divisor - 1.0, 1.0)
        return [squares * own * (1.0 - (own - 1.0) / others) for own in counts]


def aalen_johansen(
    time: np.ndarray, event: np.ndarray, competing: np.ndarray, entry: np.ndarray | None = None
) -> Incidence:
    """With Aalen's variance. A row is at risk after its `entry`, which is before its time."""
    times, moment = _moments(time)
    entries = np.empty(0) if entry is None else np.sort(entry)
    counts = [np.bincount(moment, event), np.bincount(moment, competing)]
    waiting = None if entry is None else _yet_to_enter(entries, times)
    table = _Table(np.bincount(moment), counts, waiting)
    incidence, scale = table.incidence, _share(1.0, table.free)
    # A step at time s moves the incidence at t by its size times scale[s] × (F[s] − F[t]), and if
    # it is of the cause, by its size as well. The squares are summed by powers of F[t].
    own, other = table.step_variances(*counts)
    square, cross = (own + other) * scale * scale, own * scale
    linear = cross + square * incidence
    constant = own + (cross + linear) * incidence
    constant, linear, square = map(_running_sum, (constant, linear, square))
    variance = constant + (square * incidence - (linear + linear)) * incidence
    return Incidence(
        times,
        table.remaining,
        np.minimum(incidence, 1.0),
        np.sqrt(np.maximum(variance, 0.0)),
        1.0 - _running_product(1.0 - table.hazard),
        float(times[-1]) if table.free[-1] else math.inf,
        entries,
    )


def gray_test(
    time: np.ndarray, event: np.ndarray, competing: np.ndarray, group: np.ndarray
) -> ChiSquareTest:
    """Whether the groups, numbered from 0, have one cumulative incidence (Gray, 1988).

    A group with nobody at risk at any event adds no degree of freedom.
    """
    if not event.any():
        return ChiSquareTest(math.nan, 0)
    # Nothing after the last event counts, and censored times need no column of their own.
    last = time[event].max()
    competing = competing & (time <= last)
    times, moment = _moments(time, event | competing)
    shape = int(group.max()) + 1, len(times)
    cell, cells = group * shape[1] + moment, math.prod(shape)
    left, *counts = (
        np.bincount(cell, own, cells).reshape(shape) for own in (None, event, competing)
    )
    table = _Table(left, counts, None)
    followed = _share(table.at_risk, table.free_before)
    exposed = followed * (1.0 - _before(table.incidence))
    events, total = counts[0].sum(0), followed.sum(0)
    free = (table.at_risk @ events).nonzero()[0][1:]
    if not free.size:
        return ChiSquareTest(math.nan, 0)
    score = (counts[0].sum(1) - _share(exposed, exposed.sum(0)) @ events)[free]

    step = events / total
    unreached = 1.0 - _running_sum(step)
    pooled_hazard, ratio = _share(step, _before(unreached)), _share(unreached, table.free)
    untied = 1.0 - _share(events - 1.0, total * table.free_before - 1.0)
    variances = _share(untied * step, followed), *table.step_variances(counts[1])
    identity, shares = np.eye(shape[0])[free, :, None], followed[free, None] / total
    covariance = np.zeros((free.size, free.size))
    at_once = max(_MOST_CELLS // cells, 1)
    for first in range(0, shape[0], at_once):
        own = slice(first, first + at_once)
        # How each group's score answers to a step in these groups' incidence: now, and later.
        now = followed[own] * (identity[:, own] - shares)
        accrued = _running_sum(now * pooled_hazard)
        later = accrued[..., -1:] - accrued
        through_others = ratio[own] * later
        influences = now + later - through_others, through_others
        for influence, variance in zip(influences, variances, strict=True):
            flat = influence.reshape(free.size, -1)
            covariance += (flat * variance[own].ravel()) @ flat.T
    spreads, axes = np.linalg.eigh(covariance)
    if spreads[0] < 1e-10:
        return ChiSquareTest(math.nan, free.size)
    return ChiSquareTest(float((score @ axes) ** 2 @ (1.0 / spreads)), free.size)


def _moments(time: np.ndarray, marked: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The start and the distinct times of the `marked` rows, and the last that each row reaches.

    On a few hundred values np.unique takes several times as long.
    """
    order, moment = time.argsort(), np.empty(len(time), int)
    ordered = time[order]
    own = ordered if marked is None else ordered[marked[order]]
    times = np.concatenate([[0.0], own[:1], own[1:][own[1:] != own[:-1]]])
    moment[order] = times[1:].searchsorted(ordered, "right")
    return times, moment


def _yet_to_enter(entries: np.ndarray, times: ArrayLike) -> np.ndarray:
    return len(entries) - np.searchsorted(entries, times)


def _share(part: ArrayLike, whole: np.ndarray) -> np.ndarray:
    """0 where the whole is not positive."""
    return part / np.where(whole > 0.0, whole, np.inf)


def _before(curve: np.ndarray) -> np.ndarray:
    """Its value at the time before. The start keeps its own."""
    return np.concatenate([curve[..., :1], curve[..., :-1]], axis=-1)


def _running_sum(steps: np.ndarray) -> np.ndarray:
    """Along time. On short arrays, `cumsum` spends nearly as long again in calling this."""
    return np.add.accumulate(steps, -1)


def _running_product(steps: np.ndarray) -> np.ndarray:
    return np.multiply.accumulate(steps, -1)
