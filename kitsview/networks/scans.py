"""A case's CT, as every network reads it."""

import hashlib

import numpy as np

from kitsview.cohort.case import Case
from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.imaging.planes import upright
from kitsview.imaging.volume import Volume

_FAT_HU = -20
"""Any CT of the trunk has fat, which lies below this."""


def read_scan(case: Case, window: tuple[float, float], progress: Progress = no_progress) -> Volume:
    """A window that reaches below 0 stands for Hounsfield units, which the image must then have."""
    scan = case.read_image(progress=progress)
    lowest = (np.fmin.reduce(own, None) for own in (scan.array[::8, ::8, ::8], scan.array))
    if window[0] < _FAT_HU and not any(value < _FAT_HU for value in lowest):
        raise InputError(
            f"The image has no value below {_FAT_HU}, so it is not a CT in Hounsfield units.",
            "Use the original scan, or train with a “Window” that fits its values.",
        )
    return scan


def scan_digest(scan: Volume) -> str:
    """The same for a scan under any name, in any format and with its axes in any order."""
    planes = upright(scan.array, scan.grid)
    middle = planes[len(planes) // 2].astype(np.float32)
    return hashlib.sha256(middle.tobytes()).hexdigest()[:32]
