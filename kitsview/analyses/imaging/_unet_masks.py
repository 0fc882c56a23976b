"""A U-Net's masks of whole cases: made, saved, scored and shown."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from kitsview.analyses.contour import score
from kitsview.analyses.imaging import _network_training as shared
from kitsview.analyses.imaging._network_cases import Roster
from kitsview.analyses.imaging._unet_training import LOSS, train_unet
from kitsview.analyses.wording import COMMON_COLUMNS, listed
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.partitions import PARTS
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.imaging import formats
from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask
from kitsview.networks.checkpoint import Checkpoint
from kitsview.networks.design import SegmenterDesign
from kitsview.networks.devices import choose_device
from kitsview.networks.scans import read_scan, scan_digest
from kitsview.networks.segmenting import Segmenter, without_strays

if TYPE_CHECKING:
    from kitsview.analyses.imaging.unet import Params

_METHOD = "U-Net"
_SCORE_TABLES = ("means", "worst_cases", "detection", "scores")
_INTERVALS = (
    "Intervals come from resampling the cases, so they leave out the luck of the training. An "
    "empty mask scores 0, and has no distances."
)
_COLUMNS = {
    **shared.TRAINING_COLUMNS,
    "case": COMMON_COLUMNS["case"],
    "label_name": Column("Label", kind="text"),
    "volume_cm3": Column("Predicted volume", "cm³", decimals=1),
    "removed_cm3": Column("Stray pieces removed", "cm³", decimals=1),
    "part": Column("Part", kind="category", levels=PARTS),
}


@dataclass(frozen=True)
class _Segmented:
    mask: Mask
    raw: Mask
    is_seen: bool


@dataclass(frozen=True)
class Segmentation:
    """What is worked out once. `result` states it for any `Live` options."""

    plain: Result
    """All but the scores."""
    scored: Result | None

    def result(self, cohort: Cohort, params: "Params", context: Context) -> Result:
        plain, artefacts = self.plain, self.plain.artefacts | {"segmentation": self}
        if not self.scored:
            return replace(plain, artefacts=artefacts)
        options = score.Params(predictions=[cohort], region=params.region)
        scored = score.restate(self.scored, cohort, options, context)
        if params.overlay == "mistakes":
            artefacts["overlays"] = scored.artefacts["overlays"]
        tables = {
            name: scored.tables[name].drop(columns="method")
            for name in _SCORE_TABLES
            if name in scored.tables
        }
        return Result(
            _finding(scored),
            tables | plain.tables,
            {**plain.columns, **scored.columns},
            [*scored.figures[:1], *plain.figures, *scored.figures[1:]],
            [*plain.notes, *scored.artefacts["contest"].notes, _INTERVALS],
            artefacts | {"offers": {"region": scored.artefacts["offers"]["region"]}},
            provenance=dict(plain.provenance),
        )


def segment_cohort(cohort: Cohort, params: "Params", context: Context) -> Segmentation:
    device, checkpoint = choose_device(params.device), shared.given_checkpoint(params, "unet")
    patient = shared.patient_column(cohort, params, checkpoint)
    roster = Roster.of(cohort, params.partition, patient, context, with_masks=checkpoint is None)
    if params.save_masks:
        _check_folder(params.save_masks, roster.cases)
    tables, figures, notes, start = {}, [], [], 0.0
    cases = [case for case in roster.cases if case in roster.test or not roster.test]
    if checkpoint is None:
        start = 0.85
        training = train_unet(roster, params, device, Stretch(context, 0, start))
        checkpoint, trainings = training.checkpoint, [training.trained]
        cases = [case for case, part in training.parts.items() if part == "test"]
        tables["training"] = shared.history_table(trainings)
        tables["split"] = pd.DataFrame(training.parts.items(), columns=["case", "part"])
        figures.append(shared.loss_figure(trainings, params, LOSS))
        notes.append(shared.stopping_note(trainings, params))

    found = _segment(roster, cases, checkpoint, params, device, Stretch(context, start, 0.97))
    masks = {case: own.mask for case, own in found.items()}
    notes = [*shared.card_notes(checkpoint.card, cohort, params), *notes]
    if seen := [case for case, own in found.items() if own.is_seen]:
        notes.append(f"Not scored, as the network learnt from them: {name_cases(seen)}.")
    if empty := [case for case, mask in masks.items() if not mask.regions]:
        notes.append(f"The network found nothing in {name_cases(empty)}.")
    if params.save_masks:
        notes.append(f"Saved {count_of(len(masks), 'mask')} in {params.save_masks}.")
    notes.append("Open a segmented case to see the network’s mask in the viewer.")
    plain = Result(
        f"The U-Net segmented {count_of(len(masks), 'case')}. None could be scored, which needs a "
        "reference mask of a patient whom it had not seen.",
        {"volumes": _volumes(found), **tables},
        _COLUMNS,
        figures,
        [*roster.notes, *roster.left_out, *notes],
        {"masks": masks},
        provenance=shared.provenance_of(checkpoint),
    )
    new = {case: mask for case, mask in masks.items() if cohort[case].masks and case not in seen}
    return Segmentation(plain, _scored(cohort, new, params.seed, Stretch(context, 0.97, 1)))


def _segment(
    roster: Roster,
    cases: Sequence[str],
    checkpoint: Checkpoint,
    params: "Params",
    device: str,
    context: Context,
) -> dict[str, _Segmented]:
    """One after another, since the network takes every core. Each mask is saved as it is made."""
    design = checkpoint.card.design
    assert isinstance(design, SegmenterDesign)
    segmenter, found = Segmenter(design, checkpoint.members[0], device), {}
    for done, name in enumerate(cases):
        case = roster.cohort[name]
        step = Stretch(context, done / len(cases), (done + 1) / len(cases), f"Segmenting {name}")
        try:
            scan = read_scan(case, design.window, Stretch(step, 0, 0.3).report)
        except InputError as error:
            roster.leave_out({name: str(error)})
            continue
        raw = segmenter.segment(scan, Stretch(step, 0.3, 1).report)
        is_seen = not checkpoint.card.seen.isdisjoint(roster.signs(name, scan_digest(scan)))
        found[name] = _Segmented(raw if params.keep_strays else without_strays(raw), raw, is_seen)
        if params.save_masks:
            path = _mask_path(params.save_masks, name)
            formats.write_mask(found[name].mask, path, image=case.image_path)
    if not found:
        raise roster.refusal("No case is left to segment.", "Repair them, or choose others.")
    return found


def _mask_path(folder: Path, case: str) -> Path:
    return folder / f"{'_'.join(Path(case).parts)}.nii.gz"


def _check_folder(folder: Path, cases: Sequence[str]) -> None:
    """Before any training, which a late refusal would waste."""
    nearest = next(own for own in (folder, *folder.absolute().parents) if own.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError("It is not a folder that you may write to.", "Choose another.", nearest)
    if taken := [case for case in cases if _mask_path(folder, case).exists()]:
        cause = f"It already holds files for {name_cases(taken)}."
        raise InputError(cause, "Choose a new or empty folder.", folder)


def _scored(
    cohort: Cohort, masks: Mapping[str, Mask], seed: int, context: Context
) -> Result | None:
    if not masks:
        return None
    made = Cohort.of_cases(
        [Case(case, masks={_METHOD: own}) for case, own in masks.items()], _METHOD
    )
    reference = Cohort.of_cases([cohort[case] for case in masks], cohort.name)
    return score.run(reference, score.Params(predictions=[made], seed=seed), context)


def _volumes(found: Mapping[str, _Segmented]) -> pd.DataFrame:
    rows = []
    for case, own in found.items():
        cm3 = own.mask.grid.voxel_volume / 1000
        for value, label in own.mask.labels.labels.items():
            kept, raw = own.mask.region(value).voxels, own.raw.region(value).voxels
            rows.append((case, label.title, kept * cm3, (raw - kept) * cm3))
    return pd.DataFrame(rows, columns=["case", "label_name", "volume_cm3", "removed_cm3"])


def _finding(scored: Result) -> str:
    dice = scored.tables["means"].query("metric == 'dice'")
    means = [f"{row.mean:.3f} for “{Label(str(row.region)).title}”" for row in dice.itertuples()]
    cases = count_of(scored.tables["scores"]["case"].nunique(), "case")
    return (
        f"On {cases} that it had not seen, the U-Net has a mean Dice of {listed(means[:4])}. "
        "Scans from another source may score lower."
    )
