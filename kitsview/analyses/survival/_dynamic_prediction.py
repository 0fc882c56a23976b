"""Survival over a window after each landmark, from one Cox model of all landmarks together.

This is van Houwelingen's stratified landmark model. Each landmark gives a copy of the patients
still at risk, as they were then known, and censored at the window's end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kitsview.analyses.design import Design
from kitsview.analyses.survival._history import History
from kitsview.analyses.wording import with_unit
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Band, Figure, Intervals, Line, Mark, Panel, Points
from kitsview.stats.survival.adjusted import mean_survival
from kitsview.stats.survival.censoring import brier_loss
from kitsview.stats.survival.concordance import concordance
from kitsview.stats.survival.cox import CoxFit, CoxProblem
from kitsview.stats.survival.firth import Firth
from kitsview.stats.survival.kaplan_meier import kaplan_meier
from kitsview.stats.survival.risk_sets import RiskSets

FOLDS = 10
_MOST_PANELS = 4


@dataclass(frozen=True)
class Stack:
    """Arrays have an entry for each landmark and patient."""

    history: History
    landmarks: np.ndarray
    window: float
    number: np.ndarray
    """Of the landmark."""
    patient: np.ndarray
    time: np.ndarray
    event: np.ndarray
    design: Design

    @classmethod
    def of(cls, history: History, landmarks: Sequence[float], window: float) -> "Stack":
        follow_up, at = history.follow_up, np.array(landmarks)
        known = np.array(
            [[course.at(s, len(follow_up.time)) for s in at] for course in history.predictive]
        ).reshape(-1, len(at), len(follow_up.time))
        number, patient = np.nonzero(
            follow_up.followed_beyond(at[:, None]) & ~np.isnan(known).any(axis=0)
        )
        changing = zip(history.predictive, known, strict=True)
        terms = [replace(course.term, values=own[number, patient]) for course, own in changing]
        terms += [replace(term, values=term.values[patient]) for term in history.baseline]
        time, end = follow_up.time[patient], at[number] + window
        event = follow_up.event[patient] & (time <= end)
        return cls(
            history, at, window, number, patient, np.minimum(time, end), event, Design(terms, ())
        )

    def problem(self, own: np.ndarray | slice = slice(None)) -> CoxProblem:
        sets = RiskSets(self.time[own], self.event[own], strata=self.number[own])
        return CoxProblem.of(sets, self.design.matrix[own])

    def held_out(self, folds: np.ndarray, context: Context) -> np.ndarray:
        """Each row's survival to the window's end, by a model that never saw its patient."""
        survival, matrix = np.ones(len(folds)), self.design.matrix
        for fold in np.unique(folds):
            context.report(fold / FOLDS, "Cross-validation")
            if not self.event[folds != fold].any():
                continue
            problem = self.problem(folds != fold)
            fit = problem.fit()
            # Where events are separated, the ordinary fit would predict certain survival.
            fit = Firth(problem).fit if fit.separating.any() else fit
            for number, landmark in enumerate(self.landmarks):
                own = (folds == fold) & (self.number == number)
                risk = fit.predict(matrix[own])
                survival[own] = fit.survival(risk, [landmark + self.window], number)[:, 0]
        # Nobody's survival is known beyond the last who was followed.
        followed = np.zeros(len(self.landmarks))
        np.maximum.at(followed, self.number, self.time)
        return np.where((followed < self.landmarks + self.window)[self.number], np.nan, survival)


def landmark_table(stack: Stack, predicted: np.ndarray, folds: np.ndarray) -> pd.DataFrame:
    follow_up, rows = stack.history.follow_up, []
    for number, landmark in enumerate(stack.landmarks):
        own, end = stack.number == number, landmark + stack.window
        ended = (follow_up.time <= landmark).sum()
        row = {"landmark": landmark, "until": end, "patients": own.sum()}
        row |= {"events": stack.event[own].sum(), "ended": ended}
        row["unmeasured"] = follow_up.followed_beyond(landmark).sum() - own.sum()
        if own.any() and not np.isnan(predicted[own]).any():
            time, event = stack.time[own], stack.event[own]
            survival, lower, upper = kaplan_meier(time, event).estimates_at([end])[:, 0]
            row |= {"survival": survival, "survival_lower": lower, "survival_upper": upper}
            row["predicted"] = predicted[own].mean()
            row["concordance"] = concordance(time, event, -predicted[own], strata=folds[own])
            # Those who reached the window's end are known to have survived it.
            time = np.where((time == end) & ~event, math.inf, time)
            for field, values in {"brier": predicted[own], "brier_null": survival}.items():
                values = np.broadcast_to(values, len(time))[:, None]
                row[field] = brier_loss(time, event, np.array([end]), values).mean()
        rows.append(row)
    fields = ["survival", "survival_lower", "survival_upper", "predicted", "concordance", "brier"]
    table = pd.DataFrame(rows)
    table = table.reindex(columns=[*table.columns[:6], *fields, "brier_null"])
    if follow_up.entry is not None:
        table.insert(5, "not_entered", (follow_up.entry > stack.landmarks[:, None]).sum(axis=1))
    return table


def prediction_figure(stack: Stack, predicted: np.ndarray, table: pd.DataFrame) -> list[Figure]:
    follow_up, known = stack.history.follow_up, ~np.isnan(predicted)
    if not known.any():
        return []
    rows = -np.arange(len(table), dtype=float)
    # A patient keeps the same offset at every landmark.
    y = -stack.number + 0.35 * (stack.patient * 0.618 % 1)
    observed = table[["survival", "survival_lower", "survival_upper"]].to_numpy()
    seen = ~np.isnan(observed).any(axis=1)
    marks: list[Mark] = [
        Points(
            predicted[own],
            y[own],
            follow_up.rows.cases[stack.patient[own]].tolist(),
            name=name,
            series=series,
        )
        for series, (name, own) in enumerate(
            [("No event seen", known & ~stack.event), ("Event in the window", known & stack.event)]
        )
    ]
    marks.append(
        Intervals(rows[seen] - 0.2, *observed[seen].T, name="Observed, with 95% interval", series=2)
    )
    names = {
        row: f"From {follow_up.axis.words(at)}"
        for row, at in zip(rows.tolist(), stack.landmarks, strict=True)
    }
    x = Axis(f"Held-out chance of surviving {follow_up.axis.words(stack.window)} more")
    panel = Panel(x, Axis(limits=(0.5 - len(rows), 0.5), ticks=names), marks)
    return [Figure("predictions", "Dynamic predictions", [panel])]


def profile_figure(stack: Stack, fit: CoxFit, covariance: np.ndarray) -> list[Figure]:
    """Mean survival from each landmark, had everybody one value of the first changing term."""
    if not stack.history.predictive or not fit.used[0]:
        return []
    course, axis, matrix = (
        stack.history.predictive[0],
        stack.history.follow_up.axis,
        stack.design.matrix,
    )
    values = {0.0: "No", 1.0: "Yes"}
    if not course.is_state:
        spread = np.quantile(matrix[:, 0], [0.1, 0.5, 0.9], method="nearest")
        values = {value: with_unit(course.column.format(value), course.column) for value in spread}
    panels = []
    for number in np.unique(stack.number[stack.event])[:_MOST_PANELS]:
        own, start = stack.number == number, stack.landmarks[number]
        times = np.linspace(start, stack.time[own].max(), 200)
        marks: list[Mark] = []
        for series, (value, name) in enumerate(values.items()):
            changed = np.column_stack([np.full(own.sum(), value), matrix[own, 1:]])
            mean, *bounds = mean_survival(fit, [changed], stack.number[own], times, covariance)
            marks.append(Band(axis.drawn(times), *bounds, series=series))
            marks.append(Line(axis.drawn(times), mean, steps=True, name=name, series=series))
        x, y = axis.axis(times[-1], start), Axis("Predicted survival", limits=(0, 1.02))
        panels.append(Panel(x, y, marks, f"From {axis.words(start)}", legend=course.column.label))
    return [
        Figure(
            "profiles", f"Predicted survival: {course.column.label}", panels, min(2, len(panels))
        )
    ]


def conditional_figure(stack: Stack) -> Figure:
    """Kaplan–Meier from the start, and anew for all those who reach each landmark."""
    follow_up, axis = stack.history.follow_up, stack.history.follow_up.axis
    marks = []
    for series, start in enumerate([-math.inf, *stack.landmarks]):
        if (own := follow_up.time > start).any():
            curve = kaplan_meier(
                follow_up.time[own], follow_up.event[own], entry=follow_up.entry_of(own)
            )
            x, y = axis.drawn(np.append(max(start, 0), curve.time)), np.append(1, curve.survival)
            name = f"Given {axis.words(start)}" if series else "From the start"
            marks.append(Line(x, y, steps=True, name=name, series=series))
    panel = Panel(axis.axis(follow_up.time.max()), Axis("Survival", limits=(0, 1.02)), marks)
    return Figure("conditional", "Conditional survival", [panel])
