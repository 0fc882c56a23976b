"""The longest that the window stalls on a table of 20,000 rows by 2,000 columns.

A stall is one turn of the event loop. Its CPU time is the part that other programs cannot inflate.
"""

import gc
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROWS, COLUMNS, TEXT_COLUMNS = 20_000, 2_000, 100


def write_table(path):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(ROWS, COLUMNS - TEXT_COLUMNS - 1))
    table = pd.DataFrame(numbers).add_prefix("x")
    levels = np.array(["clear cell", "papillary", "chromophobe", "benign"], object)
    texts = pd.DataFrame(random.choice(levels, (ROWS, TEXT_COLUMNS))).add_prefix("type")
    ids = pd.DataFrame({"case_id": [f"P{n:05d}" for n in range(ROWS)]})
    pd.concat([ids, table, texts], axis="columns").to_parquet(path)


def main(folder):
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ["KITSVIEW_CONFIG"] = str(folder)
    from PySide6.QtWidgets import QApplication, QDialog

    from kitsview.cohort.filters import Levels, Range, Step
    from kitsview.gui.main_window import MainWindow

    write_table(path := folder / "large.parquet")
    application = QApplication([])
    sys.setswitchinterval(0.001)  # both as in the program
    gc.disable()
    window = MainWindow()
    window.show_fitted()
    panel = window.cohort
    grid, browser = panel.table, panel.browser

    def measure(title, *actions):
        walls, cpus, start = [], [], time.perf_counter()

        def turn(action):
            wall, cpu = time.perf_counter(), time.thread_time()
            action()
            application.processEvents()
            walls.append(time.perf_counter() - wall)
            cpus.append(time.thread_time() - cpu)

        for action in actions:
            turn(action)
            while not window.jobs.idle:
                turn(lambda: time.sleep(0.001))
            turn(lambda: None)
        each = (time.perf_counter() - start) / len(actions)
        if title:
            print(f"{title:<22}{1e3 * max(walls):>8.0f}{1e3 * max(cpus):>8.0f}{1e3 * each:>12.0f}")

    def scrolling(bar):
        return [lambda n=n: bar.setValue(bar.maximum() * n // 30) for n in (*range(1, 31), 0)]

    print(f"{'ms':<22}{'stall':>8}{'CPU':>8}{'until done':>12}")
    measure("", lambda: None)
    measure("open", lambda: window.workspace.open(path))
    measure("scroll down", *scrolling(grid.verticalScrollBar()))
    measure("scroll across", *scrolling(grid.horizontalScrollBar()))
    measure("sort", *(lambda n=n: grid.source.sort(n) for n in (1, 0, COLUMNS - 1)))
    words = ("p", "p1", "p12", "benign", "1", "")
    measure("search", *(lambda word=word: panel.search.setText(word) for word in words))
    steps = [Step(Range("x0", low=-1)), Step(Levels("type0", ("benign", "papillary")))]
    measure("filter", *(lambda step=step: browser.swap_step(None, step) for step in steps))
    measure("select every row", grid.selectAll, grid.clearSelection)
    measure("hand over the subset", window.workspace.selected)
    for title in ("Filter this column…", "Choose columns…", "Data dictionary…", "Derive a column…"):
        measure(title, window.menus.find(title).trigger)
        for dialog in window.findChildren(QDialog):
            dialog.close()
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
