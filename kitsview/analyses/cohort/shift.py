"""Which numbers differ between scanners, protocols or sites."""

import math
import warnings
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.cohort._table_one import MOST_BARS, NOTICEABLE
from kitsview.analyses.contract import Analysis, BaseParams, ColumnChoice
from kitsview.analyses.feature_choice import FeatureChoice, chosen_features, some_of
from kitsview.analyses.groups import Cut, Group, Grouping, group_rows
from kitsview.analyses.rows import Rows, chosen_rows
from kitsview.analyses.usual_columns import record_columns
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.case_columns import SLICE_SPACINGS, THIN_MM
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.figures import Axis, Figure, Intervals, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.stats.balance import mean_difference
from kitsview.stats.collinearity import is_constant

_NUMBERS = ColumnChoice(("number",))
_SOURCES = {"site", "centre", "center", "hospital", "institution", "inst", "scanner", "batch"}
_SOURCES |= {"manufacturer", "vendor", "kernel", "protocol", "thickness"}
_FALSE_DISCOVERIES = 0.05


class Params(BaseParams):
    by: Annotated[str | None, ColumnChoice()] = Field(
        default=None,
        title="Group by",
        description="Such as the site or the scanner. By default, thin slices against thick.",
    )
    cut: Cut = None
    features: Annotated[list[str] | None, FeatureChoice(("number",))] = Field(
        default=None,
        title="Features",
        description="Columns, or patterns such as tumor_*. By default, the acquisition settings, "
        "the numeric predictors and the tumour’s measurements.",
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from scipy.stats import false_discovery_control

    record = record_columns(cohort, context)
    by, notes = (params.by, []) if params.by else _usual_grouping(cohort, record, context)
    rows = chosen_rows(cohort, params.model_copy(update={"by": by, "features": None}), context)
    kept = np.isfinite(rows.numbers(by)) if rows.columns[by].kind == "number" else None
    kept = rows.table[by].notna().to_numpy() if kept is None else kept
    rows = rows.complete()
    grouping = source_grouping(rows, by, params.cut)
    features = _features(cohort, params.features, record, by, context)
    features = replace(features, table=features.table[kept])
    # Two groups make one comparison. With more, each is set against all the others.
    groups = grouping.groups[:1] if len(grouping.groups) == 2 else grouping.groups
    others = grouping.groups[1].name if len(groups) == 1 else "the rest"

    found, skipped, holed = [], [], []
    for place, (name, column) in enumerate(features.columns.items()):
        context.report(place / len(features.columns), "Comparing")
        values = features.numbers(name)
        own = [_compare(values, group) for group in groups]
        found += [{"feature": name, **row} for row in own if row]
        skipped += [column] * (not any(own))
        holed += [column] * (not np.isfinite(values).all())
    if not found:
        cause = f"Nothing can be compared between the groups of “{grouping.label}”."
        reason = f" Constant, or known in under two patients of a group: {some_of(skipped)}."
        raise InputError(cause + reason, "Choose other features or groups.")
    table = pd.DataFrame(found)
    # The column that makes the groups differs by definition, so it is not among the tests.
    table.loc[table["feature"] == by, "p"] = math.nan
    tested = table["p"].notna()
    table["q"] = math.nan
    if tested.any():
        table.loc[tested, "q"] = false_discovery_control(table["p"][tested])
    table = table.sort_values("estimate", key=lambda d: -d.abs(), kind="stable", ignore_index=True)

    notes += [*rows.notes, *grouping.notes, *features.notes]
    if skipped:
        notes.append(f"Constant, or missing in nearly all of a group: {some_of(skipped)}.")
    if holed:
        notes.append(f"Compared where known, as some values are missing: {some_of(holed)}.")
    if not tested.all():
        notes.append(f"“{grouping.label}” makes the groups, so it has no test.")
    labels = {name: column.label for name, column in features.columns.items()}
    columns = {
        **COMMON_COLUMNS,
        "feature": Column("Feature", levels={n: c.title for n, c in features.columns.items()}),
        "group": grouping.column,
        "estimate": Column("Standardised difference", decimals=3),
        "ks": Column("Kolmogorov–Smirnov D", decimals=3),
        "q": Column("q", decimals=3, floor=0.001),
        "others": Column(f"Patients, {others}"),
        "mean": Column("Mean"),
        "others_mean": Column(f"Mean, {others}"),
    }
    front = ["feature", "group", "estimate", "lower", "upper", "ks", "p", "q"]
    table = table[[*front, *table.columns.difference(front, sort=False)]]
    strongest = table.dropna(subset="p").sort_values("p", kind="stable")["feature"].unique()[:4]
    figures = [Figure("shift", "Differences", [_forest(table, grouping, labels, others)])]
    if len(strongest):
        panels = [_curves(features, n, grouping, n == strongest[0]) for n in strongest]
        figures.append(
            Figure("distributions", "Clearest shifts", panels, columns=min(2, len(panels)))
        )
    summary, artefacts = _summary(table, grouping, labels, len(rows)), {"filled": {"by": by}}
    return Result(summary, {"shift": table}, columns, figures, notes, artefacts=artefacts)


def _usual_grouping(cohort: Cohort, record: Rows, context: Context) -> tuple[str, list[str]]:
    varied = {n: c for n, c in record.columns.items() if record.table[n].nunique() > 1}
    recorded, measured = SLICE_SPACINGS
    if recorded in varied:
        return recorded, []
    if 2 * sum(bool(case.masks) for case in cohort) >= len(cohort):
        shapes = cohort.measure(context).cases
        if measured in shapes and shapes[measured].nunique() > 1:
            return measured, []
    for name, column in varied.items():
        if column.role == "acquisition" or _SOURCES.intersection(words_of(name)):
            return name, []
    for name in sorted(varied, key=lambda name: record.table[name].nunique() > 3):
        if varied[name].kind != "number" or record.table[name].nunique() <= 3:
            return name, [
                f"No column tells how the scans were acquired, so “{varied[name].label}” stands "
                "in. Choose the site, scanner or protocol as “Group by”."
            ]
    raise ChoiceNeededError("No column tells how the scans were acquired.", "by")


def source_grouping(rows: Rows, by: str, cuts: list[float] | None) -> Grouping:
    if by in SLICE_SPACINGS and not cuts and rows.columns[by].kind == "number":
        thin = rows.numbers(by) <= THIN_MM
        cuts = [THIN_MM] if thin.any() and not thin.all() else None
    elif _SOURCES.intersection(words_of(by)) - {"thickness"} and not cuts:  # sites 1, 2, 3...
        rows = replace(rows, columns={by: replace(rows.columns[by], kind="category")})
    grouping = group_rows(rows, by, cuts)
    if len(grouping.groups) < 2:
        cause = f"“{grouping.label}” puts every patient in one group."
        raise InputError(cause, "Choose another column as “Group by”, or another cut.")
    return grouping


def _features(
    cohort: Cohort, names: list[str] | None, record: Rows, by: str, context: Context
) -> Rows:
    if not names:
        names = [
            name
            for name, column in record.columns.items()
            if column.kind == "number" and column.role in (None, "predictor", "acquisition")
            if name != by or column.role == "acquisition"
        ]
        if cohort.has_masks or not names:
            names += chosen_features(cohort, None, _NUMBERS, context, lambda *_: True).columns
    return chosen_features(cohort, names, _NUMBERS, context, lambda *_: True)


def _compare(values: np.ndarray, group: Group) -> dict[str, Any]:
    from scipy.stats import ks_2samp

    known = np.isfinite(values)
    own, rest = values[known & group.members], values[known & ~group.members]
    if min(len(own), len(rest)) < 2 or is_constant(values[known]):
        return {}
    with warnings.catch_warnings(action="ignore"):  # when it falls back on the asymptotic p
        test = ks_2samp(own, rest)
    return {
        "group": group.level,
        **vars(mean_difference(own, rest)),
        "ks": test.statistic,
        "p": test.pvalue,
        "patients": len(own),
        "mean": own.mean(),
        "others": len(rest),
        "others_mean": rest.mean(),
    }


def _summary(table: pd.DataFrame, grouping: Grouping, labels: dict[str, str], count: int) -> str:
    sizes = " against ".join(f"{g.name} ({g.members.sum():,})" for g in grouping.groups)
    sizes = sizes if len(grouping.groups) == 2 else f"{len(grouping.groups)} groups"
    tested = table[table["q"].notna()]
    shifted = tested["feature"][tested["q"] < _FALSE_DISCOVERIES].unique()
    most = f", “{labels[shifted[0]]}” the most" if len(shifted) else ""
    return (
        f"“{grouping.label}”, {sizes}, in {count_of(count, 'patient')}: {len(shifted):,} of "
        f"{count_of(tested['feature'].nunique(), 'other feature')} shifted at a false-discovery "
        f"rate of {_FALSE_DISCOVERIES:.0%}{most}. A shift may come from the patients as well as "
        "from the scans."
    )


def _forest(table: pd.DataFrame, grouping: Grouping, labels: dict[str, str], others: str) -> Panel:
    """With more than two groups, each feature shows the one that stands furthest from the rest."""
    shown = table.drop_duplicates("feature")[:MOST_BARS].reset_index(drop=True)
    y = -shown.index.to_numpy(float)
    marks: list[Mark] = [Rule(x=side * NOTICEABLE, series=None) for side in (-1, 1)]
    for series, group in enumerate(grouping.groups):
        own = ((shown["group"] == group.level) & np.isfinite(shown["estimate"])).to_numpy()
        if own.any():
            bounds = shown.loc[own, ["estimate", "lower", "upper"]].to_numpy().T
            name = group.name if len(grouping.groups) > 2 else ""
            marks.append(Intervals(y[own], *bounds, name=name, series=series))
    first = grouping.groups[0].name if len(grouping.groups) == 2 else "group"
    return Panel(
        Axis(f"Standardised difference, {first} minus {others}"),
        Axis(
            ticks=dict(zip(y, shown["feature"].map(labels), strict=True)), limits=(y[-1] - 0.6, 0.6)
        ),
        marks,
        margin={
            at: "" if math.isnan(q) else "q < 0.001" if q < 0.001 else f"q = {q:.3f}"
            for at, q in zip(y, shown["q"], strict=True)
        },
        legend=grouping.label,
    )


def _curves(features: Rows, name: str, grouping: Grouping, legend: bool) -> Panel:
    values = features.numbers(name)
    marks: list[Mark] = []
    for series, group in enumerate(grouping.groups):
        own = np.flatnonzero(group.members & np.isfinite(values))
        own = own[np.argsort(values[own], kind="stable")]
        share = 100 * np.searchsorted(values[own], values[own], "right") / max(len(own), 1)
        marks += [
            Line(values[own], share, steps=True, series=series),
            Points(
                values[own],
                share,
                features.cases[own].tolist(),
                name=group.name * legend,
                series=series,
            ),
        ]
    axes = Axis(features.columns[name].title), Axis("At or below (%)")
    return Panel(*axes, marks, legend=grouping.label)


ANALYSIS = Analysis(
    title="Acquisition shift",
    summary="Which numbers differ between thin and thick slices, scanners or sites",
    params=Params,
    run=run,
    one_row_each=True,
    preset=lambda demo: {"by": "z_spacing", "features": ["x_spacing", "radiographic_size"]},
)
