"""Logistic regression: odds ratios, by Firth's method where the classes separate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, BaseParams, ColumnChoice
from kitsview.analyses.curves import spline_curves
from kitsview.analyses.modelling.outcomes import class_outcome
from kitsview.analyses.modelling.params import Positive
from kitsview.analyses.modelling.task import Outcome
from kitsview.analyses.predict._regression import (
    Regression,
    RegressionParams,
    outcome_rows,
    read_regression,
)
from kitsview.analyses.ratios import Ratio
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of, format_p, level_text
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.figures import Axis, Figure, Panel, Points
from kitsview.core.result import Result
from kitsview.stats.correlation import ranks
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import Reference
from kitsview.stats.fitting import Fit, wald_test
from kitsview.stats.jitter import evenly
from kitsview.stats.log_odds import expit
from kitsview.stats.logistic import Firth, fit_logistic

_ODDS_RATIO = Ratio("odds_ratio", "Odds ratio")
_PATIENTS_PER_TERM = 10
_MOST_PROFILED = 60
_MOST_CLASSES = 20
_METHODS = {"maximum-likelihood": "Maximum likelihood", "firth": "Firth’s penalised likelihood"}


class _Outcome(BaseParams):
    outcome: Annotated[str, ColumnChoice(default="outcome")] = Field(
        title="Outcome", description="The column that holds each patient’s class."
    )
    positive: Positive = None


class Params(RegressionParams, _Outcome):
    method: Annotated[Literal["auto", "firth"], Advanced()] = Field(
        default="auto",
        title="Method",
        description="Firth’s method always, or only where maximum likelihood has no finite answer.",
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    outcome = _outcome(cohort, params, context)
    data = read_regression(cohort, params, outcome, context)
    plain = fit_logistic(data.values == 1, data.design.matrix, data.clusters, context.report)
    firth, profiled, notes = None, None, []
    if params.method == "firth" or plain.separating.any():
        notes = list(_firth_notes(data, plain.separating[1:]))
        if data.clusters is not None:
            data = read_regression(cohort, params, outcome, context, first_rows=True)
        firth, profiled = _firth(data, context)
    fit, method = (firth.fit, "firth") if firth else (plain, "maximum-likelihood")

    reference = Reference.of(data.clusters)

    def test(own: list[int]) -> ChiSquareTest:
        terms = [position + 1 for position in own]
        if firth:
            return firth.test(terms)
        return reference.test(wald_test(fit.estimate, fit.covariance, terms))

    positive = data.values == 1
    estimate = np.where(fit.used, fit.estimate, np.nan)
    coefficients = _ODDS_RATIO.table(
        data.names, estimate, fit.std_error, profiled, reference=reference
    )
    spreads = [
        np.std(t.values, ddof=1) if _is_slope(data, t.name) else np.nan for t in data.design.terms
    ]
    with np.errstate(over="ignore"):
        coefficients["odds_ratio_per_sd"] = np.exp(estimate * [np.nan, *spreads])
    coefficients = coefficients[fit.used].reset_index(drop=True)
    curves = spline_curves(
        data.design,
        data.rows,
        estimate[1:],
        fit.covariance[1:, 1:],
        "Odds ratio",
        test=test,
        multiplier=reference.multiplier,
    )
    plotted, auc = data.plotted(coefficients), _auc(fit.fitted, positive)
    forest = _ODDS_RATIO.forest(*_ODDS_RATIO.per_step(plotted, data.labels, data.design))
    forest = replace(forest, title="Odds ratios, by Firth’s method") if firth else forest
    model = {
        "patients": data.patients.max() + 1,
        "rows": len(positive),
        "positives": positive.sum(),
        "method": method,
        "auc": auc,
    }
    negative_name, positive_name = outcome.column.levels.values()
    how = " by Firth’s method" * bool(firth)
    how += ", as the classes separate," * bool(plain.separating.any())
    overall = "" if np.isnan(fit.test.p) else f" All terms together: {format_p(fit.test.p)}."
    return Result(
        summary=f"Logistic regression{how} of “{outcome.column.label}” in {data.size}: "
        f"{positive.sum():,} “{positive_name}” against {(~positive).sum():,} “{negative_name}”."
        f"{overall}{data.doubt}",
        tables={
            "coefficients": coefficients,
            "model": pd.DataFrame([model | fit.test.fields()]),
            **data.joint_tests(test),
            **curves.tables,
        },
        columns={
            **data.columns,
            **_ODDS_RATIO.columns,
            "odds_ratio_per_sd": Column("Odds ratio per SD"),
            "positives": Column("Positive"),
            "method": Column("Method", levels=_METHODS),
            "auc": Column("Apparent AUC", decimals=3),
        },
        figures=[*[forest] * bool(len(plotted)), *curves.figures, _fitted(data, fit, outcome)],
        notes=[*data.notes, *notes, *_cautions(data, fit), *data.cautions(fit)],
        artefacts={"steps": data.design.steps},
    )


def _outcome(cohort: Cohort, params: Params, context: Context) -> Outcome:
    rows = outcome_rows(cohort, params.outcome, context)
    label, levels = rows.columns[params.outcome].label, rows.levels(params.outcome)
    if params.positive is None and 2 < len(levels) <= _MOST_CLASSES:
        cause = f"“{label}” has {len(levels)} values, so one must be named as the positive class."
        raise ChoiceNeededError(cause, "positive", [level_text(level) for level in levels])
    return class_outcome(rows, params.outcome, params.positive)[0]


def _firth(data: Regression, context: Context) -> tuple[Firth, np.ndarray]:
    """With each term's bounds and p."""
    count = len(data.names)
    if count > _MOST_PROFILED + 1:
        raise InputError(
            f"The model needs Firth’s method, which is too slow for {count - 1:,} terms.",
            f"Keep at most {_MOST_PROFILED}, or let classify shrink them with an elastic net.",
        )
    firth, rows = Firth(data.values == 1, data.design.matrix, context.report), []
    for term in range(count):
        context.report(term / count, "Profiling the likelihood")
        rows.append([*firth.interval(term), firth.test([term]).p])
    return firth, np.array(rows)


def _is_slope(data: Regression, term: str) -> bool:
    column = data.rows.columns.get(term)
    return column is not None and column.kind == "number"


def _auc(scores: np.ndarray, positive: np.ndarray) -> float:
    place, count = ranks(scores.round(10)[:, None])[positive].mean(), positive.sum()
    return float((place - (count + 1) / 2) / (len(positive) - count))


def _fitted(data: Regression, fit: Fit, outcome: Outcome) -> Figure:
    chances = expit(fit.fitted)
    heights = data.values + 0.6 * (evenly(len(chances)) - 0.5)
    marks = [
        Points(chances[own], heights[own], list(data.rows.cases[own]), series=series)
        for series, own in enumerate([data.values == 0, data.values == 1])
    ]
    ticks = dict(zip((0.0, 1.0), outcome.column.levels.values(), strict=True))
    panel = Panel(
        Axis(f"{outcome.label}, as fitted"),
        Axis(outcome.column.label, limits=(-0.6, 1.6), ticks=ticks),
        marks,
    )
    return Figure("fitted", "Fitted probabilities", [panel])


def _firth_notes(data: Regression, separating: np.ndarray) -> Iterator[str]:
    if separating.any():
        yield (
            f"Maximum likelihood has no finite odds ratio for {data.design.named(separating)}: the "
            "classes separate, as when everyone in a group has the same outcome."
        )
    yield (
        "Every estimate is from Firth’s penalised likelihood, and intervals and p-values from its "
        "profile." + " The bands of curves are Wald’s, and rough." * bool(data.design.splines)
    )
    if data.clusters is not None:
        yield "The profile needs independent rows, so only each patient’s first was used."


def _cautions(data: Regression, fit: Fit) -> Iterator[str]:
    rarer = min(len(np.unique(data.patients[data.values == own])) for own in (0, 1))
    if rarer < _PATIENTS_PER_TERM * (terms := fit.used.sum() - 1):
        yield (
            f"With {count_of(rarer, 'patient')} in the rarer class for {count_of(terms, 'term')}, "
            f"the estimates may be unstable. About {_PATIENTS_PER_TERM} per term are advised."
        )
    yield (
        "The AUC is of the patients that the model was fitted to, so it is too hopeful. Classify "
        "gives a held-out one."
    )


ANALYSIS = Analysis(
    title="Logistic regression",
    summary="Odds ratios for a yes-or-no outcome, with a forest plot and optional curves",
    params=Params,
    run=run,
    knows_patients=True,
    preset=lambda demo: {"predictors": demo.defaults["predictors"], "splines": ["body_mass_index"]},
)
