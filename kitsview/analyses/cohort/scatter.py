"""One column against another, a point per patient, with their correlation."""

import math
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Analysis, BaseParams, ColumnChoice
from kitsview.analyses.groups import By, Cut, group_rows
from kitsview.analyses.row_order import are_first
from kitsview.analyses.rows import chosen_rows, patient_numbers
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of, format_p
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Figure, Panel, Points
from kitsview.core.result import Result
from kitsview.stats.correlation import Correlation, pearson, spearman

_METHODS = {"pearson": "Pearson’s r", "spearman": "Spearman’s rho"}


class Params(BaseParams):
    x: Annotated[str, ColumnChoice(("number",), default="x", or_first=True)] = Field(
        title="X axis", description="A column of numbers, along the bottom."
    )
    y: Annotated[str, ColumnChoice(("number",), default="y", or_first=True)] = Field(
        title="Y axis", description="A column of numbers, up the side."
    )
    by: By = None
    cut: Cut = None
    log_x: bool = Field(default=False, title="Log x", description="Use a logarithmic x axis.")
    log_y: bool = Field(default=False, title="Log y", description="Use a logarithmic y axis.")


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    rows = chosen_rows(cohort, params, context).complete()
    logged = [name for name, log in [(params.x, params.log_x), (params.y, params.log_y)] if log]
    rows = rows.without(
        [
            (f"“{rows.columns[name].label}”, on a log axis, is 0 or less", rows.numbers(name) <= 0)
            for name in logged
        ]
    )
    grouping = group_rows(rows, params.by, params.cut)
    x, y, cases = rows.numbers(params.x), rows.numbers(params.y), rows.cases
    first = np.flatnonzero(are_first(cohort, cases, patient_numbers(cohort, cases)))
    drawn = np.log(x) if params.log_x else x, np.log(y) if params.log_y else y
    linear, ranked = pearson(drawn[0][first], drawn[1][first]), spearman(x[first], y[first])

    points = pd.DataFrame({"case": cases, "x": x, "y": y})
    notes = [*rows.notes, *grouping.notes]
    if len(first) < len(rows):
        notes.append(f"All {len(rows):,} rows are drawn, and each patient’s first is correlated.")
    if params.by:
        points["group"] = np.array([group.level for group in grouping.groups])[grouping.positions]
        notes.append("The correlations are over all groups together.")
    if logged:
        notes.append("Pearson’s r is of the values as drawn: their logarithms, on a log axis.")
    marks = [
        Points(
            x[group.members],
            y[group.members],
            cases[group.members].tolist(),
            name=group.name if params.by else "",
            series=series,
        )
        for series, group in enumerate(grouping.groups)
    ]
    across, up = rows.columns[params.x], rows.columns[params.y]
    axes = Axis(across.title, log=params.log_x), Axis(up.title, log=params.log_y)
    title = f"“{up.label}” against “{across.label}”"
    panel = Panel(*axes, marks, legend=grouping.label if params.by else "")
    return Result(
        summary=f"{title} in {count_of(len(first), 'patient')}. {_finding(linear, ranked)}",
        tables={
            "correlations": pd.DataFrame(
                {"method": method, "patients": len(first), **vars(correlation)}
                for method, correlation in zip(_METHODS, (linear, ranked), strict=True)
            ),
            "points": points,
        },
        columns={
            **COMMON_COLUMNS,
            "method": Column("Method", levels=_METHODS),
            "estimate": Column("Correlation", decimals=3),
            "x": across,
            "y": up,
            "group": grouping.column,
        },
        figures=[Figure("scatter", title, [panel])],
        notes=notes,
    )


def _finding(linear: Correlation, ranked: Correlation) -> str:
    if math.isnan(linear.estimate):
        return "There is no correlation to give: that needs three patients, and both to vary."
    return (
        f"Pearson’s r is {linear.estimate:z.2f} ({format_p(linear.p)}) "
        f"and Spearman’s rho {ranked.estimate:z.2f} ({format_p(ranked.p)})."
    )


ANALYSIS = Analysis(
    title="Scatter plot",
    summary="One column against another, with their correlation. A point opens its patient",
    params=Params,
    run=run,
    knows_patients=True,
    preset=lambda demo: {"x": "radiographic_size", "y": "pathologic_size", "by": "gender"},
)
