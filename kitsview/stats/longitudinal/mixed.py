"""The linear mixed model with a random intercept and slope, by profiled REML.

Each patient enters only through sums over their visits, so a step costs the same however many
visits there are.
"""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Progress, no_progress

_LOWER = np.tril_indices(2)
_SINGULAR = 1e-3
_UNSHRUNK = 1e10
_FURTHEST = 1e3


@dataclass(frozen=True)
class Series:
    """Visits, in order of patient and then of time. A patient may have none."""

    patient: np.ndarray
    time: np.ndarray
    value: np.ndarray
    bound: np.ndarray
    """1 where the true value is at least this, −1 where it is at most this, else 0."""
    design: np.ndarray
    """The fixed terms at each visit, of full rank."""
    patients: int

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.patient, values, self.patients)


@dataclass(frozen=True)
class MixedFit:
    estimate: np.ndarray
    covariance: np.ndarray
    random: np.ndarray
    """The covariance of the patients' own intercepts and slopes."""
    residual_sd: float
    effects: np.ndarray
    """Each patient's expected intercept and slope, less those of the fixed terms."""
    log_likelihood: float
    singular: bool
    converged: bool

    @property
    def std_error(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))


def fit_mixed(series: Series, slopes: bool = True, progress: Progress = no_progress) -> MixedFit:
    """Bounds are taken as values. Without `slopes`, only the intercept is random.

    It does not converge where the patients' lines leave no residual.
    """
    from scipy.optimize import minimize

    reml, free = _Reml(series), 3 if slopes else 1
    # The variance about one line for all, about parallel lines, and about each patient's own.
    total, parallel, within = (
        reml.solve(np.diag([own > 0, own > 1]) * _UNSHRUNK).squares
        / max(np.maximum(np.bincount(series.patient) - own, 0).sum(), 1)
        for own in (0, 1, 1 + slopes)
    )
    noisy = within > max(100 * total / _UNSHRUNK, 1e-24 * np.mean(series.value**2))
    scale = np.sqrt(np.array([[total], [parallel]]) / within) if noisy else np.ones((2, 1))

    def factor(entries: np.ndarray) -> np.ndarray:
        lower = np.zeros((2, 2))
        lower[_LOWER] = np.pad(entries.clip(-_FURTHEST, _FURTHEST), (0, 3 - free))
        return scale * lower

    def objective(entries: np.ndarray) -> tuple[float, np.ndarray]:
        progress(0.5)
        lower = factor(entries)
        solved = reml.solve(lower @ lower.T)
        gradient = (2 * scale * (solved.gradient @ lower))[_LOWER][:free]
        return solved.deviance / series.patients, gradient / series.patients

    # The factor's signs are left free, so a singular fit is an ordinary minimum, not a boundary.
    start = np.array([0.7, 0.0, 0.4])[:free]
    found = minimize(objective, start, jac=True, options={"gtol": 1e-6, "maxiter": 500 * noisy})
    lower, gain = factor(found.x), series.patients * found.jac @ found.hess_inv @ found.jac
    solved = reml.solve(lower @ lower.T)
    variance = solved.squares / reml.df
    fixed, own = np.linalg.inv(reml.triangle), standard_time(series.time)
    random = variance * own @ lower @ lower.T @ own.T
    return MixedFit(
        estimate=fixed @ (reml.least_squares + solved.estimate),
        covariance=variance * fixed @ solved.covariance @ fixed.T,
        random=random,
        residual_sd=math.sqrt(variance),
        effects=solved.effects @ own.T,
        log_likelihood=-solved.deviance / 2,
        singular=is_singular(random / variance, series.time, slopes),
        converged=bool(noisy and gain < 1e-4 and np.abs(found.x).max() < _FURTHEST),
    )


def standard_time(time: np.ndarray) -> np.ndarray:
    """Takes a line in standardised time to its intercept and slope in the visits' own time."""
    return np.array([[1, -time.mean() / time.std()], [0, 1 / time.std()]])


def is_singular(relative: np.ndarray, time: np.ndarray, slopes: bool) -> bool:
    """Whether the patients' lines, relative to the residual, vary in fewer ways than were asked."""
    standard = np.linalg.inv(standard_time(time))
    spreads = np.linalg.eigvalsh(standard @ relative @ standard.T)
    return bool(spreads[0 if slopes else 1] < _SINGULAR**2)


@dataclass(frozen=True)
class _Solution:
    deviance: float
    gradient: np.ndarray
    squares: float
    estimate: np.ndarray
    covariance: np.ndarray
    effects: np.ndarray


class _Reml:
    """Works on orthonormal terms, standardised time, and the residuals of least squares."""

    def __init__(self, series: Series) -> None:
        basis, self.triangle = np.linalg.qr(series.design)
        self.least_squares = basis.T @ series.value
        columns = np.column_stack([basis, series.value - basis @ self.least_squares])
        self.products = columns.T @ columns
        self.df = len(basis) - basis.shape[1]
        self.constant = 2 * np.log(np.abs(np.diag(self.triangle))).sum() + self.df

        line = [np.ones(len(basis)), (series.time - series.time.mean()) / series.time.std()]
        self.own, self.cross = (
            np.array([[series.sums(z * column) for column in others] for z in line])
            .transpose(2, 0, 1)
            .copy()
            for others in (line, columns.T)
        )
        self.determinant = np.maximum(np.linalg.det(self.own), 0)
        self.adjugate = self.own[:, ::-1, ::-1] * [[1, -1], [-1, 1]]

    def solve(self, relative: np.ndarray) -> _Solution:
        """At this covariance of the random effects over the residual variance."""
        volume = max(relative[0, 0] * relative[1, 1] - relative[0, 1] ** 2, 0)
        inflation = 1 + self.own.reshape(-1, 4) @ relative.ravel() + volume * self.determinant
        posterior = (relative + volume * self.adjugate) / inflation[:, None, None]
        shrunk = posterior @ self.cross
        width = len(self.products)
        products = self.products - self.cross.reshape(-1, width).T @ shrunk.reshape(-1, width)
        covariance = np.linalg.inv(products[:-1, :-1])
        estimate = covariance @ products[:-1, -1]
        residual = np.append(-estimate, 1)
        squares = max(float(products[-1] @ residual), 1e-200)
        deviance = np.log(inflation).sum() - np.linalg.slogdet(covariance)[1] + self.constant
        deviance += self.df * math.log(2 * math.pi * squares / self.df)

        weights = np.outer(residual, residual) * self.df / squares
        weights[:-1, :-1] += covariance
        left = self.cross - self.own @ shrunk
        gradient = (self.own - self.own @ posterior @ self.own).sum(axis=0)
        gradient -= np.tensordot(left @ weights, left, ([0, 2], [0, 2]))
        return _Solution(deviance, gradient, squares, estimate, covariance, shrunk @ residual)
