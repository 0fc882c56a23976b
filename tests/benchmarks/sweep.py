"""Times every analysis and command through Python, the command line and the window (Linux).

Python's first run always goes to its end, and any other run stops at the limit. Rows go to
FOLDER/sweep.jsonl as they come. A second call goes on where the first stopped, and with a higher
limit it also repeats what was cut short. Once Python has tried every analysis on every cohort, each
call rewrites the table in docs/performance.md.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kitsview.analyses import registry
from kitsview.analyses.steps import Step
from tests.benchmarks import sweep_table
from tests.benchmarks.sweep_inputs import COHORTS, OPENING, RUNS, commands, data_of, given

INTERFACES = ("python", "command", "window")
PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
_CHILD = (sys.executable, "-m", "tests.benchmarks.sweep_child")
_SCREEN = ("xvfb-run", "-a", "-s", "-screen 0 1366x768x24")
_NO_LIMIT = 3600
_SHAPES = "shapes"


def read_rows(folder):
    """The latest row of each cohort, interface, name and run."""
    rows = map(json.loads, (folder / "sweep.jsonl").read_text().splitlines())
    return {(own["cohort"], own["interface"], own["name"], own["run"]): own for own in rows}


@dataclass
class Sweep:
    """Of one cohort. A first run starts from its shapes, and a warm one from Python's cache."""

    folder: Path
    cohort: str
    limit: float

    def __post_init__(self):
        self.data = data_of(self.cohort, self.folder)
        self.cache, self.kept = self.folder / "cache", self.folder / "kept" / self.cohort
        if not self._row("command", "kitsview measure", "warm"):
            self._start_from()
            for run in RUNS:
                self._command("kitsview measure", run, ["measure", self.data], _NO_LIMIT)
            self._keep_cache(_SHAPES)

    def python(self, names):
        for name in [OPENING, *names]:
            for _ in range(2):  # the first try may only compile
                if not self._row("python", name, "first") or self._is_due("python", name, "warm"):
                    self._start_from(_SHAPES)
                    self._in_python(name)
                    self._keep_cache(name)

    def command(self, names):
        for name in names:
            for run in (own for own in RUNS if self._is_due("command", name, own)):
                if self._is_long(name, run):
                    self._note("command", {"name": name, "run": run, "stopped": self.limit})
                    continue
                _, *options = Step(name, given(name, self.data)).words()
                self._start_from(_SHAPES if run == "first" else name)
                self._command(name, run, ["run", name, self.data, *options])

    def window(self, names):
        """A run that will be stopped is still watched for stalls. Its warm run comes last."""
        if due := [name for name in names if self._is_due("window", name, "first")]:
            self._start_from(_SHAPES)
            self._in_window(RUNS, due)
        due = [name for name in names if self._is_due("window", name, "warm")]
        if due := [name for name in due if not self._is_long(name, "warm")]:
            self._start_from(*due)
            self._in_window(["warm"], due)

    def other_commands(self):
        """They build on each other, so they run together or not at all."""
        self._start_from(_SHAPES)
        for run in RUNS:
            with tempfile.TemporaryDirectory() as scratch:
                wanted = commands(self.data, Path(scratch))
                if not all(self._row("command", name, run) for name in wanted):
                    for name, words in wanted.items():
                        self._command(name, run, words, _NO_LIMIT)

    def _start_from(self, *kept):
        """The demo stays where it is, since what is cached goes by the paths of its masks."""
        for part in set(self.cache.glob("*")) - {self.cache / "demo"}:
            shutil.rmtree(part)
        for name in kept:
            _link_tree(self.kept / name, self.cache)

    def _keep_cache(self, name):
        shutil.rmtree(self.kept / name, ignore_errors=True)
        _link_tree(self.cache, self.kept / name)

    def _row(self, interface, name, run):
        return read_rows(self.folder).get((self.cohort, interface, name, run), {})

    def _is_due(self, interface, name, run):
        """Python has run it, and this run is yet to come or was stopped at a lower limit."""
        row = self._row(interface, name, run) or {"stopped": 0}
        is_cut = row.get("stopped", self.limit) < self.limit
        return is_cut and "seconds" in self._row("python", name, "first")

    def _is_long(self, name, run):
        return self._row("python", name, run).get("seconds", _NO_LIMIT) > self.limit

    def _note(self, interface, row):
        _note(self.folder, {"cohort": self.cohort, "interface": interface} | row)

    def _in_python(self, name):
        with _child([*_CHILD, "python", self.data, name]) as process:
            for run, limit in zip(RUNS, (_NO_LIMIT, self.limit), strict=True):
                (timer := threading.Timer(limit, process.kill)).start()
                start, line = time.perf_counter(), process.stdout.readline()
                timer.cancel()
                row = json.loads(line) if line else {"name": name, "run": run}
                if not line:
                    ran_out = time.perf_counter() - start > 0.99 * limit
                    row |= {"stopped": limit} if ran_out else {"failed": process.wait()}
                self._note("python", row)
                if "seconds" not in row or row["run"] != run:
                    break

    def _in_window(self, runs, names):
        screen = _SCREEN if shutil.which(_SCREEN[0]) else ("env", "QT_QPA_PLATFORM=offscreen")
        words = ["window", self.data, str(self.limit), ",".join(runs), *names]
        with _child([*screen, *_CHILD, *words]) as process:
            for line in process.stdout:
                self._note("window", json.loads(line))
        assert not process.returncode, "the window failed"

    def _command(self, name, run, words, limit=None):
        self._note("command", {"name": name, "run": run} | _timed(words, limit or self.limit))


def _note(folder, row):
    with (folder / "sweep.jsonl").open("a") as file:
        print(json.dumps(row), file=file)
    print(*(round(own, 2) if isinstance(own, float) else own for own in row.values()), flush=True)


def _timed(words, limit):
    with tempfile.TemporaryDirectory() as config:
        command, start = [*_CHILD, "command", *words], time.perf_counter()
        try:
            done = subprocess.run(command, capture_output=True, timeout=limit, **_place(config))
        except subprocess.TimeoutExpired:
            return {"stopped": limit}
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
        _note(folder, place | _timed(["warm-up"], _NO_LIMIT))
    everything = list(registry.menus_by_name())
    for cohort in options.cohorts:
        sweep = Sweep(folder, cohort, options.limit)
        for interface in (own for own in INTERFACES if own in options.interfaces):
            getattr(sweep, interface)(options.analyses or everything)
        if "command" in options.interfaces and not options.analyses:
            sweep.other_commands()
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
    parser.add_argument("--limit", type=float, default=8, help="seconds, after which a run stops")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return run_sweep((options.folder or Path(scratch)).absolute(), options)


if __name__ == "__main__":
    sys.exit(main())
