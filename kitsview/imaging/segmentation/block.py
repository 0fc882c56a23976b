"""A box of a scan on cells that are few enough to work on at once, and the way back to voxels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from kitsview.core.properties import cached_property
from kitsview.imaging.editing.edges import from_array, voxels_of
from kitsview.imaging.planes import Planes, lengths_of, upright
from kitsview.imaging.region import Box, Region
from kitsview.imaging.volume import Volume

Field = NDArray[np.float32]
Flags = NDArray[np.bool_]

_UNKNOWN_HU = -1024


def known_values(values: NDArray[Any]) -> Field:
    """A copy in which whatever is not a number is air."""
    known = values.astype(np.float32, order="C")
    known[~np.isfinite(known)] = _UNKNOWN_HU
    return known


@dataclass(frozen=True, eq=False)
class Block:
    """Its arrays are upright, so a result does not depend on the order of a file's axes."""

    image: Volume
    box: Box
    counts: NDArray[np.int64]
    """Of cells, along each of the image's axes."""

    @classmethod
    def of(cls, image: Volume, box: Box, most_cells: int) -> "Block":
        """Where there are too many voxels, the finest axes are averaged first."""
        voxels, spacing = box[1] - box[0], np.array(image.spacing)
        counts, side = voxels, spacing.min()
        while counts.prod() > most_cells:
            side *= 1.02
            counts = np.ceil(voxels * np.minimum(spacing / side, 1)).astype(np.int64)
        return cls(image, box, counts)

    @cached_property
    def _planes(self) -> Planes:
        grid, (low, high) = self.image.grid, self.box
        shape = tuple(self.counts[list(grid.anatomical_axes[::-1])].tolist())
        spacing = lengths_of(grid, (high - low) / self.counts)
        return Planes(grid, shape, tuple(spacing.tolist()), (low + high - 1) / 2)

    @property
    def spacing(self) -> NDArray[np.float64]:
        return np.array(self._planes.spacing)

    @cached_property
    def values(self) -> Field:
        return self._planes.sample(self.image.array, _UNKNOWN_HU)

    def smoothed(self, sigma_mm: float) -> Field:
        return ndimage.gaussian_filter(self.values, sigma_mm / self.spacing, mode="nearest")

    def cells_of(self, region: Region) -> Flags:
        """Those that hold any of its voxels."""
        low, high = self.box
        voxels = voxels_of(region.moved(-low, region.grid.box(low, high)))
        cells = np.zeros(self.counts, bool)
        cells[tuple(((voxels + 0.5) * self.counts / (high - low)).astype(np.int64).T)] = True
        return self._upright(cells)

    def beyond(self, index: ArrayLike, radius_mm: float) -> Flags:
        """The cells that lie farther than this from a point of the image."""
        low, high = self.box
        sides, first = (high - low) / self.counts, low - 0.5 - np.asarray(index)
        offsets = np.ix_(
            *(first[n] + sides[n] * (np.arange(self.counts[n]) + 0.5) for n in range(3))
        )
        squares = sum(sum(map(np.multiply, way, offsets)) ** 2 for way in self.image.grid.steps)
        return self._upright(np.greater(squares, radius_mm**2))

    def on_voxels(self, field: NDArray[Any]) -> Field:
        """Interpolated over the box, in the image's own order of axes."""
        return self._planes.restore(field.astype(np.float32), self.box)

    def region_above(self, field: NDArray[Any], level: float) -> Region:
        return from_array(self.image.grid, self.on_voxels(field) > level, self.box[0])

    def _upright(self, cells: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(upright(cells, self.image.grid))
