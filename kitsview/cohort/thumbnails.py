"""The axial slice on which a case's tumour is largest, cut small and remembered between runs."""

import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kitsview.cohort.case import Case
from kitsview.cohort.identity import case_identity, digest
from kitsview.core.atomic import atomic_path
from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.core.folders import result_cache
from kitsview.imaging.formats.boxes import box_of, read_box
from kitsview.imaging.grid import Grid
from kitsview.imaging.label_roles import main_label, without_body
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import resample
from kitsview.imaging.parts import Parts
from kitsview.imaging.probing import may_be_ct
from kitsview.imaging.region import Box
from kitsview.imaging.volume import Volume

WIDTH_MM = 120.0
"""The same for every tumour that fits, so that sizes can be compared by eye."""
_ROOM = 1.25
_MOST_PIXELS = 256
_SOFT_TISSUE_HU = (-160.0, 240.0)
_UNNAMED_COLORS = ("#56b4e9", "#e69f00", "#2bbf94", "#cc79a7")
_DAMAGED = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """Arrays over one axial slice, with their axes as the case stores them."""

    affine: NDArray[np.float64]
    labels: NDArray[np.uint8]
    """From 1, a place in `values`."""
    values: NDArray[np.int64]
    colors: NDArray[np.str_]
    """For each of `values`: what the mask's file or label set says, or nothing."""
    pixels: NDArray[np.float32]
    """Empty where the case has no image."""
    centre: NDArray[np.float64]
    width_mm: float

    @property
    def grid(self) -> Grid:
        return Grid(self.labels.shape, self.affine)


def identity_of(case: Case) -> str:
    return digest((case_identity(case), list(case.images), WIDTH_MM, _ROOM, _MOST_PIXELS))


def remembered_thumbnail(case: Case, identity: str, progress: Progress = no_progress) -> Thumbnail:
    """`identity` is taken before this call, so a file that changes meanwhile is read again."""
    if not (place := case.mask_place or (case.image_path and case.image_path.resolve())):
        return make_thumbnail(case, progress=progress)
    entry = result_cache() / "thumbnails" / f"{digest((place, case.id))}.npz"
    with suppress(*_DAMAGED), entry.open("rb") as file, np.load(file) as stored:
        if stored["identity"] == identity:
            return Thumbnail(**{name: stored[name][()] for name in Thumbnail.__annotations__})
    thumbnail = make_thumbnail(case, progress=progress)
    with suppress(InputError), atomic_path(entry, durable=False) as scratch:
        np.savez_compressed(scratch, identity=identity, **vars(thumbnail))
    return thumbnail


def make_thumbnail(
    case: Case,
    image: Volume | None = None,
    mask: Mask | None = None,
    progress: Progress = no_progress,
) -> Thumbnail:
    """What is given is not read again. With no label to show, it is the image's middle slice."""
    if mask is None and case.masks:
        mask = case.read_mask(progress=progress)
    target = _largest_section(mask) if mask and mask.regions else None
    choose = partial(_box_around, target)
    source = image or next(iter(case.images.values()), None)
    if isinstance(source, Path):
        cut = read_box(source, choose, progress)
    elif source is not None or mask is None:
        cut = box_of(image or case.read_image(), choose)
    else:
        cut = None
    grid = cut.grid if cut else mask.grid.box(*choose(mask.grid))  # type: ignore[union-attr]
    middle = grid.to_world((np.array(grid.shape) - 1) / 2)
    centre, width = target or (middle, max(np.multiply(grid.shape, grid.spacing)))

    labels = np.zeros(grid.shape, np.uint8, order="F")
    present: list[int] = []
    regions = without_body(mask).regions.items() if mask else ()
    for value, region in sorted(regions, key=lambda own: -own[1].voxels):  # small ones on top
        if len(present) < 255 and (section := resample(region, grid)).voxels:
            present.append(value)
            section.paint(labels, len(present))
    strides = -(-np.array(grid.shape) // _MOST_PIXELS)
    thinned = tuple(slice(None, None, stride) for stride in strides)
    return Thumbnail(
        grid.affine * [*strides, 1],
        labels[thinned].copy(),
        np.array(present, np.int64),
        np.array([mask.labels[value].color or "" for value in present if mask], str),
        cut.array[thinned].copy() if cut else np.empty(0, np.float32),
        centre,
        float(width),
    )


def as_rgb(thumbnail: Thumbnail, side: int = 128) -> NDArray[np.uint8]:
    """Rows × columns × RGB, with anterior up, the patient's right on the left, and outlines."""
    grid, axial = thumbnail.grid, thumbnail.grid.anatomical_axes[2]
    offsets = ((side - 1) / 2 - np.arange(side)) * thumbnail.width_mm / side
    plane = np.stack(np.meshgrid(offsets, offsets), axis=-1)
    in_plane = np.linalg.inv(np.delete(grid.steps[:2], axial, axis=1))
    middle = np.delete(grid.to_index(thumbnail.centre), axial)
    index = np.rint(plane @ in_plane.T + middle).astype(int)
    inside = np.logical_and.reduce((index >= 0) & (index < np.delete(grid.shape, axial)), axis=-1)
    at = tuple(np.moveaxis(index * inside[..., None], -1, 0))
    labels = thumbnail.labels.squeeze(axial)[at] * inside

    colors = np.zeros((len(thumbnail.values) + 1, 3), np.uint8)
    for place, code in enumerate(label_colors(thumbnail).values(), 1):
        colors[place] = list(bytes.fromhex(code[1:]))
    picture = colors[labels] // 2
    if thumbnail.pixels.size:
        pixels = np.nan_to_num(thumbnail.pixels.squeeze(axial))
        window = _SOFT_TISSUE_HU if may_be_ct(pixels) else (pixels.min(), pixels.max())
        picture[:] = (np.interp(pixels[at], window, (0, 255)) * inside)[..., None]
    around = np.pad(labels, 1, mode="edge")
    sides = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    outline = (labels > 0) & (np.array(sides) != labels).any(axis=0)
    picture[outline] = colors[labels[outline]]
    return picture


def label_colors(thumbnail: Thumbnail) -> dict[int, str]:
    """As #rrggbb, for each label that it shows."""
    return {
        int(value): str(color) or _UNNAMED_COLORS[(value - 1) % len(_UNNAMED_COLORS)]
        for value, color in zip(thumbnail.values, thumbnail.colors, strict=True)
    }


def _largest_section(mask: Mask) -> tuple[NDArray[np.float64], float]:
    """The middle of the largest axial section of any one lesion, and the width to show."""
    grid, axial = mask.grid, mask.grid.anatomical_axes[2]
    parts = Parts.connected(mask.region(main_label(mask) or 0))
    counts, begins = parts.slice_counts(axial)
    largest = np.flatnonzero(counts == counts.max())
    at = largest[len(largest) // 2]
    part = np.searchsorted(begins, at, "right") - 1
    region = parts[part]
    low, high = region.section(axial, region.box[0][axial] + at - begins[part]).box
    extent = np.delete((high - low) * grid.spacing, axial).max()
    return grid.to_world((low + high - 1) / 2), max(WIDTH_MM, _ROOM * float(extent))


def _box_around(target: tuple[NDArray[np.float64], float] | None, grid: Grid) -> Box:
    shape, axial = np.array(grid.shape), grid.anatomical_axes[2]
    if target:
        middle = np.rint(grid.to_index(target[0]))
        reach = np.ceil(target[1] / 2 * np.abs(np.linalg.inv(grid.steps)[:, :2]).sum(axis=1)) + 1
    else:
        middle, reach = shape // 2, shape.astype(float)
    reach[axial] = 0
    if ((middle < 0) | (middle >= shape)).any():
        raise InputError("The mask lies outside its image.", "Check that they belong together.")
    low, high = np.maximum(middle - reach, 0), np.minimum(middle + reach + 1, shape)
    return low.astype(np.int64), high.astype(np.int64)
