"""Lasso, ridge, elastic-net and group-lasso paths, for a continuous or a binary outcome.

Each minimises  loss + penalty × (mixing × Σ √size ‖group‖ + (1 − mixing) × ‖β‖² / 2s).
The loss is the mean negative log-likelihood with s = 1, or half the mean squared error with s the
outcome's SD, so that its unit does not matter. Without groups, this is glmnet's elastic net.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kitsview.core.context import Context
from kitsview.stats.collinearity import is_constant

TOLERANCE = 1e-4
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
        """`features` has a row per feature, of about mean 0 and SD 1; `starts` as in `descend`."""
        self._x, self._y = np.ascontiguousarray(features, float), np.array(y, float)
        self._binary, self._mixing = binary, mixing
        spread = float(self._y.std()) or 1.0
        self._tolerance = tolerance * spread
        self._ridge = (1 - mixing) / (1 if binary else spread)
        self._starts = np.arange(len(features) + 1) if starts is None else starts
        self._roots = np.sqrt(np.diff(self._starts))
        mean = float(self._y.mean())
        self.intercept = math.log(mean / (1 - mean)) if binary else mean
        self.beta = np.zeros(len(features))
        self.residual = self._y - mean
        self.converged = True
        self._linear = np.full(len(y), self.intercept)
        self._working = np.zeros(len(self._roots), dtype=bool)
        self._pulls = self._measure_pulls()
        self._bar = float(self._pulls.max())
        self.first_penalty = self._bar / max(mixing, _LEAST_MIXING)
        """The least that keeps every feature out, or for a ridge nearly so."""

    def fit(self, penalty: float) -> np.ndarray:
        """The strong rule guesses which groups matter, and the gradient then checks the rest."""
        from kitsview.stats.descent import descend

        bar, ridge = penalty * self._mixing, penalty * self._ridge
        if bar >= self._bar * (1 - 1e-12) and not self.beta.any():
            return self.beta
        self._working |= self._pulls >= max(2 * bar - self._bar, 0.8 * bar)
        self._bar = bar
        while True:
            shift, converged = descend(
                self._x,
                self._y,
                self._binary,
                self._starts,
                self._working.nonzero()[0],
                bar,
                ridge,
                self._tolerance,
                self.beta,
                self._linear,
                self.residual,
            )
            self.intercept += shift
            self.converged &= converged
            self._pulls = self._measure_pulls()
            missed = (self._pulls > bar) & ~self._working
            if not missed.any():
                return self.beta
            self._working |= missed

    def _measure_pulls(self) -> np.ndarray:
        gradient = self._x @ (self.residual / len(self._y))
        if len(self._roots) == len(gradient):
            return np.abs(gradient)
        return np.sqrt(np.add.reduceat(gradient**2, self._starts[:-1])) / self._roots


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
        intercepts, turned = np.empty(len(penalties)), np.empty((len(penalties), len(self.scale)))
        for step, penalty in enumerate(penalties):
            turned[step] = self.descent.fit(float(penalty))
            intercepts[step] = self.descent.intercept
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
