"""Reads the CT that will probably be shown first, while the window's libraries are imported."""

import threading
from contextlib import suppress
from pathlib import Path

from kitsview.core.context import LocalContext, Progress
from kitsview.core.errors import CancelledError, InputError
from kitsview.imaging import formats
from kitsview.imaging.volume import Volume

_KITS_IMAGE = "imaging.nii.gz"


class _Reading(threading.Thread):
    def __init__(self, path: Path) -> None:
        super().__init__(daemon=True)
        self.path, self.fraction = path, 0.0
        self.volume: Volume | None = None
        self.context = LocalContext(lambda fraction, _: setattr(self, "fraction", fraction))

    def run(self) -> None:
        with suppress(InputError, CancelledError):  # the case's own reading reports a fault
            self.volume = formats.read_volume(self.path, compact=True, progress=self.context.report)


_under_way: list[_Reading] = []


def begin(source: Path) -> None:
    """Only a KiTS layout tells its first image without being opened."""
    source = source.expanduser().absolute()
    with suppress(OSError):
        first_case = min(source.glob("case_*"), default=source)
        path = source if source.name == _KITS_IMAGE else first_case / _KITS_IMAGE
        if path.is_file():
            _under_way.append(_Reading(path))
            _under_way[-1].start()


def claim(path: Path | None, progress: Progress) -> Volume | None:
    """The volume, if the guess was right. Only the first case to be loaded can claim it."""
    try:
        reading = _under_way.pop()
    except IndexError:
        return None
    try:
        if path is None or path.resolve() != reading.path.resolve():
            return None
        while reading.is_alive():
            progress(reading.fraction)
            reading.join(0.01)
        return reading.volume
    finally:
        reading.context.cancel()
