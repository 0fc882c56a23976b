"""Trains one classifier for each fold of the patients, so that every patient is held out once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kitsview.analyses.imaging import _network_training as shared
from kitsview.analyses.imaging._copies import with_copies_joined
from kitsview.analyses.imaging._network_cases import Roster
from kitsview.core.context import Context, Stretch
from kitsview.networks.checkpoint import Checkpoint, Decisions, Weights, save_checkpoint
from kitsview.networks.classifying import PLANES, Committee
from kitsview.networks.design import ClassifierDesign
from kitsview.networks.patches import Patch, draw_views, typical_planes, views
from kitsview.networks.training import Trained, train
from kitsview.stats.allocation import allocate
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.folds import deal_folds
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.scoring import conformal_margins, youden_cut

if TYPE_CHECKING:
    from kitsview.analyses.imaging.cnn import Params

LOSS = "Cross-entropy"
_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Folds:
    checkpoint: Checkpoint
    trainings: Sequence[Trained]
    held_out: HeldOut
    baseline: HeldOut


def train_folds(
    roster: Roster,
    patches: Mapping[str, Patch],
    target: Target,
    design: ClassifierDesign,
    params: "Params",
    device: str,
    context: Context,
) -> Folds:
    """Within a fold's training patients, a fifth stop the training and set the threshold."""
    random, each = np.random.default_rng(params.seed), list(patches.values())
    patients = patient_numbers(roster, patches)
    folds = deal_folds(target, patients, params.folds, random)
    names = [design.outcome, design.outcome_label, *design.classes.values()]
    augmentation = shared.augmentation_for(params, names)
    scans = {case: patch.scan for case, patch in patches.items()}
    chances = np.full((len(each), target.classes), np.nan)
    trainings: list[Trained] = []
    decided: list[tuple[Decisions, Decisions]] = []

    def predict(weights: Weights, rows: np.ndarray) -> np.ndarray:
        return Committee(design, [weights], device).chances([each[row] for row in rows])

    def checkpoint() -> Checkpoint:
        known = ~np.isnan(chances[:, 0])
        decisions = _decisions(chances[known], target[known], _shares(target))
        card = shared.card_of(design, roster, scans, params, augmentation, device, decisions)
        return Checkpoint(card, [own.weights for own in trainings])

    for fold in range(count := folds.max() + 1):
        tested, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        shares = [1 - _VALIDATION_SHARE, _VALIDATION_SHARE]
        checks = allocate(target.values[rest], patients[rest], shares, random) == 1
        learning, checking = rest[~checks], rest[checks]
        seen = [views(each[r], typical_planes(each[r].areas, PLANES), design) for r in checking]
        validation = np.concatenate(seen), target.values[checking].repeat(PLANES)
        examples = [each[row] for row in learning], target.values[learning]
        draw = partial(draw_views, *examples, design, augmentation)
        step = Stretch(context, fold / count, (fold + 1) / count, f"Training fold {fold + 1}")
        schedule, usual = shared.schedule_of(params, fold), _shares(target[rest])
        start = np.maximum(usual, 1 / len(rest)).tolist()
        for trained in train(design, draw, validation, schedule, device, step.report, start):
            trainings[fold:] = [trained]
            if params.save_checkpoint and trained.best_epoch == trained.epochs:
                chances[tested] = predict(trained.weights, tested)
                save_checkpoint(checkpoint(), params.save_checkpoint)
            context.show(shared.loss_figure(trainings, params, LOSS, running=True))
        chances[tested] = predict(trained.weights, tested)
        own = _decisions(predict(trained.weights, checking), target[checking], usual)
        decided.append((own, _decisions(np.tile(usual, (len(rest), 1)), target[rest], usual)))

    networks, plain = ([decided[fold][which] for fold in folds] for which in (0, 1))
    return Folds(
        checkpoint(),
        trainings,
        held_out(target, patients, chances, networks, folds),
        held_out(target, patients, np.array([own.shares for own in plain]), plain, folds),
    )


def patient_numbers(roster: Roster, patches: Mapping[str, Patch]) -> np.ndarray:
    """From 0. Cases that share an id or a scan are one patient's."""
    scans = [patch.scan for patch in patches.values()]
    return with_copies_joined(roster.numbers([*patches]), scans)


def held_out(
    target: Target,
    patients: np.ndarray,
    chances: np.ndarray,
    decisions: Sequence[Decisions],
    folds: np.ndarray | None = None,
) -> HeldOut:
    """With the decisions for each row. Without folds, the patients are all new."""
    return HeldOut(
        target,
        patients,
        chances[None],
        np.zeros((1, len(target)), int) if folds is None else folds[None],
        np.array([[own.cuts for own in decisions]]),
        np.array([[own.margins for own in decisions]]),
        cross_validated=folds is not None,
    )


def constant(shares: Sequence[float], patients: int) -> Decisions:
    """Those of predicting the classes' shares among so many training patients for everyone."""
    values = np.repeat(np.arange(len(shares)), np.rint(np.multiply(shares, patients)).astype(int))
    chances = np.tile(shares, (len(values), 1))
    return _decisions(chances, Target("classes", values, len(shares)), shares)


def _shares(target: Target) -> list[float]:
    return (np.bincount(target.values, minlength=target.classes) / len(target)).tolist()


def _decisions(chances: np.ndarray, target: Target, shares: Sequence[float]) -> Decisions:
    """With one class alone there is no best threshold, and the positives' share stands in."""
    is_mixed = target.classes > 2 or len(np.unique(target.values)) > 1
    return Decisions(
        shares=tuple(shares),
        cuts=tuple(youden_cut(chances, target).tolist() if is_mixed else shares[1:]),
        margins=tuple(conformal_margins(chances, target).clip(0, 1).tolist()),
    )
