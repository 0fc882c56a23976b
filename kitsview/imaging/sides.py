"""Left and right. A file's origin says nothing about the midline, so the kidneys place it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.region import Region

_KIDNEY_MIN_MM3 = 5_000
_KIDNEYS_APART_MM = 70
_HORSESHOE_MM = 130
"""No single kidney is this wide."""
_WHOLE_BODY_MM = 200
_STRADDLING_SHARE = 0.25


def find_midline(mask: Mask, parts: Mapping[int, Parts]) -> float | None:
    """Its R coordinate: between the kidneys, else mid-image if the image spans the body."""
    grid = mask.grid
    kidney = mask.labels.find("kidney")
    if not mask.labels.labels:
        kidney = max(parts, key=lambda label: mask.regions[label].voxels, default=None)
    if kidney is not None and kidney in parts:
        by_size = np.argsort(-parts[kidney].voxels)
        large = by_size[parts[kidney].voxels[by_size] * grid.voxel_volume >= _KIDNEY_MIN_MM3]
        across = parts[kidney].centroids[large, 0]
        opposite = across[np.abs(across - across[:1]) >= _KIDNEYS_APART_MM]
        if len(opposite):
            return float(across[0] + opposite[0]) / 2
        if len(large) and np.abs(grid.steps[0]) @ parts[kidney].box_sides[large[0]] > _HORSESHOE_MM:
            low, high = parts[kidney][large[0]].box
            return float(grid.to_world((low + high - 1) / 2)[0])
    if np.abs(grid.steps[0]) @ grid.shape < _WHOLE_BODY_MM:
        return None
    return float(grid.to_world((np.array(grid.shape) - 1) / 2)[0])


def right_shares(parts: Parts, midline: float) -> NDArray[np.float64]:
    """How much of each part counts as right.

    A part lies wholly on one side even if it bulges past the midline. Only one that straddles
    it, as a horseshoe kidney does, is divided.
    """
    voxels = _voxels_right_of(parts.region, midline)
    shares = np.bincount(parts.of_run, voxels, parts.count) / parts.voxels
    return np.where(np.minimum(shares, 1 - shares) < _STRADDLING_SHARE, shares.round(), shares)


def side_name(right_share: float) -> str | None:
    return None if np.isnan(right_share) else {1.0: "right", 0.0: "left"}.get(right_share, "both")


def _voxels_right_of(region: Region, midline: float) -> NDArray[np.float64]:
    """By run. A voxel that the plane cuts counts in part, so axis order does not matter."""
    start, stop, j, k = region.runs.T
    along = region.grid.anatomical_axes[0]
    rightward = region.grid.affine[0]
    width = abs(rightward[along])
    past = (start + stop - 1) / 2 * rightward[0] + j * rightward[1] + k * rightward[2]
    past += rightward[3] - midline
    if along == 0:
        return np.clip(past / width + (stop - start) / 2, 0, stop - start)
    return np.clip(past / width + 0.5, 0, 1) * (stop - start)
