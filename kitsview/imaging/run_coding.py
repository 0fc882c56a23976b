"""Between voxels and runs. A mask streams through in blocks, so no full array has to exist."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel, trailing_zeros
from kitsview.imaging.region import Runs

_SKIPPED_WORDS = 32

Changes = tuple[NDArray[np.int64], NDArray[Any]]
"""The flat positions at which the value changes, and the value from there on."""


def value_changes(blocks: Iterable[NDArray[Any]]) -> Iterator[Changes]:
    """Follow flat blocks of voxels, as if a zero came before the first."""
    offset, previous = 0, np.uint64(0)
    found = np.empty(0, np.int64)
    for block in blocks:
        raw = block.view(np.uint8)
        if raw.size % 8:
            raw = np.concatenate([raw, np.zeros(-raw.size % 8, np.uint8)])
        if found.size < block.size + 8:
            found = np.empty(block.size + 8, np.int64)
        words = raw.view(np.uint64)
        words.flags.writeable = False  # one compiled signature serves read-only input too
        count = _find_changes(words, block.itemsize * 8, previous, found)
        if count:
            positions = found[: np.searchsorted(found[:count], block.size)]
            yield positions + offset, block[positions]
            previous = np.uint64(block[-1:].view(f"u{block.itemsize}")[0])
        offset += block.size


@kernel
def _find_changes(
    words: NDArray[np.uint64], bits: int, previous: np.uint64, found: NDArray[np.int64]
) -> int:
    """Compare each voxel of `bits` bits with the one before, a word of them at a time."""
    per_word = 64 // bits
    voxel_shift = trailing_zeros(np.uint64(bits))
    one_voxel = ~np.uint64(0) >> np.uint64(64 - bits)
    count = 0
    for first in range(0, len(words), _SKIPPED_WORDS):
        if first + _SKIPPED_WORDS <= len(words):
            seen = previous
            for n in range(_SKIPPED_WORDS):
                seen |= words[np.uint64(first + n)]
            if not seen:
                continue
        for n in range(first, min(first + _SKIPPED_WORDS, len(words))):
            word = words[np.uint64(n)]
            # Two shifts, because one of 64 bits is undefined.
            differing = word ^ (word << np.uint64(bits - 1) << np.uint64(1) | previous)
            previous = word >> np.uint64(64 - bits)
            while differing:
                voxel = trailing_zeros(differing) >> voxel_shift
                found[count] = n * per_word + voxel
                count += 1
                differing &= ~(one_voxel << np.uint64(voxel * bits))
    return count


def runs_between(
    starts: NDArray[np.int64], stops: NDArray[np.int64], shape: tuple[int, ...]
) -> Runs:
    """Cut flat stretches of voxels at the ends of rows."""
    count = int(((stops - 1) // shape[0] - starts // shape[0] + 1).sum())
    runs = np.empty((count, 4), np.int64)
    _cut_at_rows(starts, stops, shape[0], shape[1], runs)
    return runs


@kernel
def _cut_at_rows(
    starts: NDArray[np.int64], stops: NDArray[np.int64], length: int, rows: int, runs: Runs
) -> None:
    count = 0
    for n in range(len(starts)):
        for row in range(starts[n] // length, (stops[n] - 1) // length + 1):
            runs[count, 0] = max(starts[n] - row * length, 0)
            runs[count, 1] = min(stops[n] - row * length, length)
            runs[count, 2] = row % rows
            runs[count, 3] = row // rows
            count += 1


@kernel
def paint_runs(runs: Runs, array: NDArray[Any], value: int) -> None:
    for n in range(len(runs)):
        for i in range(runs[n, 0], runs[n, 1]):
            array[np.uint64(i), runs[n, 2], runs[n, 3]] = value
