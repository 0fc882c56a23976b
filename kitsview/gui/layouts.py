"""The docks, and the presets that give the room to the images or to the results."""

from collections.abc import Mapping
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QWidget

Place = Literal["left", "upper right", "lower right", "bottom"]

_Area = Qt.DockWidgetArea
_AREAS: Mapping[Place, Qt.DockWidgetArea] = {
    "left": _Area.LeftDockWidgetArea,
    "upper right": _Area.RightDockWidgetArea,
    "lower right": _Area.RightDockWidgetArea,
    "bottom": _Area.BottomDockWidgetArea,
}


class Layouts:
    """Panels in one place are tabs of it."""

    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self.analysing = False
        self.docks: dict[str, QDockWidget] = {}
        self._places: dict[Place, list[QDockWidget]] = {place: [] for place in _AREAS}
        window.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        window.setTabPosition(_Area.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        window.setDockOptions(window.dockOptions() & ~QMainWindow.DockOption.AnimatedDocks)

    def add_panel(self, title: str, panel: QWidget, place: Place) -> QDockWidget:
        dock = self.docks[title] = QDockWidget(title, objectName=title)
        dock.setWidget(panel)
        neighbours = self._places[place]
        if neighbours:
            self._window.tabifyDockWidget(neighbours[-1], dock)
            for tab in (neighbours[0], dock):  # their tabs name them already
                tab.setTitleBarWidget(tab.titleBarWidget() or QWidget())
        else:
            self._window.addDockWidget(_AREAS[place], dock)
        neighbours.append(dock)
        return dock

    def reveal(self, title: str) -> None:
        self.docks[title].show()
        self.docks[title].raise_()

    def review(self) -> None:
        self._arrange(analysing=False, bottom="Cohort", share=0.27)
        metrics = self._window.fontMetrics()
        letter, lower = metrics.horizontalAdvance("n"), 27 * metrics.height()
        self._resize({"left": 21 * letter, "upper right": 42 * letter}, Qt.Orientation.Horizontal)
        heights: dict[Place, int] = {
            "upper right": self._window.height() - lower - 50,
            "lower right": lower,
        }
        self._resize(heights, Qt.Orientation.Vertical)

    def analyse(self, bottom: str = "Results") -> None:
        self._arrange(analysing=True, bottom=bottom, share=0.62)

    def _arrange(self, analysing: bool, bottom: str, share: float) -> None:
        self.analysing = analysing
        for place, docks in self._places.items():
            for dock in docks:
                dock.setVisible(place == "bottom" or not analysing)
            docks[0].raise_()
        self.docks[bottom].raise_()
        self._resize({"bottom": round(self._window.height() * share)}, Qt.Orientation.Vertical)

    def _resize(self, sizes: Mapping[Place, int], direction: Qt.Orientation) -> None:
        docks = [self._places[place][0] for place in sizes]
        self._window.resizeDocks(docks, list(sizes.values()), direction)
