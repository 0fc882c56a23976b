"""Loads cases in the background, and keeps the next one ready."""

from collections.abc import Callable
from functools import partial

from kitsview.cohort.case import Case
from kitsview.core.context import Context
from kitsview.gui.jobs import Jobs
from kitsview.study.loading import LoadedCase, load_case

_LANE, _AHEAD_LANE = "case", "next case"


class CaseLoader:
    """At most two cases are in memory: the open one and the next."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self.prepare: Callable[[LoadedCase], None] = lambda loaded: None
        """Called on the worker thread, for the viewer to get its first slices ready."""
        self._ahead: Case | None = None
        self._ready: LoadedCase | None = None

    def load(
        self,
        case: Case,
        done: Callable[[LoadedCase], None],
        failed: Callable[[Exception], None],
        cancelled: Callable[[], None],
    ) -> None:
        ready, under_way = self._ready, case is self._ahead
        self._ahead = self._ready = None
        self._jobs.drop(_LANE)
        title = f"Loading {case.id}"
        if under_way and ready:
            done(ready)
        elif not (
            under_way and self._jobs.adopt(_AHEAD_LANE, _LANE, title, done, failed, cancelled)
        ):
            self._jobs.drop(_AHEAD_LANE)
            self._jobs.start(
                _LANE, title, partial(self._read, case), done, failed=failed, cancelled=cancelled
            )

    def preload(self, case: Case) -> None:
        if case is not self._ahead:
            self._ahead, self._ready = case, None
            work = partial(self._read, case)
            # A fault shows if the case is opened, which reads it again.
            self._jobs.start(_AHEAD_LANE, "", work, self._keep, failed=lambda error: None)

    def forget(self) -> None:
        self._ahead = self._ready = None
        for lane in (_LANE, _AHEAD_LANE):
            self._jobs.drop(lane)

    def _read(self, case: Case, context: Context) -> LoadedCase:
        loaded = load_case(case, context)
        self.prepare(loaded)
        return loaded

    def _keep(self, loaded: LoadedCase) -> None:
        self._ready = None if loaded.problems else loaded
