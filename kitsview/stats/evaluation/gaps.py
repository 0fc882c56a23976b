"""One model's measures in separate sets of patients, and the gaps between those sets.

Survival is read as two classes, an event by the horizon or none, weighted for censoring. More than
two classes are read one against the rest.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from kitsview.core.properties import cached_property
from kitsview.stats.distributions import Z_95, normal_p
from kitsview.stats.evaluation import decisions
from kitsview.stats.evaluation.calibration import calibration_slope, log_odds, on_record
from kitsview.stats.evaluation.metrics import against_rest, metrics_for
from kitsview.stats.evaluation.resampling import (
    Draws,
    Metric,
    Statistic,
    only_rows,
    resample,
    weighted_mean,
)
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.survival.held_out_scores import calibration_slope as hazard_slope
from kitsview.stats.survival.held_out_scores import status_at, survival_metrics

Aspect = Literal["outcome", "discrimination", "accuracy", "level", "slope", "errors", "decisions"]
_UNKNOWN = np.full(3, np.nan)
_HIGHEST_CUT = 0.999


@dataclass(frozen=True, eq=False)
class Side:
    """The patients on one side of a gap."""

    held_out: HeldOut
    resamples: np.ndarray
    position: int = -1
    """Of the horizon, among a survival target's times."""
    importance: np.ndarray | float = 1.0
    """A weight for each row."""

    def __getitem__(self, rows: np.ndarray) -> "Side":
        return Side(only_rows(self.held_out, rows), self.resamples[rows], self.position)

    @cached_property
    def views(self) -> list[tuple[HeldOut, np.ndarray]]:
        """As a number or as two classes, with each row's weight for censoring."""
        own, ones = self.held_out, np.ones(len(self.resamples))
        if own.target.kind == "survival":
            binary, known = status_at(own, self.position)
            # Those above the last cut, the highest risk group, are called positive.
            cuts = np.nextafter(own.cuts[..., -1:], 1)
            return [(replace(binary, cuts=cuts), np.nan_to_num(known[:, 0]))]
        if own.target.classes > 2:
            return [(against_rest(own, part), ones) for part in range(own.target.classes)]
        return [(own, ones)]

    def draws(self, statistic: Statistic, part: int | None = None) -> Draws:
        """Of one of the views, or else of the predictions as they are."""
        held_out, known = (self.held_out, 1.0) if part is None else self.views[part]
        emphasis = np.reshape(known * self.importance, (-1, 1))
        return resample(lambda own, w: statistic(own, w * emphasis), held_out, self.resamples)

    def count(self, rows: np.ndarray | None = None) -> float:
        """The patients among these rows, or as many as their unequal importance is worth."""
        weights = np.ones(len(self.resamples)) * self.importance
        rows = np.ones(len(weights), bool) if rows is None else rows
        return effective_size(weights[rows], self.held_out.patients[rows])

    def rarer(self, part: int = 0) -> float:
        """The count of the rarer class in a view; for a number, of everyone."""
        view, known = self.views[part]
        if view.target.kind == "number":
            return self.count()
        return min(self.count((view.target.values == own) & (known > 0)) for own in (0, 1))


def effective_size(weights: np.ndarray, patients: np.ndarray) -> float:
    """Kish's, from each patient's mean weight."""
    own = np.unique(patients, return_inverse=True)[1]
    means = np.bincount(own, weights) / np.bincount(own)
    return float(means.sum() ** 2 / (means @ means)) if means.any() else 0.0


@dataclass(frozen=True)
class Score:
    bounds: np.ndarray
    """The estimate and its 95% bounds."""
    rests_on: float
    """The patients who decide it, such as the positives behind a sensitivity."""

    def less(self, other: "Score") -> "Score":
        """Each side's own distances to its bounds add in squares, as in Newcombe's interval."""
        (a, a_low, a_high), (b, b_low, b_high) = self.bounds, other.bounds
        reach = [0, -math.hypot(a - a_low, b_high - b), math.hypot(a_high - a, b - b_low)]
        return Score(a - b + np.array(reach), min(self.rests_on, other.rests_on))

    def p(self, null: float = 0.0) -> float:
        """Two-sided, as the bounds imply."""
        estimate, lower, upper = self.bounds - null
        reach = estimate - lower if estimate > 0 else upper - estimate
        return normal_p(Z_95 * estimate / reach) if reach > 1e-12 else math.nan


@dataclass(frozen=True)
class Measure:
    title: str
    aspect: Aspect
    score: Callable[[Side], Score]
    better: Literal["higher", "lower"] | None = None
    in_units: bool = False
    ideal: float | None = None

    def matters(self, gap: float, reference: float, side: Side) -> bool:
        """Whether a gap is large enough to act on, however sure it is."""
        if self.aspect == "level" and self.in_units:
            return abs(gap) >= 0.2 * side.held_out.target.values.std()
        if self.aspect == "level":
            rarest = min(view.predictions.mean(axis=(0, 1)).min() for view, _ in side.views)
            return abs(gap) >= min(0.05, rarest / 4)
        if self.better == "lower":
            return abs(gap) >= 0.2 * reference
        return abs(gap) >= {"slope": 0.25, "errors": 0.1}.get(self.aspect, 0.05)


def measures_for(target: Target, classes: Sequence[str], position: int = -1) -> dict[str, Measure]:
    """Those that need no threshold, the main one first. `classes` are the names of a target's."""
    is_number = target.kind == "number"
    metrics = survival_metrics(position) if target.kind == "survival" else metrics_for(target)
    found = {
        key: Measure(
            own.title,
            "discrimination" if own.chance or key == "mae" else "accuracy",
            partial(_metric, own),
            own.better,
            own.in_units,
        )
        for key in ("auc", "concordance", "brier", "mae", "rmse")
        if (own := metrics.get(key))
    }
    for part, key, name in _parts(target, classes):
        observed = "Mean outcome" if is_number else "Outcome rate"
        found[f"observed{key}"] = Measure(
            observed + name, "outcome", partial(_observed, part), None, is_number
        )
        found[f"excess{key}"] = Measure(
            f"Observed less predicted{name}", "level", partial(_excess, part), None, is_number, 0
        )
        found[f"calibration_slope{key}"] = Measure(
            f"Calibration slope{name}", "slope", partial(_slope, part), ideal=1
        )
    return found


def decision_measures(target: Target, classes: Sequence[str]) -> dict[str, Measure]:
    """At the cuts that a side's predictions carry. A number has none."""
    if target.kind == "number":
        return {}
    if target.classes > 2:
        return {
            f"sensitivity{key}": Measure(
                f"Sensitivity{name}", "errors", partial(_recall, part), "higher"
            )
            for part, key, name in _parts(target, classes)
        }
    return {
        "sensitivity": Measure("Sensitivity", "errors", partial(_recall, 1), "higher"),
        "specificity": Measure("Specificity", "errors", partial(_recall, 0), "higher"),
        "ppv": Measure("PPV", "decisions", partial(_precision, 1), "higher"),
        "npv": Measure("NPV", "decisions", partial(_precision, 0), "higher"),
        "called": Measure("Called positive", "decisions", _called_share),
        "net_benefit": Measure("Net benefit", "decisions", _benefit, "higher"),
    }


def calls(side: Side) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The class that is called, repeats × rows; the true one; and each row's weight."""
    view, known = side.views[0]
    view = side.held_out if side.held_out.target.classes > 2 else view
    return decisions.called(view), view.target.values, known


def _parts(target: Target, classes: Sequence[str]) -> list[tuple[int, str, str]]:
    if target.classes <= 2:
        return [(0, "", "")]
    return [(part, f":{name}", f", {name}") for part, name in enumerate(classes)]


def _metric(metric: Metric, side: Side) -> Score:
    rests_on = min(side.rarer(part) for part in range(len(side.views)))
    if not rests_on:
        return Score(_UNKNOWN, 0)
    support = metric.support(side.held_out) * side.count() / len(set(side.held_out.patients))
    bounds = side.draws(metric.statistic).interval(metric.scale, support, metric.chance)
    return Score(bounds, rests_on)


def _mean(side: Side, values: np.ndarray, part: int = 0) -> Draws:
    values = np.broadcast_to(values, side.held_out.folds.shape)
    return side.draws(lambda _, weights: weighted_mean(values, weights), part)


def _observed(part: int, side: Side) -> Score:
    view, known = side.views[part]
    draws, count = _mean(side, view.target.values, part), side.count(known > 0)
    scale: Literal["any", "share"] = "any" if view.target.kind == "number" else "share"
    return Score(replace(draws, folds=1).interval(scale, count), count)


def _excess(part: int, side: Side) -> Score:
    """For classes the bounds are those of a share, which hold where events are few."""
    view, known = side.views[part]
    predicted, count = on_record(view), side.count(known > 0)
    draws = _mean(side, view.target.values - predicted, part)
    if view.target.kind == "number":
        return Score(draws.interval("any", count), count)
    if not count:
        return Score(_UNKNOWN, 0)
    expected = np.average(predicted.mean(axis=0), weights=known * side.importance)
    bounds = draws.of(lambda own: own + expected).interval("share", count) - expected
    return Score(bounds, max(side.rarer(part), count * min(expected, 1 - expected)))


def _slope(part: int, side: Side) -> Score:
    view, known = side.views[part]
    if (rests_on := side.rarer(part)) < 2:
        return Score(_UNKNOWN, rests_on)
    statistic = partial(calibration_slope, emphasis=known * side.importance)
    if side.held_out.target.kind == "survival":  # Cox's, which a higher hazard for all leaves alone
        view = side.held_out
        statistic = partial(hazard_slope, position=side.position, emphasis=side.importance)
    return Score(resample(statistic, view, side.resamples).interval("any", rests_on), rests_on)


def _share(side: Side, hits: np.ndarray, among: np.ndarray) -> Score:
    hits, among = (np.broadcast_to(own, side.held_out.folds.shape) * 1.0 for own in (hits, among))
    count = float(np.mean([side.count(own * side.views[0][1] > 0) for own in among]))
    draws = side.draws(lambda _, weights: ((hits * among) @ weights) / (among @ weights), 0)
    return Score(draws.interval("share", count), count)


def _recall(own: int, side: Side) -> Score:
    called, truth, _ = calls(side)
    return _share(side, called == own, truth == own)


def _precision(own: int, side: Side) -> Score:
    called, truth, _ = calls(side)
    return _share(side, truth == own, called == own)


def _called_share(side: Side) -> Score:
    """Of everyone, as it needs no outcome."""
    called = calls(side)[0]
    draws = side.draws(lambda _, weights: weighted_mean(called * 1.0, weights))
    return Score(draws.interval("share", side.count()), side.count())


def _benefit(side: Side) -> Score:
    """A false positive costs the odds of the threshold at which it was called."""
    called, truth, _ = calls(side)
    cuts = np.minimum(side.views[0][0].cuts[..., 0], _HIGHEST_CUT)
    draws = _mean(side, called * np.where(truth == 1, 1, -cuts / (1 - cuts)))
    return Score(draws.interval("any", side.rarer()), side.rarer())


def importance_weights(chances: np.ndarray) -> np.ndarray:
    """The odds that each source row is of the target, with mean 1. They are cut off at the root of
    their number times their mean, so that no one row decides."""
    odds = np.exp(log_odds(chances))
    odds = np.minimum(odds, odds.mean() * math.sqrt(len(odds)))
    return odds / odds.mean()
