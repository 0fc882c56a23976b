"""Makes the thumbnails that are on screen, one at a time, and never while a case is loading."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication

from kitsview.cohort.case import Case
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.gui.workspace import Workspace
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

if TYPE_CHECKING:
    from kitsview.cohort.thumbnails import Thumbnail

KEPT = 200
"""More than fit on any screen. Each is a few hundred kilobytes at most."""
_LANE = "thumbnails"


@dataclass(frozen=True)
class Entry:
    identity: object
    """Of the files that it was made from, or the edited mask."""
    thumbnail: "Thumbnail | None"
    problem: str = ""


class ThumbnailStore(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self.picks = workspace, workspace.picks
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self._views: list[Callable[[], list[str]]] = []
        self._current: set[str] = set()
        """The cases on screen whose entries have been compared with their files."""
        self._busy = False
        workspace.cohort_opened.connect(self._forget)
        workspace.case_requested.connect(self._look_again)
        workspace.case_measured.connect(self._look_again)
        workspace.columns_changed.connect(self._doubt)
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.applicationStateChanged.connect(self._doubt)

    def serve(self, cases_on_screen: Callable[[], list[str]]) -> None:
        self._views.append(cases_on_screen)

    def fill(self) -> None:
        """Views call this when they scroll, resize or show."""
        workspace = self._workspace
        cohort, loaded = workspace.cohort, workspace.loaded
        if self._busy or cohort is None or not loaded or loaded.case.id != workspace.requested_id:
            return
        shown = dict.fromkeys(case for view in self._views for case in view())
        self._current &= shown.keys()
        due = [case for case in shown if case not in self._current and case in cohort.cases]
        if not due:
            return
        edited = loaded.shown_mask if loaded.shown_mask is not loaded.original else None
        in_memory = {}
        if loaded.case.images == cohort.cases[loaded.case.id].images:
            in_memory[loaded.case.id] = loaded.image, edited
        known = {case: self.entries[case].identity for case in due if case in self.entries}
        work = partial(_renew, [cohort[case] for case in due[:KEPT]], known, in_memory)
        self._busy = True
        workspace.jobs.start(_LANE, "", work, self._take)

    def _take(self, outcomes: dict[str, Entry | None]) -> None:
        self._busy = False
        self._current.update(outcomes)
        for case, entry in outcomes.items():
            if entry := entry or self.entries.get(case):
                self.entries[case] = entry
                self.entries.move_to_end(case)
        while len(self.entries) > max(KEPT, len(self._current)):
            self.entries.popitem(last=False)
        if any(outcomes.values()):
            self.changed.emit()
        self.fill()

    def _doubt(self) -> None:
        """Another program may have changed the files meanwhile."""
        self._current.clear()
        self.fill()

    def _look_again(self) -> None:
        self._workspace.jobs.drop(_LANE)
        self._busy = False
        self._doubt()

    def _forget(self) -> None:
        self.entries.clear()
        self._look_again()
        self.changed.emit()


def _renew(
    cases: list[Case],
    known: dict[str, object],
    in_memory: dict[str, tuple[Volume | None, Mask | None]],
    context: Context,
) -> dict[str, Entry | None]:
    """None for each entry that still holds, up to the first that has to be made."""
    from kitsview.cohort.thumbnails import identity_of, make_thumbnail, remembered_thumbnail

    outcomes: dict[str, Entry | None] = {}
    for case in cases:
        context.report(0.0)
        image, edited = in_memory.get(case.id, (None, None))
        files = identity_of(case)
        identity = edited or files
        if known.get(case.id) == identity:
            outcomes[case.id] = None
            continue
        try:
            if image or edited:  # these may be older than the files, so they go in no cache
                made = make_thumbnail(case, image, edited, context.report)
            else:
                made = remembered_thumbnail(case, files, context.report)
        except InputError as error:
            return outcomes | {case.id: Entry(identity, None, str(error))}
        return outcomes | {case.id: Entry(identity, made)}
    return outcomes
