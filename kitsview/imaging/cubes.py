"""What the marching-cubes mesh of a mask contributes in each 2×2×2 block of voxels.

A block's code has bit dj + 2·dk + 4·di set for each voxel inside the mask. The mesh passes
midway between voxel centres. The tables are derived here, and are the same under any flip or
permutation of the axes.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.grid import Grid

Edge = tuple[int, int]
"""A voxel inside the mask and its neighbour outside."""

AXIS_BITS = (4, 1, 2)
_CORNERS = np.array([[bool(corner & bit) for bit in AXIS_BITS] for corner in range(8)], float)
_INSIDE = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)


def mesh_areas(grid: Grid) -> NDArray[np.float64]:
    """Square millimetres of mesh, by code."""
    codes, vectors, _ = _mesh()
    return np.bincount(codes, np.linalg.norm(vectors @ _face_vectors(grid), axis=1), 256).astype(
        float
    )


def face_areas(grid: Grid) -> NDArray[np.float64]:
    """Square millimetres of exposed voxel face, by code. Four blocks share each face."""
    exposed = [(_INSIDE & ~_INSIDE[:, np.arange(8) ^ bit]).sum(axis=1) for bit in AXIS_BITS]
    return np.linalg.norm(_face_vectors(grid), axis=1) @ exposed / 4


def mesh_volume_excess(grid: Grid) -> NDArray[np.float64]:
    """Cubic millimetres that the mesh encloses beyond the voxels' own volume, by code."""
    return (_mesh()[2] - _INSIDE.mean(axis=1)) * grid.voxel_volume


def _face_vectors(grid: Grid) -> NDArray[np.float64]:
    """Row n is the area vector of a voxel's face across axis n."""
    return np.linalg.inv(grid.steps) * grid.voxel_volume


@cache
def _mesh() -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """In a unit block: each triangle's code and area vector, and by code the volume inside."""
    codes, vectors, volumes = [], [], np.zeros(256)
    for code in range(256):
        # A block and its complement share a mesh, which wraps the smaller set of voxels.
        flipped = code.bit_count() > 4
        inside = {corner for corner in range(8) if bool(code >> corner & 1) != flipped}
        volumes[code] = flipped
        for areas, volume in map(_patch, _connected(inside)):
            codes += [code] * len(areas)
            vectors.append(areas)
            volumes[code] += -volume if flipped else volume
    return np.array(codes), np.concatenate(vectors), volumes


def _connected(corners: set[int]) -> Iterator[frozenset[int]]:
    while corners:
        group = {corners.pop()}
        while near := {corner ^ bit for corner in group for bit in AXIS_BITS} & corners:
            group |= near
            corners -= near
        yield frozenset(group)


@cache
def _patch(group: frozenset[int]) -> tuple[NDArray[np.float64], float]:
    """The outward area vectors of the mesh around connected voxels, and the volume it cuts off."""
    points = _CORNERS[np.array(_outline(group))].mean(axis=1)
    options = points[np.array(triangulations(tuple(range(len(points)))))]
    areas = np.cross(options[:, :, 1] - options[:, :, 0], options[:, :, 2] - options[:, :, 0]) / 2
    # The classic table of Lorensen and Cline has the largest triangulation. Where several tie,
    # each gets an equal share, which favours no axis.
    sizes = np.linalg.norm(areas, axis=2).sum(axis=1)
    largest = sizes > sizes.max() - 1e-9
    outward = points.mean(axis=0) - _CORNERS[list(group)].mean(axis=0)
    vectors = (
        areas[largest].reshape(-1, 3) * np.sign(areas[0].sum(axis=0) @ outward) / largest.sum()
    )
    # Divergence theorem along the first axis, closed by the block's far face.
    far_face = (0, 1 / 8, 1 / 2, 7 / 8, 1)[sum(corner >= 4 for corner in group)]
    return vectors, float(options[largest][..., 0].mean(axis=2).ravel() @ vectors[:, 0]) + far_face


def _outline(group: frozenset[int]) -> list[Edge]:
    """The cut edges in order around the group: neighbours lie on one face of the block."""
    edges = [(c, c ^ bit) for c in sorted(group) for bit in AXIS_BITS if c ^ bit not in group]
    loop = [edges.pop()]
    while edges:
        loop.append(next(edge for edge in edges if share_a_face(edge, loop[-1])))
        edges.remove(loop[-1])
    return loop


def share_a_face(first: Edge, second: Edge) -> bool:
    """Whether all four corners agree along some axis."""
    corner = first[0]
    return (corner ^ first[1] | corner ^ second[0] | corner ^ second[1]) != sum(AXIS_BITS)


@cache
def triangulations(polygon: tuple[int, ...]) -> list[list[tuple[int, int, int]]]:
    if len(polygon) < 3:
        return [[]]
    return [
        [*before, (polygon[0], polygon[apex], polygon[-1]), *after]
        for apex in range(1, len(polygon) - 1)
        for before in triangulations(polygon[: apex + 1])
        for after in triangulations(polygon[apex:])
    ]
