"""Tables with several rows for a patient, which must not pass for several patients."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.hidden_patients import hidden_patients
from kitsview.analyses.modelling.withheld import with_withheld_at_cap, withheld_notes
from kitsview.analyses.rows import chosen_rows, patient_numbers, repeated_ids
from kitsview.analyses.time_to_event.follow_up import FollowUp, FollowUpParams, read_follow_up
from kitsview.analyses.time_to_event.visit_times import length_of, unit_of, visit_clocks
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError

_MOSTLY = 0.8
"""Start–stop rows may have a few gaps, and visits may share a day."""
_FEWEST_STEPS = 3
"""From one row to the next. Fewer could match a column by chance."""
_ENTRY_WORDS = {"entry", "enter", "entered", "tstart", "truncation"}
_CLOCK_WORDS = {"time", "t", "at", "of", "to", "study", "delayed", "left"}
_CLOCK_WORDS |= {unit + end for unit in ("day", "week", "month", "year") for end in ("", "s")}
_SLIPS = 0.02

Chosen = TypeVar("Chosen", bound=FollowUpParams)


def read_patients(cohort: Cohort, params: FollowUpParams, context: Context) -> FollowUp:
    """As `read_follow_up`, but a repeated outcome counts once, and a withheld eGFR counts."""
    params, found = with_patient(cohort, params, context)
    cohort, notes = without_repeats(cohort, params, context, [params.event])
    follow_up = read_follow_up(with_withheld_at_cap(cohort), params, context)
    withheld = withheld_notes(cohort, follow_up.rows.columns)
    return replace(follow_up, notes=(*found, *notes, *withheld, *follow_up.notes))


def with_patient(cohort: Cohort, params: Chosen, context: Context) -> tuple[Chosen, list[str]]:
    """Where no column is known to name the patient, with one whose rows share their time."""
    if getattr(params, "patient", None) or cohort.release or repeated_ids(cohort) is not None:
        return params, []
    table = chosen_rows(cohort, params, context).table
    times = pd.factorize(table[params.time], sort=True)[0]
    timed = np.flatnonzero(times >= 0)
    if hidden := hidden_patients(cohort, timed, times[timed], table.columns):
        patients, note, name = hidden
        ids = cohort.record[name].iloc[timed]
        if ids.notna().all() and ids.nunique() == patients.max() + 1:
            return params.model_copy(update={"patient": name}), [note]
    return params, []


def without_repeats(
    cohort: Cohort,
    params: FollowUpParams,
    context: Context,
    outcomes: Sequence[str | None],
    *,
    names_all_columns: bool = True,
    takes_stretches: bool = True,
) -> tuple[Cohort, tuple[str, ...]]:
    """Each patient's first visit, if all their rows state one outcome; and a note that says so.

    `outcomes` are its columns besides the time. Rows that differ otherwise, as lesions do, stay.
    """
    record, patient = cohort.record, getattr(params, "patient", None)
    cases = record[cohort.id_column].to_numpy(dtype=object)
    if not patient and len(np.unique(patient_numbers(cohort, cases))) == len(cases):
        refuse_late_entry(cohort, params, context)
        return cohort, ()
    table = chosen_rows(cohort, params, context).table
    patients = pd.factorize(table[patient])[0] if patient else patient_numbers(cohort, cases)
    patients = np.where(patients < 0, -1 - np.arange(len(cases)), patients)
    changes = table.groupby(patients).nunique(dropna=False).gt(1).any()
    entry = getattr(params, "entry", None)
    if changes[params.time] and not (entry and takes_stretches):
        _refuse_stretches(cohort, params, table[params.time], patients, takes_stretches)
    refuse_late_entry(cohort, params, context)
    if changes[[params.time, *filter(None, [entry, *outcomes])]].any():
        return cohort, ()
    if clock := _visit_clock(cohort, patients):
        order = record[clock].reset_index(drop=True).sort_values(kind="stable").index.to_numpy()
        which = f"first visit, by “{cohort.column(clock).label}”"
    elif names_all_columns and not changes.any():
        order, which = np.arange(len(cases)), "first row"
    else:
        return cohort, ()
    kept = np.zeros(len(cases), bool)
    kept[order[np.unique(patients[order], return_index=True)[1]]] = True
    if kept.all():
        return cohort, ()
    note = (
        f"The {len(cases):,} rows repeat the outcomes of {count_of(kept.sum(), 'patient')}. Each "
        f"counts once, with the values of their {which}."
    )
    if clock:
        note += " Landmark analysis and the joint model use later visits too."
    return cohort.subset(kept, f"each patient’s {which}"), (note,)


def _visit_clock(cohort: Cohort, patients: np.ndarray) -> str | None:
    """It tells a patient's rows apart, as a T stage does not. One with a unit is the likelier."""
    repeats = len(patients) - len(np.unique(patients))
    clocks = [
        name
        for name in visit_clocks(cohort, patients)
        if (cohort.record[name].groupby(patients).nunique() - 1).sum() >= _MOSTLY * repeats
    ]
    return min(clocks, key=lambda name: not unit_of(name, cohort.column(name)), default=None)


def refuse_late_entry(
    cohort: Cohort, params: FollowUpParams, context: Context, clocks: Collection[str] = ()
) -> None:
    """Followed from 0, a patient who entered late is credited with time in which none could die.

    `clocks` are columns that are known to time the visits.
    """
    if getattr(params, "entry", None) or cohort.release:
        return
    clock = {*words_of(params.time), *words_of(cohort.column(params.time).label)}
    marks = _ENTRY_WORDS | ({"start", "begin"} if clock & {"stop", "end", "exit"} else set())
    for name in cohort.record.select_dtypes("number").columns:
        words = set(words_of(label := cohort.column(name).label))
        if not (words & marks and words <= marks | _CLOCK_WORDS | (clock & {"age"})):
            continue
        rows = chosen_rows(cohort, params, context)
        if name in (*rows.columns, *clocks) or rows.columns[params.time].kind != "number":
            continue
        entry = cohort.record[name].to_numpy(float, na_value=np.nan)
        own, unit = (unit_of(each, cohort.column(each)) for each in (name, params.time))
        entry = entry * (length_of(own, unit) if own and unit else 1)
        later = (entry > rows.numbers(params.time)).mean()
        if (entry < 0).any() or not (entry > 0).any() or later > _SLIPS:
            continue
        cause = (
            f"“{label}” seems to say when each row came under observation, and ignoring that "
            "overstates survival. If it means something else, change its label in the dictionary."
        )
        if "entry" in type(params).model_fields:
            raise ChoiceNeededError(cause, "entry", [name])
        raise InputError(
            cause,
            "This analysis follows every row from time 0. Count all times from entry instead, or "
            "use Cox regression, which takes “Entry”.",
        )


def _refuse_stretches(
    cohort: Cohort, params: FollowUpParams, time: pd.Series, patients: np.ndarray, taken: bool
) -> None:
    """Start–stop rows show by a column that holds the time at which the previous row ended."""
    timed = pd.DataFrame({"patient": patients, "time": time.array}).dropna()
    order = timed.sort_values(["patient", "time"]).index.to_numpy()
    same = np.diff(patients[order]) == 0
    earlier, later = order[:-1][same], order[1:][same]
    ends = time.iloc[earlier].to_numpy(dtype=object)
    if (moves := ends != time.iloc[later].to_numpy(dtype=object)).sum() < _FEWEST_STEPS:
        return
    for name in cohort.record.columns.drop([cohort.id_column, params.time], errors="ignore"):
        starts = cohort.record[name].iloc[later].to_numpy(dtype=object, na_value=None)
        if (starts == ends)[moves].mean() < _MOSTLY:
            continue
        # With times of 1 and 2, a column of ones would otherwise pass.
        own = cohort.record[name].iloc[earlier].to_numpy(dtype=object, na_value=None)
        if (own != ends)[moves].mean() < _MOSTLY:
            continue
        cause = (
            f"These are start–stop rows: each of a patient’s rows begins, by "
            f"“{cohort.column(name).label}”, where the last one ended."
        )
        if taken:
            raise ChoiceNeededError(cause, "entry", [name])
        raise InputError(
            f"{cause} This analysis predicts from time 0, before later rows are known.",
            "Give each patient one row, with the last time and status and the first values of the "
            "predictors. Cox regression takes start–stop rows.",
        )
