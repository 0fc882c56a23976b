"""The time and the event that every survival analysis starts from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from kitsview.analyses.contract import Advanced, BaseParams, ColumnChoice, LevelChoice
from kitsview.analyses.rows import Rows, chosen_rows, patient_numbers
from kitsview.analyses.time_to_event.time_axis import TimeAxis, Unit
from kitsview.analyses.time_to_event.visit_times import length_of, unit_of
from kitsview.analyses.wording import listed
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.events import event_levels
from kitsview.cohort.measuring import name_cases
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.properties import cached_property


class FollowUpParams(BaseParams):
    time: Annotated[str, ColumnChoice(("number", "date"), default="time")] = Field(
        title="Time", description="The time to the event or to the last contact, or its date."
    )
    event: Annotated[str, ColumnChoice(default="event")] = Field(
        title="Event", description="The column that says whether the event happened."
    )
    event_value: Annotated[
        str | None,
        LevelChoice(of="event"),
        BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value),
    ] = Field(
        default=None,
        title="Event value",
        description="The value that marks an event, if that is unclear. The rest are censored.",
    )
    start: Annotated[str | None, ColumnChoice(("date",)), Advanced()] = Field(
        default=None,
        title="Start date",
        description="When the time is a date: the date on which follow-up began.",
    )


# An analysis takes any of these by declaring a field of that name, with None as its default.
AxisUnit = Annotated[
    Unit | None,
    Field(
        title="Time axis",
        description="The unit in which times are drawn; by default, the column’s, which tables "
        "and options always keep.",
    ),
]
"""`axis`"""
TimeUnit = Annotated[
    Unit | None,
    Advanced(),
    Field(title="Unit of the time", description="The time column’s unit, if it states none."),
]
"""`time_unit`"""
Entry = Annotated[
    str | None,
    ColumnChoice(("number", "date")),
    Advanced(),
    Field(
        title="Entry",
        description="When each row came under observation, on the same clock as the time: for "
        "delayed entry, or the start of a start–stop row.",
    ),
]
"""`entry`"""
Patient = Annotated[
    str | None,
    ColumnChoice(("number", "category", "text")),
    Advanced(),
    Field(
        title="Patient",
        description="The column that names the patient of each row, if that is not the id.",
    ),
]
"""`patient`"""


@dataclass(frozen=True)
class FollowUp:
    rows: Rows
    """Those that are complete in every column that the parameters name."""
    time: np.ndarray
    event: np.ndarray
    time_column: Column
    notes: tuple[str, ...]
    entry: np.ndarray | None
    """A row is at risk only after this. It is −∞ for one that is at risk at time 0."""
    patients: np.ndarray
    """A number for each row, from 0, which a patient's rows share."""
    axis: TimeAxis

    @property
    def size(self) -> str:
        patients = self.patient_count()
        rows = f" in {len(self.rows):,} rows" if patients < len(self.rows) else ""
        return f"{count_of(patients, 'patient')}{rows} with {count_of(self.event.sum(), 'event')}"

    def patient_count(self, members: np.ndarray | slice = slice(None)) -> int:
        return len(np.unique(self.patients[members]))

    @property
    def clusters(self) -> np.ndarray | None:
        """`patients`, if any of them has several rows."""
        return self.patients if self.patient_count() < len(self.rows) else None

    @property
    def beginning(self) -> np.ndarray:
        """`entry`, even where nobody entered late."""
        return np.full(len(self.time), -np.inf) if self.entry is None else self.entry

    def followed_beyond(self, moment: float | np.ndarray) -> np.ndarray:
        """The rows that have entered by then, and go on after it."""
        return (self.beginning <= moment) & (self.time > moment)

    def entry_of(self, members: np.ndarray) -> np.ndarray | None:
        return None if self.entry is None else self.entry[members]

    @cached_property
    def resumes(self) -> np.ndarray:
        """For each row, the entry of its patient's next one; NaN for the last."""
        order = np.lexsort((self.time, self.patients))
        same = self.patients[order[1:]] == self.patients[order[:-1]]
        resumes = np.full(len(order), np.nan)
        resumes[order[:-1][same]] = self.beginning[order[1:][same]]
        return resumes

    @property
    def censored(self) -> np.ndarray:
        """The rows at whose end a patient leaves observation without the event."""
        return ~self.event & (self.resumes != self.time)

    @property
    def overlaps(self) -> bool:
        """Some patient is at risk in two rows at once."""
        return bool((self.resumes < self.time).any())

    @cached_property
    def is_clustered(self) -> bool:
        """Some patient could have two events, as one whose rows only split the time cannot."""
        return self.overlaps or bool((self.event & ~np.isnan(self.resumes)).any())

    def clusters_of(self, members: np.ndarray | slice = slice(None)) -> np.ndarray | None:
        """These rows' `patients`, if variances must allow for them."""
        return self.patients[members] if self.is_clustered else None

    def require_events(self) -> None:
        if not self.event.any():
            patients = count_of(self.patient_count(), "patient")
            raise InputError(
                f"There are no events among {patients} for a model to fit.",
                "Check the event column, or select more patients.",
            )

    def without(self, faults: Sequence[tuple[str, np.ndarray]]) -> "FollowUp":
        """As `Rows.without`."""
        notes = replace(self.rows, notes=()).without(faults).notes
        kept = self.only(~np.any([own for _, own in faults], axis=0))
        return replace(kept, notes=(*self.notes, *notes))

    def only(self, kept: np.ndarray) -> "FollowUp":
        """These rows, by a mask or by their positions."""
        return replace(
            self,
            rows=replace(self.rows, table=self.rows.table.iloc[kept]),
            time=self.time[kept],
            event=self.event[kept],
            entry=self.entry_of(kept),
            patients=pd.factorize(self.patients[kept])[0],
        )


def read_follow_up(
    cohort: Cohort, params: FollowUpParams, context: Context, optional: Collection[str] = ()
) -> FollowUp:
    """The columns named in `optional` may keep their missing values."""
    if params.time == params.event:
        raise InputError("The time and the event are one column.", "Choose a column for each.")
    entry_name, patient, axis = (getattr(params, n, None) for n in ("entry", "patient", "axis"))
    everyone = chosen_rows(cohort, params, context)
    # The coding is read from all rows, so that a missing predictor cannot change its meaning.
    status, levels = everyone.columns[params.event], everyone.levels(params.event)
    happened = event_levels(levels, status, params.event_value)
    needed = {name: column for name, column in everyone.columns.items() if name not in optional}
    rows = replace(replace(everyone, columns=needed).complete(), columns=everyone.columns)
    time, time_column = _tied(_times(rows, params)), _time_column(rows, params)
    meanings = [
        f"{listed(f'“{status.format(level)}”' for level in own)} as {meaning}"
        for meaning, own in [
            ("the event", happened),
            ("censored", [level for level in levels if level not in happened]),
        ]
        if own
    ]
    follow_up = FollowUp(
        rows,
        time,
        rows.table[params.event].isin(happened).to_numpy(),
        time_column,
        (*rows.notes, f"“{status.label}” was read with {', and '.join(meanings)}."),
        None,
        pd.factorize(rows.table[patient])[0] if patient else patient_numbers(cohort, rows.cases),
        TimeAxis.of(time_column, axis),
    )
    return _with_entry(follow_up, params, entry_name) if entry_name else follow_up


def refuse_outcomes(cohort: Cohort, params: FollowUpParams, predictors: Sequence[str]) -> None:
    roles = {cohort.id_column: "patients’ id", params.time: "time", params.event: "event"}
    for name in predictors:
        if name in roles:
            cause = (
                f"“{cohort.column(name).label}” is the {roles[name]}, so it cannot be a predictor."
            )
            raise InputError(cause, "Remove it from the predictors.")


def times_in(rows: Rows, name: str, params: FollowUpParams) -> np.ndarray:
    """A column of times or dates, on the clock of the follow-up."""
    column = rows.columns[name]
    if column.kind == "number":
        own, clock = unit_of(name, column), _unit(rows, params)
        return rows.numbers(name) * (
            length_of(own, clock) if own and clock and name != params.time else 1
        )
    if not params.start:
        raise ChoiceNeededError(f"“{column.label}” holds dates, so it needs a start date.", "start")
    start, end = (pd.to_datetime(rows.table[each], utc=True) for each in (params.start, name))
    return ((end - start) / pd.Timedelta(days=1)).to_numpy(dtype=float, na_value=np.nan)


def _times(rows: Rows, params: FollowUpParams, name: str = "") -> np.ndarray:
    name = name or params.time
    times = times_in(rows, name, params)
    fault = "is before the start date" if rows.columns[name].kind == "date" else "is negative"
    _refuse(rows, times < 0, f"“{rows.columns[name].label}” {fault}")
    return times


def _tied(times: np.ndarray) -> np.ndarray:
    """Times that differ only by rounding, as computed ones do, become one."""
    times, known = times.copy(), np.isfinite(times)
    distinct = np.unique(times[known])
    distinct = distinct[np.diff(distinct, prepend=-np.inf) > 1e-12 * distinct]
    times[known] = distinct[np.searchsorted(distinct, times[known], "right") - 1]
    return times


def _refuse(rows: Rows, faulty: np.ndarray, fault: str) -> None:
    if faulty.any():
        cases = name_cases([str(case) for case in rows.cases[faulty]])
        raise InputError(f"{fault} for {cases}.", "Correct those rows, or filter them out.")


def _unit(rows: Rows, params: FollowUpParams) -> Unit | None:
    column = rows.columns[params.time]
    stated = getattr(params, "time_unit", None) if column.kind == "number" else None
    return stated or unit_of(params.time, column)


def _time_column(rows: Rows, params: FollowUpParams) -> Column:
    column = rows.columns[params.time]
    if column.kind == "number" and params.start:
        cause = f"“{column.label}” is already a length of time, so it needs no start date."
        raise InputError(cause, "Drop the start date, or choose a date as the time.")
    if column.kind == "number":
        return Column(column.label, _unit(rows, params) or column.unit)
    return Column("Follow-up", "days")


def _with_entry(follow_up: FollowUp, params: FollowUpParams, name: str) -> FollowUp:
    rows = follow_up.rows
    time, entry = _tied(np.array([follow_up.time, _times(rows, params, name)]))
    names = f"“{rows.columns[name].label}”", f"“{rows.columns[params.time].label}”"
    _refuse(rows, entry > time, " is after ".join(names))
    # Entry at 0 includes time 0 itself, unless another row of the patient covers that instant.
    covered = np.isin(follow_up.patients, follow_up.patients[time == 0]) & (time > 0)
    entry = np.where((entry == 0) & ~covered, -np.inf, entry)
    never = f"{' equals '.join(names)}, leaving no time at risk,"
    return replace(follow_up, time=time, entry=entry).without([(never, entry == time)])
