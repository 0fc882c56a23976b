"""The folder that a download writes to: its room, its permissions and its lock."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kitsview.core.columns import count_of
from kitsview.core.errors import InputError, writing

_SPARE_BYTES = 50_000_000


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder and keep other downloads out, since they would share partial files."""
    import filelock

    lock = filelock.FileLock(folder / ".download.lock", blocking=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        Path(lock.lock_file).touch()  # on Windows, filelock takes a refusal for a held lock
        try:
            lock.acquire()
        except filelock.Timeout as error:
            remedy = "Wait for it to end, or cancel it."
            raise InputError("Another download is writing here.", remedy, folder) from error
    try:
        yield
    finally:
        lock.release()


def check_room(folder: Path, needed: int) -> None:
    nearest = next(place for place in (folder, *folder.parents) if place.exists())
    free = shutil.disk_usage(nearest).free
    if free < needed + _SPARE_BYTES:
        raise InputError(
            f"The download needs about {size_text(needed + _SPARE_BYTES)} "
            f"and the disk has {size_text(free)} free.",
            "Make room, or choose another folder or fewer cases.",
            folder,
        )


def size_text(size: float) -> str:
    for unit, least in ("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= least:
            return f"{size / least:,.1f} {unit}"
    return count_of(int(size), "byte")
