"""Keeps one-key commands from firing while a list, a table or a drop-down has the keys."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QComboBox, QWidget

from kitsview.gui.panels.cases import CaseList

_TYPED_WITH = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.KeypadModifier


class TypingGuard(QObject):
    """It watches only lists that have had the focus, so that other events never reach Python.

    Text fields keep their keys unaided. The lists of cases are where the review keys belong.
    """

    def __init__(self, window: QWidget, tell: Callable[[str], None]) -> None:
        super().__init__(window)
        self._tell = tell
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return False
        if event.modifiers() & ~_TYPED_WITH or not _is_typed(event.text()):
            return False
        event.accept()
        if isinstance(watched, QWidget) and not watched.window().inherits("QDialog"):
            self._tell("The list has the keys. Esc gives them back to the viewer.")
        return True

    def _follow(self, old: QWidget | None, new: QWidget | None) -> None:
        if isinstance(new, QComboBox | QAbstractItemView) and not isinstance(new, CaseList):
            new.installEventFilter(self)


def _is_typed(text: str) -> bool:
    return bool(text.strip()) and text.isprintable()
