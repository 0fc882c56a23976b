"""A region's surface as a closed triangle mesh, for showing and for export.

Measurements use `cubes`, whose table is symmetric but leaves slits where voxels meet at an edge.
The table here always parts such voxels, so that neighbouring blocks agree and the mesh is closed.
"""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.core.jit import count_ones, kernel
from kitsview.imaging.bitmap import Frame, Words
from kitsview.imaging.cubes import AXIS_BITS, Edge, share_a_face, triangulations
from kitsview.imaging.region import Region
from kitsview.imaging.surfaces import Surface

Points = NDArray[np.float32]
Triangles = NDArray[np.int32]
Indices = NDArray[np.int64]

MAX_SURFACE_BLOCKS = 5_000_000
_GENTLE_PASSES, _MOST_PASSES = 4, 80


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Points
    """In RAS millimetres."""
    triangles: Triangles
    """Anticlockwise as seen from outside."""
    normals: Points
    """At the vertices, evened out for shading."""


def mesh_of(region: Region, progress: Progress = no_progress) -> Mesh:
    """Marching cubes, smoothed without shrinking. No vertex moves by more than half a voxel."""
    grid = region.grid
    frame = Frame.around(grid, region.box, 1)
    rough, triangles = _march(frame, frame.draw(region))
    terrace_width = max(grid.spacing) / min(grid.spacing)  # in vertices, between thick slices
    points = rough
    for passes in (_GENTLE_PASSES, round(min(max(2 * terrace_width**2, 10), _MOST_PASSES))):
        progress(0.5)
        points = np.clip(_smoothed(points, triangles, passes), rough - 0.5, rough + 0.5)
    parts = np.array_split(points, 8)  # the sums are in float64
    vertices = np.concatenate([grid.to_world(own + frame.low).astype(np.float32) for own in parts])
    if np.linalg.det(grid.steps) < 0:
        triangles = np.ascontiguousarray(triangles[:, ::-1])
    normals = _blurred(_area_vectors(vertices, triangles), triangles, 2 * _GENTLE_PASSES)
    return Mesh(vertices, triangles, normals / (_lengths(normals) + np.float32(1e-20)))


def _march(frame: Frame, voxels: Words) -> tuple[Points, Triangles]:
    """A block owns the vertices on the three edges that end at its last voxel."""
    blocks = Surface.mesh_blocks(frame, voxels)
    marked = np.bitwise_count(blocks.words)
    if marked.sum() > MAX_SURFACE_BLOCKS:
        raise InputError(
            f"A label's surface crosses more than {MAX_SURFACE_BLOCKS:,} voxels.",
            "Remove its islands, or smooth it.",
        )
    codes = blocks.block_codes(voxels)
    is_cut = np.column_stack([(codes >> 7 ^ codes >> (7 ^ bit)) & 1 for bit in AXIS_BITS]) > 0
    points = _cut_points(blocks, is_cut)

    strides = np.array([1, 64 * frame.row_words, 64 * frame.slab_words])
    to_owner = np.array([[not corner & bit for bit in AXIS_BITS] for corner in range(8)]) @ strides
    table, counts = _table()
    triangles = np.empty((counts[codes].sum(), 3), np.int32)
    _connect(
        blocks.bits,
        codes,
        blocks.words,
        marked.cumsum(dtype=np.int32) - marked,
        is_cut.cumsum(dtype=np.int32) - 1,
        to_owner,
        table,
        counts,
        triangles,
    )
    return points, triangles


def _cut_points(blocks: Surface, is_cut: NDArray[np.bool_]) -> Points:
    owner, axis = np.nonzero(is_cut)
    last_voxels = np.unravel_index(blocks.bits[owner], blocks.frame.size, order="F")
    points = np.stack(last_voxels, axis=1, dtype=np.float32)
    points[np.arange(len(axis)), axis] -= 0.5
    return points


def _smoothed(points: Points, triangles: Triangles, passes: int) -> Points:
    """Blur, and add back the blurred loss. What would collapse, as a speck does, stays put."""
    blurred = _blurred(points, triangles, passes)
    before, after = (_lengths(_area_vectors(shape, triangles)) for shape in (points, blurred))
    areas = _blurred(np.hstack([before, after, after]), triangles, _GENTLE_PASSES)
    kept = areas[:, 1:2] / (areas[:, :1] + np.float32(1e-20))
    share = np.clip((kept - 0.55) / 0.2, 0, 1).astype(np.float32)
    del before, after, areas, kept  # a kidney's come to several megabytes
    blurred += _blurred(points - blurred, triangles, passes)
    return points + share * (blurred - points)


def _lengths(vectors: Points) -> Points:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def _blurred(values: Points, triangles: Triangles, passes: int) -> Points:
    values = values.copy()
    _blur(values, triangles, passes, np.zeros((len(values), 4), np.float32))
    return values


def _area_vectors(points: Points, triangles: Triangles) -> Points:
    vectors = np.zeros_like(points)
    _sum_area_vectors(points, triangles, vectors)
    return vectors


@cache
def _table() -> tuple[Indices, Indices]:
    """By code: each triangle's three edges as (upper corner, axis), and how many triangles."""
    table, counts = np.zeros((256, 5, 3, 2), np.int64), np.zeros(256, np.int64)
    for code in range(256):
        for loop in _loops(code):
            for triangle in _fill(loop):
                edges = [(max(edge), AXIS_BITS.index(edge[0] ^ edge[1])) for edge in triangle]
                table[code, counts[code]] = edges
                counts[code] += 1
    return table, counts


def _loops(code: int) -> list[list[Edge]]:
    """On each face, a line runs from where a walk around it enters the mask to where it leaves."""
    following: dict[Edge, Edge] = {}
    for axis, far in itertools.product(range(3), (0, 1)):
        across, first, second = (AXIS_BITS[(axis + n) % 3] for n in range(3))
        ring = [corner + far * across for corner in (0, first, first + second, second)]
        ring = ring if far else ring[::-1]
        for start in range(4):
            walk = ring[start:] + ring[: start + 1]
            inside = [code >> corner & 1 for corner in walk]
            if inside[1] and not inside[0]:
                out = inside.index(0, 1)
                following[walk[1], walk[0]] = walk[out - 1], walk[out]
    loops = []
    while following:
        loop = [next(iter(following))]
        while (edge := following.pop(loop[-1])) != loop[0]:
            loop.append(edge)
        loops.append(loop)
    return loops


def _fill(loop: list[Edge]) -> list[list[Edge]]:
    """With no diagonal in a face, which the block beyond might draw too."""
    return next(
        [[loop[n] for n in triangle] for triangle in option]
        for option in triangulations(tuple(range(len(loop))))
        if not any(
            1 < b - a < len(loop) - 1 and share_a_face(loop[a], loop[b])
            for triangle in option
            for a, b in itertools.combinations(triangle, 2)
        )
    )


@kernel
def _connect(
    bits: Indices,
    codes: NDArray[np.uint8],
    words: Words,
    blocks_before: NDArray[np.int32],
    vertex_of: NDArray[np.int32],
    to_owner: Indices,
    table: Indices,
    counts: Indices,
    triangles: Triangles,
) -> None:
    count = 0
    for n in range(len(bits)):
        for triangle in range(counts[codes[n]]):
            for corner in range(3):
                bit = bits[n] - to_owner[table[codes[n], triangle, corner, 0]]
                earlier = words[bit >> 6] & ((np.uint64(1) << np.uint64(bit & 63)) - np.uint64(1))
                block = blocks_before[bit >> 6] + count_ones(earlier)
                triangles[count, corner] = vertex_of[
                    3 * block + table[codes[n], triangle, corner, 1]
                ]
            count += 1


@kernel
def _blur(values: Points, triangles: Triangles, passes: int, sums: Points) -> None:
    """Each pass gives a vertex the mean of the centres of its triangles."""
    for _ in range(passes):
        for n in range(len(triangles)):
            a, b, c = (
                np.uint32(triangles[n, 0]),
                np.uint32(triangles[n, 1]),
                np.uint32(triangles[n, 2]),
            )
            x = values[a, 0] + values[b, 0] + values[c, 0]
            y = values[a, 1] + values[b, 1] + values[c, 1]
            z = values[a, 2] + values[b, 2] + values[c, 2]
            for vertex in (a, b, c):
                sums[vertex, 0] += x
                sums[vertex, 1] += y
                sums[vertex, 2] += z
                sums[vertex, 3] += np.float32(3)
        for n in range(len(values)):
            for axis in range(3):
                values[n, axis] = sums[n, axis] / sums[n, 3]
                sums[n, axis] = 0
            sums[n, 3] = 0


@kernel
def _sum_area_vectors(points: Points, triangles: Triangles, vectors: Points) -> None:
    for n in range(len(triangles)):
        a, b, c = triangles[n, 0], triangles[n, 1], triangles[n, 2]
        for axis, u, v in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            area = (points[b, u] - points[a, u]) * (points[c, v] - points[a, v])
            area -= (points[b, v] - points[a, v]) * (points[c, u] - points[a, u])
            for vertex in (a, b, c):
                vectors[vertex, axis] += area
