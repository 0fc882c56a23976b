"""Ridge and lasso penalties for a Cox model, with their strength chosen by cross-validation.

The strength is glmnet's λ: what is minimised is −log likelihood / rows + λ × Σβ² / 2, or
+ λ × Σ|β|, where each β is per standard deviation of its column.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.core.properties import cached_property
from kitsview.stats.survival.cox import CoxFit, CoxProblem
from kitsview.stats.survival.newton import maximise

_STRENGTHS = {"ridge": np.logspace(2, -3, 26), "lasso": np.logspace(0.1, -3, 32)}
"""As multiples of the least strength at which a lasso keeps nothing."""
_PATIENCE = 6


@dataclass(frozen=True)
class Shrinkage:
    problem: CoxProblem
    kind: Literal["ridge", "lasso"]

    def fit(self, strength: float, progress: Progress = no_progress) -> CoxFit:
        once = self.problem.data.once
        (point,) = self.solve(once, strength, progress=progress)
        if self.kind == "lasso":
            return self.problem.at(point, unselected=point == 0)
        return self.problem.at(point, ridge=self._penalty(once, strength)[0])

    def solve(
        self,
        counts: np.ndarray,
        strength: float,
        start: np.ndarray | None = None,
        progress: Progress = no_progress,
    ) -> np.ndarray:
        """The scaled coefficients for each line of `counts`."""
        data, penalty = self.problem.data, self._penalty(counts, strength)
        start = np.zeros(penalty.shape) if start is None else start
        ridge, lasso = (penalty, None) if self.kind == "ridge" else (0.0, penalty)
        return maximise(data, counts, start, ridge, lasso, progress)[0]

    def choose(
        self, count: np.ndarray, folds: np.ndarray, progress: Progress = no_progress
    ) -> float:
        """The strength with the best cross-validated likelihood, in the sample that `count` gives.

        A fold adds what its rows add to the likelihood of the rest (Verweij and van Houwelingen).
        """
        data = self.problem.data
        training = count * (folds != np.unique(folds)[:, None])
        training = training[training.any(axis=1)]
        if not len(training):
            training = count[None]
        whole = np.broadcast_to(count, training.shape)
        point = np.zeros((len(training), data.matrix.shape[1]))
        score = data.derivatives(point[:1], whole[:1])[1]
        top = np.abs(score / self._spread).max() / count.mean() / len(self.problem.matrix)
        strengths, heights = max(top, 1e-6) * _STRENGTHS[self.kind], list[float]()
        for place, strength in enumerate(strengths):
            progress(place / len(strengths))
            point = self.solve(training, strength, point)
            added = data.derivatives(point, whole)[0] - data.derivatives(point, training)[0]
            heights.append(added.sum())
            if place - np.argmax(heights) >= _PATIENCE and heights[-1] < max(heights) - 1:
                break
        return float(strengths[np.argmax(heights)])

    @cached_property
    def _spread(self) -> np.ndarray:
        return (self.problem.matrix.std(axis=0) / self.problem.scale)[self.problem.used]

    def _penalty(self, counts: np.ndarray, strength: float) -> np.ndarray:
        rows = counts.mean(axis=1, keepdims=True) * len(self.problem.matrix)
        return strength * rows * self._spread ** (2 if self.kind == "ridge" else 1)
