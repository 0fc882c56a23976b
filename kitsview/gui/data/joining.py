"""Another table's columns, added by id after a look at what matches."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QPlainTextEdit, QWidget

from kitsview.cohort import editing
from kitsview.cohort.tables.joining import LOOSE_REMEDY, Joined, join_table
from kitsview.cohort.tables.options import ReadOptions
from kitsview.cohort.tables.reading import Table, read_table
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.gui import file_choosers
from kitsview.gui.data.browser import Browser
from kitsview.gui.data.choices import ask_how_to_read
from kitsview.gui.data.dialog import CohortDialog, Dialog, PathField, form
from kitsview.gui.widgets import button, column, combo, fill_combo, holding, label, row

_LOOSE = "Ignore leading zeros and letter case"


class TableField(QWidget):
    """A table file and its id column. It asks what the reader cannot settle."""

    changed = Signal()

    def __init__(self, dialog: Dialog, placeholder: str) -> None:
        super().__init__()
        self._dialog = dialog
        self._answers = ReadOptions()
        self.table: Table | None = None
        self.file = PathField(lambda: file_choosers.choose_file(self, "A table"), placeholder)
        self.key = combo(characters=14)
        self.loose = QCheckBox(_LOOSE)
        self.loose.setToolTip("A spreadsheet often turns the id 004810 into 4810")
        self.setLayout(column(self.file, row(label("Id column"), self.key, self.loose, None)))
        self.loose.toggled.connect(self.changed)
        self.file.changed.connect(self._take_file)
        self.key.currentIndexChanged.connect(self._read)

    @property
    def options(self) -> ReadOptions:
        return replace(self._answers, id_column=self.key.currentData())

    def _take_file(self) -> None:
        self._answers = ReadOptions()
        fill_combo(self.key, [])
        self._read()

    def _read(self) -> None:
        self.table = None
        self._dialog.stop("table")
        self.changed.emit()
        if path := self.file.path:
            options = self.options
            self._dialog.start(
                "table",
                f"Reading {path.name}",
                lambda context: read_table(path, options, context.report),
                self._take,
                self._fail,
            )

    def _take(self, table: Table) -> None:
        self.table = table
        names = [(name, name) for name in table.frame.columns]
        fill_combo(self.key, [("Automatic", None), *names], self.key.currentData())
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, ChoiceNeededError):
            self._dialog.notice.tell(error.cause)
            ask_how_to_read(self._dialog, self._dialog.workspace, error, self._answer)
        else:
            self._dialog.show_error(error)

    def _answer(self, option: dict[str, str]) -> None:
        self._answers = replace(self._answers, **option)  # type: ignore[arg-type]
        self._read()


def join_problem(error: Exception) -> Exception:
    """In a dialog, the remedy for an unknown id column is the list beside the file."""
    if isinstance(error, ChoiceNeededError):
        return InputError(error.cause, "Choose it under Id column.")
    if isinstance(error, InputError):
        return InputError(_as_tick(error.cause), _as_tick(error.remedy), error.path)
    return error


def _as_tick(text: str) -> str:
    return text.replace(LOOSE_REMEDY, f"tick “{_LOOSE}”")


class JoinDialog(CohortDialog):
    def __init__(self, parent: QWidget, browser: Browser, path: Path | None = None) -> None:
        super().__init__(parent, browser, "Join a table", "Join")
        cohort = browser.sheet.cohort
        self.source = TableField(self, "CSV, Excel, Parquet or JSON")
        self.on, self.existing = combo(), combo(characters=36)
        fill_combo(self.on, self.column_entries(cohort.record.columns), cohort.id_column)
        self.summary = label(wrap=True)
        self.summary.setMinimumHeight(5 * self.fontMetrics().height())
        self.reading = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.reading.setAccessibleName("How the table was read")
        self.reading.setMinimumHeight(4 * self.fontMetrics().height())
        self.alone = button("Open it on its own instead", self._open_alone)
        self.remove = button("Remove", self._remove)
        self._joined = holding(row(label("Joined so far"), self.existing, self.remove))
        self.lay_out(
            form(("Table", self.source), ("Match with", self.on)),
            *(self.summary, self.reading, None, row(self.alone, None), self._joined),
            letters=84,
        )
        self.resize(self.minimumWidth(), 30 * self.fontMetrics().height())
        self.alone.setVisible(path is not None)
        self.source.changed.connect(self._refresh)
        self.on.currentIndexChanged.connect(self._refresh)
        self._list_joins()
        self.source.file.set_path(path)

    def act(self) -> None:
        path, on, options = self.source.file.path, self._on(), self.source.options
        assert path
        loose = self.source.loose.isChecked()
        self.go.setEnabled(False)

        def joined() -> None:
            self.workspace.news.emit(f"The columns of {path.name} are at the end of the record.")
            self.accept()

        self.edit(
            f"Joining {path.name}",
            lambda cohort, _: editing.add_join(cohort, path, on, options, loose),
            joined,
        )

    def _on(self) -> str | None:
        on = self.on.currentData()
        return None if on == self.browser.sheet.cohort.id_column else on

    def _list_joins(self) -> None:
        assert self.workspace.cohort is not None
        self._joins = editing.additions_of(self.workspace.cohort).joins
        fill_combo(self.existing, [(Path(join.path).name, None) for join in self._joins])
        self._joined.setVisible(bool(self._joins))
        self._refresh()

    def _refresh(self) -> None:
        self.go.setEnabled(False)
        self.stop("preview")
        self.notice.clear()
        self.summary.setText("Choose a table with one row per patient. No row is lost by joining.")
        cohort, table, path = self.workspace.cohort, self.source.table, self.source.file.path
        self.reading.setPlainText("\n".join(f"• {note}" for note in table.notes) if table else "")
        self.reading.setVisible(bool(table and table.notes))
        if cohort is None or not table or not path:
            return
        if any(Path(join.path) == path.resolve() for join in self._joins):
            self.notice.tell("This file is joined already. Its columns would come twice.")
        work = partial(join_table, cohort, table, path.name, self.source.key.currentData())
        on, loose = self._on(), self.source.loose.isChecked()
        self.start(
            "preview",
            "Matching ids",
            lambda _: work(on, loose),
            self._show,
            lambda error: self.show_error(join_problem(error)),
        )

    def _show(self, joined: Joined) -> None:
        self.summary.setText(_as_tick(joined.describe()))
        self.go.setEnabled(True)

    def _remove(self) -> None:
        join = self._joins[self.existing.currentIndex()]
        self.edit(
            "Removing the join",
            lambda cohort, _: editing.remove_join(cohort, join),
            self._list_joins,
        )

    def _open_alone(self) -> None:
        if path := self.source.file.path:
            self.workspace.open(path)
            self.reject()
