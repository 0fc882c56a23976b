"""Whether effects change with time, as cox.zph in version 3 of R's survival package sees it."""

import math
from collections.abc import Sequence

import numpy as np

from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.survival.cox import CoxFit
from kitsview.stats.survival.kaplan_meier import Curve


def elapsed(fit: CoxFit, overall: Curve) -> np.ndarray:
    """By event: its time on the test's scale, which is 1 − Kaplan–Meier just before it."""
    times = fit.optimum.data.sets.time[fit.optimum.event_set]
    return 1 - overall.survival_at(times, just_before=True)


def proportional_hazards(
    fit: CoxFit, overall: Curve, groups: Sequence[Sequence[int]]
) -> list[ChiSquareTest]:
    """For each group of columns, Grambsch and Therneau's score test for adding column × g(time).

    It uses the full information matrix. Columns without an estimate are not tested.
    """
    optimum, data = fit.optimum, fit.optimum.data
    trend = elapsed(fit, overall)
    trend -= trend.mean()
    score = (trend * data.weights[data.sets.event]) @ optimum.schoenfeld_residuals()
    mixed = optimum.weighted_information(trend)
    information = optimum.weighted_information(trend**2) - mixed @ fit.inverse_information @ mixed
    position, known = np.cumsum(fit.used) - 1, ~np.isnan(fit.estimate)

    def test(columns: Sequence[int]) -> ChiSquareTest:
        own = [position[column] for column in columns if known[column]]
        block = information[np.ix_(own, own)]
        noise = 1e-7 * np.mean(trend**2)
        if not own or not noise or np.linalg.eigvalsh(block)[0] <= noise:
            return ChiSquareTest(math.nan, len(own))
        return ChiSquareTest(float(score[own] @ np.linalg.solve(block, score[own])), len(own))

    return [test(columns) for columns in groups]
