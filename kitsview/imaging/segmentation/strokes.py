"""A user's scribbles inside and outside a lesion, and their form as a mask."""

from dataclasses import dataclass

from kitsview.core.errors import InputError
from kitsview.imaging.editing.edges import joined, without
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import check_fit, resample
from kitsview.imaging.region import Region

INSIDE_COLOR, OUTSIDE_COLOR, FOUND_COLOR = "#4be37a", "#3f8cff", "#ff5cd6"

_LABELS = LabelSet({1: Label("inside", INSIDE_COLOR), 2: Label("outside", OUTSIDE_COLOR)})


@dataclass(frozen=True, eq=False)
class Strokes:
    """No voxel is in both."""

    inside: Region
    outside: Region

    @classmethod
    def empty(cls, grid: Grid) -> "Strokes":
        return cls(Region.empty(grid), Region.empty(grid))

    @classmethod
    def of(cls, mask: Mask, grid: Grid) -> tuple["Strokes", list[str]]:
        """With notes. Labels that are named "inside" and "outside" may have any numbers."""
        named = mask.labels.find("inside"), mask.labels.find("outside")
        inside = named[0] or (2 if named[1] == 1 else 1)
        outside = named[1] or (1 if inside == 2 else 2)
        remedy = "Draw label 1 inside the tumour and label 2 outside it, and leave the rest 0."
        if strays := sorted(mask.regions.keys() - {inside, outside}):
            raise InputError(f"The scribbles hold label {strays[0]}.", remedy, mask.path)
        notes = [*mask.notes, *check_fit(mask, grid)]
        within, beyond = (resample(mask.region(value), grid) for value in (inside, outside))
        if not within.voxels:
            raise InputError("No scribble is marked as inside.", remedy, mask.path)
        return cls(within, without(beyond, within)), notes

    def as_mask(self) -> Mask:
        regions = {1: self.inside, 2: self.outside}
        return Mask(self.inside.grid, {n: r for n, r in regions.items() if r.voxels}, _LABELS)

    def by_color(self) -> dict[str, Region]:
        return {INSIDE_COLOR: self.inside, OUTSIDE_COLOR: self.outside}

    def drawn(self, region: Region, inside: bool) -> "Strokes":
        """A new stroke covers older ones."""
        if inside:
            return Strokes(joined(self.inside, region), without(self.outside, region))
        return Strokes(without(self.inside, region), joined(self.outside, region))
