"""The buttons beside the views: tools above, arrangements below."""

from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolBar

from kitsview.gui.theme import themed_icon
from kitsview.gui.viewer.looking_tools import (
    MeasuringTool,
    PanTool,
    Probe,
    Profile,
    Ruler,
    WindowTool,
)
from kitsview.gui.viewer.scene import Display
from kitsview.gui.viewer.stage import ARRANGEMENTS, Stage

TOOL_KEYS = {
    "crosshair": "1",
    "pan": "2",
    "window": "W",
    "ruler": "M",
    "probe": "H",
    "profile": "L",
}
ARRANGEMENT_KEYS = {name: f"Alt+{number}" for number, name in enumerate(ARRANGEMENTS, 1)}


class ToolStrip(QToolBar):
    def __init__(self, display: Display, stage: Stage) -> None:
        super().__init__(orientation=Qt.Orientation.Vertical, iconSize=QSize(20, 20))
        self._display, self._stage = display, stage
        self.tools = {
            "crosshair": display.crosshair_tool,
            "pan": PanTool(),
            "window": WindowTool(),
            "ruler": MeasuringTool(Ruler, "Ruler", "Drag along what you want to measure."),
            "probe": MeasuringTool(Probe, "HU probe", "Drag from the circle's centre outwards."),
            "profile": MeasuringTool(Profile, "Line profile", "Drag along the line."),
        }
        self._buttons: dict[str, QAction] = {}
        for name, tool in self.tools.items():
            self._add(name, tool.title, TOOL_KEYS[name], partial(display.use_tool, tool))
        self.addSeparator()
        for name, title in ARRANGEMENTS.items():
            self._add(name, title, ARRANGEMENT_KEYS[name], partial(stage.arrange, name))
        display.tool_changed.connect(self._show_state)
        stage.rearranged.connect(self._show_state)
        self._show_state()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            for name, action in getattr(self, "_buttons", {}).items():
                action.setIcon(themed_icon(name))

    def _add(self, name: str, title: str, keys: str, use: partial[None]) -> None:
        action = self._buttons[name] = self.addAction(themed_icon(name), title)
        action.setToolTip(f"{title} ({keys})")
        action.setCheckable(True)
        action.triggered.connect(lambda: use())
        action.triggered.connect(self._show_state)

    def _show_state(self) -> None:
        for name, action in self._buttons.items():
            action.setChecked(
                self.tools.get(name) is self._display.tool or name == self._stage.arrangement
            )
