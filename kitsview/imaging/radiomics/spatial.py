"""Moran's I and Geary's C: sums over all pairs of voxels, taken exactly in the Fourier domain."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, core_count, no_progress
from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid
from kitsview.imaging.radiomics.preparation import Prepared
from kitsview.imaging.radiomics.tasks import side_by_side

MAX_BOX_VOXELS = 40_000_000

Floats = NDArray[np.float64]


def spatial_features(prepared: Prepared, progress: Progress = no_progress) -> dict[str, float]:
    from scipy import fft

    spread, region = prepared.distribution, prepared.intensity_region
    if not spread.variance:
        return {}
    sides = (region.box[1] - region.box[0])[::-1].tolist()
    if math.prod(sides) > MAX_BOX_VOXELS:
        raise InputError(
            f"The region's box has {math.prod(sides):,} voxels, past the limit of "
            f"{MAX_BOX_VOXELS:,} for Moran's I and Geary's C.",
            "Resample to larger voxels, or leave out the spatial family.",
        )
    # With this much padding, no pair is nearer by way of the far side.
    periods = [2 * fft.next_fast_len(side, real=True) for side in sides]
    weights = _weight_spectrum(prepared.grid, periods)
    inside = region.cropped().T.view(bool)
    scores = (prepared.values - spread.mean) / spread.variance**0.5
    spectra = np.empty((3, periods[2] // 2 + 1, *sides[:2]), complex)
    for spectrum, terms in zip(spectra, (1.0, scores, scores * scores), strict=True):
        box = np.zeros(sides)
        box[inside] = terms
        spectrum[:] = np.moveaxis(fft.rfft(box, periods[2], workers=core_count()), 2, 0)

    def plane_sums(frequency: int) -> Floats:
        planes = fft.fft(fft.fft(spectra[:, frequency], periods[0], axis=1), periods[1], axis=2)
        ones, values, squares = planes.reshape(3, -1).view(float)
        weighted = (planes[:2] * weights(frequency)).reshape(2, -1).view(float)
        pairs = ((weighted[0], ones), (weighted[1], values), (weighted[0], squares))
        mirrored = 0 < frequency < periods[2] // 2
        return np.array([np.einsum("i,i", *pair) for pair in pairs]) * (1 + mirrored)

    tasks = [partial(plane_sums, frequency) for frequency in range(spectra.shape[1])]
    total, products, squares = np.sum(side_by_side(tasks, progress), axis=0)
    return {
        "morph_moran_i": products / total,
        "morph_geary_c": (1 - 1 / region.voxels) * (squares - products) / total,
    }


def _weight_spectrum(grid: Grid, periods: list[int]) -> Callable[[int], Floats]:
    """The spectrum of one over the distance, as a (k, j) plane for each frequency along i."""
    from scipy import fft

    offsets = [np.fft.fftfreq(period, 1 / period) for period in periods]
    if not grid.is_sheared:  # then each axis is a mirror, and one octant says it all
        offsets = [np.arange(period // 2 + 1.0) for period in periods]
    k, j, i = offsets[0][:, None], offsets[1], offsets[2][:, None, None]
    metric = grid.steps.T @ grid.steps
    weights = metric[1, 1] * j * j + 2 * metric[1, 2] * j * k + metric[2, 2] * k * k
    weights = weights + i * (metric[0, 0] * i + 2 * (metric[0, 1] * j + metric[0, 2] * k))
    weights[0, 0, 0] = np.inf
    np.reciprocal(np.sqrt(weights, out=weights), out=weights)
    if grid.is_sheared:
        whole = fft.rfftn(weights, axes=(1, 2, 0), workers=core_count()).real
        return lambda frequency: whole[frequency]
    octant = fft.dctn(weights, type=1, overwrite_x=True, workers=core_count())
    rows, columns = (np.minimum(np.arange(n), n - np.arange(n)) for n in periods[:2])
    return lambda frequency: octant[frequency].take(columns, axis=1).take(rows, axis=0)
