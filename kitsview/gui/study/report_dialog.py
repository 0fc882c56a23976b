"""What the report says and prints: of the whole study, or of one step."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QWidget

from kitsview.core.context import Context
from kitsview.gui import file_choosers
from kitsview.gui.data.dialog import Dialog, form
from kitsview.gui.study.autosave import Change
from kitsview.gui.study.printed_tree import PrintedTree
from kitsview.gui.widgets import label, lines
from kitsview.gui.workspace import Workspace
from kitsview.study.step import StudyStep
from kitsview.study.study import Study

_KINDS = {"PDF": ".pdf", "Web page": ".html"}
_CAPTION = "Your own words. A short first line with no full stop becomes the step’s heading."


class _PrintingDialog(Dialog):
    def __init__(
        self, parent: QWidget, workspace: Workspace, title: str, action: str, steps: list[StudyStep]
    ) -> None:
        super().__init__(parent, workspace, title, action)
        assert workspace.study
        assert workspace.study.study
        self.opened, self.study = workspace.study, workspace.study.study
        self.tree = PrintedTree()
        self.go.setEnabled(False)
        workspace.cohort_opened.connect(self.reject)
        self.start("choice", "Reading the results", lambda own: self._read(steps, own), self._fill)

    def keep(self, write: Callable[[Study], object]) -> None:
        self.workspace.autosave.add(Change(self.opened, write))

    def keep_ticks(self) -> None:
        for number, names in self.tree.changes().items():
            self.keep(partial(Study.annotate, number=number, reported=names))

    def _read(self, steps: list[StudyStep], context: Context) -> list[tuple[StudyStep, list[str]]]:
        from kitsview.report.choice import default_items

        usual = []
        for done, step in enumerate(steps):
            context.report(done / len(steps))
            usual.append((step, default_items(self.study.result(step))))
        return usual

    def _fill(self, usual: list[tuple[StudyStep, list[str]]]) -> None:
        for step, names in usual:
            self.tree.add_step(step, names)
        if len(usual) == 1:
            self.tree.expandAll()
        self.go.setEnabled(True)


class CaptionDialog(_PrintingDialog):
    def __init__(self, parent: QWidget, workspace: Workspace, step: StudyStep) -> None:
        super().__init__(parent, workspace, f"Step {step.number} in the report", "Save", [step])
        self._step = step
        self.caption = lines(step.caption, _CAPTION, 4)
        heading = label("What the report prints", "heading")
        self.lay_out(form(("Caption", self.caption)), heading, self.tree)
        self.caption.setFocus()

    def act(self) -> None:
        number, caption = self._step.number, self.caption.toPlainText().strip()
        if caption != self._step.caption:
            self.keep(lambda study: study.annotate(number, caption=caption))
        self.keep_ticks()
        self.accept()


class ReportDialog(_PrintingDialog):
    def __init__(
        self, parent: QWidget, workspace: Workspace, stem: str, write: Callable[[Path], None]
    ) -> None:
        assert workspace.study
        super().__init__(parent, workspace, "Report", "Write…", list(workspace.study.steps))
        self._stem, self._write, details = stem, write, self.study.details
        self.title = QLineEdit(details.get("title", ""), placeholderText=self.study.title)
        self.authors = QLineEdit(details.get("authors", ""))
        self.question = lines(details.get("question", ""), "What the study set out to learn", 2)
        self.answer = lines(details.get("answer", ""), "Your conclusion, for the front page", 3)
        self.limitations = lines(details.get("limitations", ""), "Any that only you know of", 2)
        self.tree.setMinimumHeight(14 * self.fontMetrics().height())
        self.lay_out(
            form(
                *(("Title", self.title), ("Authors", self.authors), ("Question", self.question)),
                *(("Answer", self.answer), ("Limitations", self.limitations)),
            ),
            label("What the report prints", "heading"),
            self.tree,
            label("Expand a step to choose among its figures and tables.", "muted"),
            letters=90,
        )
        self.title.setFocus()

    def act(self) -> None:
        if not (path := file_choosers.choose_output(self, "Write the report", self._stem, _KINDS)):
            return
        details = {
            "title": self.title.text().strip(),
            "authors": self.authors.text().strip(),
            "question": self.question.toPlainText().strip(),
            "answer": self.answer.toPlainText().strip(),
            "limitations": self.limitations.toPlainText().strip(),
        }
        if any(self.study.details.get(name, "") != own for name, own in details.items()):
            self.keep(lambda study: study.describe(**details))
        self.keep_ticks()
        self._write(path)
        self.accept()
