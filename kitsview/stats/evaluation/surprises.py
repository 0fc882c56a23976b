"""Each row's outcome, and its distance from what was predicted, as terms for a control chart."""

from dataclasses import dataclass

import numpy as np

from kitsview.stats.evaluation.calibration import log_odds, on_record
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.learners.hazards import follow_up
from kitsview.stats.survival.risk_groups import log_rank_scores

_LEAST_SURVIVAL = 1e-6


@dataclass(frozen=True)
class Surprises:
    """Rows × parts: one, or each of more than two classes."""

    observed: np.ndarray
    expected: np.ndarray
    leverage: np.ndarray
    """The prediction on the scale of a calibration slope, less its mean."""
    variance: np.ndarray
    """Of `observed` if the model is right, up to a factor."""
    outcome: np.ndarray
    """What happened, in a form that does not depend on the length of follow-up."""


def surprises(held_out: HeldOut, position: int = -1) -> Surprises:
    """For survival, the events until the horizon, and the hazard while each row was followed. So a
    batch that has been followed only briefly is still judged fairly."""
    target, predictions = held_out.target, held_out.predictions.mean(axis=0)
    if target.kind == "survival":
        time, event, times = follow_up(target)
        hazards = -np.log(np.clip(predictions, _LEAST_SURVIVAL, 1))
        until, happened = np.minimum(time, times[position]), event & (time <= times[position])
        grid = np.append(0, times)
        entry = None if target.entry is None else np.minimum(target.entry, until)
        spans = np.column_stack([0 * until if entry is None else entry, until])
        expected = np.diff(
            [np.interp(t, grid, np.append(0, own)) for t, own in zip(spans, hazards, strict=True)]
        )
        scale = np.log(np.maximum(hazards[:, [position]], _LEAST_SURVIVAL))
        outcome = log_rank_scores(time, happened, target.entry)[:, None]
        return Surprises(happened[:, None] * 1.0, expected, scale - scale.mean(), expected, outcome)
    if target.kind == "number":
        observed, expected = target.values[:, None], on_record(held_out).mean(axis=0)[:, None]
        return Surprises(
            observed, expected, expected - expected.mean(), np.ones_like(expected), observed
        )
    parts = np.arange(target.classes == 2, target.classes)
    observed, expected = (target.values[:, None] == parts) * 1.0, predictions[:, parts]
    scale = log_odds(expected)
    return Surprises(
        observed, expected, scale - scale.mean(axis=0), expected * (1 - expected), observed
    )
