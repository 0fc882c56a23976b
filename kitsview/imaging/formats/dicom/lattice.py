"""Moves a mask between grids whose voxels coincide, whatever the order of their axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.grid import Grid, box_corners
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import on_grid
from kitsview.imaging.region import Runs

_SAME_PLACE_VOXELS = 0.1


def moved_exactly(mask: Mask, grid: Grid) -> Mask | None:
    """The same voxels on `grid`; None if they fall between its voxels or outside it."""
    mapping = np.linalg.solve(grid.affine, mask.grid.affine)
    whole = np.rint(mapping)
    corners = np.column_stack([box_corners((0, 0, 0), mask.grid.shape), np.ones(8)])
    drift = np.abs(corners @ (mapping - whole).T).max()
    if drift > _SAME_PLACE_VOXELS or not np.array_equal(whole[:3, :3].T @ whole[:3, :3], np.eye(3)):
        return None
    moved = on_grid(mask, grid)
    kept = all(moved.region(value).voxels == r.voxels for value, r in mask.regions.items())
    return moved if kept else None


def runs_of_plane(inside: NDArray[Any], k: int) -> Runs:
    """The runs of a slice given as rows and columns of true and false."""
    rows = np.flatnonzero(inside.any(axis=1))
    row, edges = np.nonzero(np.diff(inside[rows], axis=1, prepend=False, append=False))
    return np.column_stack([edges[::2], edges[1::2], rows[row[::2]], np.full(len(row) // 2, k)])
