"""Serial values as one list of visits, whether a table has a row or a column for each visit."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import (
    Advanced,
    BaseParams,
    Carried,
    CaseChoice,
    ColumnChoice,
    Live,
)
from kitsview.analyses.rows import Rows, chosen_rows, repeated_ids
from kitsview.analyses.survival._visits import Visits
from kitsview.analyses.time_to_event.follow_up import Patient, TimeUnit
from kitsview.analyses.time_to_event.time_axis import Unit
from kitsview.analyses.time_to_event.visit_times import (
    UNITS,
    days_between,
    length_of,
    time_columns,
    unit_of,
)
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.kits_record import NOT_RELEASED
from kitsview.cohort.tables.special_values import NOTE_SUFFIX
from kitsview.core.columns import Column, count_of, level_text
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError

_EGFR_CAP = 90
_MOST_REPEATS = 0.1
_SIDES = {">": 1, "≥": 1, "<": -1, "≤": -1}

ShownCase = Annotated[
    str | None,
    CaseChoice(),
    Live(),
    Field(title="Patient drawn", description="A case, or in a table of visits a patient’s id."),
]

_MOST_NAMED = 4
"""Of more columns than this, a note does not list the gaps of each."""


class VisitParams(BaseParams):
    values: Annotated[list[str], ColumnChoice(("number",), default="serial_values")] = Field(
        title="Serial values",
        description="One column if the table has a row for each visit, else one for each visit.",
        min_length=1,
    )
    visit_times: Annotated[
        list[str] | None,
        ColumnChoice(("number", "date")),
        Advanced(),
        Carried("times of the values"),
    ] = Field(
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
    if len(pairs) > _MOST_NAMED:
        faults[1:] = [
            ("the value or its time is missing", np.any([f for _, f in faults[1:]], axis=0))
        ]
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
        _owners(cohort, ids, names),
    )
    if len(pairs) == 1:
        visits = _checked_for_series(visits, params)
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


def _owners(cohort: Cohort, ids: pd.Series, names: np.ndarray) -> dict[str, str]:
    """The open case may lie outside a subset, or be one scan of a patient."""
    owners = dict.fromkeys((cohort.original or cohort).cases, "")
    if not cohort.numbered:
        owners.update(zip(cohort.record[cohort.id_column], ids, strict=True))
    return owners | {name: name for name in names}


def _checked_for_series(visits: Visits, params: VisitParams) -> Visits:
    """Several lesions of one patient must not pass for one."""
    again = len(visits.rows) - visits.moments.sum()
    cause = f"An earlier row has the same patient and time in {count_of(again, 'row')}."
    if again > _MOST_REPEATS * len(visits.rows) and not params.patient:
        choice = "Name the column of each lesion’s own id or, for repeated readings, the patient’s."
        raise ChoiceNeededError(f"{cause} {choice}", "patient")
    return visits.noting(f"{cause} These count as repeated readings.") if again else visits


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
