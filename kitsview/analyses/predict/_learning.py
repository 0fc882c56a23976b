"""Traces a learning curve, and states it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.groups import FEW_NUMBERS
from kitsview.analyses.modelling.params import BSGC, ClassOutcome, NumberOutcome
from kitsview.analyses.modelling.reading import read_task
from kitsview.analyses.modelling.recipes import recipe_of
from kitsview.analyses.modelling.reports.performance import BOUNDS, with_bounds
from kitsview.analyses.modelling.survival_task import SurvivalOutcome, read_survival_task
from kitsview.analyses.modelling.task import Task
from kitsview.analyses.modelling.texture import TextureTask, matrix_of
from kitsview.analyses.parameters import resolve
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Band, Figure, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.stats.evaluation.comparison import difference
from kitsview.stats.evaluation.metrics import metrics_for
from kitsview.stats.evaluation.resampling import resample, resamples
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.curves import learning_steps
from kitsview.stats.learning.learners import learner_names
from kitsview.stats.learning.preparation import prepare
from kitsview.stats.learning.scoring import youden_cut
from kitsview.stats.learning.validation import repeated_folds
from kitsview.stats.survival.held_out_scores import survival_metrics

if TYPE_CHECKING:
    from kitsview.analyses.predict.learning_curve import Params

_SCORES = {
    "classes": ("auc", "brier"),
    "number": ("r_squared", "rmse"),
    "survival": ("concordance", "integrated_brier"),
}
_CHANCE = {"auc": 0.5, "concordance": 0.5, "r_squared": 0.0}
_BSGC_NOTE = (
    "Each size sets its own grey levels. No formula gives BSGC’s sample size: the one here is of a "
    "regression on the same cells, so go by the curve."
)


@dataclass(frozen=True)
class Curve:
    result: Result
    target: Target
    patients: int
    terms: int
    """Before any selection."""
    score: float
    """The AUC, R² or concordance at the largest size."""


def _read_task(cohort: Cohort, params: "Params", context: Context) -> Task:
    values = cohort.rows([params.outcome], context)[params.outcome]
    is_number = kind_of(values, cohort.column(params.outcome)) == "number"
    is_class = params.positive is not None or not is_number or values.nunique() <= FEW_NUMBERS
    if params.learner == BSGC:
        from kitsview.analyses.imaging.bsgc import read_texture

        if params.event or not is_class:
            cause = "BSGC predicts a class, and neither a number nor survival."
            raise InputError(cause, "Choose another outcome or model.")
        return read_texture(cohort, params, context)[1]
    if params.event or params.learner in learner_names("survival"):
        # The cohort's usual outcome is no time, so it stands for the usual follow-up.
        is_usual = params.outcome == cohort.defaults.get("outcome") and not is_number
        time = None if is_usual else params.outcome
        given = {"time": time, "event": params.event, "event_value": params.event_value}
        follow_up = resolve(SurvivalOutcome, cohort, {**given, "entry": params.entry})
        assert isinstance(follow_up, SurvivalOutcome)
        return read_survival_task(cohort, params, context, follow_up)
    chosen: ClassOutcome | NumberOutcome = NumberOutcome(outcome=params.outcome)
    if is_class:
        chosen = ClassOutcome(outcome=params.outcome, positive=params.positive)
    return read_task(cohort, params, context, chosen)


def trace_curve(cohort: Cohort, params: "Params", context: Context) -> Curve:
    task = _read_task(cohort, params, context)
    target, patients, learner = task.target, task.patients, params.learner
    metrics = metrics_for(target)
    if target.kind == "survival":
        learner = "penalised-cox" if learner == "elastic-net" else learner
        metrics = survival_metrics(task.outcome.times.index(task.outcome.horizon))
    method, regions = (
        (task.method, task.regions) if isinstance(task, TextureTask) else (params, None)
    )
    recipe = recipe_of(task.inputs, target.kind, learner, "both", method, youden_cut)
    x = matrix_of(task.x, task.inputs, regions)
    folds = repeated_folds(target, patients, params.folds, params.repeats, params.seed)
    steps = learning_steps(x, target, patients, folds, recipe, params.steps, params.seed, context)
    if len(steps) < 2:
        cause = (
            "The patients, or those of the rarest class, are too few to train on a part of them."
        )
        raise InputError(cause, "Loosen the filter, or choose another outcome.")

    weights, rows, labels, draws = resamples(patients, params.seed), [], {}, {}
    for key in _SCORES[target.kind]:
        metric = metrics[key]
        labels[key] = Column(metric.title, task.outcome.column.unit * metric.in_units).title
        draws[key] = [resample(metric.statistic, step.held_out, weights) for step in steps]
        for step, own in zip(steps, draws[key], strict=True):
            bounds = own.interval(metric.scale, metric.support(step.held_out))
            apparent = np.mean([metric.value(each) for each in step.apparent])
            rows.append([key, round(step.patients), *bounds, apparent])
    table = pd.DataFrame(rows, columns=["metric", "patients", *BOUNDS, "apparent"])

    main = _SCORES[target.kind][0]
    metric, sizes = metrics[main], table["patients"].to_numpy()[: len(steps)]
    half = int(np.abs(sizes[:-1] - sizes[-1] / 2).argmin())
    support = metric.support(steps[-1].held_out)
    gain = difference(draws[main][-1], draws[main][half], metric.scale, support)[:3]
    score = float(draws[main][-1].estimate)
    count = int(patients.max()) + 1
    summary = (
        f"{recipe.learner.title} for “{task.outcome.column.label}” in "
        f"{count_of(count, 'patient')}: training on {sizes[-1]:,} rather than {sizes[half]:,} "
        f"changes the held-out {labels[main]} by {with_bounds(*gain, lead='95% interval ')}, to "
        f"{score:.2f}."
    )
    columns = {
        **COMMON_COLUMNS,
        "metric": Column("Metric", kind="category", levels=labels),
        "patients": Column("Training patients"),
        "estimate": Column("Held out", decimals=3),
        "apparent": Column("On its training rows", decimals=3),
    }
    figures = [
        Figure(
            "learning" if key == main else f"learning_{key}",
            f"{label} as the training set grows",
            [_panel(table[table["metric"] == key], label, _CHANCE.get(key))],
        )
        for key, label in labels.items()
    ]
    note = (
        "A gap between the two curves is overfitting, which more patients narrow. A flat curve "
        "does not show that more would be useless: its band may hide a slow rise."
    )
    notes = [*task.notes, note, *[_BSGC_NOTE] * (learner == BSGC)]
    result = Result(summary, {"curve": table}, columns, figures, notes)
    terms = prepare(task.x, target, recipe.layouts[0])[1].shape[1]
    return Curve(result, target, count, terms, score)


def _panel(table: pd.DataFrame, label: str, chance: float | None) -> Panel:
    x, estimate = table["patients"].to_numpy(), table["estimate"].to_numpy()
    marks: list[Mark] = [
        Band(x, table["lower"].to_numpy(), table["upper"].to_numpy()),
        Line(x, estimate, name="Held out, with 95% band"),
        Points(x, estimate),
        Line(x, table["apparent"].to_numpy(), name="On its training rows", series=1),
    ]
    if chance is not None:
        marks.append(Rule(y=chance, series=None))
    return Panel(Axis("Training patients"), Axis(label), marks)
