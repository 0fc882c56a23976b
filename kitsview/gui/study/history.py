"""The History dock: the open study's steps, and what can be done with each."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.gui.editing.questions import confirm
from kitsview.gui.panels.run import Run
from kitsview.gui.study.files import StudyFiles
from kitsview.gui.study.recorder import Recorder
from kitsview.gui.study.step_list import Line, StepList
from kitsview.gui.study.stored import StoredSteps
from kitsview.gui.widgets import button, column, label, row
from kitsview.study.step import StudyStep

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow

_LANE = "changed inputs"
_EMPTY = "Each analysis that you run is saved here, and opens again on a click."


class HistoryPanel(QWidget):
    def __init__(
        self, window: "MainWindow", recorder: Recorder, stored: StoredSteps, files: StudyFiles
    ) -> None:
        super().__init__()
        self._window, self._workspace = window, window.workspace
        self._recorder, self._stored = recorder, stored
        self._reasons: dict[int, list[str]] = {}
        self._asked: tuple[StudyStep, ...] = ()
        self._checked: tuple[StudyStep, ...] = ()
        self._in_sight = False
        self._pointed: int | Run | None = None
        self.steps, self._empty = StepList(), label(_EMPTY, "muted", wrap=True)
        self._empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.menu = QMenu(self, toolTipsVisible=True)
        self.step_button = QPushButton("Step")
        self.step_button.setMenu(self.menu)
        self.report = button("Report…", files.ask_for_report, "Write the study as HTML or PDF")
        for each in (self.step_button, self.report):
            each.setMinimumWidth(7 * self.fontMetrics().horizontalAdvance("n"))
        layout = column(self.steps, self._empty, row(self.step_button, self.report), margin=6)
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.steps)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.steps.chosen.connect(stored.open)
        self.steps.removal_wanted.connect(self._ask_to_remove)
        self.steps.itemSelectionChanged.connect(self._enable)
        self.steps.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.steps.customContextMenuRequested.connect(self._show_menu)
        self._workspace.study_opened.connect(self._start_afresh)
        self._workspace.autosave.changed.connect(self._follow_steps)
        self._workspace.case_requested.connect(self._check_new_steps)
        self._workspace.columns_changed.connect(self.check_inputs)
        window.results.shown_changed.connect(self._follow_shown)
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.applicationStateChanged.connect(self._take_state)
        self._fill()

    def set_in_sight(self, in_sight: bool) -> None:
        self._in_sight = in_sight
        self.check_inputs()

    def check_inputs(self) -> None:
        self._workspace.jobs.drop(_LANE)
        self._checked = self._asked = ()
        self._check_new_steps()

    def _take_state(self, state: Qt.ApplicationState) -> None:
        if state == Qt.ApplicationState.ApplicationActive:  # another program may have saved a file
            self.check_inputs()

    def _start_afresh(self) -> None:
        self._workspace.jobs.drop(_LANE)
        self._reasons, self._asked, self._checked, self._pointed = {}, (), (), None
        self.steps.show_lines([])
        self._follow_steps()
        self.steps.scrollToBottom()

    def _follow_steps(self) -> None:
        self._fill()
        self._follow_shown()
        self._check_new_steps()

    def _check_new_steps(self) -> None:
        """It reads their every input, so it waits for the first case and the panel."""
        opened, cohort = self._workspace.study, self._workspace.cohort
        if not (opened and (study := opened.study) and cohort is not None and not opened.moved):
            return
        is_starting = self._workspace.requested_id and not self._workspace.loaded
        if (steps := opened.steps) == self._asked or is_starting or not self._in_sight:
            return
        self._asked, checked = steps, {step.number: step for step in self._checked}
        new = [step for step in steps if step != checked.get(step.number)]

        def check(context: Context) -> dict[int, list[str]]:
            from kitsview.study.inputs import changes_by_step

            found = changes_by_step(new, study.inputs, cohort, context)
            return {step.number: found.get(step.number, []) for step in new}

        self._workspace.jobs.start(_LANE, "", check, self._take_reasons)

    def _take_reasons(self, reasons: dict[int, list[str]]) -> None:
        self._checked = self._asked
        self._reasons |= reasons
        self._fill()
        self._follow_shown()

    def _fill(self) -> None:
        steps = self._workspace.study.steps if self._workspace.study else ()
        saved = (Line.of_step(step, self._reasons.get(step.number, [])) for step in steps)
        unsaved = map(Line.of_unsaved, self._recorder.unsaved())
        lines = list({line.key: line for line in (*saved, *unsaved)}.values())
        self.steps.show_lines(lines)
        self.steps.setVisible(bool(lines))
        self._empty.setVisible(not lines)
        self.report.setEnabled(bool(steps))
        self._enable()

    def _follow_shown(self) -> None:
        """The selection moves only when another result comes on show."""
        if run := self._window.results.shown:
            reasons = self._reasons.get(run.number or 0)
            run.changes = (
                " ".join(["Its inputs are not what they were.", *reasons]) if reasons else ""
            )
            self._window.results.warn_if_outdated()
        key = run and (run.number or run)
        key = key if any(line.key == key for line in self.steps.lines) else None
        if key != self._pointed:
            self._pointed = key
            self.steps.point_at(key)

    def _enable(self) -> None:
        self.step_button.setEnabled(bool(self.steps.selectedItems()))

    def _show_menu(self, point: QPoint) -> None:
        if self.steps.selectedItems():
            self.menu.popup(self.steps.viewport().mapToGlobal(point))

    def _fill_menu(self) -> None:
        self.menu.clear()
        steps, opened = [line.step for line in self.steps.selected()], self._workspace.study
        if len(steps) == 1:
            self.menu.addAction("Open\tEnter", partial(self._stored.open, steps[0]))
        if opened and len(steps) == 1 and isinstance(step := steps[0], StudyStep):
            rows = self.menu.addAction("Filter the cohort as it did", partial(self._filter, step))
            rows.setEnabled(not opened.moved)
            self.menu.addAction("Caption and report…", partial(self._ask_for_caption, step))
            self.menu.addSeparator()
            self.menu.addAction("Copy as a command", partial(self._copy, step, False))
            self.menu.addAction("Copy as Python", partial(self._copy, step, True))
            self.menu.addSeparator()
        self.menu.addAction("Remove…\tDel", self._ask_to_remove)

    def _filter(self, step: StudyStep) -> None:
        browser = self._window.cohort.browser
        browser.ask(replace(browser.query, steps=step.filters, name=step.subset, words=""))

    def _ask_for_caption(self, step: StudyStep) -> None:
        from kitsview.gui.study.report_dialog import CaptionDialog

        CaptionDialog(self._window, self._workspace, step).open()

    def _copy(self, step: StudyStep, as_python: bool) -> None:
        workspace, opened = self._workspace, self._workspace.study
        assert opened

        def write(context: Context) -> str:
            from kitsview.study.script import command_of, python_of

            assert opened.study
            return (python_of if as_python else command_of)(opened.study, step)

        def copy(text: str) -> None:
            QGuiApplication.clipboard().setText(text)
            workspace.news.emit(f"Copied step {step.number}.")

        workspace.jobs.start("copying a step", "Copying", write, copy)

    def _ask_to_remove(self) -> None:
        if not (lines := self.steps.selected()):
            return
        numbers = [line.key for line in lines if isinstance(line.key, int)]
        unsaved = [line.key for line in lines if isinstance(line.key, Run)]
        what = count_of(len(lines), "step") if lines[1:] else f"“{lines[0].title}”"
        text = (
            f"Remove {what} from the study? This cannot be undone.\n\n"
            "Columns that it kept stay, and so does the log of test-set uses."
        )
        opened = self._workspace.study

        def remove() -> None:
            if opened is self._workspace.study:
                self._recorder.remove(numbers, unsaved)

        confirm(self, "Remove", text, remove)
