"""The open case beside another phase or another case, with scrolling and zoom linked."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from kitsview.gui.viewer.plane_view import PlaneView
from kitsview.gui.viewer.planes import AXIAL, Plane
from kitsview.gui.viewer.scene import Display, Scene
from kitsview.gui.widgets import combo, fill_combo, having, label, row
from kitsview.gui.workspace import Workspace
from kitsview.study.loading import LoadedCase, load_case, load_phase

_LANE = "second view"


class PairView(QWidget):
    """Two phases meet at the same position. Two cases meet at their tumours."""

    def __init__(self, workspace: Workspace, scene: Scene, display: Display) -> None:
        super().__init__()
        self._workspace, self._scene = workspace, scene
        self.other = Scene(self)
        self.left, self.right = (PlaneView(AXIAL, each, display) for each in (scene, self.other))
        self._offset = np.zeros(3)
        """From a point of the left to its partner on the right, in RAS mm."""
        self._following = False
        self._title = label(role="heading")
        self.choice = combo(characters=16)
        self.choice.setAccessibleName("What to show at the right")
        self.aligned = having(
            QCheckBox("Align"), checked=True, toolTip="Align the phase rigidly to the mask's own"
        )
        self.linked = having(
            QCheckBox("Link"),
            checked=True,
            toolTip="Unlink, scroll one side and link again to change how they meet",
        )
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        grid.addLayout(row(self._title, margin=4), 0, 0)
        grid.addLayout(row(self.choice, self.aligned, self.linked, None, margin=2), 0, 1)
        for number, (view, partner) in enumerate(
            ((self.left, self.right), (self.right, self.left))
        ):
            grid.addWidget(view, 1, number)
            grid.setColumnStretch(number, 1)
            view.scene.changed.connect(partial(self._follow, view, partner))
            view.moved.connect(partial(self._follow, view, partner))
        grid.setRowStretch(1, 1)
        self.choice.activated.connect(self._load)
        self.aligned.toggled.connect(self._load)
        self.linked.toggled.connect(self._link_here)
        workspace.case_loaded.connect(self._take_case)
        workspace.mask_changed.connect(self._share_mask)

    def set_plane(self, plane: Plane) -> None:
        for view in (self.right, self.left):
            view.set_plane(plane)

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self._take_case()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._clear()

    def _clear(self) -> None:
        self._workspace.jobs.drop(_LANE)
        self.other.show(None)

    def _take_case(self) -> None:
        loaded, cohort = self._workspace.loaded, self._workspace.cohort
        if not self.isVisible() or not loaded or cohort is None:
            self._clear()
            return
        self._title.setText(loaded.case.id)
        options = [(f"Phase: {name}", f"phase {name}") for name in list(loaded.case.images)[1:]]
        options += [(case, f"case {case}") for case in cohort.cases if case != loaded.case.id]
        fill_combo(
            self.choice, options or [("Nothing else to show", "")], self.choice.currentData()
        )
        self._load()

    def _load(self) -> None:
        self._clear()
        workspace = self._workspace
        kind, _, name = self.choice.currentData().partition(" ")
        self.aligned.setVisible(kind == "phase")
        if kind == "phase" and (loaded := workspace.loaded):
            work = partial(load_phase, loaded, name, self.aligned.isChecked())
            workspace.jobs.start(
                _LANE,
                f"Loading {name}",
                work,
                lambda image: self._show(replace(loaded, image=image, problems=[]), image.notes),
            )
        elif kind and workspace.cohort is not None:
            workspace.jobs.start(
                _LANE, f"Loading {name}", partial(load_case, workspace.cohort[name]), self._show
            )

    def _show(self, loaded: LoadedCase, notes: tuple[str, ...] = ()) -> None:
        for problem in loaded.problems:
            self._workspace.problem.emit(problem)
        if notes:
            self._workspace.news.emit(" ".join(notes))
        self._following = True
        self.other.show(loaded)
        self._following = False
        own = self._workspace.loaded
        if own and own.grid and loaded.grid:
            self._offset = loaded.focus - own.focus
            self._follow(self.left, self.right)

    def _share_mask(self) -> None:
        if self.other.title == self._scene.title:
            self.other.show_mask(self._scene.mask)

    def _link_here(self) -> None:
        if self._scene.grid and self.other.grid:
            self._offset = self.other.position - self._scene.position

    def _follow(self, leader: PlaneView, follower: PlaneView) -> None:
        if self._following or not (
            self.linked.isChecked() and leader.scene.grid and follower.scene.grid
        ):
            return
        offset = self._offset if leader is self.left else -self._offset
        self._following = True
        follower.scene.move_cursor(follower.scene.grid.to_index(leader.scene.position + offset))
        follower.frame_like(leader, offset)
        self._following = False
