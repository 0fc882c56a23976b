"""The cohort table's commands, for the Cohort menu and for the dock's own menus."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtWidgets import QMenu

from kitsview.cohort import editing
from kitsview.core.columns import count_of
from kitsview.gui import file_choosers
from kitsview.gui.commands import Command

if TYPE_CHECKING:
    from kitsview.gui.main_window import MainWindow


class TableCommands(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._panel, self._browser = window, window.cohort, window.cohort.browser
        command = partial(Command, "Cohort", enabled=lambda: self._browser.selection is not None)
        commands = [
            command("Search the table", self._search, ("Ctrl+F",)),
            command("Filter this column…", self._filter, ("Ctrl+Shift+F",)),
            command("Exclude the selected rows…", self._exclude),
            command("Show every row", self._browser.clear),
            command("Subsets…", self._subsets, hint="Give reasons, and save or apply a subset"),
            command("Choose columns…", self._columns, separated=True),
            command("Derive a column…", self._derive),
            command("Join a table…", self._join),
            command("Data dictionary…", self._describe),
            command("Export the table…", self._export, hint="The rows and columns on show"),
        ]
        window.menus.add(commands)
        self._panel.offer([window.menus.actions[each] for each in commands[1:]])
        self._panel.columns_requested.connect(self._columns)
        self._panel.subsets_requested.connect(self._subsets)
        self._panel.table.menu_requested.connect(self._show_menu)

    def _show_menu(self, name: str, point: QPoint) -> None:
        browser, menu = self._browser, QMenu(self._panel)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for title, ascending in (("Sort ascending", True), ("Sort descending", False)):
            query = replace(browser.query, sort=name, ascending=ascending)
            menu.addAction(title, partial(browser.ask, query))
        menu.addAction("Filter…", partial(self._panel.filter_column, name))
        if name != browser.names[0]:
            menu.addAction("Hide", partial(browser.choose, browser.choice.showing([name], False)))
            menu.addAction(
                "Move to the front", partial(browser.choose, browser.choice.leading([name]))
            )
            menu.addAction("Derive a column…", partial(self._derive, name))
        menu.addAction("Describe…", partial(self._describe, name))
        if (kept := editing.additions_of(browser.sheet.cohort).kept.get(name)) and not kept.locked:
            menu.addAction("Remove this column", partial(self._remove_kept, name))
        if count := len(self._panel.table.selected_rows()):
            menu.addSeparator()
            menu.addAction(f"Exclude {count_of(count, 'selected row')}…", self._exclude)
        menu.popup(point)

    def _remove_kept(self, name: str) -> None:
        workspace = self._window.workspace
        self._browser.edit(
            f"Removing {name}",
            lambda cohort, _: editing.remove_kept(cohort, name),
            lambda: workspace.news.emit(f"Removed “{name}”."),
            workspace.problem.emit,
        )

    def _search(self) -> None:
        self._window.layouts.reveal("Cohort")
        self._panel.search.setFocus()
        self._panel.search.selectAll()

    def _filter(self) -> None:
        self._window.layouts.reveal("Cohort")
        self._panel.filter_column(self._panel.table.current_name)

    def _exclude(self) -> None:
        from kitsview.gui.data.subsets import ExclusionDialog

        if ids := self._browser.sheet.ids(self._panel.table.selected_rows()):
            ExclusionDialog(self._window, self._browser, ids).open()
        else:
            self._window.layouts.reveal("Cohort")
            self._window.workspace.news.emit("First select the rows in the cohort table.")

    def _subsets(self) -> None:
        from kitsview.gui.data.subsets import SubsetsDialog

        SubsetsDialog(self._window, self._browser).open()

    def _columns(self) -> None:
        from kitsview.gui.data.column_chooser import ColumnChooser

        ColumnChooser(self._window, self._browser).open()

    def _derive(self, name: str = "") -> None:
        from kitsview.gui.data.deriving import DeriveDialog

        DeriveDialog(self._window, self._browser, name or self._panel.table.current_name).open()

    def _join(self) -> None:
        from kitsview.gui.data.joining import JoinDialog

        JoinDialog(self._window, self._browser).open()

    def _describe(self, name: str = "") -> None:
        from kitsview.gui.data.dictionary_editor import DictionaryEditor

        DictionaryEditor(self._window, self._browser, name or self._panel.table.current_name).open()

    def _export(self) -> None:
        selection, names, workspace = (
            self._browser.selection,
            self._browser.names,
            self._window.workspace,
        )
        assert selection
        kinds = file_choosers.TABLE_OUTPUTS
        if path := file_choosers.choose_output(self._window, "Export the table", "cohort", kinds):
            workspace.jobs.start(
                f"export {path}",
                f"Writing {path.name}",
                lambda context: selection.export(names, path, context.report),
                lambda _: workspace.news.emit(
                    f"Saved {count_of(len(selection.rows), 'row')} in {path}."
                ),
            )
