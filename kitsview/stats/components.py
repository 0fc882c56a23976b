"""Principal components of standardised features."""

import math
from dataclasses import dataclass

import numpy as np

_TRACY_WIDOM_95 = 0.9793


@dataclass(frozen=True)
class Components:
    variances: np.ndarray
    """Largest first. Over all components, they add up to the number of features."""
    loadings: np.ndarray
    """Features × components, each of length 1 and with its largest weight positive."""
    noise: float
    """The variance that the first component of independent features stays under, 19 times in 20."""


def principal_components(scores: np.ndarray, count: int) -> Components:
    """At most `count`, and none without variance. `scores` have mean 0 and sample SD 1."""
    from scipy.linalg import eigh

    rows, columns = scores.shape
    is_wide = columns > rows
    products = (scores @ scores.T if is_wide else scores.T @ scores) / (rows - 1)
    size = len(products)
    variances, axes = eigh(products, subset_by_index=(max(size - count, 0), size - 1))
    real = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1]
    loadings = scores.T @ axes[:, real] if is_wide else axes[:, real]
    loadings /= np.linalg.norm(loadings, axis=0)
    # Rounded, so that a tie between two weights falls the same way on every machine.
    loadings *= np.sign(loadings[np.abs(loadings).round(9).argmax(axis=0), np.arange(len(real))])
    return Components(variances[real], loadings, _noise_edge(rows, columns))


def _noise_edge(rows: int, columns: int) -> float:
    """Johnstone's approximation for a covariance matrix, which is cautious for correlations."""
    a, b = math.sqrt(rows - 1), math.sqrt(columns)
    return ((a + b) ** 2 + _TRACY_WIDOM_95 * (a + b) * math.cbrt(1 / a + 1 / b)) / (rows - 1)
