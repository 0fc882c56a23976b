"""The marks that stand for no patient, as pyqtgraph items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGraphicsPathItem

from kitsview.core import figures
from kitsview.gui.theme import current_theme

Floats = NDArray[np.float64]

_ANCHORS = {"left": 0, "centre": 0.5, "right": 1}


@dataclass(frozen=True)
class Scales:
    """From an axis's unit to plot coordinates."""

    x: Callable[[ArrayLike], Floats]
    y: Callable[[ArrayLike], Floats]

    @classmethod
    def of(cls, panel: figures.Panel) -> "Scales":
        return cls(*(_logarithm if axis.log else _floats for axis in (panel.x, panel.y)))


def color_of(mark: figures.Mark, alpha: int = 255) -> QColor:
    color = QColor(mark.color or current_theme().color(mark.series))
    color.setAlpha(alpha)
    return color


def plain_items(mark: figures.Mark, scales: Scales) -> list[Any]:
    color, dashed = color_of(mark), Qt.PenStyle.DashLine
    match mark:
        case figures.Line():
            x, y = scales.x(mark.x), scales.y(mark.y)
            pen = pg.mkPen(color, width=2 if mark.style == "solid" else 1)
            pen.setStyle(dashed if mark.style == "dashed" else Qt.PenStyle.SolidLine)
            x, y = _stepped(x, y) if mark.steps else (x, y)
            smooth = not mark.steps and len(x) < 3000
            return [pg.PlotCurveItem(x, y, pen=pen, connect="finite", antialias=smooth)]
        case figures.Band():
            return [_band(mark, scales)]
        case figures.Intervals():
            y, ends = (
                scales.y(mark.y),
                np.column_stack([scales.x(mark.lower), scales.x(mark.upper)]),
            )
            pen = pg.mkPen(color, width=2)
            return [
                pg.ScatterPlotItem(
                    scales.x(mark.estimate), y, symbol="s", size=8, pen=None, brush=color
                ),
                pg.PlotCurveItem(ends.ravel(), y.repeat(2), connect="pairs", pen=pen),
            ]
        case figures.Rule():
            pen = pg.mkPen(color, width=2) if mark.sets else pg.mkPen(color, style=dashed)
            if mark.x is not None:
                return [pg.InfiniteLine(float(scales.x(mark.x)), angle=90, pen=pen)]
            return [pg.InfiniteLine(float(scales.y(mark.y or 0)), angle=0, pen=pen)]
        case figures.Texts():
            return _texts(mark, scales)
    raise TypeError(f"no drawing for {type(mark).__name__}")


def _floats(values: ArrayLike) -> Floats:
    return np.asarray(values, float)


def _logarithm(values: ArrayLike) -> Floats:
    return np.log10(np.where(_floats(values) > 0, values, np.nan))


def _stepped(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    return x.repeat(2)[1:], y.repeat(2, axis=-1)[..., :-1]


def _band(mark: figures.Band, scales: Scales) -> Any:
    """One closed outline, which ends where a bound is missing."""
    x, bounds = scales.x(mark.x), np.array([scales.y(mark.lower), scales.y(mark.upper)])
    x, bounds = _stepped(x, bounds) if mark.steps else (x, bounds)
    known = np.isfinite(bounds).all(axis=0) & np.isfinite(x)
    x, (lower, upper) = x[known], bounds[:, known]
    item = QGraphicsPathItem(pg.arrayToQPath(np.r_[x, x[::-1]], np.r_[lower, upper[::-1]]))
    item.setPen(pg.mkPen(None))
    item.setBrush(color_of(mark, 45))
    return item


def _texts(mark: figures.Texts, scales: Scales) -> list[Any]:
    theme, color, anchor = current_theme(), color_of(mark), (_ANCHORS[mark.align], 0.5)
    box = {"border": pg.mkPen(color), "fill": pg.mkBrush(theme.base)} if mark.boxed else {}
    items = [
        pg.TextItem(text, theme.text if box else color, anchor=anchor, **box) for text in mark.texts
    ]
    for item, x, y in zip(items, scales.x(mark.x), scales.y(mark.y), strict=True):
        item.setPos(x, y)
    return items
