"""A case read into memory for viewing. What can be read is kept, and the rest is explained."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.cohort.case import Case
from kitsview.cohort.drafts import fingerprint
from kitsview.core.context import Context, no_progress
from kitsview.core.errors import InputError
from kitsview.imaging.formats import PICTURE_SUFFIXES
from kitsview.imaging.grid import Grid
from kitsview.imaging.label_roles import main_label
from kitsview.imaging.mask import Mask
from kitsview.imaging.probing import may_be_ct, sample_of
from kitsview.imaging.region import enclosing_box
from kitsview.imaging.volume import Volume
from kitsview.study import head_start


@dataclass(eq=False)
class LoadedCase:
    case: Case
    image: Volume | None = None
    mask: Mask | None = None
    """On its own grid, where it is measured and perturbed."""
    shown_mask: Mask | None = None
    """On the image's grid."""
    original: Mask | None = None
    """The mask as it was read, on the image's grid."""
    uncorrected: Mask | None = None
    """Where that is a correction: its source, on the same grid. It is empty for a bare CT."""
    basis: str = ""
    """The fingerprint of the mask as it was read, or of a bare CT. A draft must have the same."""
    labels: list[dict[str, Any]] = field(default_factory=list)
    lesions: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    unit: str = "HU"
    """Empty for an image that is plainly not CT."""
    focus: NDArray[np.float64] = field(default_factory=lambda: np.zeros(3))
    """Where the views open, in RAS mm: on the tumour, or else in the middle."""
    prepared: dict[Any, Any] = field(default_factory=dict)
    """What the viewer has made ahead of showing it."""

    @property
    def grid(self) -> Grid | None:
        source = self.image or self.mask
        return source.grid if source else None

    @property
    def main_label(self) -> int | None:
        return main_label(self.mask) if self.mask else None

    def position_of(self, label: int, rank: int = 1) -> NDArray[np.float64]:
        """A point of the label, in RAS mm, as near as can be to the centre of one of its parts."""
        assert self.mask
        region = self.mask.region(label)
        centre = self.mask.grid.to_world(np.mean(region.box, axis=0))
        for row in self.lesions:
            if (row["label"], row["rank"]) == (label, rank):
                centre = np.array([row[f"centroid_{axis}_mm"] for axis in "ras"])
        return self.mask.grid.to_world(region.nearest_voxel(centre)) if region.voxels else centre


def load_case(case: Case, context: Context) -> LoadedCase:
    loaded = LoadedCase(case)
    with ThreadPoolExecutor(1) as beside:
        mask_read = beside.submit(_load_mask, loaded)
        try:
            early = head_start.claim("image", case.image_path, context.report)
            if case.images:
                loaded.image = early or case.read_image(progress=context.report)
                loaded.notes += loaded.image.notes
        except InputError as error:
            loaded.problems.append(error)
        mask_read.result()
    if loaded.mask and loaded.image:
        _match_to_image(loaded, loaded.mask, loaded.image.grid)
    loaded.original = loaded.shown_mask
    if source := loaded.mask or loaded.image:
        loaded.basis = fingerprint(source)
    if case.is_corrected and loaded.grid:
        loaded.uncorrected = _uncorrected(loaded, loaded.grid)
    if loaded.image and not _may_be_ct(loaded.image):
        loaded.unit = ""
    if loaded.shown_mask and loaded.shown_mask.regions and (label := loaded.main_label):
        loaded.focus = loaded.position_of(label)
    elif loaded.grid:
        loaded.focus = loaded.grid.to_world(np.array(loaded.grid.shape) // 2)
    return loaded


def load_phase(loaded: LoadedCase, name: str, align: bool, context: Context) -> Volume:
    """Another of the case's images, on the grid of the one that the mask was drawn on."""
    from kitsview.imaging.alignment import align_rigidly, resample_onto

    if loaded.image and name == next(iter(loaded.case.images)):
        return loaded.image
    phase = loaded.case.read_image(name, context.report)
    if not loaded.image:
        return phase
    if not align:
        return resample_onto(phase, loaded.image.grid, context.report)
    context.report(0, f"Aligning {name}")
    regions = loaded.shown_mask.regions.values() if loaded.shown_mask else ()
    box = enclosing_box(*regions) if regions else None
    return align_rigidly(phase, loaded.image, box, context.report)


def _may_be_ct(image: Volume) -> bool:
    is_picture = image.path and image.path.name.lower().endswith(PICTURE_SUFFIXES)
    return not is_picture and may_be_ct(sample_of(image))


def _load_mask(loaded: LoadedCase) -> None:
    case = loaded.case
    if early := head_start.claim("mask", case.mask_path, no_progress):
        case = replace(case, masks={**case.masks, next(iter(case.masks)): early})
    if not case.masks:
        return
    from kitsview.imaging.morphometry import measure_mask

    try:
        loaded.mask = loaded.shown_mask = case.read_mask()
    except InputError as error:
        loaded.problems.append(error)
    else:
        loaded.notes += loaded.mask.notes
        loaded.labels, loaded.lesions = measure_mask(loaded.mask)


def _uncorrected(loaded: LoadedCase, grid: Grid) -> Mask | None:
    from kitsview.imaging.matching import on_grid

    source = loaded.case.without_correction()
    with suppress(InputError):  # reading the correction has said what is wrong
        return on_grid(source.read_mask(), grid) if source.masks else Mask(grid, {}, source.labels)
    return None


def _match_to_image(loaded: LoadedCase, mask: Mask, grid: Grid) -> None:
    from kitsview.imaging.matching import check_fit, on_grid

    loaded.shown_mask = on_grid(mask, grid)
    try:
        loaded.notes += check_fit(mask, grid)
    except InputError as error:
        loaded.problems.append(error)
