"""What stands round a plot, besides its axes: its title and its colour bar."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QLinearGradient, QPainter
from PySide6.QtWidgets import QGraphicsWidget

from kitsview.core.columns import format_number
from kitsview.core.figure_style import ColorScale
from kitsview.gui.theme import current_theme
from kitsview.gui.widgets import tip

TITLE_PIXELS = 30
_GAP, _BAR_PIXELS, _TICK_PIXELS = 8, 10, 4
_SMALLEST_TEXT = 0.75
_Align, _Elide = Qt.AlignmentFlag, Qt.TextElideMode


class Title(QGraphicsWidget):
    """A long one is cut short, and never widens the figure."""

    def __init__(self, text: str, parent: QGraphicsWidget) -> None:
        super().__init__(parent)
        self._text = text
        self.setToolTip(tip(text))
        self.setMinimumHeight(TITLE_PIXELS)
        self.setMaximumHeight(TITLE_PIXELS)

    def paint(self, painter: QPainter, *_: object) -> None:
        area = self.rect().adjusted(4, 0, 0, 0)
        fitted = painter.fontMetrics().elidedText(self._text, _Elide.ElideRight, int(area.width()))
        painter.setPen(QColor(current_theme().muted))
        painter.drawText(area, _Align.AlignLeft | _Align.AlignVCenter, fitted)


class ColorBar(QGraphicsWidget):
    def __init__(self, scale: ColorScale, metrics: QFontMetrics, parent: QGraphicsWidget) -> None:
        super().__init__(parent)
        self._scale = scale
        values = np.linspace(scale.limits[1], scale.limits[0], 3)
        self._numbers = [format_number(float(f"{value:.3g}")) for value in values]
        numbers = max(map(metrics.horizontalAdvance, self._numbers))
        width = 2 * _GAP + _BAR_PIXELS + numbers + (metrics.height() + 2) * bool(scale.title)
        self.setMinimumWidth(width)
        self.setMaximumWidth(width)

    def paint(self, painter: QPainter, *_: object) -> None:
        theme, metrics, area = current_theme(), painter.fontMetrics(), self.rect()
        line = metrics.height()
        bar = QRectF(_GAP, line / 2, _BAR_PIXELS, area.height() - line)
        colors, anchors = QLinearGradient(bar.bottomLeft(), bar.topLeft()), self._scale.anchors
        for share, color in zip(np.linspace(0, 1, len(anchors)), anchors, strict=True):
            colors.setColorAt(share, QColor(color))
        painter.fillRect(bar, colors)
        painter.setPen(QColor(theme.text))
        for y, number in zip(np.linspace(bar.top(), bar.bottom(), 3), self._numbers, strict=True):
            painter.fillRect(QRectF(bar.right(), y - 0.5, _TICK_PIXELS, 1), QColor(theme.muted))
            box = QRectF(bar.right() + _GAP - 1, y - line / 2, area.width(), line)
            painter.drawText(box, _Align.AlignLeft, number)
        title = self._scale.title
        size = np.clip(area.height() / (metrics.horizontalAdvance(title) + 2), _SMALLEST_TEXT, 1)
        room = QRectF(0, 0, area.height() / size, line)
        painter.translate(area.right() - line, area.bottom())
        painter.rotate(-90)
        painter.scale(size, size)
        fitted = metrics.elidedText(title, _Elide.ElideMiddle, int(room.width()))
        painter.drawText(room, _Align.AlignCenter, fitted)
