"""Between Save as and the opening of the copy, what the user adds must not go to the old study."""

from collections.abc import Callable
from threading import Thread
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt

from kitsview.cohort.cohort import Cohort

if TYPE_CHECKING:
    from kitsview.gui.workspace import Workspace


class Handover(QObject):
    """For the jobs that write straight to the open cohort's store, as saving a correction does."""

    def __init__(self, workspace: "Workspace") -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._writing: set[str] = set()
        self._copying: tuple[str, ...] = ()
        """Lanes."""
        self._put_off: list[Callable[[], None]] = []
        workspace.jobs.changed.connect(self._end_if_done, Qt.ConnectionType.QueuedConnection)

    def write(self, lane: str, start: Callable[[Cohort], None]) -> None:
        """`start` gets the cohort to write to: at once, or else when the copy has opened."""
        workspace, opened, cohort = self._workspace, self._workspace.study, self._workspace.cohort
        assert opened
        assert cohort is not None

        def start_in_copy() -> None:
            housed, now = opened.housing(cohort), workspace.cohort
            start(now if now is not None and workspace.is_open(housed) else housed)

        self._writing.add(lane)
        if self._copying:
            self._put_off.append(start_in_copy)
        else:
            start(cohort)

    def begin(self, *lanes: str) -> list[Thread]:
        """It lasts while those lanes are busy. Returns the writers that the copy must wait for."""
        self._copying = lanes
        return self._workspace.jobs.threads(self._writing)

    def _end_if_done(self) -> None:
        if self._copying and not self._workspace.jobs.threads(self._copying):
            waiting, self._put_off, self._copying = self._put_off, [], ()
            for start in waiting:
                start()
