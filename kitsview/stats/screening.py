"""Each feature against an outcome on its own, with control of the false discovery rate."""

from dataclasses import dataclass

import numpy as np

from kitsview.stats.correlation import ranks


@dataclass(frozen=True)
class Screening:
    effect: np.ndarray
    """The AUC for a binary outcome, else Spearman's rho."""
    rho: np.ndarray
    p: np.ndarray
    q: np.ndarray
    """Benjamini and Hochberg's adjusted p."""


def screen(x: np.ndarray, y: np.ndarray, binary: bool) -> Screening:
    """Rank tests, on the rows where each feature is not NaN.

    Two values against two get Fisher's exact test (twice its smaller tail), since a rare
    feature would otherwise look significant on the strength of one patient.
    """
    from scipy import special, stats

    known = ~np.isnan(x)
    count = known.sum(axis=0)
    outcome = ranks(y[:, None]) if known.all() else ranks(np.where(known, y[:, None], np.nan))
    across, up = (np.where(known, own - (count + 1) / 2, 0) for own in (ranks(x), outcome))
    spread = np.sqrt((across**2).sum(axis=0) * (up**2).sum(axis=0))
    rho = np.clip((across * up).sum(axis=0) / np.where(spread > 0, spread, np.inf), -1, 1)
    p = special.betainc(np.maximum(count / 2 - 1, 0.5), 0.5, 1 - rho**2)
    effect = rho
    if binary:
        positives = y @ known
        effect = 0.5 + y @ across / np.maximum(positives * (count - positives), 1)
        high = x == np.nanmax(x, axis=0)
        two = (high | (x == np.nanmin(x, axis=0)) | ~known).all(axis=0)
        margins = count[two], positives[two], high[:, two].sum(axis=0)
        both = y @ high[:, two]
        tails = stats.hypergeom.cdf(both, *margins), stats.hypergeom.sf(both - 1, *margins)
        p[two] = np.minimum(1, 2 * np.minimum(*tails))
    return Screening(effect, rho, p, stats.false_discovery_control(p))
