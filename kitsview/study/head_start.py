"""Reads the case that will probably be shown first, while the window's libraries are imported."""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from kitsview.core.context import LocalContext, Progress
from kitsview.core.errors import CancelledError, InputError
from kitsview.imaging import formats
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

_KITS_IMAGE, _KITS_MASK = "imaging.nii.gz", "segmentation.nii.gz"


class _Reading(threading.Thread):
    def __init__(self, path: Path, read: Callable[[Path, Progress], Volume | Mask]) -> None:
        super().__init__(daemon=True)
        self.path, self.stamp, self.fraction = path, _stamp(path), 0.0
        self.content: Volume | Mask | None = None
        # Made before the window freezes what exists, a cycle would hold the CT for good.
        note = partial(setattr, weakref.proxy(self), "fraction")
        self.context = LocalContext(lambda fraction, _: note(fraction))
        self._read = read
        self.start()

    def run(self) -> None:
        with suppress(InputError, CancelledError):  # the case's own reading reports a fault
            self.content = self._read(self.path, self.context.report)


_under_way: dict[str, _Reading] = {}


def begin(source: Path) -> None:
    """Only a KiTS layout tells its first files without being opened."""
    source = source.expanduser().absolute()
    with suppress(OSError):
        first_case = min(source.glob("case_*"), default=source)
        folder = source.parent if source.name == _KITS_IMAGE else first_case
        if (image := folder / _KITS_IMAGE).is_file():
            _under_way["image"] = _Reading(image, _read_image)
        if (mask := folder / _KITS_MASK).is_file():
            # Here, since two threads that import at once only take turns, and can deadlock.
            from kitsview.imaging import morphometry, run_coding  # noqa: F401

            _under_way["mask"] = _Reading(mask, _read_mask)


def claim(kind: str, path: Path | None, progress: Progress) -> Any:
    """The "image" or the "mask", if the guess was right. Only the first case can claim it."""
    if not (reading := _under_way.pop(kind, None)):
        return None
    try:
        if path is None or _stamp(path) != reading.stamp:
            return None
        while reading.is_alive():
            progress(reading.fraction)
            reading.join(0.01)
        return reading.content
    finally:
        reading.context.cancel()


def _stamp(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        return path.resolve(), status.st_mtime_ns, status.st_size
    return None


def _read_image(path: Path, progress: Progress) -> Volume:
    return formats.read_volume(path, compact=True, progress=progress)


def _read_mask(path: Path, progress: Progress) -> Mask:
    from kitsview.imaging.morphometry import measure_mask

    mask = formats.read_mask(path, progress=progress)
    measure_mask(mask)  # to load the kernels, as the case may yet give the labels other names
    return mask
