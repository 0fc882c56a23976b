"""One slice of a region as an image of its own, where every step stays in the plane."""

from dataclasses import dataclass

import numpy as np

from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.imaging.agreement import Agreement
from kitsview.imaging.bitmap import Frame, Words, difference, union
from kitsview.imaging.parts import Parts
from kitsview.imaging.perturbing.catalogue import PLANES, Plane
from kitsview.imaging.perturbing.crossings import Indices
from kitsview.imaging.region import Region
from kitsview.imaging.surfaces import Surface


@dataclass(frozen=True)
class Slice:
    axis: int
    index: int

    @classmethod
    def through(cls, region: Region, plane: Plane, index: int | None = None) -> "Slice":
        """By default the one where the region is largest."""
        normal = PLANES.index(plane)
        axis = region.grid.anatomical_axes[normal]
        counts, first = Parts.whole(region).slice_counts(axis)[0], int(region.box[0][axis])
        if index is None:
            tied = np.flatnonzero(counts == counts.max())
            tied = tied if region.grid.steps[normal, axis] > 0 else tied[::-1]
            return cls(axis, first + int(tied[len(tied) // 2]))
        if not (0 <= index - first < len(counts) and counts[index - first]):
            raise InputError(
                f"The label is not on {plane} slice {index + 1}.",
                f"It lies between slices {first + 1} and {first + len(counts)}.",
            )
        return cls(axis, index)

    def cut(self, region: Region) -> Region:
        high = np.array(region.grid.shape)
        high[self.axis] = self.index + 1
        section = region.section(self.axis, self.index)
        return section.moved(-self._low, region.grid.box(self._low, high))

    def put_back(self, region: Region, changed: Region) -> Region:
        """The region with this slice replaced by a changed `cut`."""
        rest = difference(region, region.section(self.axis, self.index))
        return union(rest, changed.moved(self._low, region.grid))

    def area_mm2(self, region: Region) -> float:
        across = np.delete(region.grid.steps, self.axis, axis=1).T
        return self.cut(region).voxels * float(np.linalg.norm(np.cross(*across)))

    def agreement(self, reference: Region, test: Region, tolerance_mm: float = 1.0) -> Agreement:
        """Of two whole regions on this slice: areas, and distances between outlines."""
        return _FlatAgreement(self.cut(reference), self.cut(test), tolerance_mm, self.axis)

    @property
    def _low(self) -> Indices:
        return self.index * np.eye(3, dtype=np.int64)[self.axis]


@dataclass(frozen=True, eq=False)
class _FlatAgreement(Agreement):
    """Each slice is stacked three deep, and only the middle counts, so it has no top or bottom."""

    axis: int = 0

    @cached_property
    def _borders(self) -> list[Surface]:
        return [
            Surface(self._frame, Surface.border_voxels(self._frame, stack).words & voxels)
            for stack, voxels in zip(self._solids, self._voxels, strict=True)
        ]

    def _meshes(self) -> list[tuple[Surface, Words]]:
        frame = self._frame
        middle = np.zeros(frame.size, bool, order="F")
        np.moveaxis(middle, self.axis, 0)[-frame.low[self.axis]] = True
        plane = np.packbits(middle.ravel("F"), bitorder="little").view(np.uint64)
        return [
            (Surface(frame, Surface.mesh_blocks(frame, stack).words & plane), stack)
            for stack in self._solids
        ]

    @cached_property
    def _solids(self) -> list[Words]:
        frame, step = self._frame, np.eye(3, dtype=np.int64)[self.axis]
        frames = [Frame(frame.grid, frame.low + way * step, frame.size) for way in (-1, 0, 1)]
        return [
            np.bitwise_or.reduce([each.draw(region) for each in frames])
            for region in (self.reference, self.test)
        ]
