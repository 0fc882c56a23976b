"""A form's field for another analysis: in words, with its command text on request."""

from typing import Any

from PySide6.QtWidgets import QCheckBox, QWidget

from kitsview.analyses import registry
from kitsview.analyses.contract import ColumnChoice
from kitsview.analyses.parameters import Parameter, parameters_of
from kitsview.analyses.steps import Step
from kitsview.analyses.wording import choice_title, listed_in_part
from kitsview.cohort.cohort import Cohort
from kitsview.core.errors import InputError
from kitsview.gui.widgets import column, label, lines

_MOST_NAMED = 6
_ADVICE = "To repeat another analysis, run it first and then come back here."


class StepField(QWidget):
    def __init__(self, parameter: Parameter, cohort: Cohort, text: str, parent: QWidget) -> None:
        super().__init__(parent)
        self._cohort = cohort
        _, by_default, usual = parameter.help.partition("By default")
        self._when_empty = f"{by_default}{usual} {_ADVICE}".strip()
        self.words, self.edit = label(wrap=True), lines(text, "An analysis and its options")
        self.as_text = QCheckBox("Edit as a command")
        self.setLayout(column(self.words, self.as_text, self.edit))
        self.setFocusProxy(self.as_text)
        self.edit.hide()
        self.as_text.toggled.connect(self.edit.setVisible)
        self.edit.textChanged.connect(self._describe)
        self._describe()

    def text(self) -> str | None:
        return self.edit.toPlainText().strip() or None

    def _describe(self) -> None:
        try:
            text = self.text()
            self.words.setText(self._in_words(Step.parse(text)) if text else self._when_empty)
        except InputError as error:
            self.words.setText(str(error))
            self.as_text.setChecked(True)

    def _in_words(self, step: Step) -> str:
        analysis = registry.find(step.analysis)
        known = {own.name: own for own in parameters_of(analysis.params)}
        options = [
            f"{known[name].title}: {self._value(known[name], value)}"
            if name in known
            else f"It has no option “{name}”."
            for name, value in step.given.items()
        ]
        return "\n• ".join([analysis.title, *options])

    def _value(self, parameter: Parameter, value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        words = value if isinstance(value, list) else [value]
        if parameter.marker(ColumnChoice):
            words = [own if "*" in own else self._cohort.column(own).label for own in words]
        elif parameter.choices:
            words = [choice_title(own) for own in words]
        return listed_in_part(words, _MOST_NAMED)
