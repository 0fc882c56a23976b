"""Cox regression with delayed entry, strata, weights and a ridge, as R's coxph defines them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kitsview.core.context import Progress, no_progress
from kitsview.core.properties import cached_property
from kitsview.stats.cluster_jackknife import ClusterJackknife
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import are_few
from kitsview.stats.fitting import invert
from kitsview.stats.survival.newton import maximise
from kitsview.stats.survival.partial_likelihood import CoxData, PartialLikelihood, Ties
from kitsview.stats.survival.risk_sets import RiskSets

_ROUNDING = 1e-12
_UNEXPLAINED = 1e-8
"""The share of a column's information that earlier columns must leave to it."""


@dataclass(frozen=True)
class CoxFit:
    """Arrays have one entry per column. Four kinds of column have NaN for an estimate."""

    constant: np.ndarray
    """Left out: it does not vary among the patients at risk."""
    collinear: np.ndarray
    """Left out: it is a combination of earlier columns."""
    separating: np.ndarray
    """The likelihood has no maximum in it. The other columns take their values in that limit."""
    unselected: np.ndarray
    """Left out: a lasso set it to 0."""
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
        return ~(self.constant | self.collinear | self.unselected)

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
        """Given a number from 0 for each row's cluster, it is robust: Lin and Wei's, unless few."""
        inner = self.inverse_information
        if clusters is not None and are_few(clusters):
            inner = self._jackknife_covariance(clusters)
        elif clusters is not None:
            influence = self.by_cluster(self.optimum.score_residuals(), clusters) @ inner
            inner = influence.T @ influence
        covariance = self.in_units(self.in_units(inner).T)
        covariance[self.separating] = covariance[:, self.separating] = np.nan
        return covariance

    def _jackknife_covariance(self, clusters: np.ndarray) -> np.ndarray:
        """On the scaled columns."""
        data, point = self.optimum.data, self.optimum.coefficients

        def derivatives(kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            _, (score,), (information,) = data.derivatives(point[None], kept[None, data.sets.order])
            return score, information + np.diag(self.ridge)

        return ClusterJackknife.of(derivatives, clusters).covariance(np.eye(len(point)))

    def by_cluster(self, values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Clusters × columns: the sums of values whose rows are in the order of the sets."""
        totals = np.zeros((clusters.max() + 1, values.shape[1]))
        np.add.at(totals, clusters[self.optimum.data.sets.order], values)
        return totals

    def design_effects(self, clusters: np.ndarray | None) -> np.ndarray:
        """By column: how many times clustering widens its sandwich variance, and at least 1.

        It corrects a penalised model, whose own sandwich is far too narrow if events are separated.
        With few clusters, it widens the model's own variance to the jackknife's at least.
        """
        effects = np.ones(len(self.scale))
        if clusters is not None:
            influence = self.optimum.score_residuals() @ self.inverse_information
            together = np.square(self.by_cluster(influence, clusters)).sum(axis=0)
            apart = np.square(influence).sum(axis=0)
            ratios = np.maximum(together / np.where(apart > 0, apart, np.inf), 1)
            if are_few(clusters):
                own = np.diag(self._jackknife_covariance(clusters)) / np.diag(
                    self.inverse_information
                )
                # A term that rests on one cluster is given the worst: that its rows are copies.
                ratios = np.maximum(ratios, np.nan_to_num(own, nan=np.bincount(clusters).max()))
            effects[self.used] = ratios
        return effects

    def widened_covariance(self, clusters: np.ndarray | None) -> np.ndarray:
        """The model's own, times the design effects."""
        widths = np.sqrt(self.design_effects(clusters))
        return self.covariance() * np.outer(widths, widths)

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
        return sets.time[own], np.cumsum(self._hazards[own])

    def survival(self, risk: np.ndarray, times: ArrayLike, stratum: int = 0) -> np.ndarray:
        """Rows × times, for rows with these linear predictors."""
        steps, hazard = self.baseline(stratum)
        reached = np.append(0.0, hazard)[np.searchsorted(steps, times, "right")]
        return np.exp(-np.outer(np.exp(np.minimum(risk, 300)), reached))

    @cached_property
    def _hazards(self) -> np.ndarray:
        return self.optimum.baseline_steps()[0]


@dataclass(frozen=True)
class CoxProblem:
    """A model that is ready to be fitted, to its sample or to any resample of it."""

    data: CoxData
    """With the columns that are `used`, centred and scaled."""
    matrix: np.ndarray
    constant: np.ndarray
    collinear: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    null_log_likelihood: float

    @classmethod
    def of(
        cls,
        sets: RiskSets,
        matrix: np.ndarray,
        weights: np.ndarray | None = None,
        ties: Ties = "efron",
        penalised: ArrayLike = False,
    ) -> "CoxProblem":
        """A column that is `penalised` stays in even if it is collinear."""
        ordered = np.asarray(matrix, float).take(sets.order, axis=0)
        centre, scale, varies = _standardisation(ordered.T.copy())
        rows = np.ones((len(sets.order), 1 + varies.sum()))
        rows[:, 1:] = ((ordered - centre) / scale).compress(varies, axis=1)
        weights = np.ones(len(rows)) if weights is None else weights[sets.order].astype(float)
        data = CoxData(sets, rows, weights, ties)

        (null,), _, (information,) = data.derivatives(np.zeros((1, varies.sum())), data.once)
        # A column can vary, yet not within any set: between strata, say, or only with time.
        size = np.einsum("ij,ij->j", data.matrix, data.matrix) * (weights * sets.event).mean()
        informative = np.diag(information) > _ROUNDING * size
        constant, collinear = ~varies, np.zeros(len(varies), bool)
        constant[varies] = ~informative
        information = information[np.ix_(informative, informative)]
        information *= 1 + np.diag(np.broadcast_to(penalised, len(varies))[~constant])
        collinear[~constant] = _is_redundant(information)
        data = data.with_columns(~(constant | collinear)[varies])
        return cls(data, matrix, constant, collinear, centre, scale, float(null))

    @property
    def used(self) -> np.ndarray:
        return ~(self.constant | self.collinear)

    def fit(self, ridge: ArrayLike = 0.0, progress: Progress = no_progress) -> CoxFit:
        """`ridge` is on the scaled columns."""
        start = np.zeros(self.used.sum())
        (point,), (finite,) = maximise(self.data, self.data.once, start, ridge, progress=progress)
        return self.at(point, ridge, separating=~finite)

    def at(
        self,
        point: np.ndarray,
        ridge: ArrayLike = 0.0,
        separating: ArrayLike = False,
        unselected: ArrayLike = False,
    ) -> CoxFit:
        """The model with these coefficients. Every argument follows the scaled columns."""
        flags, used = np.zeros((2, len(self.scale)), bool), self.used
        flags[0, used], flags[1, used] = separating, unselected
        kept = ~flags[1, used]
        slopes = point / self.scale[used]
        return CoxFit(
            self.constant,
            self.collinear,
            separating=flags[0],
            unselected=flags[1],
            centre=self.centre,
            scale=self.scale,
            risk=linear_predictor(self.matrix[:, used] - self.centre[used], slopes),
            null_log_likelihood=self.null_log_likelihood,
            optimum=PartialLikelihood(self.data.with_columns(kept), point[kept]),
            ridge=np.broadcast_to(ridge, len(point))[kept],
        )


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
    """`event` is boolean, with at least one true. `strata` count from 0, and `weights` exceed 0.

    Half of `ridge` times the square of each coefficient, in its column's own unit, is taken from
    the log likelihood.
    """
    sets, ridge = RiskSets(time, event, entry, strata), np.asarray(ridge)
    problem = CoxProblem.of(sets, matrix, weights, ties, penalised=ridge > 0)
    return problem.fit((ridge / problem.scale / problem.scale)[problem.used], progress)


def linear_predictor(matrix: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Rows for one set of slopes, or sets × rows. With @, equal rows could round apart."""
    total = np.zeros((*slopes.shape[:-1], len(matrix)))
    for column, slope in zip(matrix.T, slopes.T, strict=True):
        total += slope[..., None] * column
    return total


def _standardisation(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each one's middle value; a scale that no outlier sets, 1 for an indicator; if it varies."""
    columns.sort(axis=1)
    centre, low, high = columns[:, [(columns.shape[1] - 1) // 2, 0, -1]].T
    varies = high - low > _ROUNDING * np.maximum(high, -low)
    sizes = np.abs(columns - centre[:, None])
    sizes.sort(axis=1)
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
