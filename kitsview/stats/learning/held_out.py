"""Predictions for rows that the model had not seen. Every evaluation reads only these."""

from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Target


@dataclass(frozen=True)
class HeldOut:
    """A test set, or a new cohort, is one repeat of one fold."""

    target: Target
    patients: np.ndarray
    """A number for each row, from 0. Rows that share one are resampled together."""
    predictions: np.ndarray
    """Repeats × rows × outputs."""
    folds: np.ndarray
    """Repeats × rows: the fold in which each row was held out."""
    cuts: np.ndarray
    """Repeats × rows × cuts, chosen on each fold's training rows: the decision threshold of two
    classes, or the risks that part the risk groups. Otherwise there are none."""
    margins: np.ndarray
    """Repeats × rows (× classes) × `MARGIN_LEVELS`: quantiles, in each fold's training rows, of the
    absolute error, or of one minus the probability of a class among those who have it."""
    cross_validated: bool = True
    """The folds' models share training rows, so their errors are not independent."""


MARGIN_LEVELS = np.arange(50, 100) / 100
"""The coverages that a conformal interval or set can have."""
