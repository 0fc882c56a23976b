"""Several annotations of one structure: who drew each voxel, and what they agree on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Box, Region, enclosing_box
from kitsview.imaging.volume import Volume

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
    def _box(self) -> Box:
        low, high = enclosing_box(*self.annotations)
        return low, np.maximum(high, low + 1)

    @cached_property
    def _patterns(self) -> NDArray[np.uint16]:
        """Bit n of a voxel is set if annotation n holds it."""
        low, high = self._box
        patterns = np.zeros(high - low, np.uint16, order="F")
        drawn = np.empty_like(patterns, np.uint8)
        for place, region in enumerate(self.annotations):
            drawn.fill(0)
            region.paint(drawn, 1, low)
            patterns |= drawn.astype(np.uint16) << place
        return patterns

    def at_least(self, count: int) -> Region:
        return self._region(np.bitwise_count(self._patterns) >= count)

    def majority(self) -> Region:
        """The voxels that more than half drew."""
        return self.at_least(len(self.annotations) // 2 + 1)

    def staple(self) -> Staple:
        """Voxels with one pattern of votes are alike, so the iteration runs on the patterns."""
        counts = np.bincount(self._patterns.ravel(order="K"))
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
        return Staple(self._region(accepted[self._patterns]), sensitivity, specificity)

    def _region(self, inside: NDArray[np.bool_]) -> Region:
        grid = self.annotations[0].grid
        cropped = Mask.from_volume(Volume(inside.view(np.uint8), grid.box(*self._box).affine))
        return cropped.region(1).moved(self._box[0], grid)
