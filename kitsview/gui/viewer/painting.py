"""Draws one slice of a scene: image, then masks, then a changed contour."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform
from shiboken6 import wrapInstance

from kitsview.core.figure_style import shades
from kitsview.gui.viewer.planes import PLANES, Slicing, slicing_of
from kitsview.gui.viewer.scene import CHANGED_COLOR, Look, Scene, label_color
from kitsview.imaging.outlines import outline
from kitsview.imaging.region import Region
from kitsview.imaging.value_map import ValueMap
from kitsview.imaging.volume import Volume
from kitsview.study.loading import LoadedCase

_NO_IMAGE_COLOR = "#14161a"
_BARE_MASK_OPACITY = 0.45
_BATCH = 4


@dataclass(frozen=True)
class _Overlay:
    origin: QPointF
    fill: QImage
    edges: NDArray[np.float64]
    """Rows of (x1, y1, x2, y2), which is how Qt lays out an array of QLineF."""


class SlicePainter:
    """Keeps the last slice's pictures, so that moving the crosshair or panning only redraws."""

    def __init__(self, slicing: Slicing) -> None:
        self.slicing = slicing
        self._grey_key: tuple[Any, ...] = ()
        self._grey = QImage()
        self._batch_key: tuple[Any, ...] = ()
        self._batch: NDArray[Any] = np.empty(0)
        self._overlays: dict[tuple[Region, int], _Overlay | None] = {}

    @classmethod
    def prepare(cls, loaded: LoadedCase, look: Look) -> None:
        """Give a case a painter for each plane that already holds its first slice."""
        for plane in PLANES if (grid := loaded.grid) else ():
            assert grid
            made = loaded.prepared[plane] = cls(slicing_of(grid, plane))
            _ = made.slicing.pixel_steps, made.slicing.tilt_degrees
            index = round(grid.to_index(loaded.focus)[made.slicing.axis])
            if loaded.image and 0 <= index < grid.shape[made.slicing.axis]:
                made._grey_image(loaded.image, look, index)
            for region in loaded.shown_mask.regions.values() if loaded.shown_mask else ():
                made._overlays[region, index] = made._overlay(region, index)

    def paint(self, painter: QPainter, scene: Scene, look: Look, slice_index: int) -> None:
        """The painter's coordinates are the slicing's flat millimetres."""
        painter.save()
        painter.setTransform(self._pixel_transform(slice_index), True)
        if scene.image:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, look.smooth)
            painter.drawImage(0, 0, self._grey_image(scene.image, look, slice_index))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        else:
            columns, rows = (self.slicing.grid.shape[axis] for axis in self.slicing.in_plane)
            painter.fillRect(QRectF(0, 0, columns, rows), QColor(_NO_IMAGE_COLOR))
        drawn = scene.value_map
        # An outline would cover it.
        is_thin = drawn and not drawn.faint and bool(drawn.classes or drawn.rim)
        if drawn and not is_thin:
            self._paint_map(painter, drawn, slice_index)
        self._paint_overlays(painter, scene, look, slice_index)
        if drawn and is_thin:
            self._paint_map(painter, drawn, slice_index)
        painter.restore()

    def _pixel_transform(self, slice_index: int) -> QTransform:
        """Pixel (0, 0) spans 0 to 1, so its corner is half a voxel before the first centre."""
        corner = np.full(3, -0.5)
        corner[self.slicing.axis] = slice_index
        return QTransform(*self.slicing.pixel_steps.T.ravel(), *self.slicing.flatten(corner))

    def _grey_image(self, image: Volume, look: Look, slice_index: int) -> QImage:
        key = (image, slice_index, look.width, look.level, look.slab_mm)
        if key != self._grey_key:
            is_step = self._grey_key[:1] == (image,) and not look.slab_mm
            if is_step and image.array.strides[self.slicing.axis] == image.array.itemsize:
                values = self._from_batch(image, slice_index)
            else:
                values = self.slicing.slab(image.array, slice_index, look.slab_mm)
            self._grey_key, self._grey = key, grey_image(values, look.width, look.level)
        return self._grey

    def _from_batch(self, image: Volume, slice_index: int) -> NDArray[Any]:
        """Where slices interleave in memory, as KiTS's axial ones do, four cost as one."""
        number, place = divmod(slice_index, _BATCH)
        if self._batch_key != (image, number):
            self._batch_key = image, number
            self._batch = self.slicing.interleaved(image.array, number * _BATCH, _BATCH)
        return self._batch[:, :, place]

    def _paint_map(self, painter: QPainter, value_map: ValueMap, slice_index: int) -> None:
        volume, slicing = value_map.volume, self.slicing
        low = np.rint(slicing.grid.to_index(volume.affine[:3, 3])).astype(int)
        if 0 <= (own_index := slice_index - low[slicing.axis]) < volume.array.shape[slicing.axis]:
            values = slicing.pixels(volume.array, own_index)
            steps = np.nan_to_num(1.5 + 254 * value_map.fractions(values))
            image = _image(steps.astype(np.uint8), QImage.Format.Format_Indexed8)
            alpha = 90 if value_map.faint else 180 if value_map.classes else 215
            image.setColorTable(_map_table(tuple(value_map.anchors), alpha))
            painter.drawImage(QPointF(*low[slicing.in_plane]), image)

    def _paint_overlays(self, painter: QPainter, scene: Scene, look: Look, index: int) -> None:
        mask = scene.mask if look.masks else None
        opacity = look.opacity if scene.image else max(look.opacity, _BARE_MASK_OPACITY)
        layers = [
            (
                region,
                label_color(mask.labels, value),
                "outline" if scene.value_map else look.style,
                1.0,
            )
            for value, region in (mask.regions.items() if mask else ())
            if mask and value not in look.hidden
        ]
        if scene.changed_region and look.masks:
            layers.append((scene.changed_region, CHANGED_COLOR, "outline", 2.0))
        layers += [(region, color, "both", 1.0) for color, region in scene.sketch.items()]
        kept, self._overlays = self._overlays, {}
        for region, color, style, width in layers:
            key = region, index
            overlay = self._overlays[key] = kept[key] if key in kept else self._overlay(*key)
            if overlay and style != "outline":
                fill = QColor(color)
                fill.setAlphaF(opacity)
                overlay.fill.setColorTable([0, fill.rgba()])
                painter.drawImage(overlay.origin, overlay.fill)
            if overlay and style != "fill":
                painter.setPen(screen_pen(color, width * painter.device().devicePixelRatioF()))
                lines: Any = wrapInstance(overlay.edges.ctypes.data, QLineF)
                painter.drawLines(lines, len(overlay.edges))

    def _overlay(self, region: Region, slice_index: int) -> _Overlay | None:
        section = self.slicing.section(region, slice_index)
        if section is None:
            return None
        pixels, origin = section
        edges = np.ascontiguousarray(outline(pixels) + np.concatenate([origin, origin]))
        return _Overlay(QPointF(*origin), _image(pixels, QImage.Format.Format_Indexed8), edges)


def grey_image(values: NDArray[Any], width: float, level: float) -> QImage:
    scaled = values.copy("K").astype(np.float32, copy=False)  # a plain copy gathers twice as fast
    scaled *= 255 / width
    scaled += 0.5 - (level / width - 0.5) * 255
    scaled.clip(0, 255, out=scaled)
    if values.dtype.kind == "f":
        scaled[np.isnan(scaled)] = 0
    grey = np.ascontiguousarray(scaled.astype(np.uint8))
    rows, columns = grey.shape
    image = QImage(grey.data, columns, rows, columns, QImage.Format.Format_Grayscale8)
    return image.convertToFormat(QImage.Format.Format_RGB32)  # which Qt scales far faster


@cache
def _map_table(anchors: tuple[str, ...], alpha: int) -> list[int]:
    colors = shades(anchors, np.linspace(0, 1, 255)).tolist()
    return [0, *(QColor(r, g, b, alpha).rgba() for r, g, b in colors)]


def screen_pen(color: QColor | str, width: float = 1.0) -> QPen:
    """A pen whose width is in device pixels at any zoom."""
    pen = QPen(QColor(color), width)
    pen.setCosmetic(True)
    return pen


def _image(pixels: NDArray[np.uint8], kind: QImage.Format) -> QImage:
    rows, columns = pixels.shape
    return QImage(pixels.tobytes(), columns, rows, columns, kind).copy()
