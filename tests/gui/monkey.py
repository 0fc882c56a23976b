"""Uses the real window at random, and never waits for one action to end before the next.

`python -m tests.gui.monkey SEED COUNT [COHORT]` prints each action, and each fault as it is found.
A seed repeats its actions, but what they meet depends on how far the background work has come.
It works on a copy of the COHORT folder, since one of the commands replaces a source mask.
"""

import faulthandler
import os
import random
import shutil
import socket
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QEvent, QPoint, Qt, qInstallMessageHandler
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractSlider,
    QApplication,
    QFileDialog,
    QMessageBox,
    QPushButton,
    QToolButton,
    QWidget,
)
from shiboken6 import isValid

from kitsview.analyses import registry
from kitsview.cohort.filters import Levels, Step
from kitsview.core.errors import CancelledError, InputError
from kitsview.gui import application
from kitsview.gui.cluster import ClusterDialog
from kitsview.gui.data.downloading import DownloadDialog
from kitsview.gui.jobs import Jobs
from kitsview.gui.study.history import HistoryPanel
from kitsview.gui.widgets import Notice
from tests.gui.driver import LEFT, MIDDLE, PLAIN, RIGHT
from tests.gui.ledger import Ledger, watch
from tests.masks import save

WEIGHTS = {"command": 14, "click": 10, "key": 6, "change_case": 9, "open": 4, "filter": 4}
WEIGHTS |= {"stroke": 10, "edit": 10, "mark": 6, "analyse": 6, "slide": 4, "step": 4, "pin": 2}
WEIGHTS |= {"study": 2, "cancel": 2, "dock": 4, "rest": 2, "restart": 1}
KEY_NAMES = "N P Y 4 3 6 M Space Return Escape Tab Up Down Left PageUp Backspace Delete"
EDITS = ["Undo", "Redo", *["Save the mask"] * 3, "Drop the correction…", "Next mask"]
MARKS = ["Accept case", "Flag case", "Reject case", "Clear the case's mark"]
QUICK = ["describe", "scatter", "roc", "kaplan-meier", "measure", "pca"]
LEFT_OUT = ("Quit", "Download KiTS…", "Compute cluster…", "Open the demo cohort")
HARMLESS = ("This plugin does not support", "QFont", "qt.qpa.")
QUIT_SECONDS, PATIENCE_SECONDS, HANG_SECONDS = 15, 60, 300


def small_cohort(folder, cases=5, seed=0):
    """Cohorts share their case ids, as KiTS's releases do, but no two masks are alike."""
    for number in range(cases):
        mask = np.zeros((32, 32, 16), np.uint8)
        mask[4 : 16 + number, 4 : 18 + seed, 3:13], mask[8:13, 8 : 12 + number, 5:10] = 1, 2
        noise = np.random.default_rng([seed, number]).normal(0, 20, mask.shape)
        save(folder / f"case_{number:05}/segmentation.nii.gz", mask)
        save(folder / f"case_{number:05}/imaging.nii.gz", (noise + 150.0 * mask - 50).astype("i2"))
    return folder


def small_table(path, rows=60):
    rng = np.random.default_rng(0)
    size = rng.uniform(1, 9, rows).round(1)
    columns = {"id": [f"case_{number:05}" for number in range(rows)], "size": size}
    columns |= {"age": rng.integers(30, 90, rows), "malignant": size + rng.normal(0, 2, rows) > 5}
    columns |= {"time": rng.integers(9, 900, rows), "event": rng.integers(0, 2, rows)}
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


class Monkey:
    def __init__(self, app, patch, folder, seed, cohort=None):
        self.app, self.folder, self.seed = app, folder, seed
        self.faults, self.done = [], Counter()
        self.chance = random.Random(seed)
        self.sources = [small_cohort(folder / name, seed=n) for n, name in enumerate("ab")]
        if cohort:
            self.sources[:1] = [shutil.copytree(cohort, folder / Path(cohort).name)] * 4
        self.sources.append(small_table(folder / "table.csv"))
        (folder / "out").mkdir()
        self._confine(patch)
        self._listen(patch)
        self.ledger = Ledger(app, patch, self.faults, self.sources)
        app.close()
        self._start(str(self.sources[0]))

    def run(self, count):
        told = 0
        earlier = qInstallMessageHandler(self._note_warning)
        try:
            for number in range(count + 1):
                faulthandler.dump_traceback_later(HANG_SECONDS, exit=True, file=sys.__stderr__)
                self.chance = random.Random(f"{self.seed} {number}")
                (name,) = self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
                if number == count:
                    name = "restart"
                elif self._top is not self.app.window:
                    name = self.chance.choice(["answer", "answer", "click", "key"])
                print(f"\n{number} {name}", end=" ", flush=True)
                getattr(self, name)()
                self.done[name] += 1
                self._wait(self.chance.choice([0, 0, 0, 1, 10, 60]))
                self.ledger.check_now()
                for fault in self.faults[told:]:
                    print(f"\nFAULT {fault}")
                told = len(self.faults)
            self.rest()
        finally:
            faulthandler.cancel_dump_traceback_later()
            qInstallMessageHandler(earlier)
        print(f"\nActions: {dict(self.done)}\nCompared: {self.ledger.compared}")

    def command(self, titles=None):
        menus = self.app.window.menus
        titles = titles or [own.title for own in menus.commands() if own.title not in LEFT_OUT]
        menus.find(self._pick(titles)).trigger()

    def click(self):
        # PySide may hand back its wrapper of a widget that Qt has since deleted.
        widgets = filter(isValid, self._top.findChildren(QWidget))
        shown = [own for own in widgets if not own.visibleRegion().isEmpty()]
        widget = self.chance.choice(shown or [self._top])
        is_button = isinstance(widget, QPushButton | QToolButton)
        print(type(widget).__name__, widget.text() if is_button else "", end=" ")
        if widget in self.app.viewer.stage.plane_views:
            self._drag(widget, self.chance.choice([LEFT, MIDDLE, RIGHT]))
        elif not widget.inherits("QMenuBar") and not (is_button and widget.menu()):
            QTest.mouseClick(widget, LEFT, PLAIN, self._point(widget))

    def key(self):
        key = getattr(Qt.Key, f"Key_{self._pick(KEY_NAMES.split())}")
        QTest.keyClick(self._top.focusWidget() or self._top, key)

    def answer(self):
        if isinstance(self._top, QMessageBox):
            self._top.buttons()[self._pick([0, -1])].click()
        else:
            self._top.close()

    def change_case(self):
        if self.chance.random() < 0.6:
            self.command(["Next case", "Previous case"])
        else:
            self.app.workspace.open_case(self._pick(self._case_ids()))

    def open(self):
        self.app.workspace.open(self._pick([*self.sources, *self._written("*.kvstudy")[-3:]]))

    def filter(self):
        if (cohort := self.app.workspace.cohort) is not None:
            every = self._case_ids()
            ids = tuple(self.chance.sample(every, (len(every) + 1) // 2))
            steps = self._pick([[], [], [Step(Levels(cohort.id_column, ids))]])
            self.app.window.cohort.browser.set_steps(steps)

    def stroke(self):
        self.command(["Brush", "Brush", "Eraser"])
        if views := [own for own in self.app.viewer.stage.plane_views if own.isVisible()]:
            self._drag(self.chance.choice(views), LEFT)

    def edit(self):
        self.command(EDITS)

    def mark(self):
        self.command(MARKS)

    def analyse(self):
        if self.app.workspace.cohort is not None:
            self.command([f"{registry.find(name).title}…" for name in QUICK])

    def slide(self):
        sliders = self.app.window.findChildren(QAbstractSlider)
        if shown := [own for own in sliders if own.isVisible() and own.isEnabled()]:
            slider = self.chance.choice(shown)
            for _ in range(3):
                slider.setValue(self.chance.randint(slider.minimum(), slider.maximum()))

    def step(self):
        steps = self.app.window.findChild(HistoryPanel).steps
        if steps.lines:
            steps.point_at(self.chance.choice(steps.lines).key)
            QTest.keyClick(steps, self._pick([Qt.Key.Key_Return] * 3 + [Qt.Key.Key_Delete]))

    def pin(self):
        self.app.window.results.pin_button.click()

    def study(self):
        self.command(["Save study as…", "Save study as…", "New study…", "Replay the study"])

    def cancel(self):
        for job in self.app.window.jobs.visible:
            self.app.window.jobs.cancel(job)

    def dock(self):
        layouts = self.app.window.layouts
        title, change = self._pick(list(layouts.docks)), self._pick(["close", "float", "reveal"])
        dock = layouts.docks[title]
        if change == "float":
            dock.setFloating(not dock.isFloating())
        else:
            dock.close() if change == "close" else layouts.reveal(title)

    def rest(self):
        window = self.app.window
        patient_until = time.monotonic() + PATIENCE_SECONDS * (not window.results._lengthy)
        autosave = window.workspace.autosave
        while not window.jobs.idle or autosave.waiting != autosave.failed:
            if time.monotonic() > patient_until:
                self.cancel()
            self._wait(5)
        self.ledger.check_at_rest()

    def restart(self):
        began = time.monotonic()
        self.ledger.expect(self.app.window.close(), "It refused to quit")
        self.ledger.expect(time.monotonic() - began < QUIT_SECONDS, "It was slow to quit")
        self.ledger.check_on_disk()
        self.app.window.deleteLater()
        self._start(None)

    @property
    def _top(self):
        modal = QApplication.activeModalWidget()
        return QApplication.activePopupWidget() or modal or self.app.window

    def _case_ids(self):
        cohort = self.app.workspace.cohort
        return list(cohort.cases if cohort else ()) or [f"case_{n:05}" for n in range(5)]

    def _start(self, source):
        self._wait(0)
        self.app.start()
        self.ledger.follow()
        application.resume(self.app.window, source)

    def _wait(self, milliseconds):
        """QTest.qWait would keep the GIL from the jobs."""
        time.sleep(milliseconds / 1000)
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        application._collect_garbage()

    def _pick(self, options):
        print(chosen := self.chance.choice(options), end=" ", flush=True)
        return chosen

    def _point(self, widget):
        x, y = (self.chance.random() * side for side in widget.size().toTuple())
        return QPoint(int(x), int(y))

    def _drag(self, view, button):
        QTest.mousePress(view, button, PLAIN, view.rect().center())
        self._wait(0)
        QTest.mouseMove(view, end := self._point(view))
        QTest.mouseRelease(view, button, PLAIN, end)

    def _written(self, pattern):
        return sorted((self.folder / "out").glob(f"[!.]{pattern}"))

    def _confine(self, patch):
        """File dialogs answer with scratch paths, and nothing leaves the process."""

        def new_file(parent, title, suggestion, kinds):
            return str(self.folder / "out" / f"{self.done.total():06}"), kinds.split(";;")[0]

        def old_file(*_):
            files = [self.sources[-1], *self.folder.glob("b/*0/*"), *self._written("*.*")]
            return str(self._pick(files)), ""

        def refuse(*_):
            raise OSError("This test has no network")

        patch.chdir(self.folder / "out")
        patch.setattr(Path, "home", lambda: self.folder)
        patch.setattr(QFileDialog, "getSaveFileName", new_file)
        patch.setattr(QFileDialog, "getOpenFileName", old_file)
        patch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(self.sources[-2]))
        patch.setattr(QMessageBox, "about", lambda *_: None)
        patch.setattr(QDesktopServices, "openUrl", lambda *_: True)
        patch.setattr(socket.socket, "connect", refuse)
        patch.setattr(socket, "getaddrinfo", refuse)
        for dialog in (DownloadDialog, ClusterDialog):
            patch.setattr(dialog, "show", lambda _: None)

    def _listen(self, patch):
        def note(error):
            if isinstance(error, Exception) and not isinstance(error, InputError | CancelledError):
                self.faults.append("".join(traceback.format_exception(error)))

        patch.setattr(
            sys,
            "excepthook",
            lambda kind, error, trace: self.faults.append(
                "".join(traceback.format_exception(error))
            ),
        )
        patch.setattr(threading, "excepthook", lambda hook: note(hook.exc_value))
        watch(patch, Notice, "show_error", lambda notice, error: note(error))
        watch(patch, Jobs, "_run", lambda jobs, job: _tell_of_errors(job, note))

    def _note_warning(self, kind, context, text):
        if not any(own in text or own in (context.category or "") for own in HARMLESS):
            self.faults.append(f"Qt: {text}")


def _tell_of_errors(job, note):
    """A job's handler may pass over its error."""
    work = job.work

    def watched(context):
        try:
            return work(context)
        except Exception as error:
            if not context.cancelled:
                note(error)
            raise

    job.work = watched


if __name__ == "__main__":
    os.environ["KITSVIEW_TEST_SEED"], os.environ["KITSVIEW_TEST_STEPS"] = sys.argv[1:3]
    options = sys.argv[3:]
    if options and not options[0].startswith("-"):
        os.environ["KITSVIEW_TEST_COHORT"] = str(Path(options.pop(0)).absolute())
    test = Path(__file__).with_name("test_random_use.py")
    sys.exit(pytest.main([str(test), "-sq", "--no-qt-log", "--tb=short", *options]))
