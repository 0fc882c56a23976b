"""The rows that an analysis can use, with notes on what was left out and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kitsview.analyses.contract import BaseParams, ColumnChoice
from kitsview.analyses.parameters import Parameter, parameters_of
from kitsview.analyses.wording import listed
from kitsview.cohort.case_columns import LARGEST_LESION
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.tables.naming import names_the_patient
from kitsview.core.columns import Column, Dictionary, Kind, count_of, level_text
from kitsview.core.context import Context
from kitsview.core.errors import InputError

_KIND_NAMES: Mapping[Kind, str] = {
    "number": "numbers",
    "category": "categories",
    "boolean": "yes or no",
    "date": "dates",
    "text": "free text",
}


@dataclass(frozen=True)
class Rows:
    table: pd.DataFrame
    """Indexed by case id."""
    columns: Dictionary
    """An entry for each column of the table, with its kind filled in."""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    @property
    def cases(self) -> np.ndarray:
        return self.table.index.to_numpy(dtype=object)

    def numbers(self, name: str) -> np.ndarray:
        return self.table[name].to_numpy(dtype=float, na_value=np.nan)

    def levels(self, name: str) -> list[Any]:
        """The values that occur: in the dictionary's order, else a Categorical's, else sorted."""
        values = self.table[name].astype("category").cat.remove_unused_categories()
        declared = {level: place for place, level in enumerate(self.columns[name].levels)}
        return sorted(
            values.cat.categories, key=lambda value: declared.get(level_text(value), len(declared))
        )

    def holds(self, name: str, level: Any) -> np.ndarray:
        return self.table[name].isin([level]).to_numpy()

    def complete(self) -> "Rows":
        """Without the rows that have a missing or infinite value."""
        faults = []
        for name, column in self.columns.items():
            faults.append((f"“{column.label}” is missing", self.table[name].isna().to_numpy()))
            if column.kind == "number":
                faults.append((f"“{column.label}” is infinite", np.isinf(self.numbers(name))))
        return self.without(faults)

    def without(self, faults: Sequence[tuple[str, np.ndarray]], noun: str = "row") -> "Rows":
        """Leave out rows. Each fault is a clause, such as “Age is missing”, and its rows."""
        reasons = [f"{fault} in {own.sum():,}" for fault, own in faults if own.any()]
        if not reasons:
            return self
        faulty = np.any([own for _, own in faults], axis=0)
        if faulty.all():
            raise InputError(
                f"No {noun} can be used: {listed(reasons)} of {len(self):,}.",
                "Choose other columns or options, or correct the values.",
            )
        note = f"Left out {faulty.sum():,} of {count_of(len(self), noun)}: {listed(reasons)}."
        return Rows(self.table[~faulty], self.columns, (*self.notes, note))


def chosen_rows(cohort: Cohort, params: BaseParams, context: Context) -> Rows:
    """Every row of the columns that `params` names, each checked against its ColumnChoice."""
    choices = [
        (name, parameter, choice)
        for parameter in parameters_of(type(params))
        if (choice := parameter.marker(ColumnChoice))
        for name in _names(getattr(params, parameter.name))
    ]
    table = cohort.rows([name for name, _, _ in choices], context)
    columns = {
        name: replace(cohort.column(name), kind=kind_of(table[name], cohort.column(name)))
        for name in table.columns
    }
    for name, parameter, choice in choices:
        _check(table[name].dropna(), columns[name], parameter, choice)
    return Rows(table, columns, tuple(_measurement_notes(cohort, columns)))


def _names(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def _check(values: pd.Series, column: Column, parameter: Parameter, choice: ColumnChoice) -> None:
    remedy = f"Choose another column for “{parameter.title}”"
    if values.empty:
        raise InputError(f"“{column.label}” is missing in every row.", f"{remedy}.")
    if column.kind is None or column.kind in choice.kinds:
        return
    # One word among numbers is the usual reason, so that is the value to show.
    words = values[pd.to_numeric(values.astype(str), errors="coerce").isna().to_numpy()]
    case, example = next((words if len(words) else values).items())
    raise InputError(
        f"“{column.label}” holds {_KIND_NAMES[column.kind]}, such as “{example}” for {case}.",
        f"{remedy}: it takes {', or '.join(_KIND_NAMES[kind] for kind in choice.kinds)}.",
    )


def _measurement_notes(cohort: Cohort, columns: Dictionary) -> list[str]:
    notes = []
    if largest := [f"“{c.label}”" for c in columns.values() if LARGEST_LESION in c.description]:
        notes.append(f"Only each patient’s largest lesion counts in {listed(largest)}.")
    measured = any(name not in cohort.record for name in columns)
    if measured and cohort.measurements and (failures := cohort.measurements.failures):
        first = next(iter(failures.values()))
        notes.append(f"The masks of {name_cases(list(failures))} could not be measured. {first}")
    return notes


def repeated_ids(cohort: Cohort) -> pd.Series | None:
    """In a table of visits or of lesions, the column that names the patient."""
    for name in cohort.record.columns.drop(cohort.id_column):
        is_id = (cohort.numbered and cohort.column(name).role == "id") or names_the_patient(name)
        if is_id and (ids := cohort.record[name].dropna()).duplicated().any():
            return ids
    return None


def patient_ids(cohort: Cohort, cases: np.ndarray, column: str = "") -> np.ndarray:
    """The patient of each of these rows. A row that names none is a patient of its own."""
    if (ids := cohort.record[column].dropna() if column else repeated_ids(cohort)) is None:
        return cases
    by_case = dict(zip(cohort.record.loc[ids.index, cohort.id_column], ids, strict=True))
    names = [level_text(by_case[case]) if case in by_case else f"row {case}" for case in cases]
    return np.array(names, dtype=object)


def patient_numbers(cohort: Cohort, cases: np.ndarray) -> np.ndarray:
    """A number for each of these rows, from 0, which a patient's rows share."""
    return pd.factorize(patient_ids(cohort, cases))[0]


def repeats_warning(cohort: Cohort) -> str:
    """To end a summary that would otherwise pass a table of visits off as one of patients."""
    if (ids := repeated_ids(cohort)) is None:
        return ""
    return (
        f" These are rows, not patients: “{cohort.column(str(ids.name)).label}” has only "
        f"{ids.nunique():,} values in {len(ids):,} rows, so tests overstate the evidence."
    )


def repeat_notes(cohort: Cohort) -> list[str]:
    cases = cohort.record[cohort.id_column]
    repeated = [str(case) for case in cases[cases.duplicated()].unique()]
    if not repeated:
        return []
    return [
        f"There are several rows for {count_of(len(repeated), 'id')} ({name_cases(repeated)}). "
        "Each row counts as another patient, which makes intervals too narrow and p too small."
    ]
