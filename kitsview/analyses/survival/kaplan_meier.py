"""Kaplan–Meier curves by group, with the log-rank test."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis
from kitsview.analyses.groups import By, Cut, Group, Grouping, group_rows
from kitsview.analyses.survival._follow_up import FollowUp, FollowUpParams, read_follow_up
from kitsview.analyses.wording import COMMON_COLUMNS, with_unit
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, format_number, format_p
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Band, Figure, Line, Mark, Panel, Points, Texts
from kitsview.core.result import Result
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.survival.kaplan_meier import Curve, Interval, kaplan_meier, log_rank


class Params(FollowUpParams):
    by: By = None
    cut: Cut = None
    interval: Annotated[Interval, Advanced()] = Field(
        default="log-log",
        title="Interval",
        description="The scale on which the 95% band is computed. R uses log by default.",
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    follow_up = read_follow_up(cohort, params, context)
    time, event = follow_up.time, follow_up.event
    grouping = group_rows(follow_up.rows, params.by, params.cut)
    curves = [
        (group, kaplan_meier(time[group.members], event[group.members], params.interval))
        for group in grouping.groups
    ]
    test = log_rank(time, event, grouping.positions) if len(curves) > 1 else None

    groups = pd.DataFrame(
        [
            (g.level, g.members.sum(), event[g.members].sum(), *curve.median())
            for g, curve in curves
        ],
        columns=["group", "patients", "events", "median", "median_lower", "median_upper"],
    )
    tests = pd.DataFrame(
        [{"test": "log-rank", **test.fields()}] if test else [],
        columns=["test", "statistic", "df", "p"],
    )
    survival = pd.concat(
        [
            pd.DataFrame(
                {
                    "group": group.level,
                    **{k: v for k, v in vars(curve).items() if k not in ("events", "entries")},
                }
            )
            for group, curve in curves
        ],
        ignore_index=True,
    )
    notes = [*follow_up.notes, *grouping.notes]
    notes.append(f"Bands are pointwise 95% intervals, computed on the {params.interval} scale.")
    if groups.isna().any(axis=None):
        notes.append("A median or its bound is blank where that curve does not fall to one half.")
    unit = follow_up.time_column.unit
    return Result(
        summary=_summary(follow_up, grouping, curves[0][1], test),
        tables={"groups": groups, "tests": tests, "survival": survival},
        columns={
            **COMMON_COLUMNS,
            "group": grouping.column,
            "median": Column("Median survival", unit),
            "median_lower": Column("Lower 95%", unit),
            "median_upper": Column("Upper 95%", unit),
            "test": Column("Test", levels={"log-rank": "Log-rank"}),
            "time": follow_up.time_column,
            "at_risk": Column("At risk"),
            "survival": Column("Survival", decimals=3),
        },
        figures=[_figure(follow_up, grouping, curves, test)],
        notes=notes,
    )


def _summary(
    follow_up: FollowUp, grouping: Grouping, first: Curve, test: ChiSquareTest | None
) -> str:
    if test and math.isnan(test.p):
        finding = "They have too few events for a log-rank test."
    elif test:
        finding = f"The log-rank test gives {format_p(test.p)}."
    elif math.isnan(median := first.median()[0]):
        end = with_unit(format_number(first.time[-1]), follow_up.time_column)
        finding = f"Survival is {first.survival[-1]:.0%} at {end}; the median is not reached."
    else:
        finding = f"Median survival is {with_unit(format_number(median), follow_up.time_column)}."
    split = f", in {len(grouping.groups)} groups by “{grouping.label}”" if test else ""
    return f"{follow_up.size}{split}. {finding}"


def _figure(
    follow_up: FollowUp,
    grouping: Grouping,
    curves: Sequence[tuple[Group, Curve]],
    test: ChiSquareTest | None,
) -> Figure:
    end = float(follow_up.time.max()) or 1.0
    ticks = _round_times(end)
    bands: list[Mark] = []
    lines: list[Mark] = []
    counts: list[Mark] = []
    for series, (group, curve) in enumerate(curves):
        x = np.append(0, curve.time)
        # The last bounds are held up to the step on which survival falls to 0 and they end.
        lower, upper = (pd.Series([1.0, *b]).ffill().to_numpy() for b in (curve.lower, curve.upper))
        censored = group.members & ~follow_up.event
        lost_at, lost = follow_up.time[censored], follow_up.rows.cases[censored].tolist()
        bands.append(Band(x, lower, upper, steps=True, series=series))
        lines += [
            Line(x, np.append(1, curve.survival), steps=True, name=group.name, series=series),
            Points(lost_at, curve.survival_at(lost_at), lost, symbol="tick", series=series),
        ]
        at_risk = [f"{count:,}" for count in curve.at_risk_at(ticks)]
        counts.append(Texts(ticks, [-series] * len(ticks), at_risk, series=series))

    time_axis = Axis(
        follow_up.time_column.title,
        limits=(-0.03 * end, 1.03 * end),
        ticks={tick: f"{tick:.10g}" for tick in ticks},
    )
    names = {float(-series): group.name for series, group in enumerate(grouping.groups)}
    rows_axis = Axis(limits=(0.5 - len(names), 0.5), ticks=names)
    verdict = f"Log-rank {format_p(test.p)}" if test and not math.isnan(test.p) else ""
    return Figure(
        "survival",
        f"Survival by “{grouping.label}”" if test else "Survival",
        [
            Panel(time_axis, Axis("Survival", limits=(0, 1.02)), bands + lines, title=verdict),
            Panel(time_axis, rows_axis, counts, title="Number at risk", text_rows=len(names)),
        ],
    )


def _round_times(end: float) -> list[float]:
    """Four to eight times from 0 up to `end`, a step of 1, 2 or 5 in some decimal place apart."""
    place = 10.0 ** math.floor(math.log10(end / 8))
    step = next(digit * place for digit in (1, 2, 5, 10) if end / (digit * place) < 8)
    # Rounded, or 3 × 0.1 would lie just after a patient's time of 0.3.
    return [float(f"{count * step:.10g}") for count in range(int(end / step + 1e-9) + 1)]


ANALYSIS = Analysis(
    title="Kaplan–Meier",
    summary="Survival curves by group, with a risk table and the log-rank test.",
    params=Params,
    run=run,
    preset=lambda demo: {"by": "gender"},
)
