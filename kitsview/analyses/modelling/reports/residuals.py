"""Predicted numbers against observed ones, and what their residuals show."""

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.calibration import curve_marks
from kitsview.analyses.modelling.reports.shown import Section, Shown, banded, diagonal
from kitsview.analyses.wording import with_unit
from kitsview.core.columns import Column
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points, Rule
from kitsview.stats.evaluation import residuals
from kitsview.stats.evaluation.calibration import cap_of, on_record, window_means, window_share
from kitsview.stats.evaluation.resampling import patient_count

_CHECKS = {
    "curvature": ("Curvature", "The residuals curve, so the model misses part of the relation."),
    "spread": (
        "Changing spread",
        "The size of the errors changes with the prediction, so one RMSE, or one width of "
        "interval, does not suit every patient.",
    ),
    "normality": ("Not normal", "The residuals are not normal. No interval here assumes so."),
}


def residual_section(shown: Shown) -> Section:
    held_out, column = shown.held_out, shown.outcome.column
    values, predicted, cap = held_out.target.values, on_record(held_out)[0], cap_of(held_out)
    ends = min(values.min(), predicted.min()), max(values.max(), predicted.max())
    observed = Panel(
        Axis(shown.outcome.label),
        Axis(f"Observed {column.title}"),
        [
            diagonal(*ends),
            *_patients(shown, predicted, values),
            *curve_marks(shown, held_out, "Calibration, with 95% band", 2),
        ],
    )
    tests = residuals.residual_tests(held_out)
    notes = [_CHECKS[key][1] for key, test in tests.items() if test.p < 0.01]
    if np.isfinite(cap):
        notes.insert(
            0,
            f"A prediction above {with_unit(f'{cap:g}', column)} counts as {cap:g}, so the errors "
            "are those of the value as it would be recorded. The residual tests use the rows that "
            "are predicted well below it.",
        )
    levels = {key: label for key, (label, _) in _CHECKS.items()}
    return Section(
        {"residuals": pd.DataFrame([{"test": key, **t.fields()} for key, t in tests.items()])},
        [
            Figure(
                "observed",
                f"Observed against predicted: {shown.title}{shown.first_repeat}",
                [observed],
            ),
            Figure(
                "residuals",
                f"Residuals, observed less predicted: {shown.title}{shown.first_repeat}",
                _diagnostics(shown, predicted),
                2,
            ),
        ],
        notes,
        {"test": Column("Test for", kind="category", levels=levels)},
    )


def _patients(shown: Shown, x: np.ndarray, y: np.ndarray) -> list[Mark]:
    cap = cap_of(shown.held_out)
    capped = shown.held_out.target.values >= cap
    marks: list[Mark] = [Points(x[~capped], y[~capped], shown.cases[~capped].tolist())]
    if capped.any():
        cases = shown.cases[capped].tolist()
        marks.append(Points(x[capped], y[capped], cases, name=f"{cap:g} or more", series=1))
    return marks


def _diagnostics(shown: Shown, predicted: np.ndarray) -> list[Panel]:
    held_out, values = shown.held_out, shown.held_out.target.values
    axis = Axis(Column("Residual", shown.outcome.column.unit).title)
    support = window_share(len(values)) * patient_count(held_out)
    trend = shown.interval(residuals.residual_curve, "any", support)
    by_prediction = [
        Rule(y=0, series=None),
        *_patients(shown, predicted, values - predicted),
        *banded(window_means(held_out), trend, series=2),
    ]
    raw, exact = values - shown.scores, values < cap_of(held_out)
    x, y = residuals.normal_scores(raw, exact)[exact], raw[exact]
    normal: list[Mark] = [Points(x, y, shown.cases[exact].tolist())]
    if len(x) > 2:
        ends = np.array([x.min(), x.max()])
        normal.append(
            Line(ends, np.polyval(np.polyfit(x, y, 1), ends), style="dashed", series=None)
        )
    return [
        Panel(Axis(shown.outcome.label), axis, by_prediction, "By prediction"),
        Panel(Axis("Normal quantile"), axis, normal, "Against a normal distribution"),
    ]
