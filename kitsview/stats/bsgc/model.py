"""Each class's Gaussian Markov random field, and the class probabilities that follow.

A surface is its class's mean, plus a surface of slopes for each covariate, plus a field with
precision τη (D − W + qI), plus noise with precision τε.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.stats.bsgc.quadrature import OFFSETS, Integrand, Posterior

SLOPE_PRECISION = 10.0
"""A standardised covariate is expected to add a tenth of a patient's own variance. With a vague
prior, a value that one class happens to lack would rule that class out."""
_SURE = 20.0


def triangle_adjacency(cells: int) -> np.ndarray:
    """W for the cells of a lower triangle, row by row. Neighbours share a side."""
    rows, columns = (own[:cells] for own in np.tril_indices(math.isqrt(2 * cells) + 1))
    return np.abs(rows - rows[:, None]) + np.abs(columns - columns[:, None]) == 1


@dataclass(frozen=True, eq=False)
class ClassFit:
    """All that a class's training rows say. Surfaces are in the field's eigenbasis."""

    rows: int
    coefficients: np.ndarray
    """The mean surface, and then each covariate's slopes."""
    uncertainty: np.ndarray
    """Their covariance, in units of a patient's own variance."""
    squares: np.ndarray


@dataclass(frozen=True, eq=False)
class Query:
    """New rows × cells, with their standardised covariates, for the classes of one training set."""

    fits: Sequence[ClassFit]
    surfaces: np.ndarray
    covariates: np.ndarray


class Field:
    """The lattice of cells. `q` is fixed, or else learnt for each class."""

    def __init__(self, adjacency: np.ndarray, q: float | None = None) -> None:
        eigenvalues, self.basis = np.linalg.eigh(np.diag(adjacency.sum(axis=1)) - 1.0 * adjacency)
        self._eigenvalues = eigenvalues.clip(0)
        self._offsets = OFFSETS if q is None else (q,)

    def fit(self, surfaces: np.ndarray, covariates: np.ndarray) -> ClassFit:
        """To two or more rows of one class. The mean has a flat prior."""
        design, turned = _design(covariates), surfaces @ self.basis
        ridge = np.r_[0, np.full(covariates.shape[1], SLOPE_PRECISION)]
        uncertainty = np.linalg.inv(design.T @ design + np.diag(ridge))
        coefficients = uncertainty @ (design.T @ turned)
        residuals = turned - design @ coefficients
        squares = np.einsum("ij,ij->j", residuals, residuals) + ridge @ coefficients**2
        return ClassFit(len(design), coefficients, uncertainty, squares)

    def log_densities(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """For each, rows × classes: the posterior predictive density of the surface.

        That is the evidence with the new row over the evidence without it. Classes of one size
        share their nodes, which is what makes leave-one-out cheap.
        """
        sums: defaultdict[int, list[np.ndarray]] = defaultdict(list)
        widenings = []
        for query in queries:
            design, turned = _design(query.covariates), query.surfaces @ self.basis
            for fit in query.fits:
                widening = 1 + ((design @ fit.uncertainty) * design).sum(axis=1, keepdims=True)
                added = (turned - design @ fit.coefficients) ** 2 / widening
                sums[fit.rows - 1].append(fit.squares[None])
                sums[fit.rows].append(fit.squares + added)
                widenings.append(len(self.basis) / 2 * np.log(widening[:, 0]))
        evidence = {}
        for freedom, own in sums.items():
            logs = self._integrand(freedom).log_evidence(np.concatenate(own))
            evidence[freedom] = iter(np.split(logs, np.cumsum([len(each) for each in own])))
        penalties = iter(widenings)
        return [
            np.column_stack(
                [
                    next(evidence[fit.rows]) - next(evidence[fit.rows - 1]) - next(penalties)
                    for fit in query.fits
                ]
            )
            for query in queries
        ]

    def posterior(self, fit: ClassFit) -> Posterior:
        return self._integrand(fit.rows - 1).posterior(fit.squares)

    def mean_surface(self, fit: ClassFit) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's posterior mean and SD, where the covariates are 0."""
        variances = self.basis**2 @ self.posterior(fit).variances * fit.uncertainty[0, 0]
        return self.basis @ fit.coefficients[0], np.sqrt(variances)

    def _integrand(self, freedom: int) -> Integrand:
        return Integrand(self._eigenvalues, self._offsets, freedom)


def probabilities(log_densities: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """By Bayes' rule. Odds beyond e²⁰ grow only slowly, so that rounding to 1 ties no patients."""
    with np.errstate(divide="ignore"):
        joint = log_densities + np.log(priors)
    gaps = joint.max(axis=-1, keepdims=True) - joint
    odds = np.exp(-np.minimum(gaps, _SURE)) / (1 + np.maximum(gaps - _SURE, 0))
    return odds / odds.sum(axis=-1, keepdims=True)


def _design(covariates: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(covariates)), covariates])
