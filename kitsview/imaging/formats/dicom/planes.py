"""From the positions of parallel frames to a grid."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kitsview.core.errors import InputError
from kitsview.imaging.formats.dicom.instance import Frame
from kitsview.imaging.formats.lps import affine_from
from kitsview.imaging.grid import Grid

SAME_PLANE_MM = 0.005

_ROUNDED_POSITION_MM = 0.11
_UNNOTICED_MM = 0.02
_EXPORT_AGAIN = "Export the whole series again, at one slice spacing."


def directions_of(frame: Frame) -> NDArray[np.float64]:
    """Unit vectors in LPS: along a row, down a column, and at right angles to both."""
    stated = np.reshape(frame.orientation, (2, 3))
    left, lengths, right = np.linalg.svd(stated, full_matrices=False)
    if np.abs(lengths - 1).max() > 0.02 or min(frame.spacing) <= 0:
        raise InputError(
            "Its orientation or pixel size is impossible.",
            "Export it again with its geometry.",
            frame.instance.path,
        )
    plane = left @ right  # without the rounding of the stored digits
    return np.vstack([plane, np.cross(*plane)])


def heights_of(frames: Sequence[Frame]) -> NDArray[np.float64]:
    """How far each frame lies along the normal of the first."""
    return np.array([frame.position for frame in frames]) @ directions_of(frames[0])[2]


def grid_of(first: Frame, step: ArrayLike, slices: int) -> Grid:
    """The array axes are columns, rows and slices."""
    rows, columns = first.pixels.shape
    in_plane = directions_of(first)[:2] * np.array(first.spacing[::-1])[:, None]
    return Grid((columns, rows, slices), affine_from(np.vstack([in_plane, step]), first.position))


def step_between(first: Frame, last: Frame, steps: int) -> NDArray[np.float64]:
    """The move from slice to slice. It leaves the normal only where the gantry was tilted."""
    normal = directions_of(first)[2]
    whole = np.subtract(last.position, first.position)
    straight = normal * (whole @ normal)
    return (straight if np.abs(whole - straight).max() < 2 * _UNNOTICED_MM else whole) / steps


def place_series(frames: Sequence[Frame]) -> tuple[Grid, list[str]]:
    """The grid of frames sorted by height. They are refused unless they are evenly spaced."""
    first = frames[0]
    normal = directions_of(first)[2]
    if len(frames) == 1:
        depth = first.measure("SpacingBetweenSlices") or first.measure("SliceThickness") or 1.0
        note = f"The series has one slice, taken to be {depth:g} mm thick."
        return grid_of(first, normal * depth, 1), [note]
    step = step_between(first, frames[-1], len(frames) - 1)
    depth = float(step @ normal)
    even = first.position + np.arange(len(frames))[:, None] * step
    error = np.linalg.norm([frame.position for frame in frames] - even, axis=1).max()
    if depth < SAME_PLANE_MM or error > min(0.2 * depth, max(_ROUNDED_POSITION_MM, 0.02 * depth)):
        raise _unevenness(frames, normal)
    notes = []
    if error > 2 * _UNNOTICED_MM:
        notes.append(f"Slices lie up to {error:.2f} mm from even spacing, and were spaced evenly.")
    tilt = math.degrees(math.atan2(np.linalg.norm(np.cross(step, normal)), depth))
    if tilt > 1e-4:
        notes.append(
            f"The gantry was tilted by {tilt:.3g}°, so the grid is sheared: its planes are "
            f"{depth:.4g} mm apart. Measurements allow for that."
        )
    return grid_of(first, step, len(frames)), notes


def _unevenness(frames: Sequence[Frame], normal: NDArray[np.float64]) -> InputError:
    axis = int(np.abs(normal).argmax())
    places = np.array([frame.position[axis] for frame in frames])
    gaps = np.diff(heights_of(frames))
    if gaps.min() < SAME_PLANE_MM:
        n = int(gaps.argmin())
        names = " and ".join(dict.fromkeys(f.instance.path.name for f in frames[n : n + 2]))
        return InputError(
            f"Two different slices lie at {'xyz'[axis]} = {places[n]:g} mm ({names}).",
            "Put each scan or phase in a folder of its own.",
        )
    counts = gaps / gaps.min()
    missing = np.rint(counts) - 1
    if missing.any() and np.abs(counts - 1 - missing).max() < 0.1:
        n = int(np.flatnonzero(missing)[0])
        place = places[n] + (places[n + 1] - places[n]) / (missing[n] + 1)
        lack = (
            "A slice is missing"
            if missing.sum() == 1
            else f"{missing.sum():.0f} slices are missing"
        )
        return InputError(
            f"{lack}: there is a gap at {'xyz'[axis]} = {place:g} mm, in slices that are "
            f"{gaps.min():.4g} mm apart.",
            _EXPORT_AGAIN,
        )
    if np.ptp(gaps) < _UNNOTICED_MM:
        return InputError("Its slices are shifted sideways against one another.", _EXPORT_AGAIN)
    return InputError(
        f"Its slices are unevenly spaced, from {gaps.min():.4g} to {gaps.max():.4g} mm apart.",
        _EXPORT_AGAIN,
    )
