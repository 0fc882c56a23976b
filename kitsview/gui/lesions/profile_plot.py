"""Each label's axial area along the body. A click, a drag or an arrow key goes to that slice."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QWidget

from kitsview.gui.theme import current_theme
from kitsview.gui.viewer.scene import Scene, label_color
from kitsview.imaging.label_roles import kidney_labels
from kitsview.imaging.labels import LabelSet

if TYPE_CHECKING:
    from kitsview.imaging.lesions import AreaProfile

_X_TITLE, _Y_TITLE = "Position, feet to head (mm)", "Area (cm²)"
_GAP = 6
_Align = Qt.AlignmentFlag
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class ProfilePlot(QWidget):
    """The curves are drawn once, so that a slice step only moves a line."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self._scene = scene
        self.profiles: Mapping[int, AreaProfile] = {}
        self._low, self._high, self._step = 0.0, 1.0, 1.0
        self._curves = QPixmap()
        self._drawn_for: tuple[object, ...] = ()
        self.setMinimumHeight(8 * self.fontMetrics().height())
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Area profile")
        scene.changed.connect(self.update)

    def show_profiles(self, profiles: "Mapping[int, AreaProfile]") -> None:
        self.profiles, self._drawn_for = profiles, ()
        if profiles and (grid := self._scene.grid):
            self._step = abs(grid.steps[2, grid.anatomical_axes[2]])
            self._low = min(own.superior_mm[0] for own in profiles.values()) - 2 * self._step
            self._high = max(own.superior_mm[-1] for own in profiles.values()) + 2 * self._step
        self.update()

    def to_screen(self, superior_mm: float) -> QPointF:
        """The point on the horizontal axis."""
        area = self._plot_area()
        x = area.left() + area.width() * (superior_mm - self._low) / (self._high - self._low)
        return QPointF(x, area.bottom())

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.profiles or not self._scene.grid:
            return
        wanted = (self.size(), self.devicePixelRatioF(), current_theme())
        if wanted != self._drawn_for:
            self._curves, self._drawn_for = self._draw_curves(), wanted
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._curves)
            foot = self.to_screen(self._superior())
            if self._plot_area().left() <= foot.x() <= self._plot_area().right():
                painter.setPen(QPen(QColor(current_theme().text), 1 + self.hasFocus()))
                painter.drawLine(foot, QPointF(foot.x(), self._plot_area().top()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        area = self._plot_area()
        share = np.clip((event.position().x() - area.left()) / area.width(), 0, 1)
        self._go_to(self._low + share * (self._high - self._low))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.profiles and (steps := _STEPS.get(Qt.Key(event.key()))):
            self._go_to(self._superior() + steps * self._step)
        else:
            super().keyPressEvent(event)

    def _superior(self) -> float:
        """Of the middle of the crosshair's slice, as the profiles count it."""
        grid = self._scene.grid
        assert grid
        middle, axial = (np.array(grid.shape) - 1) / 2, grid.anatomical_axes[2]
        middle[axial] = self._scene.cursor[axial]
        return float(grid.to_world(middle)[2])

    def _go_to(self, superior_mm: float) -> None:
        if self.profiles and (grid := self._scene.grid):
            index, axial = self._scene.cursor.astype(float), grid.anatomical_axes[2]
            index[axial] += (superior_mm - self._superior()) / grid.steps[2, axial]
            self._scene.move_cursor(index)

    def _plot_area(self) -> QRectF:
        line = self.fontMetrics().height()
        left = self.fontMetrics().horizontalAdvance("000") + 6
        return QRectF(self.rect()).adjusted(left, line + 3, -8, -2 * line - 4)

    def _draw_curves(self) -> QPixmap:
        """Kidneys have a strip and a scale of their own, or they would flatten a small tumour."""
        curves = QPixmap(self.size() * self.devicePixelRatioF())
        curves.setDevicePixelRatio(self.devicePixelRatioF())
        curves.fill(Qt.GlobalColor.transparent)
        if not (mask := self._scene.mask):
            return curves
        kidneys = [value for value in self.profiles if value in kidney_labels(mask)]
        others = [value for value in self.profiles if value not in kidneys]
        groups, area = [group for group in (kidneys, others) if group], self._plot_area()
        height = (area.height() + _GAP) / len(groups)
        with QPainter(curves) as painter:
            painter.setFont(self.font())
            self._draw_captions(painter, mask.labels)
            for number, group in enumerate(groups):
                strip = QRectF(
                    area.left(), area.top() + number * height, area.width(), height - _GAP
                )
                self._draw_strip(painter, strip, group, mask.labels)
        return curves

    def _draw_strip(
        self, painter: QPainter, strip: QRectF, group: list[int], names: LabelSet
    ) -> None:
        theme, line = current_theme(), self.fontMetrics().height()
        top = 1.1 * max(self.profiles[value].area_cm2.max() for value in group)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.fillRect(strip, QColor(theme.base))
        for level in _ticks(0, top, strip.height() / line):
            y = strip.bottom() - strip.height() * level / top
            painter.setPen(QColor(theme.border))
            painter.drawLine(QLineF(strip.left(), y, strip.right(), y))
            painter.setPen(QColor(theme.muted))
            box = QRectF(0, max(y - 0.6 * line, strip.top() - 3), strip.left() - 4, line)
            painter.drawText(box, _Align.AlignRight | Qt.TextFlag.TextDontClip, f"{level:g}")
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for value in group:
            profile, color = self.profiles[value], QColor(label_color(names, value))
            edges = np.append(profile.superior_mm, profile.superior_mm[-1] + self._step)
            heights = np.pad(profile.area_cm2.repeat(2), 1) * strip.height() / top
            corners = zip((edges - self._step / 2).repeat(2), heights, strict=True)
            painter.setPen(QPen(theme.legible(color.name()), 1.3))
            painter.setBrush(QColor(color.red(), color.green(), color.blue(), 60))
            painter.drawPolygon(
                [QPointF(self.to_screen(s).x(), strip.bottom() - h) for s, h in corners]
            )

    def _draw_captions(self, painter: QPainter, names: LabelSet) -> None:
        line, width_of = self.fontMetrics().height(), self.fontMetrics().horizontalAdvance
        painter.setPen(QColor(current_theme().muted))
        for position in _ticks(self._low, self._high, self._plot_area().width() / (3 * line)):
            foot = self.to_screen(position)
            painter.drawLine(foot, foot + QPointF(0, 3))
            box = QRectF(foot.x() - 40, foot.y() + 3, 80, line)
            if self.rect().right() - foot.x() > line:
                painter.drawText(box, _Align.AlignCenter, f"{position:zg}".replace("-", "−"))
        painter.drawText(self.rect(), _Align.AlignLeft | _Align.AlignTop, _Y_TITLE)
        painter.drawText(self.rect(), _Align.AlignHCenter | _Align.AlignBottom, _X_TITLE)
        legend = self.rect().adjusted(width_of(_Y_TITLE) + 12, 0, 0, 0)
        for value in self.profiles:
            if width_of(title := f"■ {names[value].title}") <= legend.width():
                painter.setPen(current_theme().legible(label_color(names, value)))
                painter.drawText(legend, _Align.AlignTop, "■")
                painter.setPen(QColor(current_theme().text))
                painter.drawText(legend.adjusted(width_of("■ "), 0, 0, 0), title[2:])
                legend.adjust(width_of(title) + 8, 0, 0, 0)


def _ticks(low: float, high: float, most: float) -> list[float]:
    least = (high - low) / max(most, 2.5)
    power = 10 ** np.floor(np.log10(least))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= least)
    return (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step).tolist()
