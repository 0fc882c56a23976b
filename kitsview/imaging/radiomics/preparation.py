"""IBSI's processing chain: resample, re-segment, filter and discretise, in the region's box."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.columns import count_of
from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.imaging.grid import Grid
from kitsview.imaging.radiomics.bins import Bins
from kitsview.imaging.radiomics.distribution import Distribution
from kitsview.imaging.radiomics.hounsfield import with_fitting_edge
from kitsview.imaging.radiomics.resampling import Lattice
from kitsview.imaging.radiomics.settings import MAX_GREY_LEVELS, Settings
from kitsview.imaging.radiomics.voxels import painted, region_of, shifted, subset, values_in
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

PEAK_RADIUS_MM = (3000 / 4 / np.pi) ** (1 / 3)
"""Of a sphere of 1 cm³."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """A region ready for its features. Arrays cover `grid`, in the image's own axis order."""

    settings: Settings
    grid: Grid
    """The region's box on the resampled lattice, with the margin that the settings need."""
    intensities: NDArray[Any] | None = field(repr=False)
    """After resampling and the filter: int16 or float64, and maybe a view of the image."""
    morphological_region: Region
    intensity_region: Region
    """What re-segmentation keeps, less any voxel that is not a number."""
    values: NDArray[Any] = field(repr=False)
    """The intensities of `intensity_region`, in the order of its runs."""
    notes: tuple[str, ...] = ()

    @cached_property
    def morphological_mask(self) -> NDArray[np.bool_]:
        return painted(self.morphological_region)

    @cached_property
    def intensity_mask(self) -> NDArray[np.bool_]:
        return painted(self.intensity_region)

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution.of(self.values)

    @cached_property
    def bins(self) -> Bins:
        if not len(self.values):
            return Bins(0.0, 1.0, 0)
        lowest, highest = self.distribution.values[[0, -1]].tolist()
        settings = self.settings
        if settings.bin_count:
            return Bins.fixed_count(lowest, highest, settings.bin_count)
        assert settings.bin_width
        starts = (settings.lower_edge, settings.known_range[0], lowest)
        start = next(start for start in starts if start is not None)
        return Bins.fixed_width(start, highest, settings.bin_width, MAX_GREY_LEVELS)

    @cached_property
    def histogram(self) -> NDArray[np.int64]:
        """Voxels at each grey level from 1; `bins.edges` has the intensities between them."""
        levels = self.bins.levels(self.distribution.values) - 1
        return np.bincount(levels, self.distribution.counts, self.bins.count).astype(np.int64)

    @cached_property
    def levels(self) -> NDArray[np.uint16]:
        """Grey levels, and 0 outside the intensity mask."""
        levels = np.zeros(self.grid.shape, np.uint16, order="F")
        levels.T[self.intensity_mask.T] = self.bins.levels(self.values)
        return levels


def prepare(image: Volume | None, region: Region, settings: Settings) -> Prepared:
    if image is not None and not image.grid.same_as(region.grid):
        raise InputError(
            f"The mask ({region.grid}) is not on the grid of the image ({image.grid}).",
            "Resample the mask onto the image first.",
            image.path,
        )
    if not region.voxels:
        nothing = Region.empty(region.grid.box((0, 0, 0), (1, 1, 1)))
        blank = None if image is None else np.full((1, 1, 1), np.nan)
        notes = ("The region is empty, so its features are blank.",)
        return Prepared(settings, nothing.grid, blank, nothing, nothing, np.empty(0), notes)

    lattice = Lattice(region.grid, settings)
    no_margin = np.zeros(3, np.int64)
    box = lattice.box_around(region, no_margin if image is None else _margin(lattice))
    if image is not None and settings.filter and settings.filter.boundary == "periodic":
        wraps = (box[0] == 0) | (box[1] == lattice.shape)  # to the image's far side, not the box's
        box = np.where(wraps, 0, box[0]), np.where(wraps, lattice.shape, box[1])
    grid = lattice.grid(box)
    if lattice.is_new:
        tight = lattice.box_around(region, no_margin)
        shape = shifted(region_of(lattice.mask(region, tight), grid), tight[0] - box[0], grid)
    else:
        shape = shifted(region, -box[0], grid)
    lost = () if shape.voxels else ("Resampling leaves no voxel, so the features are blank.",)
    if image is None:
        return Prepared(settings, grid, None, shape, Region.empty(grid), np.empty(0), lost)

    intensities = lattice.image(image.array, box)
    kept, values, dropped = _resegment(intensities, shape, settings)
    if settings.filter is not None and kept.voxels:
        response = settings.filter.apply(intensities.astype(np.float64), grid)
        intensities = np.asfortranarray(response, np.float64)
        values = values_in(intensities, kept)
    settings, doubts = with_fitting_edge(settings, image.array)
    return Prepared(settings, grid, intensities, shape, kept, values, lost + dropped + doubts)


def _margin(lattice: Lattice) -> NDArray[np.int64] | None:
    settings = lattice.settings
    margin = np.zeros(3, np.int64)
    if "local" in settings.families:
        per_mm = np.linalg.norm(lattice.source.inverse_steps, axis=1) / lattice.steps
        margin += np.minimum(PEAK_RADIUS_MM * per_mm, lattice.shape).astype(np.int64)
    if settings.filter is None:
        return margin
    reach = settings.filter.margin(lattice.spacing)
    return None if reach is None else margin + np.asarray(reach, np.int64)


def _resegment(
    intensities: NDArray[Any], shape: Region, settings: Settings
) -> tuple[Region, NDArray[Any], tuple[str, ...]]:
    values = values_in(intensities, shape)
    if values.dtype == np.int16 and not (settings.range or settings.outlier_sigma):
        return shape, values, ()
    keep = np.isfinite(values)
    notes = []
    if missing := len(values) - np.count_nonzero(keep):
        notes.append(f"Left out for not being a number: {count_of(int(missing), 'voxel')}.")
    low, high = settings.range or (None, None)
    if low is not None:
        keep &= values >= low
    if high is not None:
        keep &= values <= high
    if settings.outlier_sigma and keep.any():
        spread = Distribution.of(values[keep])
        keep &= np.abs(values - spread.mean) <= settings.outlier_sigma * spread.variance**0.5
    if keep.all():
        return shape, values, tuple(notes)
    if not keep.any():
        notes.append("Re-segmentation leaves no voxel, so only the shape is measured.")
    return subset(shape, keep), values[keep], tuple(notes)
