"""What the benchmark scripts share. Run each with `python -m tests.benchmarks.NAME`."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

SHARED = Path(os.environ.get("KITSVIEW_TEST_DATA", Path(__file__).parents[3] / "shared"))
DATA = SHARED / "data"


def best_of(repeats, function):
    """The shortest time in seconds, and the function's result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def cpu_seconds(function, repeats=3):
    """The least processor time, which other work on the machine hardly changes."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def run_process(*command, cache=None):
    """Seconds and peak megabytes of a whole process (Linux), with no cached results by default."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"KITSVIEW_CACHE": str(cache or empty)}
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        assert status == 0, command
        return time.perf_counter() - start, usage.ru_maxrss / 1024
