"""The middle of the window: three linked planes, under their controls and any notice."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QWidget

from kitsview.gui.viewer.controls import ViewControls
from kitsview.gui.viewer.plane_view import PlaneView
from kitsview.gui.viewer.planes import PLANES
from kitsview.gui.viewer.scene import Display, Scene
from kitsview.gui.widgets import Notice, column, holding, label
from kitsview.gui.workspace import Workspace

_IN_A_ROW_ASPECT = 2.3
_CELLS = {
    False: ((0, 0, 2, 1), (0, 1, 1, 1), (1, 1, 1, 1)),
    True: ((0, 0, 2, 1), (0, 1, 2, 1), (0, 2, 2, 1)),
}


class Viewer(QWidget):
    readout_changed = Signal(str)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.scene, self.display = Scene(self), Display(self)
        self.views = [PlaneView(plane, self.scene, self.display) for plane in PLANES]
        self.controls = ViewControls(self.scene, self.display)
        self.notice = Notice()
        self.empty_text = label(role="muted", wrap=True)
        self.empty_text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._grid = QGridLayout()
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        self._in_a_row: bool | None = None
        self._pages = QStackedWidget()
        self._pages.addWidget(self.empty_text)
        self._pages.addWidget(holding(self._grid))
        layout = column(self.controls, self.notice, self._pages)
        layout.setSpacing(0)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self._arrange()
        for view in self.views:
            view.pointed.connect(self._read_out)
        self.scene.changed.connect(self._read_out)
        workspace.case_loaded.connect(self._show_case)
        workspace.mask_changed.connect(self._show_mask)
        workspace.problem.connect(self.notice.show_error)

    def fit(self) -> None:
        for view in self.views:
            view.fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        in_a_row = self.width() > _IN_A_ROW_ASPECT * self.height()
        if in_a_row != self._in_a_row:
            self._in_a_row = in_a_row
            for view, cell in zip(self.views, _CELLS[in_a_row], strict=True):
                self._grid.addWidget(view, *cell)
            for number, stretch in enumerate((1, 1, 1) if in_a_row else (4, 3, 0)):
                self._grid.setColumnStretch(number, stretch)

    def _show_case(self) -> None:
        loaded, cohort = self._workspace.loaded, self._workspace.cohort
        self.scene.show(loaded)
        self._pages.setCurrentIndex(1 if self.scene.grid else 0)
        if self.hasFocus():
            self.views[0].setFocus()
        if loaded:
            self.empty_text.setText(f"Nothing of {loaded.case.id} could be read.")
            problems = "\n".join(map(str, loaded.problems))
            self.notice.tell("\n".join([*map(str, loaded.problems), *loaded.notes]), problems)
        else:
            has_images = cohort is None or cohort.cases
            table_only = "This cohort is a table with no images. Analyse it from the menus."
            self.empty_text.setText("" if has_images else table_only)
            self.notice.clear()

    def _show_mask(self) -> None:
        self.scene.show_mask(self._workspace.loaded and self._workspace.loaded.shown_mask)

    def _read_out(self, voxel: object = None) -> None:
        index = self.scene.cursor if voxel is None else voxel
        self.readout_changed.emit(self.scene.readout(index))  # type: ignore[arg-type]
