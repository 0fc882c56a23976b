"""Marks on screen: what is under the pointer, whom a lasso takes, and who is selected."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainterPath

from kitsview.core import figure_style, figures
from kitsview.core.columns import Column, count_of, format_number
from kitsview.gui.plots.marks import Floats, Scales, color_of, plain_items
from kitsview.gui.theme import current_theme

Inside = Callable[[Floats, Floats], NDArray[np.bool_]]
"""Which points, in plot coordinates, a lasso holds."""
Found = tuple[float, str, Sequence[str]]
"""How many pixels from the pointer something is, its details, and its patients."""

_REACH_PIXELS = 8
_FADED = 0.25
_TICK = QPainterPath()
_TICK.addRect(-0.07, -0.5, 0.14, 1)


class Layer:
    """A mark with no patients. A line or an estimate still gives its value under the pointer."""

    def __init__(self, mark: Any, panel: figures.Panel) -> None:
        self.mark, self.panel, self.scales = mark, panel, Scales.of(panel)
        self.overlays: list[Any] = []
        """Items that show the selection, and take no part in the plot's range."""
        self.items = self._draw()

    def find(self, at: Floats, pixel: Floats) -> Found | None:
        """`pixel` is the size of one in plot coordinates."""
        mark = self.mark
        if isinstance(mark, figures.Line) and (mark.name or mark.style != "thin"):
            return self._nearest(mark.x, mark.y, at, pixel, lambda n: [mark.name], handicap=4)
        if isinstance(mark, figures.Intervals):
            bounds = np.column_stack([mark.lower, mark.upper])
            interval = "Interval: {} to {}".format
            return self._nearest(
                mark.estimate,
                mark.y,
                at,
                pixel,
                lambda n: [mark.name, interval(*map(format_number, bounds[n]))],
            )
        return None

    def lasso(self, inside: Inside) -> Sequence[str]:
        return ()

    def show(self, selected: Collection[str], open_case: str | None) -> None:
        pass

    def _draw(self) -> list[Any]:
        return plain_items(self.mark, self.scales)

    def _nearest(
        self,
        x: Any,
        y: Any,
        at: Floats,
        pixel: Floats,
        heading: Callable[[int], list[str]],
        cases: Sequence[str] = (),
        handicap: float = 0,
    ) -> Found | None:
        gaps = np.hypot(
            (self.scales.x(x) - at[0]) / pixel[0], (self.scales.y(y) - at[1]) / pixel[1]
        )
        if not (gaps <= _REACH_PIXELS).any():
            return None
        n = int(np.nanargmin(gaps))
        lines = [
            *heading(n),
            _reading(self.panel.x, np.ravel(x)[n]),
            _reading(self.panel.y, np.ravel(y)[n]),
        ]
        return gaps[n] + handicap, "\n".join(filter(None, lines)), list(cases[n : n + 1])


class PointsLayer(Layer):
    _selected: Collection[str] = ()

    def find(self, at: Floats, pixel: Floats) -> Found | None:
        mark = self.mark
        return self._nearest(mark.x, mark.y, at, pixel, self._heading, mark.cases)

    def lasso(self, inside: Inside) -> Sequence[str]:
        return self._cases[inside(*self._places)].tolist() if len(self._cases) else ()

    def show(self, selected: Collection[str], open_case: str | None) -> None:
        if len(self._cases):
            chosen, ring = self.overlays
            if selected is not self._selected:
                self._selected = selected
                self.items[0].setOpacity(_FADED if selected else 1)
                own = self._cases.isin(selected)
                chosen.setData(*self._places[:, own], brush=self._brushes(255, own))
            ring.setData(*self._places[:, self._cases == open_case])

    def _heading(self, n: int) -> list[str]:
        mark = self.mark
        lines = [*mark.cases[n : n + 1], mark.name]
        if mark.shade is not None and mark.shade_title:
            lines.append(f"{mark.shade_title}: {Column('').format(np.ravel(mark.shade)[n])}")
        return lines

    def _brushes(self, alpha: int, which: Any = slice(None)) -> Any:
        if self.mark.shade is None:
            return color_of(self.mark, alpha)
        colors = np.array(figure_style.point_colors(self.mark))[which].tolist()
        brushes = {own: pg.mkBrush(f"{own}{alpha:02x}") for own in set(colors)}
        return [brushes[own] for own in colors] or None

    def _draw(self) -> list[Any]:
        mark = self.mark
        self._places = np.array([self.scales.x(mark.x), self.scales.y(mark.y)]).reshape(2, -1)
        self._cases = pd.Index(mark.cases, dtype=object)
        ticks, crowded = mark.symbol == "tick", self._places.shape[1] > figure_style.CROWDED_POINTS
        look = {
            "symbol": _TICK if ticks else "o",
            "size": 9 if ticks else 4 if crowded else 8,
            "pen": None,
        }
        ring = pg.ScatterPlotItem(size=15, brush=None, pen=pg.mkPen(current_theme().text, width=2))
        self.overlays = [pg.ScatterPlotItem(**look), ring]
        brush = self._brushes(255 if ticks else 110 if crowded else 200)
        return [pg.ScatterPlotItem(*self._places, brush=brush, **look)]


class BarsLayer(Layer):
    def find(self, at: Floats, pixel: Floats) -> Found | None:
        mark, (x0, x1, y0, y1) = self.mark, self._edges(1.0)
        for n in np.flatnonzero(
            ((x0 - at[0]) * (x1 - at[0]) <= 0) & ((y0 - at[1]) * (y1 - at[1]) <= 0)
        ):
            along, length = (
                (self.panel.y, self.panel.x) if mark.horizontal else (self.panel.x, self.panel.y)
            )
            cases = mark.cases[n] if len(mark.cases) else ()
            lines = [mark.name, _reading(along, np.ravel(mark.positions)[n])]
            lines += [
                count_of(len(cases), "patient")
                if len(cases)
                else _reading(length, np.ravel(mark.values)[n])
            ]
            return _REACH_PIXELS, "\n".join(filter(None, lines)), cases
        return None

    def lasso(self, inside: Inside) -> Sequence[str]:
        """A bar counts if the lasso holds any of its middle line."""
        x0, x1, y0, y1 = self._edges(1.0)
        steps = np.linspace(0, 1, 25)[:, None]
        across, up = (steps, 0.5 + 0 * steps) if self.mark.horizontal else (0.5 + 0 * steps, steps)
        held = inside(x0 + across * (x1 - x0), y0 + up * (y1 - y0)).max(axis=0)
        return [
            case
            for cases, is_held in zip(self.mark.cases, held, strict=False)
            if is_held
            for case in cases
        ]

    def show(self, selected: Collection[str], open_case: str | None) -> None:
        if len(self.mark.cases):
            shares = [
                sum(case in selected for case in cases) / max(len(cases), 1)
                for cases in self.mark.cases
            ]
            self.items[0].setOpacity(_FADED if selected else 1)
            self.overlays[0].setOpts(**self._options(np.array(shares)))

    def _draw(self) -> list[Any]:
        self.overlays = [
            pg.BarGraphItem(**self._options(0.0), brush=color_of(self.mark), pen=pg.mkPen(None))
        ]
        return [
            pg.BarGraphItem(
                **self._options(1.0), brush=color_of(self.mark, 200), pen=pg.mkPen(None)
            )
        ]

    def _edges(self, share: Any) -> Floats:
        """Left, right, bottom and top, with each bar cut to a share of its length."""
        mark = self.mark
        middle, width, base, end = np.broadcast_arrays(
            *map(np.atleast_1d, (mark.positions, mark.width, mark.base, mark.values))
        )
        across, along = (
            (middle - width / 2, middle + width / 2),
            (base, base + (end - base) * share),
        )
        x, y = (along, across) if mark.horizontal else (across, along)
        return np.nan_to_num(np.vstack([self.scales.x(x), self.scales.y(y)]))

    def _options(self, share: Any) -> dict[str, Floats]:
        return dict(zip(("x0", "x1", "y0", "y1"), self._edges(share), strict=True))


class HeatLayer(Layer):
    def find(self, at: Floats, pixel: Floats) -> Found | None:
        mark, (left, right, bottom, top) = self.mark, self.mark.edges
        fractions = np.array([(top - at[1]) / (top - bottom), (at[0] - left) / (right - left)])
        if not ((fractions >= 0) & (fractions < 1)).all():
            return None
        row, column = (fractions * self._values.shape).astype(int)
        value = self._values[row, column]
        lines = [*mark.rows[row : row + 1], *mark.columns[column : column + 1]]
        lines.append(
            f"{mark.title or 'Value'}: {'missing' if np.isnan(value) else format_number(value)}"
        )
        if len(mark.members):
            return _REACH_PIXELS + 1, "\n".join(map(str, lines)), mark.members[row][column]
        own = row if mark.cases == "rows" else column
        return _REACH_PIXELS + 1, "\n".join(map(str, lines)), self._cases[own : own + 1].tolist()

    def lasso(self, inside: Inside) -> Sequence[str]:
        if not len(self._cases):
            return ()
        return self._cases[
            inside(*self._along_cases(np.linspace(0, 1, 60)[:, None])).max(axis=0)
        ].tolist()

    def show(self, selected: Collection[str], open_case: str | None) -> None:
        """The others are veiled."""
        if len(self._cases):
            veil = np.zeros((len(self._cases), 1, 4), np.uint8)
            veil[..., :3] = pg.mkColor(current_theme().base).getRgb()[:3]
            veil[:, 0, 3] = 190 * (~self._cases.isin(selected) & bool(selected))
            self.overlays[0].setImage(
                veil if self.mark.cases == "rows" else veil.swapaxes(0, 1), levels=(0, 255)
            )
            self.overlays[0].setRect(self._area)

    def _draw(self) -> list[Any]:
        mark, (left, right, bottom, top) = self.mark, self.mark.edges
        self._values = np.asarray(mark.values, float)
        self._cases = pd.Index(getattr(mark, mark.cases) if mark.cases else (), dtype=object)
        self._area = QRectF(left, top, right - left, bottom - top)
        self.overlays = [pg.ImageItem(axisOrder="row-major")]
        image = pg.ImageItem(
            self._values,
            axisOrder="row-major",
            levels=mark.limits,
            rect=self._area,
            autoDownsample=True,
        )
        scale = figure_style.color_scale(mark)
        assert scale
        image.setColorMap(pg.ColorMap(None, list(scale.anchors)))
        return [image]

    def _along_cases(self, share: Floats) -> list[Floats]:
        left, right, bottom, top = self.mark.edges
        middles = (np.arange(len(self._cases)) + 0.5) / len(self._cases)
        across, down = (share, middles) if self.mark.cases == "rows" else (middles, share)
        return list(
            np.broadcast_arrays(left + across * (right - left), top + down * (bottom - top))
        )


class PicturesLayer(Layer):
    def find(self, at: Floats, pixel: Floats) -> Found | None:
        for n in np.flatnonzero((np.abs(self._places.T - at) < 0.5).all(axis=1)):
            return 0, self.mark.cases[n], [self.mark.cases[n]]
        return None

    def lasso(self, inside: Inside) -> Sequence[str]:
        return np.array(self.mark.cases, object)[inside(*self._places)].tolist()

    def show(self, selected: Collection[str], open_case: str | None) -> None:
        for item, case in zip(self.items, self.mark.cases, strict=True):
            item.setOpacity(_FADED if selected and case not in selected else 1)
            item.setBorder(
                pg.mkPen(current_theme().text, width=2) if case == open_case else pg.mkPen(None)
            )

    def _draw(self) -> list[Any]:
        self._places = np.array([self.mark.x, self.mark.y], float).reshape(2, -1)
        return [
            pg.ImageItem(
                np.asarray(image),
                axisOrder="row-major",
                levels=(0, 255),
                rect=QRectF(x - 0.47, y + 0.47, 0.94, -0.94),
            )
            for image, x, y in zip(self.mark.images, *self._places, strict=True)
        ]


def layer_for(mark: figures.Mark, panel: figures.Panel) -> Layer:
    kinds = {
        figures.Points: PointsLayer,
        figures.Bars: BarsLayer,
        figures.HeatMap: HeatLayer,
        figures.Pictures: PicturesLayer,
    }
    return kinds.get(type(mark), Layer)(mark, panel)


def _reading(axis: figures.Axis, value: float) -> str:
    if axis.hidden:
        return ""
    text = axis.ticks.get(value) or format_number(float(value))
    return f"{axis.label}: {text}" if axis.label else text
