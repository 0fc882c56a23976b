"""How well two regions on one grid agree. Each metric is computed when first asked for."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.properties import cached_property
from kitsview.imaging import cubes
from kitsview.imaging.bitmap import Frame, Words, count_bits
from kitsview.imaging.grid import LENGTH_SLACK
from kitsview.imaging.region import Region
from kitsview.imaging.surfaces import Surface, frame_for

Floats = NDArray[np.float64]

_WORTH_A_THREAD = 1000
"""Runs of the reference from which the two directions are searched side by side."""
_SECOND_THREAD = ThreadPoolExecutor(1)


@dataclass(frozen=True, eq=False)
class Agreement:
    """Two empty regions agree fully. With one empty, overlaps are 0 and distances are NaN."""

    reference: Region
    test: Region
    tolerance_mm: float = 1.0

    @property
    def dice(self) -> float:
        total = self.reference.voxels + self.test.voxels
        return 2 * self._shared / total if total else 1.0

    @property
    def jaccard(self) -> float:
        either = self.reference.voxels + self.test.voxels - self._shared
        return self._shared / either if either else 1.0

    @property
    def volume_change_percent(self) -> float:
        if not self.reference.voxels:
            return np.nan if self.test.voxels else 0.0
        return 100 * (self.test.voxels / self.reference.voxels - 1)

    @property
    def hausdorff_mm(self) -> float:
        return max(float(distances.max()) for distances in self._directed)

    @property
    def hd95_mm(self) -> float:
        """The larger of the two directed 95th percentiles."""
        return max(_percentile_95(distances) for distances in self._directed)

    @property
    def hd95_pooled_mm(self) -> float:
        """The 95th percentile of both directions together."""
        return _percentile_95(np.concatenate(self._directed))

    @property
    def assd_mm(self) -> float:
        """The mean of both directions together."""
        there, back = self._directed
        return float(there.sum() + back.sum()) / (len(there) + len(back))

    @property
    def surface_dice(self) -> float:
        """The share of both meshes' area that lies within the tolerance of the other mesh."""
        if not self._both_present:
            return self.dice
        areas = cubes.mesh_areas(self.reference.grid)
        tolerance = self.tolerance_mm * LENGTH_SLACK
        meshes = self._meshes()
        close = total = 0.0
        for (own, voxels), (other, _) in zip(meshes, meshes[::-1], strict=True):
            codes = own.block_codes(voxels)
            within = own.distances_to(other, tolerance) <= tolerance
            close += float(areas @ np.bincount(codes[within], minlength=256))
            total += float(areas @ np.bincount(codes, minlength=256))
        return close / total

    @property
    def hausdorff_ends(self) -> Floats | None:
        """The border voxel where the Hausdorff distance occurs and its nearest, in RAS mm."""
        longest = self.hausdorff_mm
        if not longest > 0:
            return None
        candidates = []
        for own, other, distances in zip(
            self._borders, self._borders[::-1], self._directed, strict=True
        ):
            if len(bits := own.bits[distances >= longest / LENGTH_SLACK]):
                candidates.append((_most_central(self._frame.to_world(bits)), other))
        start, other = candidates[-1]
        points = self._frame.to_world(other.bits)
        return np.array([start, points[((points - start) ** 2).sum(axis=1).argmin()]])

    def signed_distances(self) -> tuple[Floats, Floats]:
        """The reference's border voxels in RAS mm, and how far each is from the test's border.

        A distance is positive where the test reaches past the reference. Neither may be empty.
        """
        bits = self._borders[0].bits
        covered = self._voxels[1][bits >> 6] >> (bits & 63).astype(np.uint64) & np.uint64(1)
        return self._frame.to_world(bits), np.where(covered, 1, -1) * self._directed[0]

    def _meshes(self) -> list[tuple[Surface, Words]]:
        return [(Surface.mesh_blocks(self._frame, voxels), voxels) for voxels in self._voxels]

    @property
    def _both_present(self) -> bool:
        return bool(self.reference.voxels and self.test.voxels)

    @cached_property
    def _frame(self) -> Frame:
        return frame_for(self.reference, self.test)

    @cached_property
    def _voxels(self) -> list[Words]:
        return [self._frame.draw(region) for region in (self.reference, self.test)]

    @cached_property
    def _shared(self) -> int:
        return count_bits(self._voxels[0] & self._voxels[1]) if self._both_present else 0

    @cached_property
    def _borders(self) -> list[Surface]:
        return [Surface.border_voxels(self._frame, voxels) for voxels in self._voxels]

    @cached_property
    def _directed(self) -> list[Floats]:
        """From the reference's border to the test's, and back."""
        if not self._both_present:
            return [np.array([np.nan if self.reference.voxels or self.test.voxels else 0.0])] * 2
        reference, test = self._borders
        if len(self.reference.runs) < _WORTH_A_THREAD:
            return [reference.distances_to(test), test.distances_to(reference)]
        back = _SECOND_THREAD.submit(test.distances_to, reference)
        there = reference.distances_to(test)
        return [there, test.distances_to(reference) if back.cancel() else back.result()]


def _percentile_95(values: Floats) -> float:
    """As numpy.percentile. On so many ties its partition takes longer than a whole sort."""
    position = 0.95 * (len(values) - 1)
    around = np.sort(values)[int(position) : int(position) + 2]
    return float(around[0] + position % 1 * (around[-1] - around[0]))


def _most_central(points: Floats) -> Floats:
    """One of tied points, chosen by position so that the order of the axes does not matter."""
    spread = ((points - points.mean(axis=0)) ** 2).sum(axis=1).round(4)
    tied = points[spread == spread.min()]
    return tied[np.lexsort(tied.round(3).T)[0]]
