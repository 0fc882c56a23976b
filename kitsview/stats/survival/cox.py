"""Cox regression with delayed entry, strata, weights and a ridge, as R's coxph defines them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from kitsview.core.context import Progress, no_progress
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.survival.newton import invert, maximise
from kitsview.stats.survival.partial_likelihood import CoxData, PartialLikelihood, Ties
from kitsview.stats.survival.risk_sets import RiskSets

_ROUNDING = 1e-12
_UNEXPLAINED = 1e-8
"""The share of a column's information that earlier columns must leave to it."""


@dataclass(frozen=True)
class CoxFit:
    """Arrays have one entry per column. Three kinds of column have NaN for an estimate."""

    constant: np.ndarray
    """Left out: it does not vary among the patients at risk."""
    collinear: np.ndarray
    """Left out: it is a combination of earlier columns."""
    separating: np.ndarray
    """The likelihood has no maximum in it. The other columns take their values in that limit."""
    centre: np.ndarray
    scale: np.ndarray
    risk: np.ndarray
    """Each row's linear predictor, which is 0 at `centre`."""
    null_log_likelihood: float
    optimum: PartialLikelihood
    """On the columns that are `used`, centred and scaled."""
    ridge: np.ndarray
    """On those same columns."""

    @property
    def used(self) -> np.ndarray:
        return ~(self.constant | self.collinear)

    @property
    def slopes(self) -> np.ndarray:
        """For predicting: 0 for a column that is left out, and large for one that separates."""
        return self.in_units(self.optimum.coefficients, 0.0)

    @property
    def estimate(self) -> np.ndarray:
        return np.where(self.separating, np.nan, self.in_units(self.optimum.coefficients))

    @property
    def std_error(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance()))

    @property
    def likelihood_ratio(self) -> ChiSquareTest:
        gain = max(0.0, self.optimum.log_likelihood - self.null_log_likelihood)
        return ChiSquareTest(2 * gain, int(self.used.sum()))

    @cached_property
    def inverse_information(self) -> np.ndarray:
        """On the scaled columns."""
        return invert(self.optimum.information + np.diag(self.ridge))

    def in_units(self, scaled: np.ndarray, left_out: float = np.nan) -> np.ndarray:
        """Coefficients of the scaled columns, along the last axis, as those of all columns."""
        values = np.full((*scaled.shape[:-1], len(self.scale)), left_out)
        values[..., self.used] = scaled / self.scale[self.used]
        return values

    def covariance(self, clusters: np.ndarray | None = None) -> np.ndarray:
        """Given a number from 0 for each row's cluster, this is Lin and Wei's robust one."""
        inner = self.inverse_information
        if clusters is not None:
            totals = np.zeros((clusters.max() + 1, len(inner)))
            np.add.at(
                totals, clusters[self.optimum.data.sets.order], self.optimum.score_residuals()
            )
            influence = totals @ inner
            inner = influence.T @ influence
        covariance = self.in_units(self.in_units(inner).T)
        covariance[self.separating] = covariance[:, self.separating] = np.nan
        return covariance

    def score_residuals(self) -> np.ndarray:
        """Rows × columns: each row's part of the score, with its weight."""
        scaled = self.optimum.data.sets.unsorted(self.optimum.score_residuals())
        return self.in_units(scaled, 0.0) * self.scale**2

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """The linear predictor of other rows."""
        return linear_predictor(matrix - self.centre, self.slopes)

    def baseline(self, stratum: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The times of events, and the cumulative hazard where the linear predictor is 0."""
        sets = self.optimum.data.sets
        own = sets.stratum == stratum
        return sets.time[own], np.cumsum(np.exp(np.minimum(self._log_hazards[own], 300)))

    def survival(self, risk: np.ndarray, times: ArrayLike, stratum: int = 0) -> np.ndarray:
        """Rows × times, for rows with these linear predictors."""
        steps, hazard = self.baseline(stratum)
        reached = np.append(0.0, hazard)[np.searchsorted(steps, times, "right")]
        return np.exp(-np.outer(np.exp(np.minimum(risk, 300)), reached))

    @cached_property
    def _log_hazards(self) -> np.ndarray:
        return self.optimum.log_hazards()


def fit_cox(
    time: np.ndarray,
    event: np.ndarray,
    matrix: np.ndarray,
    progress: Progress = no_progress,
    *,
    entry: np.ndarray | None = None,
    strata: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    ties: Ties = "efron",
    ridge: ArrayLike = 0.0,
) -> CoxFit:
    """`event` is boolean, with at least one true, `strata` are numbers from 0, and `weights` are
    above 0. Half of `ridge` times the square of each coefficient, in its column's own unit, is
    taken from the log likelihood.
    """
    sets = RiskSets(time, event, entry, strata)
    columns = np.ascontiguousarray(np.asarray(matrix, float)[sets.order].T)
    centre, scale, varies = _standardisation(columns)
    rows = np.ones((len(sets.order), 1 + varies.sum()))
    rows[:, 1:] = ((columns[varies] - centre[varies, None]) / scale[varies, None]).T
    weights = np.ones(len(rows)) if weights is None else weights[sets.order].astype(float)
    data = CoxData(sets, rows, weights, ties)
    penalty = np.asarray(ridge) / scale / scale

    null, _, (information,) = data.derivatives(np.zeros((1, varies.sum())), data.once)
    # A column can vary, yet not within any set: between strata, say, or only with time.
    size = np.einsum("ij,ij->j", data.matrix, data.matrix) * weights[sets.event].sum() / len(rows)
    informative = np.diag(information) > _ROUNDING * size
    constant, collinear = ~varies, np.zeros(len(varies), bool)
    constant[varies] = ~informative
    information = information[np.ix_(informative, informative)] + np.diag(penalty[~constant])
    collinear[~constant] = _is_redundant(information)
    used = ~(constant | collinear)
    data = data.with_columns(used[varies])

    (point,), (finite,) = maximise(data, data.once, np.zeros(used.sum()), penalty[used], progress)
    separating = used.copy()
    separating[used] = ~finite
    risk = linear_predictor(matrix[:, used] - centre[used], point / scale[used])
    optimum = PartialLikelihood(data, point)
    return CoxFit(
        constant, collinear, separating, centre, scale, risk, null[0], optimum, penalty[used]
    )


def linear_predictor(matrix: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Rows for one set of slopes, or sets × rows. With @, equal rows could round apart."""
    total = np.zeros((*slopes.shape[:-1], len(matrix)))
    for column, slope in zip(matrix.T, slopes.T, strict=True):
        total += slope[..., None] * column
    return total


def _standardisation(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each one's middle value; a scale that no outlier sets, 1 for an indicator; if it varies."""
    ordered = np.sort(columns, axis=1)
    centre, low, high = ordered[:, (columns.shape[1] - 1) // 2], ordered[:, 0], ordered[:, -1]
    varies = high - low > _ROUNDING * np.maximum(high, -low)
    sizes = np.sort(np.abs(ordered - centre[:, None]), axis=1)
    zeros = (sizes <= _ROUNDING * sizes[:, -1:]).sum(axis=1)
    typical = sizes[np.arange(len(sizes)), (zeros + columns.shape[1] - 1) // 2]
    return centre, np.where(varies, typical, 1.0), varies


def _is_redundant(information: np.ndarray) -> np.ndarray:
    """For each column, whether those before it hold all its information."""
    rest, redundant = information.copy(), np.zeros(len(information), bool)
    for j in range(len(rest)):
        redundant[j] = rest[j, j] <= _UNEXPLAINED * information[j, j]
        if not redundant[j]:
            rest[j + 1 :, j + 1 :] -= np.outer(rest[j + 1 :, j], rest[j, j + 1 :] / rest[j, j])
    return redundant
