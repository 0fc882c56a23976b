"""What is audited: one model on one cohort, with predictions that no check need make again."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kitsview.analyses.audit._refitting import Trial
from kitsview.analyses.modelling.coding import UNSEEN, as_matrix, with_levels
from kitsview.analyses.modelling.encoding import encode_cohort
from kitsview.analyses.modelling.known_outcome import known_outcome
from kitsview.analyses.modelling.locked_rows import without_test_rows
from kitsview.analyses.modelling.model import Model
from kitsview.analyses.modelling.reading import with_copies
from kitsview.analyses.modelling.task import Input
from kitsview.analyses.modelling.texture import matrix_of
from kitsview.analyses.rows import Rows
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.stats.bsgc.pairs import PixelPairs
from kitsview.stats.evaluation.metrics import metrics_for
from kitsview.stats.evaluation.resampling import Metric
from kitsview.stats.learning.contract import Target, measured
from kitsview.stats.learning.folds import deal_folds, strata_of
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.validation import NEW, repeated_folds
from kitsview.stats.survival.held_out_scores import survival_metrics

LEAST_PATIENTS = 10


@dataclass(frozen=True)
class Sample:
    """Rows of the subject's cohort, as the model takes them."""

    places: np.ndarray
    """In `cohort.record`."""
    cases: np.ndarray
    patients: np.ndarray
    """A number for each row, from 0."""
    x: np.ndarray
    folds: np.ndarray
    """Repeats × rows, for the model's methods: where each row was held out, or NEW."""

    def __getitem__(self, rows: np.ndarray) -> "Sample":
        patients = pd.factorize(self.patients[rows])[0]
        return Sample(
            self.places[rows], self.cases[rows], patients, self.x[rows], self.folds[:, rows]
        )

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def is_new(self) -> np.ndarray:
        return self.folds[0] == NEW

    @property
    def patient_count(self) -> int:
        return int(self.patients.max(initial=-1)) + 1


@dataclass(frozen=True, eq=False)
class Subject:
    """What needs the outcome raises an InputError where the cohort has too little of it."""

    model: Model
    cohort: Cohort
    """Less any locked test rows."""
    everyone: Sample
    """The rows that have a predictor."""
    notes: tuple[str, ...]
    known: tuple[np.ndarray, Target] | None = field(repr=False)
    """Which of `everyone` have the outcome, and what it is."""
    other_scales: tuple[str, ...] = ()
    """A sentence for each input whose values look as if they were in another unit."""
    regions: Sequence[PixelPairs | None] | None = field(default=None, repr=False)
    """For BSGC, the pixels of each row of the cohort."""

    def regions_of(self, rows: Sample) -> list[PixelPairs] | None:
        if self.regions is None:
            return None
        return [own for place in rows.places.tolist() if (own := self.regions[place])]

    def measured_for(self, rows: Sample, trained: np.ndarray) -> np.ndarray:
        """Their inputs, for a pipeline that was fitted to these of `everyone`."""
        own = self.everyone
        x = measured(matrix_of(own.x, self.model.inputs, self.regions_of(own)), trained)
        return x[np.searchsorted(own.places, rows.places)]

    @cached_property
    def scored(self) -> Sample:
        """The rows that have the outcome too. `target` and `held_out` are of these."""
        return self.everyone[self._require_outcome()[0]]

    @property
    def target(self) -> Target:
        return self._require_outcome()[1]

    @cached_property
    def held_out(self) -> HeldOut:
        """Training patients through their folds, and new ones as one more fold."""
        own, pipelines = self.scored, self.model.pipelines
        if own.is_new.all():
            return pipelines.held_out(own.x, self.target, own.patients)
        found = pipelines.held_out(own.x, self.target, own.patients, own.folds)
        return replace(found, folds=np.where(own.is_new, own.folds.max() + 1, own.folds))

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The main one first."""
        outcome = self.model.outcome
        if outcome.horizon is None:
            return dict(metrics_for(self.target))
        return dict(survival_metrics(outcome.times.index(outcome.horizon)))

    @property
    def is_training_set(self) -> bool:
        """The scored rows are the model's training rows: all of them, and no others."""
        return len(self.scored) == self.model.register.rows and not self.scored.is_new.any()

    @cached_property
    def trial(self) -> Trial:
        """The model's method on the scored rows, to alter and fit again.

        Training patients keep their folds, and new ones are dealt among them. Levels that
        the model never saw count as one more.
        """
        own, model, target = self.scored, self.model, self.target
        if model.method is None:
            raise InputError("The model does not say how it was fitted.", "Fit it again.")
        folds, new, seed = own.folds.copy(), own.is_new, model.method.seed
        count, random = len(model.pipelines.by_fold[0]), np.random.default_rng(seed)
        if new.all():
            folds = repeated_folds(target, own.patients, count, len(folds), seed)
        elif new.any():
            for repeat in folds:
                repeat[new] = deal_folds(target[new], own.patients[new], count, random)
        is_level = np.array([each.column.kind != "number" for each in model.inputs])
        x = np.where(
            is_level & (own.x == UNSEEN), [len(i.column.levels) for i in model.inputs], own.x
        )
        return Trial(
            x, model.inputs, target, own.patients, folds, model.method, self.regions_of(own)
        )

    def comparable(self, context: Context) -> HeldOut:
        """What to set an altered trial against. It costs a fit only outside the training set."""
        return self.held_out if self.is_training_set else self.trial.held_out(context)

    def columns(
        self, names: Sequence[str], context: Context
    ) -> tuple[tuple[Input, ...], np.ndarray]:
        """Other columns as inputs, for every row of the cohort: index by a Sample's `places`."""
        table, inputs = self.cohort.rows(list(names), context), []
        for name in names:
            column = self.cohort.column(name)
            column = replace(column, kind=kind_of(table[name], column))
            if column.kind != "number":
                column = with_levels(Rows(table, {name: column}), name)
            inputs.append(Input(name, column))
        return tuple(inputs), as_matrix(table[list(names)], [own.column for own in inputs])

    def _require_outcome(self) -> tuple[np.ndarray, Target]:
        outcome, name = self.model.outcome, self.cohort.name
        remedy = "Audit the model on a cohort that has it, or loosen the filter."
        if self.known is None:
            wanted = " and ".join(own for own in (outcome.name, outcome.event) if own)
            raise InputError(f"{name} lacks the model’s outcome, {wanted}.", remedy)
        rows, target = self.known
        if (count := len(np.unique(self.everyone.patients[rows]))) < LEAST_PATIENTS:
            cause = f"“{outcome.column.label}” is known for {count_of(count, 'patient')}"
            raise InputError(f"{cause}, and a check needs {LEAST_PATIENTS}.", remedy)
        strata = strata_of(target)
        if not strata.any() if target.kind == "survival" else not np.ptp(target.values):
            cause = f"“{outcome.column.label}” has one value only, or no event, in these rows."
            raise InputError(cause, remedy)
        return self.known


def subject_of(
    model: Model, cohort: Cohort, context: Context, notes: Sequence[str] = ()
) -> Subject:
    cohort, locked = without_test_rows(cohort)
    encoded = encode_cohort(model, cohort, context)
    patients = with_copies(pd.factorize(model.register.patients_of(cohort))[0], encoded.x)
    folds = model.folds_of(cohort, encoded.x)
    usable = ~np.isnan(encoded.x).all(axis=1)
    if not usable.any():
        raise InputError("No chosen row has a value of any predictor.", "Choose other rows.")
    everyone = Sample(np.arange(len(cohort)), encoded.cases, patients, encoded.x, folds)[usable]
    new = everyone[everyone.is_new].patient_count
    notes = [
        *notes,
        f"{model.title} for “{model.outcome.column.label}” was trained on "
        f"{count_of(model.patients, 'patient')} of {model.trained_on}. Here "
        f"{everyone.patient_count - new:,} get the predictions of folds that held them out, and "
        f"{new or 'none'} {'is' if new < 2 else 'are'} new to it.",
        *locked,
        *encoded.notes,
        *encoded.other_scales,
    ]
    known = None
    if found := known_outcome(cohort, model.outcome, None, None, context):
        places, target, more = found
        known = np.searchsorted(everyone.places, places[usable[places]]), target[usable[places]]
        notes += more
        if lacking := len(everyone) - len(known[0]):
            notes.append(f"Without the outcome, {count_of(lacking, 'row')} could not be scored.")
    return Subject(
        model, cohort, everyone, tuple(notes), known, encoded.other_scales, encoded.regions
    )
