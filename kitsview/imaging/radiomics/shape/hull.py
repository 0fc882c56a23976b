"""The convex hull of a region's mesh, by Quickhull in whole numbers.

The mesh's vertices lie half a step from voxel centres, so twice their indices are whole. With
those, the many coplanar points of a lattice need no tolerance.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging.region import Region, Runs

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]

_MARGIN = 2
_NONE = -(2**40)
_PAIRS = np.array(sorted(itertools.product(range(3), range(-2, 3)), key=lambda p: math.hypot(*p)))
_PAIRS = _PAIRS[[pair > [0, 0] for pair in _PAIRS.tolist()]]
"""Steps (dk, dj), shortest first, to the two rows on opposite sides that may hide a row's end."""
# The columns of a face: corners, the faces across from edge 0-1, 1-2 and 2-0, and its plane.
_ACROSS, _NORMAL, _OFFSET, _OUTSIDE, _HEIGHT, _STATE = 3, 6, 9, 10, 11, 12
_SEED = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (-1, 0, 0)])
_SEED_FACES = np.array(
    [(0, 1, 2, 1, 2, 3), (1, 0, 3, 0, 3, 2), (2, 1, 3, 0, 1, 3), (0, 2, 3, 0, 2, 1)]
)


@dataclass(frozen=True, eq=False)
class Hull:
    points: Floats
    """In millimetres from the middle of the region's box, along the patient's axes."""
    corners: Indices
    """Three points for each triangle."""
    across: Indices
    """The triangle beyond the edge that starts at each corner."""
    area_vectors: Floats
    volume: float
    planes: Indices
    """Each triangle's outward normal and offset, in half steps from the middle of the box."""

    @property
    def area(self) -> float:
        return float(np.sqrt(np.einsum("ij,ij->i", self.area_vectors, self.area_vectors)).sum())

    @classmethod
    def of(cls, region: Region) -> "Hull":
        low, high = region.box
        _, width, depth = (high - low + 2 * _MARGIN).tolist()
        points = np.empty((4 + 10 * min(len(region.runs), width * depth), 3), np.int64)
        points[:4] = 2 * (region.runs[0, [0, 2, 3]] - low) + _SEED
        ends = np.full((2, depth, width), _NONE)
        points = points[: _candidates(region.runs, low, _PAIRS, ends, points)]
        points -= high - low - 1

        room, count = 4 * len(points) + 64, -1
        while count < 0:
            faces = np.empty((room, 13), np.int64)
            faces[:4, :6] = _SEED_FACES
            count = _wrap(points, faces, np.empty((3, room), np.int64))
            room *= 2
        table = np.empty((2, count, 3), np.int64)
        planes, places = np.empty((count, 4), np.int64), np.zeros(len(points), np.int64)
        count, used = _compact(points, faces[:count], places, table[0], table[1], planes)
        grid, planes = region.grid, planes[:count]
        return cls(
            points[:used] @ (grid.steps.T / 2),
            table[0, :count],
            table[1, :count],
            planes[:, :3] @ (grid.inverse_steps * grid.voxel_volume / 8),
            float(planes[:, 3].sum()) * grid.voxel_volume / 48,
            planes,
        )


def half_spaces(region: Region) -> tuple[Indices, Indices]:
    """Voxel x lies within the hull of the region's centres if `normals @ x <= limits`.

    The mesh's hull is that one, grown by half a step along each axis.
    """
    planes = Hull.of(region).planes
    normals, (low, high) = planes[:, :3], region.box
    return 2 * normals, planes[:, 3] - np.abs(normals).max(axis=1) + normals @ (low + high - 1)


@kernel
def _candidates(runs: Runs, low: Indices, pairs: Indices, ends: Indices, points: Indices) -> int:
    """The mesh's vertices around each end of a row that is not hidden between two others."""
    for n in range(len(runs)):
        k, j = runs[n, 3] - low[2] + _MARGIN, runs[n, 2] - low[1] + _MARGIN
        ends[0, k, j] = max(ends[0, k, j], low[0] - runs[n, 0])
        ends[1, k, j] = runs[n, 1] - 1 - low[0]
    count = 4
    for side in range(2):
        outward = 2 * side - 1
        for k in range(_MARGIN, ends.shape[1] - _MARGIN):
            for j in range(_MARGIN, ends.shape[2] - _MARGIN):
                end = ends[side, k, j]
                hidden = end == _NONE
                for n in range(len(pairs)):
                    if hidden:
                        break
                    dk, dj = pairs[n, 0], pairs[n, 1]
                    hidden = ends[side, k + dk, j + dj] + ends[side, k - dk, j - dj] >= 2 * end
                for dk, dj in ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)):
                    along = (dk == 0) & (dj == 0)
                    if hidden:
                        break
                    beyond, behind = ends[side, k + dk, j + dj], -ends[1 - side, k + dk, j + dj]
                    if along | (end > beyond) | (end < behind):
                        points[count, 0] = outward * (2 * end + along)
                        points[count, 1] = 2 * (j - _MARGIN) + dj
                        points[count, 2] = 2 * (k - _MARGIN) + dk
                        count += 1
    return count


@kernel
def _wrap(points: Indices, faces: Indices, scratch: Indices) -> int:
    """Grow the four seed faces until no point is outside. Returns -1 if there is no room.

    A face keeps a chain of the points outside it, the farthest first. Its state is 1 once it
    has been replaced.
    """
    following, visible, starting_at = scratch[0], scratch[1], scratch[2]
    for point in range(len(points)):
        following[point] = point - 1
    loose, fresh, count, face = len(points) - 1, 0, 4, 0
    while True:
        for new in range(fresh, count):
            a, b, c = faces[new, 0], faces[new, 1], faces[new, 2]
            x, y, z = points[a, 0], points[a, 1], points[a, 2]
            ux, uy, uz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
            vx, vy, vz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
            nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
            faces[new, _NORMAL], faces[new, _NORMAL + 1], faces[new, _NORMAL + 2] = nx, ny, nz
            faces[new, _OFFSET] = nx * x + ny * y + nz * z
            faces[new, _OUTSIDE], faces[new, _HEIGHT], faces[new, _STATE] = -1, 0, 0
        while loose >= 0:
            point, loose = loose, following[np.uint64(loose)]
            for new in range(fresh, count):
                height = _height(faces, new, points, point)
                if height > 0:
                    first = faces[new, _OUTSIDE]
                    if height > faces[new, _HEIGHT]:
                        following[point] = first
                        faces[new, _OUTSIDE], faces[new, _HEIGHT] = point, height
                    else:
                        following[point], following[first] = following[first], point
                    break

        while face < count and (faces[face, _STATE] or faces[face, _OUTSIDE] < 0):
            face += 1
        if face == count:
            return count
        apex, fresh = faces[face, _OUTSIDE], count
        faces[face, _STATE], visible[0] = 1, face
        seen, done = 1, 0
        while done < seen:
            old = visible[done]
            done += 1
            point = faces[old, _OUTSIDE]
            while point >= 0:
                after = following[point]
                following[point], loose = loose, point
                point = after
            for edge in range(3):
                other = faces[old, _ACROSS + edge]
                if faces[other, _STATE]:
                    continue
                if _height(faces, other, points, apex) > 0:
                    faces[other, _STATE], visible[seen] = 1, other
                    seen += 1
                    continue
                if count == len(faces):
                    return -1
                a, b = faces[old, edge], faces[old, (edge + 1) % 3]
                faces[count, 0], faces[count, 1], faces[count, 2] = a, b, apex
                faces[count, _ACROSS], starting_at[a] = other, count
                back = (faces[other, 1] == b) + 2 * (faces[other, 2] == b)
                faces[other, _ACROSS + back] = count
                count += 1
        for new in range(fresh, count):
            other = starting_at[faces[new, 1]]
            faces[new, _ACROSS + 1], faces[other, _ACROSS + 2] = other, new


@kernel
def _compact(
    points: Indices,
    faces: Indices,
    places: Indices,
    corners: Indices,
    across: Indices,
    planes: Indices,
) -> tuple[int, int]:
    """Write out the faces that stand, move their points to the front, and count both."""
    count = used = 0
    for face in range(len(faces)):
        faces[face, _HEIGHT] = count  # no longer needed, so it holds the face's new number
        if not faces[face, _STATE]:
            places[faces[face, 0]] = places[faces[face, 1]] = places[faces[face, 2]] = 1
            count += 1
    for point in range(len(points)):
        for axis in range(3):
            points[used, axis] = points[point, axis]
        places[point], used = used, used + places[point]
    for face in range(len(faces)):
        if not faces[face, _STATE]:
            new = faces[face, _HEIGHT]
            for n in range(3):
                corners[new, n] = places[faces[face, n]]
                across[new, n] = faces[faces[face, _ACROSS + n], _HEIGHT]
            for n in range(4):
                planes[new, n] = faces[face, _NORMAL + n]
    return count, used


@kernel
def _height(faces: Indices, face: int, points: Indices, point: int) -> int:
    f, p = np.uint64(face), np.uint64(point)
    along = faces[f, _NORMAL] * points[p, 0] + faces[f, _NORMAL + 1] * points[p, 1]
    return along + faces[f, _NORMAL + 2] * points[p, 2] - faces[f, _OFFSET]
