"""Landmark analysis and dynamic prediction, beside the naive analysis that they correct."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kitsview.analyses.contract import Analysis
from kitsview.analyses.survival import _dynamic_prediction as dynamic
from kitsview.analyses.survival._hazard_ratios import RATIO_COLUMNS, forest, ratio_table
from kitsview.analyses.survival._history import Course, History, Params, read_history
from kitsview.analyses.survival._immortal_time import (
    ANALYSES,
    compare,
    comparison_forest,
    curve_pair,
)
from kitsview.analyses.survival._model_notes import few_events, term_notes
from kitsview.analyses.time_to_event.follow_up import FollowUp
from kitsview.analyses.wording import COMMON_COLUMNS, few_clusters
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, Dictionary
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.few_clusters import Reference
from kitsview.stats.survival.firth import Firth
from kitsview.stats.survival.validation import patient_folds


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    history = read_history(cohort, params, context)
    follow_up = history.follow_up
    landmarks, window = _schedule(follow_up, params)
    stack = dynamic.Stack.of(history, landmarks, window)
    if not stack.event.any():
        among = ", among the patients whose marker was known by then" if params.marker else ""
        raise InputError(
            f"No event follows a landmark within the window{among}.",
            "Choose other landmarks, or a longer window. Both are in the time column’s unit.",
        )
    problem = stack.problem()
    fit = problem.fit(progress=context.report)
    labels = {t.name: t.label for t in (*stack.design.terms, *(c.term for c in history.compared))}
    names = [term.name for term in stack.design.terms]
    clusters = stack.patient if len(landmarks) > 1 else None
    firth = Firth(problem, context.report, clusters) if fit.separating.any() else None
    covariance = fit.covariance(clusters)
    method = "robust" if len(landmarks) > 1 else "wald"
    reference = Reference.of(clusters)
    coefficients = ratio_table(names, fit, covariance, method, firth, reference)[fit.used]
    folds = patient_folds(follow_up.event, follow_up.patients, dynamic.FOLDS, params.seed)
    predicted = stack.held_out(folds[stack.patient], context)
    outlook = dynamic.landmark_table(stack, predicted, folds[stack.patient])
    comparisons = [(c, compare(history, c, landmarks, context)) for c in history.compared]

    tables = {
        **{f"{course.name}_ratios": table for course, table in comparisons},
        "landmarks": outlook,
        "coefficients": coefficients.reset_index(drop=True),
        "predictions": pd.DataFrame(
            {
                "case": follow_up.rows.cases[stack.patient],
                "landmark": stack.landmarks[stack.number],
                "predicted": predicted,
            }
        ),
    }
    figures = []
    for course, table in comparisons:
        figures += [
            *curve_pair(history, course, landmarks[0]),
            comparison_forest(history, course, table),
        ]
    shown = (firth.fit, firth.covariance) if firth else (fit, covariance)
    figures += [
        *dynamic.prediction_figure(stack, predicted, outlook),
        *dynamic.profile_figure(stack, *shown),
        dynamic.conditional_figure(stack),
        *([forest(coefficients, labels)] if len(coefficients) else []),
    ]
    found = "".join(_finding(*each) for each in reversed(comparisons))
    return Result(
        summary=f"Landmark analysis of {follow_up.size}.{found or _outlook(stack, outlook)}",
        tables=tables,
        columns=_columns(follow_up, labels),
        figures=figures,
        notes=[
            *follow_up.notes,
            *term_notes(stack.design, fit.constant, fit.collinear),
            *few_events(len(np.unique(stack.patient[stack.event])), fit.used.sum()),
            *_notes(history, stack, tables),
        ],
    )


def _schedule(follow_up: FollowUp, params: Params) -> tuple[list[float], float]:
    """By default, round times that leave events after each landmark."""
    times = follow_up.time[follow_up.event & (follow_up.time > 0)]
    middle, last = (np.median(times), times.max()) if len(times) else (1.0, 1.0)
    step = follow_up.axis.rounded(middle / 3)
    usual = [step * count for count in (1, 2, 3) if count == 1 or step * count < last]
    usual = [at for at in usual if follow_up.followed_beyond(at).any()] or [float(middle)]
    landmarks = list(dict.fromkeys(params.landmarks or usual))
    room = follow_up.time.max() - max(landmarks)
    reach = min(1.5 * middle, room / 2) if room > 0 else middle
    return landmarks, params.window or follow_up.axis.rounded(reach)


def _finding(course: Course, table: pd.DataFrame) -> str:
    naive, right = table.iloc[0], table.iloc[-1]
    if math.isnan(naive["hazard_ratio"] + right["hazard_ratio"]):
        return ""
    bounds = f"{right['hazard_ratio_lower']:#.3g} to {right['hazard_ratio_upper']:#.3g}"
    interval = "" if "nan" in bounds else f" ({bounds})"
    ratios = f"{right['hazard_ratio']:#.3g}{interval}; naively, {naive['hazard_ratio']:#.3g}."
    if course.name == "measured":
        return f" Having been measured at all has a hazard ratio of {ratios}"
    return f" From when it was known, “{course.term.label}” has a hazard ratio of {ratios}"


def _outlook(stack: dynamic.Stack, outlook: pd.DataFrame) -> str:
    axis, first = stack.history.follow_up.axis, outlook.iloc[0]
    if math.isnan(survival := first["survival"]):
        return ""
    at, until = (
        "time " * (not axis.column.unit) + axis.words(first[f]) for f in ("landmark", "until")
    )
    return f" Of those still followed at {at}, {survival:.0%} survive to {until}."


def _notes(
    history: History, stack: dynamic.Stack, tables: dict[str, pd.DataFrame]
) -> Iterator[str]:
    follow_up = history.follow_up
    for course in history.predictive:
        last = course.at(math.inf, len(follow_up.time))
        own = last == 1 if course.is_state else ~np.isnan(last)
        if course.borrowed_time:
            yield (
                f"The naive analysis of “{course.term.label}” takes the last value as known from "
                f"the start. Yet {own.sum():,} patients had to survive until then: "
                f"{course.borrowed_time / follow_up.time[own].sum():.0%} of their follow-up is "
                "immortal time, in which no event could have been counted."
            )
    yield (
        "At a landmark, only patients still followed after it count, with the latest values that "
        "were known by then. Who is measured or treated, and when, may itself depend on health."
    )
    if follow_up.entry is not None:
        yield "A patient counts at a landmark only after entry, and elsewhere is at risk from then."
    yield (
        f"Predictions reach {follow_up.axis.words(stack.window)} ahead, and come from one Cox "
        f"model with a stratum for each landmark, by {dynamic.FOLDS}-fold cross-validation. "
        "Concordance is Harrell’s within the window and fold. The Brier score is at the window’s "
        "end, weighted by the inverse of the Kaplan–Meier chance of remaining uncensored."
    )
    if len(stack.landmarks) > 1 and (few := few_clusters(stack.patient)):
        yield f"That model’s errors are robust, with each patient as one cluster.{few}"
    if tables["landmarks"]["predicted"].isna().any():
        yield "Predictions are blank where nobody was followed to the end of the window."
    if any((table["method"] == "firth").any() for table in tables.values() if "method" in table):
        yield (
            "Where the events are perfectly separated, as when one group has none, the estimate "
            "is Firth’s, with a profile interval."
        )


def _columns(follow_up: FollowUp, labels: dict[str, str]) -> Dictionary:
    unit = follow_up.time_column.unit
    shares = {
        "survival": "Observed survival",
        "survival_lower": "Lower 95%",
        "survival_upper": "Upper 95%",
        "predicted": "Predicted survival",
        "concordance": "Concordance",
        "brier": "Brier score",
        "brier_null": "Brier score with no model",
    }
    return {
        **COMMON_COLUMNS,
        **RATIO_COLUMNS,
        **{field: Column(label, decimals=3) for field, label in shares.items()},
        "term": Column("Term", kind="category", levels=labels),
        "analysis": Column("Analysis", levels=ANALYSES),
        "landmark": Column("Landmark", unit),
        "until": Column("Window ends", unit),
        "ended": Column("Follow-up already over"),
        "not_entered": Column("Not yet entered"),
        "unmeasured": Column("Marker not yet known"),
    }


ANALYSIS = Analysis(
    title="Landmark analysis",
    summary="Effects and predictions from what was known by each time, free of immortal time",
    params=Params,
    run=run,
    knows_patients=True,
)
