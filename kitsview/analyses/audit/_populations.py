"""The patients whom a model is known to suit, and those to whom it is carried."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from kitsview.analyses.audit._strata import Strata, read_strata, usual_stratum
from kitsview.analyses.audit._subject import LEAST_PATIENTS, Sample, Subject, subject_of
from kitsview.analyses.modelling.recognition import is_telling
from kitsview.analyses.row_order import in_standard_order
from kitsview.analyses.wording import listed
from kitsview.cohort.others import open_other
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.stats.evaluation.resampling import only_rows
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.validation import Pipelines, as_held_out

if TYPE_CHECKING:
    from kitsview.analyses.audit.transport import Params

_WORTH_TESTING = 30


@dataclass(frozen=True)
class Population:
    name: str
    sample: Sample
    scored: np.ndarray
    """True for its rows that have the outcome."""
    held_out: HeldOut | None
    """Of those, if they are enough."""
    is_open: bool = True
    """Its cases are those of the cohort that is being analysed."""


@dataclass(frozen=True)
class Journey:
    source: Population | None
    target: Population
    notes: tuple[str, ...]
    by: str | None = None
    """The column of which one stratum was held out."""


def journey_of(subject: Subject, params: "Params", context: Context) -> Journey:
    if params.other is not None:
        if params.by:
            raise InputError("“Other cohort” and “Group by” exclude each other.", "Drop one.")
        with in_standard_order(open_other(subject.cohort, params.other, context)) as other:
            return _between_cohorts(subject, subject_of(subject.model, other, context))
    is_new = subject.everyone.is_new
    by = params.by or usual_stratum(subject.cohort)
    has_new = subject.everyone[is_new].patient_count >= LEAST_PATIENTS
    if has_new and not params.by and not (by and _is_home(subject)):
        return _to_new_patients(subject, subject)
    if not by:
        raise ChoiceNeededError(
            f"{subject.cohort.name} has too few patients who are new to the model, and no column "
            "of site, scanner or slice spacing to hold out (--by names one).",
            "other",
        )
    if by in (subject.model.outcome.name, subject.model.outcome.event):
        cause = f"“{subject.cohort.column(by).label}” is the model’s outcome."
        raise InputError(cause, "Group by a site, a scanner or a period.")
    strata = read_strata(subject.cohort, by, params.cut, context)
    return replace(_to_stratum(subject, strata, params.stratum, context), by=by)


def _is_home(subject: Subject) -> bool:
    """It is the training cohort, whose only new patients are those who lack the outcome."""
    cohort, is_new = subject.cohort, subject.everyone.is_new
    is_named = (cohort.release or cohort.name) == subject.model.trained_on
    return is_named and subject.known is not None and not is_new[subject.known[0]].any()


def _between_cohorts(own: Subject, other: Subject) -> Journey:
    """The source is the one with the greater share of training patients."""
    if other.everyone.is_new.mean() < own.everyone.is_new.mean():
        found = _to_new_patients(other, own)
        found = replace(found, source=found.source and replace(found.source, is_open=False))
    else:
        found = _to_new_patients(own, other)
        found = replace(found, target=replace(found.target, is_open=False))
    notes = [f"{other.cohort.name}: {note}" for note in (*other.cohort.notes, *other.notes[1:])]
    return replace(found, notes=(*found.notes, *notes))


def _to_new_patients(home: Subject, away: Subject) -> Journey:
    is_new, trained = away.everyone.is_new, ~home.everyone.is_new
    name, notes = away.cohort.name, []
    if home is not away and home.cohort.synthetic == away.cohort.synthetic:
        ours, theirs = (own.model.register.patients_of(own.cohort) for own in (home, away))
        shared = {own for own in map(str, ours) if is_telling(own)}
        is_new = is_new & [str(own) not in shared for own in theirs[away.everyone.places]]
    target = _population(away, is_new, name if is_new.all() else f"New in {name}")
    if seen := away.everyone[~is_new].patient_count:
        notes.append(
            f"Of the patients of {name}, {seen:,} are in the source cohort or the training set, "
            "by their ids or values, and are left out of the test."
        )
    source = None
    if home.everyone[trained].patient_count >= LEAST_PATIENTS:
        source = _population(home, trained, "Training")
    elif home is not away:
        source = _population(home, np.ones_like(trained), home.cohort.name)
        notes.append(f"Neither cohort is the training set, so {home.cohort.name} is the source.")
    else:
        notes.append(
            "No training patients are at hand, so nothing is reweighted and calibration is set "
            "against the ideal. “Other cohort” (--other) takes the training cohort."
        )
    return Journey(source, target, tuple(notes))


def _to_stratum(subject: Subject, strata: Strata, level: str | None, context: Context) -> Journey:
    everyone, groups, label = subject.everyone, strata.grouping.groups, strata.grouping.label
    codes, notes = strata.codes[everyone.places], list(strata.notes)
    if level is None:
        sizes = [everyone[codes == code].patient_count for code in range(len(groups))]
        code = min(
            range(len(groups)),
            key=lambda n: abs(sizes[n] - _WORTH_TESTING) + len(codes) * (sizes[n] < _WORTH_TESTING),
        )
        notes.append(f"“{label}” {groups[code].name} is tested. “Stratum” chooses another.")
    else:
        names = [(own.level.casefold(), own.name.casefold()) for own in groups]
        code = next((n for n, own in enumerate(names) if level.strip().casefold() in own), -1)
        if code < 0:
            remedy = f"It has {listed(own.level for own in groups)}."
            raise InputError(f"“{label}” has no stratum “{level}”.", remedy)
    rest = (codes >= 0) & (codes != code)
    rows = (codes == code) & ~np.isin(everyone.patients, everyone.patients[rest])
    if shared := int((codes == code).sum() - rows.sum()):
        notes.append(f"Left out {count_of(shared, 'row')} of patients who are in other strata too.")
    name = f"{label} {groups[code].name}"
    others = f"{label} {groups[1 - code].name}" if len(groups) == 2 else "Other strata"
    if everyone.is_new[rows].all():
        return Journey(
            _population(subject, rest, others), _population(subject, rows, name), tuple(notes)
        )
    _require_enough(everyone[rows], name)
    is_scored = np.isin(everyone.places, subject.scored.places)
    trial = subject.trial.only(rest[is_scored])
    source, pipelines = _population(subject, rest, others), trial.fit(context)
    x = as_held_out(trial.matrix, trial.folds)
    held_out = pipelines.held_out(x, trial.target, trial.patients, trial.folds)
    notes.append(
        "The model had seen that stratum, so it was fitted again in the same way without it, and "
        "then frozen."
    )
    target = _population(subject, rows, name, (pipelines, rest & is_scored))
    return Journey(replace(source, held_out=held_out), target, tuple(notes))


def _population(
    subject: Subject,
    rows: np.ndarray,
    name: str,
    frozen: tuple[Pipelines, np.ndarray] | None = None,
) -> Population:
    """`frozen` is a new fit, with the rows that it was fitted to."""
    _require_enough(sample := subject.everyone[rows], name)
    scored, held_out = np.zeros(len(rows), bool), None
    if subject.known:
        places, target = subject.known
        scored[places] = True
        if (own := subject.everyone[rows & scored]).patient_count >= LEAST_PATIENTS:
            if frozen or own.is_new.all():
                pipelines = frozen[0] if frozen else subject.model.pipelines
                x = subject.measured_for(own, frozen[1]) if frozen else own.x
                held_out = pipelines.held_out(x, target[rows[places]], own.patients)
            else:
                held_out = only_rows(subject.held_out, rows[places])
    return Population(name, sample, scored[rows], held_out)


def _require_enough(sample: Sample, name: str) -> None:
    if (count := sample.patient_count) < LEAST_PATIENTS:
        cause = (
            f"“{name}” has {count_of(count, 'patient')}, and a comparison needs {LEAST_PATIENTS}."
        )
        raise InputError(cause, "Choose another cohort or stratum.")
