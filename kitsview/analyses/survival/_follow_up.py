"""The time and the event that every survival analysis starts from."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from kitsview.analyses.contract import Advanced, BaseParams, ColumnChoice, LevelChoice
from kitsview.analyses.rows import Rows, chosen_rows
from kitsview.analyses.wording import listed
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.events import event_levels
from kitsview.cohort.measuring import name_cases
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError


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


@dataclass(frozen=True)
class FollowUp:
    rows: Rows
    """Those that are complete in every column that the parameters name."""
    time: np.ndarray
    event: np.ndarray
    time_column: Column
    notes: tuple[str, ...]

    @property
    def size(self) -> str:
        return f"{count_of(len(self.rows), 'patient')} with {count_of(self.event.sum(), 'event')}"


def read_follow_up(cohort: Cohort, params: FollowUpParams, context: Context) -> FollowUp:
    if params.time == params.event:
        raise InputError("The time and the event are one column.", "Choose a column for each.")
    everyone = chosen_rows(cohort, params, context)
    # The coding is read from all rows, so that a missing predictor cannot change its meaning.
    status, levels = everyone.columns[params.event], everyone.levels(params.event)
    happened = event_levels(levels, status, params.event_value)
    rows = everyone.complete()
    time, time_column = _durations(rows, params)
    if (negative := time < 0).any():
        fault = "is before the start date" if params.start else "is negative"
        cases = name_cases([str(case) for case in rows.cases[negative]])
        raise InputError(
            f"“{rows.columns[params.time].label}” {fault} for {cases}.",
            "Correct those rows, or filter them out.",
        )
    meanings = [
        f"{listed(f'“{status.format(level)}”' for level in own)} as {meaning}"
        for meaning, own in [
            ("the event", happened),
            ("censored", [level for level in levels if level not in happened]),
        ]
        if own
    ]
    coding = f"“{status.label}” was read with {', and '.join(meanings)}."
    event = rows.table[params.event].isin(happened).to_numpy()
    return FollowUp(rows, time, event, time_column, (*rows.notes, coding))


def _durations(rows: Rows, params: FollowUpParams) -> tuple[np.ndarray, Column]:
    column = rows.columns[params.time]
    if column.kind == "number":
        if params.start:
            cause = f"“{column.label}” is already a length of time, so it needs no start date."
            raise InputError(cause, "Drop the start date, or choose a date as the time.")
        return rows.numbers(params.time), Column(column.label, column.unit)
    if not params.start:
        raise ChoiceNeededError(f"“{column.label}” holds dates, so it needs a start date.", "start")
    start, end = (
        pd.to_datetime(rows.table[name], utc=True) for name in (params.start, params.time)
    )
    days = (end - start) / pd.Timedelta(days=1)
    return days.to_numpy(dtype=float), Column("Follow-up", "days")
