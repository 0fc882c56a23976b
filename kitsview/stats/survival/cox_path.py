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
_STALE = 0.5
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
        ties: Ties = "breslow",
    ) -> None:
        """`x` is rows × columns, of about mean 0 and SD 1. `event` has at least one true."""
        self._rows, self._mixing, self._tolerance = len(time), mixing, tolerance
        self._times, counts = np.unique(time[event], return_counts=True)
        order = np.argsort(time)[np.count_nonzero(time < self._times[0]) :]
        self._x, self._event = np.asarray(x, float).take(order, axis=0), event[order].astype(float)
        self._starts = np.append(np.searchsorted(time[order], self._times), len(order))
        self._counts, self._efron, self._jumps = counts, ties == "efron", np.empty(len(counts))
        self._hazard, self._expected = np.empty((2, len(order)))
        self.beta, self.converged = np.zeros(x.shape[1]), True
        self._working, self._is_working = np.zeros(0, dtype=int), np.zeros(x.shape[1], dtype=bool)
        self._part = np.zeros((len(order), 0))
        self._loss = self._move_to(np.zeros(0))
        self._measure_curvature()
        self._pulls = self._pull(self._x)
        self._bar = float(np.abs(self._pulls).max(initial=0))
        self.first_penalty = self._bar / max(mixing, _LEAST_MIXING)
        """The least that keeps every column out, or for a ridge nearly so."""

    def fit(self, penalty: float) -> np.ndarray:
        """The strong rule guesses which columns matter, and the gradient then checks the rest."""
        bar, ridge = penalty * self._mixing, penalty * (1 - self._mixing)
        wanted = np.abs(self._pulls) > max(2 * bar - self._bar, 0.95 * bar)
        self._bar = bar
        while True:
            if (wanted := wanted & ~self._is_working).any():
                self._take_on(np.flatnonzero(wanted))
            self._settle(bar, ridge)
            self._pulls = self._pull(self._x)
            wanted = (np.abs(self._pulls) > bar + self._tolerance) & ~self._is_working
            if not wanted.any():
                return self.beta.copy()

    def log_baseline(self, times: np.ndarray) -> np.ndarray:
        """Of the last fit: the log of the cumulative hazard where `x` is 0. −∞ before any event."""
        logs = np.log(np.cumsum(self._jumps)) - self._peak
        return np.append(-np.inf, logs)[np.searchsorted(self._times, times, side="right")]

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

        sets = self._event, self._starts, self._counts, self._efron
        filled = self._hazard, self._jumps, self._expected
        likelihood, self._peak = expect_events(self._part @ beta, *sets, *filled)
        return -likelihood / self._rows

    def _pull(self, x: np.ndarray) -> np.ndarray:
        return (self._event - self._expected) @ x / self._rows

    def _measure_curvature(self) -> None:
        """Breslow's, which is near enough to Efron's to steer by."""
        totals = np.cumsum(self._hazard[::-1])[::-1][self._starts[:-1]]
        shares = self._counts / self._rows
        exposure = np.repeat(np.cumsum(shares / totals), np.diff(self._starts))
        self._measured_at = self._hazard.copy(), np.sqrt(shares), np.sqrt(self._hazard * exposure)
        weighted, means = self._weighted, self._means = self._factors(self._part)
        self._curvature = weighted.T @ weighted - means.T @ means

    def _take_on(self, columns: np.ndarray) -> None:
        """Their curvature is taken where the others' was, which spares measuring it all again."""
        old, more = len(self._working), self._x.take(columns, axis=1)
        self._working, self._is_working[columns] = np.append(self._working, columns), True
        weighted, means = self._factors(more)
        self._part, self._weighted, self._means = (
            np.concatenate(pair, axis=1)
            for pair in [(self._part, more), (self._weighted, weighted), (self._means, means)]
        )
        curvature = np.empty((len(self._working),) * 2)
        curvature[:old, :old] = self._curvature
        curvature[old:] = weighted.T @ self._weighted - means.T @ self._means
        curvature[:old, old:] = curvature[old:, :old].T
        self._curvature = curvature

    def _factors(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from kitsview.stats.survival.cox_descent import set_means

        hazard, scales, roots = self._measured_at
        return x * roots[:, None], set_means(x, self._starts, hazard, scales)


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
