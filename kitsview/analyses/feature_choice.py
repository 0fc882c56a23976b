"""Which columns a list of names and patterns means, and which are features by default."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kitsview.analyses.contract import ColumnChoice
from kitsview.analyses.rows import Rows
from kitsview.analyses.wording import listed_in_part
from kitsview.cohort.case_columns import LARGEST_LESION, guessed_kinds
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.imaging.structures import LEFT_OUT

MOST_LEVELS = 30
_MOST_NAMED = 8
_ID_WORDS = {"id", "mrn", "accession", "index", "unnamed"}
NOT_A_SHAPE = re.compile(
    r"_(centroid_\w+|voxels|axial_slices|components|total_\w+|face_surface_cm2|mesh_volume_cm3)$"
)
"""Positions, counts that follow the scanner, and second ways of measuring the same size."""


@dataclass(frozen=True)
class FeatureChoice(ColumnChoice):
    """Marks a list of columns that may hold patterns. Left out, it means the default set."""


def chosen_features(
    cohort: Cohort,
    given: Sequence[str] | None,
    choice: ColumnChoice,
    context: Context,
    admit: Callable[[str, Column], bool],
    title: str = "Features",
) -> Rows:
    """Every row of the chosen columns. `admit` narrows the default set and the patterns."""
    patterns = [name for name in given or () if "*" in name and name not in cohort.record]
    if cohort.has_masks and (patterns or not given):
        cohort.refresh_features(context)
    named = [name for name in given or () if name not in patterns]
    index = cohort.rows(named, context).index
    table = cohort.known_table()
    types = dict(zip(table.columns, table.dtypes, strict=True))

    def entry(name: str) -> Column:
        column = cohort.column(name)
        is_plain = column.kind is None and types[name].kind in "fiu"
        return replace(column, kind="number" if is_plain else kind_of(table[name], column))

    def suitable(names: Sequence[str]) -> dict[str, Column]:
        return {
            name: column
            for name in names
            if (column := entry(name)).kind in choice.kinds
            and column.role not in ("id", "other")
            and admit(name, column)
            and (column.kind != "category" or table[name].nunique() <= MOST_LEVELS)
            and not looks_like_an_id(name, table, cohort)
        }

    columns = {} if given else _default_set(cohort, table, suitable)
    for name in given or ():
        if name in patterns:
            names = _without_outlines(cohort, [*types]) if name == "*" else matching(name, types)
            if not (matches := suitable(names)):
                remedy = "In a pattern, * stands for any text, as in tumor_*."
                raise InputError(f"No usable column matches “{name}”.", remedy)
            columns |= matches
        else:
            columns[name] = entry(name)
            _check(table, name, columns[name], choice, title)
    return Rows(table[list(columns)].set_axis(index), columns, _notes(cohort, columns))


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """In a pattern, * stands for any text, and case does not matter."""
    rule = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
    return [name for name in names if rule.fullmatch(name)]


def some_of(columns: Sequence[Column]) -> str:
    """Their labels in a phrase, of which a long list gives only the first."""
    return listed_in_part([f"“{column.label}”" for column in columns], _MOST_NAMED)


def _default_set(
    cohort: Cohort, table: pd.DataFrame, suitable: Callable[[Sequence[str]], dict[str, Column]]
) -> dict[str, Column]:
    measured = cohort.measurements
    names = []
    if measured and 2 * len(measured.cases) >= len(cohort):
        shapes = [name for name in measured.cases.columns[1:] if not NOT_A_SHAPE.search(name)]
        names = [*shapes, *cohort.features.dictionary]
        names = [name for name in names if name.startswith("tumor_")] or names
        names = [f"{name}_measured" if name in cohort.record else name for name in names]
        names = _without_outlines(cohort, [name for name in names if name in table])
    for candidates in (names, cohort.record.columns.tolist()):
        found = {
            name: column
            for name, column in suitable(candidates).items()
            if column.kind == "number" and column.role in (None, "predictor")
        }
        if found:
            return found
    raise InputError(
        f"{cohort.name} has no numeric predictors to use as features.",
        "Name columns under “Features”.",
    )


def _without_outlines(cohort: Cohort, names: list[str]) -> list[str]:
    """Less the shapes of a plan's BODY, couch and margins, unless the masks hold nothing else."""
    if not (measured := cohort.measurements):
        return names
    kinds = guessed_kinds(measured.by_case.values())
    if LEFT_OUT not in kinds.values() or set(kinds.values()) == {LEFT_OUT}:
        return names

    def is_of_an_outline(name: str) -> bool:
        owners = [key for key in kinds if name.startswith(f"{key}_")]
        return bool(owners) and kinds[max(owners, key=len)] == LEFT_OUT

    outlines = {
        f"{name}_measured" if name in cohort.record else name
        for name in filter(is_of_an_outline, measured.cases.columns)
    }
    return [name for name in names if name not in outlines]


def looks_like_an_id(name: str, table: pd.DataFrame, cohort: Cohort) -> bool:
    """Whole numbers that count the rows, or that never repeat and are named like an id."""
    if name == cohort.id_column:
        return True
    values = table[name].to_numpy()
    if values.dtype.kind not in "fiu" or len(values) < 10 or not float(values[0]).is_integer():
        return False
    if np.isinf(values).any():
        return False
    steps = np.diff(np.sort(values))
    is_named = not _ID_WORDS.isdisjoint(words_of(name)) and not np.any(values % 1)
    return bool((steps == 1).all() or (is_named and steps.all()))


def _check(
    table: pd.DataFrame, name: str, column: Column, choice: ColumnChoice, title: str
) -> None:
    remedy = f"Remove it from “{title}”"
    if column.role == "id":
        raise InputError(f"“{column.label}” identifies patients.", f"{remedy}.")
    if column.kind in choice.kinds:
        return
    values = table[name].dropna()
    if values.empty:
        raise InputError(f"“{column.label}” is missing in every row.", f"{remedy}.")
    words = values[pd.to_numeric(values.astype(str), errors="coerce").isna()]
    example = (words if len(words) else values).iloc[0]
    raise InputError(
        f"“{column.label}” does not hold numbers, but values such as “{example}”.",
        f"{remedy}, or correct its type.",
    )


def _notes(cohort: Cohort, columns: dict[str, Column]) -> tuple[str, ...]:
    notes = []
    if any(LARGEST_LESION in column.description for column in columns.values()):
        notes.append("A lesion’s features are those of each patient’s largest.")
    measured = any(name not in cohort.record for name in columns)
    if measured and cohort.measurements and (failures := cohort.measurements.failures):
        first = next(iter(failures.values()))
        notes.append(f"The masks of {len(failures):,} of the cases could not be measured. {first}")
    return tuple(notes)
