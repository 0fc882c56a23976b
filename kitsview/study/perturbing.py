"""What the Perturb panel shows of the open case."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid
from kitsview.imaging.label_roles import without_body
from kitsview.imaging.mask import Mask
from kitsview.imaging.perturbing.catalogue import PLANES, STEPS, Name, Plane, as_fields
from kitsview.imaging.perturbing.disagreement import DRAWS, RANDOM_MM
from kitsview.imaging.region import Region
from kitsview.imaging.value_map import ValueMap

if TYPE_CHECKING:
    from kitsview.imaging.perturbation import Perturbation

METRICS = ("dice", "hausdorff_mm", "hd95_mm", "assd_mm", "surface_dice", "volume_change_percent")
TOLERANCE_MM = 1.0


@dataclass(frozen=True)
class Request:
    mask: Mask
    label: int
    shown_on: Grid
    sizes: Mapping[Name, float]
    seed: int = 0
    keep_out: bool = False
    """Of every other label, but for an outline of the whole patient."""
    on: tuple[Plane, int] | None = None
    paint: bool = False

    @property
    def spared(self) -> list[int]:
        return list(without_body(self.mask).regions) if self.keep_out else []


@dataclass(frozen=True)
class Changed:
    request: Request
    change: "Perturbation"
    region: Region
    shown: Region
    scores: dict[str, float]
    hausdorff_ends: NDArray[np.float64] | None
    distances: ValueMap | None
    notes: list[str]

    def whole_mask(self) -> Mask:
        return self.change.placed(self.request.mask, self.request.label, self.region)


@dataclass(frozen=True)
class Intervals:
    probability: ValueMap
    sizes: list[tuple[Column, dict[str, float]]]
    note: str


def slice_at(grid: Grid, plane: Plane, position: NDArray[np.float64]) -> tuple[Plane, int]:
    return plane, round(grid.to_index(position)[grid.anatomical_axes[PLANES.index(plane)]])


def change(request: Request, context: Context) -> Changed | str:
    """Or why these settings give no contour."""
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.error_maps import distance_map
    from kitsview.imaging.matching import resample
    from kitsview.imaging.perturbation import Perturbation
    from kitsview.imaging.perturbing.masks import kept_out
    from kitsview.imaging.perturbing.slices import Slice

    original = request.mask.region(request.label)
    steps = Perturbation(**as_fields(request.sizes), seed=request.seed)
    try:
        on = request.on and Slice.through(original, *request.on)
        region, notes = steps.apply(original, on, context.report)
    except InputError as error:
        return str(error)
    region = kept_out(request.mask, request.label, region, request.spared)
    if any(size and STEPS[name].seeded for name, size in request.sizes.items()):
        notes.append(f"Seed {request.seed}.")
    context.report(0.5)
    agreement = (on.agreement if on else Agreement)(original, region, TOLERANCE_MM)
    scores = {name: getattr(agreement, name) for name in METRICS}
    distances = None
    if request.paint and agreement.test.voxels:
        distances = distance_map(agreement).on_lattice(request.shown_on)
        distances = replace(distances, surface=None) if on else distances
    shown = resample(region, request.shown_on)
    ends = agreement.hausdorff_ends
    return Changed(request, steps, region, shown, scores, ends, distances, notes)


def intervals(cohort: Cohort, case_id: str, request: Request, context: Context) -> Intervals:
    """Of volume and diameter, in 3D, under the offset and the random error or its default."""
    from kitsview.analyses.ensembles import ContourError, draw_ensemble

    mask, label = request.mask, request.label
    if not request.keep_out:  # the others would only be measured in vain
        mask = replace(mask, regions={label: mask.regions[label]})
    size, bias = request.sizes.get("random") or RANDOM_MM, request.sizes.get("offset", 0.0)
    error = ContourError(size, bias, keep_out=request.spared)
    found = draw_ensemble(
        cohort, case_id, context, mask=mask, label=label, error=error, seed=request.seed
    )
    sizes = [(found.redrawn.column(name), found.spread(name).summary()) for name in found.sizes]
    offset = f" and an offset of {bias:g} mm" if bias else ""
    note = f"95% of {DRAWS} contours in 3D, with a random error of {size:g} mm{offset}."
    if found.drawn[f"{found.key}_components"] > 1:
        note += " Of both kidneys." if found.key == "kidney" else " Of the largest lesion."
    return Intervals(found.overlay().on_lattice(request.shown_on), sizes, note)
