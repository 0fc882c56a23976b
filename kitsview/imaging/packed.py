"""Masks held compressed, while they are out of use."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from isal import isal_zlib

from kitsview.imaging.editing.edges import Edges, edges_of, from_edges
from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask
from kitsview.imaging.region import Region

PackedRegion = Callable[[], Region]


def packed_edges(edges: Edges) -> bytes:
    # A grid has under 2³³ positions, so a gap can need more than 32 bits.
    return isal_zlib.compress(np.diff(edges, prepend=0).tobytes())


def unpacked_edges(packed: bytes) -> Edges:
    return np.frombuffer(isal_zlib.decompress(packed), np.int64).cumsum()


def packed_region(region: Region) -> PackedRegion:
    return partial(_region, region.grid, packed_edges(edges_of(region)))


def packed_mask(mask: Mask) -> Callable[[], Mask]:
    regions = {label: packed_region(own) for label, own in mask.regions.items()}
    return partial(_mask, replace(mask, regions={}), regions)


def _region(grid: Grid, packed: bytes) -> Region:
    return from_edges(grid, unpacked_edges(packed))


def _mask(empty: Mask, regions: dict[int, PackedRegion]) -> Mask:
    return replace(empty, regions={label: own() for label, own in regions.items()})
