"""The features that a lesion has beyond IBSI's, from the labels around it."""

import numpy as np

from kitsview.imaging.bitmap import difference
from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.radiomics import kidney, nephrometry
from kitsview.imaging.radiomics.preset import is_lesion
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume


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
        cm3 = mask.grid.voxel_volume / 1000
        lesions = {
            value
            for value, region in mask.regions.items()
            if is_lesion(value, mask.labels[value].name, region.voxels * cm3)
        }
        others = mask.region(*sorted({label, *lesions}))
        values = kidney.attenuation(image, lesion, host, others)
    if kidney_label is None:
        return {name: own for name, own in values.items() if name not in kidney.NEED_A_KIDNEY}
    return values | nephrometry.estimates(lesion, host)


def largest_parts(region: Region, count: int) -> list[Region]:
    """In the order of their ranks in the `lesions` table."""
    if not region.voxels or not count:
        return []
    parts = Parts.connected(region)
    if parts.count == 1:
        return [region]
    return [parts[n] for n in np.lexsort((*parts.centroids.round(3).T, -parts.voxels))[:count]]
