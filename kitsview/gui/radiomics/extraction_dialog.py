"""Chooses the preset for a cohort's radiomic columns, and shows progress and failures."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QProgressBar, QWidget

from kitsview.cohort.measuring import Measurements, name_cases
from kitsview.core.columns import count_of
from kitsview.core.errors import InputError
from kitsview.gui.radiomics.preset_choice import PresetChoice
from kitsview.gui.widgets import button, column, label, row

if TYPE_CHECKING:
    from kitsview.gui.radiomics.cohort_extraction import CohortExtraction

_PURPOSE = (
    "The features of each patient’s largest tumour become columns of the cohort table. They are "
    "kept with the cohort, and extracted again whenever a mask or image changes."
)


def _unnamed_tumours(measured: Measurements) -> str:
    known = measured.cases.get("tumor_voxels")
    cases = list(measured.by_case) if known is None else list(measured.cases["case"][known.isna()])
    advice = "Cohort > Name the structures says which it is."
    return f"No structure is named tumour in {name_cases(cases, 3)}. {advice}" if cases else ""


class ExtractionDialog(QDialog):
    def __init__(self, parent: QWidget, extraction: "CohortExtraction") -> None:
        super().__init__(parent)
        self.setWindowTitle("Extract radiomics for the cohort")
        self._extraction, self._jobs = extraction, extraction.workspace.jobs
        self.presets = PresetChoice()
        self.settings, self.state = label(role="muted", wrap=True), label(wrap=True)
        self.progress = QProgressBar()
        self.failures = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.failures.setAccessibleName("Cases that failed")
        self.start = button("Extract", self._start_or_stop)
        self.remove = button("Remove the columns", self._remove)
        choice = row(label("Preset"), self.presets)
        choice.setStretch(1, 1)
        self.leave = button("Close", self.close)
        buttons = row(self.remove, None, self.leave, self.start)
        parts = (choice, self.settings, self.state, self.progress, self.failures, buttons)
        self.setLayout(column(label(_PURPOSE, wrap=True), *parts, margin=10))
        self._timer = QTimer(self, interval=200)
        self._timer.timeout.connect(self._show_progress)
        for signal in (extraction.changed, self._jobs.changed, self.presets.changed):
            signal.connect(self._show_state)
        self.setMinimumWidth(75 * self.fontMetrics().averageCharWidth())
        self._show_state()

    def _start_or_stop(self) -> None:
        if job := self._extraction.job:
            self._jobs.cancel(job)
        else:
            self._extraction.extract(self.presets.preset)

    def _remove(self) -> None:
        try:
            self._extraction.remove()
        except InputError as error:
            self.state.setText(str(error))

    def _show_progress(self) -> None:
        if job := self._extraction.job:
            self.progress.setValue(round(100 * job.fraction))

    def _show_state(self) -> None:
        cohort, running = self._extraction.workspace.cohort, self._extraction.job is not None
        kept, chosen = cohort.features.preset if cohort else None, self.presets.preset
        failures = {}
        if kept and cohort and cohort.measurements and not running:
            failures = {**cohort.measurements.failures, **cohort.features.failures}
        state = [self._extraction.remark]
        if kept and cohort:
            count = count_of(max(len(cohort.features.dictionary) - 1, 0), "radiomic column")
            state.append(f"The table has {count}, made with the preset {kept.name}.")
            state.append("Extracting replaces them all." if kept != chosen else "")
        if cohort and cohort.measurements and not running:
            state.append(_unnamed_tumours(cohort.measurements))
        if failures:
            state.append(f"Some are missing for {count_of(len(failures), 'case')}:")
        self.state.setText(" ".join(filter(None, state)))
        self.settings.setText(f"With {chosen.in_words()}.")
        listing = "\n".join(f"{case}: {error}" for case, error in failures.items())
        if listing != self.failures.toPlainText():
            self.failures.setPlainText(listing)
        self.failures.setVisible(bool(failures))
        self.progress.setVisible(running)
        self.presets.setEnabled(not running)
        self.remove.setEnabled(bool(kept) and not running)
        self.start.setText("Stop" if running else "Extract")
        self.start.setEnabled(self._extraction.possible())
        (self.leave if kept == chosen and not running else self.start).setDefault(True)
        self._show_progress()
        (self._timer.start if running else self._timer.stop)()
        least = self.height() if failures else 0
        self.resize(self.width(), max(least, self.heightForWidth(self.width())))
