"""Whether effects change with time, as cox.zph in version 3 of R's survival package sees it."""

import math
from collections.abc import Sequence

import numpy as np

from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.fitting import invert
from kitsview.stats.splines import spline_basis, spline_knots
from kitsview.stats.survival.cox import CoxFit
from kitsview.stats.survival.kaplan_meier import Curve


def elapsed(fit: CoxFit, overall: Curve) -> np.ndarray:
    """By event: its time on the test's scale, which is 1 − Kaplan–Meier just before it."""
    times = fit.optimum.data.sets.time[fit.optimum.event_set]
    return 1 - overall.survival_at(times, just_before=True)


def proportional_hazards(
    fit: CoxFit,
    overall: Curve,
    groups: Sequence[Sequence[int]],
    clusters: np.ndarray | None = None,
) -> list[ChiSquareTest]:
    """For each group of columns, Grambsch and Therneau's score test for adding column × g(time).

    It uses the full information matrix. Columns without an estimate are not tested. With
    `clusters`, the score's variance is that of each cluster's part in it, less what fitting the
    constant effects takes away.
    """
    optimum, data = fit.optimum, fit.optimum.data
    drift = elapsed(fit, overall)
    drift -= drift.mean()
    score = (drift * data.weights[data.sets.event]) @ optimum.schoenfeld_residuals()
    mixed = optimum.weighted_information(drift)
    information = optimum.weighted_information(drift**2) - mixed @ fit.inverse_information @ mixed
    if clusters is not None:
        fitted = optimum.score_residuals() @ fit.inverse_information @ mixed
        parts = fit.by_cluster(optimum.score_residuals(drift) - fitted, clusters)
        information = parts.T @ parts
    position, known = np.cumsum(fit.used) - 1, ~np.isnan(fit.estimate)

    def test(columns: Sequence[int]) -> ChiSquareTest:
        own = [position[column] for column in columns if known[column]]
        block = information[np.ix_(own, own)]
        noise = 1e-7 * np.mean(drift**2)
        if not own or not noise or np.linalg.eigvalsh(block)[0] <= noise:
            return ChiSquareTest(math.nan, len(own))
        return ChiSquareTest(float(score[own] @ np.linalg.solve(block, score[own])), len(own))

    return [test(columns) for columns in groups]


def scaled_schoenfeld(fit: CoxFit, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Events × effects, whose mean at any time is how far the effect then is from its estimate.

    Each column of `effects` weights the model's columns. Also gives each effect's variance.
    """
    turn = (effects * fit.scale[:, None])[fit.used]
    residuals = fit.optimum.schoenfeld_residuals() @ turn
    information = turn.T @ (fit.optimum.information + np.diag(fit.ridge)) @ turn
    size = np.sqrt(np.diag(information))
    covariance = invert(information / np.outer(size, size)) / np.outer(size, size) * len(residuals)
    return residuals @ covariance, np.diag(covariance)


def trend(place: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A natural spline through each column, and its standard error for a variance of 1."""
    knots = spline_knots(place, 4 if len(place) >= 40 else 3)
    columns = spline_basis(place, knots) if len(knots) > 2 and len(place) >= 10 else place
    basis = np.column_stack([np.ones(len(place)), columns])
    inverse = np.linalg.pinv(basis)
    return basis @ (inverse @ residuals), np.sqrt((basis * inverse.T).sum(axis=1))
