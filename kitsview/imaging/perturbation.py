"""A contour error in millimetres, applied to a region in 3D."""

from dataclasses import dataclass

import numpy as np

from kitsview.imaging.morphology import dilate, erode
from kitsview.imaging.region import Region
from kitsview.imaging.roughening import roughen


@dataclass(frozen=True)
class Perturbation:
    """The steps apply in the order of the fields."""

    dilate: float = 0.0
    erode: float = 0.0
    noise: float = 0.0
    shift: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Towards right, anterior and superior."""
    seed: int = 0

    def apply(self, region: Region) -> tuple[Region, list[str]]:
        """The changed region, and notes on where the voxel grid fell short of the request."""
        notes = []
        voxel = " × ".join(f"{size:.3g}" for size in region.grid.spacing)
        for verb, size, step in (
            ("Dilating", self.dilate, dilate),
            ("Eroding", self.erode, erode),
            ("Roughening", self.noise, lambda region, size: roughen(region, size, self.seed)),
        ):
            if size and region.voxels:
                before, region = region, step(region, size)
                if np.array_equal(before.runs, region.runs):
                    notes.append(f"{verb} by {size:g} mm changed nothing: voxels are {voxel} mm.")
        if any(self.shift) and region.voxels:
            region = self._shift(region, voxel, notes)
        if not region.voxels:
            notes.append(
                "Nothing is left of the label, so overlaps are 0 and there are no distances."
            )
        return region, notes

    def _shift(self, region: Region, voxel: str, notes: list[str]) -> Region:
        steps = region.grid.steps
        offset = np.rint(np.linalg.solve(steps, self.shift))
        applied = steps @ offset
        if not offset.any():
            notes.append(f"The shift changed nothing: voxels are {voxel} mm.")
        elif not np.allclose(applied, self.shift, atol=0.005):
            right, anterior, superior = (f"{length:z.2f}" for length in applied)
            notes.append(
                f"The shift was rounded to whole voxels: {right} mm right, "
                f"{anterior} mm anterior, {superior} mm superior."
            )
        moved = region.moved(offset)
        if moved.voxels < region.voxels:
            notes.append(f"The shift moved {region.voxels - moved.voxels:,} voxels off the image.")
        return moved
