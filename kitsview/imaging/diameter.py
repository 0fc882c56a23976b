"""The longest distance between two voxel centres of each part."""

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.parts import Parts
from kitsview.imaging.region import Runs


def max_diameters(parts: Parts) -> NDArray[np.float64]:
    """Exact, in millimetres. Only corners of each slab's convex outline can be its ends."""
    runs, of_run = parts.region.runs, parts.of_run
    if parts.count > 1:
        order = of_run.argsort(kind="stable")
        runs, of_run = runs.take(order, axis=0), of_run.take(order)
    corners = np.empty((2 * len(runs), 4), np.int64)
    corners = corners[: _slab_hulls(runs, of_run, corners)]
    owner = corners[:, 3]
    points = parts.region.grid.to_world(corners[:, :3]) - parts.centroids.take(owner, axis=0)
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    outermost_first = (owner * (2 * radii.max() + 1) - radii).argsort()
    diameters = np.zeros(parts.count)
    bounds = owner.searchsorted(np.arange(parts.count + 1))
    farthest_pairs(points.take(outermost_first, axis=0), radii[outermost_first], bounds, diameters)
    return diameters


@kernel
def _slab_hulls(runs: Runs, part: NDArray[np.int64], corners: NDArray[np.int64]) -> int:
    """Monotone chains through the runs' two ends, for each part and k. Writes (i, j, k, part)."""
    one, two, size = np.uint64(1), np.uint64(2), np.uint64(len(runs))
    count = begin = np.uint64(0)
    while begin < size:
        end = begin
        while end < size and runs[end, 3] == runs[begin, 3] and part[end] == part[begin]:
            end += one
        for side in range(2):
            # An end that lies no farther out than the line between its neighbours is no corner.
            # Listing the others takes no branch, and leaves the chain few.
            chain, listed, outward = count, count, 2 * side - 1
            for n in range(begin, end):
                before, after = n - np.uint64(n > begin), n + np.uint64(n + one < end)
                i, j = runs[n, side], runs[n, 2]
                i0, j0, i1, j1 = (
                    runs[before, side],
                    runs[before, 2],
                    runs[after, side],
                    runs[after, 2],
                )
                bulges = outward * ((i - i0) * (j1 - j0) - (i1 - i0) * (j - j0)) > 0
                inner = ((after != n) & (j1 == j)) if side else ((before != n) & (j0 == j))
                corners[listed, 0], corners[listed, 1] = i - side, j
                listed += np.uint64((not inner) & (bulges | (j0 == j) | (j1 == j)))
            for n in range(chain, listed):
                i, j = corners[n, 0], corners[n, 1]
                while count - chain >= two:
                    i0, j0 = corners[count - two, 0], corners[count - two, 1]
                    i1, j1 = corners[count - one, 0], corners[count - one, 1]
                    if outward * ((i1 - i0) * (j - j0) - (i - i0) * (j1 - j0)) > 0:
                        break
                    count -= one
                corners[count, 0], corners[count, 1] = i, j
                corners[count, 2], corners[count, 3] = runs[begin, 3], part[begin]
                count += one
        begin = end
    return int(count)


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
            x, y, z, radius = points[a, 0], points[a, 1], points[a, 2], radii[a]
            for b in range(np.uint64(a + 1), np.uint64(bounds[part + 1])):
                if (radius + radii[b]) ** 2 <= best:
                    break
                across = (x - points[b, 0]) ** 2 + (y - points[b, 1]) ** 2
                best = max(best, across + (z - points[b, 2]) ** 2)
        diameters[part] = best**0.5
