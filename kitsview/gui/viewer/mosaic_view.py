"""The slices through one lesion, side by side."""

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QWidget

from kitsview.gui.viewer import captions
from kitsview.gui.viewer.captions import Align
from kitsview.gui.viewer.painting import SlicePainter
from kitsview.gui.viewer.planes import AXIAL, Plane, Slicing
from kitsview.gui.viewer.scene import Display, Scene
from kitsview.imaging.grid import box_corners
from kitsview.imaging.region import Box, Region

_SMALLEST_TILE = 130
_MOST_TILES = 40
_MARGIN_MM = 12
_BARE_REACH_MM = 50


class MosaicView(QWidget):
    """It shows the lesion nearest the crosshair, or with no mask the crosshair's surroundings."""

    chosen = Signal()

    def __init__(self, scene: Scene, display: Display) -> None:
        super().__init__()
        self.scene, self.display, self.plane = scene, display, AXIAL
        self._lesion: tuple[Region, Region] | None = None
        """A label's region, and the part of it that is on show."""
        self._tiles: list[tuple[QRectF, int, QTransform]] = []
        self._painters: dict[int, SlicePainter] = {}
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Mosaic")
        scene.changed.connect(self.update)
        scene.jumped.connect(self.choose_lesion)
        scene.replaced.connect(self.choose_lesion)
        display.changed.connect(self.update)

    @property
    def slices(self) -> list[int]:
        return [index for _, index, _ in self._tiles]

    def set_plane(self, plane: Plane) -> None:
        self.plane = plane
        self.choose_lesion()

    def choose_lesion(self) -> None:
        self._lesion, self._painters = None, {}
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if not self.scene.grid:
                return
            slicing = Slicing(self.scene.grid, self.plane)
            box = self._box()
            self._lay_out(slicing, box)
            self._painters = {
                n: self._painters.get(n) or SlicePainter(slicing) for n in self.slices
            }
            for tile, index, transform in self._tiles:
                painter.setClipRect(tile)
                painter.setTransform(transform)
                self._painters[index].paint(painter, self.scene, self.display.look, index)
                painter.resetTransform()
                captions.caption(painter, tile, Align.AlignRight | Align.AlignTop, str(index + 1))
                if index == self.scene.cursor[slicing.axis]:
                    painter.drawRect(tile.adjusted(0, 0, -1, -1))
            painter.setClipping(False)
            first, _, transform = self._tiles[0]
            captions.side_letters(painter, first, self.plane.letters[:3] + " ")
            captions.scale_bar(painter, first, transform.m11())
            total = box[1][slicing.axis] - box[0][slicing.axis]
            place = "through the lesion" if self._lesion else "around the crosshair"
            heading = f"{self.plane.name}: {len(self._tiles)} of the {total} slices {place}"
            captions.caption(
                painter, QRectF(self.rect()), Align.AlignLeft | Align.AlignTop, heading
            )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for tile, index, transform in self._tiles:
            if tile.contains(event.position()) and self.scene.grid:
                flat = transform.inverted()[0].map(event.position())
                self.scene.move_cursor(
                    self._painters[index].slicing.index_at(flat.toTuple(), index)
                )

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.chosen.emit()

    def _box(self) -> Box:
        from kitsview.imaging.parts import Parts

        scene, grid = self.scene, self.scene.grid
        assert grid
        region = scene.mask.region(scene.main_label) if scene.mask and scene.main_label else None
        if not region or not region.voxels:
            self._lesion = None
            reach = _BARE_REACH_MM / np.array(grid.spacing)
            return scene.clipped(scene.cursor - reach), scene.clipped(scene.cursor + reach) + 1
        if not self._lesion or self._lesion[0] is not region:
            parts = Parts.connected(region)
            self._lesion = region, parts[parts.nearest(grid.to_world(scene.cursor))]
        return self._lesion[1].box

    def _lay_out(self, slicing: Slicing, box: Box) -> None:
        top = self.fontMetrics().height() + 8
        width, height = self.width(), self.height() - top
        room = max((width // _SMALLEST_TILE) * (height // _SMALLEST_TILE), 1)
        first, last = box[0][slicing.axis], box[1][slicing.axis] - 1
        count = min(last - first + 1, room, _MOST_TILES)
        indices = np.rint(np.linspace(first, last, count)).astype(int)[:: -slicing.forward]
        columns = max(range(1, count + 1), key=lambda n: min(width / n, height / -(-count // n)))
        size = np.array([width / columns, height / -(-count // columns)])
        corners = slicing.flatten(box_corners(*box))
        scale = min(size / (np.ptp(corners, axis=0) + 2 * _MARGIN_MM))
        self._tiles = []
        for number, index in enumerate(indices.tolist()):
            origin = size * (number % columns, number // columns) + (0, top)
            x, y = origin + size / 2 - corners.mean(axis=0) * scale
            tile = QRectF(*origin, *(size - 2))
            self._tiles.append((tile, index, QTransform(scale, 0, 0, scale, x, y)))
