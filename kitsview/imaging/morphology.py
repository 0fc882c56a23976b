"""Growing and shrinking a region by a distance in millimetres."""

import itertools

import numpy as np

from kitsview.imaging.bitmap import Stencil, difference, spread_by
from kitsview.imaging.grid import LENGTH_SLACK, Grid
from kitsview.imaging.region import Region

_NEIGHBOURS = np.array([(-1, 1, *row) for row in itertools.product((-1, 0, 1), repeat=2)])


def dilate(region: Region, radius_mm: float) -> Region:
    """Add each voxel whose centre lies within the radius of a region voxel's centre."""
    return spread_by(region, _ball(region.grid, radius_mm))


def erode(region: Region, radius_mm: float) -> Region:
    """Dilate the background. There is none beyond the image, so a cut face stays put."""
    touching = difference(spread_by(region, _NEIGHBOURS), region)
    return difference(region, touching, _ball(region.grid, radius_mm))


def _ball(grid: Grid, radius_mm: float) -> Stencil:
    radius = radius_mm * LENGTH_SLACK
    reach = radius * np.linalg.norm(np.linalg.inv(grid.steps), axis=1)
    reach = np.minimum(reach.astype(np.int64), grid.shape)[1:]
    rows = np.indices(2 * reach + 1).reshape(2, -1).T - reach
    # In each row, solve |di·step + across| = radius for di; a sheared grid shifts the middle.
    step, across = grid.steps[:, 0], rows @ grid.steps[:, 1:].T
    middle = -(across @ step) / (step @ step)
    room = middle**2 + (radius**2 - (across**2).sum(axis=1)) / (step @ step)
    half = np.sqrt(room.clip(0))
    stencil = np.column_stack([np.ceil(middle - half), np.floor(middle + half), rows])
    return stencil[(room >= 0) & (stencil[:, 0] <= stencil[:, 1])].astype(np.int64)
