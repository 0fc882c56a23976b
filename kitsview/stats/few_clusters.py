"""Wald's intervals and tests from robust errors, which few clusters estimate only roughly."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from kitsview.stats.distributions import Z_95, ChiSquareTest, normal_p

FEW = 100
"""From here on the sandwich and the normal distribution are used, as in R."""


def are_few(clusters: Iterable[int]) -> bool:
    return len(set(clusters)) < FEW


@dataclass(frozen=True)
class _HotellingTest(ChiSquareTest):
    clusters: int

    @property
    def p(self) -> float:
        if (left := self.clusters - self.df) < 1 or self.df < 1:
            return math.nan
        from scipy.special import fdtrc

        return float(fdtrc(self.df, left, self.statistic * left / self.df / (self.clusters - 1)))


@dataclass(frozen=True)
class Reference:
    """The distribution that an estimate over its error follows: Student's t, or the normal."""

    clusters: int | None = None
    """How many, if they are few."""

    @classmethod
    def of(cls, clusters: Iterable[int] | None) -> "Reference":
        count = FEW if clusters is None else len(set(clusters))
        return cls(count if count < FEW else None)

    @property
    def multiplier(self) -> float:
        """Standard errors to each side of a 95% interval."""
        if not self.clusters:
            return Z_95
        if self.clusters == 1:
            return math.nan
        from scipy.special import stdtrit

        return float(stdtrit(self.clusters - 1, 0.975))

    def p(self, z: float) -> float:
        return self.test(ChiSquareTest(z * z, 1)).p if self.clusters else normal_p(z)

    def test(self, wald: ChiSquareTest) -> ChiSquareTest:
        return _HotellingTest(wald.statistic, wald.df, self.clusters) if self.clusters else wald


NORMAL = Reference()
