"""One panel of a figure, as a pyqtgraph plot."""

import html
from collections.abc import Mapping
from functools import partial
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFontMetrics

from kitsview.core import figure_style
from kitsview.core.columns import format_number
from kitsview.core.figures import Axis, HeatMap, Line, Mark, Panel, Rule
from kitsview.gui.plots.axes import PlainAxis
from kitsview.gui.plots.layers import color_map_of, layer_for
from kitsview.gui.plots.marks import Scales, color_of
from kitsview.gui.theme import current_theme
from kitsview.gui.widgets import tip
from kitsview.report.panel_shape import is_short_forest

_WIDEST_NAME = 230


def legend_lines(heading: str, named: Mapping[str, Mark]) -> list[str]:
    """As rich text."""
    lines = [html.escape(heading)] if heading else []
    for name, mark in named.items():
        dashed = isinstance(mark, Rule) or getattr(mark, "style", "") == "dashed"
        symbol = "╍" if dashed else "━" if isinstance(mark, Line) else "●"
        words = html.escape(name).replace(" ", "&nbsp;")
        lines.append(f'<span style="color:{color_of(mark).name()}">{symbol}</span>&nbsp;{words}')
    return lines


class Plot(pg.PlotItem):
    def __init__(self, panel: Panel, columns: int, metrics: QFontMetrics) -> None:
        widest, turned = _WIDEST_NAME // min(columns, 2), figure_style.is_turned(panel.x, columns)
        self.left = PlainAxis("left", panel.y, metrics, widest, wraps=is_short_forest(panel))
        bottom = PlainAxis("bottom", panel.x, metrics, widest, turned)
        right = PlainAxis("right", Axis(ticks=panel.margin), metrics, _WIDEST_NAME)
        super().__init__(
            axisItems={"left": self.left, "bottom": bottom, "right": right}, enableMenu=False
        )
        self.panel = panel
        self.layers = [layer_for(mark, panel) for mark in panel.marks]
        for layer in self.layers:
            for item in layer.items:
                self.vb.addItem(item)
        for layer in self.layers:
            for item in layer.overlays:
                self.vb.addItem(item, ignoreBounds=True)
        self.hideButtons()
        self.left.setWidth(self.left.wanted_width)
        right.setWidth(right.wanted_width)
        right.setPen(None)
        self.showAxis("right", bool(panel.margin))
        self.vb.setAspectLocked(panel.square)
        if panel.title:
            self.setTitle(
                html.escape(panel.title), color=current_theme().muted, size="9pt", justify="left"
            )
            self.titleLabel.setToolTip(tip(panel.title))
            self.vb.sigResized.connect(partial(self._fit_title, metrics))
            self.titleLabel.updateMin = lambda: None  # or a long title would widen the figure
            self.titleLabel.setMinimumWidth(1)
            self.titleLabel._sizeHint = {}
        if panel.text_rows:
            self.setFixedHeight(
                (metrics.height() + 2) * panel.text_rows + 30 * bool(panel.title) + 4
            )
            self.hideAxis("bottom")
            self.setMouseEnabled(False, False)
            self.left.setPen(None)
        elif is_short_forest(panel):
            self.setMaximumHeight(metrics.height() * (4 * len(panel.y.ticks) + 10))
        self._color_bar: pg.ColorBarItem | None = None
        self._add_color_bar()
        self.reset_range()

    def close(self) -> None:
        """The bar is a plot too. Left open, it crashes on a resize that comes after removal."""
        if self._color_bar is not None:
            self._color_bar.close()
        super().close()

    def reset_range(self) -> None:
        panel, scales = self.panel, Scales.of(self.panel)
        self.vb.enableAutoRange()
        if any(isinstance(mark, HeatMap) for mark in panel.marks):
            self.vb.setDefaultPadding(0)
        if panel.x.limits:
            self.setXRange(*scales.x(panel.x.limits), padding=0.02)
        if panel.y.limits:
            self.setYRange(*scales.y(panel.y.limits), padding=0 if panel.y.ticks else 0.02)

    def _fit_title(self, metrics: QFontMetrics, box: Any) -> None:
        fitted = metrics.elidedText(
            self.panel.title, Qt.TextElideMode.ElideRight, round(box.width())
        )
        self.titleLabel.setText(html.escape(fitted))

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

    def _add_color_bar(self) -> None:
        if scale := figure_style.color_bar(self.panel):
            theme, (low, high) = current_theme(), scale.limits
            self._color_bar = bar = pg.ColorBarItem(
                scale.limits, 10, color_map_of(scale), interactive=False, colorMapMenu=False
            )
            bar.axis.setTicks(
                [
                    [
                        (value, format_number(float(f"{value:.3g}")))
                        for value in (low, (low + high) / 2, high)
                    ]
                ]
            )
            bar.axis.setStyle(hideOverlappingLabels=False)
            bar.axis.setLabel(html.escape(scale.title), color=theme.text)
            bar.axis.setTextPen(theme.text)
            bar.axis.enableAutoSIPrefix(False)
            bar.axis.setWidth(58)
            self.layout.addItem(bar, 2, 5)
