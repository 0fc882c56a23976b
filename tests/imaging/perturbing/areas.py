"""A region's surface area without its voxel steps, by a method that the product does not use."""

import numpy as np
from scipy import ndimage


def smooth_area(region):
    """In mm²: each exposed voxel face, projected on the tangent plane of the blurred region."""
    spacing = np.array(region.grid.spacing)
    sigma = np.maximum(0.7 * spacing.max() / spacing, 1)
    inside = np.pad(region.cropped(), 1).astype(np.float32)
    slopes = [
        ndimage.gaussian_filter(inside, sigma, order, mode="constant") / size
        for order, size in zip(np.eye(3, dtype=int), spacing, strict=True)
    ]
    area = 0.0
    for axis in range(3):
        lower = np.nonzero(np.diff(inside, axis=axis))
        upper = tuple(index + (n == axis) for n, index in enumerate(lower))
        normals = np.array([slope[lower] + slope[upper] for slope in slopes])
        cosines = np.abs(normals[axis]) / np.linalg.norm(normals, axis=0).clip(1e-12)
        area += cosines.sum() * region.grid.voxel_volume / spacing[axis]
    return area
