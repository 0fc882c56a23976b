"""Least squares, with what each row does to the fit."""

import math
from dataclasses import dataclass

import numpy as np

from kitsview.stats.cluster_jackknife import ClusterJackknife
from kitsview.stats.distributions import ChiSquareTest
from kitsview.stats.few_clusters import are_few
from kitsview.stats.fitting import Fit, Scaled, clustered, wald_test

_WHOLE_LEVERAGE = 1 - 1e-9


@dataclass(frozen=True)
class FTest(ChiSquareTest):
    """A Wald test whose variance was estimated with `residual_df` degrees of freedom."""

    residual_df: int

    @property
    def p(self) -> float:
        from scipy.special import fdtrc

        return float(fdtrc(self.df, self.residual_df, self.f))

    @property
    def f(self) -> float:
        return self.statistic / self.df if self.df else math.nan

    def fields(self) -> dict[str, float]:
        return {"statistic": self.f, "df": self.df, "p": self.p}


def f_test(wald: ChiSquareTest, df: int, clusters: np.ndarray | None) -> FTest:
    """Hotelling's, if the clusters are few."""
    left = df + 1 - wald.df if clusters is not None and are_few(clusters) else df
    if min(left, df) < 1:
        return FTest(math.nan, wald.df, df)
    return FTest(wald.statistic * (left / df), wald.df, left)


@dataclass(frozen=True)
class LeastSquaresFit(Fit):
    scale: float
    """The residual standard deviation."""
    df: int
    """Of its t and F tests: the residual ones, or one less than the number of clusters."""
    residuals: np.ndarray
    leverage: np.ndarray
    spread_test: ChiSquareTest
    """Koenker's form of the Breusch–Pagan test that the variance is constant."""

    @property
    def _freedom(self) -> np.ndarray:
        """NaN for a row that a term of its own fits exactly."""
        return np.where(self.leverage < _WHOLE_LEVERAGE, 1 - self.leverage, np.nan)

    @property
    def standardised(self) -> np.ndarray:
        return self.residuals / (self.scale * np.sqrt(self._freedom))

    @property
    def left_out(self) -> np.ndarray:
        """Each row's error under the fit to all the others."""
        return self.residuals / self._freedom

    @property
    def cooks_distance(self) -> np.ndarray:
        return self.standardised**2 * self.leverage / (self._freedom * self.used.sum())


def fit_least_squares(
    values: np.ndarray, matrix: np.ndarray, clusters: np.ndarray | None = None
) -> LeastSquaresFit:
    """There must be more rows than terms that can be estimated, and the values must vary."""
    scaled = Scaled.of(matrix)
    rows, terms = scaled.matrix.shape
    basis, triangle = np.linalg.qr(scaled.matrix)
    centre = values.mean()
    point = basis.T @ (values - centre)
    residuals = values - centre - basis @ point
    variance, df = residuals @ residuals / (rows - terms), rows - terms
    back = np.linalg.solve(triangle.T, scaled.back.T).T
    estimate = back @ point
    estimate[0] += centre
    df = df if clusters is None else int(clusters.max())
    if clusters is not None and are_few(clusters):
        covariance = ClusterJackknife.of(
            lambda kept: (residuals[kept] @ basis[kept], basis[kept].T @ basis[kept]), clusters
        ).covariance(back)
        wald = wald_test(estimate, covariance, range(1, len(estimate)))
    else:
        covariance = variance * np.eye(terms)
        if clusters is not None:
            robust = clustered(np.eye(terms), basis * residuals[:, None], clusters)
            covariance = robust * (rows - 1) / (rows - terms)
        wald, covariance = wald_test(point, covariance, range(1, terms)), back @ covariance @ back.T
    squares = residuals**2 - np.mean(residuals**2)
    explained = np.sum((basis.T @ squares) ** 2) / (squares @ squares or math.nan)
    with np.errstate(divide="ignore"):
        log_likelihood = -rows / 2 * (np.log(2 * math.pi * np.mean(residuals**2)) + 1)
    return LeastSquaresFit(
        estimate,
        covariance,
        scaled.constant,
        scaled.collinear,
        fitted=values - residuals,
        log_likelihood=float(log_likelihood),
        test=f_test(wald, df, clusters),
        scale=math.sqrt(variance),
        df=df,
        residuals=residuals,
        leverage=(basis**2).sum(axis=1),
        spread_test=ChiSquareTest(float(rows * explained), terms - 1),
    )
