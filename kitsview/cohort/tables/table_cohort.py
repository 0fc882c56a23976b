"""A table as a cohort: which column names the patient, and which hold the follow-up."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api import types

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.tables.naming import (
    free_name,
    id_rank,
    is_code_name,
    is_date_name,
    require_column,
    words_of,
)
from kitsview.cohort.tables.reading import Table, as_text
from kitsview.core.columns import Column, Role, describe
from kitsview.core.errors import InputError

_PLAIN_NAMES: dict[Role, tuple[str, ...]] = {
    "time": ("time", "futime", "followup", "followuptime", "survivaltime", "ostime", "duration"),
    "event": ("event", "status", "vitalstatus", "death", "dead", "died", "osevent", "osstatus"),
    "outcome": ("outcome",),
}
_DAY_COUNTS_FROM = 10_000
_TIME_UNITS = ("days", "weeks", "months", "years")


def cohort_of(table: Table, name: str, source: Path | None, id_column: str | None) -> Cohort:
    record, dictionary, notes = table.frame, dict(table.dictionary), list(table.notes)
    if id_column:
        require_column(id_column, record.columns)
        if fault := id_fault(record[id_column]):
            cause = f"“{id_column}” cannot name the rows: {fault}."
            raise InputError(cause, "Give each row an id of its own.", source)
    else:
        id_column = find_id_column(record)
    if id_column:
        dictionary[id_column] = replace(describe(dictionary, id_column), kind="text", role="id")
        record[id_column] = as_text(record[id_column])
        if fault := id_fault(record[id_column]):
            notes.append(
                f"Rows go by their numbers, because in “{id_column}” {fault}. Each row counts as "
                "one patient, except in analyses that allow for several."
            )
            id_column = None
    numbered = not id_column
    if not id_column:
        id_column = free_name("row", record.columns)
        record.insert(0, id_column, as_text(pd.Series(range(1, len(record) + 1))))
        dictionary[id_column] = Column("Row", kind="text", role="id")

    notes += [
        f"“{column}” holds numbers, perhaps a spreadsheet's day counts. Format them as dates."
        for column in record.columns
        if is_date_name(column) and record[column].dtype.kind in "if"
        if (record[column] > _DAY_COUNTS_FROM).any()
    ]
    defaults: dict[str, Any] = {}
    for role, plain_names in _PLAIN_NAMES.items():
        found = _only_match(record.columns, plain_names)
        if found and (role != "time" or types.is_numeric_dtype(record[found])):
            defaults[role] = found
            dictionary[found] = replace(describe(dictionary, found), role=role)
    cohort = Cohort(name, record, id_column, {}, dictionary, defaults, source, notes=tuple(notes))
    return replace(cohort, numbered=numbered)


def find_id_column(frame: pd.DataFrame) -> str | None:
    """The column most plainly named as an id, else a first column of distinct codes."""
    ranks = {name: rank for name in frame.columns if (rank := id_rank(name)) is not None}
    levels = {name: frame[name].nunique() for name in ranks}
    for name in sorted(ranks, key=lambda name: (-levels[name], ranks[name])):
        if is_code_name(name) or levels[name] > min(3, len(frame) - 1):
            return name
    for name in frame.columns[:1]:
        values = frame[name]
        is_text = types.infer_dtype(values) == "string" and not id_fault(values)
        if is_code_name(name) or (is_text and all(map(_is_code, values))):
            return name
    return None


def _is_code(text: str) -> bool:
    """P001 is one; a word or a file's path is not."""
    return bool(re.search(r"\d", text)) and not re.search(r"[\\/]|\.[a-z]{2,4}$", text)


def id_fault(ids: pd.Series) -> str:
    """Why these values cannot each name one row, if they cannot."""
    if ids.hasnans:
        return f"{ids.isna().sum():,} of {len(ids):,} values are missing"
    repeated = ids[ids.duplicated()].unique()
    return f"values repeat ({', '.join(map(str, repeated[:3]))})" if len(repeated) else ""


def _only_match(names: Iterable[str], plain_names: tuple[str, ...]) -> str | None:
    """The one column with such a name. Between `event` and `status`, the user chooses."""
    matches = [
        name
        for name in names
        if "".join(word for word in words_of(name) if word not in _TIME_UNITS) in plain_names
    ]
    return matches[0] if len(matches) == 1 else None
