"""Work off the interface thread. Each kind of work has a lane, where the newest request wins."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, Signal

from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import CancelledError
from kitsview.core.portable import ClusterError, Machines

if TYPE_CHECKING:
    from kitsview.core.figures import Figure

_GIVE_WAY_SECONDS = 0.04


@dataclass(eq=False)
class Job:
    lane: str
    title: str
    """Shown with progress and Cancel. Housekeeping has none."""
    work: Callable[[Context], Any]
    done: Callable[[Any], None] | None
    failed: Callable[[Exception], None] | None
    cancelled: Callable[[], None] | None
    on_figure: Callable[["Figure"], None] | None = None
    """Called on the job's own thread."""
    gives_way: bool = False
    fraction: float = 0.0
    message: str = ""
    context: LocalContext = field(init=False)
    thread: threading.Thread | None = None

    def __post_init__(self) -> None:
        self.context = LocalContext(self._note_progress, self.on_figure)

    def let_go(self) -> None:
        """Its context refers back to it, so it lingers until a collection. A CT must not."""
        self.work, self.done, self.failed, self.cancelled = lambda _: None, None, None, None

    def _note_progress(self, fraction: float, message: str) -> None:
        self.fraction, self.message = fraction, message


class Jobs(QObject):
    """Callbacks run on the interface thread, and never for a job that was cancelled."""

    changed = Signal()
    failed = Signal(Exception)
    """For the failures of jobs that have no handler of their own."""
    _ended = Signal(object, object)
    _drew = Signal(object, object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._running: dict[str, Job] = {}
        self._waiting: dict[str, Job] = {}
        self._closed = False
        self.cluster: Machines | None = None
        """For the portable work of the jobs that start from now on."""
        self._quiet_until, self._free = 0.0, threading.Event()
        self._free.set()
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._drew.connect(self._deliver_figure, Qt.ConnectionType.QueuedConnection)

    @property
    def idle(self) -> bool:
        return not self._running

    @property
    def visible(self) -> list[Job]:
        newest = (self._running | self._waiting).values()
        return [job for job in newest if job.title and not job.context.cancelled]

    def threads(self, lanes: Iterable[str]) -> list[threading.Thread]:
        jobs = (self._running.get(lane) for lane in lanes)
        return [job.thread for job in jobs if job and job.thread]

    def start(
        self,
        lane: str,
        title: str,
        work: Callable[[Context], Any],
        done: Callable[[Any], None] | None = None,
        *,
        failed: Callable[[Exception], None] | None = None,
        cancelled: Callable[[], None] | None = None,
        interim: Callable[["Figure"], None] | None = None,
        interrupt: bool = True,
        gives_way: bool = False,
    ) -> None:
        """Replace what waits in the lane, and cancel what runs there.

        A slider passes `interrupt=False`, so that results keep arriving while it moves.
        `cancelled` is called when the user cancels, not when a newer request takes over.
        `interim` gets each figure that the work shows while it runs.
        `gives_way` lets it be held back as housekeeping is, though it has a title.
        """
        if self._closed:
            return
        if interrupt:
            self.drop(lane)

        def pass_on(figure: "Figure") -> None:
            if not self._closed:
                self._drew.emit(job, interim, figure)

        job = Job(lane, title, work, done, failed, cancelled, pass_on if interim else None)
        job.gives_way = gives_way or not title
        self._stop_waiting(lane)
        self._waiting[lane] = job
        self._advance(lane)

    def give_way(self) -> None:
        """Hold back housekeeping for a moment, so that a new case is painted with the GIL free."""
        self._quiet_until = time.monotonic() + _GIVE_WAY_SECONDS

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """Housekeeping that starts within waits until what is built there has been painted.

        Qt calls Python hundreds of times to paint, and beside a busy thread each call waits.
        """
        self._free.clear()
        try:
            yield
        finally:
            self.give_way()
            self._free.set()

    def adopt(
        self,
        lane: str,
        new_lane: str,
        title: str,
        done: Callable[[Any], None],
        failed: Callable[[Exception], None],
        cancelled: Callable[[], None],
    ) -> bool:
        """Hand a running job to a new owner, if there is one and the new lane is free."""
        job = self._running.get(lane)
        if not job or job.context.cancelled or new_lane in self._running:
            return False
        self._running[new_lane] = self._running.pop(lane)
        job.lane, job.title = new_lane, title
        job.done, job.failed, job.cancelled = done, failed, cancelled
        self.changed.emit()
        return True

    def drop(self, lane: str) -> None:
        self._stop_waiting(lane)
        if job := self._running.get(lane):
            job.context.cancel()
        self.changed.emit()

    def cancel(self, job: Job) -> None:
        cancelled = job.cancelled
        self.drop(job.lane)
        if cancelled:
            cancelled()

    def finish(self, lane: str, wait_seconds: float = 10.0) -> None:
        """Wait for the lane's jobs and take their results, as the window is about to close."""
        end = time.monotonic() + wait_seconds
        while (job := self._running.get(lane)) and job.thread and time.monotonic() < end:
            job.thread.join(end - time.monotonic())
            QCoreApplication.sendPostedEvents(self, QEvent.Type.MetaCall)

    def close(self, wait_seconds: float = 5.0) -> None:
        self._closed, end = True, time.monotonic() + wait_seconds
        for job in list(self._running.values()):
            self.drop(job.lane)
        for job in self._running.values():
            if job.thread:
                job.thread.join(end - time.monotonic())

    def _stop_waiting(self, lane: str) -> None:
        if job := self._waiting.pop(lane, None):
            job.let_go()

    def _advance(self, lane: str) -> None:
        if lane not in self._running and (job := self._waiting.pop(lane, None)):
            self._running[lane] = job
            job.context.cluster = self.cluster
            job.thread = threading.Thread(target=self._run, args=(job,), name=lane, daemon=True)
            job.thread.start()
        self.changed.emit()

    def _run(self, job: Job) -> None:
        if job.gives_way:
            self._free.wait()
            time.sleep(max(self._quiet_until - time.monotonic(), 0))
        try:
            outcome = job.work(job.context)
        except ClusterError as error:
            outcome = error.problem
        except Exception as error:
            outcome = error
        if not self._closed:
            self._ended.emit(job, [outcome])  # in a list, or Qt would convert a dict or tuple

    def _deliver_figure(self, job: Job, take: Callable[["Figure"], None], figure: "Figure") -> None:
        if not job.context.cancelled:
            take(figure)

    def _deliver(self, job: Job, wrapped: list[Any]) -> None:
        outcome = wrapped.pop()
        del self._running[job.lane]
        try:
            if job.context.cancelled or isinstance(outcome, CancelledError):
                return
            if isinstance(outcome, Exception):
                (job.failed or self.failed.emit)(outcome)
            elif job.done:
                job.done(outcome)
        finally:
            job.let_go()
            self._advance(job.lane)
