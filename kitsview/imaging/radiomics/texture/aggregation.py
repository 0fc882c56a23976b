"""Which matrices are merged, and over which the features are then averaged."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.radiomics.dictionary import DIRECTED, scope
from kitsview.imaging.radiomics.preparation import Prepared
from kitsview.imaging.radiomics.texture import formulas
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
    voxels = _voxels_by_slice(prepared) if flat else np.array([len(prepared.values)])
    found = {}
    for family, stacks in zip(
        BUILDERS[builder], zip(*map(builder, pieces), strict=True), strict=True
    ):
        names = wanted if family in DIRECTED else list(dict.fromkeys(map(scope, wanted)))
        matrices = Matrices.stacked(stacks)
        piece, direction = np.divmod(np.arange(matrices.pages), stacks[0].pages)
        targets = [_merged_into(name, piece, direction) for name in names]
        merged = Matrices.stacked([matrices.merged(into) for into in targets])
        if not len(merged.amount):
            continue
        by_name = [np.bincount(into, voxels[piece]) for into in targets]
        values = _formulas(prepared, family, merged, np.concatenate(by_name)[merged.used])
        owner = np.arange(len(names)).repeat([len(sizes) for sizes in by_name])[merged.used]
        table = np.array(list(values.values()))
        for index, name in enumerate(names):
            means = table[:, owner == index].mean(axis=1).tolist()
            found |= {f"{family}_{stem}_{name}": v for stem, v in zip(values, means, strict=True)}
    return found


def merged_glcm(prepared: Prepared) -> NDArray[np.float64]:
    """The symmetric counts over all 13 directions. Row and column 0 are grey level 1."""
    counts = np.zeros((prepared.bins.count, prepared.bins.count))
    if len(prepared.values):
        pairs, _ = line_matrices(Levels.of_volume(prepared))
        np.add.at(counts, (pairs.level - 1, pairs.column - 1), pairs.amount)
    return counts + counts.T


def _merged_into(name: str, piece: Indices, direction: Indices) -> Indices:
    if name in ("2D_avg", "3D_avg"):
        return np.arange(len(piece))
    if name == "2_5D_avg":
        return direction
    return np.zeros_like(piece) if name.startswith("2_5D") else piece


def _voxels_by_slice(prepared: Prepared) -> Indices:
    across = prepared.grid.anatomical_axes[:2]
    counts = prepared.intensity_mask.sum(axis=across)
    return counts[counts > 0]


def _formulas(
    prepared: Prepared, family: str, matrices: Matrices, voxels: Floats
) -> formulas.Values:
    if family == "cm":
        return formulas.co_occurrence_features(matrices, prepared.bins.count)
    if family == "ngt":
        return formulas.grey_tone_features(matrices)
    return formulas.emphasis_features(family, matrices, voxels)
