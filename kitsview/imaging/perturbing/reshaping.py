"""Turning, scaling and smoothing each lesion where it lies."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial.transform import Rotation

from kitsview.core.context import Progress
from kitsview.imaging.bitmap import difference, union
from kitsview.imaging.editing import cleaning
from kitsview.imaging.editing.edges import from_array, from_voxels, to_array, voxels_of
from kitsview.imaging.grid import Grid, box_corners
from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.perturbing.contour import Contour
from kitsview.imaging.perturbing.crossings import Floats
from kitsview.imaging.region import Region


def transform(region: Region, degrees: ArrayLike, percent: float, progress: Progress) -> Region:
    """Scale each lesion, and turn it about the R, A and then S axis through its centroid."""
    matrix = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * (1 + percent / 100)
    lesions = list(cleaning.each_part(region, progress))
    moved = [difference(region, union(Region.empty(region.grid), *lesions))]
    for number, lesion in enumerate(lesions):
        progress(number / len(lesions))
        moved.append(_mapped(region if lesion.voxels == region.voxels else lesion, matrix))
    return union(*moved)


def smooth(region: Region, sigma_mm: float, progress: Progress) -> Region:
    """As the editor does, with the axes in anatomical order so that rounding favours none."""
    grid = region.grid
    axes = list(grid.anatomical_axes)
    signs = np.sign(grid.steps[range(3), axes]).astype(np.int64)
    shape = np.array(grid.shape)[axes]
    first = (shape - 1) * (signs < 0)
    affine = np.eye(4)
    affine[:3, :3] = grid.steps[:, axes] * signs
    upright = Grid(tuple(shape.tolist()), affine)
    mask = Mask(upright, {1: from_voxels(upright, first + voxels_of(region)[:, axes] * signs)})
    smoothed = voxels_of(cleaning.smooth(mask, 1, sigma_mm, progress=progress).region(1))
    return from_voxels(grid, (first + smoothed * signs)[:, np.argsort(axes)])


def _mapped(lesion: Region, matrix: Floats) -> Region:
    """Interpolate the signed distance, which moves the surface by less than a voxel too."""
    grid = lesion.grid
    flat = np.array(grid.shape) == 1
    forwards = np.linalg.solve(grid.steps, matrix @ grid.steps)
    forwards[flat], forwards[:, flat] = np.eye(3)[flat], np.eye(3)[:, flat]
    pivot = grid.to_index(Parts.whole(lesion).centroids[0])
    low, high = np.maximum(lesion.box[0] - 2, 0), np.minimum(lesion.box[1] + 2, grid.shape)
    reach = float(np.linalg.norm(grid.spacing))
    shell = Contour.of(lesion).shell(-reach, reach)
    field = np.where(to_array(lesion, low, high), np.float32(-reach), np.float32(reach))
    voxels = shell.voxels - low
    within = ((voxels >= 0) & (voxels < high - low)).all(axis=1)
    field[tuple(voxels[within].T)] = shell.distances[within].clip(-reach, reach)
    corners = (box_corners(low, high) - pivot) @ forwards.T + pivot
    start = np.maximum(np.ceil(corners.min(axis=0)), 0).astype(np.int64)
    stop = np.minimum(np.floor(corners.max(axis=0)) + 1, grid.shape).astype(np.int64)
    if (start >= stop).any():
        return Region.empty(grid)
    backwards = np.linalg.inv(forwards)
    offset = backwards @ (start - pivot) + pivot - low
    # Transposed, because SciPy walks the last axis fastest.
    moved = ndimage.affine_transform(
        field.T, backwards[::-1, ::-1], offset[::-1], (stop - start)[::-1], order=1, mode="nearest"
    )
    return from_array(grid, moved.T < 0, start)
