"""The Results dock: the chosen analysis's form at the left, and its latest result beside it."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QSplitter, QWidget

from kitsview.analyses import registry
from kitsview.cohort.editing import reloaded
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.result import Result
from kitsview.gui.file_choosers import TABLE_OUTPUTS, choose_output
from kitsview.gui.panels.live_updates import LiveUpdates
from kitsview.gui.widgets import Notice, button, column, holding, label, row, scrolling
from kitsview.gui.workspace import Workspace
from kitsview.report.export import write_result
from kitsview.study.worker import Worker

if TYPE_CHECKING:
    from kitsview.core.figures import Figure
    from kitsview.gui.panels.form import Form
    from kitsview.gui.panels.interim import InterimView
    from kitsview.gui.panels.result_view import ResultView

_FORM_CHARACTERS = 36
_MOST_PINNED = 3


class ResultsPanel(QWidget):
    case_chosen = Signal()

    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        super().__init__()
        self._workspace, self._worker = workspace, worker
        self._name = ""
        self._values: dict[str, dict[str, Any]] = {}
        self.form: Form | None = None
        self.result: Result | None = None
        self.view: ResultView | None = None
        self.interim: InterimView | None = None
        self.notice = Notice()
        self._title = label(role="heading", wrap=True)
        self._form_area = scrolling(QWidget())
        self.run_button = button("Run", self._run_or_cancel)
        self._running = False
        self._rows: NDArray[np.int64] = np.empty(0, np.int64)
        """Those of the cohort that the result was asked for."""
        self._live = LiveUpdates(workspace.jobs, self._take_restated, self.notice.show_error)
        self.outdated = Notice()
        self._pinned_results: list[Result] = []
        self.pinned: list[ResultView] = []
        self.pin_button = button("Pin", self.pin, "Keep this result beside the next one")
        self._export = button("Export…", self._ask_where_to_export)
        self._heading = row(self._title)
        self._heading.setStretch(0, 1)
        buttons = row(self.run_button, self.pin_button, self._export)
        self._side = holding(column(self._heading, self._form_area, buttons))
        self._side.setFixedWidth(self.fontMetrics().horizontalAdvance("n" * _FORM_CHARACTERS))
        self._placeholder = label("Choose an analysis from the menus above.", "muted")
        self._placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._main = column(self.notice, self.outdated, self._placeholder)
        self._main.setStretch(2, 1)
        self._beside = QSplitter(childrenCollapsible=False)
        self._beside.addWidget(holding(self._main))
        self.setLayout(row(self._side, self._beside, margin=6))
        self.setMinimumHeight(120)  # or a result behind another tab would take the images' room
        workspace.cohort_opened.connect(self._start_afresh)
        workspace.columns_changed.connect(self._rebuild_form)
        workspace.selection_changed.connect(self._compare_rows)
        workspace.case_loaded.connect(self._follow_case)
        self._start_afresh()

    def open_analysis(self, name: str) -> None:
        """Show its form, and run it: the defaults already give an answer or say what they need.

        A lengthy one waits for Run.
        """
        if self._is_occupied():
            return
        if self.form:  # only Run may save, never a menu
            self.form.forget_saving()
            self._values[self._name] = self.form.lasting_values()
        self._offer_result_to(name)
        self._name, self.form = name, None
        self._rebuild_form()
        if (analysis := registry.find(name)).lengthy:
            self._workspace.jobs.drop("analysis")
            self.notice.clear()
            self._show(None, f"{analysis.summary.rstrip('.')}.\nIt can take minutes: press Run.")
            try:
                analysis.requires()
            except InputError as error:
                self._show_error(error)
        else:
            self.run()

    def run(self) -> None:
        if not self.form or self._is_occupied():
            return
        from kitsview.analyses.contract import ModelChoice

        name, select = self._name, cache(self._workspace.selector())
        given, model = self.form.values(), self._workspace.model
        self._live.begin(given, select)
        given |= {field: model for field in self.form.marked(ModelChoice) if not given[field]}
        self.notice.clear()
        self._rows = np.sort(self._workspace.rows)
        self._show(None, "Running…", running=True)
        self._workspace.jobs.start(
            "analysis",
            registry.find(name).title,
            lambda context: self._worker.run(name, select(), given, context),
            self._take,
            failed=self._show_error,
            cancelled=self._show_cancelled,
            interim=self._show_interim,
        )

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
        if self.result:
            self._pinned_results.append(self.result)
            self._show_pinned()
            self.run_button.setFocus()  # or the keys would pass from Pin to anything at all
            self._show(None, "Run again, or choose another analysis.")

    def redraw(self) -> None:
        self._show_pinned()
        if self.result:
            self._show(self.result)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if not (self.form and self.result and self._live.is_live_edit(self.form)):
                self.run()
        else:
            super().keyPressEvent(event)

    def _offer_result_to(self, name: str) -> None:
        """An analysis that repeats another starts from the one on show."""
        from kitsview.analyses.contract import StepChoice
        from kitsview.analyses.parameters import parameters_of
        from kitsview.analyses.steps import Step

        if self.result and not registry.find(self.result.analysis).reads_images:
            for parameter in parameters_of(registry.find(name).params):
                if parameter.marker(StepChoice):
                    self._values.setdefault(name, {})[parameter.name] = str(Step.of(self.result))

    def _restate(self) -> None:
        """If a run is on its way, this is called again when it ends."""
        if self.form and self.result:
            self._live.follow(self.form, self.result)

    def _take_restated(self, result: Result) -> None:
        if self.view:
            self.notice.clear()
            self.result = result
            self.view.show_restated(result)
            self._workspace.take_artefacts(result)

    def _follow_case(self) -> None:
        if self.form:
            self.form.follow_case(self._workspace.requested_id)

    def _set_parameter(self, name: str, value: float) -> None:
        if self.form:
            self.form.set_number(name, value)

    def _run_or_cancel(self) -> None:
        if self._running:
            self._workspace.jobs.drop("analysis")
            self._show_cancelled()
        else:
            self.run()

    def _is_occupied(self) -> bool:
        """Only Cancel ends a lengthy run, since a stray key or menu would waste it."""
        if self._running and (analysis := registry.find(self._name)).lengthy:
            self.notice.tell(f"“{analysis.title}” is still running. Wait for it, or press Cancel.")
            return True
        return False

    def _show_interim(self, figure: "Figure") -> None:
        if self.interim:
            self.interim.show_figure(figure)
        else:
            from kitsview.gui.panels.interim import InterimView

            self.interim = InterimView(figure)
            self._placeholder.hide()
            self._main.addWidget(self.interim, 1)

    def _show_cancelled(self) -> None:
        """The last interim figure stays, to say how far the run came."""
        figure = self.interim.figure if self.interim else None
        self._show(None, "Cancelled.")
        if figure:
            self._show_interim(figure)
            self.notice.tell("Cancelled.")

    def _compare_rows(self) -> None:
        same = not self.result or np.array_equal(self._rows, np.sort(self._workspace.rows))
        warning = "The cohort table shows other rows than this was run on. Run it again for those."
        self.outdated.tell("" if same else warning)

    def _start_afresh(self) -> None:
        self._workspace.jobs.drop("analysis")
        self._name, self.form, self._values = "", None, {}
        self._pinned_results = []
        self._show_pinned()
        self._side.hide()
        self.notice.clear()
        self._show(None, "Choose an analysis from the menus above.")

    def _remember_values(self) -> None:
        if self.form:
            values = self.form.values()
            self._values[self._name] = {k: v for k, v in values.items() if k != "case"}

    def _rebuild_form(self) -> None:
        workspace = self._workspace
        if not self._name or workspace.cohort is None:
            return
        from kitsview.gui.panels.form import Form

        self._remember_values()
        analysis, values = registry.find(self._name), self._values.get(self._name, {})
        old, self.form = self.form, Form(analysis, workspace.cohort, workspace.requested_id, values)
        self.form.more.setChecked(bool(old and old.more.isChecked()))
        self.form.pages.setCurrentIndex(old.pages.currentIndex() if old else 0)
        self.form.live_changed.connect(self._restate)
        if (item := self._heading.takeAt(1)) and (pages := item.widget()):
            pages.hide()
            pages.deleteLater()
        if self.form.has_pages:
            self._heading.addWidget(self.form.pages)
        if old and self.result:
            self.form.offer(self.result.artefacts.get("offers", {}))
        focused = old and old.focused()
        self._form_area.setWidget(self.form)
        if focused:  # or the rest of a word would go to the window, as commands
            self.form.ask_for(focused)
        self._title.setText(analysis.title)
        self._side.show()

    def _show(self, result: Result | None, otherwise: str = "", running: bool = False) -> None:
        self._running = running
        if result is not self.result:
            self._live.stop()
        self.run_button.setText("Cancel" if running else "Run")
        old, self.result, self.view = self.view, result, None
        if old:
            old.discard()
        if self.interim:
            self.interim.hide()
            self.interim.deleteLater()
            self.interim = None
        self._compare_rows()
        self._export.setEnabled(result is not None)
        self.pin_button.setEnabled(result is not None and len(self._pinned_results) < _MOST_PINNED)
        self._placeholder.setText(otherwise)
        self._placeholder.setVisible(result is None)
        if result:
            self.view = self._view_of(result, [old])
            self.view.parameter_set.connect(self._set_parameter)
            self._main.addWidget(self.view, 1)

    def _show_error(self, error: Exception) -> None:
        self._show(None)
        if (
            isinstance(error, ChoiceNeededError)
            and self.form
            and error.parameter in self.form.fields
        ):
            title = self.form.ask_for(error.parameter)
            self._form_area.ensureWidgetVisible(self.form.fields[error.parameter].widget)
            self.notice.tell(f"{error.cause} Set “{title}” at the left, then Run.")
        else:
            self.notice.show_error(error)

    def _take(self, result: Result) -> None:
        self.notice.clear()
        self._show(result)
        self._workspace.take_artefacts(result)
        if self.form:
            self.form.offer(result.artefacts.get("offers", {}))
            self.form.forget_saving()
        self._restate()
        if "kept" in result.artefacts and (cohort := self._workspace.cohort) is not None:
            update = self._workspace.update_cohort
            self._workspace.jobs.start("kept", "", lambda context: reloaded(cohort), update)

    def _view_of(self, result: Result, earlier: Sequence["ResultView | None"]) -> "ResultView":
        from kitsview.gui.panels.result_view import ResultView

        view = ResultView(result, self._workspace, narrow=bool(self._pinned_results))
        view.case_chosen.connect(self.case_chosen)
        for old in earlier:
            if old and old.result is result and old.figures and view.figures:
                view.figures.look_like(old.figures)
        return view

    def _unpin(self, result: Result) -> None:
        self._pinned_results = [each for each in self._pinned_results if each is not result]
        self.redraw()

    def _show_pinned(self) -> None:
        for view in self.pinned:
            view.discard()
        earlier = [*self.pinned, self.view]
        self.pinned = [self._view_of(result, earlier) for result in self._pinned_results]
        for view in self.pinned:
            view.heading.addWidget(button("Unpin", partial(self._unpin, view.result)))
            self._beside.addWidget(view)
        self._beside.setSizes([10_000] * self._beside.count())

    def _ask_where_to_export(self) -> None:
        kinds = TABLE_OUTPUTS | {
            "JSON": ".json",
            "Figures as PDF": ".pdf",
            "Figures as PNG": ".png",
        }
        pages = {"Web page": ".html", "Markdown page": ".md"}
        kinds = pages | kinds if self.result and "page" in self.result.artefacts else kinds | pages
        if path := choose_output(self, "Export the result", self._name, kinds):
            self.export(path)
