"""Masks meet images, and one another, in the patient's coordinates."""

from dataclasses import replace

import numpy as np

from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid, box_corners
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Box, Region, enclosing_box
from kitsview.imaging.volume import Volume


def check_fit(mask: Mask, grid: Grid, other: str = "its image") -> tuple[str, ...]:
    """Notes on a mask whose grid is not `grid`. One that lies wholly elsewhere is refused."""
    if mask.grid.same_as(grid):
        return ()
    voxels = sum(region.voxels for region in mask.regions.values())
    outside = voxels - sum(_voxels_inside(region, grid) for region in mask.regions.values())
    grids = f"{mask.grid}, against {grid}"
    if str(mask.grid) == str(grid):
        grids = "the same size, but another origin or orientation"
    if voxels and outside == voxels:
        raise InputError(
            f"The mask does not fit {other}: it lies wholly outside it ({grids}).",
            "Check that both are of the same scan, and that the export kept the position.",
            mask.path,
        )
    note = f"The mask is not on the grid of {other} ({grids}), so they were matched by position."
    if not outside:
        return (note,)
    share = f"{100 * outside / voxels:.3g}%"
    return note, f"The mask does not fit {other}: {share} of it lies outside. Is it the same scan?"


def on_grid(mask: Mask, grid: Grid) -> Mask:
    """The mask as `grid` samples it, without what lies outside."""
    regions = {label: resample(region, grid) for label, region in mask.regions.items()}
    return replace(mask, grid=grid, regions={v: r for v, r in regions.items() if r.voxels})


def on_one_grid(reference: Mask, test: Mask) -> tuple[Mask, Mask, tuple[str, ...]]:
    """Both on the reference's lattice, widened so that nothing of either goes unscored."""
    notes = check_fit(test, reference.grid, "the reference")
    grid = reference.grid
    if notes and test.regions:
        low, high = box_on(grid, test.grid, enclosing_box(*test.regions.values()))
        grid = grid.box(np.minimum(low, 0), np.maximum(high, grid.shape))
    return on_grid(reference, grid), on_grid(test, grid), notes


def resample(region: Region, grid: Grid) -> Region:
    """Each voxel of `grid` takes the value of the nearest voxel of the region's own grid."""
    if region.grid.same_as(grid) or not region.voxels:
        return Region(grid, region.runs)
    offset = np.rint(grid.to_index(region.grid.to_world((0, 0, 0)))).astype(np.int64)
    if region.grid.same_as(grid.box(offset, offset + region.grid.shape)):
        return region.moved(offset, grid)
    low, high = box_on(grid, region.grid, region.box)
    low, high = np.maximum(low, 0), np.minimum(high, grid.shape)
    if (low >= high).any():
        return Region.empty(grid)

    from scipy.ndimage import affine_transform

    target = grid.box(low, high)
    to_source = np.linalg.solve(region.grid.box(*region.box).affine, target.affine)
    sampled = np.empty(target.shape, np.uint8, order="F")
    # Transposed, because SciPy walks the last axis fastest.
    reverse = np.ix_((2, 1, 0, 3), (2, 1, 0, 3))
    to_source[3] = (0, 0, 0, 1)
    affine_transform(
        region.cropped().T, to_source[reverse], output=sampled.T, order=0, mode="grid-constant"
    )
    return Mask.from_volume(Volume(sampled, target.affine)).region(1).moved(low, grid)


def box_on(grid: Grid, source: Grid, box: Box) -> Box:
    """The voxels of `grid` whose centres can lie in a box of `source`."""
    corners = grid.to_index(source.to_world(box_corners(*box)))
    low, high = np.ceil(corners.min(axis=0)), np.floor(corners.max(axis=0)) + 1
    return low.astype(np.int64), high.astype(np.int64)


def _voxels_inside(region: Region, grid: Grid) -> int:
    """Clip each run, a line of voxel centres, to the box of `grid`."""
    origins = grid.to_index(region.grid.to_world(region.runs[:, [0, 2, 3]]))
    direction = np.linalg.solve(grid.steps, region.grid.steps[:, 0])
    direction[np.abs(direction) < 1e-12] = 1e-12
    crossings = (np.array([(0, 0, 0), grid.shape])[:, None] - 0.5 - origins) / direction
    first = np.ceil(crossings.min(axis=0).max(axis=1)).clip(0)
    last = np.floor(crossings.max(axis=0).min(axis=1))
    last = np.minimum(last, region.runs[:, 1] - region.runs[:, 0] - 1)
    return int((last - first + 1).clip(0).sum())
