"""Adds a second table's columns to a cohort, by id."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
from pandas.api import types

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.tables.naming import free_name, require_column
from kitsview.cohort.tables.reading import Table, as_text
from kitsview.cohort.tables.table_cohort import find_id_column, id_fault
from kitsview.core.columns import count_of, describe
from kitsview.core.errors import ChoiceNeededError, InputError

_BY_PATIENT_ID = "The cases were matched by the Patient ID in their DICOM files."

LOOSE_REMEDY = "join again ignoring leading zeros and letter case (--loose, or loose=True)"


@dataclass(frozen=True)
class Joined:
    cohort: Cohort
    key: str
    """The table's id column."""
    columns: list[str]
    matched: int
    only_in_cohort: list[str]
    only_in_table: list[str]
    remark: str = ""

    def describe(self) -> str:
        lines = [
            f"{self.matched:,} of {count_of(len(self.cohort), 'row')} match by “{self.key}”.",
            f"It adds {count_of(len(self.columns), 'column')}: {name_cases(self.columns, 8)}.",
        ]
        for where, ids in (("cohort", self.only_in_cohort), ("table", self.only_in_table)):
            lines += [f"Only in the {where} ({len(ids):,}): {name_cases(ids, 8)}."] * bool(ids)
        return "\n".join([*lines, self.remark]).strip()


def join_table(
    cohort: Cohort,
    table: Table,
    name: str,
    key: str | None = None,
    on: str | None = None,
    loose: bool = False,
) -> Joined:
    """Match the table's `key` to the cohort's `on`, by default their ids. Every row stays.

    With `loose`, ids match although their leading zeros or letter case differ.
    """
    frame, on = table.frame, on or cohort.id_column
    require_column(on, cohort.record.columns, cohort.name)
    title = cohort.column(on).label
    key = key or (on if on in frame else find_id_column(frame))
    if key is None:
        raise ChoiceNeededError(f"{name} has no plain id column.", "id_column", frame.columns[:12])  # type: ignore[arg-type]
    require_column(key, frame.columns, name)
    theirs, ours = as_text(frame[key]), as_text(cohort.record[on])
    if fault := id_fault(theirs):
        raise InputError(f"In “{key}” of {name}, {fault}.", "Give it one row per patient.")

    names, within = ours, _patient_ids(cohort, ours, theirs) if on == cohort.id_column else None
    ours = names if within is None else within
    if loose:
        theirs = _spelt_as(ours, theirs)
    found = ours.isin(theirs)
    only_ours, only_theirs = list(names[~found].dropna().unique()), list(theirs[~theirs.isin(ours)])
    hint = _near_miss(list(ours[~found].dropna()), only_theirs)
    if not found.any():
        raise InputError(
            f"No id in “{key}” of {name} ({name_cases(only_theirs, 3)}) is in “{title}” "
            f"({name_cases(only_ours, 3)}).",
            hint or "Choose the columns that hold the same ids.",
        )

    added = frame.drop(columns=key).set_axis(pd.Index(theirs))
    if not found.all():
        added = added.astype(
            {n: "boolean" for n, t in added.dtypes.items() if types.is_bool_dtype(t)}
        )
    taken, renamed = {*cohort.record.columns, *added.columns}, {}
    for column in added.columns:
        renamed[column] = free_name(column, taken) if column in cohort.record else column
        taken.add(renamed[column])
    added = added.reindex(pd.Index(ours)).set_axis(cohort.record.index).rename(columns=renamed)
    entries = {
        new: replace(entry, label=f"{entry.label} ({name})") if new != old else entry
        for old, new in renamed.items()
        for entry in [describe(table.dictionary, old)]
    }

    note = f"Joined {name} on “{title}”: {found.sum():,} of {count_of(len(ours), 'row')} matched."
    if within is not None:
        note += f" {_BY_PATIENT_ID}"
    if loose:
        note += " Leading zeros and letter case were ignored."
    if only_ours:
        note += f" Not in that table: {name_cases(only_ours)}."
    if only_theirs:
        note += f" Not in the cohort: {name_cases(only_theirs)}."
    joined = replace(
        cohort,
        record=pd.concat([cohort.record, added], axis="columns"),
        dictionary={**cohort.dictionary, **entries},
        notes=(*cohort.notes, f"{note} {hint}".strip(), *(f"{name}: {n}" for n in table.notes)),
    )
    remark = f"{_BY_PATIENT_ID * (within is not None)} {hint}".strip()
    columns = list(added.columns)
    return Joined(joined, key, columns, int(found.sum()), only_ours, only_theirs, remark)


def _patient_ids(cohort: Cohort, ours: pd.Series, theirs: pd.Series) -> pd.Series | None:
    """Those within the cases' DICOM files, if the table has them and none of the cases' ids."""
    wanted = set(theirs.map(_bare))
    if not wanted.isdisjoint(ours.dropna().map(_bare)):
        return None
    from kitsview.cohort.layouts.dicom_folders import patient_id

    ids = {case.id: own for case in cohort if (own := patient_id(case))}
    return None if wanted.isdisjoint(map(_bare, ids.values())) else ours.map(ids).astype(object)


def _spelt_as(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    for ids in (ours.dropna().unique(), theirs):
        seen: dict[str, str] = {}
        for text in ids:
            if (other := seen.setdefault(_bare(text), text)) != text:
                cause = f"“{other}” and “{text}” would be taken for one patient."
                raise InputError(cause, "Match the ids exactly.")
    spellings = {_bare(text): text for text in ours.dropna()}
    return theirs.map(lambda text: spellings.get(_bare(text), text))


def _bare(text: str) -> str:
    return text.casefold().lstrip("0")


def _near_miss(ours: Sequence[str], theirs: Sequence[str]) -> str:
    loose = {_bare(text): text for text in theirs}
    for text in ours:
        if other := loose.get(_bare(text)):
            return (
                f"“{text}” and “{other}” are different ids. If they are one patient, "
                f"{LOOSE_REMEDY}."
            )
    return ""
