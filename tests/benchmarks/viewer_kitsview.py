"""kitsview's half of viewer.py: the real command, steered from inside its event loop."""

import json
import os
import sys
import time
from pathlib import Path
from statistics import mean

FIRST_SLICES = {"axial": 250, "coronal": 250, "sagittal": 110}


def megabytes(field, pid="self"):
    status = Path(f"/proc/{pid}/status").read_text().split()
    return int(status[status.index(f"{field}:") + 1]) / 1024


def steer(application):
    from kitsview.gui.main_window import MainWindow

    (window,) = (each for each in application.topLevelWidgets() if isinstance(each, MainWindow))
    viewer, task = window.viewer, sys.argv[2:]

    def wait_for(condition):
        while not condition():
            application.processEvents()
            time.sleep(0.002)
        application.processEvents()

    def timed(action):
        start = time.perf_counter()
        action()
        for _ in range(2):  # layout requests, then painting
            application.processEvents()
        return time.perf_counter() - start

    def scroll(view):
        cursor = viewer.scene.cursor.copy()
        cursor[view.slicing.axis] = FIRST_SLICES[view.plane.name.lower()]
        viewer.scene.move_cursor(cursor)
        return mean(timed(lambda: view.step_slice(view.slicing.forward)) for _ in range(50))

    def next_case():
        wait_for(lambda: window.jobs.idle)
        return timed(lambda: window.workspace.step_case(1))

    wait_for(lambda: viewer.scene.grid)
    report = {} if task else {"launch": time.time() - float(os.environ["STARTED"])}
    wait_for(lambda: window.jobs.idle)
    if task == ["next"]:
        report["step"] = mean(scroll(view) for view in viewer.views)
        report["next"] = mean(next_case() for _ in range(10))
        report["memory"] = megabytes("VmHWM")
    elif task == ["memory"]:
        for change in range(1, 201):
            next_case()
            if change in (20, 200):
                report[change] = megabytes("VmRSS")
    else:
        for view in viewer.views:
            viewer.stage.arrange("one", view.plane)
            view.fit()
            report[view.plane.name.lower()] = scroll(view)
        worker = megabytes("VmHWM", window.worker.pid) if window.worker.pid else 0
        report["memory"] = megabytes("VmHWM") + worker
    print(json.dumps(report), flush=True)
    window.close()
    return 0


if __name__ == "__main__":
    from PySide6.QtWidgets import QApplication

    from kitsview.cli.main import main

    QApplication.exec = steer
    main(sys.argv[1:2])
