"""Shape-based interpolation between outlines that were drawn some slices apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kitsview.core.context import Progress, no_progress
from kitsview.imaging.editing.edges import Flags, from_array
from kitsview.imaging.grid import LENGTH_SLACK
from kitsview.imaging.region import Region

_CORNERS = np.ones((3, 3), bool)


def between_slices(
    region: Region, axis: int, widest_gap_mm: float, progress: Progress = no_progress
) -> Region:
    """The voxels that join each outline that ends to the next that begins over it.

    Outlines are matched one by one, so two kidneys can be drawn on different slices.
    """
    if not region.voxels:
        return region
    spacing = np.delete(region.grid.spacing, axis)
    farthest = int(widest_gap_mm * LENGTH_SLACK / region.grid.spacing[axis]) + 1
    drawn = np.ascontiguousarray(np.moveaxis(region.cropped(), axis, 0), bool)
    added = np.zeros_like(drawn)
    beginning = {n: _unsupported(drawn[n], drawn[n - 1]) for n in range(2, len(drawn))}
    for first in range(len(drawn) - 2):
        progress(first / len(drawn))
        ending = _unsupported(drawn[first], drawn[first + 1])
        for last in range(first + 2, min(first + farthest + 1, len(drawn))):
            if not ending.any():
                break
            pairs = list(_overlapping(ending, beginning[last]))
            if not pairs and _lone_neighbours(drawn[first : last + 1], spacing, widest_gap_mm):
                pairs = [(ending, beginning[last])]
            for start, end in pairs:
                _blend(start, end, spacing, added[first + 1 : last])
                ending = ending > start
    return from_array(region.grid, np.moveaxis(added > drawn, 0, axis), region.box[0])


def _unsupported(outlines: Flags, neighbour: Flags) -> Flags:
    """The outlines that the neighbouring slice does not continue."""
    parts, count = ndimage.label(outlines, _CORNERS)
    alone = np.arange(count + 1) > 0
    alone[parts[neighbour]] = False
    return alone[parts]


def _overlapping(ending: Flags, beginning: Flags) -> Iterator[tuple[Flags, Flags]]:
    if (shared := ending & beginning).any():
        groups, _ = ndimage.label(ending | beginning, _CORNERS)
        for group in np.unique(groups[shared]):
            yield ending & (groups == group), beginning & (groups == group)


def _lone_neighbours(slices: Flags, spacing: NDArray[np.float64], within_mm: float) -> bool:
    """Whether one outline on the first slice and one on the last are all there is, and close."""
    ends = slices[0], slices[-1]
    if slices[1:-1].any() or any(ndimage.label(end, _CORNERS)[1] != 1 for end in ends):
        return False
    return bool(np.linalg.norm((_centre(ends[1]) - _centre(ends[0])) * spacing) <= within_mm)


def _centre(outline: Flags) -> NDArray[np.float64]:
    return np.argwhere(outline).mean(axis=0)


def _blend(start: Flags, end: Flags, spacing: NDArray[np.float64], between: Flags) -> None:
    """Mix the two signed distance maps, each moved to where the centre has got to."""
    box = ndimage.find_objects((start | end).view(np.uint8))[0]
    shapes = np.pad(start[box], 1), np.pad(end[box], 1)
    travel = _centre(end) - _centre(start)
    depths = [
        ndimage.distance_transform_edt(shape, spacing)
        - ndimage.distance_transform_edt(~shape, spacing)
        for shape in shapes
    ]
    for number, target in enumerate(between, 1):
        share = number / (len(between) + 1)
        mixed: Any = sum(
            weight * ndimage.shift(depth, moved * travel, order=1, mode="nearest")
            for depth, weight, moved in zip(
                depths, (1 - share, share), (share, share - 1), strict=True
            )
        )
        target[box] |= mixed[1:-1, 1:-1] > 0
