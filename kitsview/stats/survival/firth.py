"""Firth's penalised Cox model, whose estimates are finite even where the events are separated.

It maximises the log likelihood plus half the log determinant of the information. Intervals and
tests come from the profile of that sum, as Heinze and Schemper (2001) advise. Where rows come in
clusters, the profile is divided by the design effect, after Rao and Scott.
"""

import math

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import Reference
from kitsview.stats.fitting import invert, maximise
from kitsview.stats.survival.cox import CoxProblem
from kitsview.stats.survival.partial_likelihood import CoxData, PartialLikelihood
from kitsview.stats.survival.risk_sets import RiskSets

_MOST_TRIALS = 20
_MOST_EVALUATIONS = 100


class Firth:
    def __init__(
        self,
        problem: CoxProblem,
        progress: Progress = no_progress,
        clusters: np.ndarray | None = None,
    ) -> None:
        self._data, self._progress = problem.data, progress
        start = np.zeros(problem.used.sum())
        self._point, self._height, slope = self._climb(start, np.ones(len(start), bool))
        self.converged = not np.isnan(slope).any()
        """False where a column ranks a great many events perfectly, as a copy of the time does."""
        self.fit = problem.at(self._point)
        self._clusters = clusters if self.converged else None
        self._effects = self.fit.design_effects(self._clusters)[self.fit.used]
        gain = max(0.0, self._height - penalised(self._data, start)[0])
        self._reference = Reference.of(self._clusters)
        self.test = self._reference.test(ChiSquareTest(2 * gain / self._effects.mean(), len(start)))

    @property
    def covariance(self) -> np.ndarray:
        return self.fit.widened_covariance(self._clusters)

    def profile(self, column: int) -> tuple[float, float, float]:
        """A column's 95% bounds and its p-value; NaN for any that cannot be found."""
        own, scale = self.fit.used[:column].sum(), self.fit.scale[column]
        lower, upper = (self._bound(own, side) / scale for side in (-1, 1))
        fall, slope, _ = self._held(own, 0.0, self._point)
        p = self._reference.test(ChiSquareTest(fall, 1)).p
        return lower, upper, math.nan if math.isnan(slope) else p

    def _climb(self, start: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        """The best point, its height, and its slopes, which are NaN if it was not reached."""
        point, left = start.copy(), _MOST_EVALUATIONS
        last: tuple[np.ndarray, np.ndarray] | None = None

        def objective(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            nonlocal left, last
            if (left := left - 1) < 0:
                return -math.inf, values, values
            point[free] = values
            height, score, information = penalised(self._data, point)
            score, information = score[free], information[np.ix_(free, free)]
            # The penalty has a curvature of its own, which the last step reveals along its line.
            if last and np.isfinite(height):
                step, change = values - last[0], last[1] - score
                pull = information @ step
                if min(step @ change, step @ pull) > 0:
                    information = information + np.outer(change, change) / (step @ change)
                    information -= np.outer(pull, pull) / (step @ pull)
            last = (values, score) if np.isfinite(height) else last
            return height, score, information

        if free.any():
            point[free] = maximise(objective, start[free], self._progress)
        height, score, _ = penalised(self._data, point)
        return point, height, score if left >= 0 and np.isfinite(height) else score * np.nan

    def _held(self, own: int, value: float, start: np.ndarray) -> tuple[float, float, np.ndarray]:
        """With one coefficient held: twice the fall in height, its slope, and the best point."""
        free = np.arange(len(start)) != own
        point, height, score = self._climb(np.where(free, start, value), free)
        twice = 2 / self._effects[own]
        return twice * max(0.0, self._height - height), -twice * score[own], point

    def _bound(self, own: int, side: int) -> float:
        """Newton's method on the root of the fall, which is nearly straight, within a bracket."""
        point, near, far, goal = self._point, 0.0, math.inf, self._reference.multiplier
        reach = math.sqrt(self.fit.inverse_information[own, own])
        for _ in range(_MOST_TRIALS):
            fall, slope, found = self._held(own, self._point[own] + side * reach, point)
            root = math.sqrt(fall)
            if math.isnan(slope) and math.isfinite(fall):
                break
            if abs(root - goal) < 1e-6:
                return float(found[own])
            near, far, point = (reach, far, found) if root < goal else (near, reach, point)
            guess = reach + 2 * root * (goal - root) / (side * slope) if slope else math.inf
            limit = min(far, 5 * reach)
            reach = guess if near < guess < limit else (near + limit) / 2
        return math.nan


def resampled_estimate(data: CoxData, count: np.ndarray) -> np.ndarray:
    """The scaled coefficients from `count` copies of each row; 0 where those say nothing."""
    sets, copies = data.sets, np.repeat(np.arange(len(count)), count)
    point = np.zeros(data.matrix.shape[1])
    if sets.event[copies].any():
        # The numbers of the sets serve as times, and keep the strata apart.
        own = RiskSets(sets.last[copies], sets.event[copies], sets.first[copies] - 1)
        problem = CoxProblem.of(own, data.matrix[copies], data.weights[copies], data.ties)
        if problem.used.any():
            point = Firth(problem).fit.slopes
    return point


def penalised(data: CoxData, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The penalised log likelihood, its score, and the ordinary information."""
    at = PartialLikelihood(data, point)
    sign, size = np.linalg.slogdet(at.information)
    if not (sign > 0 and np.isfinite(size)):
        return -math.inf, np.zeros(len(point)), np.eye(len(point))
    # The penalty's slope sums (d · V d) d over each risk set, where d = x − mean. Multiplied
    # out, every part of that is a sum by row or by event.
    covariance, x, means = invert(at.information), data.matrix, at.means
    turned, of_means = x @ covariance, ((means @ covariance) * means).sum(axis=1)
    of_rows = (turned * x).sum(axis=1)
    sums = at.expected(np.column_stack([np.ones(len(means)), of_means, means]))
    by_row = of_rows * sums[:, 0] + sums[:, 1] - 2 * (turned * sums[:, 2:]).sum(axis=1)
    slope = by_row @ x - of_rows @ sums[:, 2:] + (at.event_weights * of_means) @ means
    return at.log_likelihood + size / 2, at.score + slope / 2, at.information
