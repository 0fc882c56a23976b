"""Set operations on runs whose cost follows the smaller operand, as a brush needs.

A region's edges are the flat positions at which it begins and ends, in order. Each row has one
spare position, so runs of two rows never meet. Nothing here is compiled.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Region

Edges = NDArray[np.int64]
Flags = NDArray[np.bool_]


def edges_of(region: Region) -> Edges:
    length, rows, _ = region.grid.shape
    runs = region.runs
    return (runs[:, :2] + ((runs[:, 3] * rows + runs[:, 2]) * (length + 1))[:, None]).ravel()


def from_edges(grid: Grid, edges: Edges) -> Region:
    length, rows, _ = grid.shape
    row = edges[::2] // (length + 1)
    runs = np.empty((len(row), 4), np.int64)
    runs[:, :2] = edges.reshape(-1, 2) - (row * (length + 1))[:, None]
    runs[:, 3], runs[:, 2] = np.divmod(row, rows)
    return Region(grid, runs)


def from_array(grid: Grid, inside: NDArray[Any], low: ArrayLike) -> Region:
    """The true voxels of an array whose first voxel has the index `low`."""
    padded = np.zeros(np.add(inside.T.shape, (0, 0, 2)), bool)
    padded[..., 1:-1] = inside.T
    changes = padded[..., 1:] != padded[..., :-1]
    k, j, i = np.unravel_index(np.flatnonzero(changes), changes.shape)
    runs = np.column_stack([i[::2], i[1::2], j[::2], k[::2]])
    return Region(grid, runs + np.asarray(low, np.int64)[[0, 0, 1, 2]])


def from_voxels(grid: Grid, voxels: NDArray[np.int64]) -> Region:
    """Of distinct rows (i, j, k), in any order."""
    starts = edges_of(Region(grid, voxels[:, [0, 0, 1, 2]]))[::2]
    return from_edges(grid, toggled(starts, starts + 1))


def voxels_of(region: Region) -> NDArray[np.int64]:
    lengths = region.runs[:, 1] - region.runs[:, 0]
    voxels = np.repeat(region.runs[:, 1:], lengths, axis=0)
    voxels[:, 0] += np.arange(len(voxels)) - np.repeat(lengths.cumsum(), lengths)
    return voxels


def to_array(region: Region, low: NDArray[np.int64], high: NDArray[np.int64]) -> Flags:
    """The region's voxels within a box."""
    array = np.zeros(high - low, np.uint8, order="F")
    region.moved(-low, region.grid.box(low, high)).paint(array, 1)
    return array.view(bool)


def toggled(edges: Edges, other: Edges) -> Edges:
    """The edges of the voxels that lie in just one of two regions."""
    return np.setxor1d(edges, other, assume_unique=True)


def differing(one: Region, other: Region) -> Edges:
    """As `toggled`, skipping the runs that both begin and end with."""
    a, b = one.runs, other.runs
    count = min(a.size, b.size)
    head = int(np.append(a.ravel()[:count] != b.ravel()[:count], True).argmax()) // 4
    a, b, count = a[head:], b[head:], count - 4 * head
    unlike = a.ravel()[a.size - count :] != b.ravel()[b.size - count :]
    tail = int(np.append(unlike[::-1], True).argmax()) // 4
    a, b = a[: len(a) - tail], b[: len(b) - tail]
    return toggled(edges_of(Region(one.grid, a)), edges_of(Region(one.grid, b)))


def joined(region: Region, added: Region) -> Region:
    """`region` itself if nothing is new, so that whatever was computed from it stays valid."""
    return _spliced(region, added, np.logical_or)


def without(region: Region, removed: Region) -> Region:
    """`region` itself if it loses nothing."""
    return _spliced(region, removed, np.greater)


def common(region: Region, other: Region) -> Region:
    near = edges_of(Region(region.grid, region.runs[_beside(region, other)]))
    return from_edges(region.grid, _combined(near, edges_of(other), np.logical_and))


def _beside(region: Region, other: Region) -> slice:
    """The runs that share a last index with some of `other`'s box."""
    if not len(other.runs):
        return slice(0, 0)
    return slice(*np.searchsorted(region.runs[:, 3], (other.runs[0, 3], other.runs[-1, 3] + 1)))


def _spliced(region: Region, other: Region, keep: Callable[[Flags, Flags], Flags]) -> Region:
    near, runs = _beside(region, other), region.runs
    before = edges_of(Region(region.grid, runs[near]))
    after = _combined(before, edges_of(other), keep)
    if np.array_equal(before, after):
        return region
    middle = from_edges(region.grid, after).runs
    return Region(region.grid, np.concatenate([runs[: near.start], middle, runs[near.stop :]]))


def _combined(one: Edges, other: Edges, keep: Callable[[Flags, Flags], Flags]) -> Edges:
    # The lowest bit tells whose edge it is. A stable sort merges two sorted halves in one pass.
    merged = np.sort(np.concatenate([one << 1, other << 1 | 1]), kind="stable")
    is_other, positions = (merged & 1).astype(bool), merged >> 1
    inside = keep(np.logical_xor.accumulate(~is_other), np.logical_xor.accumulate(is_other))
    is_last = np.ones(len(merged), bool)
    is_last[:-1] = positions[1:] != positions[:-1]
    inside, positions = inside[is_last], positions[is_last]
    inside[1:] ^= inside[:-1].copy()
    return positions[inside]
