"""Reads RTSTRUCT: a voxel belongs to a structure if its centre lies inside the contours."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress
from kitsview.core.errors import InputError
from kitsview.imaging.formats import colours
from kitsview.imaging.formats.dicom import elements
from kitsview.imaging.formats.dicom.encoding import Item
from kitsview.imaging.formats.dicom.instance import Instance
from kitsview.imaging.formats.dicom.lattice import runs_of_plane
from kitsview.imaging.formats.lps import LPS
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import MAX_LABELS, Mask
from kitsview.imaging.matching import on_grid
from kitsview.imaging.region import Region

Contour = NDArray[np.float64]

_OFF_SLICE = 0.25
_EDGES_AT_ONCE = 2048
_GIVE_ITS_SERIES = "Give the DICOM series that they were drawn on as the image."


class MisfitError(InputError):
    """The contours were drawn on other slices than those of this grid."""


def read_rtstruct(instance: Instance, grid: Grid, is_source: bool, progress: Progress) -> Mask:
    """`is_source` says that the grid is known to be that of the series that the file refers to."""
    labels, contours, notes = _structures(instance.dataset)
    axes = _slices_last([c for own in contours.values() for c in own], grid)
    sliced = Grid(tuple(grid.shape[axis] for axis in axes), grid.affine[:, [*axes, 3]])
    regions, cut = {}, False
    gaps: list[int] = []
    for n, (value, own) in enumerate(contours.items()):
        progress(n / len(contours))
        by_slice: dict[int, list[Contour]] = {}
        for contour in map(sliced.to_index, own):
            k = round(contour[:, 2].mean())
            if np.abs(contour[:, 2] - k).max() > _OFF_SLICE:
                raise MisfitError(
                    "Its contours do not lie on the image's slices.", _GIVE_ITS_SERIES
                )
            cut = cut or bool(((contour < -0.75) | (contour > np.array(sliced.shape) - 0.25)).any())
            if 0 <= k < sliced.shape[2]:
                by_slice.setdefault(k, []).append(contour[:, :2])
        gaps += (own_gaps := np.diff(sorted(by_slice)).tolist())
        if own_gaps and min(own_gaps) > 1:
            name = labels[value].name
            notes.append(f"{name} has no contours on adjacent slices. Those between stay empty.")
        runs = [runs_of_plane(fill(by_slice[k], sliced.shape[:2]), k) for k in sorted(by_slice)]
        if sum(map(len, runs)):
            regions[value] = Region(sliced, np.concatenate(runs))
        else:
            notes.append(f"{labels[value].name} encloses no voxel of the image.")
    if cut and not regions:
        raise MisfitError("Its contours lie wholly outside the image.", _GIVE_ITS_SERIES)
    if cut:
        notes.append("Some contours reach outside the image, and were cut at its edge.")
    if len(gaps) > 1 and min(gaps) > 1 and not is_source:
        raise MisfitError("Its contours skip slices of the image.", _GIVE_ITS_SERIES)
    return on_grid(Mask(sliced, regions, labels, instance.path, tuple(notes)), grid)


def fill(contours: Sequence[Contour], size: tuple[int, ...]) -> NDArray[np.bool_]:
    """Rows and columns whose centres lie inside an odd number of contours, so holes stay open."""
    columns, rows = size
    starts = np.concatenate(contours)
    ends = np.concatenate([np.roll(contour, -1, axis=0) for contour in contours])
    flips = np.zeros((rows, columns + 1), np.uint8)
    for n in range(0, len(starts), _EDGES_AT_ONCE):
        (x0, y0), (x1, y1) = starts[n : n + _EDGES_AT_ONCE].T, ends[n : n + _EDGES_AT_ONCE].T
        low, high = np.ceil(np.sort([y0, y1], axis=0)).clip(0, rows).astype(np.int64)
        edge = np.repeat(np.arange(len(low)), high - low)
        row = np.arange(len(edge)) - (np.cumsum(high - low) - high)[edge]
        x = x0[edge] + (row - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
        np.bitwise_xor.at(flips, (row, np.ceil(x).clip(0, columns).astype(np.int64)), 1)
    return np.bitwise_xor.accumulate(flips, axis=1)[:, :-1].astype(bool)


def _slices_last(contours: list[Contour], grid: Grid) -> list[int]:
    """The array axes, ending with the one along which the contours are flat."""
    extents = [np.ptp(grid.to_index(contour), axis=0) for contour in contours]
    across = int(np.max(extents, axis=0).argmin()) if extents else 2
    return [axis for axis in range(3) if axis != across] + [across]


def _structures(dataset: Item) -> tuple[LabelSet, dict[int, list[Contour]], list[str]]:
    """Names and colours, the closed contours in RAS, and notes on what has none."""
    names = {
        int(elements.number(item, "ROINumber")): elements.text(dataset, item, "ROIName")
        for item in elements.items(dataset, "StructureSetROISequence")
    }
    structures = elements.items(dataset, "ROIContourSequence")
    if not structures:
        raise InputError("It holds no structures, or is truncated.", "Export it again.")
    if len(structures) > MAX_LABELS:
        raise InputError(f"It holds more than {MAX_LABELS:,} structures.", "Export fewer.")
    numbers = [int(elements.number(item, "ReferencedROINumber")) for item in structures]
    usable = len(set(numbers)) == len(numbers) and min(numbers) > 0 and max(numbers) < 2**16
    external = {
        number
        for item in elements.items(dataset, "RTROIObservationsSequence")
        if elements.code(item, "RTROIInterpretedType") == "EXTERNAL"
        for number in elements.numbers(item, "ReferencedROINumber")
    }
    labels, contours, notes = {}, {}, []
    for rank, (number, item) in enumerate(zip(numbers, structures, strict=True), 1):
        value = number if usable else rank
        name = names.get(number) or f"label {value}"
        if closed := _closed_contours(item):
            colour = colours.to_hex(np.divide(elements.numbers(item, "ROIDisplayColor"), 255))
            labels[value], contours[value] = Label(name, colour, number in external), closed
        else:
            notes.append(f"{name} has no closed contour, and was left out.")
    return LabelSet(dict(sorted(labels.items()))), dict(sorted(contours.items())), notes


def _closed_contours(structure: Item) -> list[Contour]:
    contours: dict[object, Contour] = {}
    for n, item in enumerate(elements.items(structure, "ContourSequence")):
        kind = elements.code(item, "ContourGeometricType")
        points = np.reshape(elements.numbers(item, "ContourData"), (-1, 3)) * LPS
        if not (np.abs(points) < 1e6).all():
            raise ValueError("ContourData")
        if kind.startswith("CLOSED") and len(points) > 2:
            # An outline stored twice would otherwise cancel itself.
            contours[n if kind.endswith("XOR") else points.tobytes()] = points
    return list(contours.values())
