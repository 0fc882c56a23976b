"""Logistic regression by maximum likelihood, or by Firth's penalised likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.core.properties import cached_property
from kitsview.stats.cluster_jackknife import ClusterJackknife
from kitsview.stats.distributions import Z_95, ChiSquareTest
from kitsview.stats.few_clusters import Reference, are_few
from kitsview.stats.fitting import Fit, Scaled, clustered, invert, maximise, wald_test
from kitsview.stats.log_odds import expit

_MOST_ROOT_STEPS = 50


@dataclass(frozen=True)
class LogisticFit(Fit):
    separating: np.ndarray
    """For the intercept and each column: the plain likelihood has no maximum in it."""


@dataclass(frozen=True)
class _Likelihood:
    matrix: np.ndarray
    positive: np.ndarray
    firth: bool = False

    @cached_property
    def _basis(self) -> np.ndarray:
        """Orthonormal, which keeps the penalty precise and changes it only by a constant."""
        return np.linalg.qr(self.matrix)[0]

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        log_odds = self.matrix @ point
        log_yes, log_no = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
        yes, no = np.exp(log_yes), np.exp(log_no)
        value = float(np.where(self.positive, log_yes, log_no).sum())
        residuals, weights = np.where(self.positive, no, -yes), yes * no
        if self.firth:
            spreads, axes = np.linalg.eigh((self._basis.T * weights) @ self._basis)
            leverage = weights * ((self._basis @ axes) ** 2 @ (1 / spreads))
            value += np.log(spreads).sum() / 2
            residuals += leverage * (0.5 - yes)
            weights *= 1 + leverage
        return value, residuals @ self.matrix, (self.matrix.T * weights) @ self.matrix

    def best(self, start: np.ndarray, held: Sequence[int]) -> np.ndarray:
        """The maximum over the coefficients that are not `held` at their starting values."""
        free, point = np.delete(np.arange(len(start)), held), start.copy()

        def objective(values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            point[free] = values
            value, score, information = self(point)
            return value, score[free], information[np.ix_(free, free)]

        point[free] = maximise(objective, start[free])
        return point


def fit_logistic(
    positive: np.ndarray,
    matrix: np.ndarray,
    clusters: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> LogisticFit:
    """`positive` is boolean, with both values. `clusters` gives robust errors."""
    scaled = Scaled.of(matrix)
    likelihood, share = _Likelihood(scaled.matrix, positive), positive.mean()
    null = np.zeros(scaled.matrix.shape[1])
    null[0] = math.log(share / (1 - share))
    point = maximise(likelihood, null, progress)
    value, score, information = likelihood(point)
    covariance, fitted = invert(information), scaled.matrix @ point
    separating = scaled.flat(covariance, covariance @ score)
    back = scaled.back
    if clusters is None:
        test = ChiSquareTest(2 * max(0.0, value - likelihood(null)[0]), len(point) - 1)
        covariance = back @ covariance @ back.T
    elif are_few(clusters):
        covariance = ClusterJackknife.of(
            lambda kept: _Likelihood(scaled.matrix[kept], positive[kept])(point)[1:], clusters
        ).covariance(back)
        test = Reference.of(clusters).test(wald_test(back @ point, covariance, range(1, len(back))))
    else:
        residuals = positive - expit(fitted)
        covariance = clustered(covariance, scaled.matrix * residuals[:, None], clusters)
        test = wald_test(point, covariance, range(1, len(point)))
        covariance = back @ covariance @ back.T
    return LogisticFit(
        back @ point,
        covariance,
        scaled.constant,
        scaled.collinear,
        fitted,
        value,
        test,
        separating,
    )


class Firth:
    """The likelihood times Jeffreys's prior, which has a maximum even where classes separate.

    It is far from quadratic there, so intervals and tests come from its profile, as Heinze and
    Schemper propose. Terms are counted as in a Fit, with the intercept first.
    """

    def __init__(
        self, positive: np.ndarray, matrix: np.ndarray, progress: Progress = no_progress
    ) -> None:
        scaled = Scaled.of(matrix)
        used = np.append(True, ~(scaled.constant | scaled.collinear))
        # Without centring, the intercept is a coefficient like any other, and can be profiled.
        self._units = np.diag(scaled.back[used])
        columns = np.column_stack([np.ones(len(matrix)), matrix])[:, used] * self._units
        self._places = np.cumsum(used) - 1
        self._used, self._likelihood = used, _Likelihood(columns, positive, firth=True)
        centred = _Likelihood(scaled.matrix, positive, firth=True)
        point = maximise(centred, np.zeros(used.sum()), progress)
        self._point = scaled.back[used] @ point / self._units
        self._top, _, information = self._likelihood(self._point)
        self._covariance = invert(information)
        self.fit = Fit(
            scaled.back @ point,
            scaled.back @ invert(centred(point)[2]) @ scaled.back.T,
            scaled.constant,
            scaled.collinear,
            scaled.matrix @ point,
            _Likelihood(scaled.matrix, positive)(point)[0],
            self.test(range(1, len(used))),
        )

    def test(self, terms: Sequence[int]) -> ChiSquareTest:
        """The penalised likelihood-ratio test that these are all 0."""
        held = [self._places[term] for term in terms if self._used[term]]
        if not held:
            return ChiSquareTest(math.nan, 0)
        point = self._likelihood.best(np.zeros(len(self._point)), held)
        return ChiSquareTest(2 * max(0.0, self._top - self._likelihood(point)[0]), len(held))

    def interval(self, term: int) -> tuple[float, float]:
        if not self._used[term]:
            return math.nan, math.nan
        place = self._places[term]
        return self._bound(place, -1) * self._units[place], self._bound(place, 1) * self._units[
            place
        ]

    def _bound(self, place: int, side: int) -> float:
        """Newton's method on the root of the deviance, which is nearly straight, in a bracket."""
        path = side * self._covariance[place] / self._covariance[place, place]
        near, far, point, reached = 0.0, math.inf, self._point, 0.0
        distance = Z_95 * math.sqrt(self._covariance[place, place])
        for _ in range(_MOST_ROOT_STEPS):
            point = self._likelihood.best(point + (distance - reached) * path, [place])
            value, score, _ = self._likelihood(point)
            reached, root = distance, math.sqrt(2 * max(0.0, self._top - value))
            if abs(root - Z_95) < 1e-6:
                break
            near, far = (distance, far) if root < Z_95 else (near, distance)
            distance += (Z_95 - root) * root / max(-side * score[place], 1e-12)
            if not near < distance < min(far, 3 * reached):
                distance = min((near + far) / 2, 3 * reached)
        return float(point[place])
