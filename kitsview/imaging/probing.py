"""Image values along a line, within a circle and over a whole volume, as the viewer reads them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.volume import Volume

Floats = NDArray[np.float64]

_SAMPLES_PER_AXIS = 64
_MOST_PROFILE_POINTS = 4000


@dataclass(frozen=True)
class DiscSummary:
    voxels: int
    mean: float
    deviation: float
    lowest: float
    highest: float


def disc_summary(image: Volume, centre: Floats, radius_mm: float, axis: int) -> DiscSummary | None:
    """Over the voxels of one slice whose centres lie in the circle. `centre` is an index."""
    grid = image.grid
    reach = radius_mm * np.linalg.norm(np.linalg.inv(grid.steps), axis=1)
    reach[axis] = 0
    low = np.ceil(centre - reach).clip(0, grid.shape).astype(int)
    high = (np.floor(centre + reach) + 1).clip(low, grid.shape).astype(int)
    offsets = np.moveaxis(np.indices(tuple(high - low)), 0, -1) + (low - centre)
    inside = ((offsets @ grid.steps.T) ** 2).sum(axis=-1) <= radius_mm**2
    values = _finite(image.array[tuple(map(slice, low, high))][inside])
    if not len(values):
        return None
    return DiscSummary(len(values), values.mean(), values.std(), values.min(), values.max())


def line_profile(image: Volume, start: Floats, end: Floats) -> tuple[Floats, Floats]:
    """Millimetres from `start`, an index, and the stored value there; NaN outside the image."""
    count = int(min(4 * np.abs(end - start).max(), _MOST_PROFILE_POINTS)) + 2
    indices = np.rint(np.linspace(start, end, count)).astype(int)
    inside = ((indices >= 0) & (indices < image.grid.shape)).all(axis=1)
    values = np.full(count, np.nan)
    values[inside] = image.array[tuple(indices[inside].T)]
    return np.linspace(0, np.linalg.norm(image.grid.steps @ (end - start)), count), values


def sample_of(image: Volume) -> Floats:
    """Finite values from all over the volume, few enough to summarise at once."""
    strides = (slice(None, None, n // _SAMPLES_PER_AXIS + 1) for n in image.array.shape)
    return _finite(image.array[tuple(strides)])


def may_be_ct(values: NDArray[Any]) -> bool:
    """Air and fat make a CT negative somewhere, unless it is a small, dim crop."""
    return not values.size or bool(values.min() < -20 or 20 < values.max() <= 500)


def window_of(values: Floats) -> tuple[float, float]:
    """The width and level that show all but the extreme values."""
    low, high = np.percentile(values, (0.5, 99.5)).tolist() if len(values) else (0.0, 0.0)
    if low == high and len(values):
        low, high = float(values.min()), float(values.max())
    return high - low or 1.0, (low + high) / 2


def _finite(values: NDArray[Any]) -> Floats:
    return values[np.isfinite(values)].astype(float)
