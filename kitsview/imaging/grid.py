"""Where voxels lie in the patient. Anatomy comes from the affine, never from axis order."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property

MAX_VOXELS = 2**32
MAX_SIDE = 2**16

LENGTH_SLACK = 1 + 1e-6
"""Files store spacing as float32, so two 0.8 mm voxels must still lie "within 1.6 mm"."""

_SAME_GRID_VOXELS = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    affine: NDArray[np.float64]
    """From voxel index to RAS millimetres."""

    def __post_init__(self) -> None:
        check_shape(self.shape)
        if not np.isfinite(self.affine).all() or self.voxel_volume < 1e-15:
            raise InputError(
                "Its voxel size or orientation is zero or not a number.",
                "Export the image again with its geometry.",
            )

    @cached_property
    def steps(self) -> NDArray[np.float64]:
        """Column n is the move, in RAS mm, of one step along array axis n."""
        return self.affine[:3, :3]

    @cached_property
    def spacing(self) -> tuple[float, ...]:
        return tuple(np.sqrt((self.steps * self.steps).sum(axis=0)).tolist())

    @cached_property
    def voxel_volume(self) -> float:
        # Written out, because numpy.linalg.det is inexact even on a diagonal matrix.
        (a, b, c), (d, e, f), (g, h, i) = self.steps.tolist()
        return abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))

    @cached_property
    def inverse_steps(self) -> NDArray[np.floating]:
        """Row n is the move along array axis n of one millimetre right, anterior and superior."""
        return np.linalg.inv(self.steps)

    @cached_property
    def is_sheared(self) -> bool:
        (_, ij, ik), (_, _, jk), _ = (self.steps.T @ self.steps).tolist()
        i, j, k = self.spacing
        return bool(max(abs(ij) / (i * j), abs(ik) / (i * k), abs(jk) / (j * k)) > 1e-6)

    @cached_property
    def anatomical_axes(self) -> tuple[int, ...]:
        """The array axes that run closest to right, anterior and superior."""
        r, a, s = np.abs(self.steps / self.spacing).tolist()
        return max(itertools.permutations(range(3)), key=lambda n: r[n[0]] + a[n[1]] + s[n[2]])

    @cached_property
    def _inverse(self) -> NDArray[np.floating]:
        return np.linalg.inv(self.affine)

    def to_world(self, index: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(index) @ self.steps.T + self.affine[:3, 3]

    def to_index(self, position: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(position) @ self._inverse[:3, :3].T + self._inverse[:3, 3]

    def same_as(self, other: "Grid") -> bool:
        """Whether the voxels coincide, allowing for the rounding of stored numbers."""
        if self.shape != other.shape:
            return False
        if self.affine.tolist() == other.affine.tolist():
            return True
        corners = box_corners((0, 0, 0), self.shape)
        drift = other.to_index(self.to_world(corners)) - corners
        return bool(np.abs(drift).max() < _SAME_GRID_VOXELS)

    def box(self, low: ArrayLike, high: ArrayLike) -> "Grid":
        """The same lattice from `low` up to `high`, which may reach past the edges."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(low)
        return Grid(tuple(np.subtract(high, low).tolist()), affine)

    def __str__(self) -> str:
        voxel = " × ".join(f"{size:.3g}" for size in self.spacing)
        return f"{' × '.join(map(str, self.shape))} voxels of {voxel} mm"


def box_corners(low: ArrayLike, high: ArrayLike) -> NDArray[np.float64]:
    """The eight outer corners, as indices, of the voxels from `low` up to `high`."""
    return np.array(list(itertools.product(*np.array([low, high]).T))) - 0.5


def check_shape(shape: tuple[int, ...]) -> None:
    """Refuse a size before anything is allocated for it."""
    size = " × ".join(map(str, shape))
    if len(shape) != 3 or min(shape) < 1:
        raise InputError(f"Its size, {size}, is not that of a 3D image.", "Give one 3D volume.")
    if max(shape) > MAX_SIDE or shape[0] * shape[1] * shape[2] > MAX_VOXELS:
        raise InputError(
            f"It claims {size} voxels, past the limit of {MAX_VOXELS:,} ({MAX_SIDE:,} a side).",
            "The header may be damaged: export the image again, or crop it.",
        )
