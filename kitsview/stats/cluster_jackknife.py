"""Robust errors from few clusters, where the sandwich is too narrow: each is left out in turn.

One Newton step stands for each refit. That is exact for least squares, where it is known as CR3,
and it stays finite where the other clusters alone are separated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kitsview.stats.fitting import LEAST_INFORMATION

Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From which rows are kept to their score and information, at the estimate from all rows."""

_NOTHING_LEFT = 1e-8
"""As a share of the information."""
_AFFECTED = 1e-6
"""As a share of the variance."""


@dataclass(frozen=True)
class ClusterJackknife:
    influences: np.ndarray
    """Cluster numbers × coefficients. Their products add up to the covariance."""
    axes: np.ndarray
    """Coefficients × directions, each with an information of 1."""
    lost: np.ndarray
    """Likewise, the directions that only one cluster says anything about."""

    @classmethod
    def of(cls, derivatives: Derivatives, clusters: np.ndarray) -> "ClusterJackknife":
        score, information = derivatives(np.ones(len(clusters), bool))
        values, vectors = np.linalg.eigh(information)
        axes = vectors / np.sqrt(np.maximum(np.abs(values), LEAST_INFORMATION))
        influences, numbers = np.zeros((clusters.max() + 1, len(score))), np.unique(clusters)
        if len(numbers) == 1:
            return cls(influences, axes, axes)
        lost = []
        for number in numbers:
            other_score, other_information = derivatives(clusters != number)
            shares, turn = np.linalg.eigh(axes.T @ other_information @ axes)
            directions, known = axes @ turn, np.abs(shares) > _NOTHING_LEFT
            steps = (score - other_score) @ directions[:, known] / np.abs(shares[known])
            influences[number] = directions[:, known] @ steps
            lost.append(directions[:, ~known])
        return cls(influences * math.sqrt(1 - 1 / len(numbers)), axes, np.hstack(lost))

    def covariance(self, slopes: np.ndarray) -> np.ndarray:
        """Of `slopes` @ coefficients. NaN for any that rests on one cluster, and so has none."""
        influences = self.influences @ slopes.T
        lost, whole = (np.square(slopes @ own).sum(axis=1) for own in (self.lost, self.axes))
        influences[:, lost > _AFFECTED * whole] = np.nan
        return influences.T @ influences
