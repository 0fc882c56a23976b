"""Linear regression: by least squares, or as a tobit model where some values are only bounds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, BaseParams, ColumnChoice
from kitsview.analyses.curves import spline_curves
from kitsview.analyses.modelling.outcomes import number_outcome
from kitsview.analyses.modelling.reports.performance import forest
from kitsview.analyses.predict._regression import (
    Regression,
    RegressionParams,
    bounds,
    outcome_rows,
    read_regression,
)
from kitsview.analyses.predict._residuals import Residuals
from kitsview.analyses.wording import with_unit, without_interval
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.kits_record import NOT_RELEASED
from kitsview.cohort.tables.special_values import NOTE_SUFFIX
from kitsview.core.columns import Column, count_of, format_p
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Figure, Panel, Points
from kitsview.core.result import Result
from kitsview.stats.censored_regression import fit_censored
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import Reference
from kitsview.stats.fitting import Fit, wald_test
from kitsview.stats.least_squares import FTest, f_test, fit_least_squares

_METHODS = {"least-squares": "Least squares", "tobit": "Tobit"}


class _Outcome(BaseParams):
    outcome: Annotated[str, ColumnChoice(("number",), default="numeric_outcome")] = Field(
        title="Outcome", description="The column of numbers to explain."
    )
    cap: float | None = Field(
        default=None,
        title="Cap",
        description="The outcome is recorded only up to this, which makes the model a tobit. "
        "Values such as “>=90” need no cap.",
    )


class Params(RegressionParams, _Outcome):
    method: Annotated[Literal["auto", "least-squares"], Advanced()] = Field(
        default="auto",
        title="Method",
        description="Least squares takes a value such as “>=90” as exactly 90, which biases it.",
    )


@dataclass(frozen=True)
class _Fitted:
    method: str
    fit: Fit
    estimate: np.ndarray
    """NaN where there is none."""
    df: int | None
    """Of Student's t, if that applies."""
    residuals: Residuals
    measures: dict[str, float]
    finding: str
    notes: list[str]
    clusters: np.ndarray | None

    def test(self, own: list[int]) -> ChiSquareTest:
        wald = wald_test(self.estimate[1:], self.fit.covariance[1:, 1:], own)
        if self.df is None:
            return Reference.of(self.clusters).test(wald)
        return f_test(wald, self.df, self.clusters)

    def p(self, z: float) -> float:
        return Reference.of(self.clusters).p(z) if self.df is None else FTest(z**2, 1, self.df).p

    @property
    def multiplier(self) -> float:
        from scipy.special import stdtrit

        if self.df is None:
            return Reference.of(self.clusters).multiplier
        return float(stdtrit(self.df, 0.975))


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    if params.cap is not None and params.method == "least-squares":
        raise InputError("Least squares cannot allow for a cap.", "Drop the cap, or the method.")
    rows = outcome_rows(cohort, params.outcome, context)
    if (column := rows.columns[params.outcome]).kind != "number":
        raise InputError(f"“{column.label}” does not hold numbers.", "Use logistic for classes.")
    outcome, _ = number_outcome(cohort, rows, params.outcome, params.cap)
    data = read_regression(cohort, params, replace(outcome, cap=None), context)
    values, sides = data.values, bounds(cohort, params.outcome)[data.places]
    if params.cap is not None:
        values, sides = np.minimum(values, params.cap), np.where(values >= params.cap, 1, sides)
    if params.method == "auto" and sides.any():
        own = _tobit(data, column, values, sides, context)
    else:
        own = _least_squares(data, column, sides)

    coefficients, fit = _coefficients(data, own), own.fit
    change = Column(f"Change in {column.label}", column.unit).title
    curves = spline_curves(
        data.design,
        data.rows,
        own.estimate[1:],
        fit.covariance[1:, 1:],
        change,
        ratio=False,
        test=own.test,
        multiplier=own.multiplier,
    )
    plotted = data.plotted(coefficients)
    names, ranges = plotted["term"].map(data.labels), plotted[["estimate", "lower", "upper"]]
    panel = _forest(names.tolist(), ranges.to_numpy(), change)
    size = {"patients": data.patients.max() + 1, "rows": len(values), "method": own.method}
    residuals = own.residuals
    return Result(
        summary=f"{_METHODS[own.method]} regression of “{column.label}” in {data.size}. "
        f"{own.finding}{_hidden_bounds(cohort, data, params.outcome)}{data.doubt}",
        tables={
            "coefficients": coefficients,
            "model": pd.DataFrame([size | own.measures | fit.test.fields()]),
            **data.joint_tests(own.test),
            **curves.tables,
            "residuals": pd.DataFrame(
                {
                    "case": residuals.cases,
                    "observed": values,
                    **({"bound": sides} if sides.any() else {}),
                    "fitted": fit.fitted,
                    "residual": values - fit.fitted,
                    "standardised": residuals.standardised,
                    "cooks_distance": residuals.cooks_distance,
                }
            ),
        },
        columns={**data.columns, **_columns(column, "Chi-square" if own.df is None else "F")},
        figures=[
            *[Figure("forest", "Coefficients", [panel])] * bool(len(plotted)),
            *curves.figures,
            *residuals.figures,
        ],
        notes=[*data.notes, *own.notes, *data.cautions(fit)],
    )


def _least_squares(data: Regression, column: Column, sides: np.ndarray) -> _Fitted:
    values = data.values
    fit = fit_least_squares(values, data.design.matrix, data.clusters)
    _require_error(fit.scale, values, column)
    r_squared = 1 - fit.residuals.var() / values.var()
    measures = {
        "r_squared": r_squared,
        "adjusted_r_squared": 1 - fit.scale**2 / values.var(ddof=1),
        "scale": fit.scale,
        "mae": np.abs(fit.residuals).mean(),
    }
    notes = []
    if data.clusters is None:
        measures["left_out_rmse"] = np.sqrt(np.nanmean(fit.left_out**2))
        if fit.spread_test.p < 0.05:
            notes.append(
                f"The spread of the residuals is not constant (Breusch–Pagan, "
                f"{format_p(fit.spread_test.p)}), so the intervals may mislead. A logarithm of the "
                "outcome often helps."
            )
    finding = f"The terms account for {r_squared:.0%} of its variance{_overall(fit)}."
    if sides.any():
        finding += (
            f" It takes {count_of(int(np.abs(sides).sum()), 'bound')} as exact, which biases it."
        )
    residuals = Residuals(
        column, data.rows.cases, values, fit.fitted, 0 * sides, fit.standardised, fit.cooks_distance
    )
    estimate = np.where(fit.used, fit.estimate, np.nan)
    return _Fitted(
        "least-squares", fit, estimate, fit.df, residuals, measures, finding, notes, data.clusters
    )


def _tobit(
    data: Regression, column: Column, values: np.ndarray, sides: np.ndarray, context: Context
) -> _Fitted:
    exact, matrix = sides == 0, data.design.matrix
    if exact.sum() < matrix.shape[1] + 2:
        raise InputError(
            f"Only {count_of(exact.sum(), 'value')} of “{column.label}” are more than a bound.",
            "Name fewer predictors, or raise the cap.",
        )
    fit = fit_censored(
        values, exact, matrix, below=sides < 0, clusters=data.clusters, progress=context.report
    )
    _require_error(fit.scale, values, column)
    notes = [
        "The tobit model describes the value that would have been seen without a bound. It leans "
        "on normal errors of constant spread more than least squares does."
    ]
    if fit.separating[1:].any():
        notes.append(
            f"Not estimated: {data.design.named(fit.separating[1:])}. No finite value fits, as "
            "when every value in a group is a bound. The other estimates allow for this."
        )
    finding = f"It allows for {' and '.join(_bound_words(values, sides, column))}{_overall(fit)}."
    standardised = (values - fit.fitted) / fit.scale
    residuals = Residuals(
        column, data.rows.cases, values, fit.fitted, sides, standardised, fit.cooks_distance
    )
    estimate = np.where(fit.used & ~fit.separating, fit.estimate, np.nan)
    measures = {"censored": int(np.abs(sides).sum()), "scale": fit.scale}
    return _Fitted("tobit", fit, estimate, None, residuals, measures, finding, notes, data.clusters)


def _require_error(scale: float, values: np.ndarray, column: Column) -> None:
    if scale < 1e-7 * values.std():
        raise InputError(
            f"The predictors give “{column.label}” exactly, so nothing is left to estimate.",
            "Remove those that it was calculated from.",
        )


def _overall(fit: Fit) -> str:
    return "" if np.isnan(fit.test.p) else f" (all terms together, {format_p(fit.test.p)})"


def _bound_words(values: np.ndarray, sides: np.ndarray, column: Column) -> Iterator[str]:
    for side, words in ((1, "at least"), (-1, "at most")):
        if len(own := side * values[sides == side]):
            limit = with_unit(f"{side * own.min():g}", column)
            yield f"{count_of(len(own), 'value')} known only to be {words} {limit}"


def _hidden_bounds(cohort: Cohort, data: Regression, name: str) -> str:
    """Sentences on bounds within the outcome's formula, which no model can allow for."""
    derived = cohort.additions.derived if cohort.additions else ()
    sources = [own for each in derived if each.name == name for own in each.inputs]
    text = ""
    if count := np.any([bounds(cohort, own)[data.places] for own in sources], axis=0).sum():
        text += (
            f" In {count_of(count, 'row')} it was calculated from a bound, such as “>=90”, as if "
            "that were exact; a tobit model of the recorded column avoids that."
        )
    remarks = cohort.record.filter([own + NOTE_SUFFIX for own in sources])
    if count := remarks.isin([NOT_RELEASED]).any(axis=1).sum():
        text += (
            f" It cannot be calculated for {count_of(count, 'patient')} whose value the release "
            "withholds, mostly for being 90 or more, so the fit lacks the best kidneys."
        )
    return text


def _forest(names: list[str], ranges: np.ndarray, axis: str) -> Panel:
    """An estimate without an interval is a bare point."""
    panel = forest(names, ranges, axis, 0, "not estimated")
    bare = np.flatnonzero(np.isfinite(ranges[:, 0]) & ~np.isfinite(ranges).all(axis=1))
    if not bare.size:
        return panel
    texts = {float(-row): without_interval(ranges[row, 0]) for row in bare}
    points = Points(ranges[bare, 0], -bare.astype(float))
    return replace(panel, marks=[*panel.marks, points], margin={**panel.margin, **texts})


def _coefficients(data: Regression, own: _Fitted) -> pd.DataFrame:
    estimate = own.estimate
    std_error = np.where(np.isnan(estimate), np.nan, own.fit.std_error)
    scores = estimate / std_error
    table = pd.DataFrame(
        {
            "term": data.names,
            "estimate": estimate,
            "lower": estimate - own.multiplier * std_error,
            "upper": estimate + own.multiplier * std_error,
            "p": [own.p(z) for z in scores],
            "std_error": std_error,
        }
    )
    return table[own.fit.used].reset_index(drop=True)


def _columns(outcome: Column, statistic: str) -> dict[str, Column]:
    unit = outcome.unit
    return {
        "estimate": Column("Estimate", unit),
        "lower": Column("Lower 95%"),
        "upper": Column("Upper 95%"),
        "std_error": Column("Standard error"),
        "statistic": Column(statistic, decimals=2),
        "method": Column("Method", levels=_METHODS),
        "censored": Column("Bounds"),
        "r_squared": Column("R²", decimals=3),
        "adjusted_r_squared": Column("Adjusted R²", decimals=3),
        "scale": Column("Residual SD", unit),
        "mae": Column("Mean absolute residual", unit),
        "left_out_rmse": Column("Leave-one-out RMSE", unit),
        "observed": Column("Observed", unit),
        "bound": Column("Recorded as", levels={"0": "Exact", "1": "At least", "-1": "At most"}),
        "fitted": Column("Fitted", unit),
        "residual": Column("Residual", unit),
        "standardised": Column("Standardised residual", decimals=2),
        "cooks_distance": Column("Cook’s distance", decimals=3),
    }


ANALYSIS = Analysis(
    title="Linear regression",
    summary="Slopes for a number, with residual plots; a tobit model if it is capped",
    params=Params,
    run=run,
    knows_patients=True,
    preset=lambda demo: {"predictors": ["last_preop_egfr", "surgical_procedure"]},
)
