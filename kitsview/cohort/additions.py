"""Applies the user's additions to a cohort: joins, marks, declared types, then derived columns."""

from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

import pandas as pd
from pandas.api import types

from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.derived import Derived
from kitsview.cohort.identity import written_state
from kitsview.cohort.kept_columns import by_case, lost_rows_note, with_rows_renumbered
from kitsview.cohort.saved import Additions, Join, Mark, Verdict
from kitsview.cohort.tables.joining import Joined, join_table
from kitsview.cohort.tables.naming import free_name
from kitsview.cohort.tables.reading import as_text, read_table
from kitsview.cohort.tables.special_values import NOTE_SUFFIX, note_entries, split_notes
from kitsview.core.columns import Column, count_of
from kitsview.core.errors import InputError, reading

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_REVIEW_COLUMNS = {
    "review": Column(
        "Review",
        kind="category",
        role="other",
        levels={name: name.title() for name in get_args(Verdict)},
        description="The mark that the case was given in review.",
    ),
    "review_comment": Column("Review comment", kind="text", role="other"),
}
_CORRECTED = "mask_corrected"
_CORRECTED_ENTRY = Column(
    "Mask corrected",
    kind="boolean",
    role="other",
    description="Whether the case is measured on a saved correction, in place of its source mask.",
)


def with_additions(original: Cohort, additions: Additions) -> Cohort:
    """An addition that no longer fits the data is left out, with a note."""
    additions = with_rows_renumbered(original, additions)
    cohort = replace(original, additions=additions, original=original)

    def skip(what: str, error: InputError) -> Cohort:
        return replace(cohort, notes=(*cohort.notes, f"{what} was not applied. {error}"))

    def declare(names: list[str]) -> None:
        nonlocal cohort
        for name in names:
            try:
                cohort = with_entry(cohort, name, additions.dictionary[name])
            except InputError as error:
                cohort = skip(f"The dictionary entry of “{name}”", error)

    for join in additions.joins:
        try:
            cohort = joined(cohort, join).cohort
        except InputError as error:
            cohort = skip("A joined table", error)
    cohort = _with_corrected_column(_with_marks(cohort, additions))
    for name, kept in additions.kept.items():
        if name not in cohort.record:
            found = by_case(cohort, kept)
            values = cohort.record[cohort.id_column].map(found).astype(object)
            cohort = replace(
                cohort,
                record=_with_columns(cohort.record, {name: values}),
                dictionary={**cohort.dictionary, name: kept.entry},
                notes=(*cohort.notes, *lost_rows_note(name, kept, found)),
            )
    made = {derived.name for derived in additions.derived}
    declare([name for name in additions.dictionary if name not in made])
    for derived in additions.derived:
        try:
            cohort = with_derived(cohort, derived)
        except InputError as error:
            cohort = skip(f"The derived column “{derived.name}”", error)
        declare([derived.name] if derived.name in additions.dictionary else [])
    return cohort


def with_cases(cohort: Cohort, changed: Iterable[Case]) -> Cohort:
    """The cohort with these in place of its cases of the same ids, and yet to be measured."""
    by_id = {case.id: case for case in changed}

    def taking(own: Cohort) -> Cohort:
        return replace(own, cases={**own.cases, **by_id}, measurements=None)

    original = taking(cohort if cohort.original is None else cohort.original)
    additions, had_column = cohort.additions or Additions(), any(c.is_corrected for c in cohort)
    if len(cohort) == len(original) and any(_CORRECTED in own.formula for own in additions.derived):
        return with_additions(original, additions)
    return _with_corrected_column(replace(taking(cohort), original=original), had_column)


def joined(cohort: Cohort, join: Join) -> Joined:
    path = cohort.store.locate(join.path)
    cohort = replace(cohort, tables_read={**cohort.tables_read, path: written_state(path)})
    with reading(path):
        table = read_table(path, join.options)
        return join_table(cohort, table, path.name, join.options.id_column, join.on, join.loose)


def with_derived(cohort: Cohort, derived: Derived) -> Cohort:
    if derived.name in cohort.record or derived.name in derived.inputs:
        raise InputError(f"There is already a column “{derived.name}”.", "Choose another name.")
    if cohort.has_masks and any(name not in cohort.record for name in derived.inputs):
        return replace(cohort, pending=(*cohort.pending, derived))
    values = derived.compute(cohort.record)
    lost = int((values.isna() & cohort.record[derived.inputs].notna().all(axis="columns")).sum())
    note = f"“{derived.name}” is missing in {count_of(lost, 'row')} where its formula has no value."
    return replace(
        cohort,
        record=_with_columns(cohort.record, {derived.name: values}),
        dictionary={**cohort.dictionary, derived.name: derived.describe(cohort.column)},
        notes=(*cohort.notes, note) if lost else cohort.notes,
    )


def with_entry(cohort: Cohort, name: str, entry: Column) -> Cohort:
    """Describe a column. Its values take the declared type, and its role makes it a default."""
    dictionary = {**cohort.dictionary, name: entry}
    defaults, record = dict(cohort.defaults), cohort.record
    if entry.role != (old_role := cohort.column(name).role):
        defaults = {key: own for key, own in defaults.items() if (key, own) != (old_role, name)}
        if entry.role in ("time", "event", "outcome"):
            defaults[entry.role] = name
    if name in record and name != cohort.id_column:
        columns = _converted(record, name, entry)
        record = _with_columns(record, columns)
        dictionary = note_entries(columns, dictionary) | dictionary
    return replace(cohort, record=record, dictionary=dictionary, defaults=defaults)


def _with_marks(cohort: Cohort, additions: Additions) -> Cohort:
    """The columns appear with the first mark, and stay while anything saved refers to them."""
    taken = {*cohort.record.columns, *(derived.name for derived in additions.derived)}
    entries = {free_name(name, taken): entry for name, entry in _REVIEW_COLUMNS.items()}
    used = {step.filter.column for steps in additions.subsets.values() for step in steps}
    used |= {name for name in entries for derived in additions.derived if name in derived.formula}
    if not additions.marks and used.isdisjoint(entries):
        return cohort
    marks = [additions.marks.get(case, Mark()) for case in cohort.record[cohort.id_column]]
    values = [mark.verdict for mark in marks], [mark.comment or None for mark in marks]
    columns = {
        name: pd.Series(own, cohort.record.index, object)
        for name, own in zip(entries, values, strict=True)
    }
    record = _with_columns(cohort.record, columns)
    return replace(cohort, record=record, dictionary={**cohort.dictionary, **entries})


def _with_corrected_column(cohort: Cohort, wanted: bool = False) -> Cohort:
    """It appears with the first correction, and stays while anything saved refers to it."""
    corrected = [case.id for case in cohort if case.is_corrected]
    additions, own = cohort.additions or Additions(), cohort.original
    name = free_name(_CORRECTED, own.record.columns) if own is not None else _CORRECTED
    used = any(step.filter.column == name for steps in additions.subsets.values() for step in steps)
    used |= any(name in derived.formula for derived in additions.derived)
    if not (corrected or used or wanted):
        return cohort
    record = _with_columns(cohort.record, {name: cohort.record[cohort.id_column].isin(corrected)})
    return replace(cohort, record=record, dictionary={name: _CORRECTED_ENTRY, **cohort.dictionary})


def _converted(record: pd.DataFrame, name: str, entry: Column) -> dict[str, pd.Series]:
    values = record[name]
    found = kind_of(values, Column(name))
    if entry.kind in (None, found, "category", "text"):
        return {}
    if entry.kind == "number" and found == "boolean":
        return {name: values.astype(float)}
    if entry.kind == "number" and types.is_object_dtype(values):
        numbers, notes = (part.set_axis(values.index) for part in split_notes(as_text(values)))
        if numbers.notna().any():
            beside = {free_name(name + NOTE_SUFFIX, record.columns): notes}
            return {name: numbers, **(beside if notes.notna().any() else {})}
    if entry.kind == "boolean":
        truths = as_text(values).str.lower().map(_TRUTHS)
        if truths.count() == values.count():
            return {name: truths.astype("boolean" if truths.hasnans else bool)}
    raise InputError(
        f"The values of “{name}” cannot be read as {entry.kind}.",
        "Choose another type, or make a derived column.",
    )


def _with_columns(record: pd.DataFrame, columns: dict[str, pd.Series]) -> pd.DataFrame:
    if not columns:
        return record
    changed = record.copy(deep=False)
    for name, values in columns.items():
        changed[name] = values
    return changed
