"""DICOM, MetaImage and most NRRD files count to the left and back; kitsview does the opposite."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

LPS = np.array([-1.0, -1.0, 1.0])
"""Multiply a position by it to go from LPS to RAS, or back."""


def affine_from(
    steps: ArrayLike, origin: ArrayLike, to_ras: ArrayLike = LPS
) -> NDArray[np.float64]:
    """An affine from one row of `steps` per array axis. A 2D image becomes a slice 1 mm thick."""
    rows, start = np.array(steps, float, ndmin=2), np.asarray(origin, float)
    if rows.shape not in ((2, 2), (2, 3), (3, 3)) or start.shape != rows.shape[1:]:
        raise ValueError("its axes and origin do not describe a 2D or 3D image")
    full = np.eye(4, 3)
    full[: len(rows), : rows.shape[1]], full[3, : len(start)] = rows, start
    if rows.shape == (2, 3):
        normal = np.cross(*rows)
        full[2] = normal / np.linalg.norm(normal)
    return np.vstack([(full * np.asarray(to_ras)).T + 0.0, (0, 0, 0, 1)])
