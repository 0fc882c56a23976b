"""Segmenting by scribbles: the pen, its panel and its command."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt

from kitsview.gui.commands import Command
from kitsview.gui.editing.editor import Editor
from kitsview.gui.segmenting.panel import ScribblePanel
from kitsview.gui.segmenting.scribbles import Scribbles
from kitsview.gui.segmenting.tool import Pen
from kitsview.gui.widgets import scrolling

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow


def install(window: "MainWindow") -> None:
    editor = window.findChild(Editor)
    assert editor
    scribbles = Scribbles(editor)
    pen = Pen(scribbles)
    panel = ScribblePanel(scribbles, pen)
    area = scrolling(panel)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # a click on a button leaves Enter with the view
    dock = window.layouts.add_panel("Scribble", area, "lower right")
    dock.visibilityChanged.connect(panel.set_on_show)

    def pick() -> None:
        if window.layouts.preset != "images":
            window.layouts.review()
            window.layouts.reveal("Scribble")
            panel.set_on_show(True)
        editor.display.use_tool(pen)

    command = Command(
        "Contour/Draw",
        "Segment by scribbles",
        pick,
        ("7",),
        checked=lambda: editor.display.tool is pen,
        enabled=lambda: editor.session is not None,
        hint=pen.hint,
        separated=True,
    )
    window.menus.add([command])
