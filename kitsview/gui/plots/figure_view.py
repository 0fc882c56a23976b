"""A figure on screen. Left drag is a lasso and a click opens a patient; the wheel zooms."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QImage, QKeyEvent, QMouseEvent, QPainter, QPolygonF
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from kitsview.core.figures import Figure, Rule
from kitsview.gui.plots.layers import Found, Layer
from kitsview.gui.plots.marks import Floats
from kitsview.gui.plots.plot import Plot
from kitsview.gui.theme import current_theme
from kitsview.gui.widgets import tip
from kitsview.report.panel_shape import legend_apart

_LEFT = Qt.MouseButton.LeftButton
_GRIP_PIXELS = 6


@dataclass
class _Drag:
    """It outlives the plots, which are replaced as the parameter moves."""

    place: int
    parameter: str
    value: float | None = None


class FigureView(pg.GraphicsLayoutWidget):
    case_clicked = Signal(str)
    cases_picked = Signal(object, bool)
    """With whether to add them to the selection, as Shift asks."""
    parameter_set = Signal(str, float)
    """By dragging a rule."""

    def __init__(self, figure: Figure, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.plots: list[Plot] = []
        self._lasso: list[QPointF] = []
        self._drag: _Drag | None = None
        self.setBackground(current_theme().base)
        self.setMinimumSize(220, 140)
        self.ci.setContentsMargins(4, 8, 12, 6)
        self.show_figure(figure)

    def show_figure(self, figure: Figure) -> None:
        for plot in self.plots:
            self.ci.layout.removeItem(plot)
            self.scene().removeItem(plot)
            plot.deleteLater()
        self.plots = [Plot(panel, figure.columns, self.fontMetrics()) for panel in figure.panels]
        self.setAccessibleName(figure.title)
        _, apart = legend_apart(figure)
        for place, plot in enumerate(self.plots):
            if not apart:
                plot.add_legend()
            same_column = self.plots[place % figure.columns :: figure.columns]
            plot.left.setWidth(max(each.left.wanted_width for each in same_column))
            self.ci.layout.addItem(plot, *divmod(place, figure.columns))  # laid out once, below
            if plot.panel.text_rows and place >= figure.columns:
                plot.vb.setXLink(self.plots[place - figure.columns].vb)
        self.ci.layout.activate()
        self.resizeEvent(None)  # the last figure's largest height may have shrunk the layout
        self._place_dragged_rule()

    def show_selection(self, selected: Collection[str], open_case: str | None) -> None:
        for plot in self.plots:
            for layer in plot.layers:
                layer.show(selected, open_case)

    def found_at(self, point: QPointF) -> Found | None:
        if not (plot := self._plot_at(point)):
            return None
        at = np.array(plot.vb.mapSceneToView(self.mapToScene(point.toPoint())).toTuple())
        finds = (layer.find(at, np.array(plot.vb.viewPixelSize())) for layer in plot.layers)
        return min(filter(None, finds), key=lambda found: found[0], default=None)

    def viewportEvent(self, event: QEvent) -> bool:
        # The scene answers a resting pointer with its own, empty, tip, in place of the hover's.
        if isinstance(event, QHelpEvent) and self._plot_at(QPointF(event.pos())):
            return True
        return bool(super().viewportEvent(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != _LEFT:
            super().mousePressEvent(event)
        elif grip := self._grip_at(event.position()):
            plot, layer = grip
            self._drag = _Drag(self.plots.index(plot), layer.mark.sets)
        else:
            self._lasso = [event.position()]

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag:
            self._drag_to(self._drag, event.position())
        elif self._lasso:
            self._lasso.append(event.position())
            self.viewport().update()
        elif event.buttons():
            super().mouseMoveEvent(event)
        elif grip := self._grip_at(event.position()):
            is_upright = grip[1].mark.x is not None
            self.viewport().setCursor(
                Qt.CursorShape.SplitHCursor if is_upright else Qt.CursorShape.SplitVCursor
            )
            QToolTip.showText(event.globalPosition().toPoint(), tip("Drag to move it."), self)
        else:
            _, details, cases = self.found_at(event.position()) or (0, "", ())
            self.viewport().setCursor(
                Qt.CursorShape.PointingHandCursor if len(cases) else Qt.CursorShape.ArrowCursor
            )
            QToolTip.showText(event.globalPosition().toPoint(), tip(details), self)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() != _LEFT:
            super().mouseReleaseEvent(event)
        elif self._drag:
            self._drag = None
        elif self._lasso:
            lasso, self._lasso = QPolygonF([*self._lasso, event.position()]), []
            adding = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            size = lasso.boundingRect().size()
            if size.width() + size.height() >= QApplication.startDragDistance():
                self.cases_picked.emit(self._cases_in(lasso), adding)
            elif (
                len(cases := (self.found_at(event.position()) or (0, "", ()))[2]) == 1
                and not adding
            ):
                self.case_clicked.emit(str(cases[0]))
            else:
                self.cases_picked.emit(frozenset(cases), adding)
            self.viewport().update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        for plot in reversed(self.plots):
            plot.reset_range()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.cases_picked.emit(frozenset(), False)
        else:
            event.ignore()

    def drawForeground(self, painter: QPainter, area: QRectF) -> None:
        if len(self._lasso) > 1:
            fill = QColor(current_theme().accent)
            painter.setPen(fill)
            fill.setAlpha(35)
            painter.setBrush(fill)
            painter.drawPolygon(
                QPolygonF([self.mapToScene(point.toPoint()) for point in self._lasso])
            )

    def _grip_at(self, point: QPointF) -> tuple[Plot, Layer] | None:
        if plot := self._plot_at(point):
            at = plot.vb.mapSceneToView(self.mapToScene(point.toPoint())).toTuple()
            for layer in _grips(plot):
                axis = int(layer.mark.x is None)
                gap = abs(layer.items[0].value() - at[axis]) / plot.vb.viewPixelSize()[axis]
                if gap <= _GRIP_PIXELS:
                    return plot, layer
        return None

    def _dragged(self, drag: _Drag) -> list[Layer]:
        plots = self.plots[drag.place : drag.place + 1]
        return [own for plot in plots for own in _grips(plot) if own.mark.sets == drag.parameter]

    def _drag_to(self, drag: _Drag, point: QPointF) -> None:
        for layer in self._dragged(drag)[:1]:
            box, which = self.plots[drag.place].vb, int(layer.mark.x is None)
            axis = (layer.panel.x, layer.panel.y)[which]
            at = box.mapSceneToView(self.mapToScene(point.toPoint())).toTuple()[which]
            drag.value = float(np.clip(at, *box.viewRange()[which]))
            self._place_dragged_rule()
            value = 10**drag.value if axis.log else drag.value
            value = np.clip(value, *axis.limits) if axis.limits else value
            self.parameter_set.emit(drag.parameter, float(value))

    def _place_dragged_rule(self) -> None:
        if self._drag and self._drag.value is not None:
            for layer in self._dragged(self._drag):
                layer.items[0].setValue(self._drag.value)

    def _plot_at(self, point: QPointF) -> Plot | None:
        place = self.mapToScene(point.toPoint())
        return next(
            (plot for plot in self.plots if plot.vb.sceneBoundingRect().contains(place)), None
        )

    def _cases_in(self, lasso: QPolygonF) -> frozenset[str]:
        """The lasso is filled as pixels, so a point costs one look-up however wiggly it is."""
        filled = QImage(self.size(), QImage.Format.Format_Grayscale8)
        filled.fill(0)
        with QPainter(filled) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor("white"))
            painter.drawPolygon(lasso, Qt.FillRule.WindingFill)
        held = np.array(filled.constBits()).reshape(filled.height(), -1) > 0
        return frozenset().union(
            *(
                layer.lasso(partial(self._are_held, held, plot))
                for plot in self.plots
                for layer in plot.layers
            )
        )

    def _are_held(
        self, held: NDArray[np.bool_], plot: Plot, x: Floats, y: Floats
    ) -> NDArray[np.bool_]:
        to_pixels = plot.vb.childGroup.sceneTransform() * self.viewportTransform()
        across, down = x * to_pixels.m11() + to_pixels.dx(), y * to_pixels.m22() + to_pixels.dy()
        shown = self.mapFromScene(plot.vb.sceneBoundingRect()).boundingRect() & self.rect()
        seen = (across >= shown.left()) & (across <= shown.right())
        seen &= (down >= shown.top()) & (down <= shown.bottom())
        seen[seen] = held[down[seen].astype(int), across[seen].astype(int)]
        return seen


def _grips(plot: Plot) -> list[Layer]:
    return [layer for layer in plot.layers if isinstance(layer.mark, Rule) and layer.mark.sets]
