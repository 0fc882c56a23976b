"""Label colours as files store them: fractions of red, green and blue, or DICOM's CIELab."""

import colorsys
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.imaging.labels import Label

# From linear sRGB to XYZ, each as a fraction of the D65 white, as other SEG writers have it.
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_TO_XYZ /= _TO_XYZ.sum(axis=1, keepdims=True)
_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]])
_LAB_OFFSET = np.array([-16, 128, 128])
_LAB_STEPS = 0xFFFF / np.array([100, 255, 255])
_KNEE = 6 / 29
_GOLDEN_TURN = 0.618034


def to_hex(fractions: ArrayLike) -> str | None:
    parts = np.asarray(fractions, float)
    if parts.shape != (3,) or not np.isfinite(parts).all():
        return None
    return "#" + np.rint(parts.clip(0, 1) * 255).astype(np.uint8).tobytes().hex()


def of_label(label: Label, value: int) -> NDArray[np.float64]:
    """Its own colour, or else one that sets it apart from its neighbours."""
    if label.color:
        return np.array(list(bytes.fromhex(label.color[1:]))) / 255
    return np.array(colorsys.hsv_to_rgb(value * _GOLDEN_TURN % 1, 0.6, 0.9))


def to_cielab(fractions: NDArray[np.float64]) -> list[int]:
    linear = np.where(fractions > 0.04045, ((fractions + 0.055) / 1.055) ** 2.4, fractions / 12.92)
    xyz = _TO_XYZ @ linear
    roots = np.where(xyz > _KNEE**3, np.cbrt(xyz), xyz / (3 * _KNEE**2) + 4 / 29)
    return (
        np.rint((_TO_LAB @ roots + _LAB_OFFSET) * _LAB_STEPS).clip(0, 0xFFFF).astype(int).tolist()
    )


def from_cielab(stored: Sequence[int]) -> str | None:
    if len(stored) != 3:
        return None
    roots = np.linalg.solve(_TO_LAB, np.array(stored) / _LAB_STEPS - _LAB_OFFSET)
    xyz = np.where(roots > _KNEE, roots**3, 3 * _KNEE**2 * (roots - 4 / 29))
    linear = np.linalg.solve(_TO_XYZ, xyz).clip(0, 1)
    return to_hex(np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear))
