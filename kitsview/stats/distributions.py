"""Tail probabilities with a closed form, which spares a quick analysis the import of SciPy."""

import math
from dataclasses import dataclass

Z_95 = 1.959963984540054
"""Standard errors to each side of a 95% interval."""


@dataclass(frozen=True)
class ChiSquareTest:
    """The statistic is NaN where the data cannot support the test."""

    statistic: float
    df: int

    @property
    def p(self) -> float:
        if math.isnan(self.statistic) or self.df < 1:
            return math.nan
        half = self.statistic / 2
        if half <= 0:
            return 1.0
        # Each two degrees of freedom add one term to the upper incomplete gamma function.
        powers = [df / 2 for df in range(self.df % 2, self.df, 2)]
        terms = sum(math.exp(a * math.log(half) - half - math.lgamma(a + 1)) for a in powers)
        return min(1.0, terms + (math.erfc(math.sqrt(half)) if self.df % 2 else 0.0))

    def fields(self) -> dict[str, float]:
        return {"statistic": self.statistic, "df": self.df, "p": self.p}


def normal_p(z: float) -> float:
    """Two-sided."""
    return math.erfc(abs(z) / math.sqrt(2))
