"""Serial values as one list of visits, whether a table has a row or a column for each visit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import (
    Advanced,
    BaseParams,
    CaseChoice,
    ColumnChoice,
    Live,
)
from kitsview.analyses.rows import Rows, chosen_rows, repeated_ids
from kitsview.analyses.survival._follow_up import Patient, TimeUnit
from kitsview.analyses.survival._time_axis import Unit
from kitsview.analyses.survival._visit_times import (
    UNITS,
    days_between,
    length_of,
    time_columns,
    unit_of,
    varies_within,
)
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.kits_record import NOT_RELEASED
from kitsview.cohort.tables.special_values import NOTE_SUFFIX
from kitsview.core.columns import Column, count_of, level_text
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError

_EGFR_CAP = 90
_SIDES = {">": 1, "≥": 1, "<": -1, "≤": -1}

ShownCase = Annotated[
    str | None,
    CaseChoice(),
    Live(),
    Field(title="Patient drawn", description="A case, or in a table of visits a patient’s id."),
]


class VisitParams(BaseParams):
    values: Annotated[list[str], ColumnChoice(("number",), default="serial_values")] = Field(
        title="Serial values",
        description="One column if the table has a row for each visit, else one for each visit.",
        min_length=1,
    )
    visit_times: Annotated[list[str] | None, ColumnChoice(("number", "date")), Advanced()] = Field(
        default=None,
        title="Visit times",
        description="The time or date of each column of values, if no name makes it plain.",
    )
    patient: Patient = None
    start: Annotated[str | None, ColumnChoice(("date",)), Advanced()] = Field(
        default=None, title="Start date", description="The date from which other dates count."
    )
    time_unit: TimeUnit = None
    per: Annotated[Unit, Advanced()] = Field(
        default="years", title="Report time in", description="The unit of axes, rates and slopes."
    )


@dataclass(frozen=True)
class Visits:
    rows: Rows
    """One for each visit, by patient and then by time, under the case id of its row."""
    names: np.ndarray
    """Each patient's id. A patient may have no visit."""
    value_column: Column
    time_column: Column
    source_unit: Unit | None
    unit_assumed: bool
    """Nothing stated the unit of the visit times."""
    dated: bool
    source: Rows
    """The cohort's rows, by patient and then by time, under the patient's place in `names`."""
    id_field: str
    """What tables call a patient's id: `case` where it is one, and so can be opened."""

    @property
    def patient(self) -> np.ndarray:
        return self.rows.table["patient"].to_numpy()

    @property
    def time(self) -> np.ndarray:
        return self.rows.numbers("time")

    @property
    def value(self) -> np.ndarray:
        return self.rows.numbers("value")

    @property
    def bound(self) -> np.ndarray:
        """1 for a value such as “>=90”, and −1 for one such as “<5”."""
        return self.rows.table["bound"].to_numpy()

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.patient, minlength=len(self.names))

    @property
    def firsts(self) -> np.ndarray:
        """The first visit of each patient who has one."""
        return np.flatnonzero(np.diff(self.patient, prepend=-1))

    @property
    def moments(self) -> np.ndarray:
        """How many different times each patient was seen at."""
        new = (np.diff(self.patient, prepend=-1) != 0) | (np.diff(self.time, prepend=0) != 0)
        return np.bincount(self.patient[new], minlength=len(self.names))

    @property
    def size(self) -> str:
        return f"{count_of(len(self.rows), 'visit')} of {count_of(len(self.names), 'patient')}"

    @property
    def per_time(self) -> str:
        return f"per {self.time_column.unit[:-1] or f'unit of {self.time_column.label}'}"

    def title(self, patient: int) -> str:
        return "patient " * (self.id_field != "case") + self.names[patient]

    def noting(self, *notes: str) -> "Visits":
        return replace(self, rows=replace(self.rows, notes=(*self.rows.notes, *notes)))

    def changed(self, **fields: np.ndarray) -> "Visits":
        return replace(self, rows=replace(self.rows, table=self.rows.table.assign(**fields)))

    def without(self, faults: Sequence[tuple[str, np.ndarray]]) -> "Visits":
        return replace(self, rows=self.rows.without(faults, "visit"))

    def without_patients(self, faults: Sequence[tuple[str, np.ndarray]]) -> "Visits":
        patients = Rows(pd.DataFrame(index=range(len(self.names))), {}).without(faults, "patient")
        return self.only(patients.table.index.to_numpy()).noting(*patients.notes)

    def only(self, kept: np.ndarray) -> "Visits":
        """These patients, given by their places in rising order."""
        place = np.full(len(self.names), -1)
        place[kept] = np.arange(len(kept))
        table = self.rows.table.assign(patient=place[self.patient])
        source = self.source.table.set_axis(pd.Index(place[self.source.table.index]))
        return replace(
            self,
            rows=replace(self.rows, table=table[table["patient"] >= 0]),
            names=self.names[kept],
            source=replace(self.source, table=source[source.index >= 0]),
        )

    def varying(self, name: str) -> np.ndarray:
        """The patients whose rows differ in this column."""
        table = self.source.table
        return self.names[varies_within(table[name], table.index.to_numpy()).to_numpy()]

    def baseline(self, names: Sequence[str]) -> Rows:
        """A row for each patient. A value that never changes need stand in only one of theirs."""
        table, values, notes = self.source.table, {}, []
        for name in names:
            if changing := len(self.varying(name)):
                values[name] = table.loc[~table.index.duplicated(), name]
                notes.append(
                    f"“{self.source.columns[name].label}” changes between the visits of "
                    f"{count_of(changing, 'patient')}. Its value at the first is used."
                )
            else:
                values[name] = table[name].groupby(level=0).first()
        frame = pd.DataFrame(values, pd.RangeIndex(len(self.names))).set_axis(pd.Index(self.names))
        return Rows(frame, {name: self.source.columns[name] for name in values}, tuple(notes))

    def shown(self, case: str | None, everyone: np.ndarray) -> tuple[int, list[str]]:
        """The patient to draw, and a note if that is not the one who was asked for."""
        if case is None or case in self.names:
            return 0 if case is None else self.names.tolist().index(case), []
        if case not in everyone:
            remedy = f"Name one by its id, such as {self.names[0]}."
            raise InputError(f"There is no patient “{case}” in these rows.", remedy)
        return 0, [f"Patient {case} was left out, so {self.names[0]} is drawn."]


def read_visits(
    cohort: Cohort, params: VisitParams, context: Context, likely_unit: Unit | None = None
) -> Visits:
    """`likely_unit` is that of visit times whose column, name and parameters all state none."""
    ids, id_field = _patients(cohort, params, context)
    values = list(dict.fromkeys(params.values))
    if len(values) == 1 and not ids.dropna().duplicated().any():
        raise InputError(
            f"No patient has a second value of “{cohort.column(values[0]).label}”.",
            "Choose a column for each visit or, if rows are visits, name the “Patient” column.",
        )
    pairs = dict(zip(values, time_columns(cohort, values, params.visit_times, ids), strict=True))
    held = cohort.rows([*pairs, *pairs.values()], context).notna()
    # In a subset, a late visit may be one that nobody reached.
    pairs = {name: when for name, when in pairs.items() if held[[name, when]].any().all()} or pairs
    chosen = params.model_copy(update={"values": [*pairs], "visit_times": [*pairs.values()]})
    source = chosen_rows(cohort, chosen, context)
    patient, names = pd.factorize(ids.to_numpy())
    clocks = [source.columns[name] for name in pairs.values()]
    stated = [unit_of(name, source.columns[name]) or params.time_unit for name in pairs.values()]
    units = [unit or likely_unit for unit in stated]
    dated = _are_dates(clocks, units)

    parts, faults = [], [("the patient’s id is missing", np.tile(patient < 0, len(pairs)))]
    origin = _origins(source, [params.start] if params.start else [*pairs.values()], patient, dated)
    for place, ((name, when), unit) in enumerate(zip(pairs.items(), units, strict=True)):
        time = days_between(origin, source.table[when]) if dated else source.numbers(when)
        part = _part(cohort, source, name, time / (length_of(params.per, unit) if unit else 1))
        if before := when == f"{name}_days" and source.columns[when].known == "before surgery":
            part["time"] = -part["time"].abs()  # KiTS counts these days up to surgery
        parts.append(part.assign(patient=patient, column=place, before=before))
        own = np.repeat(np.arange(len(pairs)) == place, len(part))
        faults += [
            (fault, own & np.tile(rows, len(pairs)))
            for fault, rows in _faults(part, source, name, when, params.start)
        ]
    table = pd.concat(parts)
    same = ["patient", "time", "value", "before"]
    again = table.duplicated(same) & ~table.duplicated([*same, "column"])
    again &= ~np.any([rows for _, rows in faults], axis=0)
    faults.append(("another column holds the same visit", again.to_numpy()))
    rows = Rows(table, {}, source.notes).without(faults, "visit")

    order = np.lexsort((parts[0]["time"], patient))[(patient < 0).sum() :]
    visits = Visits(
        replace(rows, table=rows.table.sort_values(["patient", "time", "column"])),
        names,
        _value_column([source.columns[name] for name in pairs]),
        _time_column(clocks, params, known=units[0] is not None),
        units[0],
        None in stated,
        dated,
        Rows(source.table.iloc[order].set_axis(pd.Index(patient[order])), source.columns),
        id_field,
    )
    if len(pairs) == 1:
        counted = "" if dated else f", in {units[0] or 'a unit that is not stated'}"
        visits = visits.noting(f"Each row is a visit, timed by “{clocks[0].label}”{counted}.")
    if withheld := visits.rows.table["withheld"].sum():
        visits = visits.noting(
            f"The release withholds {count_of(withheld, 'value')}, which count as {_EGFR_CAP} or "
            "more, as nearly all those that KiTS19 shares are."
        )
    return visits


def _patients(cohort: Cohort, params: VisitParams, context: Context) -> tuple[pd.Series, str]:
    repeated = repeated_ids(cohort)
    name = params.patient or (cohort.id_column if repeated is None else str(repeated.name))
    if name == cohort.id_column:
        return cohort.record[name], "case"
    values = cohort.rows([name], context)[name].astype(object)
    return values.map(level_text, na_action="ignore"), "patient"


def _are_dates(clocks: Sequence[Column], units: Sequence[Unit | None]) -> bool:
    if len({clock.kind for clock in clocks}) > 1:
        raise InputError("Some visit times are dates and some are not.", "Use one or the other.")
    if None in units and any(units):
        cause = f"The unit of “{clocks[units.index(None)].label}” is not known."
        raise ChoiceNeededError(cause, "time_unit", UNITS)
    return clocks[0].kind == "date"


def _origins(source: Rows, names: Sequence[str], patient: np.ndarray, dated: bool) -> pd.Series:
    """For each row, its patient's earliest date in these columns."""
    if not dated:
        return pd.Series()
    dates = source.table[list(names)].apply(pd.to_datetime, utc=True).min(axis=1)
    return dates.groupby(patient).transform("min")


def _part(cohort: Cohort, source: Rows, name: str, time: np.ndarray) -> pd.DataFrame:
    """One column's visits. The note beside a value says whether it is only a bound."""
    blank = pd.Series(None, cohort.record.index, object)
    note = cohort.record.get(name + NOTE_SUFFIX, blank).astype(str)
    withheld = (note == NOT_RELEASED).to_numpy()
    value = np.where(withheld, _EGFR_CAP, source.numbers(name))
    side = note.str.extract(r"^([<>≤≥])=?\s*[-\d.,]+$")[0].map(_SIDES).fillna(0).to_numpy(int)
    fields = {"time": time, "value": value, "bound": side + withheld, "withheld": withheld}
    return pd.DataFrame(fields, source.table.index)


def _faults(
    part: pd.DataFrame, source: Rows, name: str, when: str, start: str | None
) -> list[tuple[str, np.ndarray]]:
    value, label = part["value"].to_numpy(), source.columns[name].label
    clock = " or ".join(f"“{source.columns[each].label}”" for each in (when, start) if each)
    return [
        (f"“{label}” is missing", np.isnan(value)),
        (f"“{label}” is infinite", np.isinf(value)),
        (f"{clock} is missing", np.isfinite(value) & ~np.isfinite(part["time"].to_numpy())),
    ]


def _value_column(columns: Sequence[Column]) -> Column:
    """Named by the first run of words that all the labels share."""
    first = columns[0]
    if other := next((column for column in columns if column.unit != first.unit), None):
        cause = f"“{first.title}” and “{other.title}” are not in the same unit."
        raise InputError(cause, "Choose columns that hold one measurement at different visits.")
    words = [re.findall(r"[^\W\d_]+", column.label.split(",")[0]) for column in columns]
    shared = set(words[0]).intersection(*words)
    run = takewhile(shared.__contains__, dropwhile(lambda word: word not in shared, words[0]))
    return Column(first.label if len(columns) == 1 else " ".join(run) or "Value", first.unit)


def _time_column(clocks: Sequence[Column], params: VisitParams, known: bool) -> Column:
    if not known:
        return Column(clocks[0].label if len(clocks) == 1 else "Time")
    if clocks[0].kind == "date":
        return Column(f"Time since the {'start' if params.start else 'first visit'}", params.per)
    return Column("Time after surgery" if all(c.known for c in clocks) else "Time", params.per)
