"""Signed distances from voxel centres to a region's smooth surface. Inside is negative."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.imaging import point_tree
from kitsview.imaging.bitmap import Frame, Words, bit_positions
from kitsview.imaging.morphology import dilate, erode
from kitsview.imaging.perturbing.crossings import (
    Crossings,
    Floats,
    Indices,
    are_set,
    bits_at,
    spread_evenly,
    voxels_at,
)
from kitsview.imaging.perturbing.voxel_steps import dilate_voxels, erode_voxels
from kitsview.imaging.region import Region

_NEAR_VOXELS = 1.5
_BATCH_VOXELS = 1 << 19


@dataclass(frozen=True, eq=False)
class Shell:
    """Every voxel whose distance lies from `low` to `high` mm, in rising order."""

    low: float
    high: float
    frame: Frame
    words: Words
    """The region itself."""
    voxels: NDArray[np.uint16]
    distances: Floats


class SmoothSurface:
    """It parts the region's voxel centres from all others, so no distance is 0."""

    def __init__(self, region: Region) -> None:
        self._region = region
        found = [Crossings.along(region, axis) for axis in range(3) if region.voxels]
        self._crossings = [crossings for crossings in found if len(crossings.lower)]
        self._points = np.concatenate([np.empty((0, 3)), *(c.points for c in self._crossings)])
        self._near_mm = _NEAR_VOXELS * float(np.median(region.grid.spacing))

    def shell(self, low: float, high: float, progress: Progress = no_progress) -> Shell:
        """A voxel's distance does not depend on the range that is asked for."""
        region, grid = self._region, self._region.grid
        low, high = min(low, -self._near_mm), max(high, self._near_mm)
        outer = core = region
        if self._crossings:
            # On a square lattice, no crossing is nearer than both the voxels that it lies between.
            slack = max(grid.spacing) / 2 if grid.is_sheared else 0.0
            outer = dilate(dilate_voxels(region, 1), high + slack)
            core = erode(erode_voxels(region, 1), slack - low)
        frame = Frame.around(grid, outer.box)
        words = frame.draw(region)
        bits = bit_positions(frame.draw(outer) & ~frame.draw(core))
        lengths = self._lengths(frame, bits, progress)
        inside = are_set(words, bits)
        if (near := lengths < self._near_mm).any():
            positions = frame.to_world(bits[near])
            lengths[near] = self._near_mm * _evened(lengths[near], positions, inside[near])
        distances = np.where(inside, -lengths, lengths)
        wanted = np.flatnonzero((low <= distances) & (distances <= high))
        order = wanted[np.argsort(distances[wanted])]
        voxels = voxels_at(frame, bits[order]).astype(np.uint16)
        return Shell(low, high, frame, words, voxels, distances[order])

    def _lengths(self, frame: Frame, bits: Indices, progress: Progress) -> Floats:
        """To the nearest crossing, or, right at the surface, to the plane through three."""
        touching = np.zeros(len(bits), bool)
        for crossings in self._crossings:
            for side in (0, np.eye(3, dtype=np.int64)[crossings.axis]):
                touching[np.searchsorted(bits, bits_at(frame, crossings.lower + side))] = True
        lengths, voxels = np.empty(len(bits)), voxels_at(frame, bits[touching])
        if len(voxels):
            inverse_squares = [crossings.distances(voxels) ** -2 for crossings in self._crossings]
            lengths[touching] = np.sum(inverse_squares, axis=0) ** -0.5
        others = np.flatnonzero(~touching)
        for first in range(0, len(others), _BATCH_VOXELS):
            progress(first / len(others))
            batch = others[first : first + _BATCH_VOXELS]
            squares = point_tree.nearest_squared(frame.to_world(bits[batch]), self._points)
            lengths[batch] = np.sqrt(squares)
        return lengths.round(9)


def _evened(lengths: Floats, positions: Floats, inside: NDArray[np.bool_]) -> Floats:
    """Keep the order of the nearest voxels, but space them so that volume follows one parabola.

    Errors in the crossings would otherwise crowd them against the surface.
    """
    side = inside.astype(np.int64)
    share = spread_evenly(lengths, positions, side)
    slope = (len(side) / 2 / np.bincount(side)[side]).clip(max=2)
    return 2 * share / (slope + np.sqrt(slope**2 + 4 * (1 - slope) * share))
