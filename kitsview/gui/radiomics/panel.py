"""The Radiomics dock, which stays empty until it is first looked at."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from kitsview.gui.viewer.scene import Scene
from kitsview.gui.widgets import column
from kitsview.gui.workspace import Workspace

if TYPE_CHECKING:
    from kitsview.gui.radiomics.case_view import CaseView


class RadiomicsPanel(QWidget):
    def __init__(
        self, workspace: Workspace, scene: Scene, perturbed_label: Callable[[], int | None]
    ) -> None:
        super().__init__()
        self._sources = workspace, scene, perturbed_label
        self.view: CaseView | None = None

    def set_watched(self, watched: bool) -> None:
        if watched and self.view is None:
            from kitsview.gui.radiomics.case_view import CaseView

            self.view = CaseView(*self._sources)
            self.setLayout(column(self.view, margin=4))
        if self.view:
            self.view.set_watched(watched)
