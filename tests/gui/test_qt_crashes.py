"""Two ways in which PySide ends the process. Each test starts one, as neither can be undone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

WATCHED_IMPORT = """
import sys, threading
from PySide6 import QtCore, QtGui, QtWidgets
from kitsview.gui.main_window import MainWindow

class Watch:
    def find_spec(self, name, *_):
        if name == "pyqtgraph":
            modules = (QtCore, QtGui, QtWidgets)
            unbuilt = sum(len(set(dir(own)) - set(vars(own))) for own in modules)
            print(threading.current_thread() is threading.main_thread(), unbuilt)

def settle():
    for _ in range(3):
        QtCore.QThread.msleep(100)
        application.processEvents()
        while not window.jobs.idle:
            application.processEvents(QtCore.QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

sys.meta_path.insert(0, Watch())
application, window = QtWidgets.QApplication([]), MainWindow()
window.show_fitted()
window.workspace.open("demo")
settle()
{action}
settle()
window.close()
"""

FAULTY_OVERRIDE = """
from PySide6.QtWidgets import QApplication, QWidget

class Earlier(QWidget):
    def resizeEvent(self, event):
        1 / 0

import kitsview.gui.main_window

class Later(QWidget):
    def showEvent(self, event):
        [][0]

application = QApplication([])
for kind in (Earlier, Later):
    try:
        kind().show()
    except Exception as error:
        print(type(error).__name__)
"""


def printed_by(code):
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    "action",
    ["window.menus.menu('Survival').aboutToShow.emit()", "window.layouts.reveal('Radiomics')"],
)
def test_a_job_imports_pyqtgraph_only_once_every_qt_class_is_built(action, demo):
    assert printed_by(WATCHED_IMPORT.format(action=action)) == ["False", "0"]


def test_an_error_in_an_override_is_an_exception_and_no_crash():
    assert printed_by(FAULTY_OVERRIDE) == ["ZeroDivisionError", "IndexError"]
