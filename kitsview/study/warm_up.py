"""Compiles the kernels, or loads them from their cache, by using each once."""

import numpy as np

from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume


def warm_up_everything() -> None:
    from kitsview.imaging.camera import Camera
    from kitsview.imaging.meshes import mesh_of
    from kitsview.imaging.radiomics import extraction
    from kitsview.imaging.rendering import Body, render
    from kitsview.stats.learning import learners

    region = warm_up().region(1)
    render([Body(mesh_of(region), (255, 255, 255), False)], Camera(), 8, 8)
    extraction.warm_up()
    learners.warm_up()


def warm_up() -> Mask:
    """What measuring and the Perturb sliders need. Returns the small mask that was used."""
    from kitsview.imaging.agreement import Agreement
    from kitsview.imaging.morphometry import measure_mask
    from kitsview.imaging.perturbation import Perturbation

    array = np.zeros((8, 40, 8), np.uint8, order="F")
    array[2:6, 2:6, 2:6] = 1
    mask = Mask.from_volume(Volume(array, np.eye(4)))
    measure_mask(mask)
    mask.region(1).cropped()
    changed, _ = Perturbation(offset=1, dilate=1, noise=1, shift=(0, 30, 0)).apply(mask.region(1))
    agreement = Agreement(mask.region(1), changed)
    _ = agreement.hausdorff_mm, agreement.surface_dice
    return mask
