"""The Results dock: the chosen analysis's form at the left, and its latest result beside it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from kitsview.analyses import registry
from kitsview.core.atomic import refuse_overwriting
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError
from kitsview.core.result import Result
from kitsview.gui.file_choosers import TABLE_OUTPUTS, choose_output
from kitsview.gui.widgets import Notice, button, column, holding, label, row, scrolling
from kitsview.gui.workspace import Workspace
from kitsview.study.export import write_result
from kitsview.study.worker import Worker

if TYPE_CHECKING:
    from kitsview.gui.panels.form import Form
    from kitsview.gui.panels.result_view import ResultView

_FORM_CHARACTERS = 36


class ResultsPanel(QWidget):
    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        super().__init__()
        self._workspace, self._worker = workspace, worker
        self._name = ""
        self._values: dict[str, dict[str, Any]] = {}
        self.form: Form | None = None
        self.result: Result | None = None
        self.view: ResultView | None = None
        self.notice = Notice()
        self._title = label(role="heading", wrap=True)
        self._form_area = scrolling(QWidget())
        self.run_button = button("Run", self.run)
        self._export = button("Export…", self._ask_where_to_export)
        self._side = holding(
            column(self._title, self._form_area, row(self.run_button, self._export))
        )
        self._side.setFixedWidth(self.fontMetrics().horizontalAdvance("n" * _FORM_CHARACTERS))
        self._placeholder = label("Choose an analysis from the menus above.", "muted")
        self._placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._main = column(self.notice, self._placeholder)
        self._main.setStretch(1, 1)
        self.setLayout(row(self._side, self._main, margin=6))
        workspace.cohort_opened.connect(self._start_afresh)
        workspace.columns_changed.connect(self._rebuild_form)
        workspace.case_requested.connect(self._mark_case)
        self._start_afresh()

    def open_analysis(self, name: str) -> None:
        """Show its form, and run it: the defaults already give an answer or say what they need."""
        self._remember_values()
        self._name, self.form = name, None
        self._rebuild_form()
        self.run()

    def run(self) -> None:
        if not self.form:
            return
        name, given, select = self._name, self.form.values(), self._workspace.selector()
        self.notice.clear()
        self._show(None, "Running…")
        self._workspace.jobs.start(
            "analysis",
            registry.find(name).title,
            lambda context: self._worker.run(name, select(), given, context),
            self._show,
            failed=self._show_error,
            cancelled=lambda: self._show(None, "Cancelled."),
        )

    def export(self, path: Path) -> None:
        result, cohort = self.result, self._workspace.cohort
        if result is None or cohort is None:
            return

        def write(context: Context) -> str:
            refuse_overwriting(path, cohort.files())
            return f"Saved {', '.join(file.name for file in write_result(result, path))}"

        jobs, news = self._workspace.jobs, self._workspace.news
        jobs.start(f"save {path}", "Saving", write, news.emit, failed=self.notice.show_error)

    def redraw(self) -> None:
        if self.result:
            self._show(self.result)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.run()
        else:
            super().keyPressEvent(event)

    def _start_afresh(self) -> None:
        self._workspace.jobs.drop("analysis")
        self._name, self.form, self._values = "", None, {}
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
        self.form = Form(analysis, workspace.cohort, workspace.requested_id, values)
        self._form_area.setWidget(self.form)
        self._title.setText(analysis.title)
        self._side.show()

    def _show(self, result: Result | None, otherwise: str = "") -> None:
        if self.view:
            self.view.hide()
            self.view.deleteLater()
        self.result, self.view = result, None
        self._export.setEnabled(result is not None)
        self._placeholder.setText(otherwise)
        self._placeholder.setVisible(result is None)
        if result:
            from kitsview.gui.panels.result_view import ResultView

            self.view = ResultView(result)
            self.view.case_clicked.connect(self._workspace.open_case)
            self._main.addWidget(self.view, 1)
            self._mark_case()

    def _show_error(self, error: Exception) -> None:
        self._show(None)
        if (
            isinstance(error, ChoiceNeededError)
            and self.form
            and error.parameter in self.form.fields
        ):
            title = self.form.ask_for(error.parameter)
            self.notice.tell(f"{error.cause} Set “{title}” at the left, then Run.")
        else:
            self.notice.show_error(error)

    def _mark_case(self) -> None:
        if self.view:
            self.view.mark_case(self._workspace.requested_id)

    def _ask_where_to_export(self) -> None:
        kinds = TABLE_OUTPUTS | {"JSON": ".json"}
        if path := choose_output(self, "Export the result", self._name, kinds):
            self.export(path)
