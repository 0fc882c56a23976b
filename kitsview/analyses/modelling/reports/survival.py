"""The whole report on models' held-out survival curves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.fitting import BASELINE
from kitsview.analyses.modelling.model import Model
from kitsview.analyses.modelling.reports import summary, survival_at_horizon, survival_over_time
from kitsview.analyses.modelling.reports.performance import Scores, comparable, with_bounds
from kitsview.analyses.modelling.reports.shown import Section, Shown
from kitsview.analyses.modelling.reports.subgroups import Subgroups, read_subgroups
from kitsview.analyses.modelling.reports.survival_options import SurvivalOptions
from kitsview.analyses.time_to_event.time_axis import TimeAxis
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.evaluation.resampling import patient_count
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.learners.hazards import follow_up
from kitsview.stats.survival.censoring import FEWEST_FOLLOWED, followed_beyond
from kitsview.stats.survival.held_out_scores import events_by, survival_metrics
from kitsview.stats.threads import one_blas_thread

_FEW_EVENTS = 100


class SurvivalEvaluation:
    """As `Evaluation`, for survival. The scores at each time are worked out when first wanted."""

    def __init__(
        self,
        models: Sequence[tuple[Model, HeldOut]],
        cases: np.ndarray,
        notes: Sequence[str],
        seed: int,
        context: Context,
    ) -> None:
        self.models = {model.name: model for model, _ in models}
        self._held = {model.name: held_out for model, held_out in models}
        self._titles = {name: model.title for name, model in self.models.items()}
        self._outcome, self._first = models[0][0].outcome, models[0][1]
        self._notes, self._seed, self._cases = list(notes), seed, cases
        self._scores: dict[int, tuple[Scores, dict[str, pd.DataFrame]]] = {}
        self._subgroups: tuple[object, Subgroups] | None = None
        weights = self._scored(self._position(None)[0], context)[0].weights
        self._shown = {
            name: Shown(self._titles[name], own, weights, cases, self._outcome)
            for name, own in self._held.items()
        }
        self._predictions = self._prediction_table()

    def result(
        self, cohort: Cohort, options: SurvivalOptions, context: Context, show: str | None = None
    ) -> Result:
        name = show or next(iter(self.models))
        if name not in self.models:
            remedy = f"“Show model” takes one of: {', '.join(self.models)}."
            raise InputError(f"No model “{name}” was fitted.", remedy)
        position, moved = self._position(options.at)
        if options.at and position != self._position(None)[0]:
            moved.append("If this time was chosen by looking at the scores, they are optimistic.")
        scores, tables = self._scored(position, context)
        sections = []
        with one_blas_thread():
            for section in self._sections(name, position, scores, cohort, options, context):
                sections.append(section)
                context.report(min(len(sections) / 8, 1.0), "Evaluating")
        return Result(
            self._opening(scores, name, position),
            tables | {key: own for part in sections for key, own in part.tables.items()},
            {**scores.columns, **{k: own for part in sections for k, own in part.columns.items()}},
            [figure for section in sections for figure in section.figures],
            [
                *self._notes,
                *moved,
                *self._cautions(position),
                *summary.cautions(scores, name, self.models),
                *(note for section in sections for note in section.notes),
            ],
            {"model": self.models[name], "evaluation": self, "offers": {"show": self._titles}},
        )

    def _position(self, at: float | None) -> tuple[int, list[str]]:
        """Of the time to judge at, with a note if that is not the one asked for."""
        time, _, times = follow_up(self._first.target)
        wanted, when = at or self._outcome.horizon or 0.0, self._outcome.when
        nearest = int(np.abs(times - wanted).argmin())
        counts = followed_beyond(time, times, self._first.target.entry).sum(axis=0)
        followed = np.flatnonzero(counts >= FEWEST_FOLLOWED)
        if not len(followed):
            return 0, [f"Follow-up is too short to judge the model, even at {when(times[0])}."]
        if nearest > (last := int(followed[-1])):
            return last, [
                f"Under {FEWEST_FOLLOWED} of these patients were followed beyond {when(wanted)}, "
                f"so the model is judged at {when(times[last])}."
            ]
        if np.isclose(times[nearest], wanted):
            return nearest, []
        return nearest, [
            f"The model is judged at {when(times[nearest])}, the nearest of its times to "
            f"{when(wanted)}. Fit it with that “Horizon” for the exact time."
        ]

    def _scored(self, position: int, context: Context) -> tuple[Scores, dict[str, pd.DataFrame]]:
        if position not in self._scores:
            metrics = survival_metrics(position)
            scores = Scores(self._held, self._titles, metrics, self._seed, context)
            tables = {"performance": scores.performance()}
            if pairs := comparable(list(self._held)):
                tables["differences"] = scores.differences(pairs)
            self._scores[position] = scores, tables
        return self._scores[position]

    def _sections(
        self,
        name: str,
        position: int,
        scores: Scores,
        cohort: Cohort,
        options: SurvivalOptions,
        context: Context,
    ) -> Iterator[Section]:
        shown, axis = self._shown[name], TimeAxis.of(self._outcome.column, options.axis)
        baseline = self._shown.get(BASELINE) if name != BASELINE else None
        yield survival_over_time.risk_group_section(shown, position, axis)
        yield survival_over_time.over_time_section(shown, baseline, position, axis)
        yield shown.once(survival_at_horizon.calibration_section, position)
        yield shown.once(survival_at_horizon.decision_curve, position)
        if len(self.models) > 1:
            yield Section(figures=[scores.figure(), scores.differences_figure(name)])
        if options.subgroups:
            key = options.subgroups, options.cut
            if (kept := self._subgroups) is None or kept[0] != key:
                kept = self._subgroups = key, read_subgroups(cohort, self._cases, *key, context)
            yield shown.once(survival_at_horizon.subgroup_section, kept[1], position)
        yield self._predictions

    def _opening(self, scores: Scores, name: str, position: int) -> str:
        held_out, title = self._first, self._titles[name]
        who = count_of(patient_count(held_out), "patient")
        who += f" with {count_of(events_by(held_out), 'event')}"
        if np.isnan((bounds := scores.interval(name, "concordance"))[0]):
            return f"{title} predicted survival in {who}, too few for a score."
        how = "whom it had not seen"
        if held_out.cross_validated:
            repeats, folds = len(held_out.folds), held_out.folds.max() + 1
            how = f"by {repeats} × {folds}-fold nested cross-validation"
        text = (
            f"{title} predicts survival with concordance "
            f"{with_bounds(*bounds, lead='95% interval ')} in {who}, {how}."
            f"{summary.verdict(scores, name)}"
        )
        if np.isfinite(auc := scores.interval(name, "auc")).all():
            when = self._outcome.when(self._outcome.times[position])
            text += f" At {when}, the AUC is {with_bounds(*auc)}."
        return text

    def _cautions(self, position: int) -> Iterator[str]:
        time, _, times = follow_up(self._first.target)
        events, entry = events_by(self._first, position), self._first.target.entry
        later = followed_beyond(time, times, entry)[:, position]
        yield (
            f"Every score but Harrell’s concordance is of events by "
            f"{self._outcome.when(times[position])}: there were {events:,}, with "
            f"{count_of(patient_count(self._first, later), 'patient')} followed beyond it. Those "
            "lost earlier are allowed for by inverse weighting, which assumes that the loss is "
            "unrelated to the predictors."
        )
        if entry is not None:
            yield (
                "Each patient is at risk only after entry, in the fits and in every score. That "
                "assumes that the time of entry is unrelated to the risk and to the predictors."
            )
        if events < _FEW_EVENTS:
            yield "The events, more than the size of the cohort, limit what these scores can show."

    def _prediction_table(self) -> Section:
        """A row for each model, repeat and case."""
        each, outcome, entry = list(self._held.values()), self._outcome, self._first.target.entry
        time, event, times = follow_up(self._first.target)
        model, repeat, row = np.indices((len(each), *self._first.folds.shape)).reshape(3, -1)
        survival = np.concatenate([own.predictions for own in each]).reshape(len(row), -1)
        groups = np.ravel([survival_over_time.risk_group(own, outcome) for own in each])
        names = survival_over_time.group_names(self._first)
        curves = {f"survival_{own:.10g}": own for own in times}
        table = {
            "case": self._cases[row],
            "model": pd.Categorical.from_codes(model, pd.Index(list(self._held))),
            "repeat": repeat + 1,
            "fold": np.ravel([own.folds for own in each]) + 1,
            **({} if entry is None else {"entry": np.maximum(entry[row], 0)}),
            "time": time[row],
            "event": event[row],
            "risk": outcome.score(survival),
            "risk_group": pd.Categorical.from_codes(groups, pd.Index(list(names))),
            **dict(zip(curves, survival.T, strict=True)),
        }
        columns = {
            "repeat": Column("Repeat"),
            "fold": Column("Fold"),
            "time": replace(outcome.column, role=None),
            "event": Column("Event"),
            **({} if entry is None else {"entry": Column("Entry", outcome.column.unit)}),
            "risk": Column(outcome.label, decimals=3),
            **{
                key: Column(f"Survival to {outcome.when(own)}", decimals=3)
                for key, own in curves.items()
            },
        }
        return Section({"predictions": pd.DataFrame(table)}, columns=columns)
