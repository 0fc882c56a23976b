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
    """Repeats × classes × draws, from `confusion`: of two, specificity and then sensitivity."""
    return np.einsum("riid->rid", counts) / counts.sum(axis=2)


def precisions(counts: np.ndarray) -> np.ndarray:
    """Likewise: of two classes, NPV and then PPV."""
    return np.einsum("riid->rid", counts) / counts.sum(axis=1)


def accuracy(counts: np.ndarray) -> np.ndarray:
    return np.einsum("riid->rd", counts) / counts.sum(axis=(1, 2))


def balanced_accuracy(counts: np.ndarray) -> np.ndarray:
    """Over the classes that occur, if there are two."""
    present = counts.any(axis=(0, 2, 3))
    return recalls(counts)[:, present | (present.sum() < 2)].mean(axis=1)


def f1(counts: np.ndarray) -> np.ndarray:
    return 2 * counts[:, 1, 1] / (counts[:, 1].sum(axis=1) + counts[:, :, 1].sum(axis=1))


def cost(counts: np.ndarray, miss_cost: float, prevalence: float | None = None) -> np.ndarray:
    """Per patient, in false positives."""
    if prevalence is None:
        return (counts[:, 0, 1] + miss_cost * counts[:, 1, 0]) / counts.sum(axis=(1, 2))
    wrong = 1 - recalls(counts)
    return (1 - prevalence) * wrong[:, 0] + miss_cost * prevalence * wrong[:, 1]


def cheapest_threshold(miss_cost: float, observed: float, prevalence: float | None) -> float:
    """For calibrated probabilities. Another prevalence shifts their odds, and so the threshold."""
    if prevalence is not None and 0 < observed < 1:
        miss_cost *= prevalence / (1 - prevalence) * (1 - observed) / observed
    return 1 / (1 + miss_cost)


def predictive_values(
    sensitivity: np.ndarray, specificity: np.ndarray, prevalence: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """PPV and NPV by Bayes' rule. The rates and the results are estimate, lower and upper."""
    odds = np.asarray(prevalence / (1 - prevalence))
    with np.errstate(all="ignore"):
        for_it = np.multiply.outer(_ratio(sensitivity, 1 - specificity[[0, 2, 1]]), odds)
        against = np.multiply.outer(_ratio(specificity, 1 - sensitivity[[0, 2, 1]]), 1 / odds)
        return 1 / (1 + 1 / for_it), 1 / (1 + 1 / against)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Of two independent estimates, whose distances to their bounds add in squares as logs."""
    ratio, widest = top[0] / bottom[0], top[1:] / bottom[:0:-1]
    reach = np.hypot(np.log(top[1:] / top[0]), np.log(bottom[:0:-1] / bottom[0]))
    return np.r_[ratio, ratio * np.exp([-1, 1] * reach) if 0 < ratio < np.inf else widest]


def recalls_at(held_out: HeldOut, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Specificity and sensitivity at each threshold."""
    scores, positive = held_out.predictions[..., -1], held_out.target.values == 1
    cleared, missed = (
        np.searchsorted(np.sort(own, axis=None), thresholds) / (own.size or np.nan)
        for own in (scores[:, ~positive], scores[:, positive])
    )
    return cleared, 1 - missed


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
