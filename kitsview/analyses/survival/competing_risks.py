"""Cumulative incidence where one event rules out another, with Gray's test and regressions."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Analysis, ColumnChoice
from kitsview.analyses.groups import By, Cut, Grouping, group_rows
from kitsview.analyses.modelling.withheld import with_withheld_at_cap, withheld_notes
from kitsview.analyses.survival._cause_figures import incidence_figures
from kitsview.analyses.survival._cause_models import Regressions, regressions
from kitsview.analyses.survival._causes import CauseParams, Causes, read_causes
from kitsview.analyses.survival._model_notes import clustering_notes, late_grouping
from kitsview.analyses.time_to_event.follow_up import (
    AxisUnit,
    Entry,
    Patient,
    TimeUnit,
    refuse_outcomes,
)
from kitsview.analyses.time_to_event.patient_rows import with_patient, without_repeats
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, format_p
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.survival.incidence import Incidence

_FEWEST_AT_RISK = 10


class Params(CauseParams):
    by: By = None
    cut: Cut = None
    predictors: Annotated[list[str] | None, ColumnChoice(default="predictors")] = Field(
        default=None,
        title="Predictors",
        description="The columns for cause-specific Cox and Fine–Gray regression.",
    )
    at: list[Annotated[float, Field(ge=0)]] | None = Field(
        default=None,
        title="Report at",
        description="Times for the table, in the column’s unit. By default, a few round ones.",
        max_length=100,
    )
    axis: AxisUnit = None
    entry: Entry = None
    patient: Patient = None
    time_unit: TimeUnit = None


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    predictors = params.predictors or []
    _refuse_outcomes(cohort, params, predictors)
    outcomes = [params.event, params.cause, params.competing_event, params.competing_time]
    params, found = with_patient(cohort, params, context)
    cohort, repeats = without_repeats(cohort, params, context, outcomes)
    optional = [name for name in predictors if name != params.by]
    causes = read_causes(with_withheld_at_cap(cohort), params, context, optional)
    follow_up, time = causes.follow_up, causes.follow_up.time
    follow_up.require_events()
    grouping = group_rows(follow_up.rows, params.by, params.cut)
    curves = {
        cause: [causes.curve(cause, group.members) for group in grouping.groups]
        for cause in causes.names
    }
    tests = {
        cause: causes.test(cause, grouping.positions)
        for cause in causes.names
        if len(grouping.groups) > 1 and causes.is_from_the_start
    }
    times = sorted(set(params.at or follow_up.axis.customary_times(time.max()) or [time.max()]))
    competes = len(set(causes.first[follow_up.event])) > 1
    models = regressions(causes, predictors, context) if predictors and competes else Regressions()
    incidence = _table(curves, grouping, times)
    notes = [*found, *repeats, *withheld_notes(cohort, follow_up.rows.columns), *follow_up.notes]
    notes += [*grouping.notes, *clustering_notes(follow_up, grouping), *models.notes]
    notes.append("Incidence is Aalen and Johansen’s, with pointwise log-log intervals.")
    notes.append(
        "One minus Kaplan–Meier treats the other causes as censoring, and so overstates it."
        if competes
        else "With no cause of death or other competing event on record, no regression is fitted "
        "here; Cox regression fits one. If you know the causes, add them as a column and choose it "
        "as “Cause”."
    )
    if not causes.is_from_the_start:
        notes.append(
            "Each row is at risk only after its entry. Gray’s test and Fine–Gray regression need "
            "everyone followed from time 0, so they are left out."
        )
    if incidence["incidence_lower"].isna().any():
        notes.append("Incidence is blank beyond a group’s follow-up. At 0 or 1 it has no interval.")
    counts = [
        (
            cause,
            group.level,
            follow_up.patient_count(group.members),
            causes.split(cause)[0][group.members].sum(),
        )
        for cause in causes.names
        for group in grouping.groups
    ]
    usual = cohort.defaults.get("event")
    is_read = usual in follow_up.rows.columns and usual != params.cause
    filled = {"event": usual} if is_read and not params.event else {}
    return Result(
        summary=_summary(cohort, causes, times, tests, grouping, competes)
        + " The curves are of rows, not patients." * follow_up.overlaps
        + models.warning
        + late_grouping(follow_up.rows, filter(None, [params.by])),
        tables={
            "incidence": incidence,
            "tests": pd.DataFrame(
                [{"cause": cause, "test": "gray", **own.fields()} for cause, own in tests.items()],
                columns=["cause", "test", "statistic", "df", "p"],
            ),
            **models.tables,
            "events": pd.DataFrame(counts, columns=["cause", "group", "patients", "events"]),
            "curves": _table(curves, grouping, None),
        },
        columns={
            **COMMON_COLUMNS,
            **models.columns,
            "cause": Column("Cause", kind="category", levels=causes.names),
            "group": grouping.column,
            "time": follow_up.time_column,
            "at_risk": Column("At risk"),
            "incidence": Column("Cumulative incidence", decimals=3),
            "incidence_lower": Column("Lower 95%", decimals=3),
            "incidence_upper": Column("Upper 95%", decimals=3),
            "std_error": Column("Standard error"),
            "one_minus_km": Column("1 − Kaplan–Meier", decimals=3),
            "test": Column("Test", levels={"gray": "Gray’s test"}),
        },
        figures=[*incidence_figures(causes, grouping, curves, tests), *models.figures],
        notes=notes,
        artefacts={"steps": models.steps, "filled": filled},
    )


def _refuse_outcomes(cohort: Cohort, params: Params, predictors: Sequence[str]) -> None:
    refuse_outcomes(cohort, params, predictors)
    for name in (params.cause, params.competing_event, params.competing_time):
        if name and name in (*predictors, params.by):
            cause = f"“{cohort.column(name).label}” is part of the outcome."
            raise InputError(cause, "Do not use it as a predictor, or to form groups.")


def _table(
    curves: Mapping[str, Sequence[Incidence]], grouping: Grouping, times: Sequence[float] | None
) -> pd.DataFrame:
    """At these times, or else at each step of a curve."""
    parts = []
    for cause, own in curves.items():
        for group, curve in zip(grouping.groups, own, strict=True):
            steps = curve.time[np.diff(curve.incidence, prepend=0) > 0]
            at = steps if times is None else np.array(times, dtype=float)
            values = np.array([curve.incidence, *curve.bounds(), curve.naive, curve.std_error])
            fields = [
                "incidence",
                "incidence_lower",
                "incidence_upper",
                "one_minus_km",
                "std_error",
            ]
            known = np.where(at > curve.known_until, np.nan, values[:, curve.step_at(at)])
            where = {"cause": cause, "group": group.level, "time": at}
            more = dict(zip(fields, known, strict=True))
            parts.append(pd.DataFrame({**where, "at_risk": curve.at_risk_at(at), **more}))
    return pd.concat(parts, ignore_index=True)


def _summary(
    cohort: Cohort,
    causes: Causes,
    times: Sequence[float],
    tests: Mapping[str, ChiSquareTest],
    grouping: Grouping,
    competes: bool,
) -> str:
    cause, name = next(iter(causes.names.items()))
    curve, follow_up = causes.curve(cause), causes.follow_up
    followed = [time for time in times if curve.at_risk_at(time) >= _FEWEST_AT_RISK]
    time = min(followed[-1] if followed else times[0], curve.known_until)
    step = curve.step_at(time)
    lower, upper = (bound[step] for bound in curve.bounds())
    bounds = "" if math.isnan(lower) else f" ({lower:.1%} to {upper:.1%})"
    when = "time " * (not follow_up.time_column.unit) + follow_up.axis.words(time)
    found = (
        f"{follow_up.size}. By {when}, the incidence of “{name}” is "
        f"{curve.incidence[step]:.1%}{bounds}"
    )
    if not competes:
        lack = "Only one cause occurs"
        if cohort.release and not cohort.synthetic and list(causes.names) == ["any"]:
            lack = "KiTS records no cause of death"
        return f"{lack}, so nothing competes, and this is one minus Kaplan–Meier. {found}."
    found += f"; one minus Kaplan–Meier would give {curve.naive[step]:.1%}."
    if cause in tests and not math.isnan(p := tests[cause].p):
        found += f" Gray’s test by “{grouping.label}” gives {format_p(p)}."
    return found


ANALYSIS = Analysis(
    title="Competing risks",
    summary="The incidence of each cause, with Gray’s test and Fine–Gray regression",
    params=Params,
    run=run,
    knows_patients=True,
    preset=lambda demo: {"by": "gender"},
)
