"""What recalibrating a finished model to new patients would gain."""

from dataclasses import replace

import numpy as np

from kitsview.stats.learning.folds import deal_folds
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.recalibration import Platt, fit_recalibration

_FOLDS = 10


def recalibrated(held_out: HeldOut, seed: int) -> tuple[HeldOut, float, float]:
    """Each row as recalibrated on the other folds; and the intercept and slope of them all."""
    scores, values = held_out.predictions[0], held_out.target.values
    folds = deal_folds(held_out.target, held_out.patients, _FOLDS, np.random.default_rng(seed))
    adjusted = np.empty_like(scores)
    for own in (folds == fold for fold in range(folds.max() + 1)):
        adjusted[own] = fit_recalibration(scores[~own], values[~own], "platt").apply(scores[own])
    line = fit_recalibration(scores, values, "platt").maps[0]
    assert isinstance(line, Platt)
    crossed = replace(held_out, predictions=adjusted[None], folds=folds[None], cross_validated=True)
    return crossed, line.intercept, line.slope
