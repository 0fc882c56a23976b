"""Cox models that stand in for the joint model, with the marker as a time-varying column.

The marker's column comes first, and then the other predictors.
"""

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.longitudinal.mixed import Series
from kitsview.stats.survival.cox import CoxFit, fit_cox

_MOST_ROWS = 500_000
_FEWEST_STEPS = 20


def two_stage(
    lines: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    predictors: np.ndarray,
    progress: Progress = no_progress,
) -> CoxFit:
    """Each patient's fitted intercept and slope are taken as known.

    The lines are read at every event, or in a large cohort in the middle of runs of events.
    """
    moments = np.unique(time[event])
    runs = np.array_split(moments, min(max(_MOST_ROWS // len(time), _FEWEST_STEPS), len(moments)))
    firsts, middles, lasts = np.array([(run[0], np.median(run), run[-1]) for run in runs]).T
    patient, step = np.nonzero(time[:, None] >= firsts)
    value = lines[patient, 0] + lines[patient, 1] * middles[step]
    return fit_cox(
        np.minimum(time[patient], lasts[step]),
        event[patient] & (time[patient] <= lasts[step]),
        np.column_stack([value, predictors[patient]]),
        progress,
        entry=np.append(-np.inf, lasts)[step],
    )


def last_value(
    series: Series,
    time: np.ndarray,
    event: np.ndarray,
    predictors: np.ndarray,
    progress: Progress = no_progress,
) -> CoxFit | None:
    """Each value holds from just after its visit until the next. None if no event follows one."""
    patient, is_last = series.patient, np.diff(series.patient, append=-1) != 0
    stop = np.where(is_last, time[patient], np.roll(series.time, -1))
    held = (stop > series.time) & (stop >= 0)
    ended = event[patient] & (stop == time[patient])
    if not ended[held].any():
        return None
    matrix = np.column_stack([series.value, predictors[patient]])
    return fit_cox(stop[held], ended[held], matrix[held], progress, entry=series.time[held])
