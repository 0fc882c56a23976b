"""Held-out predictions written by hand. Without `folds`, they are a test set's."""

import numpy as np

from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut


def classes(truth, scores, folds=None, patients=None):
    scores = np.atleast_2d(np.asarray(scores, float))
    target = Target("classes", np.asarray(truth, int), 2)
    return _held_out(target, np.stack([1 - scores, scores], axis=-1), folds, patients)


def numbers(truth, predicted, cap=None):
    truth = np.asarray(truth, float)
    target = Target("number", truth)
    if cap is not None:
        target = Target("number", np.minimum(truth, cap), exact=truth < cap)
    return _held_out(target, np.asarray(predicted, float)[None, :, None], None, None)


def _held_out(target, predictions, folds, patients):
    shape = predictions.shape[:2]
    return HeldOut(
        target,
        np.arange(len(target)) if patients is None else patients,
        predictions,
        np.broadcast_to(0 if folds is None else folds, shape),
        np.full((*shape, 1), 0.5),
        np.empty((*shape, 0)),
        cross_validated=folds is not None,
    )
