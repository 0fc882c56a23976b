"""What is open: the cohort, the rows that are selected, and the case in the viewer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal

from kitsview.analyses import registry
from kitsview.cohort.additions import with_cases
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.gui.case_loader import CaseLoader
from kitsview.gui.jobs import Jobs
from kitsview.gui.picks import Picks
from kitsview.gui.study.autosave import Autosave
from kitsview.gui.study.handover import Handover
from kitsview.gui.study.open_study import OpenStudy
from kitsview.imaging.mask import Mask
from kitsview.study.loading import LoadedCase

OPENING_LANE = "cohort"


class Workspace(QObject):
    cohort_opened = Signal()
    study_opened = Signal()
    """Once every panel has taken the cohort, and before its first case is chosen."""
    leaving = Signal()
    """Another cohort or study is about to take this one's place."""
    opening_failed = Signal(Exception, object, object)
    """With the source and the options that were given."""
    columns_changed = Signal()
    """The same rows have other columns, as when the measurements arrive."""
    selection_changed = Signal()
    case_requested = Signal()
    patient_changed = Signal()
    case_loaded = Signal()
    mask_changed = Signal()
    """At once, on every edit. `case_measured` follows when the measurements have caught up."""
    case_measured = Signal()
    model_changed = Signal()
    result_arrived = Signal(object)
    mask_wanted = Signal(object)
    """The user asks to edit a result's mask of the open case."""
    overlay_wanted = Signal(str, object)
    """A case, and what makes the overlay that a row of the latest result has for it."""
    place_wanted = Signal(str, object)
    """A case, and the point in it that a row of a result is about, in RAS mm."""
    problem = Signal(Exception)
    news = Signal(str)

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs.parent())
        self.jobs = jobs
        self.cohort: Cohort | None = None
        self.study: OpenStudy | None = None
        self.autosave, self.handover = Autosave(jobs), Handover(self)
        self.loaded: LoadedCase | None = None
        self.requested_id: str | None = None
        """The case that is open, or on its way."""
        self.patient: str | None = None
        """The row that was last asked for, even if it has no files to open."""
        self.case_order: list[str] = []
        """The selected cases that have files, as the cohort table sorts them."""
        self.rows: NDArray[np.int64] = np.empty(0, np.int64)
        """The positions of the rows that pass the filter, in the table's order."""
        self.subset: Callable[[Cohort], Cohort] | None = None
        """Picks the same rows out of the cohort, with the filters and notes that say how."""
        self.loader = CaseLoader(jobs)
        self.picks = Picks(self)
        self.model: Any = None
        """The latest that was fitted or opened. It stays when another cohort is opened."""
        self._direction = 1
        self._outdated: LoadedCase | None = None

    def open(
        self, source: str | Path, failed: Callable[[Exception], None] | None = None, **options: Any
    ) -> None:
        """The options are those of `open_cohort`."""

        def read(context: Context) -> OpenStudy:
            self.autosave.flush()  # it may be the same study again
            return OpenStudy.at(source, options, context)

        self.leaving.emit()
        failed = failed or (lambda error: self.opening_failed.emit(error, source, options))
        title = f"Opening {Path(source).name}"
        self.jobs.start(OPENING_LANE, title, read, self._show_study, failed=failed)

    def show_cohort(self, cohort: Cohort, case_id: str | None = None) -> None:
        self._show_study(OpenStudy.of(cohort), case_id)

    def open_first_case(self) -> None:
        if self.case_order and not self.requested_id:
            self.open_case(self.case_order[0])

    def _show_study(self, study: OpenStudy, case_id: str | None = None) -> None:
        self.leaving.emit()
        self.study, cohort = study, study.cohort
        self.loader.forget()
        self.picks.choose()
        self.jobs.drop("measurements")
        self.cohort, self.subset = cohort, None
        self._show_case(None)
        self.choose_patient(None)
        self.select(np.arange(len(cohort)))
        self.cohort_opened.emit()
        if case_id:
            self.open_case(case_id)
        self.study_opened.emit()
        self.open_first_case()

    def can_run(self, analysis: str) -> bool:
        if self.cohort is None:
            return False
        return bool(self.cohort.cases if registry.find(analysis).reads_images else len(self.cohort))

    def is_open(self, cohort: Cohort) -> bool:
        """Two studies of the same data have different additions, so the data do not settle it."""
        return self.cohort is not None and home_of(cohort) == home_of(self.cohort)

    def update_cohort(self, cohort: Cohort) -> None:
        """Take the open cohort's same rows with other columns, as `cohort.editing` returns them."""
        if self.cohort is not None and self.is_open(cohort):
            if cohort.cases is not self.cohort.cases:  # a mask may have been corrected meanwhile
                cohort = with_cases(cohort, self.cohort)
            cohort.measurements = cohort.measurements or self.cohort.measurements
            self.cohort = cohort
            self.columns_changed.emit()

    def update_case(self, case: Case, remeasure: bool = False, mask: str | None = None) -> None:
        """Take a case's other files, and show them if it is open. All else stays as it is."""
        self.update_cases([case], remeasure, mask)

    def update_cases(self, cases: list[Case], remeasure: bool, mask: str | None = None) -> None:
        self.take_cases(cases, remeasure)
        if self.loaded and any(case.id == self.loaded.case.id for case in cases):
            self._outdated = self.loaded
        for case in (case for case in cases if case.id == self.requested_id):
            self._load(case.with_mask_first(mask) if mask else case)

    def take_cases(self, cases: list[Case], remeasure: bool) -> None:
        """As `update_cases`, but what is on show stays."""
        assert self.cohort is not None
        measurements, self.cohort = self.cohort.measurements, with_cases(self.cohort, cases)
        if remeasure:
            self.measure()
        else:
            self.cohort.measurements = measurements
        self.columns_changed.emit()

    def select(self, rows: NDArray[np.int64]) -> None:
        assert self.cohort is not None
        self.rows = rows
        ids = self.cohort.record[self.cohort.id_column].to_numpy()[rows]
        self.case_order = [case for case in dict.fromkeys(ids) if case in self.cohort.cases]
        self.selection_changed.emit()

    def selected(self) -> Cohort:
        """What analyses run on."""
        return self.selector()()

    def selector(self) -> Callable[[], Cohort]:
        """`selected` as it stands now, for a job to call: on a large table it takes a while."""
        cohort, subset, opened = self.cohort, self.subset, self.study
        assert cohort is not None
        assert opened

        def select() -> Cohort:
            opened.sources.check(cohort)
            return subset(cohort) if subset else cohort

        return select

    def open_case(self, case_id: str) -> None:
        self.choose_patient(case_id)
        if self.cohort is None or case_id == self.requested_id:
            return
        try:
            case = self.cohort[case_id]
        except InputError as error:
            self.news.emit(error.cause)
            return
        self.requested_id = case_id
        self.case_requested.emit()
        self._load(case)

    def open_mask(self, name: str) -> None:
        """Show another of the open case's masks."""
        if self.cohort is not None and self.loaded:
            self._load(self.cohort[self.loaded.case.id].with_mask_first(name))

    def step_case(self, steps: int) -> None:
        self._direction = 1 if steps > 0 else -1
        if case_id := self._neighbour(steps):
            self.open_case(case_id)
        elif self.case_order:
            self.news.emit(f"This is the {'last' if steps > 0 else 'first'} case.")

    def set_mask(self, mask: Mask) -> None:
        """Replace the open case's mask with an edited one, on the grid that is shown."""
        if not (loaded := self.loaded):
            return
        loaded.mask = loaded.shown_mask = mask
        self.jobs.give_way()
        self.mask_changed.emit()
        done = partial(self._take_measurements, loaded, mask)
        self.jobs.start("case measurements", "", partial(_measure, mask), done, interrupt=False)

    def use_model(self, model: Any) -> None:
        if model is not self.model:
            self.model = model
            self.model_changed.emit()

    def take_artefacts(self, result: Result) -> None:
        if "model" in result.artefacts:
            self.use_model(result.artefacts["model"])
        self.result_arrived.emit(result)

    def measure(self) -> None:
        """Fill in the measurement columns, in the background."""
        cohort = self.cohort
        self.jobs.drop("measurements")
        if cohort is not None and cohort.has_masks:
            work = partial(_measure_cohort, cohort)
            self.jobs.start("measurements", "Measuring masks", work, self._take_cohort_measurements)

    def choose_patient(self, case_id: str | None) -> None:
        if case_id != self.patient:
            self.patient = case_id
            self.patient_changed.emit()

    def _load(self, case: Case) -> None:
        self.loader.load(case, self._show_case, self._fail_case, self._stay)

    def _neighbour(self, steps: int) -> str | None:
        order = self.case_order
        at = order.index(self.requested_id) + steps if self.requested_id in order else 0
        return order[at] if 0 <= at < len(order) else None

    def _show_case(self, loaded: LoadedCase | None) -> None:
        first = self.loaded is None and loaded is not None
        self.jobs.give_way()
        self.loaded, self._outdated = loaded, None
        self._keep_case()
        self.case_loaded.emit()
        if self.cohort and loaded and (upcoming := self._neighbour(self._direction)):
            self.loader.preload(self.cohort[upcoming])
        if first:  # only now, so that the first case has both cores
            self.measure()

    def _keep_case(self) -> None:
        if self.patient == self.requested_id and self.loaded:
            self.choose_patient(self.loaded.case.id)
        self.requested_id = self.loaded.case.id if self.loaded else None
        self.case_requested.emit()

    def _stay(self) -> None:
        """No other case comes. The one on show may stay only if its files are still the case's."""
        self._show_case(None) if self._outdated else self._keep_case()

    def _fail_case(self, error: Exception) -> None:
        self._stay()
        self.problem.emit(error)

    def _take_measurements(self, loaded: LoadedCase, mask: Mask, rows: Any) -> None:
        if loaded is self.loaded and loaded.mask is mask:
            loaded.labels, loaded.lesions = rows
            self.case_measured.emit()

    def _take_cohort_measurements(self, measured: Cohort) -> None:
        if self.cohort is not None:  # an edit may have replaced it meanwhile
            self.cohort.measurements = measured.measurements
            self.columns_changed.emit()


def home_of(cohort: Cohort) -> tuple[str, Path | None]:
    """Its data, and the study file that holds what the user adds to them, if one does."""
    return cohort.origin, cohort.study.where("") if cohort.study else None


def _measure(mask: Mask, context: Context) -> Any:
    from kitsview.imaging.morphometry import measure_mask

    return measure_mask(mask)


def _measure_cohort(cohort: Cohort, context: Context) -> Cohort:
    _ = cohort.measure(context).cases  # built here, off the interface thread
    return cohort
