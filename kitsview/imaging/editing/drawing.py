"""The voxels under a brush or inside a polygon. Points are fractional voxel indices."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.imaging.editing.edges import from_array, from_voxels, joined, voxels_of
from kitsview.imaging.grid import LENGTH_SLACK, Grid
from kitsview.imaging.region import Box, Region
from kitsview.imaging.volume import Volume

Floats = NDArray[np.float64]

_TINY = 1e-12


def swept(
    grid: Grid, start: ArrayLike, end: ArrayLike, diameter_mm: float, axis: int | None = None
) -> Region:
    """The voxels whose centres a ball covers on its way, and those that its centre crosses.

    With an `axis`, it is a disc on the slice that both points lie on.
    """
    ends = np.array([start, end], float)
    radius = diameter_mm / 2 * LENGTH_SLACK
    low, high = box_around(grid, ends, radius, axis)
    k, j = np.indices((high - low)[:0:-1].tolist()).reshape(2, -1) + low[:0:-1, None]
    origins = (np.column_stack([np.zeros(len(j)), j, k]) - ends[0]) @ grid.steps.T
    first, last = _through_capsule(
        origins, grid.steps[:, 0], grid.steps @ (ends[1] - ends[0]), radius
    )
    first, stop = np.ceil(first).clip(low[0]), (np.floor(last) + 1).clip(None, high[0])
    runs = np.column_stack([first, stop, j, k])[first < stop].astype(np.int64)
    return joined(Region(grid, runs), _line(grid, ends))


def polygon(grid: Grid, vertices: ArrayLike, axis: int, index: int) -> Region:
    """The voxels of a slice whose centres the outline winds around."""
    across, down = (n for n in range(3) if n != axis)
    x, y = np.asarray(vertices, float)[:, [across, down]].T
    next_x, next_y = np.roll(x, -1), np.roll(y, -1)
    rows = np.arange(grid.shape[down])[:, None]
    row, side = np.nonzero((y <= rows) != (next_y <= rows))
    rise = (next_y - y)[side]
    crossing = x[side] + (row - y[side]) / rise * (next_x - x)[side]
    column = np.ceil(crossing).clip(0, grid.shape[across]).astype(np.int64)
    turns = np.zeros((grid.shape[across] + 1, grid.shape[down]), np.int16)
    np.add.at(turns, (column, row), np.sign(rise).astype(np.int16))
    inside = turns.cumsum(axis=0, dtype=np.int16)[:-1] != 0
    return from_array(grid, np.expand_dims(inside, axis), np.eye(3, dtype=int)[axis] * index)


def within_range(region: Region, image: Volume, limits: tuple[float, float]) -> Region:
    """The voxels whose values lie between the limits, both included."""
    voxels = voxels_of(region)
    values = image.array[tuple(voxels.T)]
    return from_voxels(region.grid, voxels[(limits[0] <= values) & (values <= limits[1])])


def box_around(grid: Grid, points: Floats, radius_mm: float, axis: int | None = None) -> Box:
    """The voxels that can lie within the radius of the points; one slice if there is an axis."""
    reach = radius_mm * np.linalg.norm(np.linalg.inv(grid.steps), axis=1)
    low, high = np.ceil(points.min(axis=0) - reach), np.floor(points.max(axis=0) + reach) + 1
    if axis is not None:
        low[axis], high[axis] = np.rint(points[0, axis]), np.rint(points[0, axis]) + 1
    return low.clip(0, grid.shape).astype(np.int64), high.clip(0, grid.shape).astype(np.int64)


def _line(grid: Grid, ends: Floats) -> Region:
    """An unbroken chain of voxels, for a brush that is thinner than they are."""
    count = int(np.abs(ends[1] - ends[0]).max()) + 2
    voxels = np.floor(ends[0] + np.linspace(0, 1, count)[:, None] * (ends[1] - ends[0]) + 0.5)
    keep = ((voxels >= 0) & (voxels < grid.shape)).all(axis=1)
    keep[1:] &= (voxels[1:] != voxels[:-1]).any(axis=1)
    return from_voxels(grid, voxels[keep].astype(np.int64))


def _through_capsule(
    origins: Floats, step: Floats, travel: Floats, radius: float
) -> tuple[Floats, Floats]:
    """The t at which each line `origin + t·step` enters and leaves a ball moved from 0 by `travel`.

    The shape is convex, so that is the span of its two end balls and the tube between them.
    """
    spans = [_through_ball(origins, step, radius)]
    if (length := np.linalg.norm(travel)) > _TINY:
        way = travel / length
        along, rate = origins @ way, step @ way
        first, last = _through_ball(origins - along[:, None] * way, step - rate * way, radius)
        caps = np.array([-along, length - along]) / (rate if abs(rate) > _TINY else _TINY)
        first, last = np.maximum(first, caps.min(axis=0)), np.minimum(last, caps.max(axis=0))
        missed = first > last
        first[missed], last[missed] = np.inf, -np.inf
        spans += [(first, last), _through_ball(origins - travel, step, radius)]
    firsts, lasts = zip(*spans, strict=True)
    return np.minimum.reduce(firsts), np.maximum.reduce(lasts)


def _through_ball(origins: Floats, step: Floats, radius: float) -> tuple[Floats, Floats]:
    square = max(float(step @ step), _TINY**2)
    middle = -(origins @ step) / square if square > _TINY else np.zeros(len(origins))
    room = middle**2 + (radius**2 - np.einsum("ij,ij->i", origins, origins)) / square
    half = np.where(room < 0, -np.inf, np.sqrt(np.abs(room)))
    return middle - half, middle + half
