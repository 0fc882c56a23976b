"""Labels that overlap, sorted into as few label arrays as hold them whole."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume


def layers_of(mask: Mask) -> list[list[int]]:
    """The labels of each layer. There is always a first layer."""
    if not overlap(mask.regions.values()):
        return [list(mask.regions)]
    layers: list[list[int]] = []
    for label in mask.regions:
        for layer in layers:
            if not overlap(mask.regions[value] for value in (*layer, label)):
                layer.append(label)
                break
        else:
            layers.append([label])
    return layers


def layered_volume(mask: Mask) -> Volume:
    """The label array, with `layers` where one array would hide a part of some label."""
    volume, layers = mask.to_volume(), layers_of(mask)
    if len(layers) == 1:
        return volume
    arrays = tuple(np.zeros(mask.grid.shape, volume.array.dtype, order="F") for _ in layers)
    for array, layer in zip(arrays, layers, strict=True):
        for label in layer:
            mask.regions[label].paint(array, label)
    return replace(volume, layers=arrays)


def overlap(regions: Iterable[Region]) -> bool:
    spans = [np.empty((0, 2), np.int64)]
    for region in regions:
        length, rows, _ = region.grid.shape
        spans.append(
            region.runs[:, :2] + (region.runs[:, 3:] * rows + region.runs[:, 2:3]) * length
        )
    starts, stops = np.sort(np.concatenate(spans), axis=0, kind="stable").T
    return bool((starts[1:] < stops[:-1]).any())
