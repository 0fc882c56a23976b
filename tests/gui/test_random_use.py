"""Seeded commands, keys and clicks in no sensible order, without waiting for work to end."""

import os
import random
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QMessageBox, QWidget

from kitsview.gui.widgets import Notice
from tests.cohort.download_server import mirror  # noqa: F401
from tests.gui.driver import LEFT, MIDDLE, PLAIN, RIGHT

STEPS = int(os.environ.get("KITSVIEW_TEST_STEPS", "60"))
SEEDS = os.environ.get("KITSVIEW_TEST_SEEDS", "1").split(",")
KEY_NAMES = "N P Y 4 3 6 M Space Return Escape Tab Up Down Left PageUp Backspace Delete"
KEYS = [getattr(Qt.Key, f"Key_{name}") for name in KEY_NAMES.split()]


def _use_at_random(app, chance):
    window = app.window
    top = QApplication.activePopupWidget() or QApplication.activeModalWidget() or window
    kind = chance.random()
    if top is not window and kind < 0.3:
        top.close()
    elif top is window and kind < 0.4:
        command = chance.choice([each for each in window.menus.commands() if each.title != "Quit"])
        print(command.title)
        window.menus.actions[command].trigger()
    elif kind < 0.6:
        QTest.keyClick(top.focusWidget() or top, chance.choice(KEYS))
    elif kind < 0.63:
        for job in window.jobs.visible:
            window.jobs.cancel(job)
    elif shown := [w for w in top.findChildren(QWidget) if not w.visibleRegion().isEmpty()]:
        views = [view for view in app.viewer.stage.plane_views if view in shown]
        widget = chance.choice(views if views and kind < 0.75 else shown)
        start, end = (
            QPoint(chance.randrange(widget.width()), chance.randrange(widget.height()))
            for _ in range(2)
        )
        button = chance.choice([LEFT, LEFT, LEFT, MIDDLE, RIGHT]) if widget in views else LEFT
        print(widget, start, end)
        if widget in views:
            QTest.mousePress(widget, button, PLAIN, start)
            QTest.mouseMove(widget, end)
            QTest.mouseRelease(widget, button, PLAIN, end)
        elif not widget.inherits("QMenuBar") and not getattr(widget, "menu", bool)():
            QTest.mouseClick(widget, button, PLAIN, start)


@pytest.mark.usefixtures("mirror")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_use_meets_no_fault_and_shows_the_right_case(app, monkeypatch, tmp_path, seed):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)  # where a download goes by default
    monkeypatch.chdir(tmp_path)
    for name in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: ("", ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")
    monkeypatch.setattr(QMessageBox, "about", lambda *_: None)
    faults, show_error = [], Notice.show_error

    def note_fault(notice, error):
        show_error(notice, error)
        if "fault of its own" in notice.message.text():
            faults.append(error)

    monkeypatch.setattr(Notice, "show_error", note_fault)
    app.workspace.open("demo")
    app.qtbot.waitUntil(lambda: app.workspace.loaded is not None, timeout=120_000)
    chance = random.Random(seed)
    for _ in range(STEPS):
        _use_at_random(app, chance)
        app.qtbot.wait(chance.choice([1, 1, 30, 100]))
        if faults:
            raise faults[0]
        if loaded := app.workspace.loaded:
            assert app.scene.title == loaded.case.id
            assert app.scene.provisional or app.scene.mask is loaded.shown_mask
    for dialog in app.window.findChildren(QDialog):
        dialog.close()
