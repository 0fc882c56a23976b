"""Leaks that a model really has: predictors that come too late, and patients who occur twice."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from kitsview.analyses.audit._findings import ALARM, Finding, Severity
from kitsview.analyses.audit._refitting import Trial
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.feature_choice import looks_like_an_id, some_of
from kitsview.analyses.modelling.guards import SIGNS, is_later, sounds_like_a_result
from kitsview.analyses.modelling.task import Input
from kitsview.core.columns import Stage, count_of
from kitsview.core.context import Context
from kitsview.stats.learning.leakage import giveaways
from kitsview.stats.learning.twins import detailed_columns, joined, twins

_MOST_ROWS = 20_000
_ENOUGH_COLUMNS = 8
_MOST_COLUMNS = 500


@dataclass(frozen=True)
class Leak:
    finding: Finding
    repaired: Trial | None = None
    """The model's method without the leak, if it has one and anything is left."""
    pairs: np.ndarray | None = None
    """Of scored rows."""


def late_predictors(subject: Subject, named: Collection[str]) -> Leak:
    trial, check = subject.trial, "Late predictors"
    used = [place for place, own in enumerate(trial.inputs) if own.block != "batch"]
    is_number = np.array([trial.inputs[place].column.kind == "number" for place in used])
    signs = giveaways(trial.x[:, used], is_number, trial.target)
    faults: dict[int, tuple[Severity, str]] = {}
    for place in used:
        own = trial.inputs[place]
        if is_late := _lateness(subject, own, named):
            faults[place] = "serious", is_late
        elif place in signs:
            faults[place] = "warning", SIGNS[signs[place]]
        elif sounds_like_a_result(own.name, own.column):
            faults[place] = "warning", "is named like a later result"
    if not faults:
        undated = [own.column for own in trial.inputs[: len(used)] if not _stage(subject, own)]
        if not undated:
            return Leak(Finding("passed", check, "Every predictor is known before the decision."))
        sentence = (
            "No predictor gives the outcome away, but no dictionary confirms that these are known "
            f"in time: {some_of(undated)}."
        )
        return Leak(Finding("note", check, sentence))
    first = min(faults, key=lambda place: faults[place][0])
    others = [trial.inputs[place].column for place in faults if place != first]
    sentence = f"“{trial.inputs[first].column.label}” {faults[first][1]}"
    sentence += f", and there is doubt of {some_of(others)} too." if others else "."
    kept = [place for place in range(len(trial.inputs)) if place not in faults]
    repaired = trial.with_inputs([trial.inputs[own] for own in kept], trial.x[:, kept])
    finding = Finding(faults[first][0], check, sentence)
    return Leak(finding, repaired if len(faults) < len(used) else None)


def _stage(subject: Subject, own: Input) -> Stage | None:
    """A dictionary may have been written since the model was fitted."""
    return subject.cohort.column(own.name).known or own.column.known


def _lateness(subject: Subject, own: Input, named: Collection[str]) -> str:
    model, known = subject.model, _stage(subject, own)
    truth = subject.cohort.column(model.outcome.name).known
    if own.name in named:
        return "is a predictor, though it is named as late"
    if is_later(known, model.decision_time):
        return f"is known only {known}, but the prediction is made {model.decision_time}"
    # Follow-up goes on, so an early value in it may fairly predict a later one.
    if is_later(known, truth) or (known == truth == "at pathology"):
        return f"is known only {known}, by when the outcome is known too"
    return ""


def copied_patients(subject: Subject, seed: int, context: Context) -> Leak:
    rows, check = subject.scored, "Copied patients"
    if rows.is_new.all():
        sentence = "Copies of training patients can be sought only in a cohort that holds both."
        return Leak(Finding("not checked", check, sentence))
    if rows.patient_count > _MOST_ROWS:
        sentence = f"Copies are sought among at most {_MOST_ROWS:,} patients. Choose a subset."
        return Leak(Finding("not checked", check, sentence))
    firsts = np.unique(rows.patients, return_index=True)[1]
    found = twins(_details(subject, firsts), ALARM / 2, seed, context.report)
    if found is None:
        sentence = (
            "There are too few patients, or too few columns of detailed numbers, to tell a copy "
            "from a stranger."
        )
        return Leak(Finding("not checked", check, sentence))
    pairs = firsts[found]
    parted = pairs[(rows.folds[:, pairs[:, 0]] != rows.folds[:, pairs[:, 1]]).any(axis=0)]
    if not len(parted):
        return Leak(
            Finding("passed", check, "No near copy of a patient was found in another fold.")
        )
    cases = tuple(rows.cases[np.isin(rows.patients, rows.patients[parted])])
    sentence = (
        f"In {count_of(len(parted), 'pair')}, two rows are nearly the same but count as different "
        "patients, so each was predicted by a model that had learnt from the other."
    )
    severity: Severity = "serious" if len(cases) >= 0.05 * len(rows) else "warning"
    trial = replace(subject.trial, patients=joined(rows.patients, pairs))
    finding = Finding(severity, check, sentence, cases=cases)
    return Leak(finding, trial.with_target(trial.target), parted)


def _details(subject: Subject, firsts: np.ndarray) -> np.ndarray:
    """The model's numbers and, if those are few, the record's."""
    rows, inputs, cohort = subject.scored, subject.model.inputs, subject.cohort
    x = rows.x[firsts][:, [own.column.kind == "number" for own in inputs]]
    x = x[:, detailed_columns(x)]
    if x.shape[1] < _ENOUGH_COLUMNS:
        numbers, used = cohort.record.select_dtypes("number"), {own.name for own in inputs}
        names = [
            name
            for name in numbers.columns[:_MOST_COLUMNS]
            if name not in used and cohort.column(name).role != "id"
            if not looks_like_an_id(name, numbers, cohort)
        ]
        more = numbers[names].to_numpy(float, na_value=np.nan)[rows.places[firsts]]
        x = np.hstack([x, more[:, detailed_columns(more)]])
    return x
