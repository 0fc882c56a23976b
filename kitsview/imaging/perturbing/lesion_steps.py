"""A reader's mistakes about whole lesions and whole slices."""

import numpy as np

from kitsview.imaging.bitmap import difference, union
from kitsview.imaging.editing.edges import from_array, from_voxels, to_array
from kitsview.imaging.morphology import dilate
from kitsview.imaging.parts import Parts
from kitsview.imaging.perturbing.catalogue import End
from kitsview.imaging.perturbing.crossings import Indices, spread_evenly
from kitsview.imaging.region import Region

ISLAND_GAP_MM = 10.0
_ISLAND_TRIES = 200


def ranked(parts: Parts) -> Indices:
    """The parts from the largest down."""
    one_group = np.zeros(parts.count, np.int64)
    return np.argsort(spread_evenly(-parts.voxels.astype(float), parts.centroids, one_group))


def miss_lesion(region: Region, rank: int) -> Region:
    """Leave out one lesion; 1 is the largest."""
    parts = Parts.connected(region)
    return difference(region, parts[ranked(parts)[rank - 1]]) if rank <= parts.count else region


def add_island(region: Region, diameter_mm: float, rng: np.random.Generator) -> Region:
    """Add a ball that stands clear of the region, in a random direction that the image allows."""
    grid = region.grid
    ends = np.concatenate([region.runs[:, [0, 2, 3]], region.runs[:, 1:] - (1, 0, 0)])
    points = grid.to_world(ends)
    free = grid.steps[:, np.array(grid.shape) > 1]
    directions = rng.standard_normal((_ISLAND_TRIES, 3)) @ (free @ np.linalg.pinv(free))
    for direction in directions if free.size else ():
        away = (ISLAND_GAP_MM + diameter_mm / 2) * direction / np.linalg.norm(direction)
        centre = np.rint(grid.to_index(points[(points @ direction).argmax()] + away)).astype(int)
        if ((centre >= 0) & (centre < grid.shape)).all():
            return union(region, dilate(from_voxels(grid, centre[None]), diameter_mm / 2))
    return region


def change_end_slices(region: Region, count: int, end: End) -> Region:
    """Repeat the largest lesion's last axial outline or, with a negative count, drop slices."""
    parts, axis = Parts.connected(region), region.grid.anatomical_axes[2]
    lesion = parts[ranked(parts)[0]]
    up = int(np.sign(region.grid.steps[2, axis]))
    for way in {"superior": [up], "inferior": [-up], "both": [up, -up]}[end]:
        last = lesion.box[1][axis] - 1 if way > 0 else lesion.box[0][axis]
        outline, step = lesion.section(axis, last), way * np.eye(3, dtype=np.int64)[axis]
        for n in range(abs(count)):
            if count > 0:
                region = union(region, outline.moved((n + 1) * step))
            else:
                region = difference(region, lesion.section(axis, last - n * way))
    return region


def thicken(region: Region, thickness_mm: float, rng: np.random.Generator) -> Region:
    """Give each slab of axial slices one outline: the voxels that most of its slices have.

    Where the slabs begin is random, as it is in a scanner.
    """
    grid, axis = region.grid, region.grid.anatomical_axes[2]
    reach = int(np.ceil(thickness_mm / grid.spacing[axis])) * np.eye(3, dtype=np.int64)[axis]
    low, high = np.maximum(region.box[0] - reach, 0), np.minimum(region.box[1] + reach, grid.shape)
    inside = to_array(region, low, high)
    slices = np.moveaxis(inside, axis, 0)
    numbers = np.arange(low[axis], high[axis])
    if grid.steps[2, axis] < 0:
        slices, numbers = slices[::-1], grid.shape[axis] - 1 - numbers[::-1]
    slabs = np.floor(numbers * grid.spacing[axis] / thickness_mm + rng.random())
    for slab in np.split(slices, np.flatnonzero(np.diff(slabs)) + 1):
        votes = 2 * slab.sum(axis=0)
        slab[:] = (votes > len(slab)) | (votes == len(slab)) & slab[len(slab) // 2]
    return from_array(grid, inside, low)
