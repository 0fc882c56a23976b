"""Where a lesion sits in its kidney, estimated from the mask. None of it is a reader's score."""

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.bitmap import difference
from kitsview.imaging.contact import contact_area
from kitsview.imaging.morphology import dilate
from kitsview.imaging.parts import Parts
from kitsview.imaging.radiomics.shape.hull import half_spaces
from kitsview.imaging.region import Region

_TOUCHING_MM = 3.0
_PAIRS_AT_ONCE = 1 << 20


def host_kidney(lesion: Region, kidneys: Region) -> Region:
    """Every part of the kidney label that touches the lesion, which may have cut it in two."""
    if not kidneys.voxels:
        return kidneys
    parts, touching = Parts.connected(kidneys), _bed(lesion, kidneys)
    holders = np.searchsorted(_order(kidneys), _order(touching), side="right") - 1
    return Region(kidneys.grid, kidneys.runs[np.isin(parts.of_run, parts.of_run[holders])])


def estimates(lesion: Region, kidney: Region) -> dict[str, float]:
    """NaN where there is no kidney to place the lesion in."""
    names = ("exophytic_fraction_estimate", "polar_position_estimate", "contact_cm2_estimate")
    measures = (_exophytic_fraction, _polar_position, _contact_cm2)
    return {
        name: float(measure(lesion, kidney)) if kidney.voxels else np.nan
        for name, measure in zip(names, measures, strict=True)
    }


def _bed(lesion: Region, kidney: Region) -> Region:
    """The kidney next to the lesion."""
    near = dilate(lesion, max(_TOUCHING_MM, *lesion.grid.spacing))
    return difference(near, difference(near, kidney))


def _exophytic_fraction(lesion: Region, kidney: Region) -> float:
    """The share outside the convex hull of its bed, whose rim carries on the kidney's outline.

    The whole kidney's hull would span its hollow side, and swallow a lesion that bulges there.
    """
    bed = _bed(lesion, kidney)
    ends = _run_ends(bed)
    if not bed.voxels or np.linalg.matrix_rank(ends - ends[0]) < 3:
        # A flat bed holds nothing, and a single slice tells nothing.
        return 1.0 if np.ptp(_run_ends(kidney), axis=0).all() else np.nan
    normals, limits = half_spaces(bed)
    along = np.where(normals[:, 0], normals[:, 0], 1e-12)
    inside = 0
    for runs in np.array_split(lesion.runs, len(lesion.runs) * len(limits) // _PAIRS_AT_ONCE + 1):
        crossings = (limits + 0.5 - runs[:, 2:] @ normals[:, 1:].T.astype(float)) / along
        first = np.ceil(crossings[:, along < 0].max(axis=1, initial=0)).clip(runs[:, 0])
        last = np.floor(crossings[:, along > 0].min(axis=1, initial=np.inf))
        inside += (np.minimum(last + 1, runs[:, 1]) - first).clip(0).sum()
    return 1 - inside / lesion.voxels


def _polar_position(lesion: Region, kidney: Region) -> float:
    """Along the kidney's long axis: 0 at its lower pole and 1 at its upper."""
    axis = np.linalg.eigh(Parts.whole(kidney).covariances[0])[1][:, -1]
    axis *= np.copysign(1, axis[2])
    heights = kidney.grid.to_world(_run_ends(kidney)) @ axis
    height = Parts.whole(lesion).centroids[0] @ axis
    return (height - heights.min()) / (np.ptp(heights) or np.nan)


def _contact_cm2(lesion: Region, kidney: Region) -> float:
    return contact_area(lesion, kidney) / 100


def _run_ends(region: Region) -> NDArray[np.int64]:
    return np.vstack([region.runs[:, [0, 2, 3]], region.runs[:, 1:] - (1, 0, 0)])


def _order(region: Region) -> NDArray[np.int64]:
    """Rises with the runs."""
    start, _, j, k = region.runs.T
    return np.ravel_multi_index((start, j, k), region.grid.shape, order="F")
