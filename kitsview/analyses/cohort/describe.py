"""Who the patients are: Table 1, distributions, what is missing, and who was left out."""

import re
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.cohort._distributions import distribution_figures, missingness
from kitsview.analyses.cohort._table_one import difference_panel, gaps, ranked, spoken, table_one
from kitsview.analyses.contract import Analysis, BaseParams
from kitsview.analyses.feature_choice import FeatureChoice, chosen_features
from kitsview.analyses.flow import FLOW_COLUMNS, Stage, flow, lacking_stage
from kitsview.analyses.groups import By, Cut, group_rows
from kitsview.analyses.rows import Rows, chosen_rows
from kitsview.analyses.usual_columns import ANY_KIND, usual_columns
from kitsview.analyses.wording import COMMON_COLUMNS, listed
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.tables.special_values import note_columns
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Figure
from kitsview.core.result import Result

_MOST_LEVELS, _MOST_NAMED, _MOST_SPECIAL = 50, 12, 8


class Params(BaseParams):
    columns: Annotated[list[str] | None, FeatureChoice()] = Field(
        default=None,
        title="Columns",
        description="Columns, or patterns such as tumor_*. By default, the record’s main ones.",
    )
    by: By = None
    cut: Cut = None


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    by = chosen_rows(cohort, params.model_copy(update={"columns": None}), context)
    ungrouped = {column.label: gaps(by, name) for name, column in by.columns.items()}
    kept = ~np.any([np.zeros(len(by), bool), *ungrouped.values()], axis=0)
    by = by.complete()
    grouping = group_rows(by, params.by, params.cut)
    rows = _columns(cohort, params, context)
    rows = Rows(rows.table[kept], rows.columns, rows.notes)
    notes_of = note_columns(cohort.record)
    special = {
        n: _commonest(cohort.record[notes_of[n]][kept]) for n in rows.columns if n in notes_of
    }

    table = table_one(rows, grouping, special)
    context.report(0.5, "Drawing")
    lacking = {name: gaps(rows, name) for name in rows.columns}
    patterns, gap_figures = missingness(rows, lacking)
    subset = Stage("In the subset", cohort.exclusions)
    labelled = {rows.columns[name].label: own for name, own in lacking.items()}
    stages = [
        subset,
        lacking_stage("Described", ungrouped),
        lacking_stage("Complete in every column", labelled),
    ]
    steps, flow_figure = flow(cohort.name, len(cohort) + subset.excluded, stages)
    figures, crowded = distribution_figures(rows, grouping)

    complete = int((~np.any(list(lacking.values()), axis=0)).sum())
    summary = (
        f"Described {count_of(len(rows), 'patient')} in {count_of(len(rows.columns), 'column')}. "
        f"Nothing is missing for {complete:,} of them ({complete / len(rows):.0%})."
    )
    if largest := ranked(table.differences):
        size = table.differences[largest[0]]
        how = f"standardised difference {size:.2f}" if np.isfinite(size) else "they do not overlap"
        summary += (
            f" The groups of “{grouping.label}” differ most in “{rows.columns[largest[0]].label}” "
            f"({how})."
        )
        figures.append(Figure("differences", "Differences", [difference_panel(table, rows)]))
    return Result(
        f"{summary} This describes these patients and tests nothing.",
        {
            "table_1": table.readable,
            "numbers": table.numbers,
            "categories": table.categories,
            "missingness": patterns,
            "flow": steps,
        },
        {**COMMON_COLUMNS, **table.columns, **FLOW_COLUMNS, "pattern": Column("Lacking")},
        [*figures, *gap_figures, flow_figure],
        [
            *by.notes,
            *grouping.notes,
            *rows.notes,
            *_gap_notes(labelled),
            *_special_notes(rows, special),
            *crowded,
        ],
    )


def _columns(cohort: Cohort, params: Params, context: Context) -> Rows:
    if params.columns:
        rows = chosen_features(cohort, params.columns, ANY_KIND, context, lambda *_: True)
    else:
        rows = usual_columns(cohort, context, without=[params.by])
    if not rows.columns:
        raise InputError(f"{cohort.name} has no column to describe.", "Name some under “Columns”.")
    for name, column in rows.columns.items():
        if column.kind == "category" and (count := rows.table[name].nunique()) > _MOST_LEVELS:
            cause = f"“{column.label}” has {count:,} different values, too many to list."
            raise InputError(cause, "Remove it from “Columns”, or correct its type.")
    return rows


def _commonest(texts: pd.Series) -> pd.Series:
    texts = texts.astype(object)
    return texts.where(
        texts.isin(texts.value_counts().index[:_MOST_SPECIAL]) | texts.isna(), "other text"
    )


def _gap_notes(lacking: dict[str, np.ndarray]) -> list[str]:
    counts = sorted(
        ((own.sum(), label) for label, own in lacking.items() if own.any()), reverse=True
    )
    named = [f"“{label}” in {count:,}" for count, label in counts[:_MOST_NAMED]]
    if rest := len(counts) - len(named):
        named.append(count_of(rest, "other column"))
    return (
        [f"Missing: {listed(named)}. Each column is summarised where it is known."] if named else []
    )


def _special_notes(rows: Rows, special: dict[str, pd.Series]) -> list[str]:
    notes = []
    for name, texts in special.items():
        counts = [f"{spoken(text)} in {n:,}" for text, n in texts.value_counts().items()]
        if counts:
            bounded = any(
                re.match("[<>≤≥]", str(text)) for text in texts[~gaps(rows, name)].dropna()
            )
            effect = " A bound counts as its number, which biases the mean and SD." * bounded
            notes.append(f"“{rows.columns[name].label}” is recorded as {listed(counts)}.{effect}")
    return notes


ANALYSIS = Analysis(
    title="Describe",
    summary="Table 1 by group, with distributions, missing values and the inclusion flow",
    params=Params,
    run=run,
    preset=lambda demo: {
        "columns": ["age_at_nephrectomy", "gender", "last_preop_egfr"],
        "by": "malignant",
    },
)
