"""Asks before a step that cannot be undone."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def confirm(parent: QWidget, action: str, text: str, confirmed: Callable[[], object]) -> None:
    """Enter and Esc both cancel."""
    cancel = QMessageBox.StandardButton.Cancel
    box = QMessageBox(QMessageBox.Icon.Warning, action, text, cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setDefaultButton(cancel)
    proceed = box.addButton(action, QMessageBox.ButtonRole.DestructiveRole)
    box.finished.connect(lambda: box.clickedButton() is proceed and confirmed())
    box.open()
