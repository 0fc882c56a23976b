"""Splits the patients, and trains a U-Net on those that are not held out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kitsview.analyses.imaging import _network_training as shared
from kitsview.analyses.imaging._network_cases import Roster
from kitsview.cohort.case import Case
from kitsview.cohort.measuring import name_cases
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import InputError
from kitsview.imaging.labels import LabelSet
from kitsview.imaging.mask import Mask
from kitsview.networks.checkpoint import Checkpoint, save_checkpoint
from kitsview.networks.design import MOST_LABELS, SegmenterDesign, StoredLabel
from kitsview.networks.scans import read_scan, scan_digest
from kitsview.networks.slabs import Slab, draw_patches, slab_of
from kitsview.networks.training import Trained, train

if TYPE_CHECKING:
    from kitsview.analyses.imaging.unet import Params

LOSS = "Soft Dice loss plus cross-entropy"
_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.125
_VALIDATION_PATCHES = 48
"""For each validation case."""
_MOST_VALIDATION_PIXELS = 2**24


@dataclass(frozen=True)
class Training:
    checkpoint: Checkpoint
    trained: Trained
    parts: Mapping[str, str]
    """Each case's: "train", "validation" or "test"."""


def train_unet(roster: Roster, params: "Params", device: str, context: Context) -> Training:
    masks = roster.read(roster.cases, Case.read_mask, Stretch(context, 0, 0.02), "Reading masks")
    parts = _split(roster, params.seed)
    masks = {case: mask for case, mask in masks.items() if parts[case] != "test"}
    labels = _common_labels(masks)
    design = shared.design_of(
        SegmenterDesign,
        params,
        labels={n: StoredLabel(name=own.name, color=own.color) for n, own in labels.labels.items()},
        unions=labels.unions,
        label_set=labels.name,
    )

    def prepare(case: Case) -> tuple[Slab, str]:
        scan = read_scan(case, design.window)
        return slab_of(scan, masks[case.id], design), scan_digest(scan)

    read = roster.read([*masks], prepare, Stretch(context, 0.02, 0.2), "Reading scans")
    learning, checking = (
        [slab for case, (slab, _) in read.items() if parts[case] == part]
        for part in ("train", "validation")
    )
    if not (learning and checking):
        cause = "No case is left for training, or none for validation."
        raise roster.refusal(cause, "Repair those cases, or filter them out.")
    count = min(_VALIDATION_PATCHES * len(checking), _MOST_VALIDATION_PIXELS // params.patch**2)
    random = np.random.default_rng(params.seed)
    validation = draw_patches(checking, design, params.patch, shared.UNCHANGED, count, random)
    augmentation = shared.augmentation_for(params, (own.name for own in design.labels.values()))
    scans = {case: scan for case, (_, scan) in read.items()}
    card = shared.card_of(design, roster, scans, params, augmentation, device)

    draw = partial(draw_patches, learning, design, params.patch, augmentation)
    progress = Stretch(context, 0.2, 1, "Training").report
    for trained in train(design, draw, validation, shared.schedule_of(params), device, progress):
        checkpoint = Checkpoint(card, [trained.weights])
        if params.save_checkpoint and trained.best_epoch == trained.epochs:
            save_checkpoint(checkpoint, params.save_checkpoint)
        context.show(shared.loss_figure([trained], params, LOSS, running=True))
    return Training(checkpoint, trained, {case: parts[case] for case in roster.cases})


def _split(roster: Roster, seed: int) -> dict[str, str]:
    """By patient. A named test set takes the place of the fifth that is otherwise held out."""
    free = [case for case in roster.cases if case not in roster.test]
    numbers = roster.numbers(free)
    count = len(np.unique(numbers))
    tested = 0 if roster.test else max(round(count * _TEST_SHARE), 1)
    if count < tested + 2:
        raise roster.refusal(
            "A U-Net needs a patient each for training, validation and test, and has only "
            f"{name_cases(free) or 'test cases'}.",
            "Open a larger cohort, or apply a checkpoint.",
        )
    checked = tested + max(round((count - tested) * _VALIDATION_SHARE), 1)
    places = np.random.default_rng(seed).permutation(count)[numbers]
    names = np.select([places < tested, places < checked], ["test", "validation"], "train")
    return dict.fromkeys(roster.test, "test") | dict(zip(free, names.tolist(), strict=True))


def _common_labels(masks: Mapping[str, Mask]) -> LabelSet:
    """Those that occur. A number must mean the same in every mask."""
    first: dict[int, str] = {}
    for case, mask in masks.items():
        for value in mask.regions:
            other = first.setdefault(value, case)
            if (theirs := masks[other].labels[value]).key != mask.labels[value].key:
                raise InputError(
                    f"Label {value} is “{theirs.name}” in {other}, but "
                    f"“{mask.labels[value].name}” in {case}.",
                    "Number the labels alike in every mask.",
                )
    if not 0 < len(first) <= MOST_LABELS:
        cause = f"The masks of {name_cases([*masks])} hold {len(first):,} labels."
        raise InputError(cause, f"A U-Net learns 1 to {MOST_LABELS}.")
    usual = masks[next(iter(first.values()))].labels
    labels = {value: masks[case].labels[value] for value, case in sorted(first.items())}
    return LabelSet(labels, usual.unions, usual.name)
