"""Elastic-net Cox regression along a path of penalties, on glmnet's scale.

It minimises  −log likelihood / rows + penalty × (mixing × Σ|β| + (1 − mixing) × Σβ² / 2).
Each step is Newton's, on the few columns that can matter, with a curvature that is kept while it
serves.
"""

from collections.abc import Sequence

import numpy as np

from kitsview.stats.survival.partial_likelihood import Ties

TOLERANCE = 1e-5
_LEAST_MIXING = 1e-3
_MOST_STEPS = 100
_FEW_CELLS = 20_000
"""In so small a table, choosing the columns to work on costs more than it spares."""


class CoxDescent:
    """One model, refitted at falling penalties, each time from its last solution."""

    def __init__(
        self,
        x: np.ndarray,
        time: np.ndarray,
        event: np.ndarray,
        mixing: float = 1.0,
        tolerance: float = TOLERANCE,
        ties: Ties = "breslow",
        entry: np.ndarray | None = None,
    ) -> None:
        """`x` is rows × columns, of about mean 0 and SD 1. `event` has at least one true."""
        from kitsview.stats.survival import cox_descent

        self._kernels, self._share = cox_descent, 1 / len(time)
        self._mixing, self._tolerance = mixing, float(tolerance)
        self._times, counts = np.unique(time[event], return_counts=True)
        order = np.argsort(time)[np.count_nonzero(time < self._times[0]) :]
        self._x = np.ascontiguousarray(np.asarray(x, float).take(order, axis=0).T)
        self._starts = np.append(np.searchsorted(time[order], self._times), len(order))
        began = np.full(len(order), -np.inf) if entry is None else entry[order]
        self._firsts = np.searchsorted(self._times, began, side="right")
        self._counts, self._jumps = counts, np.empty(len(counts))
        self._by_row, self._by_column = np.zeros((3, len(order))), np.zeros((2, x.shape[1]))
        self._event, self._hazard, self._expected = self._by_row
        (self.beta, self._pulls), self.converged = self._by_column, True
        self._event[:] = event[order]
        self._sets = self._starts, counts, self._firsts, ties == "efron"
        filled = self._hazard, self._jumps, self._expected
        fit, peak = cox_descent.expect_events(0 * self._event, self._event, *self._sets, *filled)
        self._loss_and_peak = np.array([-fit * self._share, peak])
        self._is_working = np.full(x.shape[1], x.size <= _FEW_CELLS)
        self._working = np.flatnonzero(self._is_working)
        self._measure_curvature()
        self._measure_pulls()
        self._bar = float(np.abs(self._pulls).max(initial=0))
        self.first_penalty = self._bar / max(mixing, _LEAST_MIXING)
        """The least that keeps every column out, or for a ridge nearly so."""

    def fit(self, penalty: float) -> np.ndarray:
        """The strong rule guesses which columns matter, and the gradient then checks the rest."""
        bar, ridge = penalty * self._mixing, penalty * (1 - self._mixing)
        if len(self._working) == len(self.beta):
            self._settle(bar, ridge)
            return self.beta.copy()
        wanted = np.abs(self._pulls) > max(2 * bar - self._bar, 0.95 * bar)
        self._bar = bar
        while True:
            if (wanted := wanted & ~self._is_working).any():
                self._take_on(np.flatnonzero(wanted))
            self._settle(bar, ridge)
            self._measure_pulls()
            wanted = (np.abs(self._pulls) > bar + self._tolerance) & ~self._is_working
            if not wanted.any():
                return self.beta.copy()

    def log_baseline(self, times: np.ndarray) -> np.ndarray:
        """Of the last fit: the log of the cumulative hazard where `x` is 0. −∞ before any event."""
        logs = np.log(np.cumsum(self._jumps)) - self._loss_and_peak[1]
        return np.append(-np.inf, logs)[np.searchsorted(self._times, times, side="right")]

    def _settle(self, bar: float, ridge: float) -> None:
        state = self._by_row, self._jumps, self._by_column, self._loss_and_peak, self._share
        given = *self._sets, *state, float(bar), float(ridge), self._tolerance
        settle, left = self._kernels.settle, _MOST_STEPS
        while left:
            settled, steps = settle(self._x, self._working, self._curvature, *given, left)
            if settled:
                return
            self._measure_curvature()
            left -= steps
        self.converged = False

    def _measure_pulls(self) -> None:
        np.matmul(self._x, (self._event - self._expected) * self._share, out=self._pulls)

    def _measure_curvature(self) -> None:
        """Breslow's, which is near enough to Efron's to steer by."""
        totals = np.cumsum(self._hazard[::-1])[::-1][self._starts[:-1]]
        waiting = np.cumsum(np.bincount(self._firsts, self._hazard, len(self._starts))[:0:-1])[::-1]
        totals, shares = np.maximum(totals - waiting, 1e-12 * totals), self._counts * self._share
        reached = np.append(0, np.cumsum(shares / totals))
        exposure = np.repeat(reached[1:], np.diff(self._starts)) - reached[self._firsts]
        roots = np.sqrt(self._hazard * exposure)
        self._measured_at = self._hazard.copy(), np.sqrt(shares) / totals, roots
        weighted, means = self._weighted, self._means = self._factors(self._working)
        self._curvature = weighted @ weighted.T - means.T @ means

    def _take_on(self, columns: np.ndarray) -> None:
        """Their curvature is taken where the others' was, which spares measuring it all again."""
        old = len(self._working)
        self._working, self._is_working[columns] = np.append(self._working, columns), True
        weighted, means = self._factors(columns)
        self._weighted = np.concatenate([self._weighted, weighted])
        self._means = np.concatenate([self._means, means], axis=1)
        curvature = np.empty((len(self._working),) * 2)
        curvature[:old, :old] = self._curvature
        curvature[old:] = weighted @ self._weighted.T - means.T @ self._means
        curvature[:old, old:] = curvature[old:, :old].T
        self._curvature = curvature

    def _factors(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, (hazard, scales, roots) = self._x[columns], self._measured_at
        return x * roots, self._kernels.set_sums(x, self._starts, self._firsts, hazard, scales)


def first_penalty(x: np.ndarray, time: np.ndarray, event: np.ndarray, mixing: float = 1.0) -> float:
    return CoxDescent(x - x.mean(axis=0), time, event, mixing).first_penalty


def cox_path(
    x: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    penalties: Sequence[float] | np.ndarray,
    mixing: float = 1.0,
    tolerance: float = TOLERANCE,
    ties: Ties = "breslow",
) -> np.ndarray:
    """A row of coefficients for each of the penalties, which are best given falling."""
    descent = CoxDescent(x - x.mean(axis=0), time, event, mixing, tolerance, ties)
    return np.array([descent.fit(float(penalty)) for penalty in penalties])
