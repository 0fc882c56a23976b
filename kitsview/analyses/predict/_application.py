"""Sorts a cohort's rows into a model's training patients and new ones, and reports on them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.encoding import encode_cohort
from kitsview.analyses.modelling.fitting import BASELINE
from kitsview.analyses.modelling.known_outcome import known_outcome
from kitsview.analyses.modelling.locked_rows import named_test_rows, without_test_rows
from kitsview.analyses.modelling.model import Model
from kitsview.analyses.predict._predicted import Predicted
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.learning.validation import Pipelines

if TYPE_CHECKING:
    from kitsview.analyses.predict.apply_model import Params

_LEAST_TO_SCORE = 10


@dataclass(frozen=True)
class Application:
    predicted: Predicted
    evaluation: Any
    """An Evaluation or a SurvivalEvaluation, if enough new patients have an outcome."""
    summary: str
    notes: tuple[str, ...]

    def result(self, cohort: Cohort, params: "Params", context: Context) -> Result:
        own = self.predicted.result(params)
        artefacts = {"model": self.predicted.model, "application": self}
        notes = [*self.notes, *own.notes]
        if self.evaluation is None:
            return replace(own, summary=self.summary, notes=notes, artefacts=artefacts)
        scored: Result = self.evaluation.result(cohort, params, context)
        return Result(
            f"{scored.summary} {self.summary}".strip(),
            scored.tables | own.tables,
            {**own.columns, **scored.columns},
            [*scored.figures, *own.figures],
            [*notes, *scored.notes],
            artefacts,
        )


def apply_to(cohort: Cohort, model: Model, params: "Params", context: Context) -> Application:
    model = replace(model, title=model.learner or model.title)
    cohort, notes = without_test_rows(cohort, but=params.partition)
    encoded = encode_cohort(model, cohort, context, by_id=not params.other_people)
    cases, x = encoded.cases, encoded.x
    folds = model.register.folds_of(cohort, x, by_id=not params.other_people)
    is_new, wanted = folds[0] < 0, ~np.isnan(x).all(axis=1)
    if encoded.other_scales and is_new.all() and not params.same_units:
        remedy = "Convert it to the model’s unit or, if it is in that unit, give --same-units."
        raise InputError(encoded.other_scales[0], remedy)
    notes = [_origin(model, cohort), *notes, *encoded.notes, *encoded.other_scales]
    if params.model is None:
        notes.insert(0, "No model was given, so the usual one was fitted to this cohort.")
    if not wanted.all():
        notes.append(f"With every predictor missing, {count_of((~wanted).sum(), 'row')} got none.")
    if params.partition:
        wanted &= named_test_rows(cohort, params.partition, context)[0]
    if not wanted.any():
        raise InputError("No chosen row has a value of any predictor.", "Choose other rows.")
    if model.register.is_weak and is_new.all():
        notes.append(
            "The training table had neither telling ids nor detailed values, so a patient of it "
            "under another number would pass as new."
        )

    patients = pd.factorize(model.register.patients_of(cohort))[0]
    new, seen = (len(np.unique(patients[wanted & own])) for own in (is_new, ~is_new))
    evaluation, summary = None, ""
    if new and (
        known := known_outcome(cohort, model.outcome, params.outcome, params.event, context)
    ):
        places, target, more = known
        usable = (wanted & is_new)[places]
        places, target = places[usable], target[usable]
        own = pd.factorize(patients[places])[0]
        notes += more
        if (scored := len(np.unique(own))) < new:
            notes.append(f"The outcome is missing for {count_of(new - scored, 'new patient')}.")
        if scored >= _LEAST_TO_SCORE:
            pairs = [
                (each, each.pipelines.held_out(x[places], target, own))
                for each in (model, _baseline(model))
            ]
            evaluation = _report(model)(pairs, cases[places], [], params.seed, context)
    if evaluation is None:
        summary = f"{model.title} made a prediction of “{model.outcome.column.label}” for "
        summary += f"{'each of ' * (new + seen > 1)}{count_of(new + seen, 'patient')}. "
        summary += f"Scoring it takes {_LEAST_TO_SCORE} new patients with an outcome. "
    if seen:
        summary += (
            f"It was trained on {'all' if not new else f'{seen:,}'} of this cohort’s patients, "
            "who get held-out predictions and are not scored."
        )
    predicted = Predicted(model, cases[wanted], x[wanted], folds[:, wanted])
    return Application(predicted, evaluation, summary.strip(), tuple(notes))


def _origin(model: Model, cohort: Cohort) -> str:
    text = f"The model was trained on {count_of(model.patients, 'patient')} of {model.trained_on}"
    warning = " Those were synthetic, so it says nothing about real patients."
    return f"{text}.{warning * (model.synthetic and not cohort.synthetic)}"


def _baseline(model: Model) -> Model:
    pipelines = Pipelines(model.baseline, ((),))
    return replace(model, name=BASELINE, title="Training average", pipelines=pipelines)


def _report(model: Model) -> Any:
    if model.outcome.kind == "survival":
        from kitsview.analyses.modelling.reports.survival import SurvivalEvaluation

        return SurvivalEvaluation
    from kitsview.analyses.modelling.reports.evaluation import Evaluation

    return Evaluation
