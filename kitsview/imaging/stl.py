"""A mask's surfaces as binary STL files, in LPS millimetres."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kitsview.core.atomic import atomic_path
from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError, reading
from kitsview.imaging.mask import Mask
from kitsview.imaging.meshes import Mesh, mesh_of

_HEADER = b"kitsview surface in millimetres. SPACE=LPS".ljust(80)
"""STL has no field for its space; 3D Slicer looks for this word in the header."""
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])
_RAS_TO_LPS = np.array([-1, -1, 1], np.float32)
_LONGEST_STEM = 60


def export_surfaces(
    mask: Mask, folder: Path, stem: str, progress: Progress = no_progress
) -> list[Path]:
    """One file for each label. A name that is taken gets a number: nothing is replaced."""
    if not mask.regions:
        raise InputError("The mask is empty, so it has no surface.", "Draw a label first.")
    paths = []
    for done, (value, region) in enumerate(mask.regions.items()):
        progress(done / len(mask.regions))
        with reading(folder):
            names = _names(f"{stem[:_LONGEST_STEM]}_{mask.labels[value].key[:20] or value}")
            paths.append(next(folder / name for name in names if not (folder / name).exists()))
        write_stl(mesh_of(region), paths[-1])
    return paths


def write_stl(mesh: Mesh, path: Path) -> None:
    facets = np.zeros(len(mesh.triangles), _FACET)
    facets["corners"] = corners = (mesh.vertices * _RAS_TO_LPS)[mesh.triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    with atomic_path(path) as scratch:
        scratch.write_bytes(_HEADER + len(facets).to_bytes(4, "little") + facets.tobytes())


def _names(stem: str) -> Iterator[str]:
    stem = "".join(c if c.isalnum() or c in "-_" else "_" for c in stem)
    yield f"{stem}.stl"
    for copy in itertools.count(2):
        yield f"{stem}_{copy}.stl"
