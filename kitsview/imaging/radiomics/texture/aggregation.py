"""Which matrices are merged, and over which the features are then averaged."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.radiomics.dictionary import DIRECTED, scope
from kitsview.imaging.radiomics.preparation import Prepared
from kitsview.imaging.radiomics.texture.formulas import STEMS, features
from kitsview.imaging.radiomics.texture.levels import Levels
from kitsview.imaging.radiomics.texture.lines import line_matrices
from kitsview.imaging.radiomics.texture.matrices import Floats, Indices, Matrices
from kitsview.imaging.radiomics.texture.neighbourhoods import neighbourhood_matrices
from kitsview.imaging.radiomics.texture.zones import zone_matrices

Builder = Callable[[Levels], tuple[Matrices, Matrices]]

BUILDERS: dict[Builder, tuple[str, str]] = {
    line_matrices: ("cm", "rlm"),
    zone_matrices: ("szm", "dzm"),
    neighbourhood_matrices: ("ngt", "ngl"),
}


def texture_features(
    prepared: Prepared, builder: Builder, pieces: Sequence[Levels]
) -> dict[str, float]:
    """The features of one builder's families. The pieces are the volume, or its slices."""
    flat = pieces[0].flat
    wanted = [name for name in prepared.settings.aggregations if (scope(name) != "3D") == flat]
    voxels = _voxels_by_slice(prepared) if flat else np.array([len(prepared.values)], float)
    by_family = zip(*map(builder, pieces), strict=True)
    found: dict[str, float] = {}
    for family, stacks in zip(BUILDERS[builder], by_family, strict=True):
        matrices = Matrices.stacked(stacks)
        by_page = voxels.repeat(stacks[0].pages)
        for name in wanted if family in DIRECTED else dict.fromkeys(map(scope, wanted)):
            into = _merged_into(name, len(pieces), stacks[0].pages)
            merged_voxels = np.asarray(np.bincount(into, by_page), np.float64)
            rows = features(family, matrices.merged(into), merged_voxels, prepared.bins.count)
            if len(rows):
                means = rows.sum(axis=0) / len(rows) if len(rows) > 1 else rows[0]
                found.update(zip(_tags(family, name), means.tolist(), strict=True))
    return found


def merged_glcm(prepared: Prepared) -> NDArray[np.float64]:
    """The symmetric counts over all 13 directions. Row and column 0 are grey level 1."""
    counts = np.zeros((prepared.bins.count, prepared.bins.count))
    if len(prepared.values):
        pairs, _ = line_matrices(Levels.of_volume(prepared))
        np.add.at(counts, (pairs.level - 1, pairs.column - 1), pairs.amount)
    return counts + counts.T


@lru_cache(maxsize=64)
def _merged_into(name: str, pieces: int, directions: int) -> Indices:
    piece, direction = np.divmod(np.arange(pieces * directions), directions)
    if name in ("2D_avg", "3D_avg"):
        return np.arange(len(piece))
    if name == "2_5D_avg":
        return direction
    return 0 * piece if name.startswith("2_5D") else piece


def _voxels_by_slice(prepared: Prepared) -> Floats:
    across = prepared.grid.anatomical_axes[:2]
    counts = prepared.intensity_mask.sum(axis=across)
    return counts[counts > 0].astype(np.float64)


@cache
def _tags(family: str, aggregation: str) -> list[str]:
    return [f"{stem}_{aggregation}" for stem in STEMS[family]]
