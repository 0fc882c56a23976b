"""Words and scales drawn over an image, in the widget's pixels."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QLinearGradient, QPainter

from kitsview.core.columns import format_number
from kitsview.core.figure_style import round_step
from kitsview.imaging.value_map import ValueMap

Align = Qt.AlignmentFlag
TEXT_COLOR = QColor("#e8ebf0")
BACKING = QColor(0, 0, 0, 170)
_EDGES = (
    Align.AlignLeft | Align.AlignVCenter,
    Align.AlignRight | Align.AlignVCenter,
    Align.AlignTop | Align.AlignHCenter,
    Align.AlignBottom | Align.AlignHCenter,
)


def caption(painter: QPainter, area: QRectF, alignment: Align, text: str) -> None:
    area = area.adjusted(6, 4, -6, -4)
    painter.fillRect(painter.boundingRect(area, alignment, text).adjusted(-3, 0, 3, 0), BACKING)
    painter.setPen(TEXT_COLOR)
    painter.drawText(area, alignment, text)


def caption_beside(painter: QPainter, area: QRectF, point: QPointF, text: str) -> None:
    """To the right of a point, but kept within the area."""
    size = painter.boundingRect(area, Align.AlignLeft, text).size()
    left = max(min(point.x() + 4, area.right() - size.width() - 12), area.left())
    top = max(min(point.y() - size.height() / 2 - 4, area.bottom() - size.height() - 8), area.top())
    caption(painter, QRectF(left, top, area.width(), area.height()), Align.AlignLeft, text)


def side_letters(painter: QPainter, area: QRectF, letters: str) -> None:
    for letter, edge in zip(letters, _EDGES, strict=True):
        if letter != " ":
            caption(painter, area, edge, letter)


def scale_bar(painter: QPainter, area: QRectF, pixels_per_mm: float) -> None:
    length_mm = round_step(min(area.width() / 9, 70) / pixels_per_mm)
    length, line = length_mm * pixels_per_mm, painter.fontMetrics().height()
    left, y = area.left() + 8, area.bottom() - 9
    text = f"{format_number(length_mm)} mm"
    width = max(length, painter.fontMetrics().horizontalAdvance(text))
    painter.fillRect(QRectF(left - 4, y - line - 4, width + 8, line + 9), BACKING)
    painter.setPen(TEXT_COLOR)
    painter.drawText(QRectF(left, y - line - 3, width, line), Align.AlignCenter, text)
    painter.drawLines(
        [
            QLineF(left, y, left + length, y),
            *(QLineF(x, y - 2, x, y + 2) for x in (left, left + length)),
        ]
    )


def color_bar(painter: QPainter, area: QRectF, value_map: ValueMap) -> None:
    if value_map.classes:
        _class_legend(painter, area, value_map)
        return
    low, high = map(format_number, value_map.limits)
    above = area.adjusted(0, 0, 0, -11)
    caption(
        painter, above, Align.AlignRight | Align.AlignBottom, f"{value_map.title}\n{low} to {high}"
    )
    bar = QRectF(area.right() - 103, area.bottom() - 13, 100, 8)
    gradient = QLinearGradient(bar.topLeft(), bar.topRight())
    for position, color in enumerate(value_map.anchors):
        gradient.setColorAt(position / (len(value_map.anchors) - 1), QColor(color))
    painter.fillRect(bar, gradient)


def _class_legend(painter: QPainter, area: QRectF, value_map: ValueMap) -> None:
    line, words = painter.fontMetrics().lineSpacing(), area.adjusted(0, 0, -12, 0)
    caption(
        painter,
        words,
        Align.AlignRight | Align.AlignBottom,
        "\n".join([value_map.title, *value_map.classes]),
    )
    for place, color in enumerate(reversed(value_map.anchors)):
        top = area.bottom() - 4 - line * (place + 0.5) - 4
        painter.fillRect(QRectF(area.right() - 13, top, 9, 9), QColor(color))
