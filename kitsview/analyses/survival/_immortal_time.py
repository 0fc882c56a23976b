"""The naive analysis of a term that becomes known later, beside two that respect its timing."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kitsview.analyses.groups import group_rows
from kitsview.analyses.rows import Rows
from kitsview.analyses.survival._hazard_ratios import HAZARD_RATIO, forest, ratio_table
from kitsview.analyses.survival._history import Course, History
from kitsview.analyses.time_to_event.survival_plot import Arm, survival_panels
from kitsview.core.context import Context
from kitsview.core.figures import Figure
from kitsview.stats.survival.cox import CoxProblem
from kitsview.stats.survival.firth import Firth
from kitsview.stats.survival.risk_sets import RiskSets

ANALYSES = {"naive": "Naive", "landmark": "Landmark", "time-varying": "Time-varying"}


def compare(
    history: History, course: Course, landmarks: Sequence[float], context: Context
) -> pd.DataFrame:
    """Its hazard ratio by each analysis, adjusted for the predictors."""
    follow_up = history.follow_up
    size = len(follow_up.time)

    def row(
        patients: np.ndarray, values: np.ndarray, sets: RiskSets | None, events: int
    ) -> pd.DataFrame:
        table = HAZARD_RATIO.table([course.term.name], *np.full((2, 1), np.nan))
        if sets and events:
            matrix = np.column_stack([values, *(t.values[patients] for t in history.baseline)])
            problem = CoxProblem.of(sets, matrix)
            fit = problem.fit(progress=context.report)
            firth = Firth(problem, context.report) if fit.separating[0] else None
            table = ratio_table([course.term.name], fit, fit.covariance(), "wald", firth)
        return table.assign(patients=len(np.unique(patients)), events=events)

    def fixed(known_by: float, followed: np.ndarray) -> pd.DataFrame:
        values = course.at(known_by, size)
        own = np.flatnonzero(~np.isnan(values) & followed)
        time, event = follow_up.time[own], follow_up.event[own]
        sets = RiskSets(time, event, follow_up.entry_of(own)) if event.any() else None
        return row(own, values[own], sets, event.sum())

    starts, stops, ends = course.spans(follow_up)
    sets = RiskSets(stops, ends, starts) if ends.any() else None
    table = pd.concat(
        [
            fixed(math.inf, np.ones(size, bool)).assign(analysis="naive", landmark=math.nan),
            *(
                fixed(at, follow_up.followed_beyond(at)).assign(analysis="landmark", landmark=at)
                for at in landmarks
            ),
            row(course.patient, course.term.values, sets, ends.sum()).assign(
                analysis="time-varying"
            ),
        ],
        ignore_index=True,
    )
    fields = ["analysis", "landmark", "hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper"]
    fields += ["p", "patients", "events", *table.columns, "method"]
    return table.reindex(columns=list(dict.fromkeys(fields)))


def comparison_forest(history: History, course: Course, table: pd.DataFrame) -> Figure:
    words = history.follow_up.axis.words
    names = [
        ANALYSES[analysis] + (f" at {words(at)}" if analysis == "landmark" else "")
        for analysis, at in zip(table["analysis"], table["landmark"], strict=True)
    ]
    panels = forest(table.assign(term=names), {name: name for name in names}).panels
    title = f"Hazard ratio by analysis: {course.term.label}"
    return Figure(f"{course.name}_ratios", title, panels)


def curve_pair(history: History, course: Course, landmark: float) -> list[Figure]:
    """Kaplan–Meier by the last value from time 0, and by the value at the landmark from then."""
    follow_up = history.follow_up
    last, then = (course.at(moment, len(follow_up.time)) for moment in (math.inf, landmark))
    then[~follow_up.followed_beyond(landmark)] = np.nan
    if np.isnan(then).all():
        return []
    cut, names = 0.5, ["No", "Yes"]
    if not course.is_state:
        known = pd.DataFrame({"value": last}).dropna()
        cut = float(f"{known['value'].median():.3g}")
        halves = group_rows(Rows(known, {"value": replace(course.column, unit="")}), "value", [cut])
        names = [group.name for group in halves.groups]
    pairs = []
    for values, start, title in [
        (last, 0.0, "Naive: by what happened later"),
        (then, landmark, f"Landmark: as known at {follow_up.axis.words(landmark)}"),
    ]:
        sides = zip(names, [values <= cut, values > cut], strict=False)
        arms = [Arm.of(name, follow_up, own) for name, own in sides if own.any()]
        curves, counts = survival_panels(arms, follow_up.axis, title, (start, follow_up.time.max()))
        pairs.append((replace(curves, legend=course.column.title), counts))
    panels = [panel for row in zip(*pairs, strict=True) for panel in row]
    return [Figure(f"{course.name}_curves", f"Naive and landmark: {course.term.label}", panels, 2)]
