"""A trained U-Net's mask of a whole scan, on the scan's own grid."""

from dataclasses import replace

import numpy as np
import torch

from kitsview.core.context import Progress, no_progress
from kitsview.imaging.bitmap import difference, union
from kitsview.imaging.label_roles import kidney_labels, lesion_labels
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.parts import Parts
from kitsview.imaging.planes import Floats, Planes
from kitsview.imaging.volume import Volume
from kitsview.networks.architectures import restored
from kitsview.networks.checkpoint import Weights
from kitsview.networks.design import AIR_HU, SegmenterDesign, windowed
from kitsview.networks.devices import as_batch, computing

_BATCH_PIXELS = 2**16
_KIDNEYS = 2


class Segmenter:
    def __init__(self, design: SegmenterDesign, weights: Weights, device: str) -> None:
        self._design, self._device = design, device
        self._network = restored(design, weights, device)

    def segment(self, scan: Volume, progress: Progress = no_progress) -> Mask:
        design = self._design
        planes = Planes.covering(scan.grid, design.spacing)
        chances = self.chances(planes.sample(scan.array, AIR_HU), progress)
        names = {value: Label(own.name, own.color) for value, own in design.labels.items()}
        return mask_from(chances, planes, LabelSet(names, design.unions, design.label_set))

    def chances(self, image: Floats, progress: Progress = no_progress) -> Floats:
        """Labels × slices × rows × columns, of planes in HU."""
        design, count = self._design, len(image)
        image = windowed(image, design.window)
        chances = np.empty((len(design.labels), *image.shape), np.float32)
        step = max(_BATCH_PIXELS // image[0].size, 1)
        with computing(), torch.inference_mode():
            for first in range(0, count, step):
                progress(first / count)
                middles = np.arange(first, min(first + step, count))
                batch = as_batch(image[design.neighbours(middles, count)], self._device)
                own = self._network(batch).softmax(dim=1)[:, 1:]
                chances[:, middles] = own.transpose(0, 1).cpu().numpy()
        return chances


def mask_from(chances: Floats, planes: Planes, labels: LabelSet) -> Mask:
    """A voxel that is more likely labelled than not takes its likeliest label.

    The chances are interpolated, not the labels, so an outline is finer than the planes' pixels.
    """
    grid, labelled = planes.grid, chances.sum(axis=0)
    if not (labelled > 0.5).any():
        return Mask(grid, {}, labels)
    box = planes.box_of(labelled > 0.5)
    inside = planes.restore(labelled, box) > 0.5
    values = np.array(list(labels.labels), np.min_scalar_type(max(labels.labels)))
    array = np.zeros(inside.shape, values.dtype, order="F")
    array[inside] = values[np.argmax([planes.restore(own, box)[inside] for own in chances], axis=0)]
    boxed = Mask.from_volume(Volume(array, grid.box(*box).affine))
    return Mask(grid, {v: own.moved(box[0], grid) for v, own in boxed.regions.items()}, labels)


def without_strays(mask: Mask) -> Mask:
    """Of kidneys and their lesions, taken together, only the two largest pieces that hold kidney.

    A mask with no kidney stays as it is.
    """
    if not (kidneys := kidney_labels(mask)):
        return mask
    renal = [*kidneys, *lesion_labels(mask)]
    whole, kidney = mask.region(*renal), mask.region(*kidneys)
    parts, kept = Parts.connected(whole), []
    for number in np.argsort(-parts.voxels, kind="stable").tolist():
        if difference(part := parts[number], kidney).voxels < part.voxels:
            kept.append(part)
        if len(kept) == _KIDNEYS:
            break
    strays = difference(whole, union(*kept))
    regions = {
        value: difference(own, strays) if value in renal else own
        for value, own in mask.regions.items()
    }
    return replace(mask, regions={value: own for value, own in regions.items() if own.voxels})
