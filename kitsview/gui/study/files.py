"""The File menu's commands for studies."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from kitsview.cohort.study_file import SUFFIX
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.gui import file_choosers
from kitsview.gui.commands import Command
from kitsview.gui.review.marking import Marking
from kitsview.gui.study import recent
from kitsview.gui.study.open_study import OpenStudy
from kitsview.gui.study.view import ViewKeeper
from kitsview.gui.workspace import OPENING_LANE
from kitsview.study.study import Study

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow

_KIND = {"Study": SUFFIX}
_REPLAY = (
    "Every step is run again on the data as they are now, and compared with its stored result. "
    "The study is not changed."
)


class StudyFiles(QObject):
    told = Signal(str, object)
    """With the file that it is about, if the user may want to open that."""

    def __init__(self, window: "MainWindow", view: ViewKeeper) -> None:
        super().__init__(window)
        self._window, self._workspace, self._view = window, window.workspace, view
        self._autosave = window.workspace.autosave
        commands = list(self._commands())
        window.menus.add(commands[:2])
        self._recent = window.menus.menu("File/Open recent")
        window.menus.add(commands[2:])
        self._recent.aboutToShow.connect(self._list_recent)
        self._workspace.study_opened.connect(lambda: recent.note_source(self._opened.address))

    def _commands(self) -> Iterator[Command]:
        def when(test: Callable[[OpenStudy], object]) -> Callable[[], bool]:
            return lambda: bool(self._workspace.study and test(self._workspace.study))

        has_data, has_steps = when(lambda own: not own.moved), when(lambda own: own.steps)
        can_replay = when(lambda own: own.steps and not own.moved)
        is_open, is_named = when(lambda own: True), when(lambda own: own.is_named)
        command = partial(Command, "File")
        hint = "Start an empty history of the open cohort, in a file of its own"
        yield command("New study…", self.ask_for_new, enabled=has_data, hint=hint, separated=True)
        yield command("Open a study…", self.ask_to_open, ("Ctrl+Shift+O",))
        hint = "Steps are saved as they finish. This puts them in a file that you can hand on"
        yield command("Save study as…", self.ask_to_save_as, enabled=is_open, hint=hint)
        hint = "Say where the study’s cohort is now"
        yield command("Relink…", self.ask_to_relink, enabled=is_named, hint=hint)
        yield command("Replay the study", self.replay, enabled=can_replay, hint=_REPLAY)
        hint = "A Python script that runs every step"
        yield command("Export a script…", self.ask_for_script, enabled=has_steps, hint=hint)
        yield command("Report…", self.ask_for_report, ("Ctrl+R",), enabled=has_steps)

    def ask_to_open(self) -> None:
        if path := file_choosers.choose_file(self._window, "Open a study", f"Studies (*{SUFFIX})"):
            self._workspace.open(path)

    def ask_for_new(self) -> None:
        if self._is_free() and (path := self._choose("New study", self._opened)):
            cohort = self._workspace.cohort
            assert cohort is not None
            current = self._opened.study

            def create(context: Context) -> Path:
                if current and path.resolve() == current.path:
                    raise InputError("That is the open study.", "Choose a new name.", path)
                return Study.create(path, cohort, overwrite=True).path

            self._start("Making the study", create, self._workspace.open)

    def ask_to_save_as(self, opened: OpenStudy | None = None) -> None:
        """`opened` may be an earlier study, whose steps could not be saved."""
        opened = opened or self._opened
        if self._is_free() and (path := self._choose("Save study as", opened)):
            self.save_as(path, opened)

    def save_as(self, path: Path, opened: OpenStudy) -> None:
        writers = self._workspace.handover.begin(_lane_of(""), OPENING_LANE)

        def copy() -> Study:
            if opened.study is None:
                return Study.create(path, opened.cohort, overwrite=True)
            return opened.study.save_as(
                path, None if opened.moved else opened.cohort, overwrite=True
            )

        def work(context: Context) -> Study:
            for writer in writers:
                writer.join()
            self._autosave.divert(opened, copy)
            return opened.readable()

        def done(study: Study) -> None:
            self._autosave.changed.emit()
            if marking := self._window.findChild(Marking):
                marking.hand_over(opened.cohort, opened.housing(opened.cohort))
            self._workspace.news.emit(f"Saved {study.path}. It holds patients’ data.")
            if opened is self._workspace.study:
                self._view.save(even_if_same=True)
                self._workspace.open(study.path)

        # It has no Cancel, which would leave the window on one file and its new steps in another.
        self._start("", work, done)

    def ask_to_relink(self) -> None:
        if self._is_free() and (study := self._opened.study):
            from kitsview.gui.study.relinking import RelinkDialog

            RelinkDialog(self._window, self._workspace, study).open()

    def replay(self) -> None:
        opened, worker = self._opened, self._window.worker

        def work(context: Context) -> Result:
            from kitsview.study.replay import replay

            return replay(self._autosave.whole(opened), context, worker.run)

        self._window.show_results()
        self._window.results.run_other("Replay", _REPLAY, work)

    def ask_for_script(self) -> None:
        opened, kinds = self._opened, {"Python": ".py"}
        stem = f"{suggested_stem(opened)}_steps"
        if not (path := file_choosers.choose_output(self._window, "Export a script", stem, kinds)):
            return

        def write(context: Context) -> str:
            from kitsview.study.script import write_script

            write_script(self._autosave.whole(opened), path)
            return f"Saved {path}"

        self._start("Writing the script", write, self._workspace.news.emit)

    def ask_for_report(self) -> None:
        from kitsview.gui.study.report_dialog import ReportDialog

        stem = suggested_stem(self._opened)
        ReportDialog(self._window, self._workspace, stem, self.write_report).open()

    def write_report(self, path: Path) -> None:
        opened = self._opened

        def write(context: Context) -> str:
            from kitsview.report.study_report import write_report

            warnings = write_report(self._autosave.whole(opened), path, context)
            return " ".join([f"The report is in {path}.", *warnings])

        self._start("Writing the report", write, lambda text: self.told.emit(text, path))

    @property
    def _opened(self) -> OpenStudy:
        assert self._workspace.study
        return self._workspace.study

    def _is_free(self) -> bool:
        """Opening the new file would end a lengthy run."""
        if is_occupied := self._window.results.is_occupied():
            self._window.show_results()
        return not is_occupied

    def _choose(self, title: str, opened: OpenStudy) -> Path | None:
        return file_choosers.choose_output(self._window, title, suggested_stem(opened), _KIND)

    def _start(self, title: str, work: Callable[[Context], object], done: Callable) -> None:
        def fail(error: Exception) -> None:
            self.told.emit(str(error), None)

        jobs = self._workspace.jobs
        jobs.start(_lane_of(title), title, work, done, failed=fail, interrupt=False)

    def _list_recent(self) -> None:
        self._recent.clear()
        for source in recent.recent_sources():
            caption = recent.caption_of(source).replace("&", "&&")
            self._recent.addAction(caption, partial(self._workspace.open, source))
        if self._recent.isEmpty():
            self._recent.addAction("Nothing yet").setEnabled(False)


def _lane_of(title: str) -> str:
    return f"study: {title}"


def suggested_stem(opened: OpenStudy) -> str:
    """Beside a study that has a file of its own."""
    if opened.study and opened.is_named:
        return str(opened.study.path.with_suffix(""))
    return opened.cohort.name
