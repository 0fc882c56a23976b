"""Goes to the place that a result's row is about, once its case is on show."""

from numpy.typing import ArrayLike
from PySide6.QtCore import QObject

from kitsview.gui.viewer.scene import Scene
from kitsview.gui.workspace import Workspace


class Places(QObject):
    def __init__(self, workspace: Workspace, scene: Scene) -> None:
        super().__init__(workspace)
        self._workspace, self._scene = workspace, scene
        self._wanted: dict[str, ArrayLike] = {}
        workspace.place_wanted.connect(self._open)
        workspace.case_loaded.connect(self._arrive)
        workspace.cohort_opened.connect(self._wanted.clear)

    def _open(self, case: str, position: ArrayLike) -> None:
        self._wanted.clear()
        self._wanted[case] = position
        self._workspace.open_case(case)
        if (loaded := self._workspace.loaded) and loaded.case.id == case:
            self._arrive()

    def _arrive(self) -> None:
        if (loaded := self._workspace.loaded) and loaded.case.id in self._wanted:
            self._scene.jump_to(self._wanted[loaded.case.id])
        if loaded:
            self._wanted.clear()
