"""Bare axes for the small charts that are painted inside the viewer."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from kitsview.core.columns import format_number
from kitsview.core.figure_style import round_step
from kitsview.core.properties import cached_property

_Align = Qt.AlignmentFlag


@dataclass(frozen=True)
class Chart:
    frame: QRectF
    metrics: QFontMetrics
    x_limits: tuple[float, float]
    y_limits: tuple[float, float]
    y_ticks: bool = True

    @cached_property
    def area(self) -> QRectF:
        line = self.metrics.height()
        left = self.metrics.horizontalAdvance("-0000") + 8 if self.y_ticks else 16
        return self.frame.adjusted(left, line + 8, -16, -2 * line - 6)

    def point(self, x: float, y: float) -> QPointF:
        (x0, x1), (y0, y1), area = self.x_limits, self.y_limits, self.area
        across, up = (x - x0) / (x1 - x0 or 1), (y - y0) / (y1 - y0 or 1)
        return QPointF(area.left() + across * area.width(), area.bottom() - up * area.height())

    def paint_axes(self, painter: QPainter, color: QColor, x_label: str, y_label: str) -> None:
        area, line = self.area, self.metrics.height()
        painter.setPen(color)
        painter.drawLine(QLineF(area.bottomLeft(), area.bottomRight()))
        painter.drawLine(QLineF(area.bottomLeft(), area.topLeft()))
        inner = self.frame.adjusted(6, 2, -6, -2)
        painter.drawText(inner, _Align.AlignLeft | _Align.AlignTop, y_label)
        painter.drawText(inner, _Align.AlignHCenter | _Align.AlignBottom, x_label)
        for x in _ticks(self.x_limits, area.width() / (4 * line)):
            at = self.point(x, self.y_limits[0])
            painter.drawLine(at, at + QPointF(0, 3))
            painter.drawText(
                QRectF(at.x() - 40, at.y() + 3, 80, line), _Align.AlignCenter, format_number(x)
            )
        for y in _ticks(self.y_limits, area.height() / (1.3 * line)) if self.y_ticks else ():
            at = self.point(self.x_limits[0], y)
            painter.drawLine(at, at - QPointF(3, 0))
            painter.drawText(
                QRectF(at.x() - 85, at.y() - line / 2, 80, line),
                _Align.AlignRight,
                format_number(y),
            )


def _ticks(limits: tuple[float, float], most: float) -> list[float]:
    step = round_step((limits[1] - limits[0] or 1) / max(most, 2))
    return (np.arange(np.ceil(limits[0] / step), np.floor(limits[1] / step) + 1) * step).tolist()
