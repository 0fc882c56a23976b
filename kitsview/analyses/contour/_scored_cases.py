"""Each case of the reference, scored against every method's mask of it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from kitsview.analyses import scoring
from kitsview.analyses.contour._matching import read_against, regions_of
from kitsview.cohort.case import Case
from kitsview.cohort.case_work import map_cases
from kitsview.cohort.remembering import entry_for, keep, recall
from kitsview.core.context import Context, Progress
from kitsview.core.errors import InputError
from kitsview.core.portable import Errand
from kitsview.imaging.label_roles import lesion_labels
from kitsview.imaging.labels import shipped_labels
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Region

_KITS_TOLERANCES_MM = {
    "kidney and masses": 1.0330772532390826,
    "masses": 1.1328796488598762,
    "tumor": 1.1498198361434828,
}
_METRICS = ("dice", "surface_dice", "hd95_mm", "volume_change_percent")
_USUAL_TOLERANCE_MM = 1.0
_GOOD_DICE = 0.9
"""From here on, only a missed or false lesion counts as a mistake."""
_FIELDS_VERSION = 3
_FAILED = {"dice": 0.0, "surface_dice": 0.0, "hd95_mm": np.nan}


@dataclass(frozen=True)
class Scored:
    """One method on one case."""

    regions: list[dict[str, Any]] = field(default_factory=list)
    lesions: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failure: str = ""


def is_kits(mask: Mask) -> bool:
    return mask.labels.name in (shipped_labels("kits19").name, shipped_labels("kits23").name)


def scored_regions(reference: Mask, test: Mask) -> dict[str, tuple[int, ...]]:
    """The labels of each region: on KiTS, those of its challenge."""
    every = {name: members for _, name, members in regions_of(reference, test)}
    return (
        {name: every[name] for name in _KITS_TOLERANCES_MM if name in every}
        if is_kits(reference)
        else every
    )


Pairing = tuple[Case, Sequence[Case | None]]
"""A reference, and each method's mask of it."""
Outcome = list[Scored] | InputError


def score_cases(
    pairings: Sequence[Pairing], tolerance: float | None, context: Context
) -> list[Outcome]:
    """A reference is read once, and not at all if the cache has every method's scores."""
    work, plan = partial(_score_each, tolerance), partial(_plan, tolerance)
    return map_cases(work, pairings, context, "Scoring masks", plan)


def both_empty(failed: bool) -> dict[str, float]:
    """The scores of a region that neither mask holds."""
    nothing = dict.fromkeys(("volume_error_cm3", "reference_cm3", "predicted_cm3"), 0.0)
    return nothing | (_FAILED if failed else {"dice": 1.0, "surface_dice": 1.0, "hd95_mm": 0.0})


def _plan(tolerance: float | None, pairing: Pairing) -> Outcome | Errand[Outcome]:
    case, partners = pairing
    entries = [entry_for("scores", (case, own), tolerance, _FIELDS_VERSION) for own in partners]
    known = [entry and recall(*entry) for entry in entries]
    scores = [Scored(**own or {}) for own in known]
    lacking = [place for place, own in enumerate(known) if not own]

    def finish(made: Outcome) -> Outcome:
        if isinstance(made, InputError):
            return made
        for place, scored in zip(lacking, made, strict=True):
            scores[place] = scored
            if (entry := entries[place]) and not scored.failure:
                keep(*entry, asdict(scored))
        return scores

    return Errand((case, [partners[place] for place in lacking]), finish) if lacking else scores


def _score_each(tolerance: float | None, pairing: Pairing, progress: Progress) -> Outcome:
    try:
        reference = pairing[0].read_mask()
    except InputError as error:
        return error.with_traceback(None)
    return [_score(reference, partner, tolerance) for partner in pairing[1]]


def _score(own: Mask, partner: Case | None, tolerance: float | None) -> Scored:
    from kitsview.imaging.detection import LEAST_OVERLAP, detect
    from kitsview.imaging.mistakes import main_mistake, misplacement

    reference, test, notes, error = read_against(own, partner)
    failure = str(error or "") if partner else "There is no mask."
    failure = failure or ("The mask is empty." if reference.regions and not test.regions else "")
    tolerances: Mapping[str, float] = _KITS_TOLERANCES_MM if is_kits(reference) else {}
    lesion_values = set(lesion_labels(reference)) | set(lesion_labels(test))
    scored = Scored(notes=[] if error else notes, failure=failure)
    misplaced = cache(partial(misplacement, reference, test))
    for name, members in scored_regions(reference, test).items():
        pair = reference.region(*members), test.region(*members)
        within = tolerances.get(name, _USUAL_TOLERANCE_MM) if tolerance is None else tolerance
        row: dict[str, Any] = {"region": name, **_agreement(*pair, within), "tolerance_mm": within}
        if failure:  # or a mask that is not there would be right wherever the reference is empty
            row |= _FAILED
        is_poor = row["dice"] < _GOOD_DICE
        if len(members) == 1 and members[0] in lesion_values:
            detection = detect(*pair)
            is_poor |= bool(detection.false_lesions)
            is_poor |= min(detection.covered, default=1) < LEAST_OVERLAP
            row["false_lesions"] = detection.false_lesions
            scored.lesions.extend(
                {"region": name, "rank": rank, "reference_cm3": volume, "sensitivity": covered}
                | {"found": covered >= LEAST_OVERLAP}
                for rank, (volume, covered) in enumerate(
                    zip(detection.volumes_cm3, detection.covered, strict=True), 1
                )
            )
        if failure:
            row |= {
                "kind": "failure",
                "mistake": "The mask cannot be used" if error else failure[:-1],
            }
        elif is_poor and (mistake := misplaced() or main_mistake(reference, test, members)):
            row |= {"kind": mistake.kind, "mistake": mistake.words}
        scored.regions.append(row)
    return scored


def _agreement(reference: Region, test: Region, tolerance: float) -> dict[str, float]:
    from kitsview.imaging.agreement import Agreement

    scores = scoring.scores(Agreement(reference, test, tolerance), _METRICS)
    shared = round(scores["dice"] * (reference.voxels + test.voxels) / 2)
    voxel_cm3 = reference.grid.voxel_volume / 1000
    return scores | {
        "sensitivity": shared / reference.voxels if reference.voxels else np.nan,
        "precision": shared / test.voxels if test.voxels else np.nan,
        "volume_error_cm3": abs(test.voxels - reference.voxels) * voxel_cm3,
        "reference_cm3": reference.voxels * voxel_cm3,
        "predicted_cm3": test.voxels * voxel_cm3,
    }
