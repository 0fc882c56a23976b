"""Maximum-likelihood fits of the joint model, and a patient's dynamic prediction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count, pairwise

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.distributions import Z_95
from kitsview.stats.longitudinal.joint_likelihood import Likelihood, Parameters, Survival
from kitsview.stats.longitudinal.mixed import MixedFit, Series, is_singular

_NODES = (5, 9, 15, 25, 41)
_SETTLED = 0.02
"""The standard errors by which a finer grid may still move the estimates."""
_NO_WORSE = 0.02
_EVENTS_PER_KNOT, _MOST_KNOTS = 15, 6
_NEWTON_STEPS = 8
_NUDGE = 1e-4


@dataclass(frozen=True)
class JointFit:
    parameters: Parameters
    covariance: np.ndarray
    """The inverse of the observed information. It is NaN if the fit did not converge."""
    trajectory: MixedFit
    nodes: int

    @property
    def std_error(self) -> Parameters:
        return self.parameters.like(np.sqrt(np.diag(self.covariance)))


@dataclass(frozen=True)
class Forecast:
    survival: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    effects: np.ndarray
    effects_covariance: np.ndarray


def baseline_knots(event_times: np.ndarray, knots: int | None = None) -> np.ndarray:
    """Each lies on an event, which keeps its hazard above zero. One gives a constant hazard."""
    knots = knots or min(max(len(event_times) // _EVENTS_PER_KNOT, 2), _MOST_KNOTS)
    return np.unique(np.quantile(event_times, np.linspace(0, 1, knots), method="nearest"))


def fit_joint(
    series: Series, survival: Survival | None, start: MixedFit, progress: Progress = no_progress
) -> JointFit:
    """With no survival, this fits the mixed model alone, allowing for values that are bounds."""
    model, first = Likelihood(series, survival), _first_guess(series, survival, start)
    with np.errstate(all="ignore"):  # a trial step may overflow, and is then turned down
        climb, converged = _maximise(model, first, progress)
        parameters = first.like(climb.flat(climb.place))
        final = model.integrate(parameters, climb.nodes)
    covariance = climb.covariance if converged else np.nan * climb.covariance
    random, sd = parameters.loadings @ parameters.loadings.T, float(np.exp(parameters.log_sd[0]))
    terms = len(parameters.fixed)
    trajectory = MixedFit(
        estimate=parameters.fixed,
        covariance=covariance[:terms, :terms],
        random=random,
        residual_sd=sd,
        effects=final.effects,
        log_likelihood=final.log_likelihood.sum(),
        singular=converged and is_singular(random / sd**2, series.time, len(first.factor) > 1),
        converged=converged,
    )
    return JointFit(parameters, covariance, trajectory, climb.nodes)


def forecast(
    fit: JointFit, series: Series, survival: Survival, patient: int, times: np.ndarray
) -> Forecast:
    """For one who is event-free at the first of the times, from the visits up to then.

    Survival is a ratio of two likelihoods: of lasting to each time, and to the first. Their
    scores give the band, by the delta method on the log-log scale.
    """
    seen = np.flatnonzero((series.patient == patient) & (series.time <= times[0]))
    copies, own = np.tile(seen, len(times)), np.full(len(times), patient)
    history = Series(
        patient=np.repeat(np.arange(len(times)), len(seen)),
        time=series.time[copies],
        value=series.value[copies],
        bound=series.bound[copies],
        design=series.design[copies],
        patients=len(times),
    )
    lasting = replace(
        survival,
        time=times,
        event=np.zeros(len(times), bool),
        predictors=survival.predictors[own],
        level=survival.level[own],
        trend=survival.trend[own],
    )
    with np.errstate(all="ignore"):
        found = Likelihood(history, lasting).integrate(fit.parameters, max(fit.nodes, _NODES[2]))
        hazard = np.maximum.accumulate(found.log_likelihood[0] - found.log_likelihood)
        gradient = found.score[0] - found.score
        error = np.sqrt(((gradient @ fit.covariance) * gradient).sum(axis=1))
        spread = np.exp(Z_95 * np.where(hazard > 0, error / hazard, 0))
        curves = np.exp([-hazard, -hazard * spread, -hazard / spread])
    return Forecast(curves[0], curves[1], curves[2], found.effects[0], found.effects_covariance[0])


def _maximise(model: Likelihood, first: Parameters, progress: Progress) -> tuple["_Climb", bool]:
    """On ever finer grids, until the next one leaves the maximum where it is."""
    calls = count(1)

    def tick() -> None:
        progress(1 - 1 / (1 + next(calls) / 30))

    full, singular = (_Climb(model, first, tick, singular) for singular in (False, True))
    for nodes, finer in pairwise(_NODES):
        if full.settles(nodes, finer):
            return full, True
        # Where the patients' own effects all but lie on a line, there is a ridge and no peak.
        if singular.settles(nodes, finer) and singular.height > full.height - _NO_WORSE:
            return singular, True
    return full, False


def _first_guess(series: Series, survival: Survival | None, start: MixedFit) -> Parameters:
    """The mixed model, moved off any singularity, and a hazard that depends on nothing."""
    slopes = start.random[1, 1] > 0
    ridge = (0.2 * start.residual_sd) ** 2 * np.diag([1, 1 / series.time.var()])
    drift = np.array([[1, series.time.mean()], [0, 1]])  # correlation is judged in mid-series
    midway = drift @ start.random @ drift.T * [[1, 0.8], [0.8, 1]] + ridge
    random = np.linalg.solve(drift, np.linalg.solve(drift, midway).T)
    lower = np.linalg.cholesky(random[::-1, ::-1])
    factor = lower[np.tril_indices(2)] if slopes else np.sqrt(midway[0, :1])
    mixed = start.estimate, np.log([start.residual_sd]), factor
    if survival is None:
        return Parameters(*mixed, np.zeros(0), np.zeros(0), np.zeros(0))
    baseline = np.full(len(survival.knots), math.log(survival.event.sum() / survival.time.sum()))
    return Parameters(*mixed, np.zeros(1), np.zeros(survival.predictors.shape[1]), baseline)


class _Climb:
    """Moves in units of about one standard error, so that no column's scale matters."""

    def __init__(
        self, model: Likelihood, first: Parameters, tick: Callable[[], None], singular: bool
    ) -> None:
        """With `singular`, the last entry of the factor is held at 0."""
        self.model, self.first, self.tick = model, first, tick
        self.nodes, self.height = _NODES[0], -math.inf
        self.origin = np.concatenate(first)
        free = np.ones(len(self.origin), bool)
        free[len(first.fixed) + len(first.factor)] = not singular
        self.origin[~free] = 0
        score = model.integrate(first, self.nodes).score[:, free]
        size = np.linalg.norm(score, axis=0) + 1e-12
        products = (score / size).T @ (score / size) + 1e-4 * np.eye(len(size))
        whitener = np.linalg.inv(np.linalg.cholesky(products)).T / size[:, None]
        self.whitener = np.eye(len(free))[:, free] @ whitener
        self.place, self.inverse = np.zeros(len(size)), np.eye(len(size))

    @property
    def covariance(self) -> np.ndarray:
        return self.whitener @ self.inverse @ self.whitener.T

    def flat(self, place: np.ndarray) -> np.ndarray:
        return self.origin + self.whitener @ place

    def loss(self, place: np.ndarray) -> tuple[float, np.ndarray]:
        self.tick()
        found = self.model.integrate(self.first.like(self.flat(place)), self.nodes)
        loss, gradient = -found.log_likelihood.sum(), -found.score.sum(axis=0) @ self.whitener
        return (loss, gradient) if np.isfinite(loss + gradient.sum()) else (np.inf, 0 * place)

    def settles(self, nodes: int, finer: int) -> bool:
        from scipy.optimize import minimize

        self.nodes = nodes
        found = minimize(self.loss, self.place, jac=True, options={"gtol": 1e-2, "maxiter": 200})
        self.place, self.height = found.x, -found.fun
        if not self._polish():
            self.place = found.x
            return False
        self.nodes = finer
        loss, gradient = self.loss(self.place)
        settled = bool(np.isfinite(loss) and gradient @ self.inverse @ gradient < _SETTLED**2)
        self.place = self.place - settled * self.inverse @ gradient
        return settled

    def _polish(self) -> bool:
        """Newton's steps to where the score is zero. False where the likelihood has no peak."""
        for _ in range(_NEWTON_STEPS):
            loss, gradient = self.loss(self.place)
            nudged = [self.loss(self.place + nudge)[1] for nudge in _NUDGE * np.eye(len(gradient))]
            hessian = (nudged - gradient) / _NUDGE
            hessian = (hessian + hessian.T) / 2
            if not np.isfinite(loss) or np.linalg.eigvalsh(hessian)[0] < 1e-6:
                return False
            self.inverse = np.linalg.inv(hessian)
            distance = math.sqrt(gradient @ self.inverse @ gradient)
            self.place = self.place - self.inverse @ gradient / max(distance, 1)
            if distance < _SETTLED:
                return True
        return False
