"""The error that is left when a model passes over the patients whom it doubts most."""

import numpy as np

from kitsview.stats.evaluation.calibration import log_odds, on_record
from kitsview.stats.evaluation.gaps import Score, Side, calls

COVERAGES = np.arange(100, 19, -5) / 100


def uncertainty(predictions: np.ndarray, cuts: np.ndarray | None = None) -> np.ndarray:
    """From 0 to 1, for probabilities on the last axis: the odds of the next best call over those of
    the call that is made. With `cuts`, those of two classes are measured from the threshold."""
    if cuts is not None:
        return np.exp(-np.abs(log_odds(predictions[..., -1]) - log_odds(cuts)))
    ordered = np.sort(predictions, axis=-1)
    return ordered[..., -2] / ordered[..., -1]


def answered(doubt: np.ndarray, coverage: float | np.ndarray) -> np.ndarray:
    """Repeats × coverages × rows, from repeats × rows. Equal doubts are answered together."""
    limits = np.quantile(doubt, np.atleast_1d(coverage), axis=1, method="inverted_cdf").T
    return doubt[:, None] <= limits[..., None]


def errors_of(side: Side) -> np.ndarray:
    """Repeats × rows: 1 for a wrong call, or a number's absolute error."""
    if side.held_out.target.kind == "number":
        return np.abs(on_record(side.held_out) - side.held_out.target.values)
    called, truth, _ = calls(side)
    return (called != truth).astype(float)


def error_among(side: Side, kept: np.ndarray) -> list[Score]:
    """For each set of rows in `kept`, which is repeats × sets × rows."""
    wrong, kept = errors_of(side)[:, None] * kept, kept.astype(float)
    draws = side.draws(lambda _, weights: (wrong @ weights) / (kept @ weights), 0)
    counts = np.array([side.count(own * side.views[0][1] > 0) for own in kept[0]])
    is_number = side.held_out.target.kind == "number"
    bounds = draws.interval("positive" if is_number else "share", counts)
    return [Score(own, count) for own, count in zip(bounds.T, counts, strict=True)]
