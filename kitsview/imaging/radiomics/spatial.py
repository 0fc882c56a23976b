"""Moran's I and Geary's C: sums over all pairs of voxels, taken exactly in the Fourier domain."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, core_count, no_progress
from kitsview.core.errors import InputError
from kitsview.core.jit import kernel
from kitsview.imaging.grid import Grid
from kitsview.imaging.radiomics.preparation import Prepared
from kitsview.imaging.radiomics.tasks import side_by_side

MAX_BOX_VOXELS = 40_000_000
_CELLS_AT_ONCE = 2**14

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
    spectra = np.zeros((3, periods[2] // 2 + 1, *sides[:2]), complex)
    rows = inside.any(axis=2)
    inside = inside[rows]
    for spectrum, terms in zip(spectra, (1.0, scores, scores * scores), strict=True):
        lines = np.zeros(inside.shape)
        lines[inside] = terms
        spectrum[:, rows] = fft.rfft(lines, periods[2]).T

    def sums_from(first: int) -> Floats:
        some = spectra[:, first : first + at_once]
        planes = np.zeros((*some.shape[:2], *periods[:2]), complex)
        planes[:, :, :, : sides[1]] = fft.fft(some, periods[0], axis=2)
        planes = fft.fft(planes, axis=3, overwrite_x=True)
        sums = np.zeros(3)
        _sum_products(planes, first, spectra.shape[1] - 1, weights, sums)
        return sums

    at_once = max(_CELLS_AT_ONCE // (periods[0] * periods[1]), 1)
    tasks = [partial(sums_from, first) for first in range(0, spectra.shape[1], at_once)]
    total, products, squares = np.sum(side_by_side(tasks, progress), axis=0)
    return {
        "morph_moran_i": products / total,
        "morph_geary_c": (1 - 1 / region.voxels) * (squares - products) / total,
    }


def _weight_spectrum(grid: Grid, periods: list[int]) -> Floats:
    """The spectrum of one over the distance, by frequency along i, k and j."""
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
        return np.ascontiguousarray(fft.rfftn(weights, axes=(1, 2, 0)).real)
    return np.ascontiguousarray(fft.dctn(weights, type=1, overwrite_x=True, workers=core_count()))


@kernel
def _sum_products(
    planes: NDArray[np.complex128], first: int, last: int, weights: Floats, sums: Floats
) -> None:
    """Parseval's sums for the pairs (mask, mask), (score, score) and (mask, squared score)."""
    _, count, height, width = planes.shape
    for n in range(count):
        mirrored = 0 < first + n < last
        for k in range(height):
            row = weights[first + n, k if k < weights.shape[1] else height - k]
            total = products = squares = 0.0
            for j in range(width):
                weight = row[np.uint64(j if j < len(row) else width - j)]
                mask, score, square = planes[0, n, k, j], planes[1, n, k, j], planes[2, n, k, j]
                total += weight * (mask.real * mask.real + mask.imag * mask.imag)
                products += weight * (score.real * score.real + score.imag * score.imag)
                squares += weight * (mask.real * square.real + mask.imag * square.imag)
            sums[0] += total * (1 + mirrored)
            sums[1] += products * (1 + mirrored)
            sums[2] += squares * (1 + mirrored)
