"""What the dialogs of this package share: a notice, two buttons, and work in the background."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QDialog,
    QFormLayout,
    QLayout,
    QLineEdit,
    QListWidget,
    QPushButton,
    QWidget,
)

from kitsview.cohort.cohort import Cohort
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.gui.data.browser import Browser
from kitsview.gui.widgets import Notice, button, column, row
from kitsview.gui.workspace import Workspace


class Dialog(QDialog):
    def __init__(self, parent: QWidget, workspace: Workspace, title: str, action: str = "") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.workspace, self.notice, self.closed = workspace, Notice(), False
        self.go = button(action, self.act)
        self.dismiss = button("Cancel" if action else "Close", self.reject)
        self._has_action = bool(action)
        self._lanes: set[str] = set()

    def act(self) -> None:
        """What the main button does."""

    def lay_out(self, *parts: QWidget | QLayout | None, letters: int = 70) -> None:
        buttons = row(None, self.dismiss, *[self.go] * self._has_action)
        self.setLayout(column(*parts, self.notice, buttons, margin=12))
        self.setMinimumWidth(letters * self.fontMetrics().horizontalAdvance("n"))
        for each in self.findChildren(QPushButton):
            each.setAutoDefault(False)
        self.go.setDefault(self._has_action)

    def start(
        self,
        lane: str,
        title: str,
        work: Callable[[Context], Any],
        done: Callable[[Any], None],
        failed: Callable[[Exception], None] | None = None,
        cancelled: Callable[[], None] | None = None,
    ) -> None:
        """A job that ends with the dialog."""
        if self.closed:  # signals still reach it until Qt deletes it
            return
        self._lanes.add(lane := f"{self.windowTitle()}: {lane}")
        failed = failed or self.show_error
        self.workspace.jobs.start(lane, title, work, done, failed=failed, cancelled=cancelled)

    def stop(self, lane: str) -> None:
        self.workspace.jobs.drop(f"{self.windowTitle()}: {lane}")

    def show_error(self, error: Exception) -> None:
        if self.closed:
            self.workspace.problem.emit(error)
        elif isinstance(error, InputError):
            self.notice.tell(str(error))
        else:
            self.notice.show_error(error)

    def done(self, result: int) -> None:
        self.closed = True
        for lane in self._lanes:
            self.workspace.jobs.drop(lane)
        super().done(result)


class CohortDialog(Dialog):
    """It belongs to the open cohort, and closes with it."""

    def __init__(self, parent: QWidget, browser: Browser, title: str, action: str = "") -> None:
        super().__init__(parent, browser.workspace, title, action)
        self.browser = browser
        self.workspace.cohort_opened.connect(self.reject)

    def edit(
        self,
        title: str,
        change: Callable[[Cohort, Context], Cohort],
        done: Callable[[], object] = lambda: None,
    ) -> None:
        self.notice.clear()
        self.browser.edit(title, change, lambda: self.closed or done(), self.show_error)

    def column_entries(self, names: Iterable[str]) -> list[tuple[str, str]]:
        return [(self.browser.sheet.columns[name].title, name) for name in names]


class PathField(QWidget):
    """A path that is typed, or chosen with the button beside it."""

    changed = Signal()
    settled = Signal()
    """Once a typed path is whole, for work that must not start on its first letters."""

    def __init__(self, choose: Callable[[], Path | None], placeholder: str = "") -> None:
        super().__init__()
        self.field = QLineEdit(placeholderText=placeholder)
        self.chosen: Path | None = None
        """What the system's dialog last gave, which asks before it names an existing file."""
        self._choose = choose
        self.setLayout(row(self.field, button("Browse…", self._browse)))
        self.setFocusProxy(self.field)
        self.field.textChanged.connect(self.changed)
        self.field.editingFinished.connect(self._finish_typing)

    @property
    def path(self) -> Path | None:
        text = self.field.text().strip().strip('"')
        try:
            return Path(text).expanduser() if text else None
        except RuntimeError:  # as while a name that begins with ~ is being typed
            return Path(text)

    def set_path(self, path: Path | None) -> None:
        self.field.setText(str(path or ""))
        self.settled.emit()

    def _finish_typing(self) -> None:
        if self.field.isModified():
            self.field.setModified(False)
            self.settled.emit()

    def _browse(self) -> None:
        if path := self._choose():
            self.chosen = path
            self.set_path(path)


def named_list(name: str, most_height: int = 0) -> QListWidget:
    widget = QListWidget()
    widget.setAccessibleName(name)
    widget.setUniformItemSizes(True)
    if most_height:
        widget.setMaximumHeight(most_height)
    return widget


def form(*lines: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout()
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for title, field in lines:
        layout.addRow(title, field)
    return layout
