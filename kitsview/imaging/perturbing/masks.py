"""A whole mask with one label's contour changed, and its neighbours following."""

import zlib
from collections.abc import Collection

import numpy as np

from kitsview.imaging import point_tree
from kitsview.imaging.bitmap import difference, union
from kitsview.imaging.editing.edges import common, from_voxels, voxels_of
from kitsview.imaging.editing.labelling import with_regions
from kitsview.imaging.mask import Mask
from kitsview.imaging.perturbing.contour import Contour, Seed
from kitsview.imaging.perturbing.disagreement import CORRELATION_MM, RANDOM_MM
from kitsview.imaging.perturbing.voxel_steps import dilate_voxels
from kitsview.imaging.region import Region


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
    if label not in mask.regions:
        return mask
    changed = Contour.of(mask.regions[label]).moved(bias_mm, random_mm, seed, correlation_mm)
    return redrawn(mask, label, kept_out(mask, label, changed, keep_out))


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
    grid, original = mask.grid, mask.region(label)
    rim = difference(dilate_voxels(original, 1), original)
    touching = {
        value: part
        for value, other in mask.regions.items()
        if value != label and (part := common(other, rim)).voxels
    }
    mask, lost = mask.with_region(label, changed), voxels_of(difference(original, changed))
    if not (touching and len(lost)):
        return mask
    touching = {0: difference(rim, union(*touching.values())), **touching}
    heirs = [value for value, part in touching.items() if part.voxels]
    positions = grid.to_world(lost)
    squares = [
        point_tree.nearest_squared(positions, grid.to_world(voxels_of(touching[value])))
        for value in heirs
    ]
    nearest = np.round(squares, 6).argmin(axis=0)
    grown = {
        value: union(mask.region(value), from_voxels(grid, lost[nearest == n]))
        for n, value in enumerate(heirs)
        if value
    }
    return with_regions(mask, grown)
