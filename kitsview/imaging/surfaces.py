"""A region's surface as points of a bitmap, and exact distances from one surface to another."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel, leading_zeros, trailing_zeros
from kitsview.core.properties import cached_property
from kitsview.imaging import point_tree
from kitsview.imaging.bitmap import Frame, Words, bit_positions
from kitsview.imaging.region import Region, enclosing_box

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

_WINDOW = 32
"""Voxels that one word shows to either side of a point, along its row."""
_NEAR_ROWS = 12
"""Rows to either side that are tried one by one. Beyond them, a tree is quicker."""
_SKIPPED_AFTER_A_MISS = 15
"""A far point's neighbours are far too, so they go straight to the tree."""


def frame_for(*regions: Region) -> Frame:
    """A frame with room for the near search to look past the regions without a bounds check."""
    margin = (_WINDOW // 2 + 1, _NEAR_ROWS + 2, _NEAR_ROWS + 3)
    return Frame.around(regions[0].grid, enclosing_box(*regions), margin)


@dataclass(frozen=True, eq=False)
class Surface:
    frame: Frame
    words: Words

    @classmethod
    def border_voxels(cls, frame: Frame, voxels: Words) -> "Surface":
        """The voxels that have a face neighbour outside."""
        words = np.zeros(len(voxels), np.uint64)
        _mark_border(voxels, frame.row_words, frame.slab_words, words)
        return cls(frame, words)

    @classmethod
    def mesh_blocks(cls, frame: Frame, voxels: Words) -> "Surface":
        """The 2×2×2 blocks that the mesh crosses, each marked at its last voxel."""
        words = np.zeros(len(voxels), np.uint64)
        _mark_mixed_blocks(voxels, frame.row_words, frame.slab_words, words)
        return cls(frame, words)

    @cached_property
    def bits(self) -> Indices:
        return bit_positions(self.words)

    def block_codes(self, voxels: Words) -> NDArray[np.uint8]:
        """For `mesh_blocks`: the code of each, as `cubes` defines it."""
        codes = np.empty(len(self.bits), np.uint8)
        _read_codes(voxels, self.bits, self.frame.row_words, self.frame.slab_words, codes)
        return codes

    def distances_to(self, other: "Surface", limit: float = np.inf) -> Floats:
        """From each point to the nearest of `other`, in mm. One past `limit` may be infinite."""
        frame = self.frame
        squared = np.full(len(self.bits), np.inf)
        reach = 0.0
        if not frame.grid.is_sheared:
            rows, row_squares, along, reach = _near_tables(frame.grid.spacing)
            offsets = rows @ (frame.row_words, frame.slab_words)
            bound = min(reach, limit * 1.001 + 1e-9) ** 2
            skip = _SKIPPED_AFTER_A_MISS if limit >= reach else 0
            _search_rows(self.bits, other.words, offsets, row_squares, along, bound, skip, squared)
        if limit >= reach and len(far := np.flatnonzero(squared == np.inf)):
            queries, points = frame.to_world(self.bits[far]), frame.to_world(other.bits)
            squared[far] = point_tree.nearest_squared(queries, points)
        return np.sqrt(squared, out=squared)


@lru_cache(maxsize=64)
def _near_tables(spacing: tuple[float, ...]) -> tuple[Indices, Floats, Floats, float]:
    """Nearby rows, nearest first; their squared distances; those along a row; and the reach."""
    reach = min(_WINDOW * spacing[0], _NEAR_ROWS * spacing[1], _NEAR_ROWS * spacing[2])
    rows = np.indices((2 * _NEAR_ROWS + 1,) * 2).reshape(2, -1).T - _NEAR_ROWS
    squares = ((rows * spacing[1:]) ** 2).sum(axis=1)
    order = np.argsort(squares, kind="stable")
    return rows[order], squares[order], (np.arange(66) * spacing[0]) ** 2, reach


@kernel
def _search_rows(
    bits: Indices,
    target: Words,
    offsets: Indices,
    row_squares: Floats,
    along: Floats,
    bound: float,
    skip: int,
    squared: Floats,
) -> None:
    """Try rows nearest first; counting zeros finds a row's nearest point at once."""
    resume = 0
    for n in range(len(bits)):
        if n < resume:
            continue
        word, shift = (bits[n] - _WINDOW) >> 6, np.uint64((bits[n] - _WINDOW) & 63)
        best, row = bound, np.uint64(0)
        while row_squares[row] < best:
            at = np.uint64(word + offsets[row])
            upper = target[at + np.uint64(1)] << np.uint64(1) << (np.uint64(63) - shift)
            window = target[at] >> shift | upper
            ahead = trailing_zeros(window >> np.uint64(_WINDOW))
            behind = leading_zeros(window << np.uint64(_WINDOW)) + 1
            best = min(best, row_squares[row] + along[np.uint64(min(ahead, behind))])
            row += np.uint64(1)
        if best < bound:
            squared[n] = best
        else:
            resume = n + 1 + skip


@kernel
def _mark_border(voxels: Words, row: int, slab: int, border: Words) -> None:
    one, top = np.uint64(1), np.uint64(63)

    def at(n: int) -> np.uint64:
        return voxels[np.uint64(n)]  # an unsigned index lets the loop be vectorised

    for n in range(slab, len(voxels) - slab):
        along = (at(n) << one | at(n - 1) >> top) & (at(n) >> one | at(n + 1) << top)
        across = at(n - row) & at(n + row) & at(n - slab) & at(n + slab)
        border[np.uint64(n)] = at(n) & ~(along & across)


@kernel
def _mark_mixed_blocks(voxels: Words, row: int, slab: int, mixed: Words) -> None:
    one, top = np.uint64(1), np.uint64(63)
    some_carry = all_carry = np.uint64(0)
    for n in range(slab + row, len(voxels)):
        a, b, c, d = voxels[n], voxels[n - row], voxels[n - slab], voxels[n - slab - row]
        some, every = a | b | c | d, a & b & c & d
        if some | some_carry:
            mixed[n] = (some | some << one | some_carry) & ~(every & (every << one | all_carry))
        some_carry, all_carry = some >> top, every >> top


@kernel
def _read_codes(
    voxels: Words, bits: Indices, row: int, slab: int, codes: NDArray[np.uint8]
) -> None:
    for n in range(len(bits)):
        first = bits[n] - 1 - 64 * (row + slab)
        code = np.uint64(0)
        for corner in range(8):
            bit = first + (corner >> 2) + 64 * ((corner & 1) * row + (corner >> 1 & 1) * slab)
            inside = voxels[np.uint64(bit >> 6)] >> np.uint64(bit & 63) & np.uint64(1)
            code |= inside << np.uint64(corner)
        codes[n] = code
