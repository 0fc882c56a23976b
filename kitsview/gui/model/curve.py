"""A patient's predicted survival, small enough for a side panel."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from kitsview.analyses.modelling.task import Outcome
from kitsview.gui.theme import current_theme
from kitsview.gui.viewer.chart import Chart

_LINES_HIGH = 9


class SurvivalCurve(QWidget):
    def __init__(self, outcome: Outcome) -> None:
        super().__init__()
        self._outcome = outcome
        self.curves: list[np.ndarray] = []
        self.setFixedHeight(self.fontMetrics().height() * _LINES_HIGH)
        self.setAccessibleName("Predicted survival")

    def show_curves(self, recorded: np.ndarray, changed: np.ndarray | None) -> None:
        self.curves = [recorded] if changed is None else [recorded, changed]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        outcome, theme = self._outcome, current_theme()
        times = (0.0, *outcome.times)
        chart = Chart(QRectF(self.rect()), self.fontMetrics(), (0, times[-1]), (0, 100))
        heading = "Survival (%)" + ("; dashed if changed" if len(self.curves) > 1 else "")
        with QPainter(self) as painter:
            chart.paint_axes(painter, QColor(theme.muted), outcome.column.title, heading)
            if outcome.horizon is not None:
                painter.setPen(QPen(QColor(theme.muted), 1, Qt.PenStyle.DotLine))
                painter.drawLine(chart.point(outcome.horizon, 0), chart.point(outcome.horizon, 100))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place, curve in enumerate(self.curves):
                style = Qt.PenStyle.DashLine if place else Qt.PenStyle.SolidLine
                painter.setPen(QPen(QColor(theme.color(place)), 2, style))
                painter.drawPolyline(QPolygonF([*map(chart.point, times, [100, *100 * curve])]))
