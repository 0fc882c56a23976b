"""How often each value occurs, and the statistics of that: for intensities and grey levels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.core.properties import cached_property

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Distribution:
    values: Floats
    """Ascending."""
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, sample: NDArray[Any]) -> "Distribution":
        if sample.dtype == np.int16 and len(sample):
            lowest = int(sample.min())
            counts = np.zeros(int(sample.max()) - lowest + 1, np.int64)
            _tally(sample, lowest, counts)
            present = counts.nonzero()[0]
            return cls((present + lowest).astype(np.float64), counts[present])
        values, counts = np.unique(sample, return_counts=True)
        return cls(values.astype(np.float64), counts)

    @cached_property
    def cumulative(self) -> NDArray[np.int64]:
        return self.counts.cumsum()

    @cached_property
    def total(self) -> int:
        return int(self.cumulative[-1])

    def average(self, terms: Floats) -> float:
        return float(np.add.reduce(terms * self.counts)) / self.total

    @cached_property
    def _summary(self) -> tuple[float, ...]:
        return _summarise(self.values, self.counts, self.cumulative)

    @property
    def mean(self) -> float:
        return self._summary[0]

    @property
    def variance(self) -> float:
        return self._summary[1]

    def between(self, low: float, high: float) -> "Distribution":
        kept = slice(self.values.searchsorted(low), self.values.searchsorted(high, "right"))
        return Distribution(self.values[kept], self.counts[kept])

    def statistics(self) -> dict[str, float]:
        """By the part of the tag that follows `stat_` or `ih_`."""
        mean, variance, skew, kurtosis, mad, rmad, medad, square, *ranked = self._summary
        (p10, p25, median, p75, p90), (lowest, highest) = ranked, self.values[[0, -1]].tolist()
        return {
            "mean": mean,
            "var": variance,
            "skew": skew,
            "kurt": kurtosis - 3 if variance else 0.0,
            "median": median,
            "min": lowest,
            "p10": p10,
            "p90": p90,
            "max": highest,
            "iqr": p75 - p25,
            "range": highest - lowest,
            "mad": mad,
            "rmad": rmad,
            "medad": medad,
            "cov": variance**0.5 / mean if mean else np.nan,
            "qcod": (p75 - p25) / (p75 + p25) if p75 + p25 else np.nan,
            "energy": square * self.total,
            "rms": square**0.5,
        }


@kernel
def _summarise(
    values: Floats, counts: NDArray[np.int64], cumulative: NDArray[np.int64]
) -> tuple[float, ...]:
    """Mean, variance, the scores' third and fourth moments, the three mean absolute deviations,
    the mean square, and five percentiles."""
    total = cumulative[-1]
    p10, p25, median, p75, p90 = (
        _percentile(values, cumulative, 10.0),
        _percentile(values, cumulative, 25.0),
        _percentile(values, cumulative, 50.0),
        _percentile(values, cumulative, 75.0),
        _percentile(values, cumulative, 90.0),
    )
    # Counted from a value, so that a flat region has no rounding error to vary by.
    mean = middle_mean = in_middle = 0.0
    for n in range(len(values)):
        mean += (values[n] - values[0]) * counts[n]
        if p10 <= values[n] <= p90:
            middle_mean += (values[n] - p10) * counts[n]
            in_middle += counts[n]
    mean, middle_mean = values[0] + mean / total, p10 + middle_mean / in_middle
    variance = mad = rmad = medad = square = third = fourth = 0.0
    for n in range(len(values)):
        variance += (values[n] - mean) ** 2 * counts[n]
        mad += abs(values[n] - mean) * counts[n]
        medad += abs(values[n] - median) * counts[n]
        square += values[n] ** 2 * counts[n]
        if p10 <= values[n] <= p90:
            rmad += abs(values[n] - middle_mean) * counts[n]
    spread = math.sqrt(variance / total) if variance else 1.0
    for n in range(len(values)):
        score = (values[n] - mean) / spread
        third += score * score * score * counts[n]
        fourth += score * score * (score * score) * counts[n]
    return (
        mean, variance / total, third / total, fourth / total,
        mad / total, rmad / in_middle, medad / total, square / total,
        p10, p25, median, p75, p90,
    )  # fmt: skip


@kernel
def _percentile(values: Floats, cumulative: NDArray[np.int64], percent: float) -> float:
    """Linear between neighbouring voxels, like NumPy's."""
    rank, below = percent * (cumulative[-1] - 1) / 100, 0
    while cumulative[below] <= math.floor(rank):
        below += 1
    above = below + (cumulative[below] <= math.ceil(rank))
    return values[below] + (values[above] - values[below]) * (rank % 1)


@kernel
def _tally(sample: NDArray[np.int16], lowest: int, counts: NDArray[np.int64]) -> None:
    for n in range(len(sample)):
        counts[np.uint64(sample[n] - lowest)] += 1
