"""What the left mouse button does in a plane view."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

if TYPE_CHECKING:
    from kitsview.gui.viewer.plane_view import PlaneView


class Tool:
    """This one moves the crosshair; others override what they need.

    `view.index_at(event.position())` is the voxel index under the pointer, and `view.to_screen`
    goes back. Zooming, panning and scrolling work whatever the tool.
    """

    title = "Crosshair"
    hint = "Click or drag to move the crosshair."
    cursor = Qt.CursorShape.ArrowCursor

    def press(self, view: "PlaneView", event: QMouseEvent) -> None:
        self.drag(view, event)

    def drag(self, view: "PlaneView", event: QMouseEvent) -> None:
        view.scene.move_cursor(view.index_at(event.position()))

    def release(self, view: "PlaneView", event: QMouseEvent) -> None:
        pass

    def double_click(self, view: "PlaneView", event: QMouseEvent) -> None:
        if self is view.display.crosshair_tool:
            view.maximised.emit(view.plane)
        else:
            self.press(view, event)

    def hover(self, view: "PlaneView", event: QMouseEvent | None) -> None:
        """The pointer moved with no button down, or with None it left the view."""

    def key(self, view: "PlaneView", event: QKeyEvent) -> bool:
        """Whether the tool used the key."""
        return False

    def paint(self, view: "PlaneView", painter: QPainter) -> None:
        """Draw over the view, in its pixels."""

    def put_down(self) -> None:
        """Another tool was chosen."""
