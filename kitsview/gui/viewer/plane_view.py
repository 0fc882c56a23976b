"""One plane of a scene, with ITK-SNAP's mouse: left moves the crosshair, right zooms, middle pans."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from kitsview.gui.viewer.painting import SlicePainter, screen_pen
from kitsview.gui.viewer.planes import Plane, Slicing
from kitsview.gui.viewer.scene import Display, Scene
from kitsview.gui.viewer.tool import Tool
from kitsview.imaging.grid import box_corners
from kitsview.imaging.region import enclosing_box

_CONTEXT_MM = 60
"""Anatomy shown around the mask when a case opens."""
_ZOOM_LIMITS = (0.1, 400.0)
_CROSSHAIR_GAP = 9
_TEXT_COLOR = "#e8ebf0"
_Align = Qt.AlignmentFlag
_EDGES = (
    _Align.AlignLeft | _Align.AlignVCenter,
    _Align.AlignRight | _Align.AlignVCenter,
    _Align.AlignTop | _Align.AlignHCenter,
    _Align.AlignBottom | _Align.AlignHCenter,
)
_ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_SLICE_KEYS = {Qt.Key.Key_PageUp: 1, Qt.Key.Key_PageDown: -1, Qt.Key.Key_F: 1, Qt.Key.Key_B: -1}


class PlaneView(QWidget):
    pointed = Signal(object)
    """The voxel under the pointer, or None."""

    def __init__(self, plane: Plane, scene: Scene, display: Display) -> None:
        super().__init__()
        self.plane, self.scene, self.display = plane, scene, display
        self._painter: SlicePainter | None = None
        self._centre = np.zeros(2)
        self._span = np.ones(2)
        """The flat millimetres that must fit in the widget at zoom 1."""
        self._zoom = 1.0
        self._drag_start = self._drag_last = QPointF()
        self._dragging: Tool | None = None
        self._wheel_rest = 0
        self.setMinimumSize(90, 90)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName(f"{plane.name} view")
        scene.replaced.connect(self._take_scene)
        scene.changed.connect(self.update)
        scene.jumped.connect(self._reveal_cursor)
        display.changed.connect(self.update)
        display.tool_changed.connect(self._take_tool)

    @property
    def slicing(self) -> Slicing:
        assert self._painter
        return self._painter.slicing

    @property
    def slice_index(self) -> int:
        return int(self.scene.cursor[self.slicing.axis])

    @property
    def pixels_per_mm(self) -> float:
        return self._zoom * float(min(np.array([self.width(), self.height()]) / self._span))

    def to_screen(self, index: ArrayLike) -> QPointF:
        return self._transform().map(QPointF(*self.slicing.flatten(index)))

    def index_at(self, point: QPointF) -> NDArray[np.float64]:
        return self.slicing.index_at(self._flat_at(point), self.slice_index)

    def fit(self, whole: bool = True) -> None:
        """Show the whole image, or the mask with some anatomy around it."""
        grid, mask = self.scene.grid, self.scene.mask
        if not grid:
            return
        low, high = np.zeros(3), np.array(grid.shape, float)
        if not whole and mask and mask.regions:
            margin = _CONTEXT_MM / np.array(grid.spacing) / (1 if self.scene.image else 3)
            mask_low, mask_high = enclosing_box(*mask.regions.values())
            low, high = np.maximum(mask_low - margin, low), np.minimum(mask_high + margin, high)
        low[self.slicing.axis], high[self.slicing.axis] = self.slice_index, self.slice_index + 1
        corners = self.slicing.flatten(box_corners(low, high))
        self._centre, self._span, self._zoom = corners.mean(axis=0), np.ptp(corners, axis=0), 1.0
        self.update()

    def zoom_by(self, factor: float, about: QPointF) -> None:
        anchor = self._flat_at(about)
        self._zoom *= np.clip(self.pixels_per_mm * factor, *_ZOOM_LIMITS) / self.pixels_per_mm
        self._centre += anchor - self._flat_at(about)
        self.update()

    def step_slice(self, steps: int) -> None:
        cursor = self.scene.cursor.copy()
        cursor[self.slicing.axis] += steps * self.slicing.forward
        self.scene.move_cursor(cursor)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if self._painter:
                painter.setTransform(self._transform())
                self._painter.paint(painter, self.scene, self.display.look, self.slice_index)
                painter.resetTransform()
                self._paint_crosshair(painter)
                self._paint_marker(painter)
                self._paint_captions(painter)
                self.display.tool.paint(self, painter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_start = self._drag_last = event.position()
        shift = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if self._painter and event.button() == Qt.MouseButton.LeftButton and not shift:
            self._dragging = self.display.tool
            self._dragging.press(self, event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._drag_start = self._drag_last = event.position()
        if self._painter and event.button() == Qt.MouseButton.LeftButton:
            self._dragging = self.display.tool
            self._dragging.double_click(self, event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragging and event.button() == Qt.MouseButton.LeftButton:
            tool, self._dragging = self._dragging, None
            tool.release(self, event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._painter:
            return
        point, buttons = event.position(), event.buttons()
        move, self._drag_last = point - self._drag_last, point
        left = bool(buttons & Qt.MouseButton.LeftButton)
        shift = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        if self._dragging:
            self._dragging.drag(self, event)
        elif buttons & Qt.MouseButton.MiddleButton or (left and shift):
            self._centre -= np.array([move.x(), move.y()]) / self.pixels_per_mm
            self.update()
        elif buttons & Qt.MouseButton.RightButton:
            self.zoom_by(1.01 ** -move.y(), self._drag_start)
        elif shift:
            self.scene.move_cursor(self.index_at(point))
        else:
            self.display.tool.hover(self, event)
        self._point_at(point)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self._painter:
            return
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(1.0015 ** event.angleDelta().y(), event.position())
        else:
            self._wheel_rest += event.angleDelta().y()  # a touchpad sends fractions of a notch
            notches = int(self._wheel_rest / 120)
            self._wheel_rest -= notches * 120
            self.step_slice(notches)
        self._point_at(event.position())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        stride = 5 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1
        if self._painter and self.display.tool.key(self, event):
            return
        if self._painter and key in _SLICE_KEYS:
            self.step_slice(_SLICE_KEYS[key] * stride)
        elif self._painter and key in _ARROWS:
            cursor = self.scene.cursor.copy()
            signs = np.sign(self.slicing.pixel_steps.diagonal()).astype(int)
            cursor[self.slicing.in_plane] += signs * _ARROWS[key] * stride
            self.scene.move_cursor(cursor)
        else:
            super().keyPressEvent(event)
        self.pointed.emit(None)

    def leaveEvent(self, event: QEvent) -> None:
        self.display.tool.hover(self, None)
        self.pointed.emit(None)

    def _take_tool(self) -> None:
        self._dragging = None
        self.setCursor(self.display.tool.cursor)
        self.update()

    def _take_scene(self) -> None:
        self._dragging = None
        grid = self.scene.grid
        self._painter = SlicePainter(Slicing(grid, self.plane)) if grid else None
        self.fit(whole=False)

    def _reveal_cursor(self) -> None:
        visible = QRectF(self.rect()).adjusted(20, 20, -20, -20)
        if self._painter and not visible.contains(self.to_screen(self.scene.cursor)):
            self._centre = self.slicing.flatten(self.scene.cursor)

    def _transform(self) -> QTransform:
        scale = self.pixels_per_mm
        x, y = np.array([self.width(), self.height()]) / 2 - self._centre * scale
        return QTransform(scale, 0, 0, scale, x, y)

    def _flat_at(self, point: QPointF) -> NDArray[np.float64]:
        flat = self._transform().inverted()[0].map(point)
        return np.array([flat.x(), flat.y()])

    def _point_at(self, point: QPointF) -> None:
        index = np.rint(self.index_at(point))
        voxel = self.scene.clipped(index)
        self.pointed.emit(voxel if np.array_equal(voxel, index) else None)

    def _paint_crosshair(self, painter: QPainter) -> None:
        if not self.display.look.crosshair:
            return
        centre, far = self.to_screen(self.scene.cursor), self.width() + self.height()
        painter.setPen(QColor(240, 228, 66, 130))
        for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            reach = far + abs(centre.x()) + abs(centre.y())
            painter.drawLine(centre + way * _CROSSHAIR_GAP, centre + way * reach)

    def _paint_marker(self, painter: QPainter) -> None:
        if self.scene.marker is None:
            return
        ends = self.slicing.grid.to_index(self.scene.marker)
        if round(ends[0, self.slicing.axis]) == self.slice_index:
            line = QLineF(*map(self.to_screen, ends))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(screen_pen("white", 1.5 * self.devicePixelRatioF()))
            painter.drawLine(line)
            painter.drawEllipse(line.p1(), 6, 6)

    def _paint_captions(self, painter: QPainter) -> None:
        slicing = self.slicing
        heading = self.plane.name
        if slicing.tilt_degrees >= 1:
            heading += f", {slicing.tilt_degrees:.0f}° oblique"
        count = f"{self.slice_index + 1} / {slicing.grid.shape[slicing.axis]}"
        captions = [
            *zip(self.plane.letters, _EDGES, strict=True),
            (heading, _Align.AlignLeft | _Align.AlignTop),
            (count, _Align.AlignRight | _Align.AlignTop),
        ]
        area = self.rect().adjusted(6, 4, -6, -4)
        painter.setPen(QColor(_TEXT_COLOR))
        for text, alignment in captions:
            box = painter.boundingRect(area, alignment, text)
            painter.fillRect(box.adjusted(-3, 0, 3, 0), QColor(0, 0, 0, 170))
            painter.drawText(area, alignment, text)
