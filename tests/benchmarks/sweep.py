"""Times every analysis and command through Python, the command line and the window (Linux).

Rows go to FOLDER/sweep.jsonl as they come, and a second call goes on where the first stopped. Once
Python has tried every analysis on every cohort, each call rewrites the table in
docs/performance.md.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kitsview.analyses import registry
from kitsview.analyses.steps import Step
from tests.benchmarks import sweep_table
from tests.benchmarks.sweep_commands import calls_of, kits19_mirror, words_of, write_sheet
from tests.benchmarks.sweep_inputs import COHORTS, OPENING, RUNS, data_of, given

INTERFACES = ("python", "command", "window")
PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
_CHILD = (sys.executable, "-m", "tests.benchmarks.sweep_child")
_SCREEN = ("xvfb-run", "-a", "-s", "-screen 0 1366x768x24")


def read_rows(folder):
    """The latest row of each cohort, interface, name and run."""
    rows = map(json.loads, (folder / "sweep.jsonl").read_text().splitlines())
    return {(own["cohort"], own["interface"], own["name"], own["run"]): own for own in rows}


@dataclass
class Sweep:
    """Of one cohort. A first run starts from its shapes, and a warm one from what that cached."""

    folder: Path
    cohort: str

    def __post_init__(self):
        self.data = data_of(self.cohort, self.folder)
        self.cache, self.shapes = self.folder / "cache", self.folder / "shapes" / self.cohort
        if not self.shapes.exists():
            self._empty_cache()
            for run in RUNS:
                self._command("kitsview measure", run, ["measure", self.data])
            _link_tree(self.cache, self.shapes)

    def python(self, names):
        for name in [OPENING, *names]:
            data = self._data_for(name)
            for _ in range(2):  # the first try may only compile
                if not self._is_done("python", name):
                    self._start_afresh()
                    self._rows_from("python", [*_CHILD, "python", data, name], name)

    def command(self, names):
        for name in self._due("command", names):
            data = self._data_for(name)
            _, *options = Step(name, given(name, data)).words()
            self._start_afresh()
            for run in RUNS:
                self._command(name, run, ["run", name, data, *options])

    def window(self, names):
        due = {name: self._data_for(name) for name in self._due("window", names)}
        for data in dict.fromkeys(due.values()):
            self._start_afresh()
            own = [name for name in due if due[name] == data]
            self._rows_from("window", [*_screen(), *_CHILD, "window", data, *own])

    def other_commands(self, interface):
        """They build on each other, so they run together or not at all."""
        if self._is_done(interface, "kitsview capstone"):
            return
        self._start_afresh()
        with tempfile.TemporaryDirectory() as scratch, kits19_mirror():
            for run in RUNS:
                (Path(scratch) / run).mkdir()
                write_sheet(self.data, Path(scratch) / run)
            if interface == "python":
                for name in calls_of(self.data, Path(scratch)):
                    self._rows_from(interface, [*_CHILD, "call", self.data, scratch, name], name)
            elif interface == "window":
                self._rows_from(interface, [*_screen(), *_CHILD, "clicks", self.data, scratch])
            else:
                for run in RUNS:
                    for name, words in words_of(self.data, Path(scratch) / run).items():
                        self._command(name, run, words)

    def _data_for(self, name):
        return data_of(self.cohort, self.folder, name)

    def _empty_cache(self):
        """The demo stays where it is, since what is cached goes by the paths of its masks."""
        for part in set(self.cache.glob("*")) - {self.cache / "demo"}:
            shutil.rmtree(part)

    def _start_afresh(self):
        self._empty_cache()
        _link_tree(self.shapes, self.cache)

    def _row(self, interface, name, run):
        return read_rows(self.folder).get((self.cohort, interface, name, run), {})

    def _is_done(self, interface, name):
        first, warm = (self._row(interface, name, run) for run in RUNS)
        return "seconds" in warm or "refused" in first

    def _due(self, interface, names):
        """Only what Python could run on this cohort."""
        runnable = (name for name in names if "seconds" in self._row("python", name, "first"))
        return [name for name in runnable if not self._is_done(interface, name)]

    def _note(self, interface, row):
        _note(self.folder, {"cohort": self.cohort, "interface": interface} | row)

    def _rows_from(self, interface, command, name="the window"):
        with _child(command) as process:
            for line in process.stdout:
                self._note(interface, json.loads(line))
        if process.returncode:
            self._note(interface, {"name": name, "run": "first", "failed": process.returncode})

    def _command(self, name, run, words):
        self._note("command", {"name": name, "run": run} | _timed(words))


def _screen():
    return _SCREEN if shutil.which(_SCREEN[0]) else ("env", "QT_QPA_PLATFORM=offscreen")


def _note(folder, row):
    with (folder / "sweep.jsonl").open("a") as file:
        print(json.dumps(row), file=file)
    print(*(round(own, 2) if isinstance(own, float) else own for own in row.values()), flush=True)


def _timed(words):
    with tempfile.TemporaryDirectory() as config:
        command, start = [*_CHILD, "command", *words], time.perf_counter()
        done = subprocess.run(command, capture_output=True, **_place(config))
        seconds = time.perf_counter() - start
    if done.returncode:
        return {"failed": done.stderr[-300:]}
    return {"seconds": seconds} | json.loads(done.stdout.splitlines()[-1])


@contextmanager
def _child(command):
    with (
        tempfile.TemporaryDirectory() as config,
        subprocess.Popen(command, stdout=subprocess.PIPE, **_place(config)) as process,
    ):
        yield process


def _place(config):
    return {"env": os.environ | {"KITSVIEW_CONFIG": config}, "cwd": PAGE.parents[1], "text": True}


def _link_tree(source, target):
    def link(file, copy):
        with suppress(FileExistsError):
            os.link(file, copy)

    no_demo = shutil.ignore_patterns("demo")
    shutil.copytree(source, target, ignore=no_demo, copy_function=link, dirs_exist_ok=True)


def run_sweep(folder, options):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sweep.jsonl").touch()
    os.environ["KITSVIEW_CACHE"] = str(folder / "cache")
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    for run in () if read_rows(folder) else RUNS:
        place = {"cohort": "demo", "interface": "command", "name": "kitsview warm-up", "run": run}
        _note(folder, place | _timed(["warm-up"]))
    everything = list(registry.menus_by_name())
    for cohort in options.cohorts:
        sweep = Sweep(folder, cohort)
        for interface in (own for own in INTERFACES if own in options.interfaces):
            getattr(sweep, interface)(options.analyses or everything)
            if not options.analyses:
                sweep.other_commands(interface)
    rows = read_rows(folder)
    if all((cohort, "python", name, "first") in rows for cohort in COHORTS for name in everything):
        PAGE.write_text(sweep_table.with_table(PAGE.read_text("utf-8"), rows), "utf-8")
    failed = [" ".join(key) for key, row in rows.items() if "failed" in row]
    return f"Failed: {', '.join(failed)}" if failed else None


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.sweep", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="by default a temporary one")
    parser.add_argument("--analyses", nargs="+", help="by default all, and the other commands")
    parser.add_argument("--cohorts", nargs="+", default=list(COHORTS), choices=COHORTS)
    parser.add_argument("--interfaces", nargs="+", default=INTERFACES, choices=INTERFACES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return run_sweep((options.folder or Path(scratch)).absolute(), options)


if __name__ == "__main__":
    sys.exit(main())
