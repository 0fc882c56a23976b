"""An orthographic view of the patient, in which lengths are true at any depth."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

FROM_THE_FRONT = np.array([[-1.0, 0, 0], [0, 0, -1], [0, -1, 0]])


@dataclass(frozen=True, eq=False)
class Camera:
    centre: Floats = field(default_factory=lambda: np.zeros(3))
    """The point in the middle of the picture, in RAS mm. The view turns about it."""
    axes: Floats = field(default_factory=FROM_THE_FRONT.copy)
    """Its rows point rightward, downward and into the screen, in RAS."""
    pixels_per_mm: float = 1.0

    def project(self, points: ArrayLike) -> Floats:
        """Pixels rightward, downward and inward from the middle of the picture."""
        return (np.asarray(points) - self.centre) @ self.axes.T * self.pixels_per_mm

    def locate(self, pixels: ArrayLike) -> Floats:
        """The inverse of `project`."""
        return np.asarray(pixels) / self.pixels_per_mm @ self.axes + self.centre

    def turned(self, rightward: float, downward: float) -> "Camera":
        """Drag the near side by so many degrees: about the body's long axis, and over the top."""
        spin = np.radians(rightward) * (1 if self.axes[1, 2] <= 0 else -1)
        axes = _rotation(np.radians(downward), 1, 2) @ self.axes @ _rotation(spin, 0, 1)
        return replace(self, axes=axes)


def _rotation(angle: float, first: int, second: int) -> Floats:
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = np.cos(angle)
    matrix[second, first], matrix[first, second] = np.sin(angle), -np.sin(angle)
    return matrix
