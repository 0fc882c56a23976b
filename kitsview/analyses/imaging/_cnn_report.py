"""Classifies a cohort's tumours with new networks or saved ones, and reports on unseen patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.imaging import _cnn_training as folding
from kitsview.analyses.imaging import _network_training as shared
from kitsview.analyses.imaging._network_cases import Roster
from kitsview.analyses.modelling.fitting import BASELINE
from kitsview.analyses.modelling.outcomes import (
    LEAST_IN_A_CLASS,
    class_outcome,
    outcome_values,
    target_of,
)
from kitsview.analyses.modelling.params import ClassOutcome
from kitsview.analyses.modelling.reports.evaluation import Evaluation
from kitsview.analyses.modelling.reports.shown import Described
from kitsview.analyses.modelling.task import Input, Outcome
from kitsview.analyses.rows import chosen_rows
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import name_cases
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.result import Result
from kitsview.networks.checkpoint import Checkpoint
from kitsview.networks.classifying import Committee, saliency_map
from kitsview.networks.design import ClassifierDesign
from kitsview.networks.devices import choose_device
from kitsview.networks.patches import Patch, patch_of
from kitsview.stats.learning.held_out import HeldOut

if TYPE_CHECKING:
    from kitsview.analyses.imaging.cnn import Params

_LEAST_PATIENTS = 10
_INPUTS = (Input("patches", Column("CT of the largest tumour"), "imaging"),)
_SALIENCY = (
    "Open a case to see its saliency map: how far each part of the tumour moves the log odds. It "
    "shows what the network uses, not what causes the outcome."
)


@dataclass(frozen=True)
class Classification:
    """What is worked out once. `result` states it for any `Live` options."""

    plain: Result
    evaluation: Evaluation | None

    def result(self, cohort: Cohort, params: "Params", context: Context) -> Result:
        plain, artefacts = self.plain, self.plain.artefacts | {"classification": self}
        if not self.evaluation:
            return replace(plain, artefacts=artefacts)
        report = self.evaluation.result(cohort, params, context)
        return Result(
            report.summary,
            report.tables | plain.tables,
            {**plain.columns, **report.columns},
            [*report.figures[:1], *plain.figures, *report.figures[1:]],
            [*plain.notes, *report.notes],
            artefacts,
            provenance=dict(plain.provenance),
        )


def classify_cohort(cohort: Cohort, params: "Params", context: Context) -> Classification:
    device, checkpoint = choose_device(params.device), shared.given_checkpoint(params, "cnn")
    patient = shared.patient_column(cohort, params, checkpoint)
    roster = Roster.of(cohort, params.partition, patient, context, with_masks=True)
    if checkpoint is None:
        return _train(roster, params, device, context)
    design = _design(checkpoint)
    cases = [case for case in roster.cases if case in roster.test or not roster.test]
    read = partial(patch_of, design=design)
    patches = roster.read(cases, read, Stretch(context, 0, 0.8), "Cutting patches")
    return _apply(roster, patches, checkpoint, params, device, Stretch(context, 0.8, 1))


def _train(roster: Roster, params: "Params", device: str, context: Context) -> Classification:
    outcome, classes = _read_classes(roster, params, context)
    design = shared.design_of(
        ClassifierDesign,
        params,
        side=params.patch,
        margin_mm=params.margin,
        outcome=outcome.name,
        outcome_label=outcome.column.label,
        outcome_kind=outcome.column.kind,
        classes=outcome.column.levels,
    )
    _require_enough(roster, outcome, classes)
    read = partial(patch_of, design=design)
    patches = roster.read(roster.cases, read, Stretch(context, 0, 0.15), "Cutting patches")
    _require_enough(roster, outcome, classes)
    seen = {case: patch for case, patch in patches.items() if case not in roster.test}
    target = target_of(classes[[*seen]].to_numpy(), outcome)
    steps, ending = Stretch(context, 0.15, 0.97), Stretch(context, 0.97, 1)
    folds = folding.train_folds(roster, seen, target, design, params, device, steps)
    if roster.test:
        tested = {case: patch for case, patch in patches.items() if case in roster.test}
        found = _apply(roster, tested, folds.checkpoint, params, device, ending)
    else:
        members = [[folds.checkpoint.members[fold]] for fold in folds.held_out.folds[0]]
        chances = folds.held_out.predictions[0]
        plain = _plain(roster, [*seen], chances, members, folds.checkpoint, params, device)
        pair = folds.held_out, folds.baseline
        evaluation = _evaluation(outcome, [*seen], *pair, params.seed, ending)
        found = Classification(replace(plain, tables={}), evaluation)
    found.plain.tables["training"] = shared.history_table(folds.trainings)
    found.plain.figures.append(shared.loss_figure(folds.trainings, params, folding.LOSS))
    found.plain.notes.append(shared.stopping_note(folds.trainings, params))
    return found


def _apply(
    roster: Roster,
    patches: Mapping[str, Patch],
    checkpoint: Checkpoint,
    params: "Params",
    device: str,
    context: Context,
) -> Classification:
    if not patches:
        raise roster.refusal("No case is left to classify.", "Repair them, or choose others.")
    card, design, cases = checkpoint.card, _design(checkpoint), [*patches]
    committee = Committee(design, checkpoint.members, device)
    chances = committee.chances([*patches.values()], Stretch(context, 0, 0.8, "Classifying").report)
    members = [checkpoint.members] * len(cases)
    plain = _plain(roster, cases, chances, members, checkpoint, params, device)
    is_new = np.array([card.seen.isdisjoint(roster.signs(c, patches[c].scan)) for c in cases])
    plain.tables["probabilities"]["learnt_from"] = np.repeat(~is_new, len(design.classes))
    if seen := [case for case, new in zip(cases, is_new, strict=True) if not new]:
        plain.notes.append(f"Not scored, as the networks learnt from them: {name_cases(seen)}.")

    outcome = _outcome(design)
    if outcome.name not in roster.cohort.known_table():
        return Classification(plain, None)
    classes = _classes(roster, outcome, context)[cases].to_numpy()
    rows = np.flatnonzero(is_new & ~np.isnan(classes))
    if len(np.unique(classes[rows])) < len(design.classes):
        return Classification(plain, None)
    assert card.decisions
    scored = {cases[row]: patches[cases[row]] for row in rows}
    who = target_of(classes[rows], outcome), folding.patient_numbers(roster, scored)
    usual = folding.constant(card.decisions.shares, card.patients)
    pair = (
        folding.held_out(*who, chances[rows], [card.decisions] * len(rows)),
        folding.held_out(*who, np.tile(usual.shares, (len(rows), 1)), [usual] * len(rows)),
    )
    ending = Stretch(context, 0.8, 1)
    return Classification(plain, _evaluation(outcome, [*scored], *pair, params.seed, ending))


def _read_classes(roster: Roster, params: "Params", context: Context) -> tuple[Outcome, pd.Series]:
    if not params.outcome:
        raise ChoiceNeededError("“Outcome” is needed, to train a network.", "outcome")
    rows = chosen_rows(roster.cohort, ClassOutcome(outcome=params.outcome), context)
    if rows.columns[params.outcome].role == "id":
        cause = f"“{rows.columns[params.outcome].label}” identifies patients."
        raise InputError(cause, "Choose another outcome.")
    outcome, notes = class_outcome(rows, params.outcome, params.positive)
    classes = _classes(roster, outcome, context)
    unknown = [case for case in roster.cases if np.isnan(classes[case])]
    roster.notes += notes
    reason = f"“{outcome.column.label}” is missing, or too rare a class."
    roster.leave_out(dict.fromkeys(unknown, reason))
    return outcome, classes


def _classes(roster: Roster, outcome: Outcome, context: Context) -> pd.Series:
    """By case id."""
    values = roster.cohort.rows([outcome.name], context)[outcome.name]
    values = values[~values.index.duplicated()]
    return pd.Series(outcome_values(values, outcome), values.index)


def _require_enough(roster: Roster, outcome: Outcome, classes: pd.Series) -> None:
    cases = [case for case in roster.cases if case not in roster.test]
    groups = [
        (f" with “{outcome.column.label}” {name}", [c for c in cases if classes[c] == place])
        for place, name in enumerate(outcome.column.levels.values())
    ]
    for kind, own in [*groups, ("", cases)]:
        least = LEAST_IN_A_CLASS if kind else _LEAST_PATIENTS
        if len({roster.patients[case] for case in own}) < least:
            have = f"only {name_cases(own)}" if own else "none"
            raise roster.refusal(
                f"A network needs {least} training patients{kind}, and has {have}.",
                "Loosen the filter, or choose another outcome.",
            )


def _design(checkpoint: Checkpoint) -> ClassifierDesign:
    assert isinstance(checkpoint.card.design, ClassifierDesign)
    return checkpoint.card.design


def _outcome(design: ClassifierDesign) -> Outcome:
    column = Column(design.outcome_label, kind=design.outcome_kind, levels=design.classes)
    return Outcome(design.outcome, column, "classes")


def _evaluation(
    outcome: Outcome,
    cases: Sequence[str],
    network: HeldOut,
    baseline: HeldOut,
    seed: int,
    context: Context,
) -> Evaluation:
    models = [
        (Described("cnn", "CNN", _INPUTS, outcome, None), network),
        (Described(BASELINE, "Baseline", (), outcome, None), baseline),
    ]
    return Evaluation(models, np.array(cases, object), [], seed, context)


def _plain(
    roster: Roster,
    cases: Sequence[str],
    chances: np.ndarray,
    members: Sequence[Sequence[Mapping[str, np.ndarray]]],
    checkpoint: Checkpoint,
    params: "Params",
    device: str,
) -> Result:
    """All that needs no outcome. `members` are the networks that answered for each case."""
    design, cohort = _design(checkpoint), roster.cohort
    shown = chances.argmax(axis=1) if len(design.classes) > 2 else np.ones(len(cases), int)
    overlays = {
        case: partial(saliency_map, cohort[case], design, own, int(of), device)
        for case, own, of in zip(cases, members, shown, strict=True)
    }
    table = pd.DataFrame(
        {
            "case": np.repeat(np.array(cases, object), len(design.classes)),
            "class": [*design.classes] * len(cases),
            "probability": chances.ravel(),
        }
    )
    columns = {
        **shared.TRAINING_COLUMNS,
        "case": COMMON_COLUMNS["case"],
        "class": replace(_outcome(design).column, kind="category"),
        "probability": Column("Probability", decimals=3),
        "learnt_from": Column("Learnt from", kind="boolean"),
    }
    notes = shared.card_notes(checkpoint.card, cohort, params)
    return Result(
        f"The CNN classified the tumours of {count_of(len(cases), 'case')}. A score needs "
        f"“{design.outcome_label}”, with each class among patients whom it had not seen.",
        {"probabilities": table},
        columns,
        [],
        [*roster.notes, *roster.left_out, *notes, _SALIENCY],
        {"overlays": overlays},
        provenance=shared.provenance_of(checkpoint),
    )
