"""Cox's partial likelihood: its derivatives for many resamples at once, and its parts for one."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kitsview.core.properties import cached_property
from kitsview.stats.survival.likelihood_scan import scan
from kitsview.stats.survival.risk_sets import RiskSets

Ties = Literal["efron", "breslow"]


@dataclass(frozen=True)
class CoxData:
    """Everything but the coefficients. Arrays by row follow `sets.order`."""

    sets: RiskSets
    rows: np.ndarray
    """A column of ones, then the predictors."""
    weights: np.ndarray
    ties: Ties

    @property
    def matrix(self) -> np.ndarray:
        return self.rows[:, 1:]

    @property
    def once(self) -> np.ndarray:
        """The counts of the sample itself."""
        return np.ones((1, len(self.rows)), np.int32)

    @cached_property
    def ranges(self) -> np.ndarray:
        return np.ptp(np.ascontiguousarray(self.matrix.T), axis=1)

    @cached_property
    def _lower_triangle(self) -> np.ndarray:
        return np.tri(self.matrix.shape[1], dtype=bool)

    def with_columns(self, chosen: np.ndarray) -> "CoxData":
        if chosen.all():
            return self
        return replace(self, rows=np.ascontiguousarray(self.rows[:, np.append(True, chosen)]))

    def derivatives(
        self, coefficients: np.ndarray, counts: np.ndarray, kept: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log likelihood, score and information for each line of both arguments.

        `counts` say how many copies of each row a resample holds. Copies are tied with each other.
        """
        fits, width = len(counts), self.rows.shape[1]
        totals, scores = np.zeros((fits, width, width)), np.zeros((fits, width))
        scan.run(
            counts.size * width * (width + 4),
            *self.sets.arrays,
            self.rows,
            self.weights,
            self.ties == "efron",
            np.ascontiguousarray(counts, np.int32),
            np.ascontiguousarray(coefficients, float),
            totals,
            scores,
            np.empty((0, 3, width)) if kept is None else kept,
        )
        lower = totals[:, 1:, 1:]
        return scores[:, 0], scores[:, 1:], np.where(self._lower_triangle, lower, lower.mT)


class PartialLikelihood:
    """The likelihood at one set of coefficients. Arrays by event are in the order of the sets."""

    def __init__(self, data: CoxData, coefficients: np.ndarray) -> None:
        self.data, self.coefficients = data, coefficients
        sets = data.sets
        kept = np.empty((len(sets.time), 3, data.rows.shape[1]))
        found = data.derivatives(coefficients[None], data.once, kept)
        self.log_likelihood, self.score, self.information = (each[0] for each in found)
        self.event_set = sets.last[sets.event]
        self._starts = np.searchsorted(self.event_set, np.arange(len(sets.time)))
        self._ties = np.bincount(self.event_set)
        before = np.arange(len(self.event_set)) - self._starts[self.event_set]
        self._gone = before / self._ties[self.event_set] * (data.ties == "efron")
        self._kept = kept

    @cached_property
    def _sums(self) -> np.ndarray:
        living, dying = self._kept[self.event_set, 0], self._kept[self.event_set, 1]
        return living + (1 - self._gone[:, None]) * dying

    @cached_property
    def means(self) -> np.ndarray:
        """By event: the predictors' mean among those at risk, weighted by their hazards."""
        return self._sums[:, 1:] / self._sums[:, :1]

    @cached_property
    def event_weights(self) -> np.ndarray:
        """By event: the mean weight of those tied with it."""
        return self._tied_mean(self.data.weights[self.data.sets.event, None])[:, 0]

    @cached_property
    def _inverse_totals(self) -> np.ndarray:
        """By event: one over the summed hazard ratios of those at risk."""
        return np.exp(np.minimum(-self._kept[self.event_set, 2, 0], 200)) / self._sums[:, 0]

    def _tied_mean(self, values: np.ndarray) -> np.ndarray:
        return (np.add.reduceat(values, self._starts) / self._ties[:, None])[self.event_set]

    def baseline_steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By set: the hazard at a linear predictor of 0, its variance, and minus its gradient."""
        inverse = self._inverse_totals
        parts = np.column_stack([np.ones(len(inverse)), inverse, self.means])
        steps = np.add.reduceat(parts * (self.event_weights * inverse)[:, None], self._starts)
        return steps[:, 0], steps[:, 1], steps[:, 2:]

    def expected(self, values: np.ndarray) -> np.ndarray:
        """By row: the sum of `values`, events × columns, each times that row's chance of it."""
        sets, peak = self.data.sets, self._kept[:, 2, 0]
        jumps = values * (self.event_weights / self._sums[:, 0])[:, None]
        sums, unit = np.add.reduceat(jumps, self._starts), np.empty(len(peak))
        openings = np.unique(sets.opening)
        for own in map(slice, openings, [*openings[1:], None]):
            unit[own] = np.maximum.accumulate(-peak[own])
            sums[own] = _running_sum(sums[own] * np.exp(-peak[own] - unit[own])[:, None], unit[own])
        total, before = sums[sets.last], sets.first[sets.late] - 1
        total[sets.late] -= (
            sums[before] * np.exp(unit[before] - unit[sets.last[sets.late]])[:, None]
        )
        spared = np.add.reduceat(jumps * self._gone[:, None], self._starts)
        total[sets.event] -= (spared * np.exp(-peak - unit)[:, None])[self.event_set]
        log_hazard = self.data.matrix @ self.coefficients + unit[sets.last]
        return total * (self.data.weights * np.exp(np.minimum(log_hazard, 300)))[:, None]

    def schoenfeld_residuals(self) -> np.ndarray:
        """By event, without its weight."""
        return self.data.matrix[self.data.sets.event] - self._tied_mean(self.means)

    def score_residuals(self, by_event: np.ndarray | float = 1.0) -> np.ndarray:
        """By row, with its weight: its part of the score, with each event's part multiplied."""
        data, event, factor = self.data, self.data.sets.event, np.reshape(by_event, (-1, 1))
        expected = self.expected(factor * self._sums / self._sums[:, :1])
        residuals = expected[:, 1:] - expected[:, :1] * data.matrix
        residuals[event] += factor * data.weights[event, None] * self.schoenfeld_residuals()
        return residuals

    def baseline_residuals(self, by_set: np.ndarray) -> np.ndarray:
        """By row: its influence on each column's weighted sum of the baseline's steps."""
        event = self.data.sets.event
        values = by_set[self.event_set] * self._inverse_totals[:, None]
        residuals = -self.expected(values)
        residuals[event] += self.data.weights[event, None] * self._tied_mean(values)
        return residuals

    def weighted_information(self, by_event: np.ndarray) -> np.ndarray:
        """With each event's part multiplied by a number, which is equal among ties."""
        matrix = self.data.matrix
        second_moment = (matrix * self.expected(by_event[:, None])).T @ matrix
        return second_moment - (self.means.T * (by_event * self.event_weights)) @ self.means


def _running_sum(rows: np.ndarray, log_unit: np.ndarray) -> np.ndarray:
    """A cumulative sum in which row i is counted in units of exp(log_unit[i]), which never fall."""
    if log_unit[-1] - log_unit[0] < 100:
        unit = np.exp(log_unit - log_unit[0])[:, None]
        return np.cumsum(rows * unit, axis=0) / unit
    sums, gap = rows.copy(), 1
    while gap < len(sums):
        sums[gap:] += sums[:-gap] * np.exp(log_unit[:-gap] - log_unit[gap:])[:, None]
        gap *= 2
    return sums
