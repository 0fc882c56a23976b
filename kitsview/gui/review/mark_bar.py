"""Under the case list: the open case's mark and comment, and how far the review has come."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QToolButton, QWidget

from kitsview.cohort.marks import MAX_COMMENT, MarkBook
from kitsview.cohort.saved import Verdict
from kitsview.gui.review.marking import SYMBOLS, Marking
from kitsview.gui.widgets import button, column, label, row, tip
from kitsview.gui.workspace import Workspace

VERDICT_COMMANDS: dict[Verdict, tuple[str, tuple[str, ...]]] = {
    "accepted": ("Accept", ("Y",)),
    "flagged": ("Flag", ("U",)),
    "rejected": ("Reject", ("J",)),
}


class MarkBar(QWidget):
    comment_ended = Signal()

    def __init__(self, workspace: Workspace, marking: Marking) -> None:
        super().__init__()
        self._marking = marking
        self._commented: tuple[MarkBook, str] | None = None
        self.buttons = {verdict: self._button(verdict) for verdict in VERDICT_COMMANDS}
        self.comment = QLineEdit(placeholderText="Comment (C)", maxLength=MAX_COMMENT)
        self.comment.setAccessibleName("Review comment")
        self.progress = label(role="muted", wrap=True)
        self.retry = button("Not saved: retry", marking.save)
        buttons = row(*self.buttons.values())
        buttons.setSpacing(2)
        self.setLayout(column(buttons, self.comment, self.progress, self.retry))
        self.comment.editingFinished.connect(self.keep_comment)
        self.comment.returnPressed.connect(self.comment_ended)
        workspace.case_requested.connect(self._show)
        marking.changed.connect(self._show)
        self._show()

    def keep_comment(self) -> None:
        """It goes to the case that it was typed for, whichever is open by now."""
        if self._commented and self.comment.isModified():
            self.comment.setModified(False)
            self._marking.comment(*self._commented, self.comment.text())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.comment.setModified(False)
            self._show()
            self.comment_ended.emit()
        else:
            super().keyPressEvent(event)

    def _button(self, verdict: Verdict) -> QToolButton:
        title, keys = VERDICT_COMMANDS[verdict]
        widget = QToolButton()
        widget.setText(SYMBOLS[verdict])
        widget.setCheckable(True)
        widget.setAccessibleName(title)
        widget.setToolTip(tip(f"{title} and go to the next case ({keys[0]}). Again clears it."))
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        widget.clicked.connect(partial(self._press, verdict))
        return widget

    def _press(self, verdict: Verdict, checked: bool = False) -> None:
        self.keep_comment()
        if self._marking.mark_of(self._marking.case).verdict == verdict:
            self._marking.clear()
        else:
            self._marking.judge(verdict)
        self._show()

    def _show(self) -> None:
        book, case = self._marking.book, self._marking.case
        target = (book, case) if book and case else None
        if target != self._commented:
            self.keep_comment()
            self._commented = target
        mark = self._marking.mark_of(case)
        for verdict, widget in self.buttons.items():
            widget.setChecked(verdict == mark.verdict)
        if not self.comment.isModified() and self.comment.text() != mark.comment:
            self.comment.setText(mark.comment)
            self.comment.setCursorPosition(0)
        self.comment.setReadOnly(target is None)
        self.progress.setText(self._marking.progress())
        self.retry.setVisible(self._marking.failure is not None)
        self.setEnabled(bool(self.progress.text()))
