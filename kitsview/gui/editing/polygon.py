"""An outline of clicked or freehand vertices, which can be moved until it is accepted."""

from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPolygonF

from kitsview.gui.editing.editor import Editor
from kitsview.gui.editing.tools import EditingTool, Index
from kitsview.gui.viewer.plane_view import PlaneView
from kitsview.imaging.editing.drawing import polygon

_GRAB_PIXELS = 6
_FREEHAND_PIXELS = 5
_HANDLE_PIXELS = 2.5


class Polygon(EditingTool):
    title = "Polygon"
    hint = "Click or drag an outline. Enter accepts, Backspace takes a vertex back, Esc cancels."

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self.vertices: list[Index] = []
        self._view: PlaneView | None = None
        self._axis = 0
        self._pointer: QPointF | None = None
        self._pressed: QPointF | None = None
        self._held: int | None = None
        self._moved = False
        editor.scene.replaced.connect(self.put_down)
        editor.chosen.connect(self._redraw)

    def use_at(self, view: PlaneView, index: Index) -> None:
        if self._draws_in(view):
            self.vertices.append(index)
            self._redraw()

    def press(self, view: PlaneView, event: QMouseEvent) -> None:
        if self.may_edit(view) and self._draws_in(view):
            self._pressed, self._moved = event.position(), False
            gaps = [_gap(point, event.position()) for point in self._points()]
            self._held = gaps.index(min(gaps)) if gaps and min(gaps) <= _GRAB_PIXELS else None
            if self._held is None:
                self.use_at(view, view.index_at(event.position()))

    def drag(self, view: PlaneView, event: QMouseEvent) -> None:
        if self._pressed is None:
            return
        point, self._pointer = event.position(), None
        if self._held is not None:
            self._moved |= _gap(point, self._pressed) > _HANDLE_PIXELS
            if self._moved:
                self.vertices[self._held] = view.index_at(point)
        elif _gap(point, self._pressed) >= _FREEHAND_PIXELS:
            self._pressed = point
            self.vertices.append(view.index_at(point))
        self._redraw()

    def release(self, view: PlaneView, event: QMouseEvent) -> None:
        closed = self._held == 0 and not self._moved and len(self.vertices) > 2
        self._pressed = self._held = None
        if closed:
            self.accept()

    def double_click(self, view: PlaneView, event: QMouseEvent) -> None:
        self.press(view, event)  # quick clicks far apart can arrive as a double one
        if self._held is not None and len(self.vertices) > 2:
            self.accept()

    def hover(self, view: PlaneView, event: QMouseEvent | None) -> None:
        self._pointer = event.position() if event and view is self._view else None
        self._redraw()

    def key(self, view: PlaneView, event: QKeyEvent) -> bool:
        key = event.key() if self.vertices else None
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.accept()
        elif key == Qt.Key.Key_Backspace:
            self.vertices.pop()
            self._pressed = self._held = None
            self._redraw()
        elif key == Qt.Key.Key_Escape:
            self.put_down()
        else:
            return super().key(view, event)
        return True

    def accept(self) -> None:
        """Fill it on the slice that is on show."""
        assert self._view
        if len(self.vertices) < 3:
            self.editor.told.emit("A polygon needs three vertices.")
            return
        editor, index = self.editor, int(self.editor.scene.cursor[self._axis])
        with editor.explaining():
            region = polygon(editor.mask.grid, self.vertices, self._axis, index)
            editor.draw(region, self.title, editor.choices.polygon_removes)
            editor.finish_stroke()
            self.put_down()

    def paint(self, view: PlaneView, painter: QPainter) -> None:
        if not (self.vertices and view is self._view and view.slicing.axis == self._axis):
            return
        points = self._points()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pen in self.pens(self.editor.choices.polygon_removes):
            painter.setPen(pen)
            painter.drawPolyline(QPolygonF(points))
        painter.setBrush(pen.color())
        pen.setStyle(Qt.PenStyle.DotLine)
        painter.setPen(pen)
        closing = [points[-1], *([] if self._pointer is None else [self._pointer]), points[0]]
        painter.drawPolyline(QPolygonF(closing))
        painter.setPen(Qt.GlobalColor.black)
        for number, point in enumerate(points):
            radius = _HANDLE_PIXELS if number else _GRAB_PIXELS - 1
            painter.drawEllipse(point, radius, radius)

    def put_down(self) -> None:
        self._redraw()
        self.vertices = []
        self._view = self._pointer = self._pressed = self._held = None

    def _draws_in(self, view: PlaneView) -> bool:
        if not self.vertices:
            self._view, self._axis = view, view.slicing.axis
        elif view is not self._view or view.slicing.axis != self._axis:
            self.editor.told.emit("A polygon is open in another plane: press Enter or Esc.")
            return False
        return True

    def _points(self) -> list[QPointF]:
        assert self._view
        indices = [vertex.copy() for vertex in self.vertices]
        for index in indices:
            index[self._axis] = self._view.slice_index
        return [self._view.to_screen(index) for index in indices]

    def _redraw(self) -> None:
        if self._view:
            self._view.update()


def _gap(one: QPointF, other: QPointF) -> float:
    return QLineF(one, other).length()
