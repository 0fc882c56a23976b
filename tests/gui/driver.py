"""Works the real window with mouse and key events, and reads its pixels."""

import numpy as np
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from kitsview.gui.main_window import MainWindow
from tests.masks import save

LEFT, RIGHT, MIDDLE = (
    Qt.MouseButton.LeftButton,
    Qt.MouseButton.RightButton,
    Qt.MouseButton.MiddleButton,
)
PLAIN = Qt.KeyboardModifier.NoModifier
TIMEOUT_MS = 120_000
"""Long enough to compile the kernels on a slow machine."""


class Driver:
    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.start()

    def start(self):
        self.window = MainWindow()
        self.workspace, self.viewer = self.window.workspace, self.window.viewer
        self.scene, self.display = self.viewer.scene, self.viewer.display
        self.axial, self.coronal, self.sagittal = self.viewer.views
        with self.qtbot.waitActive(self.window):
            self.window.show_fitted()
            self.window.activateWindow()
        self.settle()

    def close(self):
        self.window.close()
        self.window.deleteLater()

    def restart(self):
        """Quit and start again, with the same saved settings."""
        self.close()
        self.start()

    def settle(self):
        """Wait for all background work."""
        QApplication.processEvents()
        self.qtbot.waitUntil(lambda: self.window.jobs.idle, timeout=TIMEOUT_MS)
        QApplication.processEvents()

    def open(self, source):
        self.workspace.open(source)
        self.settle()

    def open_arrays(self, folder, image=None, mask=None, affine=None):
        """Save a case in KiTS's layout, open it, and return its folder."""
        case = folder / "case_00000"
        for name, array in (("imaging", image), ("segmentation", mask)):
            if array is not None:
                save(case / f"{name}.nii.gz", array, affine)
        self.open(case)
        return case

    def command(self, title):
        self.window.menus.find(title).trigger()
        self.settle()

    def key(self, key, modifier=PLAIN):
        QTest.keyClick(QApplication.focusWidget() or self.window, key, modifier)
        self.settle()

    def click(self, widget, point=None, button=LEFT, modifier=PLAIN):
        QTest.mouseClick(widget, button, modifier, _whole(point or widget.rect().center()))
        self.settle()

    def drag(self, widget, *points, button=LEFT, modifier=PLAIN):
        QTest.mousePress(widget, button, modifier, _whole(points[0]))
        for point in points[1:]:
            QTest.mouseMove(widget, _whole(point))
        QTest.mouseRelease(widget, button, modifier, _whole(points[-1]))
        self.settle()

    def wheel(self, widget, notches, point=None, modifier=PLAIN):
        at = QPointF(point or widget.rect().center())
        turn, no_button = QPoint(0, 120 * notches), Qt.MouseButton.NoButton
        phase = Qt.ScrollPhase.NoScrollPhase
        QApplication.sendEvent(
            widget,
            QWheelEvent(
                at, widget.mapToGlobal(at), QPoint(), turn, no_button, modifier, phase, False
            ),
        )


def pixels(widget):
    """What the widget draws, as rows × columns × RGB."""
    image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBX8888)
    return (
        np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)
    )


def _whole(point):
    return point.toPoint() if isinstance(point, QPointF) else point
