"""An image in memory."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.properties import cached_property
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import LabelSet


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels in the order that they were stored, and the affine that places them."""

    array: NDArray[Any] = field(repr=False)
    affine: NDArray[np.float64]
    """From voxel index to RAS millimetres."""
    path: Path | None = None
    notes: tuple[str, ...] = ()
    labels: LabelSet = field(default_factory=LabelSet)
    """The names that a mask's file gives its labels."""
    layers: tuple[NDArray[Any], ...] = field(default=(), repr=False)
    """Where segments overlap: label arrays that together hold every segment whole."""

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.array.shape, self.affine)

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres along each array axis."""
        return self.grid.spacing

    def transposed(self, axes: tuple[int, ...]) -> "Volume":
        """The same image with its array axes in another order, without a copy."""
        layers = tuple(layer.transpose(axes) for layer in self.layers)
        affine = self.affine[:, [*axes, 3]]
        return Volume(
            self.array.transpose(axes), affine, self.path, self.notes, self.labels, layers
        )
