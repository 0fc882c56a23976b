"""A feature computed in a small window around each voxel of a region."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kitsview.core.columns import Column
from kitsview.core.context import Progress, no_progress
from kitsview.imaging.radiomics.settings import Settings
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

MAPS = {
    "entropy": Column("Local entropy", "bits"),
    "uniformity": Column("Local uniformity"),
    "contrast": Column("Local contrast", "levels²"),
    "sd": Column("Local SD", "HU"),
    "mean": Column("Local mean", "HU"),
}

Floats = NDArray[np.float64]
WindowSum = Callable[[NDArray], Floats]


def texture_map(
    image: Volume,
    region: Region,
    settings: Settings,
    name: str,
    radius_mm: float,
    progress: Progress = no_progress,
) -> Volume:
    """On the region's box of the scan's own grid, and NaN outside the region.

    A window holds only the region's voxels. It reaches at least one voxel within the slice, and
    across slices only as far as the radius. The settings give the range and the bins.
    """
    from scipy import ndimage

    from kitsview.imaging.radiomics.preparation import prepare

    native = replace(settings, families=("histogram",), resample_mm=None, filter=None)
    prepared = prepare(image, region, native)
    reach = np.rint(radius_mm / np.array(image.spacing) - 1e-3).astype(int)
    reach = np.maximum(reach, np.arange(3) != image.grid.anatomical_axes[2])
    inside, widths = prepared.intensity_mask, 2 * reach + 1

    def window_sum(array: NDArray) -> Floats:
        """At each voxel of the region, in the order of its runs."""
        means = ndimage.uniform_filter(array.T, widths[::-1], np.float64, mode="constant")
        return means[inside.T] * widths.prod()

    values = np.full(inside.shape, np.nan, np.float32, order="F")
    if len(prepared.values):
        counts = window_sum(inside).round()
        if name in ("mean", "sd"):
            found = _moments(np.where(inside, prepared.intensities, 0), window_sum, counts)[name]  # type: ignore[arg-type]
        elif name == "contrast":
            found = _contrast(prepared.levels, reach, window_sum)
        else:
            found = _of_histogram(name, prepared.levels, window_sum, counts, progress)
        values.T[inside.T] = found
    return Volume(values, prepared.grid.affine)


def colour_limits(values: NDArray) -> tuple[float, float]:
    """From the 1st to the 99th percentile, so that a few voxels cannot take the whole scale."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, (1, 99)).tolist() if len(known) else (0.0, 0.0)
    return low, high if high - low > 1e-6 else low + 1


def _moments(array: NDArray, window_sum: WindowSum, counts: Floats) -> dict[str, Floats]:
    mean = window_sum(array) / counts
    variance = window_sum(np.square(array, dtype=np.float64)) / counts - mean**2
    return {"mean": mean, "sd": np.sqrt(variance.clip(0))}


def _of_histogram(
    name: str, levels: NDArray, window_sum: WindowSum, counts: Floats, progress: Progress
) -> Floats:
    total = np.zeros(len(counts))
    present = np.unique(levels[levels > 0])
    for done, level in enumerate(present):
        progress(done / len(present))
        share = window_sum(levels == level).round() / counts
        total += share**2 if name == "uniformity" else -share * np.log2(np.where(share, share, 1))
    return total


def _contrast(levels: NDArray, reach: NDArray[np.int64], window_sum: WindowSum) -> Floats:
    """The mean squared step in grey level from the window's voxels to their face neighbours."""
    steps, pairs = np.zeros(levels.shape, order="F"), np.zeros(levels.shape, np.uint8, order="F")
    for axis in np.flatnonzero(reach):
        own, own_steps, own_pairs = (np.moveaxis(a, axis, 0) for a in (levels, steps, pairs))
        paired = (own[1:] > 0) & (own[:-1] > 0)
        squares = (own[1:].astype(np.int32) - own[:-1]) ** 2 * paired
        for side in (slice(1, None), slice(-1)):
            own_steps[side] += squares
            own_pairs[side] += paired
    count = window_sum(pairs).round()
    return window_sum(steps).round() / np.where(count, count, np.nan)
