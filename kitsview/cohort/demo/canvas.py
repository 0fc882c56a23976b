"""Paints shapes, given as signed distances in millimetres, onto a stack of axial slices.

Shapes live in the body's frame: x to the patient's left, y to the back, z to the head.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Field = NDArray[Any]
Point = Sequence[float] | Field

_TILE = 48
_EDGE_MM = 1.6
_SLAB_VOXELS = 50_000
_ALL = slice(None)


@dataclass(frozen=True)
class Patch:
    """Part of a volume. The coordinates broadcast to the shape of `values`, which is a view."""

    values: Field
    x: Field
    y: Field
    z: Field

    def paint(self, distance: Field, value: Field | float, edge: float = _EDGE_MM) -> None:
        """Fill where the distance is negative. Voxels on the border get a share."""
        change = value - self.values
        change *= cover(distance, edge)
        self.values[...] += change

    def ellipsoid(self, centre: Point, radii: Point) -> Field:
        x, y, z = self.offsets(centre)
        return ellipsoid(x, y, z, radii)

    def offsets(self, centre: Point) -> tuple[Field, Field, Field]:
        return self.x - float(centre[0]), self.y - float(centre[1]), self.z - float(centre[2])

    def texture(self, grain_mm: float, start: float = 0, stretch: float = 1) -> Field:
        """Smooth noise of SD about 1 that moves with the body, drawn out along z by `stretch`."""
        cell = grain_mm / 2
        k, fz = _cells(self.z.ravel() / (cell * stretch) + start)
        j, fy = _cells(self.y[0] / cell + 3 * start)
        i, fx = _cells(self.x[0] / cell + 7 * start)
        planes = _mix(_noise_tile()[k], _noise_tile()[k + 1], fz[:, None])
        if len(i) == j.shape[1] == 1:  # not rolled, so each axis can be interpolated in turn
            cells = planes.reshape(-1, _TILE + 1, _TILE + 1)
            lines = _mix(cells.take(i[0], axis=2), cells.take(i[0] + 1, axis=2), fx)
            return _mix(lines.take(j[:, 0], axis=1), lines.take(j[:, 0] + 1, axis=1), fy)
        corner = j * (_TILE + 1) + i
        front, back = (
            _mix(planes.take(row, axis=1), planes.take(row + 1, axis=1), fx)
            for row in (corner, corner + _TILE + 1)
        )
        return _mix(front, back, fy)


class Canvas(Patch):
    """A whole volume, whose slices run from head to feet. It may be rolled about z."""

    def around(self, centre: Point, reach: ArrayLike) -> "Canvas":
        return self.between(np.subtract(centre, reach), np.add(centre, reach))

    def between(self, low: Point, high: Point) -> "Canvas":
        """The voxels that hold a box of the body, with room for a soft edge."""
        x, y, z = self.x[0], self.y[0], self.z.ravel()
        origin_x, origin_y = x.item(0, 0), y.item(0, 0)
        along, across = x.item(0, 1) - origin_x, y.item(0, min(1, y.shape[1] - 1)) - origin_y
        area = along**2 + across**2
        corners = [
            (a - origin_x, b - origin_y) for a in (low[0], high[0]) for b in (low[1], high[1])
        ]
        columns = _span([(a * along + b * across) / area for a, b in corners])
        rows = _span([(b * along - a * across) / area for a, b in corners])
        slices = _span([(c - z.item(0)) / (z.item(1) - z.item(0)) for c in (low[2], high[2])])
        return self._part(slices, rows, columns)

    def slabs(self) -> Iterator[Patch]:
        """The whole canvas, in parts that fit the processor's cache."""
        thickness = 1 + _SLAB_VOXELS // (math.prod(self.values.shape[1:]) + 1)
        for start in range(0, len(self.values), thickness):
            yield self._part(slice(start, start + thickness), slice(None), slice(None))

    def tube(self, points: Sequence[Point] | Field, radius: float) -> tuple[Patch, Field]:
        """A patch around a chain of straight segments, and the distance to the tube's wall."""
        path = np.asarray(points, float)
        reach = radius + _EDGE_MM
        patch = self.between(path.min(axis=0) - reach, path.max(axis=0) + reach)
        squared = np.full(patch.values.shape, 1e6, np.float32)
        nearest = Canvas(squared, patch.x, patch.y, patch.z)
        for start, end in pairwise(path) if min(squared.shape) > 1 else ():
            part = nearest.between(np.minimum(start, end) - reach, np.maximum(start, end) + reach)
            x, y, z = part.offsets(start)
            a, b, c = (end - start).tolist()
            length = a * a + b * b + c * c + 1e-9
            along = (x * a + y * b) + z * c
            share = np.clip(along / length, 0, 1)
            own = (x * x + y * y) + z * z - share * (2 * along - share * length)
            np.minimum(part.values, own, out=part.values)
        return patch, np.sqrt(np.abs(squared)) - float(radius)

    def _part(self, slices: slice, rows: slice, columns: slice) -> "Canvas":
        x, y = (
            own[:, rows if own.shape[1] > 1 else _ALL, columns if own.shape[2] > 1 else _ALL]
            for own in (self.x, self.y)
        )
        return Canvas(self.values[slices, rows, columns], x, y, self.z[slices])


def cover(distance: Field, edge: float = _EDGE_MM) -> Field:
    """The share of each voxel that lies inside."""
    share = distance * (-1 / edge)
    share += 0.5
    return share.clip(0, 1, out=share)


def ellipsoid(x: Field, y: Field, z: Field, radii: Point) -> Field:
    """Exact in sign, and in millimetres along the shortest axis."""
    a, b, c = map(float, radii)
    distance = (x / a) ** 2 + (y / b) ** 2 + (z / c) ** 2
    np.sqrt(distance, out=distance)
    distance -= 1
    distance *= min(a, b, c)
    return distance


def blend(first: Field, second: Field, width: float) -> Field:
    """The union of two shapes, with the crease between them filled in."""
    overlap = first - second
    np.subtract(width, np.abs(overlap, out=overlap), out=overlap)
    overlap.clip(0, width, out=overlap)
    overlap *= overlap
    overlap /= 4 * width
    return np.subtract(np.minimum(first, second), overlap, out=overlap)


def carve(shape: Field, hole: Field, width: float) -> Field:
    """A shape less a hole, with the rim rounded off."""
    return -blend(-shape, hole, width)


def _span(indices: list[float]) -> slice:
    return slice(max(int(min(indices)) - 1, 0), max(int(max(indices)) + 3, 0))


def _mix(first: Field, second: Field, share: Field) -> Field:
    mixed = second - first
    mixed *= share
    mixed += first
    return mixed


def _cells(position: Field) -> tuple[Field, Field]:
    whole = np.floor(position)
    return whole.astype(np.intp) % _TILE, position - whole


@cache
def _noise_tile() -> Field:
    """Periodic noise, one row per slice, with the first cell of each axis repeated at its end."""
    noise = np.random.default_rng(0).standard_normal((_TILE,) * 3, np.float32)
    for axis in (0, 1, 2):
        noise = 2 * noise + np.roll(noise, 1, axis) + np.roll(noise, -1, axis)
    return np.pad(1.15 * noise / noise.std(), (0, 1), "wrap").reshape(_TILE + 1, -1)
