"""KiTS23 withholds an eGFR where earlier releases say “>=90”, so those gaps are not chance."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.kits_record import NOT_RELEASED
from kitsview.cohort.tables.special_values import NOTE_SUFFIX

_CAP = 90


def with_withheld_at_cap(cohort: Cohort) -> Cohort:
    """Left as gaps, they would take the best kidneys out of an outcome, or impute them as worse."""
    record, changes = cohort.record, {}
    for name, withheld in _withheld(cohort, record.columns.tolist()).items():
        changes[name] = record[name].mask(withheld, _CAP)
    return replace(cohort, record=record.assign(**changes)) if changes else cohort


def withheld_cap(cohort: Cohort, name: str) -> float | None:
    return float(_CAP) if _withheld(cohort, [name]) else None


def withheld_notes(cohort: Cohort, names: Collection[str]) -> list[str]:
    return [
        f"KiTS23 withholds “{cohort.column(name).label}” in {withheld.sum():,} rows. They count "
        f"as {_CAP} or more, which is what KiTS19 gives for most of those that it shares."
        for name, withheld in _withheld(cohort, names).items()
    ]


def _withheld(cohort: Cohort, names: Collection[str]) -> dict[str, pd.Series]:
    record = cohort.record
    noted = [name for name in names if name + NOTE_SUFFIX in record and name in record]
    found = {name: record[name + NOTE_SUFFIX].isin([NOT_RELEASED]) for name in noted}
    return {name: rows for name, rows in found.items() if rows.any()}
