"""Readers who share cases: their mean score, and their agreement.

Arrays are readers × cases, with NaN where a reader did not see a case.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kitsview.stats.distributions import Z_95
from kitsview.stats.method_agreement import Estimate

_UNSEEN = 3.0
"""An event that n cases never show may still have a chance of 3 / n."""


@dataclass(frozen=True)
class ByReader:
    """A statistic of each reader, and its value without each case in turn."""

    values: np.ndarray
    without: np.ndarray

    @classmethod
    def of(cls, statistic: Callable[..., np.ndarray], *parts: np.ndarray) -> "ByReader":
        """`statistic` takes each part's sum over the cases."""
        stacked = np.nan_to_num(parts)
        stacked = stacked[:, :, stacked.any(axis=(0, 1))]
        totals = stacked.sum(axis=-1, keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(statistic(*totals)[:, 0], statistic(*(totals - stacked)))

    def __sub__(self, other: "ByReader") -> "ByReader":
        return ByReader(self.values - other.values, self.without - other.without)

    def spread(self) -> tuple[float, float, float]:
        """The readers' mean, its variance and its degrees of freedom.

        This is Obuchowski and Rockette's model with Hillis's degrees of freedom, in which readers
        and cases are both samples. A few readers can agree by luck, so the variance is never
        less than that due to the cases alone, which is all that one reader gives.
        """
        known = np.isfinite(self.values)
        values, (readers, cases) = self.values[known], self.without[known].shape
        if not readers or cases < 2:
            return float(values.mean()) if readers else math.nan, math.nan, math.nan
        without = np.where(np.isfinite(self.without), self.without, self.values[:, None])[known]
        errors = without - without.mean(axis=1, keepdims=True)
        covariance = errors @ errors.T * (cases - 1) / cases
        fixed = covariance.mean(), cases - 1.0
        if readers == 1:
            return float(values[0]), *fixed
        shared = (covariance.sum() - covariance.trace()) / (readers * (readers - 1))
        between = values.var(ddof=1) / readers
        variance = between + max(shared, 0)
        df = (readers - 1) * (variance / between) ** 2 if between > 1e-18 else math.inf
        return float(values.mean()), max(variance, fixed[0]), min(df, fixed[1])

    def interval(self, limit: float = 1.0) -> Estimate:
        """With a test of 0. It stays within ±`limit`."""
        from scipy.special import stdtr, stdtrit

        mean, variance, df = self.spread()
        if math.isnan(variance):
            return Estimate(mean)
        error = math.sqrt(variance) if variance > 1e-18 else _UNSEEN / Z_95 / self.without.shape[1]
        reach, p = stdtrit(df, 0.975) * error, 2 * stdtr(df, -abs(mean) / error)
        return Estimate(mean, max(mean - reach, -limit), min(mean + reach, limit), p)

    def share(self) -> Estimate:
        """Wilson's interval, for as many independent trials as would give the variance."""
        from scipy.special import stdtrit

        mean, variance, df = self.spread()
        if math.isnan(variance):
            return Estimate(mean)
        trials = mean * (1 - mean) / variance if variance > 1e-18 else self.without.shape[1]
        pull = stdtrit(df, 0.975) ** 2 / trials
        reach = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4)
        return Estimate(mean, *((mean + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1)))


def mean_of(values: np.ndarray) -> ByReader:
    return ByReader.of(np.divide, values, np.isfinite(values))


def cohen(first: np.ndarray, second: np.ndarray) -> ByReader:
    """Each reader's kappa, for calls of 0 and 1."""

    def kappa(count: np.ndarray, a: np.ndarray, b: np.ndarray, both: np.ndarray) -> np.ndarray:
        return 2 * (both - a * b / count) / (a + b - 2 * a * b / count)

    seen = np.isfinite(first + second)
    return ByReader.of(kappa, seen, first * seen, second * seen, first * second)


def fleiss(calls: np.ndarray) -> ByReader:
    """Among the readers, as one row. Cases count alike, however many beyond one read them."""

    def kappa(count: np.ndarray, positive: np.ndarray, split: np.ndarray) -> np.ndarray:
        return 1 - split / (positive * (1 - positive / count))

    readers, yes = np.isfinite(calls).sum(axis=0)[None], np.nansum(calls, axis=0)[None]
    readers = np.where(readers > 1, readers, np.nan)
    split = yes * (readers - yes) / (readers * (readers - 1))
    return ByReader.of(kappa, np.isfinite(readers), yes / readers, split)
