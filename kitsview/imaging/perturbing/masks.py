"""A whole mask with one label's contour changed, and its neighbours following."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from kitsview.imaging import point_tree
from kitsview.imaging.bitmap import difference, union
from kitsview.imaging.editing.edges import common, from_voxels, voxels_of
from kitsview.imaging.label_roles import without_body
from kitsview.imaging.mask import Mask
from kitsview.imaging.perturbing.contour import CUT_SIGMAS, Contour, Seed
from kitsview.imaging.perturbing.disagreement import CORRELATION_MM, RANDOM_MM
from kitsview.imaging.perturbing.voxel_steps import dilate_voxels
from kitsview.imaging.region import Region

_PREPARED: WeakKeyDictionary[Mask, dict[int, tuple[float, "_Neighbours"]]] = WeakKeyDictionary()
"""By label: the deepest displacement that its neighbours are ready for, and they."""


def perturbed_mask(
    mask: Mask,
    label: int,
    bias_mm: float = 0.0,
    random_mm: float = RANDOM_MM,
    seed: Seed = 0,
    correlation_mm: float = CORRELATION_MM,
    keep_out: Collection[int] = (),
) -> Mask:
    """The mask as another reader might have drawn the label. A positive bias is outwards.

    The label is prepared on the first call, and stays so while the mask lives. It may vanish.
    """
    if label not in mask.regions or not (bias_mm or random_mm):
        return mask
    contour = Contour.of(mask.regions[label])
    changed = contour.moved(bias_mm, random_mm, seed, correlation_mm)
    low, prepared = bias_mm - CUT_SIGMAS * abs(random_mm), _PREPARED.setdefault(mask, {})
    deepest, neighbours = prepared.get(label, (0.0, None))
    if neighbours is None or low < deepest:
        deepest = contour.shell(low, low).low
        neighbours = _Neighbours.of(mask, label, contour.moved(deepest))
        prepared[label] = deepest, neighbours
    return neighbours.around(mask, kept_out(mask, label, changed, keep_out))


def draw_seed(seed: int, case: str, draw: int) -> Seed:
    """One that gives each case, and each draw, an error of its own."""
    return seed, zlib.crc32(case.encode(errors="replace")), draw


def kept_out(mask: Mask, label: int, changed: Region, others: Collection[int]) -> Region:
    """The changed label without what it took from these labels."""
    if not (others := set(others) - {label}):
        return changed
    return difference(changed, difference(mask.region(*others), mask.region(label)))


def redrawn(mask: Mask, label: int, changed: Region) -> Mask:
    """Replace a label. What it gives up goes to whatever lay nearest, so no gap opens."""
    return _Neighbours.of(mask, label, changed).around(mask, changed)


@dataclass(frozen=True)
class _Neighbours:
    """The other labels, ready for any contour of one label that still holds a given core."""

    label: int
    widest: dict[int, Region]
    """Each with all that it inherits if only the core is left."""
    overlaps: dict[int, Region]
    """What each shares with the label as drawn, and so keeps."""

    @classmethod
    def of(cls, mask: Mask, label: int, core: Region) -> "_Neighbours":
        original = mask.region(label)
        widest = {value: own for value, own in without_body(mask).regions.items() if value != label}
        overlaps = {value: common(other, original) for value, other in widest.items()}
        for value, share in _shared_out(difference(original, core), original, widest).items():
            widest[value] = union(widest[value], share)
        return cls(label, widest, overlaps)

    def around(self, mask: Mask, changed: Region) -> Mask:
        regions = {**mask.regions, self.label: changed}
        for value, widest in self.widest.items():
            kept = self.overlaps[value]
            regions[value] = difference(
                widest, difference(changed, kept) if kept.voxels else changed
            )
        return replace(mask, regions={v: r for v, r in sorted(regions.items()) if r.voxels})


def _shared_out(lost: Region, original: Region, others: dict[int, Region]) -> dict[int, Region]:
    """Each lost voxel goes to whatever lies nearest beside the original: a label, or nothing."""
    grid, rim = original.grid, difference(dilate_voxels(original, 1), original)
    touching = {value: part for value, own in others.items() if (part := common(own, rim)).voxels}
    if not (touching and lost.voxels):
        return {}
    touching = {0: difference(rim, union(*touching.values())), **touching}
    heirs = [value for value, part in touching.items() if part.voxels]
    voxels = voxels_of(lost)
    positions = grid.to_world(voxels)
    squares = [
        point_tree.nearest_squared(positions, grid.to_world(voxels_of(touching[value])))
        for value in heirs
    ]
    nearest = np.round(squares, 6).argmin(axis=0)
    return {
        value: from_voxels(grid, voxels[nearest == n]) for n, value in enumerate(heirs) if value
    }
