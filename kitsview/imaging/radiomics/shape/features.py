"""The morphology family. Volumes and areas are those of the marching-cubes mesh."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.jit import kernel
from kitsview.imaging import cubes
from kitsview.imaging.diameter import farthest_pairs
from kitsview.imaging.grid import Grid
from kitsview.imaging.parts import Parts
from kitsview.imaging.radiomics.preparation import Prepared
from kitsview.imaging.radiomics.shape.enclosures import smallest_box, smallest_ellipsoid
from kitsview.imaging.radiomics.shape.hull import Floats, Hull
from kitsview.imaging.region import Runs

_NODE_STEP = 0.5
_NODES = np.exp(np.arange(-40, 75, _NODE_STEP))


def morphology_features(prepared: Prepared) -> dict[str, float]:
    region, grid = prepared.morphological_region, prepared.grid
    parts = Parts.whole(region)
    area, excess = parts.sum_over_blocks(_mesh_table(grid.steps.astype(float).tobytes()))[
        0
    ].tolist()
    counted = region.voxels * grid.voxel_volume
    volume = counted + excess
    sphericity = math.cbrt(36 * math.pi * volume**2) / area
    hull = Hull.of(region)

    covariance = parts.covariances[0] * (region.voxels / max(region.voxels - 1, 1))
    # Where two axes are equally long, rounding error must not choose their directions.
    _, directions = np.linalg.eigh((covariance / (covariance.max() or 1)).round(9) + 0.0)
    variances = np.linalg.eigvalsh(covariance)
    least, minor, major = (4 * np.sqrt(variances * (variances > variances[2] * 1e-12))).tolist()
    values = {
        "volume": volume,
        "vol_approx": counted,
        "area_mesh": area,
        "av": area / volume,
        "comp_1": volume / math.sqrt(math.pi * area**3),
        "comp_2": sphericity**3,
        "sph_dispr": 1 / sphericity,
        "sphericity": sphericity,
        "asphericity": 1 / sphericity - 1,
        "diam": _diameter(hull.points),
        "pca_maj_axis": major,
        "pca_min_axis": minor,
        "pca_least_axis": least,
        "pca_elongation": minor / (major or math.nan),
        "pca_flatness": least / (major or math.nan),
    }

    image_axes = (grid.steps / grid.spacing).T
    enclosures = {
        "aabb": _box(*(parts.box_sides[0] * grid.spacing)),
        "ombb": _box(*smallest_box(hull, np.concatenate([image_axes, directions.T]))),
        "aee": _ellipsoid(major / 2, minor / 2, least / 2) if least else (math.nan, math.nan),
        "mvee": _ellipsoid(*smallest_ellipsoid(hull.points)),
        "conv_hull": (hull.volume, hull.area),
    }
    if grid.is_sheared:  # the box along the image's axes leans with them
        i, j, k = parts.box_sides[0].tolist()
        faces = np.linalg.norm(np.linalg.inv(grid.steps), axis=1) * grid.voxel_volume
        enclosures["aabb"] = i * j * k * grid.voxel_volume, 2 * faces @ [j * k, i * k, i * j]
    for name, (its_volume, its_area) in enclosures.items():
        values[f"vol_dens_{name}"] = volume / its_volume
        values[f"area_dens_{name}"] = area / its_area

    if len(prepared.values):
        moments = np.zeros(4)
        _sum_moments(prepared.intensity_region.runs, prepared.values, moments)
        if moments[3]:
            values["com"] = math.dist(grid.to_world(moments[:3] / moments[3]), parts.centroids[0])
        values["integ_int"] = volume * moments[3] / len(prepared.values)
    return {f"morph_{name}": value for name, value in values.items()}


@lru_cache(maxsize=8)
def _mesh_table(steps: bytes) -> Floats:
    affine = np.eye(4)
    affine[:3, :3] = np.frombuffer(steps).reshape(3, 3)
    grid = Grid((1, 1, 1), affine)
    return np.column_stack([cubes.mesh_areas(grid), cubes.mesh_volume_excess(grid)])


def _box(a: float, b: float, c: float) -> tuple[float, float]:
    """Volume and area, from its sides."""
    return a * b * c, 2 * (a * b + b * c + c * a)


def _ellipsoid(a: float, b: float, c: float) -> tuple[float, float]:
    """Volume and area, from its semi-axes, longest first.

    The area is the sum of IBSI's series, which its reference values follow. That is the true
    area only for a sphere. The sum is Carlson's integral R_G (DLMF 19.16.3), taken here by the
    trapezium rule in log t, since importing SciPy's takes longer than all the features.
    """
    squares = np.array([[1], [(b / a) ** 2], [(c / a) ** 2]])
    sums = _NODES + squares
    integrand = _NODES**2 * (squares / sums).sum(axis=0) / np.sqrt(sums.prod(axis=0))
    return 4 / 3 * math.pi * a * b * c, math.pi * a * b * float(integrand.sum()) * _NODE_STEP


def _diameter(points: Floats) -> float:
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    outermost_first = np.argsort(-radii)
    found = np.zeros(1)
    bounds = np.array([0, len(points)])
    farthest_pairs(points[outermost_first], radii[outermost_first], bounds, found)
    return float(found[0])


@kernel
def _sum_moments(runs: Runs, values: NDArray[Any], moments: Floats) -> None:
    """Sum the intensity times (i, j, k, 1)."""
    voxel = np.uint64(0)
    for n in range(len(runs)):
        total = moment = values[0] * 0
        for i in range(runs[n, 0], runs[n, 1]):
            total += values[voxel]
            moment += values[voxel] * i
            voxel += np.uint64(1)
        moments[0] += moment
        moments[1] += total * runs[n, 2]
        moments[2] += total * runs[n, 3]
        moments[3] += total
