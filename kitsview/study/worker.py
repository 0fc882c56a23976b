"""One long-lived process for models: it leaves the window the GIL, and makes Cancel certain."""

import multiprocessing
import signal
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from kitsview.analyses import registry
from kitsview.cohort.cohort import Cohort
from kitsview.core.compiling import told_of_compiling
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError
from kitsview.core.figures import Figure
from kitsview.core.portable import ClusterError, Machines
from kitsview.core.result import Result

_POLL_SECONDS = 0.02


class Worker:
    def __init__(self) -> None:
        self._process: BaseProcess | None = None
        self._pipe: Any = None
        self._turn = threading.RLock()
        self._closed = False

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def start(self) -> None:
        """Have the process ready, so that the first analysis does not wait for its imports."""
        with self._turn:
            if self._closed or (self._process and self._process.is_alive()):
                return
            spawning = multiprocessing.get_context("spawn")
            self._pipe, far_end = spawning.Pipe()
            process = spawning.Process(target=_serve, args=(far_end,), daemon=True)
            process.start()
            self._process = process
            far_end.close()

    def run(self, name: str, cohort: Cohort, given: Mapping[str, Any], context: Context) -> Result:
        """Work on images stays in this process, whose kernels release the GIL."""
        if registry.find(name).reads_images:
            return registry.run_analysis(name, cohort, given, context)
        with self._turn:
            self.start()
            try:
                self._pipe.send((name, cohort, dict(given), context.cluster))
                outcome = self._await_outcome(context)
            except BaseException as error:
                self._kill()
                if isinstance(error, EOFError | OSError):
                    cause = "The worker process stopped, perhaps for lack of memory."
                    raise InputError(cause, "Run the analysis again.") from error
                raise
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self._closed = True
        self._kill()

    def _await_outcome(self, context: Context) -> Result | Exception:
        progress = (0.0, "")
        while True:
            context.report(*progress)
            if self._pipe.poll(_POLL_SECONDS):
                message = self._pipe.recv()
                if isinstance(message, Figure):
                    context.show(message)
                elif isinstance(message, tuple):
                    progress = message
                else:
                    return message

    def _kill(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.join()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole process group
    unloaded = list(registry.menus_by_name())
    sending = threading.Lock()
    cluster: Machines | None = None

    def send(message: object) -> None:
        with sending:
            pipe.send(message)

    with suppress(EOFError, OSError):  # the window has gone
        while True:
            while unloaded and not pipe.poll():  # in idle time, so that no request waits for it
                registry.find(unloaded.pop())
            name, cohort, given, wanted = pipe.recv()
            if cluster and (not wanted or wanted.address != cluster.address):
                cluster.close()
                cluster = None
            cluster = cluster or wanted  # its connection serves the next analysis too
            try:
                with told_of_compiling(lambda *progress: send(progress)) as report:
                    context = LocalContext(report, send, cluster)
                    result = registry.run_analysis(name, cohort, given, context)
                pipe.send(result)
            except (InputError, ClusterError) as error:
                pipe.send(error)
            except Exception:
                pipe.send(RuntimeError(traceback.format_exc()))
