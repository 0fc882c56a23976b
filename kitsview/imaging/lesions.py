"""What a reader notes of each lesion, and each label's axial area along the body."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.imaging.contact import contact_area, gap_mm
from kitsview.imaging.diameter import max_diameters
from kitsview.imaging.label_roles import kidney_labels, lesion_labels
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import resample
from kitsview.imaging.parts import Parts
from kitsview.imaging.region import Region
from kitsview.imaging.sides import find_midline, right_shares, side_name
from kitsview.imaging.volume import Volume

Floats = NDArray[np.float64]

MAX_LESIONS = 50
"""Of each label, the largest."""
_TIE_MM = 1e-6


@dataclass(frozen=True, eq=False)
class Lesion:
    label: int
    rank: int
    side: str | None
    volume_cm3: float
    long_axis_mm: float
    """The longest distance between two voxel centres of one axial slice."""
    short_axis_mm: float
    """On that slice, the width across the long axis, as callipers would take it."""
    mean_hu: float | None
    kidney_distance_mm: float | None
    kidney_contact_cm2: float | None
    ends: Floats
    """Of the long axis, in RAS mm."""


@dataclass(frozen=True, eq=False)
class AreaProfile:
    """One value for each axial slice that the label spans, from the feet up."""

    superior_mm: Floats
    """The S coordinate of the middle of the slice."""
    area_cm2: Floats


def measure_lesions(
    mask: Mask, image: Volume | None = None, progress: Progress = no_progress
) -> list[Lesion]:
    """The connected parts of each tumour or cyst label, ranked as `measure_mask` ranks them."""
    parts_by_label = {label: Parts.connected(region) for label, region in mask.regions.items()}
    midline = find_midline(mask, parts_by_label)
    kidney = mask.region(*kidney_labels(mask))
    lesions = []
    for label in lesion_labels(mask):
        parts = parts_by_label[label]
        shares = np.full(parts.count, np.nan) if midline is None else right_shares(parts, midline)
        ranked = np.lexsort((*parts.centroids.round(3).T, -parts.voxels))[:MAX_LESIONS]
        for rank, part in enumerate(ranked, 1):
            progress((rank - 1) / len(ranked))
            region = parts[part]
            long_axis, short_axis, ends = axial_axes(region)
            lesion = Lesion(
                label,
                rank,
                side_name(shares[part]),
                region.voxels * mask.grid.voxel_volume / 1000,
                long_axis,
                short_axis,
                _mean_value(region, image) if image else None,
                gap_mm(region, kidney) if kidney.voxels else None,
                contact_area(region, kidney) / 100 if kidney.voxels else None,
                ends,
            )
            lesions.append(lesion)
    return lesions


def axial_axes(part: Region) -> tuple[float, float, Floats]:
    """A connected part's long and short axes, and the long one's ends. Ties go to the widest."""
    axial = part.grid.anatomical_axes[2]
    cropped = Volume(part.cropped(), part.grid.box(*part.box).affine)
    order = (*(axis for axis in range(3) if axis != axial), axial)
    stack = Mask.from_volume(cropped.transposed(order)).region(1)
    slices = Parts(stack, stack.runs[:, 3].copy(), stack.grid.shape[2])
    lengths = max_diameters(slices)
    longest = float(lengths.max())
    options = [
        option
        for index in np.flatnonzero(lengths >= longest - _TIE_MM).tolist()
        for option in _chords(slices[index], longest)
    ]
    widest = max(width for width, _ in options)
    tied = [ends for width, ends in options if width >= widest - _TIE_MM]
    tied.sort(key=lambda ends: ends[:, ::-1].round(3).tolist())
    return longest, widest, tied[len(tied) // 2]


def area_profile(region: Region) -> AreaProfile:
    """The areas, times the distance between slices, add up to the volume."""
    grid, axial = region.grid, region.grid.anatomical_axes[2]
    counts, _ = Parts.whole(region).slice_counts(axial)
    pixel_area = np.linalg.norm(np.linalg.inv(grid.steps)[axial]) * grid.voxel_volume
    middles = np.tile((np.array(grid.shape) - 1) / 2, (len(counts), 1))
    middles[:, axial] = region.box[0][axial] + np.arange(len(counts))
    superior = grid.to_world(middles)[:, 2]
    order = np.argsort(superior)
    return AreaProfile(superior[order], counts[order] * pixel_area / 100)


def _chords(section: Region, length: float) -> list[tuple[float, Floats]]:
    """Each chord of that length, with the section's width across it. Only rows' ends can count."""
    start, stop, j, k = section.runs.T
    first = np.flatnonzero(np.diff(j, prepend=-1))
    last = np.append(first[1:], len(j)) - 1
    rims = np.vstack(
        [np.column_stack([start, j, k])[first], np.column_stack([stop - 1, j, k])[last]]
    )
    points = section.grid.to_world(rims)
    if not length:
        return [(0.0, points[:2])]
    normal = np.linalg.inv(section.grid.steps)[2]
    chords = []
    for n, point in enumerate(points):
        for other in points[n:][np.linalg.norm(points[n:] - point, axis=1) >= length - _TIE_MM]:
            across = np.cross(normal, other - point)
            ends = np.array(sorted([point, other], key=lambda end: end.round(3).tolist()))
            chords.append((float(np.ptp(points @ across) / np.linalg.norm(across)), ends))
    return chords


def _mean_value(region: Region, image: Volume) -> float | None:
    region = resample(region, image.grid)
    if not region.voxels:
        return None
    values = image.array[tuple(map(slice, *region.box))][region.cropped().view(bool)]
    values = values[np.isfinite(values)]
    return float(values.mean(dtype=float)) if len(values) else None
