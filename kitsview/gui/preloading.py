"""Imports the modules that plot on a job's thread, so that the window does not wait for them.

PySide builds each class on first use, with no lock, and pyqtgraph asks for them all. A thread that
meets a class half built by another one crashes, so the interface thread builds them first.
"""

import importlib
import threading
import time

from PySide6 import QtCore, QtGui, QtWidgets

from kitsview.core.context import Context

_TURN_SECONDS = 0.01


class _ClassBuilder(QtCore.QObject):
    """It works in short turns of the event loop, as all the classes take a tenth of a second."""

    wanted = QtCore.Signal()

    def __init__(self) -> None:
        super().__init__()
        self.done = threading.Event()
        self._left = ((own, name) for own in (QtCore, QtGui, QtWidgets) for name in dir(own))
        self.wanted.connect(self._take_turn, QtCore.Qt.ConnectionType.QueuedConnection)

    def _take_turn(self) -> None:
        end = time.monotonic() + _TURN_SECONDS
        for module, name in self._left:
            getattr(module, name)
            if time.monotonic() > end:
                QtCore.QTimer.singleShot(0, self._take_turn)
                return
        self.done.set()


_builder = _ClassBuilder()


def preload(module: str, context: Context) -> None:
    """The only way in which a job may import anything that leads to pyqtgraph."""
    if not _builder.done.is_set():
        _builder.wanted.emit()
        while not _builder.done.wait(_TURN_SECONDS):
            context.report(0.0)
    importlib.import_module(module)
