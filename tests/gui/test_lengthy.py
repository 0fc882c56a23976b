"""An analysis that takes minutes: it waits for Run, shows how it is going, and ends by Cancel."""

import sys
import time
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from kitsview.analyses.imaging import unet
from kitsview.core.figures import Axis, Figure, Line, Panel
from kitsview.core.result import Result
from tests.gui.driver import LEFT
from tests.masks import cube


@pytest.fixture
def epochs(app, tmp_path, monkeypatch):
    """Append to it, and the run shows a figure of that title. None ends the run."""

    def run(cohort, params, context):
        while True:
            context.report(0.5)
            if not waiting:
                time.sleep(0.005)
            elif title := waiting.pop(0):
                context.show(Figure("loss", title, [Panel(Axis("x"), Axis("y"), [Line([1], [1])])]))
            else:
                return Result("Done.", {})

    waiting = []
    monkeypatch.setattr(unet, "ANALYSIS", replace(unet.ANALYSIS, run=run, requires=lambda: None))
    app.open_arrays(tmp_path, cube(), cube())
    app.window.open_analysis("unet")
    return waiting


def shown(app, title):
    panel = app.window.results
    app.qtbot.waitUntil(lambda: bool(panel.interim) and panel.interim.title.text() == title)


def test_it_waits_for_run_and_its_result_takes_the_place_of_the_curves(app, epochs):
    panel = app.window.results
    assert (panel.run_button.text(), panel.result) == ("Run", None)
    QTest.mouseClick(panel.run_button, LEFT)
    for title in ("One", "Two"):
        epochs.append(title)
        shown(app, title)
    epochs.append(None)
    app.settle()
    assert (panel.result.summary, panel.interim) == ("Done.", None)


def test_only_cancel_ends_it_and_the_curves_stay(app, epochs):
    panel = app.window.results
    QTest.mouseClick(panel.run_button, LEFT)
    (job,) = [own for own in app.window.jobs.visible if own.lane == "analysis"]
    QTest.keyClick(panel, Qt.Key.Key_Return)
    app.window.open_analysis("measure")
    assert "still running" in panel.notice.message.text()
    epochs.append("One")
    shown(app, "One")
    assert not job.context.cancelled
    app.click(panel.run_button)
    assert job.context.cancelled
    assert (panel.run_button.text(), panel.interim.title.text()) == ("Run", "One")


def test_without_pytorch_its_form_says_how_to_add_it(app, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    app.open_arrays(tmp_path, cube(), cube())
    app.window.open_analysis("cnn")
    assert "pip install torch" in app.window.results.notice.message.text()
