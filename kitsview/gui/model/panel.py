"""What the latest model says of the open patient, and what it would say if an input differed."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.gui.widgets import Notice, button, column, holding, label, row, scrolling
from kitsview.gui.workspace import Workspace

if TYPE_CHECKING:
    from kitsview.analyses.modelling.account import Account
    from kitsview.cohort.cohort import Cohort
    from kitsview.gui.model.account_view import AccountView

_LANE, _CONTOUR_LANE = "account", "account under contour error"
_NO_MODEL = "Fit a model from the Predict or Survival menu, or open a saved one."
_NO_PATIENT = "Open a patient, from the cohort table or any plot, to see their prediction."


class ModelPanel(QWidget):
    def __init__(
        self,
        workspace: Workspace,
        open_model: Callable[[], None],
        save_model: Callable[[], None],
        match_inputs: Callable[[], None],
    ) -> None:
        super().__init__()
        self._workspace, self._stale = workspace, False
        self.view: AccountView | None = None
        self.hint, self.notice = label(_NO_MODEL, "muted", wrap=True), Notice()
        self._save = button("Save the model…", save_model)
        self._save.setEnabled(False)
        self.match = button("Match its inputs with columns…", match_inputs)
        self.match.hide()
        files = row(button("Open a model…", open_model), self._save)
        self._column = column(self.hint, self.notice, self.match, None, files, margin=6)
        self.setLayout(column(scrolling(holding(self._column))))
        workspace.model_changed.connect(self._start_afresh)
        workspace.columns_changed.connect(self._start_afresh)
        workspace.patient_changed.connect(self._start_afresh)

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self._start_afresh()

    def _start_afresh(self) -> None:
        workspace = self._workspace
        if workspace.model is None:
            return
        self._stale = not self.isVisible()
        for lane in (_LANE, _CONTOUR_LANE):
            workspace.jobs.drop(lane)
        if self.view:
            self.view.hide()
            self.view.deleteLater()
        self.view = None
        self.notice.clear()
        self.match.hide()
        self._save.setEnabled(True)
        self.hint.setText(
            f"Predicting for {workspace.patient}…" if workspace.patient else _NO_PATIENT
        )
        self.hint.show()
        if not self._stale:
            self._ask({})

    def _ask(self, changes: Mapping[str, Any]) -> None:
        workspace = self._workspace
        if workspace.cohort is not None and workspace.patient:
            workspace.jobs.start(
                _LANE,
                "Predicting",
                partial(_account, workspace.model, workspace.cohort, workspace.patient, changes),
                self._show,
                failed=self._fail,
                cancelled=partial(self.hint.setText, "Cancelled."),
                interrupt=False,
                gives_way=not changes,
            )

    def _show(self, account: "Account") -> None:
        from kitsview.gui.model.account_view import AccountView

        self.notice.clear()
        self.hint.hide()
        if self.view is None:
            self.view = AccountView(self._workspace.model, account, self._column.parentWidget())
            self.view.inputs.changed.connect(self._ask)
            self.view.contour_button.clicked.connect(self._ask_about_contour)
            self.view.contour_button.setVisible(self._rests_on_the_open_mask())
            self._column.insertWidget(2, self.view)
        self.view.show_account(account)

    def _rests_on_the_open_mask(self) -> bool:
        from kitsview.analyses.modelling.texture import levels_of

        workspace, cohort = self._workspace, self._workspace.cohort
        if levels_of(workspace.model.inputs):  # BSGC's counts do not follow a redrawn contour
            return False
        if cohort is None or not (case := cohort.cases.get(workspace.patient or "")):
            return False
        return bool(case.masks) and any(
            own.name not in cohort.record for own in workspace.model.inputs
        )

    def _ask_about_contour(self) -> None:
        workspace, view = self._workspace, self.view
        assert view
        work = partial(_under_contour_error, workspace.model, workspace.cohort, workspace.patient)
        workspace.jobs.start(
            _CONTOUR_LANE, "Redrawing the contour", work, view.show_contour, failed=self._fail
        )

    def _fail(self, error: Exception) -> None:
        self.hint.hide()
        if isinstance(error, InputError):
            self.notice.tell(str(error))
            self.match.setVisible(self.view is None)
        else:
            self.notice.show_error(error)


def _account(
    model: Any, cohort: "Cohort", case: str, changes: Mapping[str, Any], context: Context
) -> "Account":
    from kitsview.analyses.modelling.account import account

    return account(model, cohort, case, changes, context)


def _under_contour_error(
    model: Any, cohort: Any, case: Any, context: Context
) -> Mapping[str, float]:
    from kitsview.analyses.ensembles import draw_ensemble

    spread, cuts, _ = draw_ensemble(cohort, case, context, model=model).prediction(model, context)
    return spread.summary() | {"crossed": spread.share_across(cuts)}
