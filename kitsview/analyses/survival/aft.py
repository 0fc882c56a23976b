"""Parametric survival models, compared by AIC, with time ratios."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Analysis, ColumnChoice
from kitsview.analyses.curves import spline_curves
from kitsview.analyses.design import KNOTS, Design, Knots, Splines, build_design
from kitsview.analyses.ratios import Ratio
from kitsview.analyses.survival._model_notes import (
    few_events,
    late_predictors,
    late_warning,
    term_labels,
    term_notes,
)
from kitsview.analyses.time_to_event.follow_up import (
    AxisUnit,
    Entry,
    FollowUp,
    FollowUpParams,
    Patient,
    TimeUnit,
    refuse_outcomes,
)
from kitsview.analyses.time_to_event.patient_rows import read_patients
from kitsview.analyses.time_to_event.survival_plot import Arm, survival_panels
from kitsview.analyses.wording import COMMON_COLUMNS, few_clusters, with_unit
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of, format_number, format_p
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Band, Figure, Line, Panel, Points
from kitsview.core.result import Result
from kitsview.stats.few_clusters import Reference
from kitsview.stats.fitting import wald_test
from kitsview.stats.survival.accelerated import ERRORS, AcceleratedFit, fit_accelerated
from kitsview.stats.survival.hazard import cumulative_hazard
from kitsview.stats.survival.kaplan_meier import kaplan_meier

_TIME_RATIO = Ratio("time_ratio", "Time ratio")
_NAMES: dict[str, str] = {name: name.capitalize() for name in ERRORS}
_LEAST_SCALE = 1e-4
"""Below it, the model passes through every event, and its likelihood has no maximum."""


class Params(FollowUpParams):
    predictors: Annotated[list[str] | None, ColumnChoice(default="predictors")] = Field(
        default=None, title="Predictors", description="The columns whose effects are estimated."
    )
    splines: Splines = None
    distribution: Literal["best", "weibull", "exponential", "log-normal", "log-logistic"] = Field(
        default="best",
        title="Distribution",
        description="That of the times, for the time ratios. The best has the lowest AIC.",
    )
    axis: AxisUnit = None
    entry: Entry = None
    patient: Patient = None
    knots: Knots = KNOTS
    time_unit: TimeUnit = None


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    refuse_outcomes(cohort, params, [*(params.predictors or ()), *(params.splines or ())])
    observed = read_patients(cohort, params, context)
    observed.require_events()
    follow_up = _without_zeros(observed)
    time, event, rows = follow_up.time, follow_up.event, follow_up.rows
    design = build_design(rows, params.predictors or [], event, params.splines, params.knots)
    matrix = design.matrix if design.terms else np.empty((len(time), 0))
    options = {"entry": follow_up.entry, "clusters": follow_up.clusters}
    fits = [
        fit_accelerated(time, event, matrix, name, progress=context.report, **options)
        for name in ERRORS
    ]
    fits = sorted((f for f in fits if f.regression.scale > _LEAST_SCALE), key=lambda f: f.aic)
    chosen = next((f for f in fits if params.distribution in ("best", f.distribution)), None)
    if chosen is None:
        raise InputError(
            f"There are too few different times of events for a {params.distribution} model.",
            "Choose the exponential distribution, or select more patients.",
        )

    fit, labels = chosen.regression, term_labels(rows, design)
    known = (fit.used & ~fit.separating)[1:]
    estimate, error = np.where(known, [fit.estimate[1:], fit.std_error[1:]], np.nan)
    error[error == 0] = np.nan
    names, reference = [term.name for term in design.terms], Reference.of(follow_up.clusters)
    table = _TIME_RATIO.table(names, estimate, error, reference=reference)
    drawn = table[fit.used[1:] & np.array([not term.knots for term in design.terms], bool)]
    stepped = _TIME_RATIO.per_step(drawn, labels, design)
    covariance = fit.covariance[1:, 1:]
    curves = spline_curves(
        design,
        rows,
        estimate,
        covariance,
        "Time ratio",
        test=lambda bends: reference.test(wald_test(estimate, covariance, bends)),
        multiplier=reference.multiplier,
    )
    model = {"patients": follow_up.patient_count(), "events": event.sum()}
    model |= {"distribution": chosen.distribution, **fit.test.fields()}
    model["intercept"] = math.nan if fit.separating[0] else fit.estimate[0]
    tables = {"coefficients": table[fit.used[1:]].reset_index(drop=True)} if design.terms else {}
    return Result(
        summary=_summary(follow_up, chosen, fits) + late_warning(rows, design) * (not params.entry),
        tables=tables
        | {"distributions": _comparison(fits), "model": pd.DataFrame([model])}
        | curves.tables,
        columns={
            **COMMON_COLUMNS,
            **_TIME_RATIO.columns,
            "term": Column("Term", kind="category", levels=labels),
            "distribution": Column("Distribution", levels=_NAMES),
            "parameters": Column("Parameters"),
            "log_likelihood": Column("Log likelihood", decimals=2),
            "aic": Column("AIC", decimals=1),
            "aic_gap": Column("AIC above the best", decimals=1),
            "scale": Column("Scale"),
            "log_scale_error": Column("Standard error of log scale"),
            "intercept": Column("Intercept, in log time"),
        },
        figures=[
            _overlay(observed, follow_up, fits),
            *([_TIME_RATIO.forest(*stepped)] if len(drawn) else []),
            *curves.figures,
            _residuals(follow_up, chosen),
        ],
        notes=[*follow_up.notes, *design.notes, *_notes(follow_up, design, chosen)],
        artefacts={"steps": design.steps},
    )


def _without_zeros(follow_up: FollowUp) -> FollowUp:
    """A time of 0 has no logarithm. Censored, it says nothing; an event was too early to time."""
    time, event, column = follow_up.time, follow_up.event, follow_up.time_column
    if not time.any():
        raise InputError(f"“{column.label}” is 0 in every row.", "Choose another time column.")
    if early := (event & (time == 0)).sum():
        step = 1.0 if (time % 1 == 0).all() else time[time > 0].min()
        note = (
            f"{count_of(early, 'event')} at time 0 came before the clock’s first step, and "
            f"{'is' if early == 1 else 'are'} placed halfway through it, at "
            f"{with_unit(format_number(step / 2), column)}."
        )
        time = np.where(event & (time == 0), step / 2, time)
        follow_up = replace(follow_up, time=time, notes=(*follow_up.notes, note))
    return follow_up.without([("follow-up ended at time 0 with no event", time == 0)])


def _comparison(fits: Sequence[AcceleratedFit]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "distribution": fit.distribution,
            "aic": fit.aic,
            "aic_gap": fit.aic - fits[0].aic,
            "log_likelihood": fit.log_likelihood,
            "parameters": fit.parameters,
            "scale": fit.regression.scale,
            "log_scale_error": fit.regression.log_scale_error or math.nan,
        }
        for fit in fits
    )


def _overlay(observed: FollowUp, follow_up: FollowUp, fits: Sequence[AcceleratedFit]) -> Figure:
    arm = Arm.of("Kaplan–Meier", observed, np.ones(len(observed.time), bool))
    curves, counts = survival_panels([arm], observed.axis)
    times = np.linspace(0, 1, 100) ** 2 * observed.time.max()
    lines = [
        Line(
            observed.axis.drawn(times),
            fit.mean_survival(times)
            if follow_up.entry is None
            else fit.observed_survival(times, follow_up.entry, follow_up.time),
            name=f"{_NAMES[fit.distribution]}, AIC {fit.aic:.1f}",
            series=1 + list(ERRORS).index(fit.distribution),
        )
        for fit in fits
    ]
    counts = replace(counts, y=replace(counts.y, ticks={0.0: "All patients"}))
    return Figure(
        "fit", "Fitted survival", [replace(curves, marks=[*curves.marks, *lines]), counts]
    )


def _residuals(follow_up: FollowUp, fit: AcceleratedFit) -> Figure:
    """Under a model that fits, they are censored draws from an exponential distribution."""
    residuals, event = fit.residuals(follow_up.time), follow_up.event
    entry = None
    if follow_up.entry is not None:
        entry = np.minimum(fit.residuals(follow_up.entry), np.nextafter(residuals, -1))
    curve = kaplan_meier(residuals, event, entry=entry)
    hazard, own = cumulative_hazard(curve), curve.events > 0
    at_events = hazard[0, np.searchsorted(curve.time, residuals[event])]
    diagonal = [0, residuals[event].max()]
    marks = [
        Band(curve.time[own], hazard[1, own], hazard[2, own], steps=True),
        Line(diagonal, diagonal, style="dashed", series=None),
        Points(residuals[event], at_events, follow_up.rows.cases[event].tolist()),
    ]
    title = f"{_NAMES[fit.distribution]}: a good fit follows the line"
    panel = Panel(Axis("Cox–Snell residual"), Axis("Its cumulative hazard"), marks, title)
    return Figure("residuals", "Residuals", [panel])


def _summary(follow_up: FollowUp, chosen: AcceleratedFit, fits: Sequence[AcceleratedFit]) -> str:
    test, gap = chosen.regression.test, chosen.aic - fits[0].aic
    kind = "likelihood-ratio" if follow_up.clusters is None else "robust Wald"
    found = "" if math.isnan(test.p) else f"; {kind} test {format_p(test.p)}"
    if gap or len(fits) == 1:
        rank = f" Its AIC is {gap:.1f} above the best." * bool(gap)
    elif (lead := fits[1].aic - chosen.aic) < 2:
        rank = f" Its AIC is the lowest, but by only {lead:.1f}, so the data hardly choose."
    else:
        rank = f" Its AIC is the lowest, by {lead:.1f}."
    return f"{_NAMES[chosen.distribution]} model of {follow_up.size}{found}.{rank}"


def _notes(follow_up: FollowUp, design: Design, chosen: AcceleratedFit) -> Iterator[str]:
    fit = chosen.regression
    yield from term_notes(design, fit.constant, fit.collinear)
    if fit.separating[1:].any():
        yield (
            f"Not estimated: {design.named(fit.separating[1:])}. No finite time ratio fits, as "
            "when one group has no events. Cox regression gives such a term Firth’s estimate."
        )
    yield from few_events(follow_up.event.sum(), fit.used[1:].sum())
    if follow_up.clusters is not None:
        few = few_clusters(follow_up.patients)
        yield f"Standard errors are robust, with each patient’s rows as one cluster.{few}"
    if follow_up.entry is None:
        yield from late_predictors(follow_up.rows, design)
    if design.terms:
        yield (
            "A time ratio multiplies the time to the event, so one above 1 means longer survival. "
            "Each fitted curve is an average over the patients."
        )


ANALYSIS = Analysis(
    title="Parametric survival",
    summary="Weibull and other accelerated failure time models, with time ratios",
    params=Params,
    run=run,
    knows_patients=True,
)
