"""Whether an image can be in Hounsfield units, which rounding and the CT bin edge assume."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.radiomics.settings import CT_LOWER_EDGE, Settings

_LEAST_SPAN = 20
"""A scan's noise alone spans more."""


def may_be_rounded(array: NDArray[Any]) -> bool:
    """Rounding would wipe out an image of small fractions, such as a normalised one."""
    if array.dtype.kind == "i":
        return True
    sample = array[::4, ::4, ::4]  # settles it for nearly any scan
    if np.isfinite(sample).all() and np.ptp(sample) >= _LEAST_SPAN:
        return True
    known = array[np.isfinite(array)]
    return bool(np.array_equal(known, np.rint(known)) or np.ptp(known) >= _LEAST_SPAN)


def with_fitting_edge(settings: Settings, image: NDArray[Any]) -> tuple[Settings, tuple[str, ...]]:
    """Bins counted from air would put a phantom's grey levels 1 to 6 at 1002 to 1007."""
    edge = settings.lower_edge
    if edge is None or edge > CT_LOWER_EDGE or not settings.is_binned:
        return settings, ()
    for voxels in (image[::16, ::16, ::16], image):
        lowest, highest = np.fmin.reduce(voxels, None), np.fmax.reduce(voxels, None)
        is_faint = lowest > -_LEAST_SPAN and highest < _LEAST_SPAN
        if lowest < 0 and not is_faint:
            return settings, ()
    if is_faint:
        return replace(settings, lower_edge=None), (
            f"The whole image lies within ±{_LEAST_SPAN}, so it is not CT, and bins start at the "
            f"region's minimum, not at {edge:g}. For one edge in every case, give a range.",
        )
    return settings, (
        "The image has no negative value, so it may not be in Hounsfield units, as bins from "
        f"{edge:g} assume. The MR preset is for such images.",
    ) * bool(lowest >= 0)
