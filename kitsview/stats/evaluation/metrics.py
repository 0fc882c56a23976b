"""The metrics that need no threshold, for each kind of target. The first is the main one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kitsview.stats.evaluation import decisions, ranking
from kitsview.stats.evaluation.calibration import (
    LEAST_PROBABILITY,
    calibration_intercept,
    calibration_slope,
    on_record,
)
from kitsview.stats.evaluation.resampling import Metric, patient_count, weighted_mean
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut


def against_rest(held_out: HeldOut, position: int) -> HeldOut:
    """One class as the positive one of two."""
    own = held_out.predictions[..., position]
    target = Target("classes", (held_out.target.values == position).astype(int), 2)
    return replace(held_out, target=target, predictions=np.stack([1 - own, own], axis=-1))


def class_size(held_out: HeldOut, position: int) -> int:
    return patient_count(held_out, held_out.target.values == position)


def rarest_class(held_out: HeldOut) -> int:
    return min(class_size(held_out, position) for position in range(held_out.target.classes))


def _truth(held_out: HeldOut) -> np.ndarray:
    return held_out.target.values[:, None] == np.arange(held_out.target.classes)


def mean_auc(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    present = np.unique(held_out.target.values).astype(int)
    return np.mean([ranking.auc(against_rest(held_out, own), weights) for own in present], axis=0)


def brier(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """Summed over the classes, or of two, for the positive one alone."""
    squares = ((held_out.predictions - _truth(held_out)) ** 2).sum(axis=-1)
    return weighted_mean(squares / 2 if held_out.target.classes == 2 else squares, weights)


def log_loss(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    given = (held_out.predictions * _truth(held_out)).sum(axis=-1)
    return weighted_mean(-np.log(np.maximum(given, LEAST_PROBABILITY)), weights)


def accuracy(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    return decisions.accuracy(decisions.confusion(held_out, weights))


def balanced_accuracy(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    return decisions.balanced_accuracy(decisions.confusion(held_out, weights))


def errors(held_out: HeldOut) -> np.ndarray:
    """Predicted less observed. A prediction above the cap is right for a row at the cap."""
    return on_record(held_out) - held_out.target.values


def mae(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    return weighted_mean(np.abs(errors(held_out)), weights)


def rmse(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(weighted_mean(errors(held_out) ** 2, weights))


def bias(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    return weighted_mean(errors(held_out), weights)


def r_squared(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    values = held_out.target.values - held_out.target.values.mean()
    mean, square = weighted_mean(np.array([values, values**2]), weights)
    spread = np.where(square - mean**2 > 1e-12 * square, square - mean**2, np.nan)
    return 1 - weighted_mean(errors(held_out) ** 2, weights) / spread


def _pairs_support(held_out: HeldOut) -> int:
    """Twice the rarest class: a patient whom the model fails still orders half of their pairs."""
    return 2 * rarest_class(held_out)


def _classes_support(held_out: HeldOut) -> int:
    """Of a mean over the classes that occur, in which the rarest has one part."""
    sizes = [size for n in range(held_out.target.classes) if (size := class_size(held_out, n))]
    return len(sizes) * min(sizes)


def _squares_support(held_out: HeldOut) -> float:
    """Squared normal errors have kurtosis 15, so their spread is known only as well as that of a
    seventh as many normal values."""
    return patient_count(held_out) / 7


TWO_CLASSES: Mapping[str, Metric] = {
    "auc": Metric("AUC", ranking.auc, "share", _pairs_support, "higher", chance=0.5),
    "brier": Metric("Brier score", brier, "positive", rarest_class, "lower"),
    "log_loss": Metric("Log loss", log_loss, "positive", rarest_class, "lower"),
    "average_precision": Metric(
        "Average precision",
        ranking.average_precision,
        "share",
        lambda held_out: class_size(held_out, 1),
        "higher",
        compared=False,  # it is biased upwards in a small sample, and a constant's is not
    ),
    "calibration_intercept": Metric(
        "Calibration intercept", calibration_intercept, "any", rarest_class
    ),
    "calibration_slope": Metric(
        "Calibration slope", calibration_slope, "any", rarest_class, chance=0
    ),
}
MORE_CLASSES: Mapping[str, Metric] = {
    "auc": Metric("AUC", mean_auc, "share", _classes_support, "higher", chance=0.5),
    "brier": TWO_CLASSES["brier"],
    "log_loss": TWO_CLASSES["log_loss"],
    "accuracy": Metric("Accuracy", accuracy, "share", patient_count, "higher"),
    "balanced_accuracy": Metric(
        "Balanced accuracy", balanced_accuracy, "share", _classes_support, "higher"
    ),
}
NUMBERS: Mapping[str, Metric] = {
    "rmse": Metric("RMSE", rmse, "positive", _squares_support, "lower", in_units=True),
    "mae": Metric("MAE", mae, "positive", patient_count, "lower", in_units=True),
    "r_squared": Metric("R²", r_squared, "at most one", patient_count, "higher", compared=False),
    "bias": Metric("Bias", bias, "any", patient_count, in_units=True),
    "calibration_slope": Metric(
        "Calibration slope", calibration_slope, "any", patient_count, chance=0
    ),
}


def metrics_for(target: Target) -> Mapping[str, Metric]:
    if target.kind == "survival":
        from kitsview.stats.survival.held_out_scores import survival_metrics

        return survival_metrics()
    if target.kind == "number":
        return NUMBERS
    return TWO_CLASSES if target.classes == 2 else MORE_CLASSES
