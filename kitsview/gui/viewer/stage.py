"""The views, and the ways to arrange them."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QGridLayout, QWidget

from kitsview.gui.viewer.mosaic_view import MosaicView
from kitsview.gui.viewer.pair_view import PairView
from kitsview.gui.viewer.plane_view import PlaneView
from kitsview.gui.viewer.planes import AXIAL, PLANES, Plane
from kitsview.gui.viewer.scene import Display, Scene
from kitsview.gui.viewer.surface_view import SurfaceView
from kitsview.gui.workspace import Workspace
from kitsview.imaging.grid import Grid

ARRANGEMENTS = {
    "four": "Three planes and 3D",
    "three": "Three planes",
    "one": "One plane",
    "mosaic": "Mosaic through the tumour",
    "pair": "Side by side",
}
_IN_A_ROW_ASPECT = 2.6


class Stage(QWidget):
    rearranged = Signal()

    def __init__(self, workspace: Workspace, scene: Scene, display: Display) -> None:
        super().__init__()
        self.planes = [PlaneView(plane, scene, display) for plane in PLANES]
        self.surface = SurfaceView(scene, display, workspace.jobs)
        self.mosaic = MosaicView(scene, display)
        self.pair = PairView(workspace, scene, display)
        self.arrangement = self._several = "four"
        self.plane = AXIAL
        """The plane of the arrangements that show only one."""
        self._cells: dict[QWidget, tuple[int, int, int, int]] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        for view in (*self.planes, self.surface, self.mosaic, self.pair):
            view.setParent(self)
            view.hide()
        for view in self.planes:
            view.maximised.connect(self._toggle_one)
        self.mosaic.chosen.connect(lambda: self.arrange(self._several))
        self._for_one_slice = False
        """Whether the arrangement was the image's choice and not the user's."""
        workspace.case_loaded.connect(lambda: self._suit(scene.grid))
        self._place()

    @property
    def plane_views(self) -> list[PlaneView]:
        return [*self.planes, self.pair.left, self.pair.right]

    @property
    def active_view(self) -> QWidget:
        """The view that was last clicked, or else the first."""
        focused = QApplication.focusWidget()
        return next(
            (view for view in self._cells if focused and view.isAncestorOf(focused)),
            next(iter(self._cells)),
        )

    def arrange(self, arrangement: str, plane: Plane | None = None) -> None:
        self._for_one_slice = False
        self._rearrange(arrangement, plane)
        self.focus_view()

    def _rearrange(self, arrangement: str, plane: Plane | None) -> None:
        self.arrangement = arrangement
        if arrangement in ("four", "three"):
            self._several = arrangement
        if plane and plane != self.plane:
            self.plane = plane
            self.pair.set_plane(plane)
        self.mosaic.set_plane(self.plane)
        self._place()
        self.rearranged.emit()

    def show_plane(self, plane: Plane) -> None:
        self.arrange("one" if self.arrangement == self._several else self.arrangement, plane)

    def focus_view(self) -> None:
        view = self.active_view
        (self.pair.left if view is self.pair else view).setFocus(Qt.FocusReason.OtherFocusReason)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place()

    def _suit(self, grid: Grid | None) -> None:
        """An image of one slice has nothing to show in the other planes."""
        if grid is None:
            return
        flat = [plane for plane in PLANES if grid.shape[grid.anatomical_axes[plane.normal]] == 1]
        if flat and (self._for_one_slice or self.arrangement == self._several):
            self._for_one_slice = True
            self._rearrange("one", flat[0])
        elif not flat and self._for_one_slice:
            self._for_one_slice = False
            self._rearrange(self._several, self.plane)

    def _toggle_one(self, plane: Plane) -> None:
        self.arrange(self._several if self.arrangement == "one" else "one", plane)

    def _place(self) -> None:
        choices: dict[str, list[QWidget]] = {
            "four": [*self.planes, self.surface],
            "three": [*self.planes],
            "one": [self.planes[PLANES.index(self.plane)]],
            "mosaic": [self.mosaic],
            "pair": [self.pair],
        }
        views = choices[self.arrangement]
        places = [(0, number, 2, 1) for number in range(len(views))]
        stretches = [1] * len(views)
        if len(views) > 1 and self.width() < _IN_A_ROW_ASPECT * self.height():
            quarters = [(0, 0, 1, 1), (0, 1, 1, 1), (1, 0, 1, 1), (1, 1, 1, 1)]
            places = quarters if len(views) == 4 else [(0, 0, 2, 1), quarters[1], quarters[3]]
            stretches = [1, 1] if len(views) == 4 else [4, 3]
        cells = dict(zip(views, places, strict=True))
        if cells == self._cells:
            return
        for view in self._cells:
            self._grid.removeWidget(view)
            view.setVisible(view in cells)
        for view, cell in cells.items():
            self._grid.addWidget(view, *cell)
            view.show()
        for number, stretch in enumerate([*stretches, 0, 0, 0][:4]):
            self._grid.setColumnStretch(number, stretch)
            self._grid.setRowStretch(number, int(number < 2))
        self._cells = cells
