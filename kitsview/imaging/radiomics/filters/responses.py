"""Turns an array to IBSI's axes, filters it, and turns it back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kitsview.imaging.grid import Grid
from kitsview.imaging.radiomics.filters import Filter, separable, spectral

_LEFT_BACK_HEAD = np.array([-1, -1, 1])
_RESPONSES = {
    "mean": separable.mean,
    "log": separable.laplacian_of_gaussian,
    "laws": separable.laws,
    "wavelet": separable.wavelet,
    "gabor": spectral.gabor,
    "simoncelli": spectral.simoncelli,
}


def respond(spec: Filter, array: NDArray[Any], grid: Grid) -> NDArray[np.float64]:
    spec.reach(grid.spacing)  # refuses a kernel that would not fit in memory
    axes = grid.anatomical_axes
    backwards = tuple(np.flatnonzero(grid.steps[(0, 1, 2), axes] * _LEFT_BACK_HEAD < 0).tolist())
    image = np.flip(array.transpose(axes), backwards).astype(np.float64, order="C")
    spacing = tuple(grid.spacing[axis] for axis in axes)
    unknown = ~np.isfinite(image)
    if unknown.any() and not unknown.all():  # or one such voxel would spread over the kernel
        nearest = ndimage.distance_transform_edt(
            unknown, spacing, return_distances=False, return_indices=True
        )
        image = image[tuple(nearest)]
    response = _RESPONSES[spec.kind](spec, image, spacing)
    response[unknown] = np.nan
    return np.flip(response, backwards).transpose(np.argsort(axes))
