"""A seeded, smooth random warp of a region's surface, defined in the patient's coordinates."""

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.bitmap import Frame, Words, difference
from kitsview.imaging.morphology import dilate, erode
from kitsview.imaging.region import Region, Runs

KNOT_SPACING_MM = 5.0
_KNOTS = 32
"""Along each axis, after which the pattern repeats."""

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


def roughen(region: Region, amplitude_mm: float, seed: int) -> Region:
    """Each voxel takes the value found at a random displacement shorter than the amplitude."""
    grid = region.grid
    # Rounding to a voxel adds at most half its diagonal, and at most doubles a displacement.
    reach = amplitude_mm + min(amplitude_mm, float(np.linalg.norm(grid.spacing)) / 2)
    outer, core = dilate(region, reach), erode(region, reach)
    frame = Frame.around(grid, outer.box)
    rough = frame.draw(core)
    _warp(
        difference(outer, core).runs,
        np.random.default_rng(seed).standard_normal((_KNOTS, _KNOTS, _KNOTS, 3)),
        grid.affine / KNOT_SPACING_MM,
        np.linalg.inv(grid.steps) * amplitude_mm,
        np.array([grid.shape, frame.low, frame.size]),
        frame.draw(region),
        rough,
    )
    return frame.region(rough)


@kernel
def _warp(
    band: Runs,
    knots: Floats,
    to_knots: Floats,
    to_voxels: Floats,
    layout: Indices,
    source: Words,
    rough: Words,
) -> None:
    shape, low, size = layout[0], layout[1], layout[2]

    def locate(axis: int, i: int, j: int, k: int) -> tuple[int, float]:
        at = to_knots[axis, 0] * i + to_knots[axis, 1] * j + to_knots[axis, 2] * k
        at += to_knots[axis, 3]
        part = at - np.floor(at)
        return int(np.floor(at)), part * part * (3 - 2 * part)

    for n in range(len(band)):
        j, k = band[n, 2], band[n, 3]
        for i in range(band[n, 0], band[n, 1]):
            (r, wr), (a, wa), (s, ws) = locate(0, i, j, k), locate(1, i, j, k), locate(2, i, j, k)
            x = y = z = 0.0
            for corner in range(8):
                dr, da, ds = corner & 1, corner >> 1 & 1, corner >> 2
                weight = (wr if dr else 1 - wr) * (wa if da else 1 - wa) * (ws if ds else 1 - ws)
                knot = (r + dr) % _KNOTS, (a + da) % _KNOTS, (s + ds) % _KNOTS
                x += weight * knots[(*knot, 0)]
                y += weight * knots[(*knot, 1)]
                z += weight * knots[(*knot, 2)]
            shrink = 1 / (x * x + y * y + z * z + 0.3) ** 0.5
            origin = own = 0
            framed = True
            for axis in (2, 1, 0):
                index = (i, j, k)[axis]
                move = to_voxels[axis, 0] * x + to_voxels[axis, 1] * y + to_voxels[axis, 2] * z
                moved = min(max(index + int(np.rint(move * shrink)), 0), shape[axis] - 1)
                framed &= 0 <= moved - low[axis] < size[axis]
                origin = origin * size[axis] + moved - low[axis]
                own = own * size[axis] + index - low[axis]
            if framed and source[origin >> 6] >> np.uint64(origin & 63) & np.uint64(1):
                rough[own >> 6] |= np.uint64(1) << np.uint64(own & 63)
