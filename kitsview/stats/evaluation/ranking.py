"""How well scores order two classes: AUC, ROC and precision-recall.

Each fold has its own model, and so its own scale of scores. Comparing scores across folds would
put a model that knows nothing below 0.5, so rows are compared or ranked only within their fold.
"""

import numpy as np

from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut

RATES = np.linspace(0, 1, 101)
"""The false-positive rates of `roc`."""
RECALLS = RATES[1:]

_NUDGE = 1e-9


def of_scores(target: Target, scores: np.ndarray, patients: np.ndarray) -> HeldOut:
    """A measurement, read as the predictions for a test set."""
    folds, nothing = np.zeros((1, len(scores)), int), np.empty((1, len(scores), 0))
    return HeldOut(target, patients, scores[None, :, None], folds, nothing, nothing, False)


def auc(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """The share of a fold's pairs of a positive and a negative that are in order; ties are half."""
    positive = held_out.target.values == 1
    flipped = positive.mean() > 0.5
    rare = positive != flipped
    few, many = np.flatnonzero(rare), np.flatnonzero(~rare)
    shares, own = [], weights[few]
    for scores, folds in zip(held_out.predictions[..., -1], held_out.folds, strict=True):
        first = folds.astype(np.int64) * len(scores)
        keys = first + np.unique(scores, return_inverse=True)[1]
        order = many[np.argsort(keys[many])]
        running, sought = _running(weights[order]), (first, keys, keys + 1, first + len(scores))
        start, below, through, end = (running[np.searchsorted(keys[order], k[few])] for k in sought)
        ordered = np.einsum("ij,ij->j", own, (below + through) / 2 - start)
        shares.append(ordered / np.einsum("ij,ij->j", own, end - start))
    return 1 - np.array(shares) if flipped else np.array(shares)


def ranks_in_fold(scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """For one repeat, each score's middle rank as a fraction of its fold."""
    first = folds.astype(np.int64) * len(scores)
    keys = first + np.unique(scores, return_inverse=True)[1]
    start, below, through, end = np.searchsorted(
        np.sort(keys), [first, keys, keys + 1, first + len(scores)]
    )
    return ((below + through) / 2 - start) / (end - start)


def average_precision(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    values = []
    for repeat in range(len(held_out.folds)):
        hits, alarms = _called(held_out, repeat, weights)
        precision = hits[1:] / np.maximum(hits[1:] + alarms[1:], 1)
        values.append(np.einsum("ij,ij->j", np.diff(hits, axis=0), precision) / hits[-1])
    return np.array(values)


def roc(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """The sensitivity at each of `RATES`."""
    curves = []
    for repeat in range(len(held_out.folds)):
        hits, alarms = _called(held_out, repeat, weights)
        curves.append(_read_off(np.minimum(RATES + _NUDGE, 1), alarms, hits) / hits[-1])
    return np.array(curves)


def precision_recall(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """The precision at each of `RECALLS`, interpolated along the ROC curve as it must be."""
    curves = []
    for repeat in range(len(held_out.folds)):
        hits, alarms = _called(held_out, repeat, weights)
        found = np.outer(RECALLS, hits[-1])
        curves.append(found / (found + _read_off(RECALLS - _NUDGE, hits, alarms)))
    return np.array(curves)


def _called(held_out: HeldOut, repeat: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """True and false positives as the threshold falls, at the corners of the ROC curve."""
    ranks = ranks_in_fold(held_out.predictions[repeat, :, -1], held_out.folds[repeat])
    positive, order = held_out.target.values == 1, np.argsort(-ranks)
    ends = np.flatnonzero(np.diff(ranks[order], prepend=2, append=-1))
    positives = np.r_[0, np.cumsum(positive[order])][ends]
    # Between two thresholds that pass only negatives, the curve runs straight on.
    rises = np.diff(positives, prepend=-1, append=-1) != 0
    ends, positives = (each[rises[:-1] | rises[1:]] for each in (ends, positives))
    hits = _running(weights[order[positive[order]]])[positives]
    return hits, _running(weights[order[~positive[order]]])[ends - positives]


def _running(weights: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, 2... rows."""
    sums = np.zeros((len(weights) + 1, weights.shape[1]))
    np.cumsum(weights, axis=0, out=sums[1:])
    return sums


def _read_off(fractions: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each column's y at fractions of its last x. Laid end to end, the columns need one call."""
    shifts, last = 2.0 * np.arange(x.shape[1])[:, None], x[-1]
    along = x.T / np.maximum(last, 1)[:, None] + shifts
    values = np.interp(fractions + shifts, along.ravel(), y.T.ravel()).T
    return np.where(last > 0, values, np.nan)
