"""The likelihood of each patient's visits and survival, and its score, by adaptive quadrature.

A patient's own slope is a·u and own intercept b·u + c·v, for standard normal u and v. The slope
so takes one value in each row of the quadrature grid, and the hazard is integrated once a row.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from kitsview.stats.longitudinal.mixed import Series

_HALF_LOG_2PI = math.log(2 * math.pi) / 2
_TIME_NODES = 5
_MODE_STEPS = 40
_HALVINGS = 12


@dataclass(frozen=True)
class Survival:
    """A row for each patient."""

    time: np.ndarray
    event: np.ndarray
    predictors: np.ndarray
    level: np.ndarray
    trend: np.ndarray
    """In follow-up, the fixed terms of the trajectory are `level` + time × `trend`."""
    knots: np.ndarray
    """The log baseline hazard is linear between these times, and level beyond them."""
    centre: float
    """The value at which the baseline hazard holds."""


class Parameters(NamedTuple):
    fixed: np.ndarray
    log_sd: np.ndarray
    factor: np.ndarray
    """a, b and c; or c alone, if there are no random slopes."""
    association: np.ndarray
    hazards: np.ndarray
    baseline: np.ndarray

    @property
    def loadings(self) -> np.ndarray:
        """From u and v to the intercept and slope."""
        a, b, c = np.pad(self.factor, (3 - len(self.factor), 0))
        return np.array([[b, c], [a, 0]])

    def like(self, flat: np.ndarray) -> "Parameters":
        return Parameters(*np.split(flat, np.cumsum([len(part) for part in self[:-1]])))


@dataclass(frozen=True)
class Integrated:
    """A row for each patient."""

    log_likelihood: np.ndarray
    score: np.ndarray
    effects: np.ndarray
    """The posterior mean of the patient's own intercept and slope."""
    effects_covariance: np.ndarray


class Likelihood:
    """With no survival, it is that of a mixed model in which some values are only bounds."""

    def __init__(self, series: Series, survival: Survival | None) -> None:
        self.series, self.survival = series, survival
        visits = len(series.time)
        self.total = sparse.csr_array(
            (np.ones(visits), (series.patient, np.arange(visits))), (series.patients, visits)
        )
        self.exact, self.bounded = series.bound == 0, np.flatnonzero(series.bound)
        self.total_bounded = self.total[:, self.bounded]
        self.moments = [_column(series.sums(self.exact * series.time**k)) for k in range(3)]
        self._mode = np.zeros((series.patients, 2))
        if survival:
            edges = np.minimum([0, *survival.knots, np.inf], survival.time[:, None])
            widths = np.diff(edges)[..., None]
            nodes, weights = np.polynomial.legendre.leggauss(_TIME_NODES)
            self.times = (edges[:, :-1, None] + widths * (nodes + 1) / 2).reshape(len(edges), -1)
            self.widths = (widths * weights / 2).reshape(len(edges), -1)
            self.basis = hat_basis(self.times, survival.knots)
            self.last_basis = hat_basis(survival.time, survival.knots)

    def integrate(self, parameters: Parameters, nodes: int) -> Integrated:
        """Over a grid of so many Gauss–Hermite nodes each way, set on each patient's posterior."""
        given = _Given(self, parameters)
        mode, precision = self._posterior_mode(given)
        (uu, uv), (_, vv) = precision.transpose(1, 2, 0)[..., None, None]
        u_sd, v_sd = (uu - uv**2 / vv) ** -0.5, vv**-0.5
        z, weight = np.polynomial.hermite_e.hermegauss(nodes)
        offset = u_sd * z[:, None]
        u = _column(mode[:, 0]) + offset
        v = _column(mode[:, 1]) - uv / vv * offset + v_sd * z
        point = given.at(u, v)
        log_weight = np.log(weight) + z**2 / 2 - _HALF_LOG_2PI
        terms = point.density + log_weight[:, None] + log_weight + np.log(u_sd * v_sd)
        peak = terms.max(axis=(1, 2), keepdims=True)
        posterior = np.exp(terms - peak)
        mass = posterior.sum(axis=(1, 2), keepdims=True)
        posterior /= mass
        own = np.stack(np.broadcast_arrays(point.intercept, point.slope), axis=1)
        own = own.reshape(len(own), 2, -1)
        weighted = own * posterior.reshape(len(own), 1, -1)
        mean = weighted.sum(axis=2)
        return Integrated(
            (peak + np.log(mass)).ravel(),
            given.score(point, u, v, posterior, mean),
            mean,
            weighted @ own.swapaxes(1, 2) - mean[:, :, None] * mean[:, None],
        )

    def _posterior_mode(self, given: "_Given") -> tuple[np.ndarray, np.ndarray]:
        """Newton's method from the last mode. The log posterior is concave."""
        mode = self._mode
        density, gradient, precision = given.curvature(mode)
        for _ in range(_MODE_STEPS):
            (uu, uv), (_, vv) = precision.transpose(1, 2, 0)
            du, dv = gradient.T
            step = (np.array([vv * du - uv * dv, uu * dv - uv * du]) / (uu * vv - uv**2)).T
            gain = (step * gradient).sum(axis=1)
            if gain.max() < 1e-10:
                self._mode = mode
                break
            if not np.isfinite(gain).all():
                break
            for _ in range(_HALVINGS):
                trial = given.curvature(mode + step)
                if not (worse := ~(trial[0] >= density - 1e-6)).any():
                    break
                step[worse] /= 2
            mode, (density, gradient, precision) = mode + step, trial
        return mode, precision


class _Point(NamedTuple):
    """The log density of a patient's data and own effects, and its parts, at each node."""

    intercept: np.ndarray
    slope: np.ndarray
    density: np.ndarray
    by_intercept: np.ndarray
    by_slope: np.ndarray
    squares: np.ndarray
    z: np.ndarray
    """For each bound, the residual SDs by which the true value passes it."""
    mills: np.ndarray
    risk: np.ndarray
    exposure: np.ndarray
    """The hazard, over `risk`, that each node in time contributes."""
    hazard: np.ndarray
    timed_hazard: np.ndarray
    """The integrals of the hazard, and of time × the hazard."""


class _Given:
    """The likelihood at one value of the parameters."""

    def __init__(self, model: Likelihood, parameters: Parameters) -> None:
        self.model, self.parameters = model, parameters
        series, survival = model.series, model.survival
        self.loadings, self.sd = parameters.loadings, np.exp(parameters.log_sd[0])
        self.residual = series.value - series.design @ parameters.fixed
        exact = self.residual * model.exact
        self.sums = [_column(series.sums(exact * by)) for by in (1, series.time, exact)]
        self.bound_time = _column(series.time[model.bounded])
        if survival:
            self.level = _column(survival.level @ parameters.fixed - survival.centre)
            self.trend = _column(survival.trend @ parameters.fixed)
            linear = survival.predictors @ parameters.hazards
            self.baseline = np.exp(model.basis @ parameters.baseline + linear[:, None])
            self.baseline *= model.widths
            self.last_baseline = _column(model.last_basis @ parameters.baseline + linear)

    def at(self, u: np.ndarray, v: np.ndarray) -> _Point:
        model, series, survival = self.model, self.model.series, self.model.survival
        (b, c), (a, _) = self.loadings
        intercept, slope = b * u + c * v, a * u
        (count, t, tt), (r, rt, rr) = model.moments, self.sums
        left, timed = r - count * intercept - t * slope, rt - t * intercept - tt * slope
        squares = (rr - intercept * (r + left) - slope * (rt + timed)) / self.sd**2
        density = -(squares + u**2 + v**2) / 2 - count * (self.parameters.log_sd + _HALF_LOG_2PI)
        by_intercept, by_slope = left / self.sd**2, timed / self.sd**2

        z = mills = risk = exposure = hazard = timed_hazard = np.zeros(0)
        if len(model.bounded):
            owner, side = series.patient[model.bounded], _column(series.bound[model.bounded])
            own = intercept[owner] + slope[owner] * self.bound_time
            z = side * (own - _column(self.residual[model.bounded])) / self.sd
            passed = special.log_ndtr(z)
            mills = np.exp(-(z**2) / 2 - _HALF_LOG_2PI - passed)
            density += self._over_bounds(passed)
            by_intercept += self._over_bounds(side * mills / self.sd)
            by_slope += self._over_bounds(side * mills / self.sd * self.bound_time)
        if survival:
            alpha, event = self.parameters.association, _column(survival.event)
            end, times = _column(survival.time), model.times[:, None]
            log_risk, rise = alpha * (self.level + intercept), alpha * (self.trend + slope)
            risk, exposure = np.exp(log_risk), self.baseline[:, None] * np.exp(rise * times)
            hazard = risk * exposure.sum(axis=2, keepdims=True)
            timed_hazard = risk * (exposure @ model.times[..., None])
            density += event * (self.last_baseline + log_risk + rise * end) - hazard
            by_intercept += alpha * (event - hazard)
            by_slope += alpha * (event * end - timed_hazard)
        return _Point(
            *(intercept, slope, density, by_intercept, by_slope, squares),
            *(z, mills, risk, exposure, hazard, timed_hazard),
        )

    def curvature(self, mode: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log density at one u and v for each patient, its gradient, and minus its Hessian."""
        model, point = self.model, self.at(_column(mode[:, 0]), _column(mode[:, 1]))
        bends = np.array([moment / self.sd**2 for moment in model.moments])
        if len(model.bounded):
            bend = np.clip(point.mills * (point.z + point.mills), 0, 1) / self.sd**2
            bends += [self._over_bounds(bend * self.bound_time**k) for k in range(3)]
        if model.survival:
            twice_timed = point.risk * (point.exposure @ model.times[..., None] ** 2)
            parts = np.array([point.hazard, point.timed_hazard, twice_timed])
            bends += self.parameters.association**2 * parts
        hessian = bends.reshape(3, -1).T[:, [0, 1, 1, 2]] @ np.kron(self.loadings, self.loadings)
        gradient = np.column_stack([point.by_intercept.ravel(), point.by_slope.ravel()])
        precision = hessian.reshape(-1, 2, 2) + np.eye(2)
        return point.density.ravel(), gradient @ self.loadings - mode, precision

    def score(
        self, point: _Point, u: np.ndarray, v: np.ndarray, posterior: np.ndarray, own: np.ndarray
    ) -> np.ndarray:
        """The posterior mean of the score that known effects would give."""
        model, series, survival = self.model, self.model.series, self.model.survival

        def mean(values: np.ndarray, weights: np.ndarray = posterior) -> np.ndarray:
            return (weights * values).sum(axis=(1, 2))[:, None]

        fitted = own[series.patient, 0] + own[series.patient, 1] * series.time
        pull = (self.residual - fitted) / self.sd**2
        by_sd = mean(point.squares - model.moments[0])
        if len(model.bounded):
            weights = posterior[series.patient[model.bounded]]
            side = series.bound[model.bounded]
            pull[model.bounded] = side * mean(point.mills, weights)[:, 0] / self.sd
            by_sd -= model.total_bounded @ mean(point.mills * point.z, weights)
        by_fixed = model.total @ (pull[:, None] * series.design)
        by_factor = [point.by_slope * u, point.by_intercept * u, point.by_intercept * v]
        scores = [by_fixed, by_sd, *map(mean, by_factor[-len(self.parameters.factor) :])]
        if survival:
            event = _column(survival.event)
            excess = event - point.hazard
            timed = event * _column(survival.time) - point.timed_hazard
            through_value = survival.level * mean(excess) + survival.trend * mean(timed)
            by_fixed += self.parameters.association * through_value
            exposure = (posterior * point.risk).sum(axis=2)[:, None] @ point.exposure
            scores += [
                mean(excess * (self.level + point.intercept) + timed * (self.trend + point.slope)),
                survival.predictors * mean(excess),
                survival.event[:, None] * model.last_basis - (exposure @ model.basis)[:, 0],
            ]
        return np.hstack(scores)

    def _over_bounds(self, values: np.ndarray) -> np.ndarray:
        sums = self.model.total_bounded @ values.reshape(len(values), -1)
        return sums.reshape(-1, *values.shape[1:])


def hat_basis(times: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(times, knots, peak) for peak in np.eye(len(knots))], axis=-1)


def _column(values: np.ndarray) -> np.ndarray:
    """To broadcast over the grid."""
    return values[:, None, None]
