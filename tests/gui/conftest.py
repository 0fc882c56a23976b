import gc

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from tests.gui.driver import Driver


@pytest.fixture
def app(qtbot, tmp_path, monkeypatch):
    """The real window with nothing open and no saved settings, as a Driver."""
    monkeypatch.setenv("KITSVIEW_CONFIG", str(tmp_path / "config"))
    gc.disable()  # as in the program: Qt objects must not be collected on a worker thread
    driver = Driver(qtbot)
    yield driver
    driver.close()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect(1)
    gc.enable()
