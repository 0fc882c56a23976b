"""Makes each finished analysis a step of the open study, and notices other windows' steps."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from PySide6.QtCore import QObject, QTimer

from kitsview.cohort import saved
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.editing import additions_of, reloaded
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.gui.panels.run import Run
from kitsview.gui.study.autosave import Change
from kitsview.gui.study.open_study import OpenStudy
from kitsview.study.study import Study

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow
    from kitsview.study.recording import Prepared

_LOOK_MS = 2000


class Recorder(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._workspace, self._results = window.workspace, window.results
        self._autosave = window.workspace.autosave
        self._first: WeakKeyDictionary[Run, Prepared] = WeakKeyDictionary()
        self._seen: object = ()
        window.results.finished.connect(self._record)
        window.results.restated.connect(lambda run: self._record(run, at_rest=True))
        looking = QTimer(self, interval=_LOOK_MS)
        looking.timeout.connect(self.look_for_others)
        looking.start()

    def unsaved(self) -> list[Run]:
        """The open study's results that are in memory only."""
        own = (each.about for each in self._autosave.failed if each.is_of(self._workspace.study))
        return [run for run in own if isinstance(run, Run)]

    def remove(self, numbers: list[int], unsaved: list[Run]) -> None:
        for change in self._autosave.waiting:  # or a slider's last move would bring its step back
            run, is_own = change.about, change.is_of(self._workspace.study)
            if is_own and isinstance(run, Run) and (run in unsaved or run.number in numbers):
                self._autosave.withdraw(run)
        if numbers and (opened := self._workspace.study):
            self._autosave.add(Change(opened, lambda study: study.remove(*numbers)))

    def look_for_others(self) -> None:
        workspace, opened, cohort = self._workspace, self._workspace.study, self._workspace.cohort
        if not opened or cohort is None:
            return

        def look(context: Context) -> Cohort | None:
            """Another window's step may have kept a column."""
            changed, seen, self._seen = opened.refresh(), self._seen, opened.steps
            if opened.steps == seen:
                return cohort if changed else None
            with suppress(InputError):
                if saved.load(cohort.store).kept != additions_of(cohort).kept:
                    return reloaded(cohort)
            return cohort

        def take(now: Cohort | None) -> None:
            if now is not None:
                if now is not cohort and workspace.cohort is cohort:
                    workspace.update_cohort(now)
                self._autosave.changed.emit()

        workspace.jobs.start("other windows", "", look, take, interrupt=False)

    def _record(self, run: Run, at_rest: bool = False) -> None:
        result, pinned = run.result, [own for own in self._results.area.pinned if own is not run]
        opened = self._workspace.study
        assert opened
        prepared = cache(lambda: self._prepared(opened, run, result))

        def write(study: Study) -> None:
            is_shared = any(own.number == run.number for own in pinned)  # a pinned result stays
            run.number = study.keep(prepared(), None if is_shared else run.number).number

        self._autosave.add(Change(opened, write, run, prepared), at_rest)

    def _prepared(self, opened: OpenStudy, run: Run, result: Result) -> "Prepared":
        """A restated result rests on the inputs of its run, whatever has changed since."""
        from kitsview.study.recording import prepare

        assert run.cohort is not None
        cohort = opened.housing(run.cohort)
        now = prepare(result, cohort, run.given, run.seconds, LocalContext())
        first = self._first.setdefault(run, now)
        step = replace(now.step, inputs=first.step.inputs, documents=first.step.documents)
        return replace(now, step=step, parts=first.parts | now.parts)
