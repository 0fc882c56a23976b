"""Several annotations of one structure: who drew each voxel, and what they agree on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.properties import cached_property
from kitsview.imaging.bitmap import difference
from kitsview.imaging.region import Region, enclosing_box

MOST_ANNOTATIONS = 16
_MOST_STEPS = 10_000
_SETTLED = 1e-10
_SURE = 1e-12


@dataclass(frozen=True)
class Staple:
    """Warfield's estimate of the true structure, and of how well each annotation follows it."""

    region: Region
    sensitivity: NDArray[np.float64]
    specificity: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Votes:
    """The annotations share a grid. Everything is counted within the box that holds them all."""

    annotations: Sequence[Region]

    @cached_property
    def _spans(self) -> tuple[int, int]:
        """Of the first two axes. A spare voxel keeps each row's runs apart from the next row's."""
        shape = self.annotations[0].grid.shape
        return shape[0] + 1, shape[1]

    @cached_property
    def _stretches(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each place, row after row, where the votes change, and their pattern from there on.

        Bit n of a pattern is set if annotation n holds its voxels.
        """
        length, rows = self._spans
        runs = np.concatenate([own.runs for own in self.annotations])
        ends = (runs[:, :2] + length * (runs[:, 2:3] + rows * runs[:, 3:])).ravel()
        counts = [2 * len(own.runs) for own in self.annotations]
        bits, order = np.repeat(1 << np.arange(len(counts)), counts), ends.argsort(kind="stable")
        ends, patterns = ends[order], np.bitwise_xor.accumulate(bits[order])
        is_last = np.diff(ends, append=-1) != 0
        return ends[is_last], patterns[is_last]

    def at_least(self, count: int) -> Region:
        return self._region(np.bitwise_count(self._stretches[1]) >= count)

    def majority(self) -> Region:
        """The voxels that more than half drew."""
        return self.at_least(len(self.annotations) // 2 + 1)

    def staple(self) -> Staple:
        """Voxels with one pattern of votes are alike, so the iteration runs on the patterns."""
        (ends, patterns), (low, high) = self._stretches, enclosing_box(*self.annotations)
        counts = np.bincount(patterns[:-1], np.diff(ends), minlength=1)
        counts[0] = np.maximum(high - low, 1).prod() - counts[1:].sum()
        seen = np.flatnonzero(counts)
        weights, votes = counts[seen], seen[:, None] >> np.arange(len(self.annotations)) & 1
        truth = votes.mean(axis=1)
        prior = np.average(truth, weights=weights)
        for _ in range(_MOST_STEPS):
            inside, outside = weights * truth + _SURE, weights * (1 - truth) + _SURE
            sensitivity = inside @ votes / inside.sum()
            specificity = outside @ (1 - votes) / outside.sum()
            present = prior * np.where(votes, sensitivity, 1 - sensitivity).prod(axis=1)
            absent = (1 - prior) * np.where(votes, 1 - specificity, specificity).prod(axis=1)
            before, truth = truth, present / np.maximum(present + absent, np.finfo(float).tiny)
            if np.abs(truth - before).max() < _SETTLED:
                break
        accepted = np.zeros(len(counts), bool)
        accepted[seen] = truth > 0.5
        region = self._region(accepted[patterns] != accepted[0])
        if accepted[0]:  # of readers who contradict each other, it may take what nobody drew
            j, k = np.mgrid[low[1] : high[1], low[2] : high[2]].T.reshape(-1, 2).T
            box = np.column_stack(np.broadcast_arrays(low[0], high[0], j, k))
            region = difference(Region(region.grid, box), region)
        return Staple(region, sensitivity, specificity)

    def _region(self, inside: NDArray[np.bool_]) -> Region:
        """Of these stretches, all of which someone drew."""
        length, rows = self._spans
        ends = self._stretches[0][np.diff(inside, prepend=False)].reshape(-1, 2)
        row, start = np.divmod(ends[:, 0], length)
        runs = np.column_stack([start, ends[:, 1] - row * length, row % rows, row // rows])
        return Region(self.annotations[0].grid, runs)
