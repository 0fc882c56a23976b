"""Every feature that a preset asks of one region of a mask: IBSI's, and a lesion's own."""

from dataclasses import replace

import numpy as np

from kitsview.core.columns import count_of
from kitsview.core.context import Progress, no_progress
from kitsview.imaging.bitmap import difference
from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.radiomics import kidney, nephrometry
from kitsview.imaging.radiomics.extraction import Features, extract_prepared
from kitsview.imaging.radiomics.preparation import Prepared
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume


def ibsi_features(prepared: Prepared, progress: Progress = no_progress) -> Features:
    features = extract_prepared(prepared, progress)
    edge = prepared.settings.lower_edge
    if edge is None or not (below := int(np.count_nonzero(prepared.values < edge))):
        return features
    note = f"Counted in the first bin for lying below {edge:g}: {count_of(below, 'voxel')}."
    return replace(features, notes=(*features.notes, note))


def kidney_features(
    image: Volume | None, mask: Mask, label: int, lesion: Region
) -> dict[str, float]:
    """Of one part of a label. The kidney has none, and a mask with no kidney only some."""
    kidney_label = mask.labels.find("kidney")
    if label == kidney_label or not lesion.voxels:
        return {}
    host = nephrometry.host_kidney(lesion, difference(mask.region(kidney_label or 0), lesion))
    values = {}
    if image is not None:
        others = mask.region(*(value for value in mask.regions if value != kidney_label))
        values = kidney.attenuation(image, lesion, host, others)
    if kidney_label is None:
        return {name: own for name, own in values.items() if name not in kidney.NEED_A_KIDNEY}
    return values | nephrometry.estimates(lesion, host)


def largest_parts(region: Region, count: int) -> list[Region]:
    """In the order of their ranks in the `lesions` table."""
    if not region.voxels or not count:
        return []
    parts = Parts.connected(region)
    return [parts[n] for n in np.lexsort((*parts.centroids.round(3).T, -parts.voxels))[:count]]
