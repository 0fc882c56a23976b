"""A chain of contour errors, applied to a region in 3D or on one slice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask
from kitsview.imaging.morphology import dilate, erode
from kitsview.imaging.perturbing import lesion_steps, voxel_steps
from kitsview.imaging.perturbing.catalogue import End
from kitsview.imaging.perturbing.contour import Contour
from kitsview.imaging.perturbing.disagreement import CORRELATION_MM
from kitsview.imaging.perturbing.masks import redrawn
from kitsview.imaging.perturbing.slices import Slice
from kitsview.imaging.region import Region
from kitsview.imaging.roughening import roughen

Triple = tuple[float, float, float]
"""Along, or about, the patient's right, anterior and superior axes."""

_Step = tuple[str, Callable[[Region], Region]]


@dataclass(frozen=True, kw_only=True)
class Perturbation:
    """The steps apply in the order of the fields. Lengths are in millimetres."""

    offset: float = 0.0
    random: float = 0.0
    correlation: float = CORRELATION_MM
    scale: float = 0.0
    """Percent."""
    rotate: Triple = (0.0, 0.0, 0.0)
    """Degrees."""
    smooth: float = 0.0
    dilate: float = 0.0
    erode: float = 0.0
    dilate_voxels: int = 0
    erode_voxels: int = 0
    noise: float = 0.0
    end_slices: int = 0
    end: End = "superior"
    miss: int = 0
    island: float = 0.0
    thicken: float = 0.0
    speckle: float = 0.0
    """Percent."""
    shift: Triple = (0.0, 0.0, 0.0)
    shift_voxels: tuple[int, int, int] = (0, 0, 0)
    seed: int = 0

    def apply(
        self, region: Region, on: Slice | None = None, progress: Progress = no_progress
    ) -> tuple[Region, list[str]]:
        """The changed region, and notes on where it fell short of the request."""
        if on:
            self._check_in_plane(region.grid, on.axis)
            changed, notes = self.apply(on.cut(region), progress=progress)
            return on.put_back(region, changed), notes
        notes = []
        for unchanged, step in self._steps(region.grid, progress):
            if region.voxels:
                before, region = region, step(region)
                if np.array_equal(before.runs, region.runs):
                    notes.append(unchanged)
        if (any(self.shift) or any(self.shift_voxels)) and region.voxels:
            region = self._shift(region, notes)
        if not region.voxels:
            notes.append(
                "Nothing is left of the label, so overlaps are 0 and there are no distances."
            )
        return region, notes

    def placed(self, mask: Mask, label: int, changed: Region) -> Mask:
        """The mask with the changed label. Where its surface moved, its neighbours follow."""
        if self.offset or self.random or self.scale or any(self.rotate) or self.smooth:
            return redrawn(mask, label, changed)
        return mask.with_region(label, changed)

    def _steps(self, grid: Grid, progress: Progress) -> Iterator[_Step]:
        """Each with what to say if it changes nothing."""
        coarse = f"changed nothing: voxels are {_voxel(grid)} mm."
        if self.offset or self.random:
            sizes = self.offset, self.random, self.seed, self.correlation
            yield (
                f"Moving the surface {coarse}",
                lambda r: Contour.of(r).moved(*sizes, progress=progress),
            )
        if self.scale or any(self.rotate):
            from kitsview.imaging.perturbing.reshaping import transform

            verb = "Scaling" if self.scale else "Rotating"
            yield f"{verb} {coarse}", lambda r: transform(r, self.rotate, self.scale, progress)
        if self.smooth:
            from kitsview.imaging.perturbing.reshaping import smooth

            yield f"Smoothing {coarse}", lambda r: smooth(r, self.smooth, progress)
        if self.dilate:
            yield f"Dilating by {self.dilate:g} mm {coarse}", lambda r: dilate(r, self.dilate)
        if self.erode:
            yield f"Eroding by {self.erode:g} mm {coarse}", lambda r: erode(r, self.erode)
        full = "changed nothing: the label fills the image."
        if self.dilate_voxels:
            yield f"Dilating {full}", lambda r: voxel_steps.dilate_voxels(r, self.dilate_voxels)
        if self.erode_voxels:
            yield f"Eroding {full}", lambda r: voxel_steps.erode_voxels(r, self.erode_voxels)
        if self.noise:
            said = f"Roughening by {self.noise:g} mm {coarse}"
            yield said, lambda r: roughen(r, self.noise, self.seed)
        if self.end_slices:
            said = "No slice was added: the lesion reaches the end of the image."
            yield said, lambda r: lesion_steps.change_end_slices(r, self.end_slices, self.end)
        if self.miss:
            said = f"No lesion was missed: there are fewer than {self.miss}."
            yield said, lambda r: lesion_steps.miss_lesion(r, self.miss)
        if self.island:
            said = "No island was added: the image has no room for one."
            yield said, lambda r: lesion_steps.add_island(r, self.island, self._rng(1))
        if self.thicken:
            said = f"Slices of {self.thicken:g} mm {coarse}"
            yield said, lambda r: lesion_steps.thicken(r, self.thicken, self._rng(2))
        if self.speckle:
            said = "Speckle changed nothing: the border has too few voxels."
            yield said, lambda r: voxel_steps.speckle(r, self.speckle, self._rng(3))

    def _rng(self, stream: int) -> np.random.Generator:
        """A step's own, so that adding another step leaves its pattern alone."""
        return np.random.default_rng([self.seed, stream])

    def _shift(self, region: Region, notes: list[str]) -> Region:
        steps = region.grid.steps
        offset = np.rint(np.linalg.solve(steps, self.shift))
        applied = steps @ offset
        if any(self.shift) and not offset.any():
            notes.append(f"The shift changed nothing: voxels are {_voxel(region.grid)} mm.")
        elif not np.allclose(applied, self.shift, atol=0.005):
            right, anterior, superior = (f"{length:z.2f}" for length in applied)
            notes.append(
                f"The shift was rounded to whole voxels: {right} mm right, "
                f"{anterior} mm anterior, {superior} mm superior."
            )
        moved = region.moved(offset + self._voxel_shift(region.grid))
        if moved.voxels < region.voxels:
            notes.append(f"The shift moved {region.voxels - moved.voxels:,} voxels off the image.")
        return moved

    def _voxel_shift(self, grid: Grid) -> NDArray[np.float64]:
        axes, offset = list(grid.anatomical_axes), np.zeros(3)
        offset[axes] = np.sign(grid.steps[range(3), axes]) * self.shift_voxels
        return offset

    def _check_in_plane(self, grid: Grid, axis: int) -> None:
        normal = grid.anatomical_axes.index(axis)
        name = "RAS"[normal]
        for wrong, cause, remedy in (
            (
                self.shift[normal] or self.shift_voxels[normal],
                f"A shift along {name} would leave the slice.",
                "Set it to 0",
            ),
            (
                any(np.delete(self.rotate, normal)),
                "That rotation would leave the slice.",
                f"Rotate about {name} alone",
            ),
            (
                normal == 2 and (self.end_slices or self.thicken),
                "One axial slice has no end slices and cannot be thickened.",
                "Choose another plane",
            ),
        ):
            if wrong:
                raise InputError(cause, f"{remedy}, or work in 3D.")


def _voxel(grid: Grid) -> str:
    return " × ".join(f"{size:.3g}" for size in grid.spacing)
