"""The left of the Results dock: one analysis's form, and what each form was last set to."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLayout, QWidget

from kitsview.analyses import registry
from kitsview.analyses.menus import entry_of
from kitsview.core.result import Result
from kitsview.gui.panels.analysis_chooser import AnalysisChooser
from kitsview.gui.panels.used_columns import used_columns
from kitsview.gui.widgets import column, holding, label, row, scrolling
from kitsview.gui.workspace import Workspace

if TYPE_CHECKING:
    from kitsview.gui.panels.form import Form

_CHARACTERS = 36


class FormPane(QWidget):
    live_changed = Signal()
    turned = Signal(str)
    """With the name of another analysis of the same menu entry, which the user has chosen."""

    def __init__(self, workspace: Workspace, buttons: QLayout) -> None:
        super().__init__()
        self._workspace = workspace
        self.name = ""
        self.form: Form | None = None
        self.values: dict[str, dict[str, Any]] = {}
        """By analysis, what its form opens with."""
        self._opened: list[str] = []
        self._offers: Mapping[str, Mapping[str, str]] = {}
        self._used: Mapping[str, list[str]] = {}
        self._title, self._area = label(role="heading", wrap=True), scrolling(QWidget())
        self._heading = row(self._title)
        self._heading.setStretch(0, 1)
        self.chooser = AnalysisChooser(self)
        self.chooser.activated.connect(self._turn)
        self.setLayout(column(self.chooser, self._heading, self._area, buttons))
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("n" * _CHARACTERS))
        workspace.columns_changed.connect(self._rebuild)

    def open(self, name: str, values: Mapping[str, Any] | None = None) -> None:
        """With `values` in place of those that it had last time."""
        self._put_away()
        if values is not None:
            self.values[name] = dict(values)
        self.name = name
        self._opened.append(name)
        self._rebuild()

    def turn_to(self, name: str) -> None:
        """Open it. Within one menu entry, it takes what the open form's shared fields hold."""
        from kitsview.gui.panels.carrying import carried

        if not self.form or name == self.name or name not in entry_of(self.name).names:
            self.open(name)
            return
        shows_more = self.form.more.isChecked()
        self.open(name, carried(self.name, self.form.values(), name, self.values.get(name, {})))
        self.form.more.setChecked(shows_more)

    def latest_of(self, names: Sequence[str]) -> str:
        """The one whose form was last open, or else the first."""
        return next((name for name in reversed(self._opened) if name in names), names[0])

    def describe(self, title: str, text: str) -> None:
        """For a result that has no form."""
        self._put_away()
        self._show(title, holding(column(label(text, "muted", wrap=True), None)))

    def forget(self) -> None:
        self.name, self.form, self.values, self._opened = "", None, {}, []
        self.hide()

    def suggest_step(self, name: str, result: Result) -> None:
        """An analysis that repeats another starts from this result's."""
        from kitsview.analyses.contract import StepChoice
        from kitsview.analyses.parameters import parameters_of
        from kitsview.analyses.steps import Step

        if self.name == result.analysis and not registry.find(self.name).reads_images:
            for parameter in parameters_of(registry.find(name).params):
                if parameter.marker(StepChoice):
                    self._put_away()
                    self.values.setdefault(name, {})[parameter.name] = str(Step.of(result))

    def take_result(self, result: Result) -> None:
        if self.form:
            self._offers = result.artefacts.get("offers", {})
            self.form.offer(self._offers)
            self._used = used_columns(result)
            self.form.show_used(self._used)
            self.form.forget_saving()

    def ask_for(self, parameter: str) -> str | None:
        """Draw attention to a field, and return its title."""
        if not self.form or parameter not in self.form.fields:
            return None
        title = self.form.ask_for(parameter)
        self._area.ensureWidgetVisible(self.form.fields[parameter].widget)
        return title

    def _turn(self) -> None:
        if (name := self.chooser.currentData()) != self.name:
            self.turned.emit(name)
            self._offer_choices()  # it goes back if the turn was refused

    def _offer_choices(self) -> None:
        shared = entry_of(self.name).names if self.name else ()
        names = [own for own in shared if own == self.name or self._workspace.can_run(own)]
        self.chooser.offer(names, self.name)
        self._title.setVisible(len(names) < 2)

    def _put_away(self) -> None:
        if self.form:  # only Run may save, never a menu
            self.form.forget_saving()
            self.values[self.name] = self.form.lasting_values()
        self.name, self.form, self._offers, self._used = "", None, {}, {}

    def _rebuild(self) -> None:
        workspace, old = self._workspace, self.form
        if not self.name or workspace.cohort is None:
            return
        from kitsview.gui.panels.form import Form

        analysis = registry.find(self.name)
        values = old.values() if old else self.values.get(self.name, {})
        case, place = workspace.requested_id, self._area.viewport()
        self.form = Form(analysis, workspace.cohort, case, values, place)
        self.form.more.setChecked(bool(old and old.more.isChecked()))
        self.form.pages.setCurrentIndex(old.pages.currentIndex() if old else 0)
        self.form.live_changed.connect(self.live_changed)
        self.form.offer(self._offers)
        self.form.show_used(self._used)
        focused = old and old.focused()
        self._show(analysis.title, self.form)
        self.setTabOrder(self.form.more, self.chooser)  # which puts it just before the fields
        if self.form.has_pages:
            self._heading.addWidget(self.form.pages)
        if focused:  # or the rest of a word would go to the window, as commands
            self.form.ask_for(focused)

    def _show(self, title: str, body: QWidget) -> None:
        if (item := self._heading.takeAt(1)) and (pages := item.widget()):
            pages.hide()
            pages.deleteLater()
        self._area.setWidget(body)
        self._offer_choices()
        self._title.setText(title)
        self.show()
