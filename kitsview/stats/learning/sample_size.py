"""How many patients it takes to develop a model, by the criteria of Riley and others (2019)."""

import math
from bisect import bisect_left
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

SHRINKAGE = 0.9
OPTIMISM = 0.05
"""Of R², or for classes and survival of Nagelkerke's."""
SHARE_MARGIN = 0.05
RELATIVE_MARGIN = 0.1
_FOR_THE_SD = 234
"""Residual degrees of freedom that pin an SD down to `RELATIVE_MARGIN`."""
_Z = 1.96
_MOST = 10**9


def most_r_squared(share: float) -> float:
    """Cox and Snell's, of a perfect model."""
    return 1 - (share**share * (1 - share) ** (1 - share)) ** 2


def r_squared_of_auc(auc: float, share: float) -> float:
    """Cox and Snell's, if the score is normal with the same SD in both classes."""
    apart = math.sqrt(2) * NormalDist().inv_cdf(auc)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    log_odds, evidence = math.log(share / (1 - share)), apart * (nodes + apart / 2)
    losses = share * np.logaddexp(0, -log_odds - evidence)
    losses += (1 - share) * np.logaddexp(0, log_odds - evidence)
    return 1 - (1 - most_r_squared(share)) * math.exp(2 * losses @ weights / weights.sum())


def for_classes(terms: int, share: float, r_squared: float) -> dict[str, int]:
    """`r_squared` is Cox and Snell's."""
    overall = math.ceil((_Z / SHARE_MARGIN) ** 2 * share * (1 - share))
    return {**_against_overfitting(terms, r_squared, most_r_squared(share)), "share": overall}


def r_squared_of_concordance(concordance: float, share: float) -> float:
    """Cox and Snell's, where that share have an event, by way of Royston's D (Jinks, 2015)."""
    royston = 5.5 * (concordance - 0.5) + 10.26 * (concordance - 0.5) ** 3
    return float(1 - (1 + royston**2 * math.pi / 8) ** -share)


def for_survival(terms: int, share: float, r_squared: float) -> dict[str, int]:
    """`share` of the patients have an event during follow-up."""
    return _against_overfitting(terms, r_squared, 1 - math.exp(2 * share * (math.log(share) - 1)))


def _against_overfitting(terms: int, r_squared: float, most: float) -> dict[str, int]:
    def patients(shrinkage: float) -> int:
        return math.ceil(terms / ((shrinkage - 1) * math.log1p(-r_squared / shrinkage)))

    return {
        "shrinkage": patients(SHRINKAGE),
        "optimism": patients(r_squared / (r_squared + OPTIMISM * most)),
    }


def for_numbers(terms: int, r_squared: float, mean: float, sd: float) -> dict[str, int]:
    """The mean has a criterion only if it stands clear of 0, as a relative margin needs."""

    def shrinkage(rows: int) -> float:
        apparent = (r_squared * (rows - terms - 1) + terms) / (rows - 1)
        return 1 + (terms - 2) / (rows * math.log1p(-apparent))

    needed = {
        "shrinkage": _fewest(lambda rows: shrinkage(rows) >= SHRINKAGE, terms + 2),
        "optimism": math.ceil(1 + terms * (1 - r_squared) / OPTIMISM - 1e-9),
        "sd": _FOR_THE_SD + terms,
    }
    if abs(mean) > sd / 2:
        needed["mean"] = math.ceil((_Z * sd / (RELATIVE_MARGIN * mean)) ** 2 * (1 - r_squared))
    return needed


def for_auc(auc: float, share: float, width: float) -> int:
    """The size of a test set whose 95% interval has that width, by Newcombe's variance."""

    def variance(rows: int) -> float:
        pairs = 1 + (rows / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return auc * (1 - auc) * pairs / (rows**2 * share * (1 - share))

    return _fewest(lambda rows: 2 * _Z * math.sqrt(variance(rows)) <= width, 2)


def _fewest(is_enough: Callable[[int], bool], start: int) -> int:
    return start + bisect_left(range(start, _MOST), True, key=is_enough)
