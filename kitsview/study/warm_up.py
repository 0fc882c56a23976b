"""Compiles the kernels, or loads them from their cache, by using each once."""

import numpy as np

from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume


def warm_up() -> None:
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.morphometry import measure_mask
    from kitsview.imaging.perturbation import Perturbation

    array = np.zeros((8, 40, 8), np.uint8, order="F")
    array[2:6, 2:6, 2:6] = 1
    mask = Mask.from_volume(Volume(array, np.eye(4)))
    measure_mask(mask)
    mask.region(1).cropped()
    changed, _ = Perturbation(dilate=1, noise=1, shift=(0, 30, 0)).apply(mask.region(1))
    agreement = Agreement(mask.region(1), changed)
    _ = agreement.hausdorff_mm, agreement.surface_dice
