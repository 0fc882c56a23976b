"""Square planes through a case's tumour, which the classifier and the encoders look at."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from kitsview.cohort.case import Case
from kitsview.cohort.feature_cache import stamp
from kitsview.cohort.identity import digest
from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError
from kitsview.imaging.augmentation import Augmentation
from kitsview.imaging.label_roles import lesion_labels
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import check_fit, resample
from kitsview.imaging.parts import Parts
from kitsview.imaging.planes import Floats, Planes, lengths_of
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume
from kitsview.networks.design import AIR_HU, SLICE_MM, ClassifierDesign, windowed
from kitsview.networks.scans import read_scan, scan_digest

_VERSION = 2
"""Of what `cut_patch` makes, for the cache."""


@dataclass(frozen=True, eq=False)
class Patch:
    image: NDArray[np.float16]
    shown: NDArray[np.bool_]
    """The tumour and its margin."""
    areas: Floats
    """Of the tumour in each plane, in pixels."""
    scan: str
    """Its digest."""


def read_tumour(case: Case, window: tuple[float, float]) -> tuple[Volume, Region]:
    """The scan, and on its grid the largest lesion."""
    mask = case.read_mask()
    label = _tumour_label(mask)
    scan = read_scan(case, window)
    check_fit(mask, scan.grid)
    parts = Parts.connected(mask.region(label))
    tumour = resample(parts[int(parts.voxels.argmax())], scan.grid)
    if not tumour.voxels:
        raise InputError("The tumour covers no voxel of the image.", "Check that they belong.")
    return scan, tumour


def _tumour_label(mask: Mask) -> int:
    """It is never guessed from sizes, since a large tumour outgrows its kidney."""
    named = mask.labels.find("tumor")
    found = [value for value in lesion_labels(mask) if named in (None, value)]
    if not found:
        raise InputError("The mask has no tumour.", "Draw it, or leave the case out.")
    if len(found) > 1:
        remedy = "Choose it in Cohort > Name the structures, or with `kitsview structures`."
        raise InputError("No label’s name says which is the tumour.", remedy)
    return found[0]


def planes_through(tumour: Region, side: int, pixel_mm: float, spare: int = 0) -> Planes:
    """Centred on its box, with `spare` planes beyond each end."""
    low, high = tumour.box
    count = math.ceil(lengths_of(tumour.grid, high - low)[0] / SLICE_MM - 1e-3) + 2 * spare
    spacing = SLICE_MM, pixel_mm, pixel_mm
    return Planes(tumour.grid, (max(count, 1), side, side), spacing, (low + high - 1) / 2)


def typical_planes(areas: Floats, count: int) -> NDArray[np.integer]:
    """One for each equal share of the tumour's volume. A large plane may stand for several."""
    shares = (np.arange(count) + 0.5) / count
    return np.searchsorted(np.cumsum(areas), shares * areas.sum())


def patch_of(case: Case, design: ClassifierDesign) -> Patch:
    """From the cache while the case's files stay as they are, so training again starts sooner."""
    if not (current := stamp(case)):
        return cut_patch(case, design)[0]
    settings = design.model_dump(include={"side", "pixel_mm", "slices", "margin_mm", "window"})
    entry = case.shelf("patches") / f"{digest(case.mask_place)}.npz"
    key = digest((current, settings, _VERSION))
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(entry) as kept:
        if kept["key"] == key:
            return Patch(kept["image"], kept["shown"], kept["areas"], str(kept["scan"]))
    patch = cut_patch(case, design)[0]
    with suppress(InputError), atomic_path(entry, durable=False) as scratch:
        np.savez(scratch, key=key, **vars(patch))
    return patch


def cut_patch(case: Case, design: ClassifierDesign) -> tuple[Patch, Planes]:
    from scipy.ndimage import distance_transform_edt

    scan, tumour = read_tumour(case, design.window)
    planes = planes_through(tumour, design.side, design.pixel_mm, design.slices // 2 + 1)
    share = planes.share_of(tumour)
    if not share.any():
        raise InputError("The patch holds none of the tumour.", "Choose larger pixels.")
    shown = np.zeros(planes.shape, bool)
    for plane, own in zip(shown, share, strict=True):
        if own.any():
            plane[...] = distance_transform_edt(own < own.max() / 2, design.pixel_mm) <= (
                design.margin_mm
            )
    limit = np.finfo(np.float16).max
    image = planes.sample(scan.array, AIR_HU).clip(-limit, limit).astype(np.float16)
    return Patch(image, shown, share.sum(axis=(1, 2)), scan_digest(scan)), planes


def views(patch: Patch, middles: NDArray[np.integer], design: ClassifierDesign) -> Floats:
    """Middles × slices × rows × columns, as the network takes them."""
    stacks = patch.image[design.neighbours(middles, len(patch.image))]
    return _blanked(stacks, patch.shown[middles], design)


def draw_views(
    patches: Sequence[Patch],
    classes: NDArray[np.integer],
    design: ClassifierDesign,
    augmentation: Augmentation,
    count: int,
    random: np.random.Generator,
) -> tuple[Floats, NDArray[np.integer]]:
    """Every patient is as likely as another, so the classes keep their shares."""
    chosen = random.integers(len(patches), size=count)
    stacks, shown = [], []
    for patch in (patches[own] for own in chosen.tolist()):
        middle = np.searchsorted(np.cumsum(patch.areas), [random.random() * patch.areas.sum()])
        middle = middle.clip(max=len(patch.image) - 1)
        stacks.append(patch.image[design.neighbours(middle, len(patch.image))[0]])
        shown.append(patch.shown[middle[0]])
    images, moved = augmentation.batch(np.stack(stacks), np.stack(shown), design.pixel_mm, random)
    return _blanked(images, moved, design), classes[chosen]


def _blanked(stacks: NDArray[np.floating], shown: NDArray, design: ClassifierDesign) -> Floats:
    """Blank is 0, as is a convolution's padding, so the edge of the patch leaves no trace."""
    return windowed(stacks, design.window) * shown[:, None]
