"""The longest distance between two voxel centres of each part."""

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.parts import Parts
from kitsview.imaging.region import Runs


def max_diameters(parts: Parts) -> NDArray[np.float64]:
    """Exact, in millimetres. Only corners of each slab's convex outline can be its ends."""
    order = np.argsort(parts.of_run, kind="stable")
    corners = np.empty((2 * len(order), 4), np.int64)
    corners = corners[
        : _slab_hulls(parts.region.runs.take(order, axis=0), parts.of_run[order], corners)
    ]
    owner = corners[:, 3]
    points = parts.region.grid.to_world(corners[:, :3]) - parts.centroids.take(owner, axis=0)
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    outermost_first = np.argsort(owner * (2 * radii.max() + 1) - radii)
    diameters = np.zeros(parts.count)
    bounds = np.searchsorted(owner, np.arange(parts.count + 1))
    farthest_pairs(points.take(outermost_first, axis=0), radii[outermost_first], bounds, diameters)
    return diameters


@kernel
def _slab_hulls(runs: Runs, part: NDArray[np.int64], corners: NDArray[np.int64]) -> int:
    """Monotone chains through the runs' two ends, for each part and k. Writes (i, j, k, part)."""
    count = begin = 0
    while begin < len(runs):
        end = begin
        while end < len(runs) and runs[end, 3] == runs[begin, 3] and part[end] == part[begin]:
            end += 1
        for side in range(2):
            chain = count
            outward = 2 * side - 1
            for n in range(begin, end):
                i, j = runs[n, side] - side, runs[n, 2]
                if begin <= n + outward < end and runs[n + outward, 2] == j:
                    continue
                while count - chain >= 2:
                    i0, j0 = corners[count - 2, 0], corners[count - 2, 1]
                    i1, j1 = corners[count - 1, 0], corners[count - 1, 1]
                    if outward * ((i1 - i0) * (j - j0) - (i - i0) * (j1 - j0)) > 0:
                        break
                    count -= 1
                corners[count, 0], corners[count, 1] = i, j
                corners[count, 2], corners[count, 3] = runs[n, 3], part[n]
                count += 1
        begin = end
    return count


@kernel
def farthest_pairs(
    points: NDArray[np.float64],
    radii: NDArray[np.float64],
    bounds: NDArray[np.int64],
    diameters: NDArray[np.float64],
) -> None:
    """Two points are no farther apart than their radii together, which ends the search early."""
    for part in range(len(diameters)):
        best = 0.0
        for a in range(bounds[part], bounds[part + 1]):
            for b in range(a + 1, bounds[part + 1]):
                if (radii[a] + radii[b]) ** 2 <= best:
                    break
                squared = 0.0
                for axis in range(3):
                    squared += (points[a, axis] - points[b, axis]) ** 2
                best = max(best, squared)
        diameters[part] = best**0.5
