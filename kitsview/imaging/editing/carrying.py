"""Takes edits from the grid that they were drawn on back to the source mask's own."""

from dataclasses import replace

import numpy as np

from kitsview.imaging.editing.edges import joined, without
from kitsview.imaging.formats.layers import overlap
from kitsview.imaging.grid import Grid, box_corners
from kitsview.imaging.mask import Mask
from kitsview.imaging.matching import on_grid, resample
from kitsview.imaging.region import Region, enclosing_box


def carried(edited: Mask, source: Mask) -> Mask:
    """The source with the edits. Only what changed is resampled, so the rest stays exact.

    Its grid grows, on the same lattice, only if something was drawn beyond it.
    """
    if source.grid.same_as(edited.grid):
        return replace(on_grid(edited, source.grid), path=source.path)
    shown = on_grid(source, edited.grid)
    added = {value: without(r, shown.region(value)) for value, r in edited.regions.items()}
    grid = _holding(source.grid, [region for region in added.values() if region.voxels])
    kept = {
        value: without(region, resample(without(shown.region(value), edited.region(value)), grid))
        for value, region in on_grid(source, grid).regions.items()
    }
    # A finer source has voxels that the edited grid never showed. They keep their labels.
    occupied = [] if overlap(source.regions.values()) else list(kept.values())
    for value, region in added.items():
        gained = resample(region, grid)
        for other in occupied:
            gained = without(gained, other)
        kept[value] = joined(kept.get(value, Region.empty(grid)), gained)
    regions = {value: region for value, region in sorted(kept.items()) if region.voxels}
    return Mask(grid, regions, edited.labels, source.path)


def same_voxels(one: Mask, other: Mask) -> bool:
    return (
        one.grid.same_as(other.grid)
        and one.regions.keys() == other.regions.keys()
        and all(np.array_equal(r.runs, other.regions[v].runs) for v, r in one.regions.items())
    )


def _holding(grid: Grid, regions: list[Region]) -> Grid:
    if not regions:
        return grid
    corners = grid.to_index(regions[0].grid.to_world(box_corners(*enclosing_box(*regions))))
    low = np.floor(corners.min(axis=0)).astype(np.int64)
    roomy = grid.box(low, np.ceil(corners.max(axis=0)).astype(np.int64) + 1)
    landed = [moved for region in regions if (moved := resample(region, roomy)).voxels]
    if not landed:
        return grid
    first, last = enclosing_box(*landed)
    return grid.box(np.minimum(first + low, 0), np.maximum(last + low, grid.shape))
