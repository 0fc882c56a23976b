"""The middle of the window: the views, their controls, and any notice about the case."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QStackedWidget, QWidget

from kitsview.gui.viewer.controls import ViewControls
from kitsview.gui.viewer.hiding import Hiding
from kitsview.gui.viewer.painting import SlicePainter
from kitsview.gui.viewer.scene import Display, Scene
from kitsview.gui.viewer.stage import Stage
from kitsview.gui.viewer.tool_strip import ToolStrip
from kitsview.gui.viewer.windowing import Windowing
from kitsview.gui.widgets import Notice, column, holding, label, picture_of, row
from kitsview.gui.workspace import Workspace

_PICTURE_WIDTH = 1600


class Viewer(QWidget):
    readout_changed = Signal(str)

    def __init__(self, workspace: Workspace, welcome: QWidget) -> None:
        super().__init__()
        self._workspace, self.welcome = workspace, welcome
        self.scene, self.display = Scene(self), Display(self)
        self._hiding = Hiding()
        workspace.case_loaded.connect(self._show_case)  # before the parts that read the scene
        workspace.mask_changed.connect(self._show_mask)
        workspace.loader.prepare = lambda loaded: SlicePainter.prepare(loaded, self.display.look)
        self.windowing = Windowing(self.scene, self.display)
        self.stage = Stage(workspace, self.scene, self.display)
        self.views = self.stage.planes
        self.tool_strip = ToolStrip(self.display, self.stage)
        self.controls = ViewControls(workspace, self.windowing)
        self.notice = Notice()
        self.empty_text = label(role="muted", wrap=True)
        self.empty_text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        images = row(self.tool_strip, self.stage)
        images.setSpacing(0)
        images.setStretch(1, 1)
        self._images, self._pages = holding(images), QStackedWidget()
        for page in (welcome, self.empty_text, self._images):
            self._pages.addWidget(page)
        layout = column(self.controls, self.notice, self._pages)
        layout.setSpacing(0)
        layout.setStretch(2, 1)
        self.setLayout(layout)
        self.setMinimumHeight(120)
        self._turn_to(welcome)
        for view in self.stage.plane_views:
            view.pointed.connect(self._read_out)
        self.scene.changed.connect(self._read_out)
        workspace.problem.connect(self._show_problem)

    def fit(self, whole: bool = True) -> None:
        for view in self.stage.plane_views[:-1]:
            view.fit(whole)
        self.stage.surface.fit()

    def take_keys(self) -> None:
        if self.stage.isVisible():
            self.stage.focus_view()
        else:
            self.setFocus()

    def toggle_welcome(self) -> None:
        if self.welcome.isVisible() and self._workspace.cohort is not None:
            self._turn_to(self._images if self.scene.grid else self.empty_text)
        else:
            self._turn_to(self.welcome)

    def show_opening(self, source: str | Path) -> None:
        if self._workspace.cohort is None:
            self.empty_text.setText(f"Opening {Path(source).name}…")
            self._turn_to(self.empty_text)

    def picture(self, all_views: bool) -> QImage:
        """Drawn afresh, at a size fit for print."""
        view = self.stage if all_views else self.stage.active_view
        return picture_of(view, max(_PICTURE_WIDTH / view.width(), self.devicePixelRatioF()))

    def _turn_to(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        self.controls.setVisible(page is self._images)

    def _show_case(self) -> None:
        loaded, cohort = self._workspace.loaded, self._workspace.cohort
        if self.scene.mask:
            self._hiding.remember(self.scene.mask, self.display.look.hidden)
        if loaded and loaded.shown_mask:
            with QSignalBlocker(self.display):  # or the views would redo the case that is left
                self.display.set(hidden=self._hiding.hidden_in(loaded.shown_mask))
        self.scene.show(loaded)
        self._turn_to(self._images if self.scene.grid else self.empty_text)
        if self.hasFocus():
            self.stage.focus_view()
        if loaded:
            self.empty_text.setText(f"Nothing of {loaded.case.id} could be read.")
            problems = list(map(str, loaded.problems))
            self.notice.tell("\n".join([*problems, *loaded.notes]), "\n".join(problems))
        else:
            has_images = cohort is None or cohort.cases
            table_only = "This cohort is a table with no images. Analyse it from the menus."
            self.empty_text.setText("No case is open yet." if has_images else table_only)
            if (opened := self._workspace.study) and opened.moved:
                self.empty_text.setText("The study’s data were not found.")
            self.notice.clear()

    def _show_mask(self) -> None:
        if loaded := self._workspace.loaded:
            self.scene.main_label = loaded.main_label
            self.scene.show_mask(loaded.shown_mask)

    def _show_problem(self, error: Exception) -> None:
        self.notice.show_error(error)
        if self._workspace.cohort is None:
            self._turn_to(self.welcome)

    def _read_out(self, scene: Scene | None = None, voxel: Any = None) -> None:
        scene = scene or self.scene
        self.readout_changed.emit(scene.readout(scene.cursor if voxel is None else voxel))
