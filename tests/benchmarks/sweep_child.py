"""One process of `sweep`: it runs analyses, and prints a line of JSON for each run."""

import atexit
import gc
import json
import os
import sys
import time
from contextlib import contextmanager
from functools import partial
from itertools import pairwise, product
from pathlib import Path


def say(name, **row):
    print(json.dumps({"name": name, **row}), flush=True)


def in_python(data, name):
    """The first run includes importing kitsview and opening the cohort.

    One that had to compile a kernel is reported as "compiling", and `sweep` starts again.
    """
    start, cpu = time.perf_counter(), time.process_time()
    import kitsview
    from kitsview.core.compiling import told_of_compiling
    from tests.benchmarks.sweep_inputs import OPENING, RUNS, given

    cohort, options, compiled = kitsview.open_cohort(data), given(name, data), []
    for run in RUNS:
        try:
            with told_of_compiling(lambda *_: compiled.append(True)):
                _ = cohort.table if name == OPENING else kitsview.run(name, cohort, **options)
        except kitsview.InputError as error:
            say(name, run=run, refused=error.cause)
            return
        spent = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
        if compiled:
            say(name, run="compiling", **spent)
            return
        say(name, run=run, **spent, megabytes=_peak("self"))
        start, cpu = time.perf_counter(), time.process_time()


def as_call(data, scratch, name):
    """A command's counterpart in Python. Each run has a folder of its own."""
    start = time.perf_counter()
    from tests.benchmarks.sweep_commands import calls_of
    from tests.benchmarks.sweep_inputs import RUNS

    for run in RUNS:
        calls_of(data, Path(scratch) / run)[name]()
        say(name, run=run, seconds=time.perf_counter() - start, megabytes=_peak("self"))
        start = time.perf_counter()


def in_command(*words):
    """It reports its own peak, as the system's figure for a child is never below its parent's."""
    from kitsview.cli.main import main

    sys.argv[1:] = words
    atexit.register(
        lambda: print(json.dumps({"cpu": time.process_time(), "megabytes": _peak("self")}))
    )
    sys.exit(main())


def in_window(data, *names):
    """From the menu's click to the painted result. Stalls count until the step is saved."""
    from tests.benchmarks.sweep_inputs import RUNS, given

    with _window_on(data) as window:
        results = window.results
        for name, run in product(names, RUNS):
            window.workspace.use_model(None)
            results.side.forget()  # or an analysis that repeats another would take the last one
            _reset_peaks(window)
            start = partial(_start_run, window, name, given(name, data))
            ticks = _watch(start, lambda: not results.running)
            row = _figures(window, ticks, later=_settle(window))
            failure = {"failed": results.notice.message.text()}
            say(name, run=run, **(row if results.result else failure))


def as_clicks(data, scratch):
    """From a command's menu entry, through its dialog, until the window is at rest."""
    from tests.benchmarks import sweep_commands
    from tests.benchmarks.sweep_inputs import RUNS

    with _window_on(data) as window:
        window.workspace.problem.connect(lambda error: print(error, file=sys.stderr))
        for run in RUNS:
            _settle(window, partial(window.workspace.open, data))
            clicks = sweep_commands.clicks_of(window, data, Path(scratch) / run)
            for name, actions in clicks.items():
                _reset_peaks(window)
                ticks = [tick for action in actions for tick in _settle(window, action)]
                say(name, run=run, **_figures(window, ticks))
                _settle(window, _close_dialogs)
        for run in RUNS:
            _settle(window, partial(window.workspace.open, data))
            titles = sweep_commands.other_menu_commands(window)
            say(sweep_commands.MENU_COMMANDS, run=run, **_worst_of(window, titles))


def _worst_of(window, titles):
    """A dialog is opened and closed again, and the system's own are cancelled."""
    from unittest.mock import patch

    from PySide6.QtWidgets import QFileDialog

    def is_at_rest():
        if is_idle := window.jobs.idle:
            _close_dialogs()
        return is_idle

    cancelled = dict.fromkeys(["getOpenFileName", "getSaveFileName"], lambda *_: ("", ""))
    rows = {}
    with patch.multiple(QFileDialog, getExistingDirectory=lambda *_: "", **cancelled):
        for title in titles:
            _reset_peaks(window)
            rows[title] = _figures(window, _watch(window.menus.find(title).trigger, is_at_rest))
    worst = {key: max(rows, key=lambda title: rows[title][key]) for key in rows[titles[0]]}
    return {key: rows[title][key] for key, title in worst.items()} | {"worst": worst}


def _close_dialogs():
    from PySide6.QtWidgets import QApplication, QDialog

    for widget in QApplication.topLevelWidgets():
        if isinstance(widget, QDialog) and widget.isVisible():
            widget.close()


@contextmanager
def _window_on(data):
    from kitsview.gui import heap

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # these as the command does
    sys.setswitchinterval(0.0005)
    gc.set_threshold(50_000)
    heap.share_between_threads()
    from PySide6.QtWidgets import QApplication

    from kitsview.gui.application import _keep_responsive
    from kitsview.gui.main_window import MainWindow

    sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))  # Qt would go on
    application, window = QApplication([]), MainWindow()
    _keep_responsive(window)
    window.show_fitted()
    _settle(window, lambda: window.workspace.open(data))
    _settle(window, window.menus.menu("Predict").aboutToShow.emit)
    yield window
    window.close()
    application.quit()


def _settle(window, action=lambda: None):
    return _watch(action, lambda: window.jobs.idle)


def _figures(window, ticks, later=()):
    """The `later` ticks count only towards the stalls."""
    gaps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise([*ticks, *later])]
    stall, busy = (1000 * max(own) for own in zip(*gaps, strict=True))
    megabytes, seconds = sum(map(_peak, _processes(window))), ticks[-1][0] - ticks[0][0]
    return {"seconds": seconds, "megabytes": megabytes, "stall_ms": stall, "busy_ms": busy}


def _reset_peaks(window):
    for process in _processes(window):
        Path(f"/proc/{process}/clear_refs").write_text("5")


def _start_run(window, name, options):
    from kitsview.analyses import registry

    if options:
        window.show_results()
        window.results.side.open(name, options)
    else:
        window.open_analysis(name)
    if options or registry.find(name).lengthy:
        window.results.run()


def _watch(action, is_done):
    """The wall clock and the thread's own, at each tick of a timer. A gap is a stall."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    loop, ticks, ended = QEventLoop(), [(time.perf_counter(), time.thread_time())], []

    def tick():
        ticks.append((time.perf_counter(), time.thread_time()))
        ended.append(is_done())
        if ended[-4:] == [True] * 4:  # painting comes later
            loop.quit()

    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer, timeout=tick)
    timer.start()
    QTimer.singleShot(0, action)
    loop.exec()
    timer.stop()
    return ticks


def _processes(window):
    return ["self", *filter(None, [window.worker.pid])]


def _peak(process):
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM"))


if __name__ == "__main__":
    ways = {"python": in_python, "call": as_call, "command": in_command}
    (ways | {"window": in_window, "clicks": as_clicks})[sys.argv[1]](*sys.argv[2:])
