"""The pen that draws the strokes."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtGui import QInputEvent, QKeyEvent, QMouseEvent

from kitsview.gui.editing.tools import EditingTool
from kitsview.gui.segmenting.scribbles import Scribbles
from kitsview.gui.viewer.plane_view import PlaneView
from kitsview.imaging.editing.drawing import swept
from kitsview.imaging.editing.edges import joined
from kitsview.imaging.region import Region

_PEN_MM = 2.0


class Pen(EditingTool):
    title = "Scribble"
    hint = "Drag inside the tumour, and with Ctrl around it. Enter accepts, Backspace undoes."

    def __init__(self, scribbles: Scribbles) -> None:
        super().__init__(scribbles.editor)
        self._scribbles = scribbles
        self._stroke: tuple[Region, NDArray[np.float64]] | None = None
        """What is drawn so far, and where the pen is."""
        self._inside = True
        self.editor.opened.connect(self._drop)

    def press(self, view: PlaneView, event: QMouseEvent) -> None:
        self._begin(view, view.index_at(event.position()), event)

    def drag(self, view: PlaneView, event: QMouseEvent) -> None:
        self._extend(view, view.index_at(event.position()))

    def release(self, view: PlaneView, event: QMouseEvent) -> None:
        self.drag(view, event)
        self.put_down()

    def key(self, view: PlaneView, event: QKeyEvent) -> bool:
        match event.key():
            case Qt.Key.Key_Escape if self._stroke:
                self._stroke = Region.empty(self._stroke[0].grid), self._stroke[1]
                self.put_down()
            case _ if self._stroke:
                return False
            case Qt.Key.Key_Space:
                self._begin(view, view.scene.cursor.astype(float), event)
                self.put_down()
            case Qt.Key.Key_Return | Qt.Key.Key_Enter:
                self._scribbles.accept()
            case Qt.Key.Key_Backspace:
                self._scribbles.undo()
            case _:
                return False
        return True

    def put_down(self) -> None:
        if stroke := self._stroke:
            self._drop()
            self._scribbles.add(stroke[0], self._inside)

    def _begin(self, view: PlaneView, index: NDArray[np.float64], event: QInputEvent) -> None:
        if not self.may_edit(view):
            return
        if not view.scene.image:
            self.editor.workspace.news.emit(f"{view.scene.title} has no image to segment.")
            return
        other_side = bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        self._inside = self._scribbles.inside != other_side
        self._stroke = Region.empty(view.scene.image.grid), index
        self._extend(view, index)

    def _extend(self, view: PlaneView, index: NDArray[np.float64]) -> None:
        if self._stroke:
            (region, last), axis = self._stroke, view.slicing.axis
            start = last if last[axis] == index[axis] else index  # the wheel was turned
            region = joined(region, swept(region.grid, start, index, _PEN_MM, axis))
            self._stroke = region, index
            self._scribbles.sketch(region, self._inside)

    def _drop(self) -> None:
        self._stroke = None
