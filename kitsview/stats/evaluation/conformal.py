"""Conformal sets and intervals, from the margins that each fold's training rows gave."""

import numpy as np

from kitsview.stats.evaluation.calibration import cap_of, on_record
from kitsview.stats.evaluation.resampling import weighted_mean
from kitsview.stats.learning.held_out import MARGIN_LEVELS, HeldOut


def level_for(coverage: float) -> int:
    """The position of the first of `MARGIN_LEVELS` that promises as much."""
    return int(np.searchsorted(MARGIN_LEVELS, coverage - 1e-9))


def sets(held_out: HeldOut, level: int) -> np.ndarray:
    """Repeats × rows × classes: true for each class that cannot be ruled out."""
    return 1 - held_out.predictions <= held_out.margins[..., level]


def bounds(held_out: HeldOut, level: int) -> tuple[np.ndarray, np.ndarray]:
    """Repeats × rows. An upper bound at the cap stands for the cap or more."""
    centre, margin = on_record(held_out), held_out.margins[..., level]
    return centre - margin, np.minimum(centre + margin, cap_of(held_out))


def covered(held_out: HeldOut, level: int) -> np.ndarray:
    """Repeats × rows: the set or the interval holds the truth."""
    values = held_out.target.values
    if held_out.target.kind == "classes":
        return sets(held_out, level)[:, np.arange(len(values)), values.astype(int)]
    return np.abs(on_record(held_out) - values) <= held_out.margins[..., level]


def coverage_curve(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """At each of `MARGIN_LEVELS`."""
    each = [covered(held_out, level) for level in range(len(MARGIN_LEVELS))]
    return weighted_mean(np.stack(each, axis=1).astype(float), weights)
