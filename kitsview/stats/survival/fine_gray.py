"""Fine and Gray's regression for the cumulative incidence of one cause, as cmprsk fits it.

A patient with a competing event at time s stays in the risk set at t, with weight G(t) / G(s),
G being the chance of being uncensored. That weight is a product, so every sum is a running one.
"""

from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.cluster_jackknife import ClusterJackknife
from kitsview.stats.few_clusters import are_few
from kitsview.stats.fitting import Scaled, invert, maximise
from kitsview.stats.survival.kaplan_meier import kaplan_meier

_UNSETTLED = 1e-3
"""A Newton step that is still this long, in scaled units, heads for infinity."""
_FLAT_VARIANCE = 1e10
_LEAST_TOTAL = 1e-200
"""Of the hazards in a risk set. A step is not taken to where the sums would underflow."""


@dataclass(frozen=True)
class FineGrayFit:
    """Arrays have one entry per column. Three kinds of column have NaN for an estimate."""

    estimate: np.ndarray
    std_error: np.ndarray
    """Robust, and allowing for G being estimated."""
    constant: np.ndarray
    collinear: np.ndarray
    separating: np.ndarray


def fit_fine_gray(
    time: np.ndarray,
    event: np.ndarray,
    competing: np.ndarray,
    matrix: np.ndarray,
    progress: Progress = no_progress,
    *,
    clusters: np.ndarray | None = None,
) -> FineGrayFit:
    """`event` has at least one true. Ties are handled by Breslow's method.

    With `clusters`, numbered from 0, the errors are those of Zhou and others (2012), or the
    jackknife's if the clusters are few.
    """
    at_risk = competing | (time >= time[event].min())
    scaled = Scaled.of(matrix[at_risk])
    used = ~(scaled.constant | scaled.collinear)
    estimate, std_error = np.full((2, len(used)), np.nan)
    if used.any():
        x = np.zeros((len(time), used.sum()))
        x[at_risk] = scaled.matrix[:, 1:]
        sets = _WeightedSets(time, event, competing, x)
        optimum = maximise(lambda at: _Point(sets, at).objective(), np.zeros(used.sum()), progress)
        point = _Point(sets, optimum)
        _, score, information = point.objective()
        covariance = invert(information)
        flat = (np.abs(covariance @ score) > _UNSETTLED) | (np.diag(covariance) > _FLAT_VARIANCE)
        per_unit = np.where(flat, np.nan, scaled.back[1:][used].sum(axis=1))
        estimate[used] = optimum * per_unit
        if clusters is not None and are_few(clusters):

            def derivatives(kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                others = _WeightedSets(time[kept], event[kept], competing[kept], x[kept])
                return _Point(others, optimum).objective()[1:]

            jackknife = ClusterJackknife.of(derivatives, clusters)
            errors = np.sqrt(np.diag(jackknife.covariance(np.eye(len(optimum)))))
        else:
            influences = point.influences() @ covariance
            if clusters is not None:
                influences = np.array(
                    [np.bincount(clusters[sets.order], own) for own in influences.T]
                ).T
            errors = np.linalg.norm(influences, axis=0)
        std_error[used] = errors * per_unit
    return FineGrayFit(
        estimate, std_error, scaled.constant, scaled.collinear, used & np.isnan(estimate)
    )


class _WeightedSets:
    """Patients in order of time. A moment is the position of a time among the distinct ones."""

    def __init__(
        self, time: np.ndarray, event: np.ndarray, competing: np.ndarray, x: np.ndarray
    ) -> None:
        self.order = order = np.argsort(time, kind="stable")
        self.x, self.event, self.censored = x[order], event[order], ~(event | competing)[order]
        self.moments = np.column_stack([np.ones(len(x)), self.x])
        times, self.first, self.moment = np.unique(
            time[order], return_index=True, return_inverse=True
        )
        self.events = np.bincount(self.moment, self.event)
        reverse = kaplan_meier(time[order], self.censored)
        self.followed = reverse.survival_at(times, just_before=True)[:, None]
        self.lingering = competing[order, None] / self.followed[self.moment]


class _Point:
    """The sums at one set of coefficients. Column 0 is of the hazard, the rest of hazard × x."""

    def __init__(self, sets: _WeightedSets, coefficients: np.ndarray) -> None:
        self._sets = sets
        linear = sets.x @ coefficients
        self._linear = linear - linear.max()
        self._hazard = np.exp(self._linear)[:, None]
        own = self._hazard * sets.moments
        self._lingering = np.zeros((len(sets.first), own.shape[1]))
        self._lingering[1:] = np.add.reduceat(own * sets.lingering, sets.first)[:-1].cumsum(axis=0)
        sums = _from_now(np.add.reduceat(own, sets.first)) + sets.followed * self._lingering
        sums[sets.events == 0] = 1
        self._total, self._mean = sums[:, 0], sums[:, 1:] / sums[:, :1]
        self._jumps = sums / sums[:, :1] * (sets.events / self._total)[:, None]

    def _exposure(self, jumps: np.ndarray) -> np.ndarray:
        """Each patient's weighted sum of `jumps` over the time at risk, times their hazard."""
        sets = self._sets
        later = np.zeros_like(jumps)
        later[:-1] = _from_now(sets.followed * jumps)[1:]
        sums = jumps.cumsum(axis=0)[sets.moment] + sets.lingering * later[sets.moment]
        return self._hazard * sums

    def objective(self) -> tuple[float, np.ndarray, np.ndarray]:
        sets = self._sets
        value = self._linear[sets.event].sum() - sets.events @ np.log(self._total)
        score = sets.x[sets.event].sum(axis=0) - sets.events @ self._mean
        second_moment = (sets.x * self._exposure(self._jumps[:, :1])).T @ sets.x
        information = second_moment - (self._mean.T * sets.events) @ self._mean
        return value if self._total.min() > _LEAST_TOTAL else -np.inf, score, information

    def influences(self) -> np.ndarray:
        """Each patient's part in the score: directly, and through the estimate of G."""
        sets, exposure = self._sets, self._exposure(self._jumps)
        direct = sets.event[:, None] * (sets.x - self._mean[sets.moment])
        direct -= sets.x * exposure[:, :1] - exposure[:, 1:]
        ahead, lingering = _from_now(sets.followed * self._jumps), self._lingering
        at_risk = (len(sets.x) - sets.first)[:, None]
        per_loss = (lingering[:, 1:] * ahead[:, :1] - lingering[:, :1] * ahead[:, 1:]) / at_risk
        losses = np.bincount(sets.moment, sets.censored)[:, None]
        expected = np.cumsum(per_loss * losses / at_risk, axis=0)
        return direct + sets.censored[:, None] * per_loss[sets.moment] - expected[sets.moment]


def _from_now(rows: np.ndarray) -> np.ndarray:
    return np.cumsum(rows[::-1], axis=0)[::-1]
