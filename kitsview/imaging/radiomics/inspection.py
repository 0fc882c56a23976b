"""One region's features, with the histogram and co-occurrence matrix behind them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.imaging.mask import Mask
from kitsview.imaging.radiomics.extraction import extract_prepared, merged_glcm
from kitsview.imaging.radiomics.lesion import kidney_features, largest_parts
from kitsview.imaging.radiomics.preparation import prepare
from kitsview.imaging.radiomics.preset import Preset
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume


@dataclass(frozen=True)
class Inspection:
    """The plots span only the grey levels from the lowest that occurs to the highest."""

    values: dict[str, float]
    notes: tuple[str, ...]
    first_level: int
    edges: NDArray[np.float64]
    histogram: NDArray[np.int64]
    cooccurrence: NDArray[np.float64]
    """Per cent of the pairs of neighbours, over all directions."""


def inspect(
    image: Volume | None,
    mask: Mask,
    label: int,
    region: Region,
    preset: Preset,
    progress: Progress = no_progress,
) -> Inspection:
    """`region` is the label's own, or a changed one that stands in for it."""
    prepared = prepare(image, region, preset.settings)
    found = extract_prepared(prepared, progress)
    values, notes = dict(found.values), found.notes
    parts = largest_parts(region, 2)
    if parts and "kidney" in preset.lesion_families:
        others = mask if region is mask.regions.get(label) else mask.with_region(label, region)
        values |= kidney_features(image, others, label, parts[0])
    if len(parts) > 1:
        notes = (*notes, "The label's parts are taken together.")
    if not len(prepared.values):
        return Inspection(values, notes, 1, np.empty(0), np.empty(0, np.int64), np.empty((0, 0)))
    used = np.flatnonzero(prepared.histogram)
    first, end = int(used[0]), int(used[-1]) + 1
    pairs = merged_glcm(prepared)[first:end, first:end]
    return Inspection(
        values,
        notes,
        first + 1,
        prepared.bins.edges[first : end + 1],
        prepared.histogram[first:end],
        100 * pairs / (pairs.sum() or 1),
    )
