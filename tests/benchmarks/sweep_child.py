"""One process of `sweep`: it runs analyses, and prints a line of JSON for each run."""

import atexit
import gc
import json
import os
import sys
import time
from functools import partial
from itertools import pairwise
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


def in_command(*words):
    """It reports its own peak, as the system's figure for a child is never below its parent's."""
    from kitsview.cli.main import main

    sys.argv[1:] = words
    atexit.register(
        lambda: print(json.dumps({"cpu": time.process_time(), "megabytes": _peak("self")}))
    )
    sys.exit(main())


def in_window(data, limit, runs, *names):
    """From the menu's click to the painted result. Stalls count until the step is saved."""
    from kitsview.gui import heap

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # these as the command does
    sys.setswitchinterval(0.0005)
    gc.set_threshold(50_000)
    heap.share_between_threads()
    from PySide6.QtWidgets import QApplication

    from kitsview.gui.application import _keep_responsive
    from kitsview.gui.main_window import MainWindow
    from tests.benchmarks.sweep_inputs import given

    application, window = QApplication([]), MainWindow()
    settle = partial(_watch, is_done=lambda: window.jobs.idle, limit=600)
    _keep_responsive(window)
    window.show_fitted()
    settle(lambda: window.workspace.open(data))
    settle(window.menus.menu("Predict").aboutToShow.emit)
    for name in names:
        for run in runs.split(","):
            row = _time_in_window(window, name, given(name, data), float(limit), settle)
            say(name, run=run, **row)
            if "seconds" not in row:
                break
    window.close()
    application.quit()


def _time_in_window(window, name, options, limit, settle):
    results = window.results
    window.workspace.use_model(None)
    results.side.forget()  # or an analysis that repeats another would take the last one
    for process in _processes(window):
        Path(f"/proc/{process}/clear_refs").write_text("5")  # resets the peak
    ticks = _watch(partial(_start_run, window, name, options), lambda: not results.running, limit)
    row = {"megabytes": sum(map(_peak, _processes(window)))}
    if results.running:
        row["stopped"] = limit
        ticks += settle(results.run_button.click)
        settle(window.menus.menu("Predict").aboutToShow.emit)  # Cancel may have ended the worker
    elif results.result:
        row["seconds"] = ticks[-1][0] - ticks[0][0]
        ticks += settle(lambda: None)
    else:
        return {"failed": results.notice.message.text()}
    gaps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(ticks)]
    stall, busy = (1000 * max(own) for own in zip(*gaps, strict=True))
    return row | {"stall_ms": stall, "busy_ms": busy}


def _start_run(window, name, options):
    from kitsview.analyses import registry

    if options:
        window.show_results()
        window.results.side.open(name, options)
    else:
        window.open_analysis(name)
    if options or registry.find(name).lengthy:
        window.results.run()


def _watch(action, is_done, limit):
    """The wall clock and the thread's own, at each tick of a timer. A gap is a stall."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    loop, ticks, ended = QEventLoop(), [(time.perf_counter(), time.thread_time())], []

    def tick():
        ticks.append((time.perf_counter(), time.thread_time()))
        ended.append(is_done())
        if ended[-4:] == [True] * 4 or ticks[-1][0] - ticks[0][0] > limit:  # painting comes later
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
    {"python": in_python, "command": in_command, "window": in_window}[sys.argv[1]](*sys.argv[2:])
