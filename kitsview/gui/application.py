"""Starts Qt and the window."""

import gc
import signal
import sys
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from kitsview.core.errors import reading
from kitsview.gui.main_window import MainWindow
from kitsview.gui.widgets import save_picture

_TICK_MS = 250


def run_window(source: str | None, screenshot: str | None = None) -> int:
    source = source or "demo"
    if source != "demo":
        with reading(Path(source)):
            Path(source).expanduser().lstat()
    application = QApplication.instance() or QApplication(["kitsview"])
    window = MainWindow()
    problems: list[Exception] = []
    window.workspace.opening_failed.connect(lambda error, *_: problems.append(error))
    _keep_responsive(window)
    window.workspace.open(source)
    window.viewer.show_opening(source)
    window.show_fitted()
    if not screenshot:
        return application.exec()

    settled = QTimer(window, interval=50)
    settled.timeout.connect(lambda: window.jobs.idle and application.exit())
    settled.start()
    application.exec()
    picture = window.grab().toImage()
    window.close()
    save_picture(picture, Path(screenshot))
    if problems:
        raise problems[0]
    return 0


def _keep_responsive(window: MainWindow) -> None:
    def report_fault(kind: type[BaseException], error: BaseException, trace: object) -> None:
        sys.__excepthook__(kind, error, error.__traceback__)
        window.viewer.notice.show_error(error)

    sys.excepthook = report_fault
    signal.signal(signal.SIGINT, lambda *_: window.close())
    # Qt objects must die on the interface thread, so only its timer collects garbage. The same
    # tick lets Python see Ctrl+C.
    gc.disable()
    collector = QTimer(window, interval=_TICK_MS)
    collector.timeout.connect(_collect_garbage)
    collector.start()


def _collect_garbage() -> None:
    due = [count > limit for count, limit in zip(gc.get_count(), gc.get_threshold(), strict=True)]
    if any(due):
        gc.collect(max(generation for generation, is_due in enumerate(due) if is_due))
