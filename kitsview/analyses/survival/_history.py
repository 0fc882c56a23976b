"""What was known of each patient, and from when: a marker's readings, or the onset of a state."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat

from kitsview.analyses.contract import Advanced, ColumnChoice
from kitsview.analyses.design import Term, build_design
from kitsview.analyses.modelling.withheld import with_withheld_at_cap, withheld_notes
from kitsview.analyses.rows import Rows, patient_numbers
from kitsview.analyses.time_to_event.follow_up import (
    AxisUnit,
    Entry,
    FollowUp,
    FollowUpParams,
    Patient,
    TimeUnit,
    read_follow_up,
    refuse_outcomes,
    times_in,
)
from kitsview.analyses.time_to_event.patient_rows import refuse_late_entry
from kitsview.analyses.time_to_event.visit_times import time_columns, varies_within
from kitsview.analyses.wording import listed
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError


class Params(FollowUpParams):
    marker: Annotated[list[str] | None, ColumnChoice(("number",), default="marker")] = Field(
        default=None,
        title="Marker",
        description="A value measured during follow-up: one column for each visit, or one in all "
        "if the table has a row for each visit.",
    )
    exposed_from: Annotated[str | None, ColumnChoice(("number", "date"))] = Field(
        default=None,
        title="Exposed from",
        description="When a treatment or response began. It is blank for those who never had it.",
    )
    predictors: Annotated[list[str] | None, ColumnChoice(default="predictors")] = Field(
        default=None, title="Predictors", description="Columns that are known from the start."
    )
    landmarks: list[NonNegativeFloat] | None = Field(
        default=None,
        title="Landmarks",
        description="The times from which to predict, in the time column’s unit.",
        max_length=20,
    )
    window: float | None = Field(
        default=None,
        title="Window",
        description="How far ahead of each landmark to predict, in the time column’s unit.",
        gt=0,
    )
    axis: AxisUnit = None
    visit_times: Annotated[list[str] | None, ColumnChoice(("number", "date")), Advanced()] = Field(
        default=None,
        title="Visit times",
        description="When each column of the marker was measured, if its name does not say.",
    )
    entry: Entry = None
    patient: Patient = None
    time_unit: TimeUnit = None
    seed: Annotated[int, Advanced()] = Field(
        default=0, title="Seed", description="Decides the folds.", ge=0
    )


@dataclass(frozen=True)
class Course:
    """A term whose value changes, as a list of changes in order of patient and time."""

    term: Term
    column: Column
    patient: np.ndarray
    time: np.ndarray
    is_state: bool
    """It is 0 for everybody at first, and 1 from an onset."""

    @property
    def name(self) -> str:
        """For its table and figures."""
        return self.term.name if self.is_state else "marker"

    def at(self, moment: float, patients: int) -> np.ndarray:
        """Each patient's latest value by then; NaN with none."""
        known = np.flatnonzero(self.time <= moment)
        latest = known[np.diff(self.patient[known], append=-1) != 0]
        values = np.full(patients, np.nan)
        values[self.patient[latest]] = self.term.values[latest]
        return values

    def spans(self, follow_up: FollowUp) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each value: from when and until when it holds, and whether the event ends that."""
        end = follow_up.time[self.patient]
        followed = np.append(np.diff(self.patient) == 0, False)
        starts = np.where(self.time > 0, self.time, -np.inf)
        stops = np.where(followed, np.roll(starts, -1), end)
        starts = np.maximum(starts, follow_up.beginning[self.patient])
        return starts, stops, follow_up.event[self.patient] & (stops == end) & (starts < stops)

    @property
    def borrowed_time(self) -> float:
        """The follow-up before the last values, which those patients were bound to survive."""
        return float(self.time[np.diff(self.patient, append=-1) != 0].clip(min=0).sum())


@dataclass(frozen=True)
class History:
    follow_up: FollowUp
    """With one row for each patient."""
    baseline: list[Term]
    predictive: list[Course]
    """Those that the user chose."""
    compared: list[Course]
    """Those, and with a marker, the state of having been measured at all."""


def read_history(cohort: Cohort, params: Params, context: Context) -> History:
    markers, predictors = list(dict.fromkeys(params.marker or ())), params.predictors or []
    onsets = [params.exposed_from] if params.exposed_from else []
    if not (markers or onsets or predictors):
        raise ChoiceNeededError("A marker, an exposure or a predictor is needed.", "marker")
    refuse_outcomes(cohort, params, [*predictors, *markers, *onsets])
    for name in predictors:
        if name in (*markers, *onsets) or cohort.column(name).known == "in follow-up":
            raise InputError(
                f"“{cohort.column(name).label}” is not known from the start.",
                "Remove it from the predictors. It may be the marker.",
            )
    clocks = _clocks(cohort, params, markers, context)
    params = params.model_copy(update={"visit_times": clocks})
    refuse_late_entry(cohort, params, context)
    optional = {*markers, *clocks, *onsets} - {params.time, params.event, params.entry, *predictors}
    notes = withheld_notes(cohort, [*markers, *predictors])
    cohort = with_withheld_at_cap(cohort) if notes else cohort
    by_row = read_follow_up(cohort, params, context, optional)
    by_row.require_events()
    times = [_moments(by_row, name, params) for name in clocks]
    follow_up = _by_patient(by_row, times[0] if times else by_row.time)

    predictive, compared = [], []
    if onsets:
        label = by_row.rows.columns[onsets[0]].label
        onset = _in_follow_up(by_row, _moments(by_row, onsets[0], params), label, notes)
        predictive.append(_state("exposed", label, by_row.patients, onset))
        never = len(follow_up.time) - predictive[0].term.values.sum()
        notes.append(
            f"{count_of(int(never), 'patient')} whose “{label}” is missing or too late "
            "count as never exposed."
        )
    if markers:
        labels = [by_row.rows.columns[name].label for name in clocks]
        times = [_in_follow_up(by_row, *each, notes) for each in zip(times, labels, strict=True)]
        patients, moments = np.tile(by_row.patients, len(markers)), np.concatenate(times)
        predictive.append(_marker(by_row.rows, markers, patients, moments, notes))
        measured = _state("measured", predictive[-1].column.label, patients, moments)
        if (
            not onsets
            and measured.borrowed_time
            and measured.term.values.sum() < len(follow_up.time)
        ):
            compared.append(measured)
    design = build_design(follow_up.rows, predictors, follow_up.event)
    follow_up = replace(follow_up, notes=(*follow_up.notes, *design.notes, *notes))
    return History(follow_up, list(design.terms), predictive, [*compared, *predictive])


def _clocks(cohort: Cohort, params: Params, markers: list[str], context: Context) -> list[str]:
    if not markers:
        return []
    table = cohort.rows([*markers, *filter(None, [params.patient])], context)
    cases = table.index.to_numpy(dtype=object)
    patients = table[params.patient] if params.patient else patient_numbers(cohort, cases)
    return time_columns(cohort, markers, params.visit_times, pd.Series(patients))


def _moments(follow_up: FollowUp, name: str, params: Params) -> np.ndarray:
    times = times_in(follow_up.rows, name, params)
    column = follow_up.rows.columns[name]
    counts_back = column.known == "before surgery" and column.kind == "number"
    return -np.abs(times) if counts_back else times


def _in_follow_up(
    follow_up: FollowUp, times: np.ndarray, label: str, notes: list[str]
) -> np.ndarray:
    if (late := times > follow_up.time).any():
        notes.append(
            f"“{label}” is after the end of follow-up in {count_of(late.sum(), 'row')}, "
            "where it is not used."
        )
    return np.where(late | np.isinf(times), np.nan, times)


def _by_patient(follow_up: FollowUp, visits: np.ndarray) -> FollowUp:
    """Each patient's earliest row."""
    outcomes = (pd.Series(each) for each in (follow_up.time, follow_up.event, follow_up.beginning))
    if any(varies_within(each, follow_up.patients).any() for each in outcomes):
        entry = ", the entry" * (follow_up.entry is not None)
        raise InputError(
            f"The time{entry} or the event differs between the rows of one patient.",
            "Give each of a patient’s rows the same outcome. Cox regression takes start–stop rows.",
        )
    order = np.argsort(visits, kind="stable")
    return follow_up.only(order[np.unique(follow_up.patients[order], return_index=True)[1]])


def _state(name: str, label: str, patients: np.ndarray, onsets: np.ndarray) -> Course:
    onset = pd.Series(onsets).groupby(patients).min().to_numpy()
    patient, value = np.nonzero(np.column_stack([np.ones(len(onset)), ~np.isnan(onset)]))
    term = Term(name, f"{label}: {name} vs not", name, value.astype(float))
    return Course(
        term, Column(name.capitalize()), patient, np.where(value, onset[patient], -np.inf), True
    )


def _marker(
    rows: Rows, names: list[str], patients: np.ndarray, times: np.ndarray, notes: list[str]
) -> Course:
    column = rows.columns[names[0]]
    if any(rows.columns[name].unit != column.unit for name in names):
        raise InputError(
            "The marker’s columns are not in one unit.",
            "Choose columns that hold one measurement at different visits.",
        )
    values = np.concatenate([rows.numbers(name) for name in names])
    usable = np.isfinite(values) & ~np.isnan(times)
    if not usable.any():
        cause = f"No value of “{column.label}” has a time within the follow-up."
        raise InputError(cause, "Check “Visit times”, and that they are in the time’s unit.")
    gaps = [
        f"“{rows.columns[name].label}” or its time is missing in {lost:,}"
        for name, lost in zip(names, (~usable).reshape(len(names), -1).sum(axis=1), strict=True)
        if lost
    ]
    notes += [f"Of {count_of(len(rows), 'row')}, {listed(gaps)}."] if gaps else []
    order = np.flatnonzero(usable)[np.lexsort((times[usable], patients[usable]))]
    column = column if len(names) == 1 else replace(column, label=f"{column.label} or later")
    (term,) = build_design(Rows(rows.table, {names[0]: column}), names[:1]).terms
    return Course(replace(term, values=values[order]), column, patients[order], times[order], False)
