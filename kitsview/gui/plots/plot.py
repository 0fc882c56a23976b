"""One panel of a figure, as a pyqtgraph plot."""

import html
from collections.abc import Mapping
from typing import Any

import pyqtgraph as pg
from PySide6.QtGui import QColor, QFontMetrics
from PySide6.QtWidgets import QGraphicsGridLayout, QSizePolicy

from kitsview.core import figure_style
from kitsview.core.figures import Axis, Band, HeatMap, Line, Mark, Panel, Rule
from kitsview.gui.plots.axes import PlainAxis
from kitsview.gui.plots.captions import TITLE_PIXELS, ColorBar, Title
from kitsview.gui.plots.layers import layer_for
from kitsview.gui.plots.marks import Scales, color_of
from kitsview.gui.theme import current_theme
from kitsview.report.panel_shape import is_short_forest

_WIDEST_NAME = 230


def legend_lines(heading: str, named: Mapping[str, Mark]) -> list[str]:
    """As rich text."""
    lines = [html.escape(heading)] if heading else []
    for name, mark in named.items():
        dashed = isinstance(mark, Rule) or getattr(mark, "style", "") == "dashed"
        symbol = "╍" if dashed else {Line: "━", Band: "▒"}.get(type(mark), "●")
        words = html.escape(name).replace(" ", "&nbsp;")
        lines.append(f'<span style="color:{color_of(mark).name()}">{symbol}</span>&nbsp;{words}')
    return lines


class Plot(pg.GraphicsWidget):
    """Not a PlotItem, which takes longer to build its own menus than all this takes."""

    def __init__(self, panel: Panel, columns: int, metrics: QFontMetrics) -> None:
        super().__init__()
        self.panel, self.vb = panel, pg.ViewBox(self, enableMenu=False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._grid = QGraphicsGridLayout(self)
        self._grid.setContentsMargins(1, 1, 1, 1)
        self._grid.setSpacing(0)
        self._grid.addItem(self.vb, 1, 1)
        self._grid.setRowPreferredHeight(1, 0)
        self._grid.setColumnPreferredWidth(1, 0)
        self.vb.setAspectLocked(panel.square)
        self.reset_range()  # while it is empty, or each limit would first measure every mark
        self._add_surroundings(columns, metrics)
        self.layers = [layer_for(mark, panel) for mark in panel.marks]
        for layer in self.layers:
            for item in layer.items:
                self.vb.addItem(item)
        for layer in self.layers:
            for item in layer.overlays:
                self.vb.addItem(item, ignoreBounds=True)
        if panel.text_rows:
            rows = (metrics.height() + 2) * panel.text_rows
            self.setFixedHeight(rows + TITLE_PIXELS * bool(panel.title) + 4)
            self.vb.setMouseEnabled(False, False)
            self.left.setPen(None)
        elif is_short_forest(panel):
            self.setMaximumHeight(metrics.height() * (4 * len(panel.y.ticks) + 10))

    def reset_range(self) -> None:
        panel, scales = self.panel, Scales.of(self.panel)
        self.vb.enableAutoRange()
        if any(isinstance(mark, HeatMap) for mark in panel.marks):
            self.vb.setDefaultPadding(0)
        if panel.x.limits:
            self.vb.setXRange(*scales.x(panel.x.limits), padding=0.02)
        if panel.y.limits:
            self.vb.setYRange(*scales.y(panel.y.limits), padding=0 if panel.y.ticks else 0.02)

    def add_legend(self) -> None:
        named = {mark.name: mark for mark in self.panel.marks if mark.name}
        if not named:
            return
        theme, (right, top) = current_theme(), figure_style.emptiest_corner(self.panel)
        backing = QColor(theme.base)
        backing.setAlpha(190)
        lines = legend_lines(self.panel.legend, named)
        words = f'<div style="color:{theme.text}">{"<br>".join(lines)}</div>'
        legend = pg.TextItem(html=words, fill=backing, anchor=(right, not top))
        legend.setParentItem(self.vb)

        def place(box: Any) -> None:
            legend.setPos(box.width() - 4 if right else 4, 2 if top else box.height() - 4)

        self.vb.sigResized.connect(place)

    def _add_surroundings(self, columns: int, metrics: QFontMetrics) -> None:
        panel, widest = self.panel, _WIDEST_NAME // min(columns, 2)
        self.left = PlainAxis("left", panel.y, metrics, widest, wraps=is_short_forest(panel))
        self._add_axis(self.left, 1, 0)
        if not panel.text_rows:
            turned = figure_style.is_turned(panel.x, columns)
            self._add_axis(PlainAxis("bottom", panel.x, metrics, widest, turned), 2, 1)
        if panel.margin:
            right = PlainAxis("right", Axis(ticks=panel.margin), metrics, _WIDEST_NAME)
            right.setWidth(right.wanted_width)
            right.setPen(None)
            self._add_axis(right, 1, 2)
        if panel.title:
            self._grid.addItem(Title(panel.title, self), 0, 1)
        if scale := figure_style.color_bar(panel):
            self._grid.addItem(ColorBar(scale, metrics, self), 1, 3)

    def _add_axis(self, axis: PlainAxis, row: int, column: int) -> None:
        axis.linkToView(self.vb)
        axis.linkedViewChanged(self.vb)
        axis.setZValue(0.5)  # above an image
        self._grid.addItem(axis, row, column)
