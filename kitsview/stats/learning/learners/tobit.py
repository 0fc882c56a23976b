"""Tobit regression: a linear model of a number that is recorded only up to a cap.

It predicts the number itself, which may lie above the cap.
"""

from collections.abc import Sequence

import numpy as np

from kitsview.stats.censored_regression import CensoredLikelihood
from kitsview.stats.fitting import maximise
from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.linear import LINEAR, LinearModel
from kitsview.stats.learning.learners.outputs import responses


def _path(x: np.ndarray, target: Target, settings: Sequence[Setting]) -> list[LinearModel]:
    y, link = responses(target)
    exact = np.ones(len(x), dtype=bool) if target.exact is None else target.exact
    if not exact.any() or not y.any():
        return [LinearModel(np.zeros(1), np.zeros((x.shape[1], 1)), link)] * len(settings)
    # A ridge keeps the coefficients in the span of the rows, so wide data need no more terms.
    axes = np.linalg.qr(x.T)[0] if x.shape[1] > len(x) else np.eye(x.shape[1])
    likelihood = CensoredLikelihood(np.column_stack([-np.ones(len(x)), -x @ axes, y]), exact)
    point, models = np.append(np.zeros(axes.shape[1] + 1), 1.0), []
    for setting in settings:
        point = _maximum(likelihood, point, setting["ridge"])
        beta = point[:-1] / point[-1]
        models.append(LinearModel(beta[:1], (axes @ beta[1:])[:, None], link))
    return models


def _maximum(likelihood: CensoredLikelihood, start: np.ndarray, ridge: float) -> np.ndarray:
    ridges = np.pad(np.full(len(start) - 2, ridge), 1)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        value, scores, information = likelihood.by_row(point)
        score = scores.sum(axis=0) - ridges * point
        return value - ridges @ point**2 / 2, score, information + np.diag(ridges)

    return maximise(objective, start)


TOBIT = Learner(
    "Tobit regression",
    ("number",),
    LINEAR.grid,
    lambda x, target, setting, seed: _path(x, target, [setting])[0],
    lambda x, target, settings, seed, new: np.array(
        [model.predict(new) for model in _path(x, target, settings)]
    ),
)
