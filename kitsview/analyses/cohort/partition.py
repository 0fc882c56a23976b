"""Splits the patients into training, validation and test sets, and can lock the split."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.cohort._splitting import Splitter
from kitsview.analyses.cohort._table_one import difference_panel, ranked, table_one
from kitsview.analyses.contract import (
    Advanced,
    Analysis,
    BaseParams,
    ColumnChoice,
    KeptName,
    LevelChoice,
)
from kitsview.analyses.groups import Group, Grouping
from kitsview.analyses.rows import Rows, chosen_rows
from kitsview.analyses.usual_columns import usual_columns
from kitsview.analyses.wording import COMMON_COLUMNS, listed
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.partitions import PARTS, save_partition, saved_partitions, uses_of
from kitsview.cohort.tables.naming import id_rank
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Bars, Figure, Panel
from kitsview.core.result import Result
from kitsview.stats.allocation import allocate
from kitsview.stats.distributions import Z_95

_TEST = list(PARTS).index("test")
_ANY_PROPERTY = ColumnChoice(("number", "category", "boolean", "date"))
_LIMIT = "A number, or a date such as 2024-01-31. The limit itself is held out."
_COLUMNS = {
    "part": Column("Part", kind="category", levels=PARTS),
    "partition": Column("Partition"),
    **{part: Column(name) for part, name in PARTS.items()},
    "uses": Column("Uses of the test set"),
    "method": Column("Made by"),
    "when": Column("When", "UTC"),
    "analysis": Column("Analysis"),
    "test_patients": Column("Test patients"),
    "kind": Column("Use", levels={"analysed": "Analysed", "projected": "Projected only"}),
}


class Params(BaseParams):
    stratify: Annotated[str | None, ColumnChoice(default="outcome")] = Field(
        default=None,
        title="Stratify by",
        description="Each part gets the same mix of this column: by default, the outcome.",
    )
    test: float = Field(
        default=0.2, gt=0, lt=1, title="Test share", description="Of all patients, such as 0.2."
    )
    validation: float = Field(
        default=0.2, ge=0, lt=1, title="Validation share", description="Of all patients, or 0."
    )
    hold_out: Annotated[str | None, _ANY_PROPERTY] = Field(
        default=None,
        title="Hold out by",
        description="Choose the test set by this column, not by chance. By default it holds out "
        "slices of 1 mm or less, or the latest dates.",
    )
    value: Annotated[str | None, LevelChoice("hold_out")] = Field(
        default=None, title="Held-out value", description="Such as one site."
    )
    at_least: Annotated[str | None, Advanced()] = Field(
        default=None, title="Hold out from", description=_LIMIT
    )
    at_most: Annotated[str | None, Advanced()] = Field(
        default=None, title="Hold out up to", description=_LIMIT
    )
    group: Annotated[str | None, ColumnChoice(("text", "category", "number")), Advanced()] = Field(
        default=None,
        title="Keep together",
        description="Rows that share a value stay in one part, as those of a patient id always do.",
    )
    seed: Annotated[int, Advanced()] = Field(
        default=0, ge=0, title="Seed", description="The same seed gives the same split."
    )
    save_as: Annotated[str | None, KeptName()] = Field(
        default=None,
        title="Save as",
        description="Keep the split as a column of this name. It is then locked for good.",
    )


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    if params.stratify is None and "event" in cohort.defaults:
        params = params.model_copy(update={"stratify": cohort.defaults["event"]})
    ids = _repeating_ids(cohort)
    rows = _with(chosen_rows(cohort, params, context), cohort, ids, context)
    splitter = Splitter(rows, cohort.numbered)
    parts = _split(splitter, params, list(dict.fromkeys([*ids, *filter(None, [params.group])])))
    method = ", ".join([*splitter.method, f"at random with seed {params.seed}"])
    method = method[0].upper() + method[1:]
    levels = np.array(list(PARTS), object)[parts]
    groups = [Group(part, name, levels == part) for part, name in PARTS.items() if part in levels]

    shown = [name for name in (params.stratify, params.hold_out) if name]
    shown = [name for name in shown if rows.columns[name].kind != "date"]
    described = _with(usual_columns(cohort, context), cohort, shown, context)
    balance = table_one(described, Grouping("Part", groups), {})
    figures = [Figure("parts", "Parts", [_sizes(rows, groups)])]
    if ranked(balance.differences):
        figures.insert(0, Figure("balance", "Balance", [difference_panel(balance, described)]))
    notes = [*rows.notes, *splitter.notes, *_absences(rows, params.stratify, groups)]
    smallest, next_smallest = sorted(group.members.sum() for group in groups)[:2]
    notes.append(
        "In parts of these sizes, chance alone gives standardised differences of up to about "
        f"{Z_95 * np.sqrt(1 / smallest + 1 / next_smallest):.2f}."
    )
    notes += _overlaps(cohort, params.save_as, rows.cases[parts == _TEST])

    artefacts: dict[str, Any] = {"filled": {"stratify": params.stratify}}
    if name := (params.save_as or "").strip():
        context.report(0.9, "Saving")
        cohort = save_partition(
            cohort, name, dict(zip(rows.cases, levels, strict=True)), f"{method}."
        )
        artefacts |= {"kept": name} | ({} if cohort.origin else {"cohort": cohort})
    state = "It is not saved: “Save as” keeps and locks it."
    if name:
        state = f"It is saved and locked as “{name}”."
    if name and not cohort.origin:
        state = f"With no file to save under, “{name}” is only in the result’s artefact “cohort”."
    sizes = listed(f"{group.members.sum():,} {group.name.lower()}" for group in groups)
    return Result(
        f"Split {count_of(len(rows), 'patient')} into {sizes}. {method}. {state}",
        {
            "balance": balance.readable,
            "parts": pd.DataFrame({"case": rows.cases, "part": levels}),
            **_saved_tables(cohort),
        },
        {**COMMON_COLUMNS, **balance.columns, **_COLUMNS},
        figures,
        notes,
        artefacts,
    )


def _repeating_ids(cohort: Cohort) -> list[str]:
    """Such as `patient_id` in a table of scans. A `case` column of yes and no is not one."""
    return [
        name
        for name in cohort.record.columns.drop(cohort.id_column)
        if cohort.column(name).role == "id"
        or (id_rank(name) is not None and cohort.record[name].nunique() > 2)
        if cohort.record[name].dropna().duplicated().any()
    ]


def _with(rows: Rows, cohort: Cohort, names: list[str], context: Context) -> Rows:
    """With these columns in front."""
    table = cohort.rows([*names, *rows.columns], context)
    entries = {name: cohort.column(name) for name in table.columns}
    columns = {n: replace(c, kind=kind_of(table[n], c)) for n, c in entries.items()}
    return Rows(table, columns, rows.notes)


def _split(splitter: Splitter, params: Params, together: list[str]) -> np.ndarray:
    strata, groups = splitter.strata(params.stratify), splitter.groups(together)
    held = np.zeros(len(groups), bool)
    test, validation = params.test, params.validation
    if params.hold_out:
        limits = params.at_least, params.at_most
        meets = splitter.held_out(params.hold_out, params.value, *limits, test)
        held = np.isin(groups, groups[meets])
        test = float(held.mean())
        if extra := int((held & ~meets).sum()):
            splitter.notes.append(
                f"{count_of(extra, 'other row')} joined the test set, to stay with held-out rows."
            )
    elif params.value or params.at_least or params.at_most:
        raise InputError("A held-out value or limit needs a column.", "Choose “Hold out by”.")
    if test + validation >= 1 - 1e-9:
        raise InputError(
            f"A test share of {test:.2g} and a validation share of {validation:g} leave nothing "
            "for training.",
            "Make them add up to less than 1.",
        )
    shares = np.array([1 - test - validation, validation, 0 if params.hold_out else test])
    parts = np.full(len(groups), _TEST)
    random = np.random.default_rng(params.seed)
    parts[~held] = allocate(strata[~held], groups[~held], list(shares / shares.sum()), random)
    for part, name in enumerate(PARTS.values()):
        if shares[part] and part not in parts:
            labels = listed([f"“{splitter.rows.columns[own].label}”" for own in together] or ["id"])
            raise InputError(
                f"The {name.lower()} set would be empty, with only "
                f"{count_of(len(np.unique(groups[~held])), 'value')} of {labels} to share out.",
                "Use more patients, or other shares.",
            )
    return parts


def _absences(rows: Rows, stratify: str | None, groups: list[Group]) -> list[str]:
    if stratify is None or (column := rows.columns[stratify]).kind == "number":
        return []
    return [
        f"The {group.name.lower()} set has nobody whose “{column.label}” is {column.format(level)}."
        for level in rows.levels(stratify)
        for group in groups
        if not rows.holds(stratify, level)[group.members].any()
    ]


def _overlaps(cohort: Cohort, name: str | None, test: np.ndarray) -> list[str]:
    return [
        f"{count:,} of these test patients are for training or validation in “{other}”."
        for other, kept in saved_partitions(cohort).items()
        if other != name
        and (count := sum(kept.values.get(case, "test") != "test" for case in test))
    ]


def _sizes(rows: Rows, groups: list[Group]) -> Panel:
    marks = [
        Bars([at], [group.members.sum()], cases=[rows.cases[group.members].tolist()], series=at)
        for at, group in enumerate(groups)
    ]
    ticks = {float(at): group.name for at, group in enumerate(groups)}
    return Panel(Axis(ticks=ticks), Axis("Patients", whole=True), marks)


def _saved_tables(cohort: Cohort) -> dict[str, pd.DataFrame]:
    partitions = saved_partitions(cohort)
    uses = uses_of(cohort) if partitions else []
    saved = [
        {"partition": name}
        | {part: list(kept.values.values()).count(part) for part in PARTS}
        | {"uses": sum(use.partition == name for use in uses), "method": kept.entry.description}
        for name, kept in partitions.items()
    ]
    log = [vars(use) | {"when": use.when[:19].replace("T", " ")} for use in uses]
    return {
        "saved": pd.DataFrame(saved, columns=["partition", *PARTS, "uses", "method"]),
        "uses": pd.DataFrame(
            log, columns=["when", "partition", "analysis", "test_patients", "kind"]
        ),
    }


ANALYSIS = Analysis(
    title="Partition for training and testing",
    summary="Split into training, validation and test sets, lock the split, and see its uses",
    params=Params,
    run=run,
    uses_test_sets=False,
)
