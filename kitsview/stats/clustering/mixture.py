"""Gaussian mixtures by expectation and maximisation, all components in one array."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kitsview.stats.clustering.geometry import Floats, Labels, membership

Shape = Literal["spherical", "diagonal", "shared", "full"]
SHAPES: tuple[Shape, ...] = ("spherical", "diagonal", "shared", "full")
"""mclust's VII, VVI, EEE and VVV."""

_MOST_STEPS = 500
_RIDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Mixture:
    shape: Shape
    probabilities: Floats
    """Components by rows."""
    log_likelihood: float
    bic: float
    """Lower is better. Infinite where a component has too few rows for its covariance."""

    @property
    def labels(self) -> Labels:
        return self.probabilities.argmax(axis=0)


def fit_mixture(values: Floats, start: Labels, shape: Shape, tolerance: float = 1e-4) -> Mixture:
    """From a partition, until the log-likelihood per row gains less than `tolerance`."""
    (rows, width), k = values.shape, int(start.max()) + 1
    columns, identity = np.ascontiguousarray(values.T), np.eye(width)
    ridge = _RIDGE * np.diag(values.var(axis=0) + 1e-12)
    weights, likelihood = membership(start, k), -np.inf
    for _ in range(_MOST_STEPS):
        sizes = weights.sum(axis=1) + 1e-12
        offsets = columns - (weights @ values / sizes[:, None])[:, :, None]
        spread = (offsets * weights[:, None]) @ offsets.mT / sizes[:, None, None]
        if shape == "shared":
            spread = np.average(spread, axis=0, weights=sizes, keepdims=True)
        elif shape == "diagonal":
            spread = spread * identity
        elif shape == "spherical":
            spread = np.trace(spread, axis1=1, axis2=2)[:, None, None] / width * identity
        roots = np.linalg.cholesky(spread + ridge)
        whitened = np.linalg.inv(roots) @ offsets
        heights = np.log(sizes / rows) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        logs = heights[:, None] - np.einsum("kjn,kjn->kn", whitened, whitened) / 2
        top = logs.max(axis=0)
        weights = np.exp(logs - top)
        density = weights.sum(axis=0)
        weights /= density
        before = likelihood
        likelihood = float((top + np.log(density)).sum() - rows * width / 2 * np.log(2 * np.pi))
        if likelihood - before < tolerance * rows:
            break
    triangle = width * (width + 1) // 2
    free = {"spherical": k, "diagonal": k * width, "shared": triangle, "full": k * triangle}[shape]
    bic = (free + k * width + k - 1) * np.log(rows) - 2 * likelihood
    needed = {"shared": 0.5, "full": width + 1}.get(shape, 2)
    return Mixture(shape, weights, likelihood, float(bic) if sizes.min() > needed else np.inf)


def best_mixture(values: Floats, starts: list[Labels]) -> Mixture:
    fits = [fit_mixture(values, start, shape) for start in starts for shape in SHAPES]
    return min(fits, key=lambda fit: fit.bic)
