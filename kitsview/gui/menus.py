"""The menu bar, built from commands."""

from collections.abc import Iterable

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from kitsview.analyses.menus import MENUS
from kitsview.gui.commands import Command
from kitsview.gui.widgets import tip

_TOP = ("File", "View", "Review", *MENUS, "Help")
_ACCESS_KEYS = {
    "Cohort": "C&ohort",
    "Features": "F&eatures",
    "Phenotypes": "Phe&notypes",
    "Imaging": "I&maging",
}
"""For Alt, where the first letter is taken."""


class Menus:
    """A menu shows once it has an entry."""

    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self._menus: dict[str, QMenu] = {}
        self.actions: dict[Command, QAction] = {}
        self._later: Iterable[Command] = ()
        for name in _TOP:
            self.menu(name).menuAction().setVisible(False)

    def add(self, commands: Iterable[Command]) -> None:
        for command in commands:
            action = self.actions[command] = QAction(command.title, self._window)
            action.setShortcuts([QKeySequence(keys) for keys in command.keys])
            action.setCheckable(command.checked is not None)
            action.setToolTip(tip(command.hint))
            action.triggered.connect(lambda checked=False, command=command: _run(command))
            if command.only_in != "palette":
                self._list(command, action)

    def add_later(self, menus: Iterable[str], commands: Iterable[Command]) -> None:
        """Show the menus now, but run the generator of their commands only when one is needed."""
        self._later = commands
        for name in menus:
            self.menu(name).menuAction().setVisible(True)

    def commands(self) -> list[Command]:
        later, self._later = self._later, ()
        self.add(later)
        return list(self.actions)

    def find(self, title: str) -> QAction:
        return next(self.actions[command] for command in self.commands() if command.title == title)

    def menu(self, path: str) -> QMenu:
        if path not in self._menus:
            parent, _, name = path.rpartition("/")
            title = name if parent else _ACCESS_KEYS.get(name, f"&{name}")
            menu = QMenu(title, self._window, toolTipsVisible=True)
            (self.menu(parent) if parent else self._window.menuBar()).addMenu(menu)
            menu.aboutToShow.connect(lambda: self._refresh(path, showing=True))
            menu.aboutToHide.connect(lambda: self._refresh(path, showing=False))
            self._menus[path] = menu
        return self._menus[path]

    def _list(self, command: Command, action: QAction) -> None:
        if command.separated:
            parent = command.menu.rpartition("/")[0]
            self.menu(command.menu if command.menu in self._menus else parent).addSeparator()
        menu = self.menu(command.menu)
        menu.menuAction().setVisible(True)
        menu.addAction(action)

    def _refresh(self, path: str, showing: bool) -> None:
        """Entries grey out only while on show; a key press asks the command itself."""
        for command in self.commands():
            if command.menu == path:
                action = self.actions[command]
                action.setEnabled(not showing or not command.enabled or command.enabled())
                if command.checked and showing:
                    action.setChecked(command.checked())


def _run(command: Command) -> None:
    if not command.enabled or command.enabled():
        command.run()
