"""Every selected case's largest tumour slice, side by side."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QListWidget, QWidget

from kitsview.gui.panels.cases import CaseList
from kitsview.gui.review.marking import Marking
from kitsview.gui.review.thumbnail_store import ThumbnailStore
from kitsview.gui.review.tiles import Tiles
from kitsview.gui.viewer.scene import Display
from kitsview.gui.widgets import column, label
from kitsview.gui.workspace import Workspace

_SMALLEST, _LARGEST = 84, 176


class GalleryPanel(QWidget):
    def __init__(
        self, workspace: Workspace, store: ThumbnailStore, marking: Marking, display: Display
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self._stale = True
        self.cases = CaseList(workspace, "Gallery")
        self.cases.setViewMode(QListWidget.ViewMode.IconMode)
        self.cases.setMovement(QListWidget.Movement.Static)
        self.cases.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.cases.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.cases.setSelectionRectVisible(False)
        self.tiles = Tiles(self.cases, store, marking, display)
        self.empty = label(role="muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(column(self.empty, self.cases, margin=6))
        workspace.selection_changed.connect(self._fill)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._stale:
            self._fill()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Whole rows fit the height, and whole columns fill the width."""
        room, words = self.height() - 18, self.fontMetrics().height() + 9
        rows = max(1, -(-room // (_LARGEST + words)))
        width = self.width() - self.cases.verticalScrollBar().sizeHint().width() - 20
        columns = max(1, -(-width // (max(_SMALLEST, room // rows - words) + 6)))
        self.tiles.side = max(_SMALLEST, width // columns - 6)
        self.cases.doItemsLayout()

    def _fill(self) -> None:
        self._stale = self.visibleRegion().isEmpty()  # a covered tab counts as visible
        if self._stale:
            return
        cohort, order = self._workspace.cohort, self._workspace.case_order
        self.cases.show_cases(order)
        self.cases.setVisible(bool(order))
        self.empty.setVisible(not order)
        filtered = cohort is not None and cohort.cases
        self.empty.setText(
            "No case passes the filter." if filtered else "Open a cohort that has images or masks."
        )
