"""The Results dock: the chosen analysis's form at the left, and its latest result beside it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import is_not
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from kitsview.analyses import registry
from kitsview.cohort.editing import reloaded
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.result import Result
from kitsview.gui.file_choosers import TABLE_OUTPUTS, choose_output
from kitsview.gui.panels.form_pane import FormPane
from kitsview.gui.panels.live_updates import LiveUpdates
from kitsview.gui.panels.result_area import MOST_PINNED, ResultArea
from kitsview.gui.panels.run import Run, timed_run
from kitsview.gui.widgets import button, row
from kitsview.gui.workspace import Workspace
from kitsview.report.export import write_result
from kitsview.study.worker import Worker

if TYPE_CHECKING:
    from kitsview.gui.panels.form import Form
    from kitsview.gui.panels.interim import InterimView
    from kitsview.gui.panels.result_view import ResultView

_LANE = "analysis"
_OTHER_ROWS = "The cohort table shows other rows than this was run on. Run it again for those."
_OWN_ROWS = "Run would use other rows than this step did. History’s Step menu has its filter."


class ResultsPanel(QWidget):
    case_chosen = Signal()
    finished = Signal(object)
    """With the Run of an analysis."""
    restated = Signal(object)
    shown_changed = Signal()

    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        super().__init__()
        self._workspace, self._worker = workspace, worker
        self.shown: Run | None = None
        self.running = False
        self._refused: tuple[Any, ...] = ()
        """The model and the cohort that the error on show is about."""
        self._lengthy = ""
        """The title of what is running, if only Cancel may end it."""
        self.run_button = button("Run", self._run_or_cancel)
        self.pin_button = button("Pin", self.pin, "Keep this result beside the next one")
        self._export = button("Export…", self._ask_where_to_export)
        self.side = FormPane(workspace, row(self.run_button, self.pin_button, self._export))
        self.area = ResultArea(workspace)
        self.notice, self.outdated = self.area.notice, self.area.outdated
        self._live = LiveUpdates(workspace.jobs, self._take_restated, self.notice.show_error)
        self.setLayout(row(self.side, self.area, margin=6))
        self.setMinimumHeight(120)  # or a result behind another tab would take the images' room
        self.side.live_changed.connect(self._follow_live_fields)
        self.side.turned.connect(self.open_analysis)
        self.area.case_chosen.connect(self.case_chosen)
        self.area.parameter_set.connect(self._set_parameter)
        self.area.unpinned.connect(self._redraw_shown)
        workspace.cohort_opened.connect(self._start_afresh)
        workspace.selection_changed.connect(self.warn_if_outdated)
        workspace.case_loaded.connect(self._follow_case)
        workspace.model_changed.connect(self._withdraw_refusal)
        workspace.columns_changed.connect(self._withdraw_refusal)
        self._start_afresh()

    @property
    def result(self) -> Result | None:
        return self.shown.result if self.shown else None

    @property
    def form(self) -> "Form | None":
        return self.side.form

    @property
    def view(self) -> "ResultView | None":
        return self.area.view

    @property
    def interim(self) -> "InterimView | None":
        return self.area.interim

    @property
    def pinned(self) -> list["ResultView"]:
        return list(self.area.pinned.values())

    def open_analysis(self, name: str) -> None:
        """Show its form, and run it: the defaults already give an answer or say what they need.

        A lengthy one waits for Run.
        """
        if self.is_occupied():
            return
        if self.result:
            self.side.suggest_step(name, self.result)
        self._stop("")  # first, or the old result would be laid out again round the new form
        self.side.turn_to(name)
        if (analysis := registry.find(name)).lengthy:
            self._stop(f"{analysis.summary}.\nIt can take minutes: press Run.")
            try:
                analysis.requires()
            except InputError as error:
                self._show_error(error)
        else:
            self._workspace.jobs.give_way()  # so that the form is painted with the GIL free
            self.run()

    def open_form(self, name: str) -> None:
        self.side.open(name)
        self._stop("Press Run, or choose another analysis.")

    def run(self) -> None:
        if not self.form or self.is_occupied():
            return
        from kitsview.analyses.contract import ModelChoice

        name, select = self.side.name, self._workspace.selector()
        given, model = self.form.values(), self._workspace.model
        self._live.begin(given)
        given |= {field: model for field in self.form.marked(ModelChoice) if not given[field]}
        rows, analysis = np.sort(self._workspace.rows), registry.find(name)

        def work(context: Context) -> Run:
            return replace(timed_run(self._worker, name, select(), given, context), rows=rows)

        self._start(analysis.title, work, analysis.lengthy)

    def run_other(self, title: str, about: str, work: Callable[[Context], Result]) -> None:
        """Long work that is no analysis, and so has no form and makes no step."""
        if not self.is_occupied():
            self.setFocus()  # or the keys would pass from the old form to anything at all
            self.side.describe(title, about)
            self._start(title, lambda context: Run(work(context)), lengthy=True)

    def reopen(self, run: Run, title: str, values: Mapping[str, Any] | str) -> None:
        """Show an earlier result, with its form's values or else the reason why it has no form."""
        if self.is_occupied():
            return
        if isinstance(values, str):
            self.side.describe(title, values)
        else:
            self.side.open(run.result.analysis, values)
            self.side.take_result(run.result)
        self._workspace.jobs.drop(_LANE)
        self.notice.clear()
        self._live.begin(self.form.values() if self.form else {})
        self._show(run)
        self._workspace.take_artefacts(run.result)

    def is_occupied(self) -> bool:
        """Only Cancel ends a lengthy run, since a stray key or menu would waste it."""
        if self.running and self._lengthy:
            self.notice.tell(f"“{self._lengthy}” is still running. Wait for it, or press Cancel.")
            return True
        return False

    def export(self, path: Path) -> None:
        result, cohort = self.result, self._workspace.cohort
        if result is None or cohort is None:
            return

        def write(context: Context) -> str:
            return f"Saved {', '.join(file.name for file in write_result(result, path, [cohort]))}"

        jobs, news = self._workspace.jobs, self._workspace.news
        jobs.start(f"save {path}", "Saving", write, news.emit, failed=self.notice.show_error)

    def pin(self) -> None:
        """Keep the result at the right, to compare the next one with."""
        if self.shown:
            self.area.show_pinned([*self.area.pinned, self.shown])
            self.run_button.setFocus()  # or the keys would pass from Pin to anything at all
            self._show(None, "Run again, or choose another analysis.")

    def show_pinned(self, runs: Sequence[Run]) -> None:
        self.area.show_pinned(runs[:MOST_PINNED])
        self._redraw_shown()

    def redraw(self) -> None:
        self.show_pinned(list(self.area.pinned))

    def warn_if_outdated(self) -> None:
        rows = self.shown.rows if self.shown else None
        same = rows is None or np.array_equal(rows, np.sort(self._workspace.rows))
        other = _OWN_ROWS if self.shown and self.shown.cohort is None else _OTHER_ROWS
        warnings = [self.shown.changes if self.shown else "", "" if same else other]
        self.outdated.tell(" ".join(filter(None, warnings)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            is_followed = self.running or (self.shown and not self._waits_for_run())
            if not (self.form and is_followed and self._live.is_live_edit(self.form)):
                self.run()
        else:
            super().keyPressEvent(event)

    def _start(self, title: str, work: Callable[[Context], Run], lengthy: bool) -> None:
        self._lengthy = title if lengthy else ""
        self.notice.clear()
        self._show(None, "Running…", running=True)
        self._workspace.jobs.start(
            _LANE,
            title,
            work,
            self._take,
            failed=self._show_error,
            cancelled=self._show_cancelled,
            interim=self.area.show_interim,
            gives_way=True,
        )

    def _stop(self, text: str) -> None:
        self._workspace.jobs.drop(_LANE)
        self.notice.clear()
        self._show(None, text)

    def _waits_for_run(self) -> bool:
        """A stored result follows a live field only by running again, which may take minutes."""
        is_stored = self.shown and self.shown.cohort is None
        return bool(is_stored and self.form and registry.find(self.side.name).lengthy)

    def _follow_live_fields(self) -> None:
        """If a run is on its way, this is called again when it ends."""
        run = self.shown
        if not (self.form and run and (live := self._live.news(self.form))):
            return
        if run.cohort is not None:
            self._live.restate(run.result, run.cohort, live)
        elif self._waits_for_run():
            self.notice.tell("This result was stored, so that change needs a new run. Press Run.")
        elif run.again and not (self.run_button.hasFocus() and self.run_button.underMouse()):
            # A click on Run also ends the typing, and must not find that Run has become Cancel.
            self._start(registry.find(self.side.name).title, partial(run.again, live), False)

    def _take_restated(self, result: Result) -> None:
        if self.view and self.shown:
            self.notice.clear()
            self.shown.result = result
            self.view.show_restated(result)
            self._workspace.take_artefacts(result)
            self.restated.emit(self.shown)

    def _follow_case(self) -> None:
        """Looking at another case is no reason to run a stored result again."""
        if self.form and not (self.shown and self.shown.cohort is None):
            self.form.follow_case(self._workspace.requested_id)

    def _set_parameter(self, name: str, value: float) -> None:
        if self.form:
            self.form.set_number(name, value)

    def _run_or_cancel(self) -> None:
        if self.running:
            self._workspace.jobs.drop(_LANE)
            self._show_cancelled()
        else:
            self.run()

    def _show_cancelled(self) -> None:
        """The last interim figure stays, to say how far the run came."""
        figure = self.interim.figure if self.interim else None
        self._show(None, "Cancelled.")
        if figure:
            self.area.show_interim(figure)
            self.notice.tell("Cancelled.")

    def _start_afresh(self) -> None:
        self.side.forget()
        self.area.show_pinned([])
        self._stop("Choose an analysis from the menus above.")

    def _redraw_shown(self) -> None:
        if self.shown:
            self._show(self.shown)

    def _show(self, run: Run | None, otherwise: str = "", running: bool = False) -> None:
        if run is not self.shown:
            self._live.stop()
        self.shown, self.running, self._refused = run, running, ()
        self.run_button.setText("Cancel" if running else "Run")
        self.run_button.setEnabled(running or self.form is not None)
        self._export.setEnabled(run is not None)
        self.pin_button.setEnabled(run is not None and len(self.area.pinned) < MOST_PINNED)
        self.warn_if_outdated()
        self.area.show_result(self.result, otherwise)
        self.shown_changed.emit()

    def _show_error(self, error: Exception) -> None:
        self._show(None)
        self._refused = self._workspace.model, self._workspace.cohort
        if isinstance(error, ChoiceNeededError) and (title := self.side.ask_for(error.parameter)):
            self.notice.tell(f"{error.cause} Set “{title}” at the left, then Run.")
        else:
            self.notice.show_error(error)

    def _withdraw_refusal(self) -> None:
        now = self._workspace.model, self._workspace.cohort
        if self.form and any(map(is_not, self._refused, now)):
            self._stop("The cohort or the model has changed. Press Run to try again.")

    def _take(self, run: Run) -> None:
        workspace, result = self._workspace, run.result
        with workspace.jobs.held_back():
            if run.cohort is not None:  # first, so that a fault in drawing it cannot lose it
                self.finished.emit(run)
            self.notice.clear()
            self._show(run)
            workspace.take_artefacts(result)
            self.side.take_result(result)
        self._follow_live_fields()
        if "kept" in result.artefacts and (cohort := workspace.cohort) is not None:
            workspace.jobs.start("kept", "", lambda _: reloaded(cohort), workspace.update_cohort)

    def _ask_where_to_export(self) -> None:
        assert self.result
        kinds = TABLE_OUTPUTS | {
            "JSON": ".json",
            "Figures as PDF": ".pdf",
            "Figures as PNG": ".png",
        }
        pages = {"Web page": ".html", "Markdown page": ".md"}
        kinds = pages | kinds if "page" in self.result.artefacts else kinds | pages
        if path := choose_output(self, "Export the result", self.result.analysis, kinds):
            self.export(path)
