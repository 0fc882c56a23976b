"""The features of one region."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kitsview.core.context import Progress, no_progress
from kitsview.imaging.radiomics import intensity
from kitsview.imaging.radiomics.dictionary import feature_dictionary
from kitsview.imaging.radiomics.preparation import Prepared, prepare
from kitsview.imaging.radiomics.settings import Settings
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

_FAMILIES: dict[str, Callable[[Prepared], dict[str, float]]] = {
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
    found: dict[str, float] = {}
    for family in prepared.settings.families:
        if family in _FAMILIES and len(prepared.values):
            found |= _FAMILIES[family](prepared)
    progress(1.0)
    tags = feature_dictionary(prepared.settings, prepared.intensities is not None)
    return Features({tag: float(found.get(tag, np.nan)) for tag in tags}, prepared.notes)
