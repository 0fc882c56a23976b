"""The image or region that a codebook is fitted on or carried to, and its overlays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.properties import cached_property
from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import check_fit, resample
from kitsview.imaging.region import Region, enclosing_box
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume
from kitsview.stats.codebook import Histogram, nearest

WHOLE = "image"
_BELOW_WATER = -20


@dataclass(frozen=True, eq=False)
class Voxels:
    owner: str
    """A case's id, or a file's name."""
    name: str
    image: Volume
    region: Region | None
    """On the image's grid. None is the whole image."""
    notes: tuple[str, ...]
    choices: dict[str, str]
    """What else of the image could have been asked for, with titles."""

    @classmethod
    def of(
        cls, owner: str, image: Volume, mask: Mask | None, wanted: str | None, role: str
    ) -> "Voxels":
        """`wanted` is a label's name or number, or “image”. `role` is the parameter's name."""
        titles = [mask.labels[value].title for value in mask.regions] if mask else []
        choices = {title.lower(): title for title in titles} | {WHOLE: "Whole image"}
        label = _label(owner, mask, wanted, role, list(choices))
        if mask is None or label is None:
            return cls(owner, "whole image", image, None, image.notes, choices)
        notes = (*mask.notes, *image.notes, *check_fit(mask, image.grid))
        region = resample(mask.regions[label], image.grid)
        return cls(owner, mask.labels[label].title.lower(), image, region, notes, choices)

    @property
    def title(self) -> str:
        return f"{self.name} of {self.owner}"

    @property
    def size(self) -> int:
        return self.image.array.size if self.region is None else self.region.voxels

    @cached_property
    def is_ct(self) -> bool:
        """Only Hounsfield units put fat and air so far below zero."""
        return bool((self.image.array[::4, ::4, ::4] < _BELOW_WATER).any())

    def histogram(self) -> Histogram:
        from kitsview.imaging.radiomics.kidney import values_in

        whole = self.region is None
        found = Histogram.of(
            values_in(self.image, self.region) if self.region else self.image.array
        )
        if not found.total:
            remedy = (
                "Choose another image." if whole else "Check the mask, or choose another label."
            )
            raise InputError(f"The {self.title} has no voxel with a value.", remedy)
        return found


def _label(
    owner: str, mask: Mask | None, wanted: str | None, role: str, choices: list[str]
) -> int | None:
    from kitsview.imaging.label_roles import kidney_labels, lesion_labels, main_label

    key = Label(wanted or "").key
    if key in (WHOLE, "whole_image") or (not key and mask is None):
        return None
    if mask is None:
        raise InputError(f"{owner} has no mask, so no “{wanted}”.", f"Use “{WHOLE}” as the {role}.")
    if not key and role == "reference":
        return next(iter(kidney_labels(mask)), None)
    if not key:
        return label if (label := main_label(mask)) in lesion_labels(mask) else None
    for value in mask.regions:
        if key in (str(value), mask.labels[value].key):
            return value
    raise ChoiceNeededError(f"{owner} has no region “{wanted}”.", role, choices)


def overlay(
    parts: Sequence[Voxels], centres: np.ndarray, reach: float | None, title: str
) -> ValueMap:
    """Over the parts of one image: the residuals within ± `reach`, or without it the centres."""
    image, regions = parts[0].image, [part.region for part in parts if part.region]
    inside: NDArray[Any] | None = None
    if len(regions) == len(parts):
        low, high = enclosing_box(*regions)
        image = Volume(image.array[tuple(map(slice, low, high))], image.grid.box(low, high).affine)
        inside = np.zeros(image.grid.shape, np.uint8, order="F")
        for region in regions:
            region.paint(inside, 1, low)
    drawn = np.empty(image.grid.shape, np.float32, order="F")
    for plane in range(drawn.shape[2]):  # a whole scan's places would take gigabytes
        values = image.array[:, :, plane]
        rounded = centres[nearest(values, centres)]
        shown = np.isfinite(values) if inside is None else np.isfinite(values) & inside[:, :, plane]
        drawn[:, :, plane] = np.where(shown, rounded if reach is None else values - rounded, np.nan)
    focus = None
    if first := parts[0].region:
        middle = first.grid.to_world(np.mean(first.box, axis=0) - 0.5)
        focus = first.grid.to_world(first.nearest_voxel(middle))
    limits = (float(centres[0]), float(centres[-1])) if reach is None else (-reach, reach)
    return ValueMap(title, Volume(drawn, image.affine), limits, reach is not None, focus=focus)
