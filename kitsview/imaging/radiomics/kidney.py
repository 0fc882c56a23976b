"""A lesion's attenuation against its surroundings, on the scan's own voxels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.bitmap import difference
from kitsview.imaging.morphology import dilate, erode
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

RIM_MM = 3.0
SHELL_MM = 5.0
NEED_A_KIDNEY = ("parenchyma_mean_hu", "kidney_contrast_hu", "kidney_cnr")


def attenuation(image: Volume, lesion: Region, kidney: Region, others: Region) -> dict[str, float]:
    """The regions lie on the image's grid. `others` are lesions, which the shell leaves out."""
    core = erode(lesion, RIM_MM)
    shell = difference(difference(dilate(lesion, SHELL_MM), lesion), others)
    (own, _), (tissue, noise), (rim, _), (centre, _), (around, spread) = (
        mean_and_sd(values_in(image, region))
        for region in (lesion, kidney, difference(lesion, core), core, shell)
    )
    return {
        "parenchyma_mean_hu": tissue,
        "kidney_contrast_hu": own - tissue,
        "kidney_cnr": abs(own - tissue) / noise if noise > 0 else np.nan,
        "rim_mean_hu": rim,
        "core_mean_hu": centre,
        "rim_core_contrast_hu": rim - centre,
        "shell_mean_hu": around,
        "shell_sd_hu": spread,
    }


def values_in(image: Volume, region: Region) -> NDArray[Any]:
    inside = region.cropped().view(bool)
    return image.array[tuple(map(slice, *region.box))].T[inside.T]


def mean_and_sd(values: NDArray[Any]) -> tuple[float, float]:
    """Of those that are numbers. Both are NaN if none is."""
    known = values[np.isfinite(values)].astype(np.float64)
    return (float(known.mean()), float(known.std())) if len(known) else (np.nan, np.nan)
