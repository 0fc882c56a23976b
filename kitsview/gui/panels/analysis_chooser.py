"""The heading of a form that several analyses share, which lists them."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from kitsview.analyses import registry
from kitsview.gui.widgets import SteadyCombo, fill_combo, tip


class AnalysisChooser(SteadyCombo):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAccessibleName("Analysis")
        self.setProperty("role", "heading")

    def offer(self, names: Sequence[str], current: str) -> None:
        analyses = [registry.find(name) for name in names]
        fill_combo(self, zip((own.title for own in analyses), names, strict=True), current)
        for place, own in enumerate(analyses):
            self.setItemData(place, tip(own.summary), Qt.ItemDataRole.ToolTipRole)
        self.setVisible(len(names) > 1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Stepping through the closed list would run each analysis on the way."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.showPopup()
        else:
            super().keyPressEvent(event)
