"""One plane of a scene. As in ITK-SNAP, the right button zooms and the middle one pans."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QEvent, QLineF, QMargins, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QEnterEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from kitsview.gui.viewer import captions
from kitsview.gui.viewer.captions import Align
from kitsview.gui.viewer.painting import SlicePainter, screen_pen
from kitsview.gui.viewer.planes import AXIAL, Plane, Slicing, slicing_of
from kitsview.gui.viewer.scene import Display, Scene
from kitsview.gui.viewer.tool import Tool
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import enclosing_box

_CONTEXT_MM = 60
"""Anatomy shown around the mask when a case opens."""
_ZOOM_LIMITS = (0.1, 400.0)
_CROSSHAIR_GAP = 9
_LEGEND_WIDTH = 500
_ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_SLICE_KEYS = {Qt.Key.Key_PageUp: 1, Qt.Key.Key_PageDown: -1, Qt.Key.Key_F: 1, Qt.Key.Key_B: -1}


class PlaneView(QWidget):
    pointed = Signal(object, object)
    """The scene, and the voxel under the pointer or None."""
    moved = Signal()
    """It was zoomed or panned."""
    maximised = Signal(object)

    def __init__(self, plane: Plane, scene: Scene, display: Display) -> None:
        super().__init__()
        self.plane, self.scene, self.display = plane, scene, display
        self._painter: SlicePainter | None = None
        self._centre = np.zeros(2)
        self._span = np.ones(2)
        """The flat millimetres that must fit in the widget at zoom 1."""
        self._zoom = 1.0
        self._drag_start = self._drag_last = QPointF()
        self._backdrop = QPixmap()
        self._backdrop_key: tuple[object, ...] = ()
        self._backdrop_mask: Mask | None = None
        self._dragging: Tool | None = None
        self._wheel_rest = 0
        self.setMinimumSize(90, 90)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName(f"{plane.name} view")
        self.moved.connect(self.update)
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
        across, down = self._span.tolist()
        return self._zoom * min(self.width() / across, self.height() / down)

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
        self._centre, self._span = self.slicing.framing((low, high), self.slice_index)
        self._zoom = 1.0
        self.moved.emit()

    def zoom_by(self, factor: float, about: QPointF) -> None:
        anchor = self._flat_at(about)
        self._zoom *= np.clip(self.pixels_per_mm * factor, *_ZOOM_LIMITS) / self.pixels_per_mm
        self._centre += anchor - self._flat_at(about)
        self.moved.emit()

    def pan_by(self, move: QPointF) -> None:
        self._centre -= np.array(move.toTuple()) / self.pixels_per_mm
        self.moved.emit()

    def frame_like(self, other: "PlaneView", offset: NDArray[np.float64]) -> None:
        """Take another view's scale, and its centre moved by an offset in RAS mm."""
        centre = other.slicing.grid.to_world(
            other.slicing.index_at(other._centre, other.slice_index)
        )
        self._centre = self.slicing.basis @ (centre + offset)
        self._span, self._zoom = other._span, other._zoom
        self.update()

    def set_plane(self, plane: Plane) -> None:
        self.plane = plane
        self._take_scene()

    def step_slice(self, steps: int) -> None:
        cursor = self.scene.cursor.copy()
        cursor[self.slicing.axis] += steps * self.slicing.forward
        self.scene.move_cursor(cursor)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if not self._painter:
                painter.fillRect(self.rect(), Qt.GlobalColor.black)
                return
            painter.drawPixmap(0, 0, self._backdrop_at(painter.deviceTransform().m11()))
            self._paint_crosshair(painter)
            self._paint_marker(painter)
            for measurement in self.scene.measurements:
                if measurement.is_on(self):
                    measurement.paint(self, painter)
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
            self.pan_by(move)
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
        self.pointed.emit(self.scene, None)

    def enterEvent(self, event: QEnterEvent) -> None:
        if isinstance(
            QApplication.focusWidget(), PlaneView
        ):  # keys go to the view under the pointer
            self.setFocus()

    def leaveEvent(self, event: QEvent) -> None:
        self.display.tool.hover(self, None)
        self.pointed.emit(self.scene, None)

    def _take_tool(self) -> None:
        self._dragging = None
        self.setCursor(self.display.tool.cursor)
        self.update()

    def _take_scene(self) -> None:
        self._dragging, self._backdrop_key, self._backdrop_mask = None, (), None
        grid = self.scene.grid
        self._painter = None
        if grid:
            prepared = self.scene.prepared.pop(self.plane, None)
            self._painter = prepared or SlicePainter(slicing_of(grid, self.plane))
        self.fit(whole=False)

    def _reveal_cursor(self) -> None:
        visible = QRectF(self.rect()).adjusted(20, 20, -20, -20)
        if self._painter and not visible.contains(self.to_screen(self.scene.cursor)):
            self._centre = self.slicing.flatten(self.scene.cursor)

    def _transform(self) -> QTransform:
        scale, (x, y) = self.pixels_per_mm, self._centre.tolist()
        left, top = self.width() / 2 - x * scale, self.height() / 2 - y * scale
        return QTransform(scale, 0, 0, scale, left, top)

    def _flat_at(self, point: QPointF) -> NDArray[np.float64]:
        flat = self._transform().inverted()[0].map(point)
        return np.array([flat.x(), flat.y()])

    def _point_at(self, point: QPointF) -> None:
        index = np.rint(self.index_at(point))
        voxel = self.scene.clipped(index)
        self.pointed.emit(self.scene, voxel if np.array_equal(voxel, index) else None)

    def _paint_crosshair(self, painter: QPainter) -> None:
        if not self.display.look.crosshair:
            return
        centre, far = self.to_screen(self.scene.cursor), self.width() + self.height()
        painter.setPen(QColor(240, 228, 66, 130))
        painter.setClipRect(self.rect().marginsRemoved(QMargins(18, 22, 18, 22)))  # off the letters
        reach = far + centre.manhattanLength()
        for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(centre + way * _CROSSHAIR_GAP, centre + way * reach)
        painter.setClipping(False)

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

    def _backdrop_at(self, pixel_ratio: float) -> QPixmap:
        """The slice with its captions, kept while only the crosshair or a tool moves over it."""
        assert self._painter
        scene, look, transform = self.scene, self.display.look, self._transform()
        layers = (scene.image, scene.changed_region, scene.value_map, scene.sketch)
        key = (*layers, look, self.slice_index, transform, self.size(), pixel_ratio)
        drawn, self._backdrop_mask = self._backdrop_mask, scene.mask
        if key != self._backdrop_key or (
            drawn is not scene.mask and self._on_slice(drawn) != self._on_slice(scene.mask)
        ):
            self._backdrop_key, self._backdrop = key, QPixmap(self.size() * pixel_ratio)
            self._backdrop.setDevicePixelRatio(pixel_ratio)
            self._backdrop.fill(Qt.GlobalColor.black)
            with QPainter(self._backdrop) as painter:
                painter.setFont(self.font())
                painter.setTransform(transform)
                self._painter.paint(painter, scene, look, self.slice_index)
                painter.resetTransform()
                self._paint_captions(painter)
        return self._backdrop

    def _on_slice(self, mask: Mask | None) -> object:
        """Equal for two masks that look the same here, as most strokes leave two of the views."""
        if not mask:
            return None
        place = self.slicing.axis, self.slice_index
        return mask.labels, {
            n: own.section(*place).runs.tobytes() for n, own in mask.regions.items()
        }

    def _paint_captions(self, painter: QPainter) -> None:
        slicing, area, slab_mm = self.slicing, QRectF(self.rect()), self.display.look.slab_mm
        heading = [self.plane.name, self.scene.phase]
        heading += [f"{slicing.tilt_degrees:.0f}° oblique"] if slicing.tilt_degrees >= 1 else []
        heading += [f"MIP {slab_mm} mm"] if slab_mm and self.scene.image else []
        count = f"{self.slice_index + 1} / {slicing.grid.shape[slicing.axis]}"
        captions.side_letters(painter, area, self.plane.letters)
        captions.caption(
            painter, area, Align.AlignLeft | Align.AlignTop, "\n".join(filter(None, heading))
        )
        captions.caption(painter, area, Align.AlignRight | Align.AlignTop, count)
        captions.scale_bar(painter, area, self.pixels_per_mm)
        # Side by side, the planes are small, and one legend does for all.
        if self.scene.value_map and (self.plane is AXIAL or self.width() > _LEGEND_WIDTH):
            captions.color_bar(painter, area, self.scene.value_map)
