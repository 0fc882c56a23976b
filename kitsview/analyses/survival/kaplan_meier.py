"""Kaplan–Meier curves by group, with their summaries, hazards and log-rank tests."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat

from kitsview.analyses.contract import Advanced, Analysis, ColumnChoice
from kitsview.analyses.groups import Cut, Grouping
from kitsview.analyses.survival._hazard_plots import add_hazards
from kitsview.analyses.survival._model_notes import clustering_notes, late_grouping
from kitsview.analyses.survival._strata import Strata, StrataColumns, cross_groups
from kitsview.analyses.time_to_event.follow_up import (
    AxisUnit,
    Entry,
    FollowUp,
    FollowUpParams,
    Patient,
    TimeUnit,
)
from kitsview.analyses.time_to_event.patient_rows import read_patients
from kitsview.analyses.time_to_event.survival_plot import Arm, survival_panels
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, Dictionary, format_p
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Figure
from kitsview.core.result import Result
from kitsview.stats.evaluation.comparison import holm
from kitsview.stats.few_clusters import FEW
from kitsview.stats.survival.hazard import LEAST_AT_RISK
from kitsview.stats.survival.kaplan_meier import (
    Curve,
    Interval,
    LogRank,
    kaplan_meier,
    log_rank,
)

_TESTS = {"log-rank": "Log-rank", "stratified log-rank": "Stratified log-rank"}


class Params(FollowUpParams):
    by: Annotated[list[str] | None, ColumnChoice()] = Field(
        default=None,
        title="Group by",
        description="The columns that split the patients into groups.",
    )
    cut: Cut = None
    axis: AxisUnit = None
    at: list[NonNegativeFloat] | None = Field(
        default=None,
        title="Survival at",
        description="Times at which to report survival, in the time column’s unit.",
        max_length=100,
    )
    horizon: Annotated[float | None, Advanced()] = Field(
        default=None,
        title="Restricted mean to",
        description="In the time column’s unit. By default, as far as every group was followed.",
        gt=0,
    )
    strata: Annotated[StrataColumns, Advanced()] = Field(
        default=None,
        title="Strata",
        description="Columns within whose values the log-rank test compares the groups.",
    )
    entry: Entry = None
    patient: Patient = None
    time_unit: TimeUnit = None
    bandwidth: Annotated[float | None, Advanced()] = Field(
        default=None,
        title="Hazard smoothing",
        description="How far to each side the hazard is averaged, in the time column’s unit.",
        gt=0,
    )
    interval: Annotated[Interval, Advanced()] = Field(
        default="log-log",
        title="Interval",
        description="The scale on which the 95% band is computed. R uses log by default.",
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    if params.strata and not params.by:
        raise InputError("Strata are for comparing groups.", "Choose “Group by”, or drop them.")
    follow_up = read_patients(cohort, params, context)
    grouping = cross_groups(follow_up.rows, params.by, params.cut)
    strata = Strata.of(follow_up.rows, params.strata)
    levels = [group.level for group in grouping.groups]
    arms = [Arm.of(g.name, follow_up, g.members, params.interval) for g in grouping.groups]
    curves = {level: arm.curve for level, arm in zip(levels, arms, strict=True)}
    end = float(follow_up.time.max())
    horizon = params.horizon or min(end, *(curve.known_until for curve in curves.values()))

    tests: dict[str, LogRank] = {}
    if len(arms) > 1:
        everyone = np.ones(len(follow_up.time), bool)
        tests["log-rank"] = _test(follow_up, grouping.positions, everyone, None)
        if params.strata:
            tests["stratified log-rank"] = _test(follow_up, grouping.positions, everyone, strata)
    name, test = next(reversed(tests.items()), ("", None))
    tables = {
        "groups": _groups(follow_up, grouping, arms, test),
        "tests": pd.DataFrame(
            [{"test": name, **test.fields()} for name, test in tests.items()],
            columns=["test", "statistic", "df", "p"],
        ),
        "survival_at": _survival(curves, params.at or follow_up.axis.customary_times(end)),
        "restricted_means": _restricted_means(curves, horizon),
    }
    if test:
        tables["pairs"] = _pairs(follow_up, grouping, strata, [*curves.values()], horizon, context)
    tables["survival"] = _survival(curves)

    verdict = f"{_TESTS[name]} {format_p(test.p)}" if test and not math.isnan(test.p) else ""
    title = f"Survival by “{grouping.label}”" if test else "Survival"
    result = Result(
        summary=_summary(follow_up, grouping, arms[0].curve, name, test)
        + late_grouping(follow_up.rows, params.by or ()) * (not params.entry),
        tables=tables,
        columns=_columns(follow_up.time_column, grouping.column),
        figures=[Figure("survival", title, survival_panels(arms, follow_up.axis, verdict))],
        notes=[
            *follow_up.notes,
            *grouping.notes,
            *strata.notes,
            f"Bands are pointwise 95% intervals, computed on the {params.interval} scale.",
            *clustering_notes(follow_up, grouping),
            *_cautions(follow_up, arms, tables),
        ],
    )
    add_hazards(result, follow_up, list(zip(levels, arms, strict=True)), params.bandwidth)
    return result


def _test(
    follow_up: FollowUp, group: np.ndarray, own: np.ndarray, strata: Strata | None
) -> LogRank:
    return log_rank(
        follow_up.time[own],
        follow_up.event[own],
        group[own],
        entry=follow_up.entry_of(own),
        strata=strata.numbers[own] if strata else None,
        clusters=follow_up.clusters_of(own),
    )


def _groups(
    follow_up: FollowUp, grouping: Grouping, arms: Sequence[Arm], test: LogRank | None
) -> pd.DataFrame:
    rows = []
    for group, arm in zip(grouping.groups, arms, strict=True):
        own = group.members
        time, entry = follow_up.time[own], follow_up.entry_of(own)
        followed = kaplan_meier(time, follow_up.censored[own], entry=entry).median()[0]
        counts = follow_up.patient_count(own), follow_up.event[own].sum()
        rows.append((group.level, *counts, *arm.curve.median(), followed))
    fields = ["group", "patients", "events", "median", "median_lower", "median_upper", "follow_up"]
    table = pd.DataFrame(rows, columns=fields)
    return table.assign(expected=test.expected) if test else table


def _survival(curves: dict[str, Curve], times: Sequence[float] | None = None) -> pd.DataFrame:
    """At the given times, or else at each curve's own."""
    tables = []
    for level, curve in curves.items():
        own = curve.time if times is None else np.unique(times)
        survival, lower, upper = curve.estimates_at(own)
        counts = {"group": level, "time": own, "at_risk": curve.at_risk_at(own)}
        tables.append(pd.DataFrame(counts).assign(survival=survival, lower=lower, upper=upper))
    return pd.concat(tables, ignore_index=True)


def _restricted_means(curves: dict[str, Curve], horizon: float) -> pd.DataFrame:
    mean, error = np.transpose([curve.restricted_mean(horizon) for curve in curves.values()])
    margin = error * [curve.reference.multiplier for curve in curves.values()]
    return pd.DataFrame({"group": list(curves), "horizon": horizon}).assign(
        restricted_mean=mean,
        std_error=error,
        mean_lower=np.maximum(mean - margin, 0),
        mean_upper=np.minimum(mean + margin, horizon),
    )


def _pairs(
    follow_up: FollowUp,
    grouping: Grouping,
    strata: Strata,
    curves: Sequence[Curve],
    horizon: float,
    context: Context,
) -> pd.DataFrame:
    groups, positions, rows = grouping.groups, grouping.positions, []
    for a, b in combinations(range(len(groups)), 2):
        context.report(a / len(groups), "Comparing groups")
        test = _test(follow_up, positions, groups[a].members | groups[b].members, strata)
        gap, error = curves[b].mean_difference(curves[a], horizon)
        error = error or math.nan
        fewer = min(curves[a].reference, curves[b].reference, key=lambda own: own.clusters or FEW)
        rows.append(
            {
                "group": groups[b].level,
                "reference": groups[a].level,
                "statistic": test.statistic,
                "p": test.p,
                "mean_difference": gap,
                "mean_lower": gap - fewer.multiplier * error,
                "mean_upper": gap + fewer.multiplier * error,
                "mean_p": fewer.p(gap / error),
            }
        )
    table = pd.DataFrame(rows)
    table.insert(4, "p_adjusted", holm(table["p"].to_numpy()))
    return table.assign(mean_p_adjusted=holm(table["mean_p"].to_numpy()))


def _summary(
    follow_up: FollowUp, grouping: Grouping, first: Curve, name: str, test: LogRank | None
) -> str:
    words = follow_up.axis.words
    if test and math.isnan(test.p):
        finding = f"They have too few events for a {name} test."
    elif test:
        finding = f"The {name} test gives {format_p(test.p)}."
    elif math.isnan(median := first.median()[0]):
        # The curve's very end rests on a patient or two.
        end = [first.time[-1], *first.time[first.at_risk >= LEAST_AT_RISK]][-1]
        end = [end, *follow_up.axis.customary_times(end)][-1]
        survival, lower, upper = (own[0] for own in first.estimates_at(np.array([end])))
        bounds = f" (95% interval {lower:.0%} to {upper:.0%})" * bool(lower < upper)
        finding = f"Survival at {words(end)} is {survival:.0%}{bounds}. The median is not reached."
    else:
        finding = f"Median survival is {words(median)}."
    split = f", in {len(grouping.groups)} groups by “{grouping.label}”" if test else ""
    rows = " The curves are of rows, not patients." * follow_up.overlaps
    return f"{follow_up.size}{split}. {finding}{rows}"


def _cautions(
    follow_up: FollowUp, arms: Sequence[Arm], tables: dict[str, pd.DataFrame]
) -> Iterator[str]:
    if tables["groups"].isna().any(axis=None):
        yield "A median or its bound is blank where that curve does not fall to one half."
    means = tables["restricted_means"]["restricted_mean"]
    if tables["survival_at"]["survival"].isna().any() or means.isna().any():
        yield "Survival and its restricted mean are blank beyond the end of a group’s follow-up."
    yield "Median follow-up is by reverse Kaplan–Meier, which counts censoring as the event."
    if len(arms) > 2:
        yield "Adjusted p-values allow for the number of pairs, by Holm’s method."
    for arm in arms if follow_up.entry is not None else ():
        curve = arm.curve
        early = (curve.events > 0) & (curve.time < curve.time[curve.at_risk.argmax()])
        if (thin := early & (curve.at_risk < LEAST_AT_RISK)).any():
            first = thin.argmax()
            yield (
                f"“{arm.name}” has an event at {follow_up.axis.words(curve.time[first])} with only "
                f"{curve.at_risk[first]} yet at risk, which lowers all its later survival."
            )


def _columns(time: Column, group: Column) -> Dictionary:
    bounds = {"lower": Column("Lower 95%", time.unit), "upper": Column("Upper 95%", time.unit)}
    return {
        **COMMON_COLUMNS,
        **{f"{of}_{side}": bound for of in ("median", "mean") for side, bound in bounds.items()},
        "group": group,
        "reference": replace(group, label="Against"),
        "median": Column("Median survival", time.unit),
        "follow_up": Column("Median follow-up", time.unit),
        "expected": Column("Expected events", decimals=1),
        "test": Column("Test", levels=_TESTS),
        "time": time,
        "at_risk": Column("At risk"),
        "survival": Column("Survival", decimals=3),
        "horizon": Column("Up to", time.unit),
        "restricted_mean": Column("Restricted mean", time.unit),
        "std_error": Column("Standard error", time.unit),
        "mean_difference": Column("Difference in restricted mean", time.unit),
        "p_adjusted": replace(COMMON_COLUMNS["p"], label="Adjusted p"),
        "mean_p": replace(COMMON_COLUMNS["p"], label="p of the difference"),
        "mean_p_adjusted": replace(COMMON_COLUMNS["p"], label="Adjusted p of the difference"),
    }


ANALYSIS = Analysis(
    title="Kaplan–Meier",
    summary="Survival and hazard by group, with restricted means and log-rank tests",
    params=Params,
    run=run,
    knows_patients=True,
    preset=lambda demo: {"by": ["gender"]},
)
