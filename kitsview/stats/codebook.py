"""k-means of intensities, solved on their histogram, and the errors of rounding to the centres."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel

_BINS = 2**15
_MANY = 2**20
"""From here on, sorting the voxels is what would take the time."""


@dataclass(frozen=True, eq=False)
class Histogram:
    values: np.ndarray
    """Rising. Each is one intensity, or the mean of a narrow bin."""
    counts: np.ndarray

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Histogram":
        """Of the finite values. A bin spans at most 1/32,768 of their range. It holds a single
        value for 16-bit integers, and for up to 32,768 voxels of any type."""
        flat = array.ravel("K")
        if flat.dtype.kind in "iub" and flat.itemsize <= 2:
            dtype = np.int16 if flat.dtype.kind == "i" else np.uint16
            counts = _count(flat.astype(dtype, copy=False).view(np.uint16))
            values = np.flatnonzero(counts).astype(np.uint16).view(dtype)
            values.sort()
            return cls(values.astype(float), counts[values.view(np.uint16)])
        if len(flat) > _MANY and flat.dtype in (np.float32, np.float64) and (bulk := _bulk(flat)):
            counts, sums, outside = _bin(flat, *bulk)
            tails, filled = cls._sorted(outside), counts > 0
            values = np.r_[sums[filled] / counts[filled], tails.values]
            order = np.argsort(values)
            return cls(values[order], np.r_[counts[filled], tails.counts][order])
        return cls._sorted(flat)

    @classmethod
    def _sorted(cls, flat: NDArray[Any]) -> "Histogram":
        ordered = np.sort(flat)
        if ordered.dtype.kind == "f":
            infinite = np.array([-np.inf, np.inf], ordered.dtype)
            last = ordered.searchsorted(infinite[1])
            ordered = ordered[ordered.searchsorted(infinite[0], "right") : last]
        if not len(ordered):
            return cls(np.empty(0), np.empty(0, int))
        # Even steps resolve the thin tails, and quantiles resolve the bulk despite any outlier.
        even = np.linspace(float(ordered[0]), float(ordered[-1]), _BINS).astype(ordered.dtype)
        ends = np.union1d(even, ordered[:: -(-len(ordered) // _BINS)])
        starts = np.union1d(ordered.searchsorted(ends), ordered.searchsorted(ends, "right"))
        starts = starts[starts < len(ordered)]
        counts = np.diff(starts, append=len(ordered))
        lowest, highest = ordered[starts], ordered[starts + counts - 1]
        means = np.add.reduceat(ordered, starts, dtype=float) / counts
        return cls(means.clip(lowest, highest), counts)

    @property
    def total(self) -> int:
        return int(self.counts.sum())


def _bulk(flat: NDArray[Any]) -> tuple[float, float] | None:
    """A span of nearly all values, unless padding stretches it too far for even bins."""
    sample = flat[np.random.default_rng(0).integers(len(flat), size=_BINS)]
    distinct = np.unique(sample[np.isfinite(sample)]).astype(float)
    if len(distinct) < 2:
        return None
    spare = len(distinct) // 2000
    low, high = distinct[spare], distinct[-1 - spare]
    middle_half = distinct[3 * len(distinct) // 4] - distinct[len(distinct) // 4]
    return (low, high) if high - low < 30 * middle_half < np.inf else None


@kernel
def _bin(flat: np.ndarray, low: float, high: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts and sums in even bins, and the finite values outside them."""
    bins, outside, found = np.zeros((_BINS + 1, 2)), np.empty_like(flat), 0
    scale = _BINS / (high - low)
    for value in flat:
        if low <= value <= high:
            place = np.uint32((value - low) * scale)
            bins[place, 0] += 1
            bins[place, 1] += value
        elif np.isfinite(value):
            outside[found] = value
            found += 1
    return bins[:, 0].astype(np.int64), bins[:, 1], outside[:found]


@kernel
def _count(codes: np.ndarray) -> np.ndarray:
    counts = np.zeros(2**16, np.int64)
    for code in codes:
        counts[code] += 1
    return counts


def fit_centres(histogram: Histogram, count: int) -> np.ndarray:
    """The rising centres with the least sum of squares. There must be so many values."""
    values, weights = histogram.values, histogram.counts.astype(float)
    # The sums run outwards from the median, so that an outlier spoils only those that hold it.
    middle = int(np.searchsorted(weights.cumsum(), weights.sum() / 2))
    powers = weights * (values - values[middle]) ** np.arange(3)[:, None]
    below = -powers[:, :middle][:, ::-1].cumsum(axis=1)[:, ::-1]
    sums = np.hstack([below, np.zeros((3, 1)), powers[:, middle:].cumsum(axis=1)])
    starts = _best_starts(np.ascontiguousarray(sums.T), count)
    means = np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)
    return means.clip(values[starts], values[np.r_[starts[1:], 0] - 1])


@kernel
def _best_starts(sums: np.ndarray, count: int) -> np.ndarray:
    """Where each cluster begins, by dynamic programming. The best start of the last cluster never
    falls as its end rises, so each layer is solved by halving."""
    size = len(sums) - 1
    earlier, starts = np.full(size + 1, np.inf), np.zeros((count, size + 1), np.int32)
    earlier[0] = 0.0
    for layer in range(count):
        best = np.full(size + 1, np.inf)
        waiting = [(layer + 1, size, layer, size - 1 if layer else 0)]
        while waiting:
            low, high, first, last = waiting.pop()
            end, chosen = (low + high) // 2, first
            for start in range(first, min(last, end - 1) + 1):
                cost = earlier[start]
                if end - start > 1:
                    total = sums[end, 1] - sums[start, 1]
                    weight = sums[end, 0] - sums[start, 0]
                    cost += sums[end, 2] - sums[start, 2] - total * total / weight
                if cost < best[end]:
                    best[end], chosen = cost, start
            starts[layer, end] = chosen
            if low < end:
                waiting.append((low, end - 1, first, chosen))
            if end < high:
                waiting.append((end + 1, high, chosen, last))
        earlier = best
    found, end = np.empty(count, np.int64), size
    for layer in range(count - 1, -1, -1):
        end = found[layer] = starts[layer, end]
    return found


def nearest(values: NDArray[Any], centres: np.ndarray) -> np.ndarray:
    """The place of each value's centre. One that lies halfway takes the lower."""
    return np.searchsorted((centres[:-1] + centres[1:]) / 2, values)


class Residuals:
    """How far an image's values lie from their nearest centres."""

    def __init__(self, histogram: Histogram, centres: np.ndarray) -> None:
        values, counts = histogram.values, histogram.counts
        places = nearest(values, centres)
        sizes = np.abs(values - centres[places])
        order = np.argsort(sizes)
        self.sizes, self.counts, self.total = sizes[order], counts[order], histogram.total
        self.shares = np.bincount(places, counts, len(centres)) / self.total
        self.beyond = float(
            counts[(values < centres[0]) | (values > centres[-1])].sum() / self.total
        )
        self.mae = float(self.sizes @ self.counts / self.total)
        self.wcss = float(self.sizes**2 @ self.counts)
        self.mse = self.wcss / self.total
        self.rmse = self.mse**0.5

    def quantile(self, share: float) -> float:
        """Of the absolute residuals, between order statistics, as NumPy and R take it."""
        place = share * (self.total - 1)
        ranks = np.floor(place), np.ceil(place)
        low, high = self.sizes[np.searchsorted(self.counts.cumsum(), ranks, "right")]
        return float(low + (place - ranks[0]) * (high - low))
