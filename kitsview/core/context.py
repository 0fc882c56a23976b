"""What a running job may ask of its surroundings: progress, Cancel and parallel work."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from kitsview.core.errors import CancelledError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Progress = Callable[[float], None]
"""Takes the fraction done. It raises CancelledError once the user has cancelled."""


def no_progress(fraction: float) -> None:
    """The Progress of work that nobody watches."""


class Context(Protocol):
    def report(self, fraction: float, message: str = "") -> None:
        """Say how far the job is. Raises CancelledError once the user has cancelled."""

    def map(
        self, function: Callable[[Item], Outcome], items: Sequence[Item], message: str = ""
    ) -> list[Outcome]:
        """Apply a function to the items side by side, in order, with progress and Cancel."""


def core_count() -> int:
    """The cores that this process may use, which a cluster's scheduler can limit."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


class LocalContext:
    """A Context on this machine's threads."""

    def __init__(self, on_progress: Callable[[float, str], None] | None = None) -> None:
        self._on_progress = on_progress
        self._cancelled = threading.Event()
        self._message = ""

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def report(self, fraction: float, message: str = "") -> None:
        self._message = message or self._message
        if self._on_progress:
            self._on_progress(fraction, self._message)
        if self.cancelled:
            raise CancelledError

    def map(
        self, function: Callable[[Item], Outcome], items: Sequence[Item], message: str = ""
    ) -> list[Outcome]:
        self.report(0.0, message)
        if len(items) == 1:
            return [function(items[0])]
        outcomes = []
        pool = ThreadPoolExecutor(core_count())
        try:
            for outcome in pool.map(function, items):
                outcomes.append(outcome)
                self.report(len(outcomes) / len(items), message)
        finally:
            pool.shutdown(cancel_futures=True)
        return outcomes
