"""Two measurements of one thing: Bland–Altman, intraclass correlation, and volume to diameter."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.cohort._units import Comparison, comparison, unit_of
from kitsview.analyses.contract import Advanced, Analysis, BaseParams, ColumnChoice
from kitsview.analyses.rows import Rows, chosen_rows
from kitsview.analyses.usual_columns import record_columns
from kitsview.analyses.wording import COMMON_COLUMNS, with_unit
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of, format_number, format_p
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.figures import Axis, Band, Figure, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.core.units import LENGTHS_MM
from kitsview.stats.collinearity import is_constant
from kitsview.stats.correlation import pearson
from kitsview.stats.method_agreement import Estimate, bland_altman, intraclass, least_squares

_FEWEST, _MOST_TRIED = 3, 40
_UNIT_HELP = "Such as mm, cm or mL, in place of the data dictionary’s."


class Params(BaseParams):
    x: Annotated[str | None, ColumnChoice(("number",), default="x")] = Field(
        default=None,
        title="Reference",
        description="The measurement to compare with. Results take its unit.",
    )
    y: Annotated[str | None, ColumnChoice(("number",), default="y")] = Field(
        default=None,
        title="Compared",
        description="Another measurement of the same thing, or a volume.",
    )
    x_unit: Annotated[str | None, Advanced()] = Field(
        default=None, title="Reference’s unit", description=_UNIT_HELP
    )
    y_unit: Annotated[str | None, Advanced()] = Field(
        default=None, title="Compared’s unit", description=_UNIT_HELP
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    rows, compared = _usable_rows(cohort, params, context)
    x, y = compared.convert(*map(rows.numbers, rows.columns))
    mean, difference = (x + y) / 2, y - x
    # What converting the units rounded off is no disagreement.
    difference = np.where(np.abs(difference) <= 1e-12 * np.abs(mean), 0.0, difference)
    bias, lower, upper = bland_altman(difference)
    trend = least_squares(mean, difference).slope
    absolute, consistency = intraclass(x, y)
    across, up = compared.columns
    unit = Column("", across.unit)
    found = {
        "bias": ("Bias", bias),
        "lower_limit": ("Lower limit of agreement", lower),
        "upper_limit": ("Upper limit of agreement", upper),
        "proportional_bias": ("Slope of difference on mean", trend),
        "icc_absolute": ("ICC, absolute agreement", absolute),
        "icc_consistency": ("ICC, consistency", consistency),
        "pearson": ("Pearson’s r", Estimate(**vars(pearson(x, y)))),
    }
    names = {key: name for key, (name, _) in found.items()}
    names |= {key: replace(unit, label=names[key]).title for key in list(found)[:3]}
    tables = {
        "agreement": pd.DataFrame(
            {"measure": key, **vars(estimate)} for key, (_, estimate) in found.items()
        )
    }
    points = pd.DataFrame(
        {"case": rows.cases, "x": x, "y": y, "mean": mean, "difference": difference}
    ).assign(outside=(difference < lower.estimate) | (difference > upper.estimate))
    columns = {
        **COMMON_COLUMNS,
        "measure": Column("Measure", levels=names),
        "estimate": Column("Estimate", decimals=3),
        "x": across,
        "y": up,
        "mean": replace(unit, label="Mean of the two"),
        "difference": replace(unit, label="Difference"),
        "outside": Column("Outside the limits"),
        "exponent": Column("Exponent", decimals=3),
        "r_squared": Column("R²", decimals=3),
    }
    ends = np.array([min(x.min(), y.min()), max(x.max(), y.max())])
    identity = [Line(ends, ends, style="dashed", name="Equal", series=None)]
    cases = rows.cases.tolist()
    panel = _bland_altman(points, (bias, lower, upper), columns["mean"], columns["difference"])
    figures = [
        Figure(
            "bland-altman",
            f"Bland–Altman: “{up.label}” minus “{across.label}”",
            [panel],
        ),
        Figure(
            "identity",
            "One against the other",
            [Panel(Axis(across.title), Axis(up.title), [*identity, Points(x, y, cases)])],
        ),
    ]
    size = with_unit(_rounded(bias).lstrip("-"), unit)
    side = "below" if bias.estimate < 0 else "above"
    summary = (
        f"In {count_of(len(rows), 'patient')}, “{up.label}” is on average {size} {side} "
        f"“{across.label}”. The 95% limits of agreement run from "
        f"{_rounded(lower)} to {with_unit(_rounded(upper), unit)}."
    )
    if not math.isnan(absolute.estimate):
        summary += f" The ICC of absolute agreement is {absolute.estimate:z.2f}."
    if compared.has_volume:
        tables["scaling"], figure = _scaling(rows)
        figures.append(figure)
        summary += f" Volume goes as diameter to the power {tables['scaling'].exponent[0]:z.2f}."
    notes = [*rows.notes, *compared.notes]
    if trend.p < 0.05:
        notes.append(
            f"The difference {'rises' if trend.estimate > 0 else 'falls'} with the size of the "
            f"measurement ({format_p(trend.p)}), so one bias and one pair of limits fit it poorly."
        )
    summary += " Agreement does not show that either is right."
    return Result(summary, {**tables, "points": points}, columns, figures, notes)


def _usable_rows(cohort: Cohort, params: Params, context: Context) -> tuple[Rows, Comparison]:
    rows, x, y = chosen_rows(cohort, params, context), params.x, params.y
    if x is None or y is None:
        x, y = _closest_pair(record_columns(cohort, context), rows, x, y)
        rows = chosen_rows(cohort, params.model_copy(update={"x": x, "y": y}), context)
        note = "These columns were picked for agreeing best. Choose two that measure one thing."
        rows = replace(rows, notes=(note, *rows.notes))
    if x == y:
        cause = f"“{rows.columns[x].label}” is on both sides."
        raise InputError(cause, "Choose two different columns.")
    given = {x: params.x_unit, y: params.y_unit}
    columns = {
        name: replace(rows.columns[name], unit=unit_of(name, rows.columns[name], unit))
        for name, unit in given.items()
    }
    compared = comparison(*columns.values())
    rows = replace(rows, columns=columns).complete()
    if compared.has_volume:
        rows = rows.without(
            [(f"“{c.label}” is 0 or less", rows.numbers(name) <= 0) for name, c in columns.items()]
        )
    if len(rows) < _FEWEST:
        both = " and ".join(f"“{column.label}”" for column in columns.values())
        cause = f"{both} are both known in only {count_of(len(rows), 'row')}."
        raise InputError(cause, f"Agreement needs at least {_FEWEST}.")
    for name, column in columns.items():
        if is_constant(rows.numbers(name)):
            raise InputError(f"“{column.label}” is constant.", "Choose a column that varies.")
    return rows, compared


def _closest_pair(record: Rows, chosen: Rows, x: str | None, y: str | None) -> tuple[str, str]:
    """Fills in what the user left out, by Lin's concordance among columns that can be compared."""
    varied = [n for n, c in record.columns.items() if c.kind == "number"]
    varied = [name for name in varied if record.table[name].nunique() > 2][:_MOST_TRIED]
    sources = dict.fromkeys(varied, record) | dict.fromkeys(chosen.columns, chosen)
    values = {name: rows.numbers(name) for name, rows in sources.items()}
    columns = {n: replace(r.columns[n], unit=unit_of(n, r.columns[n])) for n, r in sources.items()}
    scores = {}
    for pair in permutations(sources, 2):
        if x in (None, pair[0]) and y in (None, pair[1]):
            with suppress(InputError), np.errstate(all="ignore"):
                a, b = comparison(*map(columns.__getitem__, pair)).convert(
                    *map(values.__getitem__, pair)
                )
                a, b = (own[np.isfinite(a + b)] for own in (a, b))
                if len(a) >= _FEWEST and a.var() and b.var():
                    apart = a.var() + b.var() + (a.mean() - b.mean()) ** 2
                    scores[pair] = round(1 - np.mean((a - b) ** 2) / apart, 9)
    if not scores:
        raise ChoiceNeededError("Two measurements of the same thing are needed.", "y" if x else "x")
    return max(scores, key=scores.__getitem__)


def _rounded(value: Estimate) -> str:
    return format_number(float(f"{value.estimate:.3g}"))


def _bland_altman(
    points: pd.DataFrame, levels: tuple[Estimate, ...], across: Column, up: Column
) -> Panel:
    ends = np.array([points["mean"].min(), points["mean"].max()])
    marks: list[Mark] = [Rule(y=0, series=None)]
    bias, lower, upper = map(_rounded, levels)
    names = f"Bias, {bias}", f"Limits, {lower} to {upper}", ""
    for level, name, series in zip(levels, names, (1, 2, 2), strict=True):
        marks += [
            Band(ends, [level.lower] * 2, [level.upper] * 2, series=series),
            Line(ends, [level.estimate] * 2, name=name, series=series),
        ]
    mean, difference = points[["mean", "difference"]].to_numpy().T
    marks.append(Points(mean, difference, points["case"].tolist()))
    return Panel(Axis(across.title), Axis(up.title), marks)


def _scaling(rows: Rows) -> tuple[pd.DataFrame, Figure]:
    across, up = sorted(rows.columns, key=lambda n: rows.columns[n].unit not in LENGTHS_MM)
    diameter, volume = rows.numbers(across), rows.numbers(up)
    fit = least_squares(np.log(diameter), np.log(volume))
    exponent = fit.slope
    ends = np.array([diameter.min(), diameter.max()])
    cube = np.exp(np.mean(np.log(volume) - 3 * np.log(diameter))) * ends**3
    fitted = np.exp(fit.intercept + exponent.estimate * np.log(ends))
    marks = [
        Points(diameter, volume, rows.cases.tolist()),
        Line(ends, fitted, name=f"Fitted power, {exponent.estimate:z.2f}", series=1),
        Line(ends, cube, style="dashed", name="Power 3, a constant shape", series=None),
    ]
    axes = Axis(rows.columns[across].title, log=True), Axis(rows.columns[up].title, log=True)
    row = {"exponent": exponent.estimate, "lower": exponent.lower, "upper": exponent.upper}
    table = pd.DataFrame([{**row, "r_squared": fit.r_squared, "patients": len(rows)}])
    return table, Figure("scaling", "Scaling law", [Panel(*axes, marks)])


ANALYSIS = Analysis(
    title="Agreement of two measurements",
    summary="Bland–Altman limits and intraclass correlation; with a volume, the scaling law",
    params=Params,
    run=run,
    one_row_each=True,
    preset=lambda demo: {"x": "radiographic_size", "y": "pathologic_size"},
)
