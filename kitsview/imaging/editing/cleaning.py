"""Smoothing a label, removing its islands and filling its holes."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kitsview.core.context import Progress, no_progress
from kitsview.imaging.bitmap import union
from kitsview.imaging.editing.edges import Flags, from_array, to_array, without
from kitsview.imaging.editing.labelling import Locked, erase, paint, require_unlocked
from kitsview.imaging.grid import LENGTH_SLACK
from kitsview.imaging.label_roles import without_body
from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.region import Region

_KERNEL_SIGMAS = 3.0
_SPECK_VOXELS = 4
"""The fewest voxels that can surround another on a slice. Less has no shape to work on."""


def remove_islands(mask: Mask, label: int, below_mm3: float, locked: Locked = ()) -> Mask:
    if label not in mask.regions:
        return mask
    parts = Parts.connected(mask.regions[label])
    small = parts.voxels * mask.grid.voxel_volume * LENGTH_SLACK < below_mm3
    return _without_parts(mask, label, parts, small, locked)


def keep_largest(mask: Mask, label: int, count: int, locked: Locked = ()) -> Mask:
    if label not in mask.regions:
        return mask
    parts = Parts.connected(mask.regions[label])
    rank = np.argsort(-parts.voxels, kind="stable").argsort()
    return _without_parts(mask, label, parts, rank >= count, locked)


def fill_holes(
    mask: Mask,
    label: int,
    axis: int | None = None,
    locked: Locked = (),
    progress: Progress = no_progress,
) -> Mask:
    """Fill what the label surrounds, in 3D or on each slice. Other labels inside it stay."""
    faces = ndimage.generate_binary_structure(3, 1)
    if axis is not None:
        np.moveaxis(faces, axis, 0)[[0, 2]] = False
    filled = [Region.empty(mask.grid)]
    for part in each_part(mask.region(label), progress):
        low, high = part.box[0] - 1, part.box[1] + 1
        spaces = ndimage.label(~to_array(part, low, high).T, faces.T)[0].T
        holes = spaces > 0
        corners = spaces[0, 0, 0] if axis is None else np.moveaxis(spaces, axis, 0)[:, 0, 0]
        holes &= ~np.isin(spaces, corners)
        filled.append(from_array(mask.grid, holes, low))
    taken = mask.region(*without_body(mask).regions)
    return paint(mask, label, without(union(*filled), taken), locked)


def smooth(
    mask: Mask, label: int, sigma_mm: float, locked: Locked = (), progress: Progress = no_progress
) -> Mask:
    """Blur each part with a Gaussian, and cut at the level that keeps its volume.

    What the label gives up goes to the label around it, so no gap opens between the two.
    """
    require_unlocked(mask, [label], locked)
    grid, region = mask.grid, mask.region(label)
    sigma = sigma_mm / np.array(grid.spacing)
    margin = np.ceil(_KERNEL_SIGMAS * sigma).astype(np.int64)
    beside = {**without_body(mask).regions, label: region}
    heirs = {value: [Region.empty(grid)] for value in (0, *beside)}
    for part in each_part(region, progress):
        low = np.maximum(part.box[0] - margin, 0)
        high = np.minimum(part.box[1] + margin, grid.shape)
        inside = to_array(part, low, high)
        near = {value: to_array(other, low, high) for value, other in beside.items()}
        field = _blurred(inside, sigma)
        for value in {label, *locked} & near.keys():
            field[near[value] > inside] = 0
        kept = _highest(field, part.voxels)
        heirs[label].append(from_array(grid, kept, low))
        lost = inside > kept
        heirs[0].append(from_array(grid, lost, low))
        around = {v: voxels for v, voxels in near.items() if v != label and voxels.any()}
        if around.keys() - locked:
            around[0] = ~np.logical_or.reduce(list(near.values()))
            votes = np.argmax([_blurred(voxels, sigma)[lost] for voxels in around.values()], axis=0)
            for number, value in enumerate(around):
                if value and value not in locked:
                    won = np.zeros_like(lost)
                    won[lost] = votes == number
                    heirs[value].append(from_array(grid, won, low))
    mask = erase(mask, [label], union(*heirs.pop(0)))
    for value in sorted(heirs.keys() - locked, key=lambda value: value == label):
        mask = paint(mask, value, union(*heirs[value]), locked)
    return mask


def _without_parts(mask: Mask, label: int, parts: Parts, dropped: Flags, locked: Locked) -> Mask:
    return erase(mask, [label], Region(mask.grid, parts.region.runs[dropped[parts.of_run]]), locked)


def each_part(region: Region, progress: Progress) -> Iterator[Region]:
    """One at a time, so that memory follows a kidney's box and not that of both."""
    if not region.voxels:
        return
    parts = Parts.connected(region)
    runs = region.runs[np.argsort(parts.of_run, kind="stable")]
    ends = np.concatenate([[0], np.bincount(parts.of_run).cumsum()])
    done = 0
    for number in np.flatnonzero(parts.voxels >= _SPECK_VOXELS):
        progress(done / region.voxels)
        part = Region(region.grid, runs[ends[number] : ends[number + 1]])
        done += part.voxels
        yield part


def _blurred(inside: Flags, sigma: NDArray[np.float64]) -> NDArray[np.float32]:
    """A face that the image cuts is taken to go on, so it is not rounded off."""
    return ndimage.gaussian_filter(
        inside.T.astype(np.float32), sigma[::-1], mode="nearest", truncate=_KERNEL_SIGMAS
    ).T


def _highest(field: NDArray[np.float32], count: int) -> Flags:
    """About `count` voxels: equal values go together, which keeps a symmetrical shape so."""
    level = np.partition(field[field > 0], -count)[-count]
    above, reaching = field > level, field >= level
    return above if count - above.sum() < reaching.sum() - count and above.any() else reaching
