"""Changes counted in voxels, whatever their size. They depend on the scanner."""

import numpy as np

from kitsview.imaging.bitmap import difference, spread_by, union
from kitsview.imaging.editing.edges import from_voxels, voxels_of
from kitsview.imaging.perturbing.crossings import spread_evenly
from kitsview.imaging.region import Region

_FACES = np.array([(-1, 1, 0, 0), (0, 0, -1, 0), (0, 0, 1, 0), (0, 0, 0, -1), (0, 0, 0, 1)])


def dilate_voxels(region: Region, times: int) -> Region:
    """Add the voxels that share a face with it."""
    for _ in range(times):
        region = spread_by(region, _FACES)
    return region


def erode_voxels(region: Region, times: int) -> Region:
    """The same on the background, so a face cut by the image's edge stays put."""
    for _ in range(times):
        region = difference(region, _rim(region), _FACES)
    return region


def speckle(region: Region, percent: float, rng: np.random.Generator) -> Region:
    """Remove this share of the border voxels, and add as many just outside."""
    border, rim = difference(region, erode_voxels(region, 1)), _rim(region)
    count = min(int(border.voxels * percent / 100), rim.voxels)
    if not count:
        return region
    return union(difference(region, _sample(border, count, rng)), _sample(rim, count, rng))


def _rim(region: Region) -> Region:
    return difference(spread_by(region, _FACES), region)


def _sample(region: Region, count: int, rng: np.random.Generator) -> Region:
    voxels = voxels_of(region)
    alike = np.zeros(len(voxels), np.int64)
    by_position = np.argsort(
        spread_evenly(alike.astype(float), region.grid.to_world(voxels), alike)
    )
    return from_voxels(region.grid, voxels[rng.choice(by_position, count, replace=False)])
