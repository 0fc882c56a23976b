"""Each mark of a figure as pyqtgraph items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainterPath

from kitsview.core import figures
from kitsview.gui.theme import Theme
from kitsview.gui.widgets import tip

Floats = NDArray[np.float64]

_TICK = QPainterPath()
_TICK.addRect(-0.07, -0.5, 0.14, 1)
_CROWDED = 2000


@dataclass(frozen=True)
class Scales:
    """From an axis's unit to plot coordinates."""

    x: Callable[[ArrayLike], Floats]
    y: Callable[[ArrayLike], Floats]

    @classmethod
    def of(cls, panel: figures.Panel) -> "Scales":
        return cls(*(_logarithm if axis.log else _floats for axis in (panel.x, panel.y)))


def items_for(mark: figures.Mark, scales: Scales, theme: Theme) -> list[Any]:
    """The first item stands for the mark in the legend."""
    color = QColor(theme.color(mark.series))
    match mark:
        case figures.Points():
            return [_points(mark, scales, color)]
        case figures.Line():
            return [
                _curve(scales.x(mark.x), scales.y(mark.y), mark.steps, pg.mkPen(color, width=2))
            ]
        case figures.Band():
            color.setAlpha(45)
            x, bounds = scales.x(mark.x), np.array([scales.y(mark.lower), scales.y(mark.upper)])
            return [_band(x, bounds, mark.steps, color)]
        case figures.Intervals():
            y, ends = (
                scales.y(mark.y),
                np.column_stack([scales.x(mark.lower), scales.x(mark.upper)]),
            )
            pen = pg.mkPen(color, width=2)
            return [
                pg.ScatterPlotItem(
                    scales.x(mark.estimate), y, symbol="s", size=9, pen=None, brush=color
                ),
                pg.PlotCurveItem(ends.ravel(), y.repeat(2), connect="pairs", pen=pen),
            ]
        case figures.Rule():
            pen = pg.mkPen(color, style=Qt.PenStyle.DashLine)
            if mark.x is not None:
                return [pg.InfiniteLine(float(scales.x(mark.x)), angle=90, pen=pen)]
            return [pg.InfiniteLine(float(scales.y(mark.y or 0)), angle=0, pen=pen)]
        case figures.Texts():
            items = [pg.TextItem(text, color, anchor=(0.5, 0.5)) for text in mark.texts]
            for item, x, y in zip(items, scales.x(mark.x), scales.y(mark.y), strict=True):
                item.setPos(x, y)
            return items
    raise TypeError(f"no drawing for {type(mark).__name__}")


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, float)


def _logarithm(values: ArrayLike) -> Floats:
    return np.log10(np.where(_floats(values) > 0, values, np.nan))


def _points(mark: figures.Points, scales: Scales, color: QColor) -> Any:
    x, ticks = scales.x(mark.x), mark.symbol == "tick"
    color.setAlpha(255 if ticks else 110 if len(x) > _CROWDED else 200)
    return pg.ScatterPlotItem(
        x,
        scales.y(mark.y),
        data=list(mark.cases) or None,
        symbol=_TICK if ticks else "o",
        size=9 if ticks else 4 if len(x) > _CROWDED else 8,
        pen=None,
        brush=color,
        hoverable=len(mark.cases) > 0,
        hoverSize=12,
        tip=lambda x, y, data: tip(f"{data}: click to open"),
    )


def _stepped(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    return x.repeat(2)[1:], y.repeat(2, axis=-1)[..., :-1]


def _curve(x: Floats, y: Floats, steps: bool, pen: Any) -> Any:
    x, y = _stepped(x, y) if steps else (x, y)
    return pg.PlotCurveItem(x, y, pen=pen, connect="finite", antialias=not steps)


def _band(x: Floats, bounds: Floats, steps: bool, color: QColor) -> Any:
    """One closed outline. Where a bound is missing, the band has no width."""
    x, bounds = _stepped(x, bounds) if steps else (x, bounds)
    known = np.isfinite(bounds).all(axis=0)
    x, (lower, upper) = x[known], bounds[:, known]
    item = pg.QtWidgets.QGraphicsPathItem(
        pg.arrayToQPath(np.r_[x, x[::-1]], np.r_[lower, upper[::-1]])
    )
    item.setPen(pg.mkPen(None))
    item.setBrush(color)
    return item
