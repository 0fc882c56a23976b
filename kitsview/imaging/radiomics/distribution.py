"""How often each value occurs, and the statistics of that: for intensities and grey levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel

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
    def mean(self) -> float:
        # Counted from the minimum, so that a flat region has no rounding error to vary by.
        return float(self.values[0] + self.average(self.values - self.values[0]))

    @cached_property
    def variance(self) -> float:
        return self.average((self.values - self.mean) ** 2)

    def between(self, low: float, high: float) -> "Distribution":
        kept = slice(self.values.searchsorted(low), self.values.searchsorted(high, "right"))
        return Distribution(self.values[kept], self.counts[kept])

    def percentiles(self, *percents: float) -> list[float]:
        """Linear between neighbouring voxels, like NumPy's."""
        ranks = np.array(percents) * (self.total - 1) / 100
        neighbours = self.cumulative.searchsorted([np.floor(ranks), np.ceil(ranks)], "right")
        below, above = self.values[neighbours]
        return (below + (above - below) * (ranks % 1)).tolist()

    def statistics(self) -> dict[str, float]:
        """By the part of the tag that follows `stat_` or `ih_`."""
        p10, p25, median, p75, p90 = self.percentiles(10, 25, 50, 75, 90)
        deviations = self.values - self.mean
        scores = deviations / (self.variance**0.5 or 1)
        squares = scores * scores
        middle = self.between(p10, p90)
        mean_square = self.average(self.values**2)
        return {
            "mean": self.mean,
            "var": self.variance,
            "skew": self.average(squares * scores),
            "kurt": self.average(squares * squares) - 3 if self.variance else 0.0,
            "median": median,
            "min": self.values[0],
            "p10": p10,
            "p90": p90,
            "max": self.values[-1],
            "iqr": p75 - p25,
            "range": self.values[-1] - self.values[0],
            "mad": self.average(np.abs(deviations)),
            "rmad": middle.average(np.abs(middle.values - middle.mean))
            if len(middle.values)
            else np.nan,
            "medad": self.average(np.abs(self.values - median)),
            "cov": self.variance**0.5 / self.mean if self.mean else np.nan,
            "qcod": (p75 - p25) / (p75 + p25) if p75 + p25 else np.nan,
            "energy": mean_square * self.total,
            "rms": mean_square**0.5,
        }


@kernel
def _tally(sample: NDArray[np.int16], lowest: int, counts: NDArray[np.int64]) -> None:
    for n in range(len(sample)):
        counts[np.uint64(sample[n] - lowest)] += 1
