"""A figure on screen. A click on a point that stands for a patient names the case."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor

from kitsview.core.columns import format_number
from kitsview.core.figures import Axis, Figure, Panel, Points
from kitsview.gui.plots.marks import Scales, items_for
from kitsview.gui.theme import current_theme

_WIDEST_TICK = 300
_NUMBER_WIDTH = 44


class _PlainAxis(pg.AxisItem):
    """Ticks in plain numbers, with no hidden multiplier."""

    def logTickValues(self, low: float, high: float, size: float, ticks: Any) -> Any:
        decades = np.arange(np.floor(max(low, -300)), np.ceil(min(high, 300)) + 1)
        steps = (
            (1, 1.5, 2, 3, 5, 7) if high - low < 1.3 else (1, 2, 5) if high - low < 3.5 else (1,)
        )
        values = np.log10(np.outer(10**decades, steps)).ravel()[:: len(decades) // 12 + 1]
        return [(1.0, [value for value in values if low <= value <= high])]

    def logTickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [format_number(10**value) for value in values]


class FigureView(pg.GraphicsLayoutWidget):
    case_clicked = Signal(str)

    def __init__(self, figure: Figure) -> None:
        super().__init__()
        self._theme = current_theme()
        self.plots: list[Any] = []
        self._patients: list[tuple[Any, Any]] = []
        """Each item whose points are patients, with the ring that marks the open one."""
        self.setBackground(self._theme.base)
        self.setAccessibleName(figure.title)
        self.setMinimumSize(260, 160)
        self.ci.setContentsMargins(6, 10, 14, 4)
        left = max(
            self._tick_width(panel.y.ticks) + 22 * bool(panel.y.label) for panel in figure.panels
        )
        for panel in figure.panels:
            self._add_panel(panel, left)

    def mark_case(self, case_id: str | None) -> None:
        for item, ring in self._patients:
            found = item.data["data"] == case_id
            ring.setData(item.data["x"][found], item.data["y"][found])

    def _add_panel(self, panel: Panel, left_width: int) -> None:
        axes = {side: _PlainAxis(side, maxTickLength=4) for side in ("left", "bottom", "right")}
        plot = self.addPlot(row=len(self.plots), col=0, axisItems=axes, enableMenu=False)
        scales = Scales.of(panel)
        self._draw_marks(plot, panel, scales)
        self._dress(axes["bottom"], panel.x, scales.x)
        self._dress(axes["left"], panel.y, scales.y)
        self._dress(axes["right"], Axis(ticks=panel.margin), scales.y)
        axes["left"].setWidth(left_width)
        axes["right"].setWidth(self._tick_width(panel.margin))
        axes["right"].setPen(None)
        plot.showAxis("right", bool(panel.margin))
        if panel.title:
            plot.setTitle(
                html.escape(panel.title),
                color=self._theme.muted,
                size=f"{self.font().pointSize()}pt",
            )
        if panel.x.limits:
            plot.setXRange(*scales.x(panel.x.limits), padding=0.03)
        if panel.y.limits:
            plot.setYRange(*scales.y(panel.y.limits), padding=0 if panel.y.ticks else 0.03)
        home = plot.vb.getState()
        plot.autoBtn.clicked.connect(lambda: plot.vb.setState(home))
        if self.plots:
            plot.setXLink(self.plots[0])
        if panel.text_rows:
            line = self.fontMetrics().height() + 2
            plot.setFixedHeight(line * panel.text_rows + 30 * bool(panel.title) + 4)
            plot.hideAxis("bottom")
            plot.hideButtons()
            plot.setMouseEnabled(False, False)
            axes["left"].setPen(None)
        self.plots.append(plot)

    def _draw_marks(self, plot: Any, panel: Panel, scales: Scales) -> None:
        legend = None
        for mark in panel.marks:
            items = items_for(mark, scales, self._theme)
            for item in items:
                plot.addItem(item)
            if mark.name and items:
                legend = legend or self._legend(plot, panel)
                legend.addItem(items[0], html.escape(mark.name))
            if isinstance(mark, Points) and len(mark.cases):
                items[0].sigClicked.connect(self._name_nearest)
                pen = pg.mkPen(self._theme.text, width=2)
                ring = pg.ScatterPlotItem(size=15, brush=None, pen=pen)
                ring.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
                ring.setZValue(-1)  # beneath the points, so that it takes none of their clicks
                plot.vb.addItem(ring, ignoreBounds=True)
                self._patients.append((items[0], ring))

    def _legend(self, plot: Any, panel: Panel) -> Any:
        """Falling curves leave the lower left free, and rising points the upper left."""
        backing = QColor(self._theme.base)
        backing.setAlpha(190)
        corner = (
            (10, -10) if any(getattr(mark, "steps", False) for mark in panel.marks) else (10, 4)
        )
        legend = pg.LegendItem(
            offset=corner, labelTextColor=self._theme.text, brush=backing, verSpacing=-5
        )
        legend.setParentItem(plot.vb)
        return legend

    def _dress(self, item: Any, axis: Axis, scale: Any) -> None:
        item.enableAutoSIPrefix(False)
        item.setPen(self._theme.muted)
        item.setTextPen(self._theme.text)
        item.setStyle(hideOverlappingLabels=False, maxTextLevel=1, maxTickLevel=1)
        item.logMode = axis.log
        if axis.label:
            item.setLabel(html.escape(axis.label), color=self._theme.text)
        if axis.ticks:
            elide = self.fontMetrics().elidedText
            texts = [
                elide(text, Qt.TextElideMode.ElideMiddle, _WIDEST_TICK)
                for text in axis.ticks.values()
            ]
            item.setTicks([list(zip(scale(list(axis.ticks)), texts, strict=True))])

    def _tick_width(self, ticks: Mapping[float, str]) -> int:
        widths = map(self.fontMetrics().horizontalAdvance, ticks.values())
        return min(max(widths, default=_NUMBER_WIDTH), _WIDEST_TICK) + 14

    def _name_nearest(self, item: Any, points: Any, event: Any) -> None:
        def distance(point: Any) -> float:
            return (item.mapToScene(point.pos()) - event.scenePos()).manhattanLength()

        self.case_clicked.emit(str(min(points, key=distance).data()))
