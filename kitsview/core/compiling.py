"""Tells the user when a wait is for kernels being compiled. Importing this loads no numba."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

OnProgress = Callable[[float, str], None]

_NOTICE = "Compiling, on first use only"
_under_way: list[object] = []
_watchers: list[Callable[[], None]] = []


def begin() -> None:
    _under_way.append(None)
    for watcher in _watchers.copy():
        watcher()


def end() -> None:
    _under_way.pop()


def or_compiling(message: str) -> str:
    return _NOTICE if _under_way else message


@contextmanager
def told_of_compiling(on_progress: OnProgress) -> Iterator[OnProgress]:
    """Passes progress on, and adds a report, from any thread, whenever a compilation begins."""
    done = 0.0

    def pass_on(fraction: float, message: str) -> None:
        nonlocal done
        done = fraction
        on_progress(fraction, or_compiling(message))

    def announce() -> None:
        on_progress(done, _NOTICE)

    _watchers.append(announce)
    try:
        yield pass_on
    finally:
        _watchers.remove(announce)
