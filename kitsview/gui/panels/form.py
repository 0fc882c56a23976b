"""An analysis's form, generated from its parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox, QLineEdit, QTabBar, QWidget

from kitsview.analyses.contract import (
    Analysis,
    CaseChoice,
    ColumnChoice,
    Destination,
    KeptName,
    Live,
    Offered,
)
from kitsview.analyses.parameters import parameters_of
from kitsview.cohort.cohort import Cohort
from kitsview.gui.panels.form_fields import AUTOMATIC, Columns, Field, make_field
from kitsview.gui.widgets import column, fill_combo, holding, label, tip

_FIELDS_THAT_FIT = 3


class Form(QWidget):
    """Where live fields would lie far down, they get a page of their own, which `pages` turns."""

    live_changed = Signal()

    def __init__(
        self,
        analysis: Analysis,
        cohort: Cohort,
        case: str | None,
        values: Mapping[str, Any],
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self.fields: dict[str, Field] = {}
        self._parameters = {each.name: each for each in parameters_of(analysis.params)}
        usual, rare, live, columns = column(), column(), column(), Columns(cohort)
        # Each part is made in its place: a move to a new parent styles every widget afresh.
        rare_options = holding(rare)
        self.more = QCheckBox("More options")
        self.more.toggled.connect(rare_options.setVisible)
        self._pages = holding(column(usual, self.more, rare_options), self), holding(live, self)
        self.setLayout(column(*self._pages, None))
        are_live = [
            bool(p.marker(Live))
            for p in self._parameters.values()
            if p.marker(Live) or not p.advanced
        ]
        self.has_pages = are_live.count(False) > _FIELDS_THAT_FIT and are_live.count(True) > 1
        for name, parameter in self._parameters.items():
            default = parameter.default_for(cohort, (own.value() for own in self.fields.values()))
            default = (parameter.marker(CaseChoice) and case) or default
            layout = rare if parameter.advanced else usual
            if self.has_pages and parameter.marker(Live) is not None:
                layout = live
            value, page = values.get(name, default), layout.parentWidget()
            assert page
            field = make_field(parameter, columns, value, self.fields, page)
            field.widget.setToolTip(tip(parameter.help))
            field.widget.setAccessibleName(parameter.title)
            if isinstance(field.widget, QComboBox):  # so that Enter runs what was just chosen
                field.widget.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            self.fields[name] = field
            for signal in field.changed if parameter.marker(Live) else ():
                signal.connect(lambda *_, name=name: self._follow_field(name))
            caption = [] if parameter.value_type is bool else [label(parameter.title, "muted")]
            entry = column(*caption, field.widget)
            entry.setSpacing(1)
            layout.addLayout(entry)
        rare_options.hide()
        self.more.setVisible(rare.count() > 0)
        self.pages = QTabBar()
        self.pages.setTabToolTip(self.pages.addTab("Set up"), "What to run")
        self.pages.setTabToolTip(self.pages.addTab("Adjust"), "What the result follows at once")
        self.pages.setUsesScrollButtons(False)
        self.pages.currentChanged.connect(self._turn_to)
        self._turn_to(0)

    def focused(self) -> str | None:
        """The name of the field that has the keys."""
        widget = QApplication.focusWidget()
        fields = self.fields.items()
        return next(
            (name for name, own in fields if widget and own.widget.isAncestorOf(widget)), None
        )

    def values(self) -> dict[str, Any]:
        return {name: field.value() for name, field in self.fields.items()}

    def marked(self, marker: type) -> list[str]:
        return [name for name, parameter in self._parameters.items() if parameter.marker(marker)]

    def offer(self, offers: Mapping[str, Mapping[str, str]]) -> None:
        """Fill the lists whose choices only a result can tell."""
        for name in offers.keys() & self.fields.keys():
            if isinstance(box := self.fields[name].widget, QComboBox):
                options = [(title, value) for value, title in offers[name].items()]
                fill_combo(box, [(AUTOMATIC, None), *options], box.currentData())

    def show_used(self, used: Mapping[str, Sequence[str]]) -> None:
        """The columns that a run took for the fields that were empty."""
        for name in self.marked(ColumnChoice):
            if show := self.fields[name].show_used:
                show(used.get(name, ()))

    def follow_case(self, case: str | None) -> None:
        for name in set(self.marked(CaseChoice)).intersection(self.marked(Live)):
            box = self.fields[name].widget
            if isinstance(box, QComboBox) and (place := box.findData(case)) >= 0 and case:
                box.setCurrentIndex(place)
                self.live_changed.emit()

    def set_number(self, name: str, number: float) -> None:
        if name in self.fields and (show := self.fields[name].set_number):
            self._show_page_of(name)
            live = self._parameters[name].marker(Live) or Live()
            number = number if live.low is None else max(number, live.low)
            show(number if live.high is None else min(number, live.high))
            self.live_changed.emit()

    @property
    def saving(self) -> list[str]:
        """The fields that make a run write something."""
        return [*self.marked(Destination), *self.marked(KeptName)]

    def forget_saving(self) -> None:
        """Or the next try would replace what was just kept."""
        for name in self.saving:
            widget = self.fields[name].widget
            if isinstance(edit := widget.focusProxy() or widget, QLineEdit):
                edit.clear()

    def ask_for(self, name: str) -> str:
        """Draw attention to a field, and return its title."""
        self._show_page_of(name)
        if self._parameters[name].advanced:
            self.more.setChecked(True)
        self.fields[name].widget.setFocus()
        return self._parameters[name].title

    def lasting_values(self) -> dict[str, Any]:
        """Without those that belong to one result, such as which of its inputs to draw."""
        offered = self.marked(Offered)
        passing = {"case", *offered, *(own for name in offered for own in self._belonging_to(name))}
        return {name: value for name, value in self.values().items() if name not in passing}

    def _belonging_to(self, name: str) -> list[str]:
        marks = {own: parameter.marker(Live) for own, parameter in self._parameters.items()}
        return [own for own, live in marks.items() if live and live.of == name]

    def _follow_field(self, name: str) -> None:
        for own in self._belonging_to(name):
            if isinstance(edit := self.fields[own].widget, QLineEdit):
                edit.clear()
        self.live_changed.emit()

    def _show_page_of(self, name: str) -> None:
        self.pages.setCurrentIndex(int(self._pages[1].isAncestorOf(self.fields[name].widget)))

    def _turn_to(self, place: int) -> None:
        for own, page in enumerate(self._pages):
            page.setVisible(own == place)
