"""Starts Qt and the window."""

import gc
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from kitsview.core.errors import reading
from kitsview.gui import heap, settings
from kitsview.gui.desktop import HandedFiles
from kitsview.gui.main_window import MainWindow
from kitsview.gui.study.last_open import LastOpen
from kitsview.gui.study.notices import StudyNotices
from kitsview.gui.widgets import save_picture

_TICK_MS = 250
_REST_MS = 1000
_COLLECTIONS_PER_FULL = 100


def run_window(source: str | None, screenshot: str | None = None) -> int:
    """With no source, it opens what was last open. A screenshot leaves the settings aside."""
    if screenshot:
        settings.set_aside()
    if source and source != "demo":
        with reading(Path(source)):
            Path(source).expanduser().lstat()
    application = QApplication.instance() or QApplication(["kitsview"])
    window = MainWindow()
    problems: list[Exception] = []
    window.workspace.opening_failed.connect(lambda error, *_: problems.append(error))
    _keep_responsive(window)
    handed = HandedFiles(window)
    if handed.take_model(source):
        source = None
    if screenshot:
        _open(window, source or "demo")
    else:
        resume(window, source)
    window.show_fitted()
    if not screenshot:
        return application.exec()

    settled = QTimer(window, interval=50)
    laid_out = QTimer(window, interval=20, singleShot=True)  # what the last job added
    laid_out.timeout.connect(application.exit)
    settled.timeout.connect(lambda: handed.all_open and laid_out.start())
    settled.start()
    application.exec()
    picture = window.grab().toImage()
    window.close()
    save_picture(picture, Path(screenshot))
    if problems:
        raise problems[0]
    return 0


def resume(window: MainWindow, source: str | None) -> None:
    """Open the source, or else what was last open, and note what is open for the next time."""
    workspace, last = window.workspace, LastOpen.recall().source

    def note(*_: object) -> None:
        if opened := workspace.study:
            image = workspace.loaded and opened.steps and workspace.loaded.case.image_path
            LastOpen(opened.address, str(image or "")).remember()

    def fall_back(error: Exception) -> None:
        notices = window.findChild(StudyNotices)
        assert notices
        text = f"What was last open cannot be opened now, so this is the demo. {error}"
        workspace.study_opened.connect(
            lambda: notices.tell(text), Qt.ConnectionType.SingleShotConnection
        )
        _open(window, "demo")

    workspace.study_opened.connect(note)
    window.closing.connect(note)
    if source or last in ("", "demo"):
        _open(window, source or "demo")
    else:
        _open(window, last, fall_back)


def _open(
    window: MainWindow, source: str, failed: Callable[[Exception], None] | None = None
) -> None:
    window.workspace.open(source, failed)
    window.viewer.show_opening(source)


def _keep_responsive(window: MainWindow) -> None:
    def report_fault(kind: type[BaseException], error: BaseException, trace: object) -> None:
        sys.__excepthook__(kind, error, error.__traceback__)
        window.viewer.notice.show_error(error)

    sys.excepthook = report_fault
    signal.signal(signal.SIGINT, lambda *_: window.close())
    # Qt objects must die on the interface thread, so only its timer collects garbage. The same
    # tick lets Python see Ctrl+C.
    gc.disable()
    gc.freeze()  # the modules and the window last to the end, so no collection need visit them
    collector = QTimer(window, interval=_TICK_MS)
    collector.timeout.connect(_collect_garbage)
    collector.start()
    rest = QTimer(window, interval=_REST_MS, singleShot=True)
    rest.timeout.connect(heap.release_free_pages)
    window.jobs.changed.connect(lambda: rest.start() if window.jobs.idle else rest.stop())


def _collect_garbage() -> None:
    """Both young generations at once: left to grow, the second takes a visible while."""
    new, _, since_full = gc.get_count()
    if new > gc.get_threshold()[0]:
        gc.collect(2 if since_full >= _COLLECTIONS_PER_FULL else 1)
