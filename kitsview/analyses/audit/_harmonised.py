"""Features before and after ComBat, and what it does to predicting the batch and the outcome."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.audit._strata import read_strata, usual_stratum
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.audit._telling_apart import Telling, tell_apart
from kitsview.analyses.contract import ColumnChoice
from kitsview.analyses.feature_choice import chosen_features, some_of
from kitsview.analyses.modelling import harmonising
from kitsview.analyses.modelling.coding import as_matrix, with_levels
from kitsview.analyses.modelling.params import TaskParams
from kitsview.analyses.modelling.recipes import harmonised_columns
from kitsview.analyses.modelling.recipes import harmonising as with_combat
from kitsview.analyses.modelling.reports.performance import Scores
from kitsview.analyses.modelling.task import Input
from kitsview.analyses.rows import patient_numbers
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.folds import deal_folds
from kitsview.stats.learning.preparation import Layout, Preparation, prepare

if TYPE_CHECKING:
    from kitsview.analyses.audit.harmonise import Params

STAGES = {"before": "As measured", "after": "Harmonised"}
_LEAST_TO_PREDICT = 10


class ConfoundedError(InputError):
    """The batch goes with the outcome."""


@dataclass(frozen=True)
class Batched:
    """Every row of a cohort, as a pipeline that harmonises takes it: the batch comes last."""

    inputs: tuple[Input, ...]
    x: np.ndarray
    cases: np.ndarray
    patients: np.ndarray
    notes: tuple[str, ...]

    @property
    def features(self) -> list[Input]:
        return [own for own in self.inputs if own.block != "batch"]

    @property
    def codes(self) -> np.ndarray:
        return self.x[:, -1]

    def fit(self, rows: np.ndarray | slice) -> Preparation:
        layout = Layout(np.arange(len(self.features)), np.empty(0, int))
        return prepare(self.x[rows], None, with_combat(layout, self.inputs))[0]

    def corrected(self, fitted: Preparation, rows: np.ndarray | slice) -> np.ndarray:
        """In the features' own units."""
        values = fitted.corrected(self.x[rows])
        values[:, fitted.logged] = np.exp(values[:, fitted.logged])
        return values


def read_batched(
    cohort: Cohort, subject: Subject | None, params: "Params", context: Context
) -> Batched:
    if not (name := params.by or own_batch(subject) or usual_stratum(cohort)):
        raise ChoiceNeededError(
            f"{cohort.name} has no column of site, scanner or slice spacing.", "by"
        )
    strata = read_strata(cohort, name, params.cut, context)
    batch = Input(name, strata.grouping.column, "batch")
    if subject:
        harmonising.refuse_an_outcome(name, cohort.column(name), subject.model.outcome)
    if subject and subject.known:
        own, outcome = subject.scored, subject.model.outcome
        codes = strata.codes[own.places]
        if error := harmonising.confounding(batch, codes, outcome, subject.target, own.patients):
            raise ConfoundedError(error.cause, error.remedy)
    kept, covariates, notes = _preserved(cohort, subject, params, name, context)
    taken = {name, *(own.name for own in kept)}
    taken |= {subject.model.outcome.name, subject.model.outcome.event} if subject else set()
    features, x, more = _features(cohort, subject, params, taken, context)
    inputs, x = harmonising.with_batch(features, x, kept, covariates, batch, strata.codes)
    cases = cohort.record[cohort.id_column].to_numpy(object)
    return Batched(inputs, x, cases, patient_numbers(cohort, cases), (*strata.notes, *notes, *more))


def own_batch(subject: Subject | None) -> str | None:
    last = subject and subject.model.inputs[-1]
    return last.name if last and last.block == "batch" else None


def _preserved(
    cohort: Cohort, subject: Subject | None, params: "Params", batch: str, context: Context
) -> tuple[tuple[Input, ...], np.ndarray, tuple[str, ...]]:
    names = params.preserve
    if names is None:
        taken = {batch, *(params.features or ()), subject and subject.model.outcome.name}
        names = [own for own in cohort.defaults.get("subgroups", ()) if own not in taken]
        if subject and own_batch(subject):
            names = [own.name for own in subject.model.inputs if own.preserved]
    if not names:
        return (), np.empty((len(cohort), 0)), ()
    if batch in names:
        cause = f"“{cohort.column(batch).label}” cannot both be taken out and be preserved."
        raise InputError(cause, "Remove it from “Preserve”.")
    if subject and subject.known:
        model, rows = subject.model, subject.scored.places
        found = harmonising.read_preserved(
            cohort,
            TaskParams(preserve=names),
            model.outcome,
            model.decision_time,
            rows,
            subject.target,
            context,
        )
        return found.inputs, found.x, found.notes
    read = chosen_features(cohort, names, ColumnChoice(), context, lambda *_: True, "Preserve")
    if ends := [own for own in read.columns.values() if own.role in ("outcome", "time", "event")]:
        cause = f"Preserving an outcome, {some_of(ends)}, would leak it into the features."
        raise InputError(cause, "Remove it from “Preserve”.")
    inputs = tuple(
        Input(name, own if own.kind == "number" else with_levels(read, name))
        for name, own in read.columns.items()
    )
    return inputs, as_matrix(read.table, [own.column for own in inputs]), read.notes


def _features(
    cohort: Cohort, subject: Subject | None, params: "Params", taken: set[str], context: Context
) -> tuple[list[Input], np.ndarray, tuple[str, ...]]:
    notes: tuple[str, ...] = ()
    if subject and not params.features:
        inputs = [replace(own, preserved=own.name in taken) for own in subject.model.inputs]
        places = harmonised_columns(inputs)
        x = np.full((len(cohort), len(places)), np.nan)
        x[subject.everyone.places] = subject.everyone.x[:, places]
        return [replace(inputs[place], block="imaging") for place in places], x, notes
    choice = ColumnChoice(("number",))
    rows = chosen_features(
        cohort, params.features, choice, context, lambda name, _: name not in taken
    )
    names = [name for name in rows.columns if name not in taken]
    inputs = [Input(name, rows.columns[name], "imaging") for name in names]
    x = as_matrix(rows.table[names], [own.column for own in inputs])
    if holed := [own.column for own, gaps in zip(inputs, np.isnan(x).T, strict=True) if gaps.any()]:
        notes = (f"Missing values stay missing: {some_of(holed)}.",)
    return inputs, x, (*rows.notes, *notes)


def held_out_values(batched: Batched, seed: int, context: Context) -> np.ndarray:
    """Each row as corrected by a fit to the other folds."""
    codes = pd.factorize(batched.codes, use_na_sentinel=False)[0]
    target = Target("classes", codes, codes.max() + 1)
    folds = deal_folds(target, batched.patients, 5, np.random.default_rng(seed))
    values = np.empty((len(folds), len(batched.features)))
    for fold in range(folds.max() + 1):
        context.report(fold / 5, "Harmonising in each fold")
        values[folds == fold] = batched.corrected(batched.fit(folds != fold), folds == fold)
    return values


def batch_tellings(batched: Batched, params: "Params", context: Context) -> dict[str, Telling]:
    """By stage, among the batches that are large enough. ComBat is fitted inside each fold."""
    sizes = pd.Series(batched.patients).groupby(batched.codes).nunique()
    if len(large := sizes.index[sizes >= _LEAST_TO_PREDICT]) < 2:
        return {}
    rows, found = np.isin(batched.codes, large), {}
    for step, stage in enumerate(STAGES):
        count = len(batched.inputs if step else batched.features)
        found[stage] = tell_apart(
            batched.inputs[:count],
            batched.x[rows, :count],
            batched.codes[rows],
            batched.patients[rows],
            not params.linear,
            params.seed,
            Stretch(context, step / 2, (step + 1) / 2, "Predicting the batch"),
        )
    return found


def model_scores(subject: Subject, batched: Batched, seed: int, context: Context) -> Scores | None:
    """The model in its own folds, without and with ComBat of the features that it takes."""
    trial, names = subject.trial, {own.name for own in batched.features}
    used = [
        place
        for place, own in enumerate(trial.inputs)
        if own.block != "batch" and own.name != batched.inputs[-1].name
    ]
    plain = [replace(trial.inputs[place], preserved=False) for place in used]
    if names.isdisjoint(own.name for own in plain):
        return None
    blocked = [replace(own, block="imaging" if own.name in names else "clinical") for own in plain]
    x, rest = trial.x[:, used], batched.x[subject.scored.places, len(names) :]
    kept, batch = batched.inputs[len(names) : -1], batched.inputs[-1]
    after = trial.with_inputs(
        *harmonising.with_batch(blocked, x, kept, rest[:, :-1], batch, rest[:, -1])
    )
    first, second = Stretch(context, 0, 0.4), Stretch(context, 0.4, 0.9)
    is_same = len(used) == len(trial.inputs) and trial.method.block != "late-fusion"
    held_outs = {
        "before": subject.comparable(first)
        if is_same
        else trial.with_inputs(blocked, x).held_out(first),
        "after": after.held_out(second),
    }
    metrics = {key: own for key, own in subject.metrics.items() if own.better and own.compared}
    unit = subject.model.outcome.column.unit
    return Scores(held_outs, STAGES, metrics, seed, Stretch(context, 0.9, 1), unit)
