"""The baseline, and logistic and linear regression with a ridge that keeps them finite."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.outputs import (
    Link,
    along_path,
    expected,
    outputs,
    responses,
    starting_scores,
)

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
        scores = x @ self.coefficients
        scores += self.intercepts
        return self.link(scores)

    def importance(self) -> np.ndarray:
        """The size of each standardised coefficient."""
        return self.link.scale * np.sqrt((self.coefficients**2).sum(axis=1))


def principal_axes(centred: np.ndarray) -> np.ndarray:
    """Terms × axes, orthonormal, spanning the rows. A model with a ridge lies in that span."""
    wide = centred.shape[1] > len(centred)
    squares, axes = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    real = squares > 1e-10 * squares[-1]
    return centred.T @ (axes[:, real] / np.sqrt(squares[real])) if wide else axes[:, real]


def ridge_logistic(design: np.ndarray, y: np.ndarray, ridge: float, beta: np.ndarray) -> np.ndarray:
    """Newton's method from `beta`. The first column of `design` is ones, and has no ridge."""
    ridges = np.r_[0.0, np.full(design.shape[1] - 1, ridge)][:, None]

    def loss(beta: np.ndarray) -> float:
        scores = design @ beta
        totals = np.logaddexp(0, scores) if y.shape[1] == 1 else np.logaddexp.reduce(scores, axis=1)
        return float(totals.sum() - np.vdot(y, scores) + np.vdot(beta, ridges * beta) / 2)

    current = loss(beta)
    for _ in range(_MOST_STEPS):
        chances = expected(design @ beta)
        gradient = design.T @ (y - chances) - ridges * beta
        step = _newton_step(design, chances, ridges, gradient)
        if np.vdot(step, gradient) < 1e-6:  # this last step squares what error is left
            return beta + step
        while (after := loss(beta + step)) > current:
            step /= 2
        beta, current = beta + step, after
    return beta


def _newton_step(
    design: np.ndarray, chances: np.ndarray, ridges: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    """By conjugate gradients, which never form the Hessian. On principal axes they need few."""
    diagonal = (design**2).T @ (chances * (1 - chances)) + ridges + 1e-9
    step, rest = np.zeros_like(gradient), gradient
    direction = rest / diagonal
    size = first = np.vdot(rest, direction)
    for _ in range(2 * gradient.size):
        if size <= 1e-4 * first + 1e-24:
            break
        moved = chances * (design @ direction)
        moved -= chances * moved.sum(axis=1, keepdims=True)
        bent = design.T @ moved + (ridges + 1e-9) * direction
        length = size / np.vdot(direction, bent)
        step, rest = step + length * direction, rest - length * bent
        size, before = np.vdot(rest, rest / diagonal), size
        direction = rest / diagonal + size / before * direction
    return step


def _grid(rows: int, terms: int) -> list[Setting]:
    """A ridge of 1 is a standard normal prior. Crowded terms may need a firmer one."""
    ridges = [1.0] if rows >= _ROWS_PER_TERM * terms else [1e4, 1e3, 100.0, 10.0, 1.0]
    return [{"ridge": ridge} for ridge in ridges]


def _path(x: np.ndarray, target: Target, settings: Sequence[Setting]) -> list[LinearModel]:
    y, link = responses(target)
    centre = x.mean(axis=0)
    axes = principal_axes(x - centre)
    design = np.column_stack([np.ones(len(x)), (x - centre) @ axes])
    beta = np.zeros((design.shape[1], y.shape[1]))
    beta[0] = starting_scores(y, link)
    models = []
    for setting in settings:
        if link.is_log_odds:
            beta = ridge_logistic(design, y, setting["ridge"], beta)
        else:
            beta[1:] = (design.T @ y / ((design**2).sum(axis=0)[:, None] + setting["ridge"]))[1:]
        coefficients = axes @ beta[1:]
        models.append(LinearModel(beta[0] - centre @ coefficients, coefficients, link))
    return models


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> LinearModel:
    return _path(x, target, [setting])[0]


BASELINE = Learner(
    "Baseline",
    ("classes", "number"),
    lambda rows, terms: [{}],
    lambda x, target, setting, seed: Constant(outputs(target).mean(axis=0)),
)
_learner = partial(Learner, grid=_grid, fit=_fit, trial=partial(along_path, _path))
LOGISTIC = _learner("Logistic regression", ("classes",))
LINEAR = _learner("Linear regression", ("number",))
