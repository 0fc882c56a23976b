"""Ties kept columns and hand-picked rows to their patients, however the file is later sorted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.filters import Levels, Step
from kitsview.cohort.saved import Additions, Kept
from kitsview.cohort.tables.reading import as_text
from kitsview.core.columns import Column, count_of


def to_save(cohort: Cohort, kept: Kept) -> Kept:
    """From values by case id. A row's number is no key, as sorting the file would change it."""
    if not cohort.numbered:
        return replace(kept, id_column=cohort.id_column)
    source = _as_read(cohort)
    values = source.record[source.id_column].map(kept.values).dropna()
    names = source.record.columns.drop(source.id_column).tolist()
    # A partition is of patients, so it must also hold for rows of theirs that are added later.
    for name in (name for name in names if kept.locked and source.column(name).role == "id"):
        ids = as_text(source.record[name])[values.index]
        if not ids.hasnans and values.groupby(ids).nunique().max() == 1:
            return replace(kept, values=dict(zip(ids, values, strict=True)), id_column=name)
    keys = _fingerprints(source.record, names)[values.index]
    return replace(kept, values=dict(zip(keys, values, strict=True)), row_columns=tuple(names))


def by_case(cohort: Cohort, kept: Kept) -> dict[str, str]:
    """A saved column's values, by the ids that the rows have now."""
    if kept.id_column == cohort.id_column and not cohort.numbered:
        return kept.values
    source = _as_read(cohort)
    names = list(kept.row_columns or [kept.id_column])
    if not set(names) <= set(source.record.columns.drop([source.id_column] * source.numbered)):
        return {}
    record = source.record
    keys = _fingerprints(record, names) if kept.row_columns else as_text(record[kept.id_column])
    pairs = zip(record[source.id_column], keys, strict=True)
    return {case: kept.values[key] for case, key in pairs if key in kept.values}


def lost_rows_note(name: str, kept: Kept, found: dict[str, str]) -> tuple[str, ...]:
    lost = len(kept.values) - len(found)
    if lost <= 0 or (found and not kept.row_columns):
        return ()
    return (
        f"“{name}” has no value for {count_of(lost, 'row')} that changed or left the file after "
        "it was saved. A column of unique ids lets a row be edited and keep its value.",
    )


def picked_rows(cohort: Cohort, steps: Sequence[Step]) -> Kept | None:
    """What the rows hold that these steps name by number, if they name any."""
    numbers = {n: n for step in steps if (own := _by_number(cohort, step)) for n in own.values}
    return to_save(cohort, Kept(Column("Row"), numbers)) if numbers else None


def with_rows_renumbered(original: Cohort, additions: Additions) -> Additions:
    """Saved subsets name the same rows as they did, wherever those now stand in the file."""
    subsets, subset_rows = dict(additions.subsets), {}
    for name, rows in additions.subset_rows.items():
        now = {old: new for new, old in by_case(original, rows).items()}
        subsets[name] = tuple(
            replace(step, filter=replace(own, values=tuple(now[n] for n in own.values if n in now)))
            if (own := _by_number(original, step))
            else step
            for step in subsets[name]
        )
        numbers = {key: now[old] for key, old in rows.values.items() if old in now}
        subset_rows[name] = replace(rows, values=numbers)
    return replace(additions, subsets=subsets, subset_rows=subset_rows)


def row_fingerprints(cohort: Cohort) -> pd.Series:
    """By case id, of all that the file holds on each row."""
    source = _as_read(cohort)
    names = source.record.columns.drop([source.id_column] * source.numbered).tolist()
    found = _fingerprints(source.record, names).set_axis(source.record[source.id_column])
    return found[~found.index.duplicated()]


def _by_number(cohort: Cohort, step: Step) -> Levels | None:
    own = step.filter
    is_by_number = cohort.numbered and own.column == cohort.id_column
    return own if is_by_number and isinstance(own, Levels) else None


def _fingerprints(record: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """Of what each row holds. Identical rows are told apart by a count."""
    cells = pd.DataFrame({name: comparable(record[name]) for name in names}, record.index)
    hashes = pd.util.hash_pandas_object(cells, index=False)
    return hashes.astype(str) + "-" + hashes.groupby(hashes).cumcount().astype(str)


def comparable(values: pd.Series) -> np.ndarray:
    """Numbers lose their last digits, which a spreadsheet changes when it saves them."""
    if values.dtype.kind not in "fiu":
        return as_text(values).to_numpy(object)
    fraction, exponent = np.frexp(values.to_numpy(float, na_value=np.nan))
    return np.where(values.isna(), np.nan, np.ldexp(fraction.round(11), exponent) + 0.0)


def _as_read(cohort: Cohort) -> Cohort:
    return cohort if cohort.original is None else cohort.original
