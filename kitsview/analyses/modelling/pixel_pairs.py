"""Reads each case's neighbouring pixels, in one or two phases, and remembers them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kitsview.analyses.label_choice import choose_label
from kitsview.analyses.modelling.texture import NOT_REDRAWN
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.feature_cache import stamp
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.remembering import keep, recall
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.properties import cached_property
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import Label
from kitsview.imaging.probing import may_be_ct, sample_of
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume
from kitsview.stats.bsgc.pairs import PixelPairs

LEAST_PAIRS = 25
"""They make a symmetric matrix of 50 counts, the smallest in the method's own study."""
UNLIKE_PIXELS = 1.25
"""The ratio of two pixel widths from which a note warns of it."""
_LEAST_COVERED = 0.9
_MOST_ODD_SCANS = 0.25
"""With more that are plainly not CT, the cohort is taken to be of another kind, such as MR."""
_CACHE = "glcm-pairs"


@dataclass(frozen=True)
class Reading:
    """A case that cannot be used has no pairs, and its note says why."""

    by_phase: list[PixelPairs]
    notes: list[str]
    pixel_mm: float = np.nan
    label: str = ""
    """The title of the one that was read."""
    may_be_ct: bool = True

    @property
    def sign(self) -> bytes:
        """The same for two copies of a lesion."""
        return b"".join(own.tobytes() for own in vars(self.by_phase[0]).values())


def read_cohort(
    cohort: Cohort,
    cases: Sequence[str],
    phases: Sequence[str | None],
    label: int | None,
    volume: bool,
    context: Context,
    like_others: bool = True,
) -> dict[str, Reading]:
    """By case. With `like_others`, one of another label or scale than the rest is left out."""
    if cohort.substitutes is not None:
        raise InputError(*NOT_REDRAWN)
    present = [cohort[case] for case in dict.fromkeys(cases) if case in cohort]
    if not any(case.images for case in present):
        cause = f"No case has a CT: {name_cases(cases)}."
        raise InputError(cause, "BSGC needs one. Open a cohort with its scans, or download them.")
    cohort.mask_uses["pixels"] += 1
    read = read_pairs(present, phases, label, volume, context)
    if like_others:
        read = _on_one_scale(read) if label else _of_one_label(_on_one_scale(read))
    absent = dict.fromkeys(cases, Reading([], ["left out. It has no CT."]))
    return absent | {case.id: own for case, own in zip(present, read, strict=True)}


def read_pairs(
    cases: Sequence[Case],
    phases: Sequence[str | None],
    label: int | None,
    volume: bool,
    context: Context,
) -> list[Reading]:
    """A phase of None is the one that the mask was drawn on."""

    def read(case: Case) -> Reading:
        try:
            lesion = _Lesion(case, label, volume)
            found = [lesion.remembered(phase) for phase in phases]
        except ChoiceNeededError:
            raise
        except InputError as error:
            return Reading([], [f"left out. {error.cause.replace(case.id, 'It', 1)}"])
        pairs = [PixelPairs(*map(np.array, own["pairs"])) for own in found]
        if min(own.counts.sum() for own in pairs) < LEAST_PAIRS:
            cause = f"The region is too small for a GLCM, with under {LEAST_PAIRS} pairs of pixels."
            return Reading([], [f"left out. {cause}"])
        notes = dict.fromkeys(note for own in found for note in own["notes"])
        is_ct = all(own["may_be_ct"] for own in found)
        return Reading(pairs, list(notes), found[0]["pixel_mm"], found[0]["label"], is_ct)

    return context.map(read, cases, "Reading the scans")


def _on_one_scale(readings: list[Reading]) -> list[Reading]:
    """Grey levels are shared, so among CTs one that lacks its offset would fill only the top."""
    kinds = Counter(own.may_be_ct for own in readings if own.by_phase)
    if kinds[False] > _MOST_ODD_SCANS * kinds.total():
        return readings
    odd = Reading([], ["left out. Unlike the others, its image is not in Hounsfield units."])
    return [own if own.may_be_ct else odd for own in readings]


def _of_one_label(readings: list[Reading]) -> list[Reading]:
    """A mask that lacks the tumour may hold one other label, whose texture is no tumour's."""
    titles = Counter(own.label for own in readings if own.by_phase)
    usual = max(titles, key=lambda title: (Label(title).key == "tumor", titles[title]), default="")
    return [
        Reading([], [f"left out. It has “{own.label}”, but no “{usual}” as the others have."])
        if own.by_phase and own.label != usual
        else own
        for own in readings
    ]


class _Lesion:
    """The largest part of a case's label. Files are read only if the cache lacks a phase."""

    def __init__(self, case: Case, label: int | None, volume: bool) -> None:
        self._case, self._label, self._volume = case, label, volume
        self._stamp = stamp(case)  # taken first, so a file that changes meanwhile is read again
        self._notes: list[str] = []
        self._title = ""

    def remembered(self, phase: str | None) -> dict[str, Any]:
        case = self._case
        if not case.images:
            raise InputError("It has no CT.", "Add its scan.")
        phase = phase or next(iter(case.images))
        if not self._stamp:
            return self._measure(phase)
        name = case.mask_place, phase, self._label, self._volume
        if (found := recall(case.shelf(_CACHE), name, self._stamp)) is None:
            keep(case.shelf(_CACHE), name, self._stamp, found := self._measure(phase))
        return found

    @cached_property
    def _first(self) -> tuple[Volume, Region]:
        from kitsview.imaging.matching import check_fit, resample
        from kitsview.imaging.radiomics.lesion import largest_parts

        mask = self._case.read_mask()
        label = choose_label(mask, self._label or mask.labels.find("tumor"))
        self._title = mask.labels[label].title
        image = self._case.read_image()
        self._notes += [*mask.notes, *image.notes, *check_fit(mask, image.grid)]
        return image, resample(largest_parts(mask.regions[label], 1)[0], image.grid)

    def _measure(self, phase: str) -> dict[str, Any]:
        from kitsview.imaging.perturbing.slices import Slice
        from kitsview.imaging.radiomics.hounsfield import may_be_rounded

        is_first = phase == next(iter(self._case.images))
        image, region = self._first if is_first else self._carried_to(phase)
        if not region.voxels:
            raise InputError("The region lies outside its scan.", "Check the mask.")
        largest = Slice.through(region, "axial")
        region = region if self._volume else region.section(largest.axis, largest.index)
        pixels = np.where(region.cropped(), image.array[tuple(map(slice, *region.box))], np.nan)
        pairs = PixelPairs.of(pixels, whole=may_be_rounded(image.array))
        return {
            "pairs": [own.tolist() for own in vars(pairs).values()],
            "notes": [*self._notes, *image.notes],
            "label": self._title,
            "may_be_ct": may_be_ct(sample_of(image)),
            "pixel_mm": float(np.delete(image.spacing, largest.axis).mean()),
        }

    def _carried_to(self, phase: str) -> tuple[Volume, Region]:
        """The outline moves and the pixels stay, since interpolation would smooth their texture."""
        from kitsview.imaging.alignment import find_movement
        from kitsview.imaging.matching import resample

        other = self._case.read_image(phase)
        image, region = self._first
        movement, _ = find_movement(other, image, region.box)
        moved = Region(Grid(region.grid.shape, movement @ region.grid.affine), region.runs)
        voxels = np.argwhere(moved.cropped()) + moved.box[0]
        places = np.rint(other.grid.to_index(moved.grid.to_world(voxels)))
        if ((places >= 0) & (places < other.grid.shape)).all(axis=1).mean() < _LEAST_COVERED:
            raise InputError(f"The phase “{phase}” does not cover the region.", "Use one phase.")
        return other, resample(moved, other.grid)
