"""The dependence of two variables, apart from their own distributions."""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.stats.correlation import ranks
from kitsview.stats.distributions import Z_95


def uniform_ranks(values: np.ndarray) -> np.ndarray:
    """Rank / (n + 1), which lies strictly between 0 and 1."""
    return ranks(values[:, None])[:, 0] / (len(values) + 1)


def gaussian_correlation(u: np.ndarray, v: np.ndarray) -> float:
    """Of the normal scores. It stops short of ±1, where the copula has no density."""
    from scipy.special import ndtri

    return float(np.clip(np.corrcoef(ndtri(u), ndtri(v))[0, 1], -0.9999, 0.9999))


def gaussian_density(u: np.ndarray, v: np.ndarray, rho: float) -> np.ndarray:
    from scipy.special import ndtri

    a, b, rest = ndtri(u), ndtri(v), 1 - rho**2
    return np.exp((2 * rho * a * b - rho**2 * (a * a + b * b)) / (2 * rest)) / math.sqrt(rest)


def gaussian_tail(share: float, rho: float) -> float:
    """P(V ≤ share | U ≤ share) under a Gaussian copula, whose two tails are alike."""
    from scipy.special import ndtri, owens_t

    return float(1 - 2 * owens_t(ndtri(share), math.sqrt((1 - rho) / (1 + rho))) / share)


@dataclass(frozen=True)
class Tail:
    patients: int
    """In the tail of the first variable."""
    both: int
    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan


def lower_tail(u: np.ndarray, v: np.ndarray, share: float) -> Tail:
    """How many of the lowest `share` of u are so in v too, with Wilson's 95% interval."""
    low_u, low_v = u <= share + 1e-12, v <= share + 1e-12
    count, both = int(low_u.sum()), int((low_u & low_v).sum())
    if not count or not low_v.any():  # ties can fill a whole tail
        return Tail(count, both)
    middle = (both + Z_95**2 / 2) / (count + Z_95**2)
    reach = Z_95 * math.sqrt(both * (1 - both / count) + Z_95**2 / 4) / (count + Z_95**2)
    return Tail(count, both, both / count, max(middle - reach, 0), min(middle + reach, 1))
