"""Takes turns at a file with other threads, windows and commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kitsview.core.errors import InputError, writing

_WAIT_SECONDS = 20


@contextmanager
def locked(path: Path, lock: Path) -> Iterator[None]:
    """Hold `lock` while `path` is read, changed and written, so that no other change is lost."""
    from filelock import FileLock, Timeout

    with writing(path, "Its folder must be writable, and have room."):
        lock.parent.mkdir(parents=True, exist_ok=True)
        if not lock.exists():
            lock.touch()  # filelock takes some refusals for another holder, and waits
        try:
            held = FileLock(lock, timeout=_WAIT_SECONDS).acquire()
        except Timeout as error:
            raise InputError("Another kitsview is saving it.", "Try again.", path) from error
    with held:
        yield
