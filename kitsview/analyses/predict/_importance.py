"""Which inputs matter: to the learner, to its predictions, and to its held-out performance."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kitsview.analyses.feature_choice import some_of
from kitsview.analyses.modelling.model import Model
from kitsview.analyses.modelling.reports.performance import with_bounds
from kitsview.analyses.modelling.reports.shown import Section
from kitsview.analyses.predict._explained import SHOWN, Explained, rows_axis
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Bars, Figure, Intervals, Mark, Panel, Rule
from kitsview.stats.evaluation.metrics import metrics_for
from kitsview.stats.evaluation.resampling import Metric
from kitsview.stats.explanation.grouping import correlated_groups
from kitsview.stats.explanation.mixing import routes
from kitsview.stats.explanation.permutation import WITH_INTERVALS, Permutation
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.validation import NEW
from kitsview.stats.survival.held_out_scores import survival_metrics

_TOP = 5


@dataclass(frozen=True)
class Shuffling:
    metric: Metric
    performance: float
    """With nothing shuffled."""
    alone: np.ndarray
    """Inputs × (estimate, lower, upper)."""
    groups: np.ndarray
    """Each input's, from 0, or −1 if it has none."""
    together: np.ndarray
    """Groups × (estimate, lower, upper)."""

    @property
    def title(self) -> str:
        return f"{'Rise' if self.metric.better == 'lower' else 'Fall'} in {self.metric.title}"


def chosen_metric(model: Model, target: Target, name: str | None) -> Metric:
    outcome = model.outcome
    metrics: Mapping[str, Metric] = (
        metrics_for(target)
        if outcome.horizon is None
        else survival_metrics(outcome.times.index(outcome.horizon))
    )
    usable = {key: metric for key, metric in metrics.items() if metric.better}
    if (name := name or next(iter(usable))) not in usable:
        raise InputError(f"This model has no metric “{name}”.", f"Choose from {', '.join(usable)}.")
    return usable[name]


def shuffle(
    model: Model,
    x: np.ndarray,
    folds: np.ndarray,
    target: Target,
    patients: np.ndarray,
    metric: Metric,
    least: float,
    seed: int,
    context: Context,
) -> Shuffling | None:
    """None if these rows give the metric no value."""
    is_new = folds[0] == NEW
    folds = folds[:1] if is_new.all() else folds
    held_out = model.pipelines.held_out(x, target, patients, None if is_new.all() else folds)
    if not is_new.all():  # rows are ranked only against those of the same fit
        held_out = replace(held_out, folds=np.where(is_new, folds.max() + 1, folds))
    if np.isnan(performance := metric.value(held_out)):
        return None
    ways = list(routes(model.pipelines, folds))
    permutation = Permutation(ways, x, held_out, metric, seed)
    used = np.unique(np.concatenate([route.mixer.inputs for route in ways]))
    categories = np.array([own.column.kind != "number" for own in model.inputs])
    found = correlated_groups(x[:, used], categories[used], least)
    shared = np.bincount(found)[found] > 1
    groups = np.full(x.shape[1], -1)
    groups[used[shared]] = np.unique(found[shared], return_inverse=True)[1]
    alone = permutation.importance(np.arange(x.shape[1]), context)
    together = permutation.importance(groups, context) if shared.any() else np.empty((0, 3))
    return Shuffling(metric, performance, alone, groups, together)


def importance(explained: Explained, shuffling: Shuffling | None) -> Section:
    model, order = explained.model, explained.ranking
    names = [model.inputs[place].name for place in order]
    table = pd.DataFrame({"input": names, "mean_shap": explained.strengths[order]})
    strength = Column("Mean absolute SHAP value", explained.unit)
    columns = {
        "input": Column("Input", levels={own.name: own.column.label for own in model.inputs}),
        "mean_shap": strength,
    }
    tables, notes = {"importance": table}, []
    figures = [_bars("shap_bar", "SHAP importance", explained, explained.strengths, strength.title)]
    if shuffling:
        unit = model.outcome.column.unit * shuffling.metric.in_units
        columns |= {
            "permutation": Column(f"{shuffling.title} when shuffled", unit),
            "lower": Column("Lower 95%"),
            "upper": Column("Upper 95%"),
            "group": Column("Correlated group"),
            "members": Column("Inputs"),
            "size": Column("Size"),
        }
        table[["permutation", "lower", "upper"]] = shuffling.alone[order]
        if len(shuffling.together):
            numbers, tables["groups"] = _groups(explained, shuffling)
            table["group"] = pd.Series(shuffling.groups[order]).map(numbers).astype("Int64")
        figures.append(_shuffled(explained, shuffling, columns["permutation"].title))
        if np.isnan(shuffling.alone).any():
            notes.append(f"Only the {WITH_INTERVALS} greatest losses from shuffling get intervals.")
    own = [each.importance(len(model.inputs)) for each in model.pipelines]
    kinds = {type(part.predictor) for each in model.pipelines for part in each.parts}
    if len(kinds) > 1:
        notes.append("The folds chose different learners, whose own measures cannot be pooled.")
    elif own[0] is not None:
        measures = np.array(own)
        is_top = (measures > 0) & (np.argsort(np.argsort(-measures)) < _TOP)
        table["own_measure"], table["top_five"] = (
            each.mean(axis=0)[order] for each in (measures, is_top)
        )
        measure = _measure(model)
        columns |= {"own_measure": Column(measure), "top_five": Column("Share of fits in top five")}
        title = f"The learner’s own measure, over {len(own)} fits"
        figures.append(_bars("model_importance", title, explained, measures.mean(axis=0), measure))
    return Section(tables, figures, notes, columns)


def finding(explained: Explained, shuffling: Shuffling | None) -> str:
    """A sentence for the summary."""
    if shuffling is None:
        return ""
    title, top = shuffling.metric.title, int(shuffling.alone[:, 0].argmax())
    held_out = f"held-out {title} of {Column('').format(float(f'{shuffling.performance:.3g}'))}"
    if (shuffling.alone[:, 1] > 0).any():
        top = int(np.where(shuffling.alone[:, 1] > 0, shuffling.alone[:, 0], -np.inf).argmax())
        return (
            f" Shuffling “{explained.column(top).label}” worsens its {held_out} by "
            f"{with_bounds(*shuffling.alone[top])}."
        )
    if (shuffling.together[:, 1] > 0).any():
        return f" Only a group of correlated inputs clearly matters to its {held_out}."
    return f" No input clearly matters to its {held_out}, so these patterns may be chance."


def _measure(model: Model) -> str:
    predictor = model.pipelines.final.parts[0].predictor
    if hasattr(predictor, "trees"):
        return "Share of the gain from splits"
    return (
        "Share of the network’s weight"
        if hasattr(predictor, "weights")
        else "Size of the standardised coefficient"
    )


def _groups(explained: Explained, shuffling: Shuffling) -> tuple[dict[int, int], pd.DataFrame]:
    """Numbered from 1, by their loss."""
    order = np.argsort(-shuffling.together[:, 0], kind="stable").tolist()
    members = [
        [explained.column(place) for place in explained.ranking if shuffling.groups[place] == group]
        for group in order
    ]
    table = pd.DataFrame({"group": range(1, len(order) + 1), "size": map(len, members)})
    table[["permutation", "lower", "upper"]] = shuffling.together[order]
    table["members"] = [some_of(own) for own in members]
    return dict(zip(order, table["group"], strict=True)), table


def _bars(name: str, title: str, explained: Explained, values: np.ndarray, axis: str) -> Figure:
    top = sorted(explained.ranking, key=lambda place: -values[place])[:SHOWN]
    bars = Bars(-np.arange(len(top)), values[top], horizontal=True)
    panel = Panel(Axis(axis), rows_axis([explained.name(place) for place in top]), [bars])
    return Figure(name, title, [panel])


def _shuffled(explained: Explained, shuffling: Shuffling, axis: str) -> Figure:
    """A group is drawn once, beside the member that matters most alone."""
    alone, groups = shuffling.alone, shuffling.groups
    leaders = {groups[p]: p for p in sorted(explained.ranking, key=lambda p: alone[p, 0])}
    with_group = {p: shuffling.together[group] for group, p in leaders.items() if group >= 0}
    losses = {p: max(alone[p, 0], with_group.get(p, alone[p])[0]) for p in explained.ranking}
    top = sorted(losses, key=lambda place: -losses[place])[:SHOWN]
    rows, led = -np.arange(len(top), dtype=float), np.isin(top, list(with_group))
    marks: list[Mark] = [
        Rule(x=0, series=None),
        _intervals(rows + 0.17 * led, alone[top], 0, "Alone" * bool(led.any())),
    ]
    if led.any():
        bounds = np.array([with_group[place] for place in top if place in with_group])
        marks.append(_intervals(rows[led] - 0.17, bounds, 1, "With its correlated group"))
    names = [
        explained.name(p, f" (+{(groups == groups[p]).sum() - 1})" * (p in with_group)) for p in top
    ]
    panel = Panel(Axis(f"{axis}, with 95% interval"), rows_axis(names), marks)
    return Figure("permutation", "Permutation importance", [panel])


def _intervals(y: np.ndarray, bounds: np.ndarray, series: int, name: str) -> Intervals:
    bounds = np.where(np.isnan(bounds), bounds[:, :1], bounds)
    return Intervals(y, bounds[:, 0], bounds[:, 1], bounds[:, 2], series=series, name=name)
