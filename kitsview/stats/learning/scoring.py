"""What a training fold reads from its own held-out predictions: losses, threshold and margins."""

import numpy as np

from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import MARGIN_LEVELS

_LEAST_CHANCE = 1e-4
"""One confident miss must not decide the tuning."""


def mean_loss(predictions: np.ndarray, target: Target) -> np.ndarray:
    """Over the last two axes: the log loss, the squared error, or the Brier score over time."""
    if target.kind == "survival":
        from kitsview.stats.survival.censoring import brier_loss

        assert target.exact is not None and target.times is not None  # noqa: PT018
        losses = brier_loss(target.values, target.exact, target.times, predictions, target.entry)
        return losses.mean(axis=-1)
    errors = conformal_scores(predictions, target)
    if target.kind == "number":
        return (errors**2).mean(axis=-1)
    return -np.log(np.maximum(1 - errors, _LEAST_CHANCE)).mean(axis=-1)


def conformal_scores(predictions: np.ndarray, target: Target) -> np.ndarray:
    """One minus the true class's probability, or the error against the number as recorded."""
    if target.kind == "classes":
        return 1 - predictions[..., np.arange(len(target)), target.values.astype(int)]
    capped = () if target.exact is None else target.values[~target.exact]
    cap = max(*capped, target.values.max()) if len(capped) else np.inf
    return np.abs(np.minimum(predictions[..., 0], cap) - target.values)


def conformal_margins(predictions: np.ndarray, target: Target) -> np.ndarray:
    """At `MARGIN_LEVELS`; infinite where the rows are too few to promise that.

    Each class has a row of its own. With one for all, sets would keep their promise by always
    missing a rare class.
    """
    scores = conformal_scores(predictions, target)
    if target.kind != "classes":
        return _quantiles(scores)
    return np.array([_quantiles(scores[target.values == own]) for own in range(target.classes)])


def _quantiles(scores: np.ndarray) -> np.ndarray:
    scores = np.append(np.sort(scores), np.inf)
    return scores[np.ceil(len(scores) * MARGIN_LEVELS - 1e-9).astype(int) - 1]


def youden_cut(predictions: np.ndarray, target: Target) -> np.ndarray:
    """Of two classes, the threshold with the most sensitivity plus specificity. Else none."""
    if target.kind != "classes" or target.classes != 2:
        return np.empty(0)
    scores, place = np.unique(predictions[:, 1], return_inverse=True)
    share = float(target.values.mean())
    # Youden's index of a cut just above each score, times the variance of the outcome.
    gain = np.cumsum(np.bincount(place, share - target.values))[:-1]
    if not len(gain) or gain.max() <= 1e-9:
        return np.array([share])
    return scores[[gain.argmax(), gain.argmax() + 1]].mean(keepdims=True)
