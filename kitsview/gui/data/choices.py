"""Questions that only the user can answer: how to read a table, or which series is meant."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from kitsview.core.errors import ChoiceNeededError
from kitsview.gui.data.dialog import Dialog, named_list
from kitsview.gui.widgets import label
from kitsview.gui.workspace import Workspace

_QUESTIONS = {
    "sheet": "Which table do you mean?",
    "decimal": "What marks the decimals?",
    "dates": "How are its dates written?",
    "encoding": "How was the text saved?",
    "id_column": "Which column holds the ids?",
}
_ANSWERS = {
    ("decimal", "point"): "A point: 1.234 is just over 1, and 1,234 is over a thousand",
    ("decimal", "comma"): "A comma: 1,234 is just over 1, and 1.234 is over a thousand",
    ("dates", "day-first"): "Day first: 01/02/2024 is 1 February",
    ("dates", "month-first"): "Month first: 01/02/2024 is 2 January",
    ("encoding", "cp1252"): "Western European, as Excel saves it on Windows (cp1252)",
    ("encoding", "cp1250"): "Central European (cp1250)",
    ("encoding", "cp1251"): "Cyrillic (cp1251)",
    ("encoding", "mac-roman"): "Excel on an older Mac (mac-roman)",
    ("encoding", "cp932"): "Japanese (cp932)",
    ("encoding", "gb18030"): "Chinese (gb18030)",
    ("encoding", "cp949"): "Korean (cp949)",
    ("encoding", "utf-16"): "Excel's “Unicode text” (utf-16)",
}


class ChoiceDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        workspace: Workspace,
        question: str,
        cause: str,
        options: Sequence[tuple[str, Any]],
        chosen: Callable[[Any], object],
    ) -> None:
        super().__init__(parent, workspace, question, "OK")
        self._values, self._chosen = [value for _, value in options], chosen
        self.options = named_list(question, 170)
        self.options.addItems([text for text, _ in options])
        self.lay_out(label(cause, wrap=True), label(question, "heading"), self.options, letters=62)
        self.go.setEnabled(False)  # so that a hasty Enter never answers
        self.options.itemSelectionChanged.connect(
            lambda: self.go.setEnabled(bool(self.options.selectedItems()))
        )
        self.options.itemDoubleClicked.connect(self.act)
        workspace.cohort_opened.connect(self.reject)

    def act(self) -> None:
        value = self._values[self.options.currentRow()]
        self.accept()
        self._chosen(value)


def ask_how_to_read(
    parent: QWidget,
    workspace: Workspace,
    error: ChoiceNeededError,
    answered: Callable[[dict[str, str]], object],
) -> None:
    """`answered` gets the reading option, by its name."""
    name = error.parameter
    cause = f"{Path(error.path).name}: {error.cause}" if error.path else error.cause
    options = [(_ANSWERS.get((name, value), value), {name: value}) for value in error.options]
    question = _QUESTIONS.get(name, "Which do you mean?")
    ChoiceDialog(parent, workspace, question, cause, options, answered).open()
