"""The figures that show where a linear model fails. Every point is a patient."""

from dataclasses import dataclass

import numpy as np

from kitsview.core.columns import Column
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Points, Rule
from kitsview.stats.jitter import evenly

_SIDES = {0: "Measured", 1: "At least this", -1: "At most this"}
_TREND_POINTS = 40


@dataclass(frozen=True)
class Residuals:
    column: Column
    cases: np.ndarray
    observed: np.ndarray
    fitted: np.ndarray
    sides: np.ndarray
    """1 where the truth lies above the observed value, −1 where it lies below, and otherwise 0."""
    standardised: np.ndarray
    cooks_distance: np.ndarray

    @property
    def figures(self) -> list[Figure]:
        return [
            Figure("residuals", "Fit and residuals", [self._agreement(), self._by_fitted()], 2),
            Figure("influence", "Normality and influence", [self._normal(), self._influence()], 2),
        ]

    @property
    def _completed(self) -> np.ndarray:
        """With a value drawn from the model's tail for each bound, which would bend both plots."""
        from scipy.special import log_ndtr, ndtri_exp

        side, z = self.sides, self.standardised
        drawn = -side * ndtri_exp(log_ndtr(-side * z) + np.log(evenly(len(z))))
        return np.where(side == 0, z, drawn)

    def _axis(self, words: str) -> Axis:
        return Axis(Column(words, self.column.unit).title)

    def _points(self, x: np.ndarray, y: np.ndarray, named: bool = False) -> list[Mark]:
        named &= bool(self.sides.any())
        return [
            Points(x[own], y[own], list(self.cases[own]), series=series, name=name * named)
            for series, (side, name) in enumerate(_SIDES.items())
            if (own := (self.sides == side) & np.isfinite(x + y)).any()
        ]

    def _agreement(self) -> Panel:
        ends = [self.fitted.min(), self.fitted.max()]
        marks = [
            Line(ends, ends, style="dashed", series=None),
            *self._points(self.fitted, self.observed, named=True),
        ]
        return Panel(self._axis("Fitted"), self._axis("Observed"), marks, self.column.label)

    def _by_fitted(self) -> Panel:
        completed = self._completed
        known = np.isfinite(completed)
        marks = [
            Rule(y=0, series=None),
            *self._points(self.fitted, self.standardised),
            *_trend(self.fitted[known], completed[known]),
        ]
        return Panel(self._axis("Fitted"), Axis("Standardised residual"), marks, "With their trend")

    def _normal(self) -> Panel:
        from scipy.special import ndtri

        completed = self._completed
        places = np.argsort(np.argsort(completed))
        expected = ndtri((places + 0.5) / max(np.isfinite(completed).sum(), 1))
        expected[(self.sides != 0) | np.isnan(completed)] = np.nan
        ends = [np.nanmin(expected, initial=-1), np.nanmax(expected, initial=1)]
        marks = [Line(ends, ends, style="dashed", series=None), *self._points(expected, completed)]
        return Panel(Axis("Normal quantile"), Axis("Standardised residual"), marks, "Normality")

    def _influence(self) -> Panel:
        marks = [
            Rule(y=4 / len(self.cases), series=None),
            *self._points(self.standardised, self.cooks_distance),
        ]
        title = "Influence (dashed: 4 ÷ rows)"
        return Panel(Axis("Standardised residual"), Axis("Cook’s distance"), marks, title)


def _trend(x: np.ndarray, y: np.ndarray) -> list[Mark]:
    """Local means, each over about a third of the rows."""
    if len(np.unique(x.round(10))) < 10:
        return []
    at = np.linspace(0.02, 0.98, _TREND_POINTS)
    places = (np.argsort(np.argsort(x)) + 0.5) / len(x)
    weights = np.exp(-(((places - at[:, None]) / 0.13) ** 2) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    return [Line(weights @ x, weights @ y, series=3)]
