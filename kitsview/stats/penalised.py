"""Lasso, ridge, elastic-net and group-lasso paths, for a number or for classes.

Each minimises  loss + penalty × (mixing × Σ √size ‖group‖ + (1 − mixing) × ‖β‖² / 2s).
The loss is the mean negative log-likelihood with s = 1, or half the mean squared error with s the
outcome's SD, so that its unit does not matter. Without groups, this is glmnet's elastic net.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kitsview.core.context import Context
from kitsview.stats.collinearity import is_constant

TOLERANCE = 2e-5
"""The largest breach of a condition of optimality, in SDs of the outcome."""
_LEAST_MIXING = 1e-3
_STEPS_AT_ONCE = 5
_WORTH_SHOWING = 30


class Descent:
    """One model, refitted at falling penalties, each time from its last solution."""

    def __init__(
        self,
        features: np.ndarray,
        y: np.ndarray,
        binary: bool,
        mixing: float = 1.0,
        starts: np.ndarray | None = None,
        tolerance: float = TOLERANCE,
    ) -> None:
        """`features` has a row per feature, of about mean 0 and SD 1. `starts` bound the groups.

        For a multinomial model, `y` has a row of indicators for each class.
        """
        self._x, self._binary = np.ascontiguousarray(features, float), binary
        self._y = np.array(y, float, order="C", ndmin=2)
        spread = float(self._y.std(axis=1).min()) or 1.0
        self._tolerance = tolerance * spread
        self._shares = float(mixing), (1 - mixing) / (1 if binary else spread)
        self._starts = np.arange(len(features) + 1) if starts is None else starts
        mean = self._y.mean(axis=1)
        self._beta = np.zeros((len(mean), len(features) + 1))
        self._beta[:, -1] = (
            np.log(mean / (1 - mean) if len(mean) == 1 else mean) if binary else mean
        )
        self._residual = self._y - mean[:, None]
        self.residual = self._residual[0]
        self.converged = True
        squares = (self._residual @ self._x.T / self._y.shape[1]) ** 2
        if starts is not None:
            squares = np.add.reduceat(squares, starts[:-1], axis=1) / np.diff(starts)
        self._pulls = np.sqrt(squares)
        self.first_penalty = float(self._pulls.max()) / max(mixing, _LEAST_MIXING)
        """The least that keeps every feature out, or for a ridge nearly so."""
        self._penalty = self.first_penalty

    def path(self, penalties: Sequence[float] | np.ndarray) -> np.ndarray:
        """Penalties × scores × coefficients, the intercept last."""
        from kitsview.stats.descent import follow

        path = np.empty((len(penalties), *self._beta.shape))
        self.converged &= follow(
            self._x,
            self._y,
            self._binary,
            self._starts,
            np.array([self._penalty, *penalties]),
            self._shares,
            self._tolerance,
            self._beta,
            self._residual,
            self._pulls,
            path,
        )
        self._penalty = penalties[-1]
        return path

    def fit(self, penalty: float) -> np.ndarray:
        return self.path([penalty])[0, 0, :-1]


class PenalisedModel:
    """Standardises the features itself, and gives coefficients in their own units."""

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        binary: bool,
        mixing: float = 1.0,
        groups: np.ndarray | None = None,
        tolerance: float = TOLERANCE,
    ) -> None:
        self._centre = x.mean(axis=0)
        self.scale = np.where(is_constant(x), np.inf, x.std(axis=0))
        self._order = np.arange(x.shape[1]) if groups is None else np.argsort(groups, kind="stable")
        features = ((x - self._centre) / self.scale).T[self._order]
        starts, self._turns = None, []
        if groups is not None:
            starts = np.append(np.unique(groups[self._order], return_index=True)[1], len(groups))
            # A turn to its principal axes makes a group orthogonal, and keeps its norm.
            for group in np.flatnonzero(np.diff(starts) > 1):
                own = slice(starts[group], starts[group + 1])
                turn = np.linalg.eigh(features[own] @ features[own].T)[1][:, ::-1]
                features[own] = turn.T @ features[own]
                self._turns.append((own, turn))
        self.descent = Descent(features, y, binary, mixing, starts, tolerance)

    def path(self, penalties: Sequence[float] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The intercepts, and a row of coefficients for each of the falling penalties."""
        path = self.descent.path(penalties)[:, 0]
        intercepts, turned = path[:, -1], path[:, :-1]
        for own, turn in self._turns:
            turned[:, own] = turned[:, own] @ turn.T
        coefficients = turned[:, np.argsort(self._order)] / self.scale
        return intercepts - coefficients @ self._centre, coefficients


@dataclass(frozen=True)
class TunedPath:
    """A path on all rows, with its cross-validated loss: deviance, or squared error."""

    penalties: np.ndarray
    intercepts: np.ndarray
    coefficients: np.ndarray
    """Penalties × features, per unit of each feature."""
    scale: np.ndarray
    """The SD of each feature."""
    loss: np.ndarray
    std_error: np.ndarray
    converged: bool

    @property
    def best(self) -> int:
        return int(self.loss.argmin())

    @property
    def chosen(self) -> int:
        """The strongest penalty whose loss is within one standard error of the best."""
        return int(np.argmax(self.loss <= (self.loss + self.std_error)[self.best]))

    @property
    def beats_the_mean(self) -> bool:
        """By three standard errors. One is often passed by noise."""
        return bool(self.loss[0] > (self.loss + 3 * self.std_error)[self.best])


def tuned_path(
    x: np.ndarray,
    y: np.ndarray,
    binary: bool,
    folds: np.ndarray,
    context: Context,
    mixing: float = 1.0,
    groups: np.ndarray | None = None,
    steps: int = 60,
) -> TunedPath:
    """Each fold is standardised alone. A crowded path ends once its loss has clearly risen."""
    held_out = [folds == fold for fold in np.unique(folds)]
    models = context.map(
        lambda rows: PenalisedModel(x[rows], y[rows], binary, mixing, groups),
        [np.ones(len(y), dtype=bool), *(~rows for rows in held_out)],
        "Standardising",
    )
    whole = models[0]
    depth = 1e-5 if mixing < _LEAST_MIXING else 1e-3 if len(y) > x.shape[1] else 1e-2
    penalties = max(whole.descent.first_penalty, 1e-12) * np.geomspace(1, depth, steps)
    intercepts, coefficients = np.empty(steps), np.empty((steps, x.shape[1]))
    losses, sizes = np.empty((len(held_out), steps)), np.sum(held_out, axis=1)
    for first in range(0, steps, _STEPS_AT_ONCE):
        now, done = slice(first, first + _STEPS_AT_ONCE), slice(first + _STEPS_AT_ONCE)
        fit = partial(PenalisedModel.path, penalties=penalties[now])
        message = f"Fitting penalty {first + 1} of at most {steps}"
        (intercepts[now], coefficients[now]), *fits = context.map(fit, models, message)
        for fold, (rows, (intercept, beta)) in enumerate(zip(held_out, fits, strict=True)):
            losses[fold, now] = _loss(x[rows] @ beta.T + intercept, y[rows, None], binary)
        loss = np.average(losses[:, done], axis=0, weights=sizes)
        variance = np.average((losses[:, done] - loss) ** 2, axis=0, weights=sizes)
        std_error = np.sqrt(variance / (len(sizes) - 1))
        has_risen = loss[-1] > (loss + 2 * std_error)[loss.argmin()]
        if has_risen and np.count_nonzero(coefficients[done][-1]) > _WORTH_SHOWING:
            break
    converged = all(model.descent.converged for model in models)
    fitted = penalties[done], intercepts[done], coefficients[done]
    return TunedPath(*fitted, whole.scale, loss, std_error, converged)


def _loss(linear: np.ndarray, y: np.ndarray, binary: bool) -> np.ndarray:
    each = 2 * (np.logaddexp(0, linear) - y * linear) if binary else (y - linear) ** 2
    return each.mean(axis=0)


def deal_folds(strata: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, with every stratum spread evenly over the folds."""
    return np.argsort(np.lexsort((rng.random(len(strata)), strata))) % count
