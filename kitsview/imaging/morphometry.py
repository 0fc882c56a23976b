"""The size and shape of each label of a mask, and of each connected part of it."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging import cubes
from kitsview.imaging.diameter import max_diameters
from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.sides import find_midline, right_shares, side_name

MAX_LISTED_LESIONS = 10_000

Row = dict[str, Any]


def measure_mask(mask: Mask) -> tuple[list[Row], list[Row]]:
    """The rows of `measurements` and of `lesions`."""
    grid = mask.grid
    parts_by_label = {label: Parts.connected(region) for label, region in mask.regions.items()}
    midline = find_midline(mask, parts_by_label)
    by_code = _by_code(grid)
    label_rows, lesion_rows = [], []
    for label, parts in parts_by_label.items():
        names = {"label": label, "region": mask.labels[label].name}
        surfaces = parts.sum_over_blocks(by_code)
        diameters = max_diameters(parts)
        shares = np.full(parts.count, np.nan) if midline is None else right_shares(parts, midline)
        # Position breaks ties in volume, so that the order of the axes cannot.
        ranked = np.lexsort((*parts.centroids.round(3).T, -parts.voxels))[:MAX_LISTED_LESIONS]

        fields = _shape_fields(parts, surfaces, diameters, np.ones(parts.count, int))
        for rank, (part, row) in enumerate(zip(ranked, _rows(fields, ranked), strict=True), 1):
            lesion_rows.append({**names, "rank": rank, "side": side_name(shares[part]), **row})

        if parts.count > 1:
            whole, total = Parts.whole(parts.region), surfaces.sum(axis=0, keepdims=True)
            fields = _shape_fields(whole, total, diameters[ranked[:1]], np.array([parts.count]))
        volumes = fields["volume_cm3"] * parts.voxels / parts.region.voxels
        sides = {
            "right_volume_cm3": float(volumes @ shares),
            "left_volume_cm3": float(volumes @ (1 - shares)),
        }
        side = side_name(float(parts.voxels @ shares) / parts.region.voxels)
        label_rows.append({**names, "side": side, **_rows(fields, np.array([0]))[0], **sides})
    return label_rows, lesion_rows


@lru_cache(maxsize=16)
def _by_code(grid: Grid) -> NDArray[np.float64]:
    """Remembered, since every redrawing of a mask shares its grid."""
    tables = (cubes.mesh_areas, cubes.face_areas, cubes.mesh_volume_excess)
    return np.column_stack([table(grid) for table in tables])


def _shape_fields(
    parts: Parts,
    surfaces: NDArray[np.float64],
    diameters: NDArray[np.float64],
    components: NDArray[np.int64],
) -> dict[str, NDArray[Any]]:
    grid = parts.region.grid
    volumes = parts.voxels * grid.voxel_volume
    mesh_area, face_area, excess = surfaces.T
    axial = grid.anatomical_axes[2]
    pixel_area = np.linalg.norm(grid.inverse_steps[axial]) * grid.voxel_volume
    slice_counts, begins = parts.slice_counts(axial)
    _, second, first = np.linalg.eigvalsh(parts.covariances).T
    second = np.where(second > first * 1e-12, second, 0)  # rounding would make a line look thick
    return {
        "voxels": parts.voxels,
        "volume_cm3": volumes / 1000,
        "max_diameter_mm": diameters,
        "equivalent_diameter_mm": np.cbrt(6 * volumes / np.pi),
        "box_extent_mm": (parts.box_sides * grid.spacing).max(axis=1),
        "surface_cm2": mesh_area / 100,
        "face_surface_cm2": face_area / 100,
        "mesh_volume_cm3": (volumes + excess) / 1000,
        "sphericity": np.cbrt(36 * np.pi * (volumes + excess) ** 2) / mesh_area,
        "elongation": np.sqrt(second / np.where(parts.voxels > 1, first, np.nan)),
        "max_axial_area_mm2": np.maximum.reduceat(slice_counts, begins) * pixel_area,
        "axial_slices": np.add.reduceat(np.sign(slice_counts), begins),
        "components": components,
        "centroid_r_mm": parts.centroids[:, 0],
        "centroid_a_mm": parts.centroids[:, 1],
        "centroid_s_mm": parts.centroids[:, 2],
    }


def _rows(fields: dict[str, NDArray[Any]], chosen: NDArray[np.int64]) -> list[Row]:
    columns = [values.take(chosen).tolist() for values in fields.values()]
    return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]
