"""Survival under a Cox model, averaged over a set of patients, with a pointwise interval."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kitsview.stats.few_clusters import Reference
from kitsview.stats.survival.cox import CoxFit


def mean_survival(
    fit: CoxFit,
    matrices: Sequence[np.ndarray],
    strata: np.ndarray,
    times: np.ndarray,
    covariance: np.ndarray,
    cuts: Sequence[float] = (),
    clusters: np.ndarray | None = None,
) -> np.ndarray:
    """The mean and its 95% bounds, each by time, with the patients taken as given.

    There is one of `matrices` for each period that `cuts` make. The bounds come from the delta
    method on the log-log scale, and for one patient are those of R's survfit. With `clusters`
    of the fitted rows, the baseline's part in the variance is the infinitesimal jackknife's.
    """
    sets, used = fit.optimum.data.sets, fit.used
    steps = np.column_stack(fit.optimum.baseline_steps())
    scaled = [((matrix - fit.centre) / fit.scale)[:, used] for matrix in matrices]
    mean, variance = np.zeros((2, len(times)))
    gradient = np.zeros((len(times), used.sum()))
    order, period = np.argsort(strata, kind="stable"), np.searchsorted(cuts, sets.time)
    pulls = np.zeros((0 if clusters is None else len(sets.time), len(times)))
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        own = slice(*np.searchsorted(sets.stratum, strata[members[0]] + np.arange(2)))
        sums = np.cumsum(np.vstack([np.zeros(steps.shape[1]), steps[own]]), axis=0)
        reached = [
            sums[np.searchsorted(sets.time[own], np.minimum(times, edge), "right")]
            for edge in (-np.inf, *cuts, np.inf)
        ]
        periods = [
            (
                x[members],
                np.exp(np.minimum(x[members] @ fit.optimum.coefficients, 100)),
                end - start,
            )
            for x, (start, end) in zip(scaled, pairwise(reached), strict=True)
        ]
        survival = np.exp(sum(np.outer(-gained[:, 0], risk) for _, risk, gained in periods))
        mean += survival.sum(axis=1) / len(strata)
        for number, (x, risk, gained) in enumerate(periods):
            pull = survival @ risk / len(strata)
            if clusters is not None:
                pulls[own] += pull * (
                    (sets.time[own, None] <= times) & (period[own, None] == number)
                )
            variance += pull**2 * gained[:, 1]
            gradient += survival @ (x * risk[:, None]) * gained[:, :1] / len(strata)
            gradient -= pull[:, None] * gained[:, 2:]
    if clusters is not None:
        on_baseline = fit.by_cluster(fit.optimum.baseline_residuals(pulls), clusters)
        on_slopes = (
            fit.by_cluster(fit.optimum.score_residuals(), clusters) @ fit.inverse_information
        )
        variance = (on_baseline * (on_baseline + 2 * on_slopes @ gradient.T)).sum(axis=0)
    gradient *= fit.scale[used]
    variance += ((gradient @ covariance[np.ix_(used, used)]) * gradient).sum(axis=1)
    mean, multiplier = np.minimum(mean, 1), Reference.of(clusters).multiplier
    with np.errstate(all="ignore"):
        margin = np.where(variance > 0, multiplier * np.sqrt(variance) / (mean * np.log(mean)), 0)
        curves = mean ** np.exp(np.outer([0, -1, 1], np.nan_to_num(margin)))
    curves[1:, np.isnan(variance * multiplier)] = np.nan
    return curves
