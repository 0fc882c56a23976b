"""The baseline, and logistic and linear regression with a ridge that keeps them finite."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.outputs import Link, outputs, responses, starting_scores

_ROWS_PER_TERM = 10
_MOST_STEPS = 100


@dataclass(frozen=True)
class Constant:
    values: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.tile(self.values, (len(x), 1))

    def importance(self) -> None:
        return None


@dataclass(frozen=True)
class LinearModel:
    intercepts: np.ndarray
    coefficients: np.ndarray
    """Terms × scores."""
    link: Link

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.link(x @ self.coefficients + self.intercepts)

    def importance(self) -> np.ndarray:
        """The size of each standardised coefficient."""
        return self.link.scale * np.sqrt((self.coefficients**2).sum(axis=1))


def _grid(rows: int, terms: int) -> list[Setting]:
    """A ridge of 1 is a standard normal prior. Crowded terms may need a firmer one."""
    ridges = [1.0] if rows >= _ROWS_PER_TERM * terms else [1000.0, 100.0, 10.0, 1.0]
    return [{"ridge": ridge} for ridge in ridges]


def _path(x: np.ndarray, target: Target, settings: Sequence[Setting]) -> list[LinearModel]:
    y, link = responses(target)
    design = np.column_stack([np.ones(len(x)), x])
    beta = np.zeros((design.shape[1], y.shape[1]))
    beta[0] = starting_scores(y, link)
    models = []
    for setting in settings:
        ridge = np.r_[1e-9, np.full(x.shape[1], setting["ridge"])]
        for _ in range(_MOST_STEPS):
            scores = design @ beta
            fitted = link(scores)[:, link.seen][:, -y.shape[1] :] if len(link.seen) else scores
            gradient = design.T @ (y - fitted) - ridge[:, None] * beta
            if np.abs(gradient).max() < 1e-6:
                break
            for k in range(y.shape[1]):
                w = fitted[:, k] * (1 - fitted[:, k]) if len(link.seen) else np.ones(len(y))
                step = np.linalg.solve((design.T * w) @ design + np.diag(ridge), gradient[:, k])
                beta[:, k] += step / (1 if y.shape[1] == 1 else 2)
        models.append(LinearModel(beta[0].copy(), beta[1:].copy(), link))
    return models


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> LinearModel:
    return _path(x, target, [setting])[0]


BASELINE = Learner(
    "Baseline",
    ("classes", "number"),
    lambda rows, terms: [{}],
    lambda x, target, setting, seed: Constant(outputs(target).mean(axis=0)),
)
LOGISTIC = Learner("Logistic regression", ("classes",), _grid, _fit)
LINEAR = Learner("Linear regression", ("number",), _grid, _fit)
