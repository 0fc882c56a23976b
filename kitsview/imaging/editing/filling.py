"""The voxels that a click floods."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kitsview.core.errors import InputError
from kitsview.imaging.editing.drawing import box_around, swept
from kitsview.imaging.editing.edges import Flags, from_array, to_array
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

MAX_FLOOD_VOXELS = 40_000_000
"""In the box that a flood may search. Each takes about seven bytes while it runs."""

Voxel = NDArray[np.int64]


def enclosed(mask: Mask, label: int, seed: Voxel, axis: int) -> Region:
    """The area of a slice that the label surrounds, alone or else with other labels."""
    low, high = np.zeros(3, np.int64), np.array(mask.grid.shape)
    low[axis], high[axis] = seed[axis], seed[axis] + 1
    at = tuple(seed - low)
    walls = to_array(mask.region(label), low, high)
    if walls[at]:
        raise InputError("That voxel has the label already.", "Click inside an outline.")
    every_wall = walls.copy()
    for region in mask.regions.values():
        if not (other := to_array(region, low, high))[at]:
            every_wall |= other
    for barrier in (walls, every_wall):
        area = _connected(~barrier, at)
        flat = area.squeeze(axis)
        if not (flat[[0, -1]].any() or flat[:, [0, -1]].any()):
            return from_array(mask.grid, area, low)
    raise InputError(
        "That area is open to the edge of the image.", "Close its outline, or fill by HU range."
    )


def flooded(
    image: Volume, seed: Voxel, limits: tuple[float, float], reach_mm: float, axis: int | None
) -> tuple[Region, bool]:
    """The voxels within the limits that join the seed by faces, no farther than the reach.

    Also tells whether the reach is what stopped it. With an `axis`, it stays on one slice.
    """
    grid, value = image.grid, image.array[tuple(seed)]
    if not limits[0] <= value <= limits[1]:
        raise InputError(
            f"That voxel has {value:z.5g} HU, outside {limits[0]:g} to {limits[1]:g} HU.",
            "Widen the range, or click elsewhere.",
        )
    low, high = box_around(grid, seed[None].astype(float), reach_mm + max(grid.spacing), axis)
    if np.prod(high - low) > MAX_FLOOD_VOXELS:
        cause = f"A reach of {reach_mm:g} mm spans more than {MAX_FLOOD_VOXELS:,} voxels here."
        raise InputError(cause, "Choose a shorter one.")
    values = image.array[tuple(map(slice, low, high))]
    in_range = (limits[0] <= values) & (values <= limits[1])
    in_reach = to_array(swept(grid, seed, seed, 2 * reach_mm, axis), low, high)
    area = _connected(in_range & in_reach, tuple(seed - low))
    return from_array(grid, area, low), _touches(area, in_range > in_reach)


def part_at(region: Region, seed: Voxel) -> Region:
    """The connected part that holds one of the region's voxels."""
    from kitsview.imaging.parts import Parts

    start, stop, j, k = region.runs.T
    holding = (k == seed[2]) & (j == seed[1]) & (start <= seed[0]) & (seed[0] < stop)
    parts = Parts.connected(region)
    return parts[parts.of_run[holding.argmax()]]


def _connected(inside: Flags, at: tuple[int, ...]) -> Flags:
    parts = ndimage.label(inside.T)[0].T  # SciPy walks the last axis fastest
    return parts == parts[at]


def _touches(one: Flags, other: Flags) -> bool:
    pairs = ((np.moveaxis(one, axis, 0), np.moveaxis(other, axis, 0)) for axis in range(3))
    return any((a[1:] & b[:-1]).any() or (a[:-1] & b[1:]).any() for a, b in pairs)
