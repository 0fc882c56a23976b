"""What a U-Net learns from: each training case's planes, and patches drawn from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kitsview.imaging.augmentation import Augmentation
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import check_fit, on_grid
from kitsview.imaging.planes import Planes
from kitsview.imaging.volume import Volume
from kitsview.networks.design import AIR_HU, SegmenterDesign, windowed

_EMPTY_PLANES = 32
"""Of the planes without a label, so many are kept, which bounds the memory of a long scan."""
_ANCHORS = 1000
_ON_A_LABEL = 0.6


@dataclass(frozen=True, eq=False)
class Slab:
    planes: NDArray[np.float16]
    stacks: NDArray[np.integer]
    """For each plane of `classes`, the `planes` that the network sees."""
    classes: NDArray[np.uint8]
    """0 for the background, then the design's labels in order."""
    anchors: Mapping[int, NDArray[np.integer]]
    """Points × (plane, row, column) of each class that the case has. Those of 0 are the body's."""


def slab_of(scan: Volume, mask: Mask, design: SegmenterDesign) -> Slab:
    check_fit(mask, scan.grid)
    regions = on_grid(mask, scan.grid).regions
    planes = Planes.covering(scan.grid, design.spacing)
    image = planes.sample(scan.array, AIR_HU)
    classes = np.zeros(planes.shape, np.uint8)
    most, labelled = np.zeros_like(image), np.zeros_like(image)
    for number, value in enumerate(design.labels, 1):
        if value in regions:
            share = planes.share_of(regions[value])
            classes[(share >= most) & (share > 0)] = number
            most, labelled = np.maximum(most, share), labelled + share
    classes[labelled < 0.5] = 0

    is_kept = np.asarray(classes.any(axis=(1, 2)))
    empty = np.flatnonzero(~is_kept)
    is_kept[empty[:: max(-(-len(empty) // _EMPTY_PLANES), 1)]] = True
    middles = np.flatnonzero(is_kept)
    used, stacks = np.unique(design.neighbours(middles, len(image)), return_inverse=True)
    classes, body = classes[middles], image[middles] > design.window[0]
    anchors = {0: _some_points(body | ~body.any())}
    anchors |= {int(own): _some_points(classes == own) for own in np.unique(classes[classes > 0])}
    limit = np.finfo(np.float16).max
    kept = image[used].clip(-limit, limit).astype(np.float16)
    return Slab(kept, stacks.reshape(len(middles), -1), classes, anchors)


def draw_patches(
    slabs: Sequence[Slab],
    design: SegmenterDesign,
    side: int,
    augmentation: Augmentation,
    count: int,
    random: np.random.Generator,
) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    """The label is drawn before the case, or one that few cases have may never be learnt."""
    images, classes = [], []
    labels = sorted({own for slab in slabs for own in slab.anchors if own})
    for _ in range(count):
        label = int(random.choice(labels)) if labels and random.random() < _ON_A_LABEL else 0
        having = [slab for slab in slabs if label in slab.anchors]
        slab = having[int(random.integers(len(having)))]
        points = slab.anchors[label]
        plane, *centre = points[random.integers(len(points))]
        image, moved = augmentation.draw(random).apply(
            slab.planes[slab.stacks[plane]],
            slab.classes[plane],
            design.pixel_mm,
            random,
            centre + random.integers(-side // 4, side // 4, 2) + 0.5,
            side,
        )
        images.append(image)
        classes.append(moved)
    return windowed(np.stack(images), design.window), np.stack(classes)


def _some_points(chosen: NDArray[np.bool_]) -> NDArray[np.integer]:
    places = np.flatnonzero(chosen)
    some = np.random.default_rng(0).choice(places, min(len(places), _ANCHORS), replace=False)
    return np.column_stack(np.unravel_index(some, chosen.shape))
