"""Draws a case in a list: its thumbnail, its id and its mark."""

from bisect import bisect_left
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import (
    QEvent,
    QLineF,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QPointF,
    QRect,
    QSize,
    Qt,
    QTimer,
)
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QTransform
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListWidget,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from kitsview.gui.review.marking import SYMBOLS, Marking, verdict_color
from kitsview.gui.review.thumbnail_store import ThumbnailStore
from kitsview.gui.theme import THEMES, current_theme
from kitsview.gui.viewer.painting import grey_image, screen_pen
from kitsview.gui.viewer.planes import AXIAL, Slicing
from kitsview.gui.viewer.scene import Display
from kitsview.gui.widgets import tip
from kitsview.imaging.outlines import outline

if TYPE_CHECKING:
    from kitsview.cohort.thumbnails import Thumbnail

Index = QModelIndex | QPersistentModelIndex

SCALE_BAR_MM = 20
_SMALL, _PAD = 44, 3
_WINDOW_REST_MS = 150
_Align = Qt.AlignmentFlag


class Tiles(QStyledItemDelegate):
    """In a gallery the words go under the picture; in a plain list, beside a small one."""

    def __init__(
        self, view: QListWidget, store: ThumbnailStore, marking: Marking, display: Display
    ) -> None:
        super().__init__(view)
        self._view, self._store, self._marking, self._display = view, store, marking, display
        self._gallery = view.viewMode() == QListWidget.ViewMode.IconMode
        self._window = display.look.width, display.look.level
        self._picture = lru_cache(maxsize=100)(draw_thumbnail)
        self.side = _SMALL
        view.setItemDelegate(self)
        store.serve(self._on_screen)
        store.changed.connect(view.viewport().update)
        marking.changed.connect(view.viewport().update)
        store.picks.changed.connect(view.viewport().update)
        rest = QTimer(self, singleShot=True, interval=_WINDOW_REST_MS)
        rest.timeout.connect(self._take_window)
        display.changed.connect(rest.start)
        view.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            self._store.fill()
        return False

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        side = self.side + 2 * _PAD
        return QSize(side, side + (self._view.fontMetrics().height() + _PAD) * self._gallery)

    def picture_area(self, cell: QRect) -> QRect:
        return QRect(cell.left() + _PAD, cell.top() + _PAD, self.side, self.side)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        case, theme, cell = index.data(), current_theme(), option.rect
        entry, mark = self._store.entries.get(case), self._marking.mark_of(case)
        area = self.picture_area(cell)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(cell, QColor(theme.selection))
        if picked := self._store.picks.cases:
            if case in picked:
                painter.fillRect(area.adjusted(-2, -2, 2, 2), QColor(theme.accent))
            else:
                painter.setOpacity(0.35)
        painter.setPen(QColor(theme.text))
        if entry and entry.thumbnail:
            ratio = self._view.devicePixelRatioF()
            picture = self._picture(entry.thumbnail, round(self.side * ratio), *self._window)
            painter.drawImage(area, picture)
            if self._gallery:
                _paint_scale(painter, area, entry.thumbnail.width_mm)
        else:
            painter.fillRect(area, QColor(theme.problem if entry else theme.raised))
            broken = "Cannot be read" if self._gallery else "!"
            words = _Align.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(area, words, broken if entry else "…")

        line = option.fontMetrics.height()
        status = f"{SYMBOLS[mark.verdict]} {mark.verdict.title()}" if SYMBOLS[mark.verdict] else ""
        status = f"{status} {'✎' * bool(mark.comment)}".strip()
        if self._gallery:
            title = QRect(cell.left(), area.bottom() + _PAD, cell.width(), line)
            badge = QRect(area.left(), area.top(), area.width(), line)
            if status:
                painter.fillRect(badge, QColor(theme.base))
        else:
            left, top = area.right() + 2 * _PAD, area.center().y() - (line if status else line // 2)
            title = QRect(left, top, cell.right() - left, line)
            badge = title.translated(0, line)
        alignment = _Align.AlignCenter if self._gallery else _Align.AlignLeft
        name = option.fontMetrics.elidedText(case, Qt.TextElideMode.ElideLeft, title.width())
        painter.setPen(QColor(theme.text))
        painter.drawText(title, alignment, name)
        painter.setPen(QColor(verdict_color(mark.verdict)))
        painter.drawText(badge, alignment, status)
        painter.restore()

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        if case := index.data():
            entry = self._store.entries.get(case)
            lines = case, self._marking.mark_of(case).comment, entry.problem if entry else ""
            QToolTip.showText(event.globalPos(), tip("\n".join(filter(None, lines))), view)
        return True

    def _on_screen(self) -> list[str]:
        view, area = self._view, self._view.viewport().rect()
        if not view.isVisible() or view.visibleRegion().isEmpty():
            return []
        rows = range(view.count())
        first = bisect_left(rows, 0, key=lambda row: view.visualItemRect(view.item(row)).bottom())
        last = bisect_left(
            rows, area.bottom(), key=lambda row: view.visualItemRect(view.item(row)).top()
        )
        return [view.item(row).text() for row in rows[first:last]]

    def _take_window(self) -> None:
        if (window := (self._display.look.width, self._display.look.level)) != self._window:
            self._window = window
            self._view.viewport().update()


def draw_thumbnail(thumbnail: "Thumbnail", side: int, width: float, level: float) -> QImage:
    """In radiological orientation, with true proportions."""
    slicing, scale = Slicing(thumbnail.grid, AXIAL), side / thumbnail.width_mm
    corner = np.full(3, -0.5)
    corner[slicing.axis] = 0
    origin = (slicing.flatten(corner) - slicing.basis @ thumbnail.centre) * scale + side / 2
    picture = QImage(side, side, QImage.Format.Format_RGB32)
    picture.fill(Qt.GlobalColor.black)
    labels = slicing.pixels(thumbnail.labels, 0)
    colors = [
        QColor(color or THEMES["dark"].color(value - 1))
        for value, color in zip(thumbnail.values.tolist(), thumbnail.colors.tolist(), strict=True)
    ]
    with QPainter(picture) as painter:
        painter.setTransform(QTransform(*(slicing.pixel_steps.T * scale).ravel(), *origin))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        if thumbnail.pixels.size:
            painter.drawImage(0, 0, grey_image(slicing.pixels(thumbnail.pixels, 0), width, level))
        else:
            rows, columns = labels.shape
            stored = labels.tobytes()
            fill = QImage(stored, columns, rows, columns, QImage.Format.Format_Indexed8)
            fill.setColorTable([0, *(color.darker(200).rgb() for color in colors)])
            painter.drawImage(0, 0, fill)
        for number, color in enumerate(colors, 1):
            painter.setPen(screen_pen(color, max(1, side // 150)))
            edges = outline((labels == number).view(np.uint8))
            painter.drawLines([QLineF(*ends) for ends in edges.tolist()])
    return picture


def _paint_scale(painter: QPainter, area: QRect, width_mm: float) -> None:
    length, words = area.width() * SCALE_BAR_MM / width_mm, f"{SCALE_BAR_MM // 10} cm"
    metrics, start = painter.fontMetrics(), QPointF(area.left() + 4, area.bottom() - 5)
    ground = QRect(area.left(), 0, round(length) + metrics.horizontalAdvance(words) + 11, 0)
    ground.setTop(area.bottom() - metrics.ascent())
    ground.setBottom(area.bottom())
    painter.fillRect(ground, QColor(0, 0, 0, 150))
    painter.fillRect(round(start.x()), round(start.y()) - 1, round(length), 2, Qt.GlobalColor.white)
    painter.setPen(Qt.GlobalColor.white)
    painter.drawText(start + QPointF(length + 4, 4), words)
