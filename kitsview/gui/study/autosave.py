"""Changes on their way to a study's file. One that cannot be written waits, and is tried again."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from PySide6.QtCore import QObject, QTimer, Signal

from kitsview.core.errors import InputError
from kitsview.gui.jobs import Jobs
from kitsview.gui.study.open_study import OpenStudy
from kitsview.study.study import Study

_LANE = "autosave"
_REST_MS, RETRY_MS = 700, 10_000


@dataclass(eq=False)
class Change:
    opened: OpenStudy
    write: Callable[[Study], object]
    about: Hashable = field(default_factory=object)
    """A later change about the same thing takes this one's place."""
    prepare: Callable[[], object] = lambda: None
    """What must not wait until the file can be written. It is called before every try."""
    dispensable: bool = False
    """If it cannot be written, it is dropped without a word."""
    error: Exception | None = None

    def is_of(self, opened: OpenStudy | None) -> bool:
        """The study may have been opened again since."""
        return opened is not None and opened.address == self.opened.address


class Autosave(QObject):
    """Changes to a study that is no longer open stay here too, until they are written."""

    changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self._jobs = jobs
        self._waiting: dict[Hashable, Change] = {}
        self._listing, self._writing = threading.Lock(), threading.RLock()
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.save)

    @property
    def waiting(self) -> list[Change]:
        with self._listing:
            return list(self._waiting.values())

    @property
    def failed(self) -> list[Change]:
        return [change for change in self.waiting if change.error]

    def add(self, change: Change, at_rest: bool = False) -> None:
        """`at_rest` holds it back until no more have come for a moment, as from a slider."""
        with self._listing:
            if earlier := self._waiting.pop(change.about, None):
                change.error = earlier.error
            self._waiting[change.about] = change
        if at_rest:
            self._timer.start(_REST_MS)
        else:
            self.save()

    def withdraw(self, about: Hashable) -> None:
        with self._listing:
            self._waiting.pop(about, None)
        self.changed.emit()

    def save(self) -> None:
        self._timer.stop()
        self._jobs.start(_LANE, "", lambda _: self.flush(), self._take_saved, interrupt=False)

    def flush(self) -> None:
        """Write what waits, on the caller's thread."""
        with self._writing:
            for change in self.waiting:
                try:
                    change.prepare()
                    change.write(change.opened.readable())
                except Exception as error:
                    if not change.dispensable:
                        change.error = error
                        continue
                with self._listing:
                    if self._waiting.get(change.about) is change:
                        del self._waiting[change.about]

    def whole(self, opened: OpenStudy) -> Study:
        """For a job that reads the whole study, and must not leave out the newest of it."""
        self.flush()
        if any(change.is_of(opened) for change in self.failed):
            cause = "The study has changes that could not be saved, and this would leave them out."
            raise InputError(cause, "Use File > Save study as first.")
        return opened.readable()

    def divert(self, opened: OpenStudy, copy: Callable[[], Study]) -> None:
        """Make a copy of the study, which then gets whatever could not be written."""
        with self._writing:
            self.flush()
            own = {opened, *(change.opened for change in self.waiting if change.is_of(opened))}
            study = copy()
            for each in own:
                each.study = study
            self.flush()

    def _take_saved(self, nothing: None) -> None:
        if self.failed and not self._timer.isActive():
            self._timer.start(RETRY_MS)
        self.changed.emit()
