"""Survival as a task to predict, at times that the follow-up supports."""

from dataclasses import replace

import numpy as np

from kitsview.analyses.modelling.params import TaskParams
from kitsview.analyses.modelling.task import Outcome, Task
from kitsview.analyses.time_to_event.follow_up import (
    Entry,
    FollowUpParams,
    Patient,
    TimeUnit,
    read_follow_up,
)
from kitsview.analyses.time_to_event.patient_rows import with_patient, without_repeats
from kitsview.analyses.time_to_event.time_axis import TimeAxis
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import count_of, level_text
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.learning.contract import Target
from kitsview.stats.survival.censoring import FEWEST_FOLLOWED, followed_beyond
from kitsview.stats.survival.kaplan_meier import kaplan_meier

_STEPS = 12
_FOLLOWED_AT_HORIZON = 0.2
_FOLLOWED_AT_END = 0.05
_FEWEST_EVENTS = 4


class SurvivalOutcome(FollowUpParams):
    entry: Entry = None
    time_unit: TimeUnit = None


class _OfPatients(SurvivalOutcome):
    patient: Patient = None


def read_survival_task(
    cohort: Cohort,
    params: TaskParams,
    context: Context,
    chosen: SurvivalOutcome,
    horizon: float | None = None,
) -> Task:
    from kitsview.analyses.modelling.reading import task_for

    # Alone, so that a gap in any other column that the parameters name costs no row.
    only = SurvivalOutcome(**{name: getattr(chosen, name) for name in SurvivalOutcome.model_fields})
    tied, found = with_patient(
        cohort, _OfPatients(**only.model_dump(), patient=params.patient), context
    )
    cohort, notes = without_repeats(
        cohort, tied, context, [only.event], names_all_columns=False, takes_stretches=False
    )
    follow_up = read_follow_up(cohort, only, context)
    notes = (*(found if notes else ()), *notes, *follow_up.notes)  # else the folds say so
    if follow_up.overlaps and not only.entry:
        notes += ("Each of a patient’s rows is taken as followed from time 0, as lesions are.",)
    happened = follow_up.rows.table.loc[follow_up.event, only.event].unique()
    outcome = Outcome(
        only.time,
        follow_up.time_column,
        "survival",
        event=only.event,
        event_levels=tuple(level_text(level) for level in happened),
        start=only.start or "",
        entry=only.entry or "",
    )
    target = Target("survival", follow_up.time, exact=follow_up.event, entry=follow_up.entry)
    task = task_for(cohort, params, context, follow_up.rows.cases, target, outcome, notes)
    return _with_times(task, horizon)


def _with_times(task: Task, horizon: float | None) -> Task:
    """Only training rows are read. The curves go on past the horizon while patients remain."""
    seen = task.target if task.test is None else task.target[~task.test]
    assert seen.exact is not None
    time, outcome, notes = np.sort(seen.values), task.outcome, task.notes
    axis, events = TimeAxis(outcome.column), np.sort(seen.values[seen.exact])
    last, end, usual = (
        _outlasted(time, share) for share in (0, _FOLLOWED_AT_END, _FOLLOWED_AT_HORIZON)
    )
    if horizon is None:
        offered = [*axis.customary_times(usual)[-1:], usual, last] if usual > 0 else [last]
        horizon = next((own for own in offered if own >= events[_FEWEST_EVENTS - 1]), last)
        followed = followed_beyond(seen.values, np.array([horizon]), seen.entry)
        notes = (
            *notes,
            f"The horizon is {outcome.when(horizon)}, beyond which "
            f"{followed.mean():.0%} of the training rows were still followed.",
        )
    _require_support(horizon, last, events, outcome)
    _require_entrants(seen, horizon, outcome)
    end = max(end, horizon)
    step = max(horizon, end - horizon) / _STEPS
    even = [*horizon * np.arange(1, _STEPS) / _STEPS, *np.arange(horizon + step, end, step)]
    times = [horizon]
    for own in [*axis.customary_times(end), *(float(f"{each:.3g}") for each in even)]:
        if own <= end and not np.isclose(own, times, rtol=0.01, atol=0).any():
            times.append(own)
    times.sort()
    return replace(
        task,
        target=replace(task.target, times=np.array(times)),
        outcome=replace(outcome, times=tuple(times), horizon=horizon),
        notes=notes,
    )


def _outlasted(time: np.ndarray, share: float) -> float:
    """The last of the sorted times that this share outlast, and a few patients at least; or 0."""
    earlier = time[time < time[-max(FEWEST_FOLLOWED, round(share * len(time)))]]
    return float(earlier.max(initial=0))


def _require_support(horizon: float, last: float, events: np.ndarray, outcome: Outcome) -> None:
    earliest = float(events[_FEWEST_EVENTS - 1])
    if last <= 0 or earliest > last:
        raise InputError(
            f"At no time in “{outcome.column.label}” have there been {_FEWEST_EVENTS} events with "
            f"{FEWEST_FOLLOWED} patients still followed.",
            "Check the time column, or select more patients.",
        )
    remedy = f"Choose a horizon from {earliest:g} to {last:g} {outcome.column.unit}".strip() + "."
    if horizon > last:
        cause = f"Too few patients were followed beyond {outcome.when(horizon)}."
        raise InputError(cause, remedy)
    if horizon < earliest:
        count = count_of(int((events <= horizon).sum()), "event")
        raise InputError(f"By {outcome.when(horizon)}, the training rows have {count}.", remedy)


def _require_entrants(seen: Target, horizon: float, outcome: Outcome) -> None:
    """Every later risk rests on each early step of the curve, however few were there to take it."""
    assert seen.exact is not None
    curve = kaplan_meier(seen.values, seen.exact, entry=seen.entry)
    thin = (curve.events > 0) & (curve.time <= horizon) & (curve.at_risk < FEWEST_FOLLOWED)
    if thin.any():
        when = outcome.when(curve.time[thin][-1])
        raise InputError(
            f"Under {FEWEST_FOLLOWED} patients were under observation at the event at {when}, too "
            "few to estimate survival through that time.",
            "Filter to those who were followed beyond it, and derive an entry no earlier than it. "
            "Risks are then those of a patient who has lived that long.",
        )
