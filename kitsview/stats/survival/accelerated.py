"""Accelerated failure time models: log time is linear in the predictors, plus an error."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.stats.censored_regression import CensoredFit, Errors, fit_censored, log_survival

Distribution = Literal["weibull", "exponential", "log-normal", "log-logistic"]

ERRORS: dict[Distribution, Errors] = {
    "weibull": "extreme-value",
    "exponential": "extreme-value",
    "log-normal": "normal",
    "log-logistic": "logistic",
}
_MOST_ROWS_AVERAGED = 1000


@dataclass(frozen=True)
class AcceleratedFit:
    distribution: Distribution
    regression: CensoredFit
    log_likelihood: float
    """Of the times themselves, as R's survreg gives it."""

    @property
    def parameters(self) -> int:
        return int(self.regression.used.sum()) + (self.distribution != "exponential")

    @property
    def aic(self) -> float:
        return 2 * (self.parameters - self.log_likelihood)

    def residuals(self, time: np.ndarray) -> np.ndarray:
        """Cox and Snell's: each row's cumulative hazard at its own time."""
        return self._hazard(time, self.regression.fitted)

    def mean_survival(self, times: np.ndarray) -> np.ndarray:
        """Over the fitted rows, or evenly spread ones among very many."""
        fitted = self.regression.fitted
        if len(fitted) > _MOST_ROWS_AVERAGED:
            fitted = np.quantile(
                fitted, (np.arange(_MOST_ROWS_AVERAGED) + 0.5) / _MOST_ROWS_AVERAGED
            )
        return np.exp(-self._hazard(times[:, None], fitted)).mean(axis=1)

    def observed_survival(
        self, times: np.ndarray, entry: np.ndarray, time: np.ndarray
    ) -> np.ndarray:
        """From the mean hazard of the rows then at risk, like Kaplan–Meier with late entry."""
        steps = np.zeros(len(times))
        for place in range(1, len(times)):
            span = np.clip([entry, time], times[place - 1], times[place])
            own = span[0] < span[1]
            if own.any():
                hazard = np.diff(self._hazard(span[:, own], self.regression.fitted[own]), axis=0)
                steps[place] = hazard.sum() / np.diff(span, axis=0).sum()
        return np.exp(-np.cumsum(steps * np.diff(times, prepend=times[0])))

    def _hazard(self, time: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        z = (np.log(np.where(time > 0, time, 1)) - fitted) / self.regression.scale
        return np.where(time > 0, -log_survival(z.clip(-1e3, 300), ERRORS[self.distribution]), 0)


def fit_accelerated(
    time: np.ndarray,
    event: np.ndarray,
    matrix: np.ndarray,
    distribution: Distribution,
    *,
    entry: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> AcceleratedFit:
    """Every time is above 0."""
    if entry is not None:
        entry = np.log(entry, out=np.full(len(entry), -np.inf), where=entry > 0)
    regression = fit_censored(
        np.log(time),
        event,
        matrix,
        ERRORS[distribution],
        entry=entry,
        scale=1.0 if distribution == "exponential" else None,
        clusters=clusters,
        progress=progress,
    )
    log_likelihood = regression.log_likelihood - float(np.log(time[event]).sum())
    return AcceleratedFit(distribution, regression, log_likelihood)
