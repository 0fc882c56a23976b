"""Tools that change the view or measure the image. None changes a mask."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPolygonF

from kitsview.gui.viewer import captions
from kitsview.gui.viewer.chart import Chart
from kitsview.gui.viewer.painting import screen_pen
from kitsview.gui.viewer.tool import Tool
from kitsview.imaging.probing import disc_summary, line_profile

if TYPE_CHECKING:
    from kitsview.gui.viewer.plane_view import PlaneView

_COLOR = "#5cf0c0"
_GRIP_PIXELS = 8


class PanTool(Tool):
    title = "Pan"
    hint = "Drag to pan. With any tool, the right button zooms and the middle one pans."
    cursor = Qt.CursorShape.OpenHandCursor

    def press(self, view: "PlaneView", event: QMouseEvent) -> None:
        self._last = event.position()

    def drag(self, view: "PlaneView", event: QMouseEvent) -> None:
        view.pan_by(event.position() - self._last)
        self._last = event.position()


class WindowTool(Tool):
    title = "Window and level"
    hint = "Drag sideways for the width, and up or down for the level."
    cursor = Qt.CursorShape.SizeAllCursor

    def press(self, view: "PlaneView", event: QMouseEvent) -> None:
        self._start, self._look = event.position(), view.display.look

    def drag(self, view: "PlaneView", event: QMouseEvent) -> None:
        move, start = event.position() - self._start, self._look
        width, level = start.width * 1.005 ** move.x(), start.level + move.y() * start.width / 300
        digits = 0 if width >= 20 else 6
        view.display.set(width=max(round(width, digits), 1e-6), level=round(level, digits))

    def paint(self, view: "PlaneView", painter: QPainter) -> None:
        look, corner = view.display.look, captions.Align.AlignRight | captions.Align.AlignBottom
        captions.caption(
            painter, QRectF(view.rect()), corner, f"W {look.width:.5g}  L {look.level:z.5g}"
        )


@dataclass(eq=False)
class Ruler:
    """Two points on one slice, as fractional voxel indices."""

    axis: int
    ends: NDArray[np.float64]

    def is_on(self, view: "PlaneView") -> bool:
        return view.slicing.axis == self.axis and view.slice_index == self.ends[0, self.axis]

    def length_mm(self, view: "PlaneView") -> float:
        return float(np.linalg.norm(view.slicing.grid.steps @ (self.ends[1] - self.ends[0])))

    def text(self, view: "PlaneView") -> str:
        return f"{self.length_mm(view):.1f} mm"

    def paint(self, view: "PlaneView", painter: QPainter) -> None:
        line = QLineF(*map(view.to_screen, self.ends))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(screen_pen(_COLOR, 1.5 * painter.device().devicePixelRatioF()))
        for end in (line.p1(), line.p2()):
            painter.drawEllipse(end, 2.5, 2.5)
        anchor = self._paint_shape(painter, line)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        captions.caption_beside(painter, QRectF(view.rect()), anchor, self.text(view))

    def _paint_shape(self, painter: QPainter, line: QLineF) -> QPointF:
        """Returns where its words go."""
        painter.drawLine(line)
        return max(line.p1(), line.p2(), key=QPointF.x)


class Probe(Ruler):
    """A circle's centre, and a point on it."""

    def text(self, view: "PlaneView") -> str:
        image, radius = view.scene.image, self.length_mm(view)
        size = f"Diameter {2 * radius:.1f} mm"
        if not image or not (disc := disc_summary(image, self.ends[0], radius, self.axis)):
            return size
        return (
            f"Mean {disc.mean:z.1f} {view.scene.unit}, SD {disc.deviation:.1f}\n"
            f"{disc.lowest:z.5g} to {disc.highest:z.5g}, {disc.voxels:,} voxels\n{size}"
        )

    def _paint_shape(self, painter: QPainter, line: QLineF) -> QPointF:
        painter.drawEllipse(line.p1(), line.length(), line.length())
        return line.p1() + QPointF(line.length(), 0)


class Profile(Ruler):
    def paint(self, view: "PlaneView", painter: QPainter) -> None:
        super().paint(view, painter)
        if not view.scene.image:
            return
        along, values = line_profile(view.scene.image, *self.ends)
        known = np.isfinite(values)
        if not known.any():
            return
        frame = self._free_corner(view)
        chart = Chart(
            frame, view.fontMetrics(), (0, along[-1]), (values[known].min(), values[known].max())
        )
        painter.fillRect(frame, QColor(0, 0, 0, 215))
        unit = f" ({view.scene.unit})" if view.scene.unit else ""
        chart.paint_axes(
            painter, captions.TEXT_COLOR, "Distance along the line (mm)", f"Value{unit}"
        )
        painter.setPen(QColor(_COLOR))
        painter.drawPolyline(QPolygonF(list(map(chart.point, along[known], values[known]))))

    def _free_corner(self, view: "PlaneView") -> QRectF:
        """Where the chart hides least of the line, and of the length beside its end."""
        width, height = min(view.width() * 0.52, 460), min(max(view.height() * 0.3, 115), 220)
        points = [view.to_screen(index) for index in np.linspace(self.ends[0], self.ends[1], 12)]
        points.append(points[-1] + QPointF(60, 0))
        corners = [
            QRectF(left, top, width, height)
            for left in (view.width() - width - 18, 18)
            for top in (view.height() - height - 30, 22)
        ]
        return min(corners, key=lambda frame: sum(map(frame.contains, points)))


class MeasuringTool(Tool):
    """Draws one kind of measurement, and moves the ends of those that are there."""

    cursor = Qt.CursorShape.CrossCursor

    def __init__(self, kind: type[Ruler], title: str, how: str) -> None:
        self._kind, self.title = kind, title
        self.hint = f"{how} Drag an end to move it; Backspace removes the last."
        self._held: tuple[Ruler, int] | None = None

    def press(self, view: "PlaneView", event: QMouseEvent) -> None:
        drawn = view.scene.measurements
        for each in (each for each in drawn if each.is_on(view)):
            for end, index in enumerate(each.ends):
                if QLineF(view.to_screen(index), event.position()).length() < _GRIP_PIXELS:
                    self._held = each, end
                    return
        if self._kind is Profile:  # there is room for one chart
            drawn[:] = [each for each in drawn if not isinstance(each, Profile)]
        drawn.append(self._kind(view.slicing.axis, np.array([view.index_at(event.position())] * 2)))
        self._held = drawn[-1], 1

    def drag(self, view: "PlaneView", event: QMouseEvent) -> None:
        if self._held and self._held[0].is_on(view):
            each, end = self._held
            moved = slice(None) if isinstance(each, Probe) and end == 0 else end
            each.ends[moved] += view.index_at(event.position()) - each.ends[end]
            view.update()

    def release(self, view: "PlaneView", event: QMouseEvent) -> None:
        view.scene.measurements[:] = [m for m in view.scene.measurements if m.length_mm(view) > 0]
        self._held = None
        view.update()

    def key(self, view: "PlaneView", event: QKeyEvent) -> bool:
        if (
            event.key() not in (Qt.Key.Key_Backspace, Qt.Key.Key_Delete)
            or not view.scene.measurements
        ):
            return False
        view.scene.measurements.pop()
        view.scene.changed.emit()
        return True
