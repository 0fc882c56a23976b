"""The fitted curve of each spline in a regression, and the test that it is a straight line."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kitsview.analyses.design import Design
from kitsview.analyses.rows import Rows
from kitsview.analyses.wording import with_unit
from kitsview.core.columns import format_p
from kitsview.core.figures import Axis, Band, Figure, Line, Panel, Points, Rule
from kitsview.stats.distributions import Z_95, ChiSquareTest
from kitsview.stats.fitting import wald_test

_WIDEST_LOG_RATIO = np.log(1e4)


@dataclass(frozen=True)
class Curves:
    """Both are empty for a model without splines."""

    tables: dict[str, pd.DataFrame]
    figures: list[Figure]


def spline_curves(
    design: Design,
    rows: Rows,
    estimate: np.ndarray,
    covariance: np.ndarray,
    label: str,
    *,
    ratio: bool = True,
    test: Callable[[list[int]], ChiSquareTest] | None = None,
    multiplier: float = Z_95,
) -> Curves:
    """Each curve is a contrast with the predictor's median, with a pointwise band.

    `estimate` and `covariance` follow the design's terms, without an intercept, and may be NaN
    where there is none. With `ratio` they are logarithms. `test` takes the positions of a spline's
    bends, and is Wald's by default.
    """
    tests, figures = [], []
    for name, own in design.splines.items():
        bend = test(own[1:]) if test else wald_test(estimate, covariance, own[1:])
        tests.append({"term": name, **bend.fields()})
        if not np.isfinite(estimate[own]).all():
            continue
        values, column = rows.numbers(name), rows.columns[name]
        median = float(np.median(values))
        x = np.union1d(np.linspace(values.min(), values.max(), 120), median)
        contrast = (design.at({name: x}) - design.at({name: median}))[:, own]
        variance = np.einsum("ij,jk,ik->i", contrast, covariance[np.ix_(own, own)], contrast)
        reach = multiplier * np.sqrt(np.maximum(variance, 0))
        curves = contrast @ estimate[own] + np.outer([0, -1, 1], reach)
        if ratio:
            curves = np.exp(np.clip(curves, -_WIDEST_LOG_RATIO, _WIDEST_LOG_RATIO))
        rug = np.full(len(values), curves.min())
        marks = [
            Band(x, curves[1], curves[2]),
            Rule(y=float(ratio), series=None),
            Line(x, curves[0]),
            Points(values, rug, list(rows.cases), "tick", series=None),
        ]
        against = with_unit(column.format(median), column)
        bent = "" if np.isnan(bend.p) else f"; non-linearity {format_p(bend.p)}"
        title = f"Against the median, {against}{bent}"
        panel = Panel(Axis(column.title), Axis(label, log=ratio), marks, title)
        figures.append(Figure(f"curve_{len(tests)}", f"Curve: {column.label}", [panel]))
    return Curves({"non_linearity": pd.DataFrame(tests)} if tests else {}, figures)
