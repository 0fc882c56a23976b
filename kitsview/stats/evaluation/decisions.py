"""What follows from acting on a prediction: the confusion matrix, its rates, and net benefit.

A row is called positive if its probability reaches its cut; of more classes, the likeliest is.
"""

from dataclasses import replace

import numpy as np

from kitsview.stats.evaluation.resampling import weighted_mean
from kitsview.stats.learning.held_out import HeldOut

THRESHOLDS = np.arange(1, 100) / 100
"""Those of `net_benefit`."""


def with_threshold(held_out: HeldOut, threshold: float | None) -> HeldOut:
    """With one cut for every row, in place of those that the training folds chose."""
    if threshold is None:
        return held_out
    return replace(held_out, cuts=np.full((*held_out.folds.shape, 1), threshold))


def called(held_out: HeldOut) -> np.ndarray:
    """Repeats × rows: the predicted class."""
    if held_out.target.classes > 2:
        return held_out.predictions.argmax(axis=-1)
    return (held_out.predictions[..., -1] >= held_out.cuts[..., 0]).astype(int)


def confusion(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """Repeats × observed × predicted × draws."""
    classes, predicted = held_out.target.classes, called(held_out)
    cells = held_out.target.values.astype(int) * classes + predicted
    chosen = cells[:, None] == np.arange(classes**2)[:, None]
    counts = chosen.reshape(-1, len(weights)).astype(float) @ weights
    return counts.reshape(len(cells), classes, classes, -1)


def recalls(counts: np.ndarray) -> np.ndarray:
    """Classes × repeats × draws, from `confusion`: of two, specificity and then sensitivity."""
    return np.einsum("riid->ird", counts) / np.einsum("rijd->ird", counts)


def precisions(counts: np.ndarray) -> np.ndarray:
    """Likewise: of two classes, NPV and then PPV."""
    return np.einsum("riid->ird", counts) / np.einsum("rijd->jrd", counts)


def accuracy(counts: np.ndarray) -> np.ndarray:
    return np.einsum("riid->rd", counts) / counts.sum(axis=(1, 2))


def at_prevalence(counts: np.ndarray, prevalence: float) -> np.ndarray:
    """The matrix where sensitivity and specificity stay, and the positives are this common."""
    shares = np.array([1 - prevalence, prevalence])[:, None, None]
    return shares * counts / counts.sum(axis=2, keepdims=True)


def cost(counts: np.ndarray, miss_cost: float) -> np.ndarray:
    """Per patient, in false positives."""
    return (counts[:, 0, 1] + miss_cost * counts[:, 1, 0]) / counts.sum(axis=(1, 2))


def error_shares(held_out: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """The shares of all rows that are false positives, and false negatives, at `THRESHOLDS`."""
    scores, positive = held_out.predictions[..., -1], held_out.target.values == 1
    passed, missed = (
        np.searchsorted(np.sort(scores[:, own], axis=None), THRESHOLDS) / scores.size
        for own in (~positive, positive)
    )
    return 1 - positive.mean() - passed, missed


def net_benefit(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """True positives per patient, less false positives at the odds of each of `THRESHOLDS`."""
    treated = held_out.predictions[:, None, :, -1] >= THRESHOLDS[:, None]
    return weighted_mean(treated * _worth(held_out), weights)


def benefit_of_all(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """The net benefit of treating everyone."""
    return weighted_mean(_worth(held_out), weights)[None]


def _worth(held_out: HeldOut) -> np.ndarray:
    odds = THRESHOLDS / (1 - THRESHOLDS)
    return np.where(held_out.target.values == 1, 1.0, -odds[:, None])
