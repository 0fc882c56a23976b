"""The whole report on models' held-out predictions of classes or of a number."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kitsview.analyses.modelling.fitting import BASELINE
from kitsview.analyses.modelling.model import Model
from kitsview.analyses.modelling.reports import discrimination, summary
from kitsview.analyses.modelling.reports.benefit import decision_curve
from kitsview.analyses.modelling.reports.calibration import (
    calibration_section,
    recalibration_section,
)
from kitsview.analyses.modelling.reports.conformal import conformal_section
from kitsview.analyses.modelling.reports.confusion import by_class, counts_section
from kitsview.analyses.modelling.reports.options import ReportOptions, ThresholdOptions
from kitsview.analyses.modelling.reports.performance import Scores, comparable
from kitsview.analyses.modelling.reports.predictions import Predictions
from kitsview.analyses.modelling.reports.residuals import residual_section
from kitsview.analyses.modelling.reports.shown import Described, Section, Shown
from kitsview.analyses.modelling.reports.subgroups import (
    Subgroups,
    read_subgroups,
    subgroup_section,
)
from kitsview.analyses.modelling.reports.threshold import rates, threshold_section
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.evaluation.conformal import level_for
from kitsview.stats.evaluation.decisions import cheapest_threshold, with_threshold
from kitsview.stats.evaluation.metrics import metrics_for, rarest_class
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.threads import one_blas_thread


class Evaluation:
    """What is worked out once. `result` states it for any options, and keeps it as an artefact.

    The first model is shown by default. One named “baseline” is what the others are set against.
    `cut_reason` says where the held-out predictions' threshold comes from, if not from Youden.
    """

    def __init__(
        self,
        models: Sequence[tuple[Model | Described, HeldOut]],
        cases: np.ndarray,
        notes: Sequence[str],
        seed: int,
        context: Context,
        cut_reason: str = "",
    ) -> None:
        self._cut_reason = cut_reason
        self.models = {model.name: model for model, _ in models}
        outcome, target = models[0][0].outcome, models[0][1].target
        raw = {model.name: held_out for model, held_out in models}
        cap = np.inf if outcome.cap is None else outcome.cap
        held = {
            n: replace(own, predictions=own.predictions.clip(max=cap)) for n, own in raw.items()
        }
        titles = {name: model.title for name, model in self.models.items()}
        scores = Scores(held, titles, metrics_for(target), seed, context, outcome.column.unit)
        self.scores, self._cases, self._notes, self._seed = scores, cases, list(notes), seed
        self._shown = {
            name: Shown(titles[name], own, scores.weights, cases, outcome)
            for name, own in held.items()
        }
        self._predictions = Predictions(raw, cases, outcome)
        self._subgroups: tuple[object, Subgroups] | None = None
        pairs = comparable(list(held))
        self._tables = {"performance": scores.performance()}
        if pairs:
            self._tables["differences"] = scores.differences(pairs)
        first = models[0][1]
        if target.classes == 2 and rarest_class(first) > 1:
            self._tables |= discrimination.delong_tables(held, pairs)

    def result(
        self, cohort: Cohort, options: ReportOptions, context: Context, show: str | None = None
    ) -> Result:
        name = show or next(iter(self.models))
        if name not in self.models:
            remedy = f"“Show model” takes one of: {', '.join(self.models)}."
            raise InputError(f"No model “{name}” was fitted.", remedy)
        sections = []
        with one_blas_thread():
            for section in self._sections(name, cohort, options, context):
                sections.append(section)
                context.report(min(len(sections) / 10, 1.0), "Evaluating")
        columns, metrics = dict(self.scores.columns), dict(self.scores.labels)
        for section in sections:
            columns |= section.columns
            metrics = section.metrics | metrics
        columns["metric"] = Column("Metric", kind="category", levels=metrics)
        columns["std_error"] = Column("Standard error", decimals=3)
        return Result(
            summary.opening(self.scores, name, self._shown[name]),
            self._tables | {key: own for part in sections for key, own in part.tables.items()},
            columns,
            [figure for section in sections for figure in section.figures],
            [
                *self._notes,
                *summary.cautions(self.scores, name, self.models),
                *(note for section in sections for note in section.notes),
            ],
            {
                **({"model": model} if isinstance(model := self.models[name], Model) else {}),
                "evaluation": self,
                "offers": {"show": self.scores.titles},
            },
        )

    def _sections(
        self, name: str, cohort: Cohort, options: ReportOptions, context: Context
    ) -> Iterator[Section]:
        shown, level = self._shown[name], level_for(options.coverage)
        held_out, target = shown.held_out, shown.held_out.target
        choice = options if isinstance(options, ThresholdOptions) else ThresholdOptions()
        threshold, reason = _threshold(choice, held_out)
        reason = self._cut_reason if threshold is None and self._cut_reason else reason
        if target.kind == "number":
            yield shown.once(residual_section)
        elif target.classes > 2:
            yield Section(figures=[shown.once(discrimination.curves)])
            yield shown.once(by_class)
        else:
            held_out = with_threshold(held_out, threshold)
            found = rates(shown, held_out, choice.miss_cost, choice.prevalence)
            others = [own for key, own in self._shown.items() if key not in (name, BASELINE)]
            point = 1 - found["specificity"][0], found["sensitivity"][0]
            roc = discrimination.with_others(shown.once(discrimination.curves), others, point)
            yield Section(figures=[roc], notes=[reason])
            yield threshold_section(shown, held_out, found, choice.miss_cost, choice.prevalence)
        if target.kind == "classes":
            yield counts_section(shown, held_out)
            yield shown.once(calibration_section)
        if target.classes == 2:
            yield shown.once(recalibration_section, self._seed)
            yield shown.once(decision_curve)
        if len(self.models) > 1:
            yield Section(figures=[self.scores.figure()])
        if len(self.models) > 2:
            yield Section(figures=[self.scores.differences_figure(name)])
        yield shown.once(conformal_section, level)
        if options.subgroups:
            key = options.subgroups, options.cut
            if (kept := self._subgroups) is None or kept[0] != key:
                kept = self._subgroups = key, read_subgroups(cohort, self._cases, *key, context)
            yield subgroup_section(shown, held_out, kept[1], level)
        yield self._predictions.section(threshold, level)


def _threshold(choice: ThresholdOptions, held_out: HeldOut) -> tuple[float | None, str]:
    """The one for all rows, if there is one, and a sentence on where it comes from."""
    if held_out.target.classes != 2:
        if choice.threshold is not None or choice.miss_cost or choice.prevalence:
            raise InputError(
                "A threshold, a cost and a prevalence need an outcome with two classes.",
                "Leave them empty, or name a “Positive class” to set against the rest.",
            )
        return None, ""
    if choice.threshold is not None:
        return choice.threshold, (
            f"The threshold was set by hand to {choice.threshold:.3g}. If it was chosen by looking "
            "at these results, the rates at it are optimistic."
        )
    if choice.miss_cost is not None:
        share = float(held_out.target.values.mean())
        threshold = cheapest_threshold(choice.miss_cost, share, choice.prevalence)
        return threshold, (
            f"Where a miss costs {choice.miss_cost:g} times a false positive, the cheapest "
            f"threshold for calibrated probabilities is {threshold:.3g}."
        )
    low, high = (f"{each:.3g}" for each in (held_out.cuts.min(), held_out.cuts.max()))
    span = low if low == high else f"{low} to {high} in the folds"
    return None, f"The threshold ({span}) has the highest Youden’s index in the training rows."
