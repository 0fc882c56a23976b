"""What truly happened in a new cohort, coded as a fitted model's outcome is."""

from dataclasses import replace

import numpy as np

from kitsview.analyses.modelling.coding import positions
from kitsview.analyses.modelling.encoding import check_meaning
from kitsview.analyses.modelling.outcomes import REST, outcome_values, recorded_cap, target_of
from kitsview.analyses.modelling.survival_task import SurvivalOutcome
from kitsview.analyses.modelling.task import Input, Outcome
from kitsview.analyses.modelling.withheld import with_withheld_at_cap, withheld_notes
from kitsview.analyses.time_to_event.follow_up import FollowUpParams, read_follow_up
from kitsview.analyses.time_to_event.patient_rows import refuse_late_entry
from kitsview.analyses.time_to_event.visit_times import length_of, unit_of
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.learning.contract import Target


def known_outcome(
    cohort: Cohort, outcome: Outcome, name: str | None, event: str | None, context: Context
) -> tuple[np.ndarray, Target, list[str]] | None:
    """The places of the rows that have it, their target and notes; None if no row has it.

    `name` and `event` are this cohort's columns, where they differ from the model's.
    """
    cohort = with_withheld_at_cap(cohort)
    cohort.rows([own for own in (name, event) if own], context)
    name, event, table = name or outcome.name, event or outcome.event, cohort.known_table()
    needed = [own for own in (name, event, outcome.start) if own]
    if any(own not in table for own in needed) or table[needed].dropna().empty:
        return None
    if outcome.kind == "survival":
        return _follow_up(cohort, outcome, name, event, context)
    cells = cohort.rows([name], context)[name]
    if REST not in outcome.column.levels:
        check_meaning(Input(name, outcome.column), cells, cohort.column(name), cohort.name)
    values, notes = outcome_values(cells, outcome), withheld_notes(cohort, [name])
    if strangers := int((np.isnan(values) & cells.notna()).sum()):
        if outcome.kind == "classes" and len(outcome.column.levels) == 2 and cells.nunique() == 2:
            raise InputError(
                f"“{outcome.column.label}” is coded otherwise in {cohort.name} than in training.",
                f"Recode it as the model knows it: {', '.join(outcome.column.levels)}.",
            )
        notes.append(f"In {strangers:,} of the rows, the model cannot predict the outcome’s value.")
    if outcome.kind == "number":
        caps = [own for own in (outcome.cap, recorded_cap(cohort, name)) if own is not None]
        outcome = replace(outcome, cap=min(caps, default=None))
    places = np.flatnonzero(~np.isnan(values))
    return places, target_of(values[places], outcome), notes


def _follow_up(
    cohort: Cohort, outcome: Outcome, name: str, event: str, context: Context
) -> tuple[np.ndarray, Target, list[str]]:
    table, value = cohort.known_table(), None
    if len(outcome.event_levels) == 1:
        trained = Column("", levels={outcome.event_levels[0]: outcome.event_levels[0]})
        if len(alike := table[event][positions(table[event], trained) == 0]):
            value = str(alike.iloc[0])
    chosen = FollowUpParams(time=name, event=event, event_value=value, start=outcome.start or None)
    if outcome.entry in table:
        chosen = SurvivalOutcome(**chosen.model_dump(), entry=outcome.entry)
    refuse_late_entry(cohort, chosen, context)
    found = read_follow_up(cohort, chosen, context)
    own, clock = unit_of(name, found.time_column), unit_of(outcome.name, outcome.column)
    length = length_of(own, clock) if own and clock else 1
    time, entry = found.time * length, None if found.entry is None else found.entry * length
    if not (own and clock) and not 1 / 8 < time.max() / outcome.times[-1] < 8:
        raise InputError(
            f"“{found.time_column.label}” runs to {time.max():g}, but the model’s times to "
            f"{outcome.when(outcome.times[-1])}, so their units may differ.",
            "Convert it, or give both columns their units.",
        )
    places = np.flatnonzero(table[cohort.id_column].isin(found.rows.cases))
    target = Target("survival", time, exact=found.event, times=np.array(outcome.times), entry=entry)
    return places, target, list(found.notes)
