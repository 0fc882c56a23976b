"""The brush, the eraser, and the tools that act on one click. Space uses each at the crosshair."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen

from kitsview.core.context import Context
from kitsview.gui.editing.editor import Editor, painted
from kitsview.gui.viewer.plane_view import PlaneView
from kitsview.gui.viewer.scene import label_color
from kitsview.gui.viewer.tool import Tool
from kitsview.imaging.editing.drawing import swept
from kitsview.imaging.editing.labelling import relabel
from kitsview.imaging.mask import Mask

Index = NDArray[np.float64]


class EditingTool(Tool):
    cursor = Qt.CursorShape.CrossCursor

    def __init__(self, editor: Editor) -> None:
        self.editor = editor

    def use_at(self, view: PlaneView, index: Index) -> None:
        raise NotImplementedError

    def press(self, view: PlaneView, event: QMouseEvent) -> None:
        if self.may_edit(view):
            self.use_at(view, view.index_at(event.position()))

    def drag(self, view: PlaneView, event: QMouseEvent) -> None:
        pass

    def key(self, view: PlaneView, event: QKeyEvent) -> bool:
        if used := event.key() == Qt.Key.Key_Space and self.may_edit(view):
            self.use_at(view, view.scene.cursor.astype(float))
        return used

    def may_edit(self, view: PlaneView) -> bool:
        if view.scene is not self.editor.scene:
            self.editor.workspace.news.emit("The case shown for comparison cannot be edited.")
            return False
        return self.editor.session is not None

    def pens(self, removing: bool) -> list[QPen]:
        """Dark under bright, which shows on any tissue."""
        color = label_color(self.editor.mask.labels, self.editor.choices.label)
        bright = QPen(QColor("white" if removing else color), 1.5)
        bright.setStyle(Qt.PenStyle.DashLine if removing else Qt.PenStyle.SolidLine)
        return [QPen(QColor(0, 0, 0, 160), 3), bright]


class Brush(EditingTool):
    title = "Brush"
    hint = "Drag to paint, with Ctrl to erase. + and - change the size."
    erases = False

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self._last: Index | None = None
        self._erasing = self.erases
        self._pointer: tuple[PlaneView, QPointF] | None = None
        editor.opened.connect(self._lift)
        editor.chosen.connect(lambda: self._pointer and self._pointer[0].update())

    def use_at(self, view: PlaneView, index: Index) -> None:
        self._last, self._erasing = index, self.erases
        self._sweep(view, index)
        self._lift()

    def press(self, view: PlaneView, event: QMouseEvent) -> None:
        if self.may_edit(view):
            self._last = view.index_at(event.position())
            self._follow(view, event)
            self._sweep(view, self._last)

    def drag(self, view: PlaneView, event: QMouseEvent) -> None:
        if self._last is not None:
            self._pointer = view, event.position()
            self._sweep(view, view.index_at(event.position()))
            view.update()

    def release(self, view: PlaneView, event: QMouseEvent) -> None:
        if self._pointer and self._pointer[1] != event.position():
            self.drag(view, event)
        self._lift()

    def hover(self, view: PlaneView, event: QMouseEvent | None) -> None:
        self._pointer = None
        if event and view.scene is self.editor.scene:
            self._follow(view, event)
        view.update()

    def key(self, view: PlaneView, event: QKeyEvent) -> bool:
        if self._last is None:
            return super().key(view, event)
        if cancelled := event.key() == Qt.Key.Key_Escape:
            self._last = None
            self.editor.cancel_stroke()
        return cancelled

    def paint(self, view: PlaneView, painter: QPainter) -> None:
        if self._pointer and self._pointer[0] is view and self.editor.session:
            radius = self.editor.choices.size_mm / 2 * view.pixels_per_mm
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(Qt.BrushStyle.NoBrush)
            for pen in self.pens(self._erasing):
                painter.setPen(pen)
                painter.drawEllipse(self._pointer[1], radius, radius)

    def put_down(self) -> None:
        self._pointer = None
        self._lift()

    def _follow(self, view: PlaneView, event: QMouseEvent) -> None:
        self._pointer = view, event.position()
        self._erasing = self.erases != bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)

    def _sweep(self, view: PlaneView, index: Index) -> None:
        assert self._last is not None
        choices, axis = self.editor.choices, view.slicing.axis
        start = self._last if self._last[axis] == index[axis] else index  # the wheel was turned
        grid, flat = self.editor.mask.grid, None if choices.in_3d else axis
        self._last = None
        with self.editor.explaining():
            region = swept(grid, start, index, choices.size_mm, flat)
            self.editor.draw(region, "Eraser" if self._erasing else "Brush", self._erasing)
            self._last = index

    def _lift(self) -> None:
        self._last = None
        self.editor.finish_stroke()


class Eraser(Brush):
    title = "Eraser"
    hint = "Drag to erase, with Ctrl to paint. + and - change the size."
    erases = True


class Fill(EditingTool):
    title = "Fill"
    hint = "Click inside an outline or, with an HU range, on the tissue to fill."

    def use_at(self, view: PlaneView, index: Index) -> None:
        seed, axis = view.scene.clipped(index), view.slicing.axis
        choices, image = self.editor.choices, view.scene.image

        def fill(mask: Mask, context: Context) -> Mask | tuple[Mask, str]:
            from kitsview.imaging.editing.filling import enclosed, flooded

            if not (choices.by_range and image):
                return painted(mask, enclosed(mask, choices.label, seed, axis), choices)
            limits, flat = (choices.low, choices.high), None if choices.in_3d else axis
            region, cut = flooded(image, seed, limits, choices.reach_mm, flat)
            remark = f"The fill stopped at its reach of {choices.reach_mm:g} mm." if cut else ""
            return painted(mask, region, choices), remark

        if np.array_equal(seed, np.rint(index)):
            self.editor.run(self.title, fill)

    def double_click(self, view: PlaneView, event: QMouseEvent) -> None:
        pass


class Relabel(EditingTool):
    title = "Relabel"
    hint = "Click a connected part of any label to give it the chosen one."

    def use_at(self, view: PlaneView, index: Index) -> None:
        seed, choices = np.rint(index).astype(np.int64), self.editor.choices
        skipped = view.display.look.hidden | {choices.label}

        def move(mask: Mask, context: Context) -> Mask:
            from kitsview.imaging.editing.filling import part_at

            for label, region in reversed(list(mask.regions.items())):
                if label not in skipped and region.contains(seed.tolist()):
                    part = part_at(region, seed)
                    return relabel(mask, label, choices.label, choices.locked, part)
            return mask

        self.editor.run("Relabel a part", move)

    def double_click(self, view: PlaneView, event: QMouseEvent) -> None:
        pass
