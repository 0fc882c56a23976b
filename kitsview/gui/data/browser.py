"""What the cohort dock shows. The workspace's selection follows it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.column_choice import ColumnChoice, load_choice, save_choice
from kitsview.cohort.filters import Step
from kitsview.cohort.query import Query, Selection, Sheet
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.gui.workspace import Workspace

_LANE = "cohort table"


class Browser(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.workspace = workspace
        self.query = Query()
        """The newest request, which `selection` follows."""
        self.selection: Selection | None = None
        self.choice = ColumnChoice()
        self.names: list[str] = []
        """The columns on show. The id is the first."""
        self._stale = False
        workspace.cohort_opened.connect(self._take_cohort)
        workspace.columns_changed.connect(self._take_columns)

    @property
    def sheet(self) -> Sheet:
        assert self.selection
        return self.selection.sheet

    def ask(self, query: Query) -> None:
        if query != self.query:
            self.query = query
            self._start()

    def set_steps(self, steps: Sequence[Step]) -> None:
        self.ask(self.query.with_steps(steps))

    def swap_step(self, old: Step | None, new: Step | None) -> None:
        """With no `old` it adds a step, and with no `new` it removes one."""
        steps = list(self.query.steps)
        at = next((n for n, s in enumerate(steps) if old and s.filter == old.filter), len(steps))
        steps[at : at + 1] = [new] if new else []
        self.set_steps(steps)

    def clear(self) -> None:
        self.ask(replace(self.query.with_steps(()), words=""))

    def choose(self, choice: ColumnChoice) -> None:
        self.choice, self.names = choice, choice.shown(self.sheet)
        self.changed.emit()
        try:
            save_choice(self.sheet.cohort.origin, choice)
        except InputError as error:
            self.workspace.problem.emit(error)

    def edit(
        self,
        title: str,
        change: Callable[[Cohort, Context], Cohort],
        done: Callable[[], object],
        failed: Callable[[Exception], None],
    ) -> None:
        """Make one of the edits of `cohort.editing`, in the background."""
        workspace, lane = self.workspace, "cohort edit"

        def take(edited: Cohort) -> None:
            if workspace.is_open(edited):
                workspace.update_cohort(edited)
                done()

        def start(cohort: Cohort) -> None:
            work = partial(change, cohort)
            workspace.jobs.start(lane, title, work, take, failed=failed, interrupt=False)

        workspace.handover.write(lane, start)

    def _take_cohort(self) -> None:
        cohort = self.workspace.cohort
        assert cohort is not None
        self.query, self.selection, self.names = Query(), None, []
        self.choice = load_choice(cohort.origin)
        self.changed.emit()
        self._take_columns()

    def _take_columns(self) -> None:
        self._stale = True
        self._start()

    def _start(self) -> None:
        if (cohort := self.workspace.cohort) is None:
            return
        sheet = self.sheet if self.selection and not self._stale else None
        applied = self.selection.query.steps if self.selection else ()
        work = partial(_select, cohort, sheet, self.query, applied)
        title = "Filtering the cohort" if sheet else ""
        self.workspace.jobs.start(
            _LANE, title, work, self._take, failed=self._fail, cancelled=self._go_back
        )

    def _take(self, selection: Selection) -> None:
        if gone := [step for step in self.query.steps if step not in selection.query.steps]:
            cause = f"The filter on “{gone[0].filter.column}” no longer fits, and was removed."
            self.workspace.problem.emit(InputError(cause, "Set it again if you need it."))
        self.selection, self.query, self._stale = selection, selection.query, False
        self.names = self.choice.shown(selection.sheet)
        self.changed.emit()
        self._publish()

    def _publish(self) -> None:
        assert self.selection
        self.workspace.subset = self.selection.subset  # a filter can change while its rows do not
        if not np.array_equal(self.selection.rows, self.workspace.rows):
            self.workspace.select(self.selection.rows)

    def _fail(self, error: Exception) -> None:
        self.workspace.problem.emit(error)
        self._go_back()

    def _go_back(self) -> None:
        refused, self.query = self.query, self.selection.query if self.selection else Query()
        self.changed.emit()
        if self._stale and refused != self.query:
            self._start()


def _select(
    cohort: Cohort, sheet: Sheet | None, query: Query, applied: Sequence[Step], context: Context
) -> Selection:
    """A step in force gives way when its column does. A new one that does not fit is refused."""
    sheet = sheet or Sheet(cohort)
    if cohort.has_masks and any(s.filter.column not in sheet.columns for s in query.steps):
        cohort.measure(context)
        sheet = Sheet(cohort)
    kept = [step for step in query.steps if step not in applied or sheet.fits(step)]
    return sheet.select(query if len(kept) == len(query.steps) else query.with_steps(kept))
