"""The three planes in radiological orientation, as geometry without Qt."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.core.properties import cached_property
from kitsview.imaging.grid import Grid
from kitsview.imaging.region import Region

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Plane:
    name: str
    normal: int
    """0, 1 or 2 for the right, anterior or superior axis."""
    rightward: tuple[int, int, int]
    downward: tuple[int, int, int]
    """The screen's directions in RAS."""
    letters: str
    """At the left, right, top and bottom edges."""


AXIAL = Plane("Axial", 2, (-1, 0, 0), (0, -1, 0), "RLAP")
CORONAL = Plane("Coronal", 1, (-1, 0, 0), (0, 0, -1), "RLSI")
SAGITTAL = Plane("Sagittal", 0, (0, -1, 0), (0, 0, -1), "APSI")
PLANES = (AXIAL, CORONAL, SAGITTAL)


@dataclass(frozen=True, eq=False)
class Slicing:
    """A grid's stored slices that lie closest to a plane, laid flat and upright, in mm.

    No voxel is resampled, so an oblique or sheared volume keeps its true lengths and angles.
    """

    grid: Grid
    plane: Plane

    @cached_property
    def axis(self) -> int:
        """The array axis that slices are counted along."""
        return self.grid.anatomical_axes[self.plane.normal]

    @cached_property
    def in_plane(self) -> list[int]:
        """The array axes of a slice's columns and rows."""
        directions = (self.plane.rightward, self.plane.downward)
        return [self.grid.anatomical_axes[np.abs(way).argmax()] for way in directions]

    @cached_property
    def normal(self) -> Floats:
        normal = np.cross(*self.grid.steps.T[self.in_plane])
        return normal / np.linalg.norm(normal) * np.sign(normal[self.plane.normal])

    @cached_property
    def basis(self) -> Floats:
        """Its rows are the screen's rightward and downward unit vectors, in RAS."""
        rightward = self.plane.rightward - self.normal * (self.normal @ self.plane.rightward)
        rightward /= np.linalg.norm(rightward)
        downward = np.cross(self.normal, rightward)
        return np.array([rightward, downward * np.sign(downward @ self.plane.downward)])

    @cached_property
    def tilt_degrees(self) -> float:
        return float(np.degrees(np.arccos(min(self.normal[self.plane.normal], 1))))

    @property
    def forward(self) -> int:
        """The change of slice index that moves to the right, anterior or superior."""
        return 1 if self.grid.steps[self.plane.normal, self.axis] > 0 else -1

    @cached_property
    def pixel_steps(self) -> Floats:
        """Its columns are the flat moves of one column and of one row."""
        return self.basis @ self.grid.steps[:, self.in_plane]

    def flatten(self, index: ArrayLike) -> Floats:
        """Voxel indices as millimetres rightward and downward."""
        return self.grid.to_world(index) @ self.basis.T

    def index_at(self, flat: ArrayLike, slice_index: int) -> Floats:
        """The fractional voxel index of a flat point on a slice."""
        index = np.zeros(3)
        index[self.axis] = slice_index
        index[self.in_plane] = np.linalg.solve(
            self.pixel_steps, np.subtract(flat, self.flatten(index))
        )
        return index

    def framing(self, box: tuple[ArrayLike, ArrayLike], slice_index: int) -> tuple[Floats, Floats]:
        """The flat centre and size of a box's part of a slice."""
        low, high = (np.array(corner, float) for corner in box)
        low[self.axis], high[self.axis] = slice_index, slice_index + 1
        sides = np.abs(self.basis @ self.grid.steps) @ (high - low)
        return self.flatten((low + high - 1) / 2), sides

    def pixels(self, array: NDArray[Any], slice_index: int) -> NDArray[Any]:
        """A view of one slice, as rows and columns."""
        return array.transpose(self.axis, *self.in_plane[::-1])[slice_index]

    def interleaved(self, array: NDArray[Any], first: int, count: int) -> NDArray[Any]:
        """A copy, as rows × columns × slices, of slices whose axis runs fastest in memory."""
        part = array.transpose(*self.in_plane[::-1], self.axis)[:, :, first : first + count]
        as_one_item = f"V{part.shape[2] * part.itemsize}"
        return part.view(as_one_item).copy("K").view(array.dtype)

    def slab(self, array: NDArray[Any], slice_index: int, thickness_mm: float) -> NDArray[Any]:
        """The maximum over the slices whose centres lie within half the thickness."""
        reach = int(thickness_mm / 2 / abs(self.normal @ self.grid.steps[:, self.axis]) + 1e-6)
        if not reach:
            return self.pixels(array, slice_index)
        slices = array.transpose(self.axis, *self.in_plane[::-1])
        return np.fmax.reduce(slices[max(slice_index - reach, 0) : slice_index + reach + 1])

    def section(self, region: Region, slice_index: int) -> tuple[NDArray[np.uint8], Floats] | None:
        """A region's pixels on a slice, within their box, and the box's first column and row."""
        section = region.section(self.axis, slice_index)
        if not section.voxels:
            return None
        return self.pixels(section.cropped(), 0), section.box[0][self.in_plane].astype(float)


slicing_of = lru_cache(maxsize=12)(Slicing)
"""Views of one grid share its geometry, which is then worked out once."""
