"""The features of one region."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from kitsview.core.columns import count_of
from kitsview.core.context import Progress, no_progress
from kitsview.imaging.radiomics import intensity
from kitsview.imaging.radiomics.dictionary import feature_dictionary, scope
from kitsview.imaging.radiomics.peaks import peak_features
from kitsview.imaging.radiomics.preparation import Prepared, prepare
from kitsview.imaging.radiomics.settings import FAMILIES, Settings
from kitsview.imaging.radiomics.shape.features import morphology_features
from kitsview.imaging.radiomics.spatial import spatial_features
from kitsview.imaging.radiomics.tasks import side_by_side
from kitsview.imaging.radiomics.texture.aggregation import BUILDERS, merged_glcm, texture_features
from kitsview.imaging.radiomics.texture.levels import Levels
from kitsview.imaging.radiomics.voxels import region_of
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

__all__ = ["Features", "extract", "extract_prepared", "merged_glcm", "warm_up"]

Task = Callable[[], dict[str, float]]

_FROM_INTENSITIES = {
    "intensity": intensity.statistics,
    "histogram": intensity.histogram_features,
    "ivh": intensity.ivh_features,
}


@dataclass(frozen=True)
class Features:
    values: dict[str, float]
    """Every tag of `feature_dictionary`, in its order. NaN is a blank, which a note explains."""
    notes: tuple[str, ...] = ()


def extract(
    image: Volume | None, region: Region, settings: Settings, progress: Progress = no_progress
) -> Features:
    """Without an image, only the morphology of the mask."""
    return extract_prepared(prepare(image, region, settings), progress)


def extract_prepared(prepared: Prepared, progress: Progress = no_progress) -> Features:
    progress(0.0)
    spatial = "spatial" in prepared.settings.families and len(prepared.values) > 1
    share = 0.1 if spatial else 1.0
    found: dict[str, float] = {}
    for values in side_by_side(_tasks(prepared), lambda done: progress(share * done)):
        found |= values
    if spatial:
        found |= spatial_features(prepared, lambda done: progress(share + (1 - share) * done))
    progress(1.0)
    tags = feature_dictionary(prepared.settings, prepared.intensities is not None)
    values = {tag: float(found.get(tag, math.nan)) for tag in tags}
    return Features(values, prepared.notes + _notes(prepared, values))


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    array = np.arange(512).reshape(8, 8, 8, order="F")
    region = region_of(array % 3 > 0)
    for values in (array, array + 0.5):  # whole numbers and fractions have kernels of their own
        image = Volume(values, region.grid.affine)
        extract(image, region, Settings(FAMILIES, ("2D_avg", "3D_avg")))
        for rounding in (True, False):
            prepare(image, region, Settings(resample_mm=2, rounding=rounding))


def _tasks(prepared: Prepared) -> list[Task]:
    """Morphology is mostly Python and the peaks are one kernel, so they go well side by side."""
    settings = prepared.settings
    tasks: list[Task] = []
    if "morphology" in settings.families and prepared.morphological_region.voxels:
        tasks.append(partial(morphology_features, prepared))
    if "local" in settings.families and len(prepared.values):
        tasks.append(partial(peak_features, prepared))
    if "texture" in settings.families and len(prepared.values) > 1:
        scopes = set(map(scope, settings.aggregations))
        views = [Levels.of_slices(prepared)] if scopes - {"3D"} else []
        views += [[Levels.of_volume(prepared)]] if "3D" in scopes else []
        tasks += [partial(texture_features, prepared, b, view) for view in views for b in BUILDERS]
    if len(prepared.values):
        chosen = [f for family, f in _FROM_INTENSITIES.items() if family in settings.families]
        tasks += [partial(features, prepared) for features in chosen]
    return tasks


def _notes(prepared: Prepared, values: dict[str, float]) -> tuple[str, ...]:
    settings, voxels = prepared.settings, len(prepared.values)
    blank = [tag for tag, value in values.items() if math.isnan(value)]
    notes = []
    if voxels and settings.is_binned:
        if voxels == 1:
            notes.append("The region is one voxel, which has no neighbour, so texture is blank.")
            tags = feature_dictionary(settings)
            blank = [tag for tag in blank if tags[tag].family != "texture"]
        elif np.count_nonzero(prepared.histogram) == 1:
            notes.append("The region has one grey level, so its texture features say little.")
        below = prepared.distribution.between(-math.inf, prepared.bins.start - 1e-9).counts
        if len(below):
            count = count_of(int(below.sum()), "voxel")
            notes.append(f"Below the lower bin edge, and so in the first bin: {count}.")
    if blank and (voxels or not prepared.notes):
        named = ", ".join(blank[:4]) + (f" and {len(blank) - 4} more" if blank[4:] else "")
        notes.append(f"Blank, since this region makes them divide by zero: {named}.")
    return tuple(notes)
