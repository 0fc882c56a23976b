"""How two regions on one grid meet: the area that they share, or the gap between them."""

import numpy as np

from kitsview.imaging import cubes
from kitsview.imaging.bitmap import Frame
from kitsview.imaging.region import Region
from kitsview.imaging.surfaces import Surface, frame_for

_LOWER_CORNERS = ((4, 0b00001111), (1, 0b01010101), (2, 0b00110011))
"""For each array axis: a step along it in a block's code, and the corners that can take it."""


def contact_area(region: Region, other: Region) -> float:
    """Square millimetres of the region's mesh that face the other region.

    Each block's mesh counts by the share of its exposed voxel faces that lie against `other`, so
    the contact area of a wholly buried region is its whole mesh surface.
    """
    if not region.voxels or not other.voxels:
        return 0.0
    grid = region.grid
    frame = Frame.around(grid, region.box, 1)
    voxels = frame.draw(region)
    blocks = Surface.mesh_blocks(frame, voxels)
    own, facing = blocks.block_codes(voxels), blocks.block_codes(frame.draw(other) & ~voxels)
    own, facing = own[facing > 0], facing[facing > 0]
    face_sizes = np.linalg.norm(np.linalg.inv(grid.steps), axis=1) * grid.voxel_volume
    touching = np.zeros(len(own))
    for size, (step, lower) in zip(face_sizes, _LOWER_CORNERS, strict=True):
        touching += (
            size / 4 * np.bitwise_count(lower & (own & facing >> step | facing & own >> step))
        )
    return float((cubes.mesh_areas(grid)[own] * touching / cubes.face_areas(grid)[own]).sum())


def gap_mm(region: Region, other: Region) -> float:
    """0 if the regions overlap or share a face, else the distance between their nearest voxel
    centres. It is infinite if one is empty."""
    if not region.voxels or not other.voxels:
        return np.inf
    if contact_area(region, other):
        return 0.0
    frame = frame_for(region, other)
    voxels = frame.draw(region), frame.draw(other)
    if (voxels[0] & voxels[1]).any():
        return 0.0
    near, far = (Surface.border_voxels(frame, words) for words in voxels)
    return float(near.distances_to(far).min())
