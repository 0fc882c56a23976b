"""Boxes of the grid that resampling a whole image would give, computed without the rest of it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.errors import InputError
from kitsview.core.jit import kernel
from kitsview.core.properties import cached_property
from kitsview.imaging.grid import LENGTH_SLACK, MAX_SIDE, Grid
from kitsview.imaging.radiomics.hounsfield import may_be_rounded
from kitsview.imaging.radiomics.settings import MAX_RESAMPLED_VOXELS, Interpolator, Settings
from kitsview.imaging.radiomics.voxels import cut, flat, shifted
from kitsview.imaging.region import Box, Region

Floats = NDArray[np.float64]
Taps = tuple[NDArray[np.integer], Floats]
"""A column for each new voxel along an axis: the 2 or 4 old voxels in it, and their weights."""

_TIE = 1e-7
"""Halves are common. Rounding error, which depends on the order of the axes, must not decide."""
_SPLINE_REACH = 18  # a voxel's pull on a spline falls by 3.7 with each step
_GAUSSIAN_REACH = 4.0


@dataclass(frozen=True, eq=False)
class Lattice:
    """IBSI's new grid: it shares the old one's centre, and its size is rounded up."""

    source: Grid
    settings: Settings

    @cached_property
    def steps(self) -> Floats:
        """Old voxels to each new one."""
        if not self.settings.resample_mm:
            return np.ones(3)
        steps = self.settings.resample_mm / np.array(self.source.spacing)
        steps[np.abs(steps - 1) < LENGTH_SLACK - 1] = 1
        if self.settings.in_plane:
            steps[self.source.anatomical_axes[2]] = 1
        return steps

    @cached_property
    def is_new(self) -> bool:
        return bool((self.steps != 1).any())

    @cached_property
    def shape(self) -> NDArray[np.int64]:
        sides = np.ceil(self.source.shape / self.steps / LENGTH_SLACK)
        self._check_size(sides, sides.max() <= 2**40)
        return sides.astype(np.int64)

    @cached_property
    def _origin(self) -> Floats:
        return (np.subtract(self.source.shape, 1) - (self.shape - 1) * self.steps) / 2

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple((self.steps * self.source.spacing).tolist())

    def grid(self, box: Box) -> Grid:
        sides = box[1] - box[0]
        if self.is_new:
            fits = sides.max() <= MAX_SIDE and math.prod(sides.tolist()) <= MAX_RESAMPLED_VOXELS
            self._check_size(sides, fits)
        affine = self.source.affine.copy()
        affine[:3, :3] *= self.steps
        affine[:3, 3] = self.source.to_world(self._origin + box[0] * self.steps)
        return Grid(tuple(sides.tolist()), affine)

    def box_around(self, region: Region, margin: NDArray[np.int64] | None) -> Box:
        """The new voxels that the region can reach, and a margin; with None, all of them."""
        if margin is None:
            return np.zeros(3, np.int64), self.shape
        low, high = region.box
        if self.is_new:
            low = np.floor((low - 0.5 - self._origin) / self.steps).astype(np.int64)
            high = np.ceil((high - 0.5 - self._origin) / self.steps).astype(np.int64) + 1
        return np.maximum(low - margin, 0), np.minimum(high + margin, self.shape)

    def mask(self, region: Region, box: Box) -> NDArray[np.bool_]:
        """The new voxels of a box that are at least half inside the region."""
        taps, (low, high) = self._taps(box, "linear", np.zeros(3, np.int64), region.box)
        old = np.ones(high - low, np.int16, order="F")
        inside = shifted(region, -low, self.source)
        inside.paint(old, 2)  # between 1 and 2, rounding takes a half up
        rows = np.zeros(old.shape[:0:-1], bool)
        rows[inside.runs[:, 3], inside.runs[:, 2]] = True
        rows = np.logical_or.reduce(rows[taps[2][0]])
        return _mixed(old, taps, True, np.logical_or.reduce(rows.T[taps[1][0]]).T) == 2

    def image(self, array: NDArray[Any], box: Box) -> NDArray[Any]:
        """The intensities of a box, as int16 or float64."""
        if not self.is_new:  # a scan that has the wanted voxels is still rounded like the others
            old = cut(array, box)
            wanted = self.settings.resample_mm and self.settings.rounding and old.dtype.kind == "f"
            return _compact(np.rint(old, order="F")) if wanted and may_be_rounded(old) else old
        interpolator = self.settings.interpolator
        sigmas = np.maximum(self.steps - 1, 0) / 2 * self.settings.anti_aliasing
        sigmas = np.minimum(sigmas, self.source.shape)
        reach = np.ceil(_GAUSSIAN_REACH * sigmas) + _SPLINE_REACH * (interpolator == "cubic")
        taps, old_box = self._taps(box, interpolator, reach.astype(np.int64))
        old = cut(array, old_box)
        rounding = self.settings.rounding and may_be_rounded(old)
        if not reach.any():
            new = _mixed(old, taps, rounding)
            return _compact(new) if rounding else new

        from scipy import ndimage

        # A smoothing or a spline would spread one missing value over the whole box.
        known = np.isfinite(old)
        smooth = np.asfortranarray(old, np.float64)
        if not known.all():
            smooth = np.where(known, smooth, smooth[known].mean() if known.any() else 0)
        if sigmas.any():
            smooth = ndimage.gaussian_filter(
                smooth.T, sigmas[::-1], mode="nearest", truncate=_GAUSSIAN_REACH
            ).T
        if interpolator == "cubic":
            smooth = ndimage.spline_filter(smooth.T, mode="mirror").T
        new = _mixed(np.asfortranarray(smooth), taps, rounding)
        if not known.all():
            taps, old_box = self._taps(box, "linear", np.zeros(3, np.int64))
            new[~np.isfinite(_mixed(cut(array, old_box), taps, False))] = np.nan
        return _compact(new) if rounding else new

    def _taps(
        self,
        box: Box,
        interpolator: Interpolator,
        reach: NDArray[np.int64],
        cover: Box | None = None,
    ) -> tuple[list[Taps], Box]:
        """The taps of each axis, which count from the start of an old box that holds them
        and `cover`."""
        taps, low, high = [], np.zeros(3, np.int64), np.zeros(3, np.int64)
        for axis, side in enumerate(self.source.shape):
            places = self._origin[axis] + np.arange(box[0][axis], box[1][axis]) * self.steps[axis]
            forward = self.source.steps[self.source.anatomical_axes.index(axis), axis] > 0
            index, weights = _axis_taps(
                np.minimum(np.maximum(places, 0), side - 1), side, interpolator, forward
            )
            low[axis] = max(index.min() - reach[axis], 0)
            high[axis] = min(index.max() + 1 + reach[axis], side)
            if cover:
                low[axis], high[axis] = (
                    min(low[axis], cover[0][axis]),
                    max(high[axis], cover[1][axis]),
                )
            taps.append(((index - low[axis]).astype(np.uint32), weights))
        return taps, (low, high)

    def _check_size(self, sides: NDArray[Any], fits: bool) -> None:
        if not fits:
            raise InputError(
                f"Voxels of {self.settings.resample_mm:g} mm would make a grid of "
                f"{' × '.join(f'{side:,.10g}' for side in sides)}, past the limit of "
                f"{MAX_RESAMPLED_VOXELS:,} voxels.",
                "Choose a larger voxel size.",
            )


def _axis_taps(places: Floats, side: int, interpolator: Interpolator, forward: bool) -> Taps:
    if interpolator == "nearest":  # a tie goes towards right, anterior or superior
        places = np.rint(places + (_TIE if forward else -_TIE))
    below = (places + _TIE).astype(np.int64)
    t = places - below
    t[t < _TIE] = 0
    u = 1 - t
    if interpolator != "cubic":  # a voxel of no weight is not read, since it may be NaN
        return np.array([below, below + (t > 0)]), np.array([u, t])
    period = max(2 * side - 2, 1)
    index = (below + np.arange(-1, 3)[:, None]) % period
    weights = [u**3, 3 * t**3 - 6 * t**2 + 4, 3 * u**3 - 6 * u**2 + 4, t**3]
    return np.minimum(index, period - index), np.array(weights) / 6


def _compact(whole: NDArray[Any]) -> NDArray[Any]:
    """Rounded values as int16 if they fit, which makes every later step quicker."""
    fits = whole.dtype.kind == "f" and whole.min() >= -(2**15) and whole.max() < 2**15
    return whole.astype(np.int16, order="F") if fits else whole


def _mixed(
    old: NDArray[Any], taps: list[Taps], rounding: bool, rows: NDArray[np.bool_] | None = None
) -> NDArray[Any]:
    """Rows, by k and j, that are not asked for stay 0."""
    shape = [index.shape[1] for index, _ in taps]
    new = np.zeros(shape[::-1], old.dtype if rounding else np.float64)
    rows = np.ones(new.shape[:2], bool) if rows is None else np.ascontiguousarray(rows)
    lines = np.empty(len(old)), np.empty(shape[0])
    _mix(*flat(old), *taps[0], *taps[1], *taps[2], rounding, rows, *lines, new.reshape(-1))
    return new.T


@kernel
def _mix(
    old: NDArray[Any],
    row: int,
    slab: int,
    i_index: NDArray[np.integer],
    i_weights: Floats,
    j_index: NDArray[np.integer],
    j_weights: Floats,
    k_index: NDArray[np.integer],
    k_weights: Floats,
    rounding: bool,
    rows: NDArray[np.bool_],
    blend: Floats,
    line: Floats,
    new: NDArray[Any],
) -> None:
    """Blend whole rows, four at a time, and then read the new row off the blend."""
    taps = len(i_index)
    for k in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            if not rows[k, j]:
                continue
            for quad in range(taps * taps // 4):
                b, c = quad % 2 * 2, quad // 2 * 2
                j0, j1 = j_index[b, j] * row, j_index[b + 1, j] * row
                k0, k1 = k_index[c, k] * slab, k_index[c + 1, k] * slab
                u0, u1 = j_weights[b, j], j_weights[b + 1, j]
                v0, v1 = k_weights[c, k], k_weights[c + 1, k]
                for i in range(len(blend)):
                    near = u0 * old[np.uint64(k0 + j0 + i)] + u1 * old[np.uint64(k0 + j1 + i)]
                    far = u0 * old[np.uint64(k1 + j0 + i)] + u1 * old[np.uint64(k1 + j1 + i)]
                    blend[i] = v0 * near + v1 * far + (blend[i] if quad else 0)
            for i in range(len(line)):
                first, second = blend[i_index[0, i]], blend[i_index[1, i]]
                line[i] = i_weights[0, i] * first + i_weights[1, i] * second
            for a in range(2, taps):
                for i in range(len(line)):
                    line[i] += i_weights[a, i] * blend[i_index[a, i]]
            start = (k * rows.shape[1] + j) * len(line)
            for i in range(len(line)):
                whole = np.rint(np.rint(line[i] * 2**20) * 0.5**20)
                new[np.uint64(start + i)] = whole if rounding else line[i]
