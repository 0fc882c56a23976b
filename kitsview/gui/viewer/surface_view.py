"""The masks as shaded surfaces. Left turns or picks, right zooms, middle pans. No OpenGL."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QWidget

from kitsview.core.context import Context
from kitsview.gui import heap
from kitsview.gui.jobs import Jobs
from kitsview.gui.viewer.scene import Display, Scene, label_color
from kitsview.imaging.camera import FROM_THE_FRONT, Camera
from kitsview.imaging.grid import box_corners
from kitsview.imaging.label_roles import kidney_labels
from kitsview.imaging.region import Region, enclosing_box
from kitsview.imaging.value_map import ValueMap

if TYPE_CHECKING:
    from kitsview.imaging.meshes import Mesh
    from kitsview.imaging.rendering import Body, Picture

_DEGREES_PER_PIXEL, _DEGREES_PER_KEY, _PIXELS_PER_KEY = 0.5, 15, 20
_ZOOM_LIMITS = (0.2, 40.0)
_MARGIN = 22
_PAINTED = 0
"""Stands among the labels for the surface of a value map, which is then shown alone."""
_TEXT_COLOR = "#e8ebf0"
_Key, _Button, _Align = Qt.Key, Qt.MouseButton, Qt.AlignmentFlag
_ARROWS = {
    _Key.Key_Left: (-1, 0),
    _Key.Key_Right: (1, 0),
    _Key.Key_Up: (0, -1),
    _Key.Key_Down: (0, 1),
}
_ZOOM_KEYS = {_Key.Key_PageUp: 1, _Key.Key_PageDown: -1}
_REDRAWING = (QEvent.Type.Show, QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange)


class SurfaceView(QWidget):
    def __init__(self, scene: Scene, display: Display, jobs: Jobs) -> None:
        super().__init__()
        self.scene, self.display, self._jobs = scene, display, jobs
        self._meshing, self._drawing = f"surfaces {id(self)}", f"surface picture {id(self)}"
        self._pose = Camera()
        self._span: tuple[float, float] | None = None
        """The millimetres across and down that fit at zoom 1, once there is a mask to fit."""
        self._zoom = 1.0
        self._wanted: dict[int, Region] = {}
        self._meshes: dict[int, tuple[Region, Mesh]] = {}
        self._painted: ValueMap | None = None
        self._asked: tuple[object, ...] = ()
        self._picture: Picture | None = None
        self._pictured: list[Region] = []
        self._image, self._problem = QImage(), ""
        self._pressed = self._last = QPointF()
        self._dragged = False
        self.setMinimumSize(90, 90)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("3D view")
        scene.replaced.connect(self._take_scene)
        scene.changed.connect(self._follow)
        display.changed.connect(self._follow)

    @property
    def camera(self) -> Camera:
        across, down = self._span or (1, 1)
        room = [max(side - 2 * _MARGIN, _MARGIN) for side in (self.width(), self.height())]
        return replace(self._pose, pixels_per_mm=self._zoom * min(room[0] / across, room[1] / down))

    def to_screen(self, position: ArrayLike) -> QPointF:
        """Where a point in RAS mm is drawn."""
        return QRectF(self.rect()).center() + QPointF(*self.camera.project(position)[:2])

    def fit(self) -> None:
        """Show everything, from the front."""
        self._pose, self._span = replace(self._pose, axes=FROM_THE_FRONT), None
        self._follow()

    def event(self, event: QEvent) -> bool:
        if event.type() in _REDRAWING:
            self._follow()
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setPen(QColor(_TEXT_COLOR))
            if self._picture and self._wanted and not self._problem:
                area = QRectF(QPointF(), self._image.deviceIndependentSize())
                area.moveCenter(QRectF(self.rect()).center())
                painter.drawImage(area.topLeft(), self._image)
                self._paint_letters(painter)
                self._paint_crosshair(painter)
            elif not self._wanted or self._problem:
                message = self._problem or "No mask is shown."
                painter.drawText(
                    self.rect(), _Align.AlignCenter | Qt.TextFlag.TextWordWrap, message
                )
            painter.setPen(QColor(_TEXT_COLOR))
            painter.drawText(self.rect().adjusted(6, 4, 0, 0), _Align.AlignTop, "3D")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = self._last = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, buttons = event.position(), event.buttons()
        far = (point - self._pressed).manhattanLength() >= QApplication.startDragDistance() / 2
        if not buttons or not (self._dragged or far):
            return
        move, self._last, self._dragged = point - self._last, point, True
        if buttons & _Button.RightButton:
            self._zoom_by(1.01 ** -move.y())
        elif (
            buttons & _Button.MiddleButton or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        ):
            self._pan(move)
        else:
            self._turn(move * _DEGREES_PER_PIXEL)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._dragged and event.button() == _Button.LeftButton:
            self._pick(event.position())
        self._dragged = False
        self._follow()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom_by(1.0015 ** event.angleDelta().y())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = _Key(event.key())
        if key in _ARROWS and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._pan(QPointF(*_ARROWS[key]) * _PIXELS_PER_KEY)
        elif key in _ARROWS:
            self._turn(QPointF(*_ARROWS[key]) * _DEGREES_PER_KEY)
        elif key in _ZOOM_KEYS:
            self._zoom_by(1.2 ** _ZOOM_KEYS[key])
        elif key == _Key.Key_Home:
            self.fit()
        elif key in (_Key.Key_Return, _Key.Key_Enter):
            self._pick(QRectF(self.rect()).center())
        else:
            super().keyPressEvent(event)

    def _turn(self, degrees: QPointF) -> None:
        self._pose = self._pose.turned(degrees.x(), degrees.y())
        self._follow()

    def _pan(self, move: QPointF) -> None:
        self._pose = replace(self._pose, centre=self.camera.locate((-move.x(), -move.y(), 0)))
        self._follow()

    def _zoom_by(self, factor: float) -> None:
        self._zoom = float(np.clip(self._zoom * factor, *_ZOOM_LIMITS))
        self._follow()

    def _pick(self, point: QPointF) -> None:
        if not self._picture or not self._wanted:
            return
        samples = self._picture.pixels.shape[1] / self._image.deviceIndependentSize().width()
        offset = (point - QRectF(self.rect()).center()) * samples
        if hit := self._picture.pick(offset.x(), offset.y()):
            region = self._pictured[hit[0]]
            self.scene.jump_to(region.grid.to_world(region.nearest_voxel(hit[1])))

    def _take_scene(self) -> None:
        """The direction of view carries over to the next case."""
        for lane in (self._meshing, self._drawing):
            self._jobs.drop(lane)
        self._wanted, self._meshes, self._asked, self._pictured = {}, {}, (), []
        self._picture, self._span, self._problem = None, None, ""

    def _follow(self) -> None:
        """Ask for whatever is out of date. After a slice step, nothing is."""
        if not self.isVisible() or self.scene.provisional:
            return
        mask, hidden = self.scene.mask, self.display.look.hidden
        wanted = (
            {n: region for n, region in mask.regions.items() if n not in hidden} if mask else {}
        )
        painted = self.scene.value_map
        painted = painted if painted and painted.surface and painted.surface.voxels else None
        if bool(painted) != bool(self._painted):
            self._span = None
        self._painted = painted
        if painted and painted.surface:
            wanted = {_PAINTED: painted.surface}
        if wanted and not self._span:
            self._frame(wanted)
        if wanted != self._wanted:  # regions compare by identity
            self._wanted, self._problem = wanted, ""
            work = partial(_make_meshes, wanted, self._meshes)
            self._jobs.start(
                self._meshing, "", work, self._take_meshes, failed=self._fail, interrupt=False
            )
        self._draw()
        self.update()

    def _frame(self, regions: Mapping[int, Region]) -> None:
        grid = next(iter(regions.values())).grid
        corners = grid.to_world(box_corners(*enclosing_box(*regions.values())))
        across, deep, down = np.ptp(corners, axis=0).tolist()
        self._pose = replace(self._pose, centre=corners.mean(axis=0))
        wide, tall, _ = np.ptp(corners @ self._pose.axes.T, axis=0).tolist()
        self._span, self._zoom = (max(across, deep, wide), max(down, deep, tall)), 1.0

    def _take_meshes(self, meshes: "dict[int, tuple[Region, Mesh]]") -> None:
        present = {_PAINTED, *(self.scene.mask.regions if self.scene.mask else ())}
        self._meshes = {n: made for n, made in (self._meshes | meshes).items() if n in present}
        self._asked = ()
        self._follow()

    def _draw(self) -> None:
        mask, size, ratio = self.scene.mask, self.size(), self.devicePixelRatioF()
        shown = [value for value in self._wanted if value in self._meshes]
        if not mask or not shown:
            return
        asked = (
            shown,
            mask.labels,
            self._painted,
            self._pose,
            self._zoom,
            size,
            ratio,
            self._dragged,
        )
        if asked == self._asked:
            return
        from kitsview.imaging.rendering import Body

        self._asked = asked
        clear = kidney_labels(mask) or sorted(shown, key=lambda n: -self._wanted[n].voxels)[:1]
        bodies = []
        for value in shown:
            color = QColor("white" if value == _PAINTED else label_color(mask.labels, value))
            rgb = color.red(), color.green(), color.blue()
            bodies.append(Body(self._meshes[value][1], rgb, value in clear and len(shown) > 1))
        samples = ratio if self._dragged or ratio >= 2 else 2 * ratio
        work = partial(_make_picture, bodies, self._painted, self.camera, size, ratio, samples)
        done = partial(self._take_picture, [self._meshes[value][0] for value in shown])
        self._jobs.start(self._drawing, "", work, done, failed=self._fail, interrupt=False)

    def _take_picture(self, regions: list[Region], made: "tuple[Picture, QImage]") -> None:
        if not self._picture:  # later ones reuse the room, as the view turns
            heap.release_free_pages()
        self._pictured, (self._picture, self._image) = regions, made
        self.update()

    def _fail(self, error: Exception) -> None:
        self._problem = f"The surfaces cannot be drawn. {error}"
        self.update()

    def _paint_letters(self, painter: QPainter) -> None:
        """Each lies where its direction leaves the view, unless that points at the eye."""
        assert self._picture
        reach = np.array([self.width(), self.height()]) / 2 - 11
        for letters, way in zip(("RL", "AP", "SI"), self._picture.camera.axes[:2].T, strict=True):
            if (length := np.hypot(*way)) > 0.45:
                offset = QPointF(*way / np.hypot(*way / reach))
                for letter, sign in zip(letters, (1, -1), strict=True):
                    box = QRectF(0, 0, 20, 20)
                    box.moveCenter(QRectF(self.rect()).center() + offset * sign)
                    painter.setOpacity(float(length))
                    painter.drawText(box, _Align.AlignCenter, letter)
        painter.setOpacity(1)

    def _paint_crosshair(self, painter: QPainter) -> None:
        if not (self.display.look.crosshair and self.scene.grid and self._picture):
            return
        camera = replace(self._picture.camera, pixels_per_mm=self.camera.pixels_per_mm)
        x, y, _ = camera.project(self.scene.grid.to_world(self.scene.cursor))
        centre = QRectF(self.rect()).center() + QPointF(x, y)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(240, 228, 66, 220))
        painter.drawEllipse(centre, 4, 4)
        for way in camera.axes[:2].T.tolist():
            for arm in (QPointF(*way), -QPointF(*way)):
                painter.drawLine(centre + arm * 7, centre + arm * 30)


def _make_meshes(
    wanted: Mapping[int, Region], made: "Mapping[int, tuple[Region, Mesh]]", context: Context
) -> "dict[int, tuple[Region, Mesh]]":
    context.report(0.0)
    from kitsview.imaging.meshes import mesh_of

    meshes = {
        value: made[value]
        if value in made and np.array_equal(made[value][0].runs, region.runs)
        else (region, mesh_of(region, context.report))
        for value, region in wanted.items()
    }
    heap.release_free_pages()  # making them takes twice the room that they do
    return meshes


@lru_cache(maxsize=1)
def _tints(painted: ValueMap, mesh: "Mesh") -> NDArray[np.float32]:
    return np.ascontiguousarray(painted.colors_near(mesh.vertices) / 255, np.float32)


def _make_picture(
    bodies: "list[Body]",
    painted: ValueMap | None,
    camera: Camera,
    size: QSize,
    ratio: float,
    samples: float,
    _: Context,
) -> "tuple[Picture, QImage]":
    """With `samples` for each logical pixel's side, averaged down to the screen's `ratio`."""
    from kitsview.imaging.rendering import render

    if painted:
        bodies = [replace(body, tints=_tints(painted, body.mesh)) for body in bodies]
    columns, rows = round(size.width() * samples), round(size.height() * samples)
    enlarged = replace(camera, pixels_per_mm=camera.pixels_per_mm * samples)
    picture = render(bodies, enlarged, columns, rows)
    image = QImage(picture.pixels.data, columns, rows, QImage.Format.Format_RGB32).copy()
    image = image.scaled(size * ratio, mode=Qt.TransformationMode.SmoothTransformation)
    image.setDevicePixelRatio(ratio)
    return picture, image
