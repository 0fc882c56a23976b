"""Gives a redrawn contour's measurements back the roughness of the mask as drawn.

A surface that moves out fills its one-voxel pits first, and one that moves in loses its one-voxel
bumps first, so any error smooths a mask. Another reader's would be as rough as the first. A true
change has opposite signs in the two directions, and the smoothing has the same. So the geometric
mean of a small offset in and the same offset out is a redrawing with smoothing and no error.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kitsview.cohort.extraction import CaseFeatures
from kitsview.cohort.measurement_cache import CaseShapes
from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask

Measured = tuple[CaseShapes, CaseFeatures | None]

ROUGH_FIELDS = (
    "surface_cm2",
    "face_surface_cm2",
    "sphericity",
    "morph_area_mesh",
    "morph_av",
    "morph_comp_1",
    "morph_comp_2",
    "morph_sph_dispr",
    "morph_sphericity",
    "morph_asphericity",
    "morph_area_dens_aee",
    "morph_area_dens_conv_hull",
    "morph_vol_dens_conv_hull",
)
"""Not those that one voxel sets, as a diameter or a box: a spur is lost in one direction only."""
_SMOOTHED_VOXELS = 0.25
"""An offset of this size has done nearly all the smoothing that any does."""
_MEDIAN_OF_SD = 0.6745
_SAME_VOLUME = 0.1


@dataclass(frozen=True)
class Smoothing:
    """How much each of several masks was smoothed. The first is the mask as drawn."""

    offset: Callable[[float], Mask]
    """The mask as drawn, with its label moved evenly by this many mm."""
    sizes: Sequence[float]
    """For each mask, the offset that smooths as much; 0 for none."""

    @classmethod
    def of(
        cls, grid: Grid, offset: Callable[[float], Mask], errors: Sequence[tuple[float, float]]
    ) -> "Smoothing":
        """From each mask's bias and SD of random error, in mm."""
        most = _SMOOTHED_VOXELS * sorted(grid.spacing)[1]
        return cls(offset, [min(math.hypot(bias, _MEDIAN_OF_SD * sd), most) for bias, sd in errors])

    @property
    def offsets(self) -> list[float]:
        """Those that must be measured as well."""
        return [way * size for size in sorted({*self.sizes} - {0}) for way in (-1, 1)]

    def undo(self, measured: Sequence[Measured], references: Sequence[Measured]) -> None:
        """Scales the masks' rough fields in place. `references` are those of `offsets`."""
        rows = dict(zip(self.offsets, map(_rows, references), strict=True))
        drawn = _rows(measured[0])
        factors = {size: [*_factors(drawn, rows[-size], rows[size])] for size in rows if size > 0}
        for own, size in zip(map(_rows, measured), self.sizes, strict=True):
            for key, field, factor in factors.get(size, ()):
                if field in own.get(key, ()):
                    own[key][field] = (own[key][field] + _less(field)) * factor - _less(field)


_Key = tuple[str, int]
_Rows = dict[_Key, dict[str, Any]]


def _rows(measured: Measured) -> _Rows:
    """Those behind the cohort's columns, by their kind and label."""
    shapes, features = measured
    regions = features.regions if features else {}
    return {
        **{("label", row["label"]): row for row in shapes.labels},
        **{("lesion", row["label"]): row for row in shapes.lesions if row["rank"] == 1},
        **{("radiomics", label): own.ibsi for (label, _), own in regions.items()},
    }


def _factors(drawn: _Rows, inner: _Rows, outer: _Rows) -> Iterator[tuple[_Key, str, float]]:
    """None for a lesion that the offsets split, join to another or remove: that is no smoothing."""
    for key in drawn.keys() & inner.keys() & outer.keys():
        three = drawn[key], inner[key], outer[key]
        volume = "morph_volume" if key[0] == "radiomics" else "volume_cm3"
        if abs(_factor(volume, *three) - 1) < _SAME_VOLUME:
            factors = ((field, _factor(field, *three)) for field in ROUGH_FIELDS)
            yield from ((key, field, own) for field, own in factors if math.isfinite(own))


def _factor(field: str, *rows: dict[str, Any]) -> float:
    drawn, inner, outer = (row.get(field, math.nan) + _less(field) for row in rows)
    return drawn / math.sqrt(inner * outer) if inner * outer > 0 else math.nan


def _less(field: str) -> int:
    """Asphericity is a ratio less 1."""
    return int(field == "morph_asphericity")
