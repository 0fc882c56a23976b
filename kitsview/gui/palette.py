"""Two views of the commands: a palette that finds and runs one, and a sheet of the keys."""

from collections.abc import Iterable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from kitsview.gui.commands import Command
from kitsview.gui.widgets import column, having

_IN_A_VIEW = {
    "Use the tool; at first, move the crosshair": "Left button",
    "Move the crosshair with any tool": "Shift + move",
    "Zoom": "Right drag, Ctrl + wheel",
    "Pan": "Middle drag, Shift + left drag",
    "Change slice": "Wheel, PgUp, PgDn, F, B",
    "Move the crosshair one voxel, or five": "Arrows, Shift + arrows",
    "Fill the viewer with one plane, and back": "Double click",
    "In 3D: turn; put the crosshair on a surface": "Left drag, arrows; click",
    "Remove the last measurement": "Backspace or Del",
    "Come back to the views from a list or a field": "Esc",
}


class CommandPalette(QDialog):
    def __init__(self, parent: QWidget, commands: Iterable[Command]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Find a command")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._commands = [
            own for own in commands if own.only_in != "menu" and (not own.enabled or own.enabled())
        ]
        self._found: list[Command] = []
        self.search = QLineEdit(placeholderText="Type part of a command's name")
        self.matches = _tree(3)
        self.matches.setRootIsDecorated(False)
        self.matches.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(self.search, self.matches, margin=8))
        self.resize(720, 360)
        self.search.textChanged.connect(self._find)
        self.search.returnPressed.connect(self._run)
        self.matches.itemClicked.connect(self._run)
        self._find("")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down) and self._found:
            self.matches.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def _find(self, typed: str) -> None:
        words = _plain(typed).split()

        def has_all(text: str) -> bool:
            return all(word in _plain(text) for word in words)

        found = [c for c in self._commands if has_all(f"{c.menu} {c.title} {c.hint}")]
        start = " ".join(words)

        def rank(command: Command) -> tuple[bool, ...]:
            title = " ".join(_plain(command.title).split())
            return not has_all(title), title != start, not title.startswith(start)

        self._found = sorted(found, key=rank)
        self.matches.clear()
        for command in self._found:
            QTreeWidgetItem(
                self.matches, [command.title, command.menu.replace("/", " > "), _keys(command)]
            )
        self.matches.setCurrentIndex(self.matches.model().index(0, 0))

    def _run(self) -> None:
        if self._found:
            command = self._found[self.matches.currentIndex().row()]
            self.accept()
            QTimer.singleShot(0, command.run)  # once the window has its focus back


class ShortcutSheet(QDialog):
    def __init__(self, parent: QWidget, commands: Iterable[Command]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Mouse and keys")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        groups: dict[str, dict[str, str]] = {}
        for command in commands:
            if command.keys:
                groups.setdefault(command.menu.replace("/", " > "), {})[command.title] = _keys(
                    command
                )
        self.sheet = _tree(2)
        for name, entries in [("In a view", _IN_A_VIEW), *sorted(groups.items())]:
            heading = QTreeWidgetItem(self.sheet, [name])
            bold = heading.font(0)
            bold.setBold(True)
            heading.setFont(0, bold)
            heading.addChildren([QTreeWidgetItem(list(entry)) for entry in entries.items()])
        self.sheet.expandAll()
        self.setLayout(column(self.sheet, margin=8))
        self.resize(600, 620)


def _tree(columns: int) -> QTreeWidget:
    tree = having(QTreeWidget(), columnCount=columns, headerHidden=True, uniformRowHeights=True)
    tree.header().setStretchLastSection(False)
    tree.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    return tree


def _keys(command: Command) -> str:
    native = QKeySequence.SequenceFormat.NativeText
    return " or ".join(QKeySequence(keys).toString(native) for keys in command.keys)


def _plain(text: str) -> str:
    return text.lower().replace("–", " ").replace("-", " ").replace("…", "")
