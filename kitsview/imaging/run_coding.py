"""Between voxels and runs. A mask streams through in blocks, so no full array has to exist."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel, trailing_zeros
from kitsview.imaging.region import Runs

_GROUP = 64
"""Words that are passed over at once if they are empty."""

Indices = NDArray[np.int64]
Changes = tuple[Indices, NDArray[Any]]
"""The flat positions at which the value changes, and the value from there on."""


def value_changes(blocks: Iterable[NDArray[Any]]) -> Iterator[Changes]:
    """Follow flat blocks of voxels, as if a zero came before the first."""
    offset, previous = 0, np.uint64(0)
    found = np.empty(0, np.int64)
    for block in chain.from_iterable(map(_whole_words_first, blocks)):
        raw = block.view(np.uint8)
        if raw.size % 8:
            raw = np.concatenate([raw, np.zeros(-raw.size % 8, np.uint8)])
        if found.size < block.size + 8:
            found = np.empty(block.size + 8, np.int64)
        words = raw.view(np.uint64)
        words.flags.writeable = False  # one compiled signature serves read-only input too
        count = _find_changes(words, block.itemsize * 8, previous, found)
        if count:
            positions = found[: count - (found[count - 1] == block.size)]  # not into the padding
            if len(positions):
                yield positions + offset, block.take(positions)
            previous = np.uint64(block[-1:].view(f"u{block.itemsize}")[0])
        offset += block.size


def _whole_words_first(block: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """So that only the last few voxels are copied to be padded."""
    whole = block.size - block.nbytes % 8 // block.itemsize
    return (block[:whole], block[whole:]) if 0 < whole < block.size else (block,)


@kernel
def _find_changes(words: NDArray[np.uint64], bits: int, previous: np.uint64, found: Indices) -> int:
    """Compare each voxel of `bits` bits with the one before, a word of them at a time."""
    per_word = 64 // bits
    voxel_shift = trailing_zeros(np.uint64(bits))
    one_voxel = ~np.uint64(0) >> np.uint64(64 - bits)
    one, last_voxel = np.uint64(1), np.uint64(64 - bits)

    def changes(word: np.uint64, before: np.uint64) -> np.uint64:
        return word ^ (word << np.uint64(bits - 1) << one | before)  # a shift of 64 is undefined

    count = np.uint64(0)
    for first in range(np.uint64(0), np.uint64(len(words)), np.uint64(_GROUP)):
        end, seen = min(first + np.uint64(_GROUP), np.uint64(len(words))), previous
        for n in range(first, end):
            seen |= words[n]
        if not seen:
            continue
        # A bit for each word that holds a change is found without a branch, in vectors.
        marks = np.uint64(changes(words[first], previous) != 0)
        for n in range(first + one, end):
            marks |= np.uint64(changes(words[n], words[n - one] >> last_voxel) != 0) << n - first
        while marks:
            at = first + np.uint64(trailing_zeros(marks))
            marks &= marks - one
            before = words[at - one] >> last_voxel if at > first else previous
            differing = changes(words[at], before)
            while differing:
                voxel = trailing_zeros(differing) >> voxel_shift
                found[count] = np.int64(at) * per_word + voxel
                count += one
                differing &= ~(one_voxel << np.uint64(voxel * bits))
        previous = words[end - one] >> last_voxel
    return int(np.int64(count))


def runs_by_label(
    starts: Indices, labels: Indices, present: Indices, shape: tuple[int, ...]
) -> list[Runs]:
    """The runs of each label in `present`, from the flat positions at which the label changes."""
    ends = np.zeros(len(present), np.int64)
    _cut_at_rows(starts, labels, present, shape, ends, np.empty((0, 4), np.int64))
    runs, begins = np.empty((ends.sum(), 4), np.int64), ends.cumsum() - ends
    ends = begins.copy()
    _cut_at_rows(starts, labels, present, shape, ends, runs)
    return [runs[begin:end] for begin, end in zip(begins, ends, strict=True)]


@kernel
def _cut_at_rows(
    starts: Indices,
    labels: Indices,
    present: Indices,
    shape: tuple[int, ...],
    ends: Indices,
    runs: Runs,
) -> None:
    """Advance each label's entry of `ends` past its runs, and write them if there is room."""
    row_start = j = k = slot = start = 0
    for n in range(len(starts)):
        if n + 1 < len(starts) and labels[n + 1] == labels[n]:
            continue  # two stored values can round to one label
        stop = starts[n + 1] if n + 1 < len(starts) else shape[0] * shape[1] * shape[2]
        if labels[n] and labels[n] != present[slot]:
            slot = 0
            while present[slot] != labels[n]:
                slot += 1
        while labels[n] and start < stop:
            if start - row_start >= 2 * shape[0]:
                row = start // shape[0]
                row_start, j, k = row * shape[0], row % shape[1], row // shape[1]
            elif start - row_start >= shape[0]:  # most often the next row, which needs no division
                row_start += shape[0]
                j, k = (j + 1, k) if j + 1 < shape[1] else (0, k + 1)
            cut = min(stop, row_start + shape[0])
            if len(runs):
                run = np.uint64(ends[slot])
                runs[run, 0], runs[run, 1] = start - row_start, cut - row_start
                runs[run, 2], runs[run, 3] = j, k
            ends[slot] += 1
            start = cut
        start = stop


@kernel
def paint_runs(runs: Runs, transposed: NDArray[Any], value: int) -> None:
    for n in range(len(runs)):
        for i in range(runs[n, 0], runs[n, 1]):
            transposed[runs[n, 3], runs[n, 2], np.uint64(i)] = value
