"""Asks what to predict and where to save, follows the run, and opens the study."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QWidget

from kitsview import api
from kitsview.analyses.parameters import parameters_of
from kitsview.cohort.study_file import SUFFIX
from kitsview.cohort.tables.naming import free_name
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.gui import file_choosers
from kitsview.gui.data.dialog import Dialog, PathField, form
from kitsview.gui.data.job_progress import JobProgress
from kitsview.gui.panels.form_fields import Columns, Field, make_field
from kitsview.gui.widgets import column, combo, holding, label, row, scrolling, tip
from kitsview.gui.workspace import Workspace
from kitsview.study.capstone.options import Options
from kitsview.study.study import Runner, Study

_TITLE = "Running the capstone study"
_REPORTS = (("A web page, beside the study", ".html"), ("A PDF, beside it", ".pdf"), ("None", ""))
_KIND = {"Study": SUFFIX}


class CapstoneDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace, runner: Runner) -> None:
        super().__init__(parent, workspace, "Run the capstone study", "Run")
        cohort = workspace.cohort
        assert cohort is not None
        self._runner = runner
        self._making: Path | None = None
        """The study's file, while the run lasts."""
        self._parameters = {own.name: own for own in parameters_of(Options)}
        self.fields: dict[str, Field] = {}
        usual, rare, columns = form(), form(), Columns(cohort)
        for name, own in self._parameters.items():
            field = make_field(own, columns, own.default_for(cohort), self.fields, self)
            field.widget.setToolTip(tip(own.help))
            field.widget.setAccessibleName(own.title)
            (rare if own.advanced else usual).addRow(own.title, field.widget)
            self.fields[name] = field
        self.study = PathField(
            lambda: file_choosers.choose_output(self, "Save the study", "capstone", _KIND)
        )
        self.study.set_path(_free_path())
        self.report = combo(_REPORTS)
        usual.addRow("Save as", self.study)
        usual.addRow("Report", self.report)
        self.more, self._rare = QCheckBox("More options"), scrolling(holding(rare))
        self.more.toggled.connect(self._show_rare)
        self._rare.setMinimumWidth(rare.sizeHint().width() + 24)
        self._rare.hide()
        self._form = holding(row(column(usual, self.more, None), self._rare))
        purpose = (
            f"Runs a whole study of {count_of(len(workspace.rows), 'row')} of {cohort.name}: "
            "checks, measurements, a locked test set, baselines, a candidate model, its one "
            "test, survival, contour sensitivity and an audit. It can take minutes."
        )
        self._progress = JobProgress(self, workspace.jobs)
        self.status = self._progress.status
        self.lay_out(label(purpose, wrap=True), self._form, self._progress.bar, self.status)
        workspace.cohort_opened.connect(self.close)
        self._set_running(None)

    def act(self) -> None:
        if (path := self.study.path) is None:
            self.notice.tell("Choose where to save the study.")
            return
        path = path if path.suffix.lower() == SUFFIX else path.with_name(path.name + SUFFIX)
        report = path.with_suffix(suffix) if (suffix := self.report.currentData()) else None
        if taken := next((own for own in (path, report) if own and own.exists()), None):
            self.notice.tell(f"{taken.name} exists, and is never replaced. Give a new name.")
            return
        given = {name: own.value() for name, own in self.fields.items()}
        select, runner = self.workspace.selector(), self._runner

        def work(context: Context) -> Study:
            return api.capstone(select(), path, report, context=context, runner=runner, **given)

        self.notice.clear()
        self._set_running(path)
        saved = "".join(f" The report is {own}." for own in [report] if own)
        self.start(
            "run",
            _TITLE,
            work,
            lambda _: self._open(f"The study is finished.{saved}"),
            self._fail,
            self._stop,
        )

    def reject(self) -> None:
        if self._making:
            self.stop("run")
            self._stop()
        else:
            super().reject()

    def _stop(self) -> None:
        if self._making and self._making.exists():
            self._open("Stopped. The study keeps the steps that had finished.")
        else:
            self._set_running(None)

    def _open(self, news: str) -> None:
        path, self._making = self._making, None
        assert path is not None
        self.workspace.open(path)
        self.workspace.news.emit(news)
        self.accept()

    def _fail(self, error: Exception) -> None:
        path = self._making
        self._set_running(None)
        if path and path.exists():
            self.status.setText(f"The steps that had finished are in {path.name}.")
            self.status.show()
        if isinstance(error, ChoiceNeededError) and (own := self._parameters.get(error.parameter)):
            self.more.setChecked(self.more.isChecked() or own.advanced)
            self.fields[own.name].widget.setFocus()
            error = InputError(error.cause, f"Fill in “{own.title}”.")
        self.show_error(error)

    def _show_rare(self, shown: bool) -> None:
        self._rare.setVisible(shown)
        self.adjustSize()

    def _set_running(self, path: Path | None) -> None:
        self._making, running = path, path is not None
        for part in (self._form, self.go):
            part.setEnabled(not running)
        self._progress.follow(_TITLE if running else "")


def _free_path() -> Path:
    """A name that neither a study nor a report has."""
    taken = {own.name.partition(".")[0] for own in Path.home().glob("capstone*")}
    return Path.home() / f"{free_name('capstone', taken)}{SUFFIX}"
