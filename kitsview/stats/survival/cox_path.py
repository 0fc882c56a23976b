"""Elastic-net Cox regression along a path of penalties, on glmnet's scale.

It minimises  −log likelihood / rows + penalty × (mixing × Σ|β| + (1 − mixing) × Σβ² / 2),
with Breslow's method for ties. Each step is Newton's, on the few columns that can matter.
"""

from collections.abc import Sequence

import numpy as np

TOLERANCE = 1e-5
_LEAST_MIXING = 1e-3
_MOST_STEPS = 100
_STALE = 0.3
"""The curvature is measured again once a step leaves this share of the fault."""


class CoxDescent:
    """One model, refitted at falling penalties, each time from its last solution."""

    def __init__(
        self,
        x: np.ndarray,
        time: np.ndarray,
        event: np.ndarray,
        mixing: float = 1.0,
        tolerance: float = TOLERANCE,
    ) -> None:
        """`x` is rows × columns, of about SD 1. `event` has at least one true."""
        self._rows, self._mixing, self._tolerance = len(time), mixing, tolerance
        times, counts = np.unique(time[event], return_counts=True)
        order = np.argsort(time, kind="stable")[np.count_nonzero(time < times[0]) :]
        self._x, self._event = x[order] - x.mean(axis=0), event[order].astype(float)
        self._starts = np.append(np.searchsorted(time[order], times), len(order))
        self._counts, self._totals = counts.astype(float), np.empty(len(times))
        self._hazard, self._expected = np.empty((2, len(order)))
        self.beta, self.converged = np.zeros(x.shape[1]), True
        self._working = np.zeros(0, dtype=int)
        self._part, self._curvature = self._x[:, :0], np.zeros((0, 0))
        self._loss = self._move_to(np.zeros(0))
        self._pulls = self._pull(self._x)
        self._bar = float(np.abs(self._pulls).max(initial=0))
        self.first_penalty = self._bar / max(mixing, _LEAST_MIXING)
        """The least that keeps every column out, or for a ridge nearly so."""

    def fit(self, penalty: float) -> np.ndarray:
        """The strong rule guesses which columns matter, and the gradient then checks the rest."""
        bar, ridge = penalty * self._mixing, penalty * (1 - self._mixing)
        wanted = np.abs(self._pulls) > max(2 * bar - self._bar, 0.9 * bar)
        self._bar = bar
        while True:
            wanted |= self.beta != 0
            if not np.array_equal(working := np.flatnonzero(wanted), self._working):
                self._working, self._part = working, self._x.take(working, axis=1)
                self._measure_curvature()
            self._settle(bar, ridge)
            self._pulls = self._pull(self._x)
            missed = (np.abs(self._pulls) > bar + self._tolerance) & ~wanted
            if not missed.any():
                return self.beta.copy()
            wanted |= missed

    def _settle(self, bar: float, ridge: float) -> None:
        from kitsview.stats.survival.cox_descent import descend

        def cost(beta: np.ndarray) -> float:
            return float(self._loss + bar * np.abs(beta).sum() + ridge / 2 * (beta @ beta))

        beta, pull, last_fault = self.beta[self._working], self._pulls[self._working], np.inf
        least = cost(beta)
        for _ in range(_MOST_STEPS):
            trial = beta.copy()
            fault = descend(self._curvature, pull, trial, bar, ridge, self._tolerance)
            if fault < self._tolerance:
                break
            for _ in range(30):
                self._loss = self._move_to(trial)
                if (reached := cost(trial)) <= least + 1e-14:
                    break
                trial, last_fault = (trial + beta) / 2, 0
            if fault > _STALE * last_fault:
                self._measure_curvature()
            beta, pull, least, last_fault = trial, self._pull(self._part), reached, fault
        else:
            self.converged = False
        self.beta[self._working] = beta

    def _move_to(self, beta: np.ndarray) -> float:
        from kitsview.stats.survival.cox_descent import expect_events

        filled = self._hazard, self._totals, self._expected
        linear = self._part @ beta
        return -expect_events(linear, self._event, self._starts, *filled, self._counts) / self._rows

    def _pull(self, x: np.ndarray) -> np.ndarray:
        return (self._event - self._expected) @ x / self._rows

    def _measure_curvature(self) -> None:
        from kitsview.stats.survival.cox_descent import set_means

        scales = np.sqrt(self._counts) / self._totals
        means = set_means(self._part, self._starts, self._hazard, scales)
        weighted = self._part * np.sqrt(self._expected)[:, None]
        self._curvature = (weighted.T @ weighted - means.T @ means) / self._rows


def first_penalty(x: np.ndarray, time: np.ndarray, event: np.ndarray, mixing: float = 1.0) -> float:
    return CoxDescent(x, time, event, mixing).first_penalty


def cox_path(
    x: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    penalties: Sequence[float] | np.ndarray,
    mixing: float = 1.0,
    tolerance: float = TOLERANCE,
) -> np.ndarray:
    """A row of coefficients for each of the penalties, which are best given falling."""
    descent = CoxDescent(x, time, event, mixing, tolerance)
    return np.array([descent.fit(float(penalty)) for penalty in penalties])
