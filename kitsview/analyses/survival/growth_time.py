"""How long a tumour would have taken to reach its size, under an assumed law of growth."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Analysis, BaseParams, Carried, ColumnChoice, Live
from kitsview.analyses.rows import chosen_rows
from kitsview.analyses.survival._sizes import (
    Size,
    SizeUnit,
    as_volumes,
    size_unit,
    sphere_diameter,
    sphere_volume,
)
from kitsview.analyses.time_to_event.visit_times import length_of
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.figures import Axis, Bars, Figure, Line, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.stats.longitudinal.growth import relative_growth, time_to_reach

Law = Literal["steady-diameter", "exponential", "logistic", "gompertz"]
_LAWS = {law: law.replace("-", " ").capitalize() for law in get_args(Law)}
_DIAMETER_GROWTH, _DOUBLING_TIME = Live(0.05, 2, log=True), Live(30, 3000, log=True)
_YEARS = "Implied time to grow (years)"


class Params(BaseParams):
    size: Annotated[str, ColumnChoice(("number",), default="volume")] = Field(
        title="Tumour size", description="Each patient’s one volume, or diameter."
    )
    law: Annotated[Law, Live()] = Field(
        default="steady-diameter", title="Assumed law", description="How tumours are taken to grow."
    )
    start_diameter: Annotated[float, Live(0.1, 3)] = Field(
        default=1.0,
        title="Starting diameter (cm)",
        description="The size from which time is counted.",
        ge=0.001,
        le=30,
    )
    diameter_growth: Annotated[float, _DIAMETER_GROWTH] = Field(
        default=0.4,
        title="Diameter growth (cm a year)",
        description="For the law of a steady diameter.",
        ge=0.001,
        le=100,
    )
    doubling_time: Annotated[float, _DOUBLING_TIME] = Field(
        default=500,
        title="Doubling time (days)",
        description="Of the volume at the starting size, for the other laws.",
        ge=1,
        le=100_000,
    )
    capacity: Annotated[float, Live(100, 20_000, log=True)] = Field(
        default=4000,
        title="Carrying capacity (cm³)",
        description="The volume at which logistic and Gompertz growth stop.",
        gt=0,
        le=1e9,
    )
    size_unit: Annotated[SizeUnit, Carried("unit of the one size")] = None


@dataclass(frozen=True)
class _Tumours:
    cases: np.ndarray
    volumes: np.ndarray
    notes: tuple[str, ...]


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    rows = chosen_rows(cohort, params, context).complete()
    column = rows.columns[params.size]
    if not (params.size_unit or size_unit(column)):
        cause = f"The unit of “{column.label}” is not known as that of a volume or a diameter."
        raise ChoiceNeededError(cause, "size_unit", get_args(Size))
    rows = rows.without([(f"“{column.label}” is 0", rows.numbers(params.size) == 0)])
    volumes, _, notes = as_volumes(rows.numbers(params.size), rows.cases, column, params.size_unit)
    return _stated(_Tumours(rows.cases, volumes, (*rows.notes, *notes)), params)


def restate(earlier: Result, cohort: Cohort, params: Params, context: Context) -> Result:
    return _stated(earlier.artefacts["tumours"], params)


def _years(volumes: np.ndarray, law: str, params: Params) -> np.ndarray:
    """0 for a tumour below the starting size, and infinite for one that is never reached."""
    if law == "steady-diameter":
        grown = sphere_diameter(volumes) - params.start_diameter
        return np.maximum(grown / params.diameter_growth, 0)
    start, logs = math.log(sphere_volume(params.start_diameter)), np.log(volumes)
    plateau = math.inf if law == "exponential" else math.log(params.capacity)
    years = np.where(logs <= start, 0, np.inf)
    if (reached := (start < logs) & (logs < plateau)).any():
        initial = math.log(2) * length_of("years", "days") / params.doubling_time
        rate = initial / float(relative_growth(law, 1.0, plateau, np.array(start)))
        years[reached] = time_to_reach(law, start, rate, plateau, logs[reached])
    return years


def _quartiles(years: np.ndarray) -> np.ndarray:
    """Of the tumours that have grown at all. Those never reached still rank above the rest."""
    grown, never = years[years > 0], 1e100
    quartiles = np.quantile(np.minimum(grown, never), [0.5, 0.25, 0.75])
    return np.where(quartiles > never / 10, np.inf, quartiles)


def _stated(tumours: _Tumours, params: Params) -> Result:
    cases, volumes = tumours.cases, tumours.volumes
    by_law = {law: _years(volumes, law, params) for law in _LAWS}
    years = by_law[params.law]
    if not (timed := (years > 0) & np.isfinite(years)).any():
        raise InputError(
            "No tumour lies between the starting size and the carrying capacity.",
            "Lower the starting diameter, or raise the capacity.",
        )
    laws = pd.DataFrame(
        [
            (law, (own > 0).sum(), *_quartiles(own), np.isinf(own).sum())
            for law, own in by_law.items()
        ],
        columns=["law", "patients", "median", "lower_quartile", "upper_quartile", "never_reached"],
    )
    median = _quartiles(years)[0]
    took = f"{median:.1f} years" if math.isfinite(median) else "for ever"
    notes = [
        "Nothing here measures growth. Each tumour was seen once, so the times follow from the "
        "assumed law and rate, which are taken to be the same for everyone."
    ]
    if small := (years == 0).sum():
        notes.append(f"No time is given for {count_of(small, 'tumour')} under the starting size.")
    if never := np.isinf(years).sum():
        notes.append(f"This law never reaches {count_of(never, 'tumour')} above its capacity.")
    sizes = {"volume": volumes, "diameter": sphere_diameter(volumes)}
    patients = pd.DataFrame({"case": cases, **sizes, "years": np.where(years > 0, years, np.nan)})
    return Result(
        summary=f"If {_assumption(params)}, the median of "
        f"{count_of((years > 0).sum(), 'tumour')} took {took} to reach its size. "
        "That rests on the assumptions: one scan cannot show growth.",
        tables={"laws": laws, "patients": patients},
        columns={
            **COMMON_COLUMNS,
            "law": Column("Assumed law", levels=_LAWS),
            "median": Column("Median implied time", "years", decimals=1),
            "lower_quartile": Column("Lower quartile", "years", decimals=1),
            "upper_quartile": Column("Upper quartile", "years", decimals=1),
            "never_reached": Column("Never reached"),
            "volume": Column("Volume", "cm³"),
            "diameter": Column("Equivalent diameter", "cm", decimals=1),
            "years": Column("Implied time", "years", decimals=1),
        },
        figures=[
            _curves(cases[timed], volumes[timed], years[timed], params),
            _histogram(cases[timed], years[timed], params),
            _sensitivity(years, params),
        ],
        notes=[*tumours.notes, *notes],
        artefacts={"tumours": tumours},
    )


def _assumption(params: Params) -> str:
    start = f"from {params.start_diameter:.3g} cm"
    if params.law == "steady-diameter":
        return f"diameters grow {params.diameter_growth:.3g} cm a year {start}"
    doubling = f"volumes double every {params.doubling_time:,.0f} days {start}"
    slowing = f", slowing towards {params.capacity:,.0f} cm³ ({_LAWS[params.law]})"
    return doubling + slowing * (params.law != "exponential")


def _curves(cases: np.ndarray, volumes: np.ndarray, years: np.ndarray, params: Params) -> Figure:
    sizes = np.geomspace(float(sphere_volume(params.start_diameter)), volumes.max(), 200)
    lines = [
        Line(own[reached], sizes[reached], style="dashed", name=name, series=place)
        for place, (law, name) in enumerate(_LAWS.items())
        if (reached := np.isfinite(own := _years(sizes, law, params))).any()
    ]
    points = Points(years, volumes, cases.tolist(), series=list(_LAWS).index(params.law))
    axes = Axis(_YEARS), Axis("Volume (cm³)", log=True)
    panel = Panel(*axes, [*lines, points], f"If {_assumption(params)}", legend="Assumed law")
    return Figure("curves", "Assumed growth, not measured", [panel])


def _histogram(cases: np.ndarray, years: np.ndarray, params: Params) -> Figure:
    edges = np.linspace(0, years.max(), 21)
    place = np.searchsorted(edges[1:-1], years)
    members = [cases[place == bar].tolist() for bar in range(len(edges) - 1)]
    bars = Bars(edges[1:] - edges[1] / 2, list(map(len, members)), 0.95 * edges[1], cases=members)
    panel = Panel(Axis(_YEARS), Axis("Patients", whole=True), [bars], f"If {_assumption(params)}")
    return Figure("times", "Implied times", [panel])


def _sensitivity(years: np.ndarray, params: Params) -> Figure:
    """Under every law, the times are in inverse proportion to the assumed speed."""
    steady = params.law == "steady-diameter"
    field, live = (
        ("diameter_growth", _DIAMETER_GROWTH) if steady else ("doubling_time", _DOUBLING_TIME)
    )
    now = getattr(params, field)
    assumed = np.geomspace(min(live.low or now, now), max(live.high or now, now), 100)
    factor = now / assumed if steady else assumed / now
    lines = [
        Line(assumed, value * factor, style="dashed" if place else "solid", name=name, series=place)
        for place, (name, value) in enumerate(
            zip(("Median", "Lower quartile", "Upper quartile"), _quartiles(years), strict=True)
        )
        if math.isfinite(value)
    ]
    title = str(Params.model_fields[field].title).lower()
    marks = [*lines, Rule(x=now, sets=field, series=None)]
    panel = Panel(Axis(f"Assumed {title}", log=True), Axis(_YEARS, log=True), marks)
    return Figure("sensitivity", "How the answer follows the assumption", [panel])


ANALYSIS = Analysis(
    title="Implied growth time, from one scan",
    summary="How long each tumour took to reach its one measured size, if it grew as assumed",
    params=Params,
    run=run,
    restate=restate,
    one_row_each=True,
    preset=lambda demo: {"size": "radiographic_size"},
)
