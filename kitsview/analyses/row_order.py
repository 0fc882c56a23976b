"""One order for a table's rows, so that sorting a sheet changes no fold, resample or sum."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from kitsview.analyses.rows import patient_ids, patient_numbers, repeated_ids
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.kept_columns import comparable
from kitsview.cohort.tables.naming import words_of
from kitsview.core.result import Result

_COUNTED = {"visit", "timepoint", "occasion", "session", "scan", "phase", "lesion", "slice"}
_COUNTING = {"id", "no", "nr", "num", "number", "index", "name", "label"}
_EARLIEST = re.compile("base|pre|before|screen|initial|first")
_BY_ROW = ("links", "row_overlays")
"""The artefacts that hold, by table, something for each of its rows."""
_MANY = 15
_DIGITS = re.compile(r"\d+")


@contextmanager
def in_standard_order(cohort: Cohort, patient: object = None) -> Iterator[Cohort]:
    """The cohort itself, if it is in that order. `patient` may name the column of patients."""
    if len(cohort) < 2:
        yield cohort
        return
    order = _standard_order(cohort, patient)
    ids = [own for own in cohort.record[cohort.id_column].to_numpy()[order] if own in cohort.cases]
    cases = {case: cohort.cases[case] for case in (*ids, *cohort.cases)}
    if (order == np.arange(len(order))).all() and list(cases) == list(cohort.cases):
        yield cohort
        return
    ordered = replace(
        cohort,
        record=cohort.record.iloc[order].reset_index(drop=True),
        cases=cases,
        original=cohort if cohort.original is None else cohort.original,
    )
    measured = ordered.measurements
    try:
        yield ordered
    finally:  # what was measured on the way is kept, unless another thread has brought newer
        if cohort.measurements is measured:
            cohort.measurements, cohort.notes = ordered.measurements, ordered.notes


def _standard_order(cohort: Cohort, patient: object) -> np.ndarray:
    """By id. With none, by patient and visit, and otherwise by a digest of the row.

    Sorting by the values themselves would make each patient's first row the smallest.
    """
    record, keys = cohort.record, []
    if not cohort.numbered:
        keys.append(_ranks(record[cohort.id_column]))
        if record[cohort.id_column].is_unique:
            return np.argsort(keys[0])
    elif name := _patient_column(cohort, patient):
        keys.append(_ranks(record[name]))
    if keys:
        keys += [_ranks(record[name]) for name in _sequences(cohort, keys[0])]
    return np.lexsort([*keys, *_digests(cohort)][::-1])


def _patient_column(cohort: Cohort, given: object) -> str | None:
    """A first column of many whole numbers or codes is mostly one, whatever it is called."""
    if isinstance(given, str) and given in cohort.record:
        return given
    if (ids := repeated_ids(cohort)) is not None:
        return str(ids.name)
    for name in cohort.record.columns.drop(cohort.id_column)[:1]:
        if cohort.record[name].dtype.kind in "iuO" and cohort.record[name].nunique() >= _MANY:
            return name
    return None


def _sequences(cohort: Cohort, patients: np.ndarray) -> list[str]:
    """The columns that say which of a patient's rows comes first. No outcome does."""
    from kitsview.analyses.modelling.guards import sounds_like_a_result
    from kitsview.analyses.time_to_event.visit_times import visit_clocks

    follow_up = cohort.defaults.get("time") if "event" in cohort.defaults else None
    clocks = [
        name
        for name in visit_clocks(cohort, patients)
        if name != follow_up and not sounds_like_a_result(name, cohort.column(name))
    ]
    words = {name: set(words_of(name)) - _COUNTING for name in cohort.record.columns}
    counters = [name for name, own in words.items() if own and own <= _COUNTED]
    return sorted([*counters, *clocks], key=lambda name: cohort.record[name].dtype.kind == "O")


def _ranks(values: pd.Series) -> np.ndarray:
    """Gaps come last. Text is read as people read it: P2 before P10, and “pre” before “post”."""
    codes, levels = pd.factorize(values, sort=values.dtype.kind != "O")
    ranks = np.arange(len(levels))
    if values.dtype.kind == "O":
        keys = [_reading_key(str(level)) for level in levels]
        ranks = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
    return np.append(ranks, len(levels))[codes]


def _reading_key(text: str) -> tuple[bool, str, str]:
    padded = _DIGITS.sub(lambda digits: digits[0].zfill(20), text)
    return not _EARLIEST.match(text.casefold()), padded, text


def _digests(cohort: Cohort) -> Iterator[np.ndarray]:
    """Of the file's columns up to the first of decimals, and then of all.

    So a column that is added later seldom matters, and no row's place depends on other rows.
    """
    read = cohort.record if cohort.original is None else cohort.original.record
    digests, is_short = np.zeros(len(cohort), np.uint64), True
    for name in cohort.record.columns.intersection(read.columns).drop(cohort.id_column):
        values = cohort.record[name]
        digests = pd.util.hash_array(digests + pd.util.hash_array(comparable(values)))
        if is_short and values.dtype.kind == "f":
            is_short = False
            yield digests
            if len(pd.unique(digests)) == len(digests):
                return
    yield digests


def places_in_file(cohort: Cohort) -> np.ndarray:
    """Each row's place among these rows as the user has them, from 0."""
    read = cohort if cohort.original is None else cohort.original
    ids = pd.Index(read.record[read.id_column]).unique()
    return np.argsort(np.argsort(ids.get_indexer(cohort.record[cohort.id_column]), kind="stable"))


def are_first(cohort: Cohort, cases: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Which of these rows is its patient's earliest or, where no column says, first in the file.

    A file that scatters its patients has been sorted by something else, such as size. Its order
    would pick every smallest lesion, so it does not count.
    """
    if (count := len(np.unique(patients))) == len(patients):
        return np.ones(count, bool)
    record = cohort.record.drop_duplicates(cohort.id_column)
    record = record.iloc[pd.Index(record[cohort.id_column]).get_indexer(pd.Index(cases))]
    read = cohort if cohort.original is None else cohort.original
    own = replace(cohort, record=record.reset_index(drop=True), original=read)
    keys, places = [_ranks(record[name]) for name in _sequences(own, patients)], places_in_file(own)
    are_together = 2 * (np.diff(patients[np.argsort(places)]) == 0).sum() > len(patients) - count
    order = np.lexsort([*keys, places * are_together][::-1])
    return ~pd.Series(patients[order], order).duplicated().sort_index().to_numpy()


def first_rows(cohort: Cohort) -> Cohort:
    """Each patient's first row, for tests and folds that need their rows independent."""
    if repeated_ids(cohort) is None:
        return cohort
    cases = cohort.record[cohort.id_column].to_numpy(object)
    first = are_first(cohort, cases, patient_numbers(cohort, cases))
    return cohort.subset(first, "each patient’s first row")


def restore_order(result: Result, cohort: Cohort, ordered: Cohort) -> None:
    """Tables that list the rows or the patients of `ordered` in turn get the user's order back."""
    if ordered is cohort:
        return
    cases = [own.record[own.id_column].to_numpy(object) for own in (ordered, cohort)]
    names = {"case": cases, "patient": [patient_ids(cohort, own) for own in cases]}
    for key, table in result.tables.items():
        if (field := next((own for own in names if own in table), None)) is None:
            continue
        now, wanted = (pd.Index(own).unique().get_indexer(table[field]) for own in names[field])
        runs = np.cumsum(np.diff(now, prepend=0) < 0)
        if len(table) and (now >= 0).all() and _are_blocks(table.drop(columns=field), runs):
            order = np.lexsort((wanted, runs))
            result.tables[key] = table.iloc[order].reset_index(drop=True)
            for by_table in (result.artefacts.get(name, {}) for name in _BY_ROW):
                if key in by_table:
                    by_table[key] = [by_table[key][row] for row in order]


def _are_blocks(table: pd.DataFrame, runs: np.ndarray) -> bool:
    """Each run of rows has its own label, such as a model or a repeat. In a ranking, none has."""
    if not runs[-1]:
        return True
    opens, changes = np.diff(runs) > 0, np.zeros(len(runs) - 1, bool)
    for _, values in table.items():
        steps = (
            np.diff(pd.factorize(values.astype(str) if values.dtype == object else values)[0]) != 0
        )
        changes |= steps & (not steps[~opens].any())
        if changes[opens].all():
            return True
    return False
