"""Counts and means under pure ε-differential privacy, for adding or removing one row.

OpenDP derives each sensitivity and draws the noise from the operating system, so no seed exists.
All arithmetic is in whole numbers: the low bits of a noisy float can give the true value away.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

STEPS = 2**20
"""From the middle of a mean's bounds to either end."""


@dataclass(frozen=True)
class Query:
    """Its groups share no row, so together they cost what one does."""

    epsilon: float
    bounds: tuple[float, float] | None = None
    """Of the values to average. With none, rows are only counted."""

    @property
    def share(self) -> float:
        """Of ε, for the counts; and as much again for the sums."""
        return self.epsilon / (2 if self.bounds else 1)

    def draw(self, groups: Sequence[np.ndarray]) -> list[list[int]]:
        """Each group's noisy count and, with bounds, its noisy sum of steps. This spends ε."""
        measurements = _measurements(self.share)[: 2 if self.bounds else 1]
        steps = [self._steps(values).tolist() for values in groups]
        return [[measure(own) for measure in measurements] for own in steps]

    def counts(self, drawn: ArrayLike) -> np.ndarray:
        """Rows of estimate, lower and upper. The bounds allow for the noise alone."""
        reach = noise_reach(self.share)
        return np.maximum(np.asarray(drawn)[:, :1] + [0, -reach, reach], 0)

    def means(self, drawn: ArrayLike) -> np.ndarray:
        """Likewise, with the count and the sum each within its 97.5% bounds.

        A group whose count may be all noise gets no estimate.
        """
        assert self.bounds
        count, total = np.asarray(drawn, float).T[:, :, None]
        few, much = (noise_reach(self.share / unit, 0.025) for unit in (1, STEPS))
        corners = (total + much * np.array([-1, -1, 1, 1])) / np.maximum(
            count + few * np.array([-1, 1, -1, 1]), 1
        )
        estimate = total / np.where(count > few, count, np.nan)
        steps = np.column_stack([estimate, corners.min(axis=1), corners.max(axis=1)])
        return np.interp(steps, [-STEPS, STEPS], self.bounds)

    def mean_error(self, rows: float) -> float:
        """About the 95% reach of the noise in a mean of so many rows, midway between the bounds."""
        assert self.bounds
        half = (self.bounds[1] - self.bounds[0]) / 2
        return min(half, half * math.log(20) / (self.share * max(rows, 1)))

    def _steps(self, values: np.ndarray) -> np.ndarray:
        if self.bounds is None:
            return np.zeros(len(values), np.int64)
        return np.rint(np.interp(values, self.bounds, [-STEPS, STEPS])).astype(np.int64)


def noise_reach(epsilon: float, miss: float = 0.05) -> int:
    """The least whole number that discrete Laplace noise of scale 1/ε exceeds so seldom."""
    return max(0, math.ceil(math.log(2 / (miss * (1 + math.exp(-epsilon)))) / epsilon - 1))


def _measurements(epsilon: float) -> list[Any]:
    from opendp import domains, measurements, metrics, mod, transformations

    mod.enable_features("contrib")
    steps = domains.vector_domain(domains.atom_domain(bounds=(-STEPS, STEPS), T="i64"))
    space, chains = (steps, metrics.symmetric_distance()), []
    for total in (transformations.make_count(*space, TO="i64"), transformations.make_sum(*space)):
        # A hair more noise, as OpenDP rounds the cost upwards.
        chain = total >> measurements.then_laplace(total.map(1) / epsilon * (1 + 1e-12))
        if not chain.check(1, epsilon):
            raise RuntimeError("OpenDP does not confirm the privacy of this release.")
        chains.append(chain)
    return chains
