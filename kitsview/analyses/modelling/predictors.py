"""The predictors that a user names, or a cohort's usual ones, less any that would cheat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kitsview.analyses.feature_choice import (
    MOST_LEVELS,
    FeatureChoice,
    chosen_features,
    looks_like_an_id,
    matching,
    some_of,
)
from kitsview.analyses.modelling.coding import as_matrix, with_levels
from kitsview.analyses.modelling.guards import DECLARE, SIGNS, Guard, is_later, sounds_like_a_result
from kitsview.analyses.modelling.locked_rows import TEST, TRAINING
from kitsview.analyses.modelling.params import TaskParams
from kitsview.analyses.modelling.task import Input, Outcome
from kitsview.analyses.rows import Rows
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.kept_features import SETTINGS_FIELD
from kitsview.core.columns import Column, Stage
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.stats.collinearity import is_constant
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.identities import identity
from kitsview.stats.learning.leakage import giveaways, one_sided

_OTHERS = "Name other columns under “Predictors”."


@dataclass(frozen=True)
class Predictors:
    x: np.ndarray
    """For every row of the cohort."""
    inputs: tuple[Input, ...]
    named: frozenset[str]
    """Those that the user spelt out, which are refused where others are only left out."""
    declared: frozenset[str]
    notes: tuple[str, ...]

    def without(self, which: np.ndarray, reason: str) -> "Predictors":
        if not which.any():
            return self
        gone = [own.column for own, goes in zip(self.inputs, which, strict=True) if goes]
        note = f"Not used, {reason}: {some_of(gone)}."
        if which.all():
            raise InputError(f"No predictor is left. {note}", _OTHERS)
        inputs = tuple(own for own, goes in zip(self.inputs, which, strict=True) if not goes)
        return replace(self, x=self.x[:, ~which], inputs=inputs, notes=(*self.notes, note))


def read_predictors(
    cohort: Cohort, params: TaskParams, outcome: Outcome, when: Stage | None, context: Context
) -> Predictors:
    """Guarded by the dictionary. No value of the outcome is read."""
    given = params.predictors or []
    spelt = [*given, *(params.imaging or ())]
    named = [name for name in spelt if "*" not in name or name in cohort.record]
    cohort.rows(named, context)
    declared = _matches(cohort, params.known_in_time, context)
    guard = Guard(cohort, outcome, when, declared, params.patient)
    table = cohort.known_table()
    for name in named:
        if error := guard.objection(name, column := cohort.column(name)):
            raise error
        if name not in declared and not column.role and looks_like_an_id(name, table, cohort):
            raise InputError(f"“{column.label}” seems to number the patients.", DECLARE)
        if name == params.harmonise_by:
            cause = f"“{column.label}” cannot both be harmonised away and predict."
            raise InputError(cause, "Remove it from “Predictors”.")

    barred: dict[str, Column] = {}

    def admit(name: str, column: Column) -> bool:
        if name in (
            outcome.name,
            outcome.event,
            outcome.entry,
            params.harmonise_by,
            params.test_set,
        ):
            return False
        if guard.objection(name, column):
            barred[name] = column
        return name not in barred and column.role != "acquisition"

    def choose(names: Sequence[str] | None) -> Rows:
        try:
            return chosen_features(cohort, names, FeatureChoice(), context, admit, "Predictors")
        except InputError as error:
            if barred and error.cause.startswith("No usable"):
                raise InputError(f"{error.cause} {_barred_note(barred, when)}", _OTHERS) from error
            raise

    if not given:
        given = [name for name in _usual(cohort, when) if admit(name, cohort.column(name))]
        barred.clear()
        wants_imaging = params.harmonise_by or getattr(params, "blocks", ["both"]) != ["both"]
        if given and wants_imaging and cohort.has_masks and not params.imaging:
            given += [name for name in choose(None).columns if _is_measured(cohort, name)]
    rows = choose([*(given or ["*"]), *(params.imaging or ())])
    imaging = _matches(cohort, params.imaging, context)
    inputs = tuple(
        Input(
            name,
            _entry(rows, name),
            "imaging"
            if (name in imaging if imaging else _is_measured(cohort, name))
            else "clinical",
        )
        for name in rows.columns
    )
    x = as_matrix(rows.table, [own.column for own in inputs])
    notes = (*rows.notes, *([_barred_note(barred, when)] if barred else []))
    copies = guard.copies_of_later([own.name for own in inputs], x)
    if errors := [error for place, error in copies.items() if inputs[place].name in named]:
        raise errors[0]
    found = Predictors(x, inputs, frozenset(named), declared, notes)
    return found.without(np.isin(range(len(inputs)), [*copies]), "being copies of later columns")


def screened(found: Predictors, rows: np.ndarray, target: Target) -> Predictors:
    """Without what is empty, constant or a giveaway in these training rows."""
    x = found.x[rows]
    gaps = np.isnan(x)
    is_flat = is_constant(np.stack([np.fmin.reduce(x), np.fmax.reduce(x)])) & ~gaps.any(axis=0)
    found = found.without(is_flat | gaps.all(axis=0), "being constant or empty")
    is_id = np.array([0 < len(own.column.levels) == len(x) for own in found.inputs])
    found = found.without(is_id, "as every row has a value of its own")
    is_split = np.array([_names_parts(own.column) for own in found.inputs])
    found = found.without(is_split, "being a partition, which “Score on test set” takes")
    found = _without_giveaways(found, rows, target)
    insisted = found.named | found.declared
    is_result = [
        own.name not in insisted and sounds_like_a_result(own.name, own.column)
        for own in found.inputs
    ]
    found = found.without(np.array(is_result), "unless named, as they sound like later results")
    found = _without_one_sided(found, rows, target)
    is_sparse = np.isnan(found.x[rows]).mean(axis=0) > 0.5
    is_sparse &= [own.name not in found.named for own in found.inputs]
    return found.without(is_sparse, "being missing in over half the rows")


def _without_giveaways(found: Predictors, rows: np.ndarray, target: Target) -> Predictors:
    is_number = np.array([own.column.kind == "number" for own in found.inputs])
    caught, notes = np.zeros(len(is_number), dtype=bool), []
    for place, sign in sorted(giveaways(found.x[rows], is_number, target).items()):
        own = found.inputs[place]
        fault = f"“{own.column.label}” {SIGNS[sign]}"
        # The dictionary says when a column is known, so there the user may insist by naming it.
        if own.name in found.declared or (own.name in found.named and own.column.known):
            notes.append(f"{fault}. The scores hold only if it is truly known beforehand.")
        elif own.name in found.named:
            raise InputError(f"{fault}, so it was probably recorded afterwards.", DECLARE)
        else:
            caught[place] = True
    reason = "as they give the outcome away (“Known in time” admits one that is honest)"
    return replace(found, notes=(*found.notes, *notes)).without(caught, reason)


def _without_one_sided(found: Predictors, rows: np.ndarray, target: Target) -> Predictors:
    """An honest sign can be so too, and so naming a column, or giving it a stage, admits it."""
    is_number = np.array([own.column.kind == "number" for own in found.inputs])
    doubted = one_sided(found.x[rows], is_number, target)
    doubted &= [not (own.column.known or own.name in found.declared) for own in found.inputs]
    doubted &= [own.block != "imaging" for own in found.inputs]
    is_named = np.array([own.name in found.named for own in found.inputs])
    fault = "value that occurs with only one outcome, as a later treatment does"
    if named := [found.inputs[place].column for place in np.flatnonzero(doubted & is_named)]:
        note = f"There is a {fault}, in {some_of(named)}. "
        note += "The scores hold only if it is truly known beforehand."
        found = replace(found, notes=(*found.notes, note))
    return found.without(doubted & ~is_named, f"unless named, as they have a {fault}")


def without_identities(found: Predictors, rows: np.ndarray, target: Target) -> Predictors:
    """Without columns that give the outcome together. Which one came later, no data can tell."""
    while places := identity(found.x[rows], target):
        members = [found.inputs[place] for place in places]
        fault = f"{some_of([own.column for own in members])} together give the outcome exactly"
        names = {own.name for own in members}
        if unnamed := names - found.named - found.declared:
            gone = np.array([own.name in unnamed for own in found.inputs])
            reason = "unless named, as they are part of a sum that gives the outcome exactly"
            found = found.without(gone, reason)
        elif names.isdisjoint(found.declared) and not all(own.column.known for own in members):
            remedy = "Remove that one from “Predictors” or, if all are known beforehand, list "
            cause = f"{fault}, so one was probably worked out from it."
            raise InputError(cause, f"{remedy}them under --known-in-time.")
        else:
            note = f"{fault}. The scores hold only if all are truly known beforehand."
            return replace(found, notes=(*found.notes, *[note] * (len(members) > 1)))
    return found


def _names_parts(column: Column) -> bool:
    levels = {level.strip().lower() for level in column.levels}
    return not (levels.isdisjoint(TRAINING) or levels.isdisjoint(TEST))


def _usual(cohort: Cohort, when: Stage | None) -> list[str]:
    later = cohort.defaults.get("later_predictors", ()) if is_later(when, "before surgery") else ()
    return [*cohort.defaults.get("predictors", ()), *later]


def _matches(cohort: Cohort, given: Sequence[str] | None, context: Context) -> frozenset[str]:
    if not given:
        return frozenset()
    named = [name for name in given if "*" not in name]
    cohort.rows(named, context)
    names = cohort.known_table().columns
    return frozenset(
        [*named, *(own for name in given if "*" in name for own in matching(name, names))]
    )


def _is_measured(cohort: Cohort, name: str) -> bool:
    is_derived = any(own.name == name for own in cohort.pending)
    return is_derived or (name not in cohort.record and name != SETTINGS_FIELD)


def _entry(rows: Rows, name: str) -> Column:
    if rows.columns[name].kind == "number":
        return replace(rows.columns[name], levels={})
    column = with_levels(rows, name)
    if len(column.levels) > MOST_LEVELS:
        raise InputError(
            f"“{column.label}” has {len(column.levels):,} levels, too many for a predictor.",
            "Merge its levels, or remove it from “Predictors”.",
        )
    return column


def _barred_note(barred: dict[str, Column], when: Stage | None) -> str:
    reason = f"not yet known {when}" if is_later("in follow-up", when) else "follow-up"
    return f"Not used, being ids, outcomes or {reason}: {some_of([*barred.values()])}."
