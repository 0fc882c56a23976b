"""A label image, held as one region per label."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import LabelSet
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

MAX_LABELS = 1000
MAX_CHANGES = 40_000_000
_ROUNDING_LIMIT = 0.05
_BLOCK_BYTES = 1 << 20
_CHECK_EVERY = 1 << 20


class NotAMaskError(InputError):
    """The file is a readable image, but its values are not labels."""


@dataclass(frozen=True, eq=False)
class Mask:
    """Regions may overlap, as a DICOM-SEG's can. None is empty."""

    grid: Grid
    regions: Mapping[int, Region] = field(repr=False)
    labels: LabelSet = field(default_factory=LabelSet)
    path: Path | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_blocks(
        cls, blocks: Iterable[NDArray[Any]], grid: Grid, scaling: tuple[float, float] = (1.0, 0.0)
    ) -> "Mask":
        """Build from flat blocks of voxels, first axis fastest, under a slope and intercept."""
        from kitsview.imaging.run_coding import runs_between

        starts, values = _collect_changes(blocks, scaling)
        labels, notes = _as_labels(values)
        changed = np.diff(labels, prepend=0) != 0
        starts, labels = starts[changed], labels[changed]
        stops = np.append(starts[1:], np.prod(grid.shape))
        regions = {}
        for label in np.unique(labels[labels > 0]).tolist():
            own = labels == label
            regions[label] = Region(grid, runs_between(starts[own], stops[own], grid.shape))
        return cls(grid, regions, notes=notes)

    @classmethod
    def from_volume(cls, volume: Volume) -> "Mask":
        layers = [cls.from_blocks(_blocks(a), volume.grid) for a in volume.layers or [volume.array]]
        regions = {label: region for layer in layers for label, region in layer.regions.items()}
        notes = (*volume.notes, *layers[0].notes)
        return cls(volume.grid, dict(sorted(regions.items())), volume.labels, volume.path, notes)

    def region(self, *labels: int) -> Region:
        """The voxels that have any of these labels."""
        present = [self.regions[label] for label in labels if label in self.regions]
        if len(present) < 2:
            return present[0] if present else Region.empty(self.grid)

        from kitsview.imaging.bitmap import union

        return union(*present)

    def with_region(self, label: int, region: Region) -> "Mask":
        """Replace a label. It takes over the voxels of any label that it grows into."""
        from kitsview.imaging.bitmap import difference

        gained = difference(region, self.region(label))
        regions = {value: difference(other, gained) for value, other in self.regions.items()}
        regions[label] = region
        return replace(self, regions={v: r for v, r in sorted(regions.items()) if r.voxels})

    def to_volume(self) -> Volume:
        """The label array. Where regions overlap, it shows the higher label."""
        dtype = np.min_scalar_type(max(self.regions, default=1))
        array = np.zeros(self.grid.shape, dtype, order="F")
        for label, region in self.regions.items():
            region.paint(array, label)
        return Volume(array, self.grid.affine, self.path, self.notes, self.labels)


def _blocks(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise NotAMaskError(f"Its values are of type {array.dtype}.", "Give whole-number labels.")
    slabs = max(1, _BLOCK_BYTES // array[:, :, 0].nbytes)
    for first in range(0, array.shape[2], slabs):
        yield array[:, :, first : first + slabs].ravel(order="F")


def _collect_changes(
    blocks: Iterable[NDArray[Any]], scaling: tuple[float, float]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    from kitsview.imaging.run_coding import value_changes

    slope, intercept = scaling
    starts, values = [np.zeros(1, np.int64)], [np.zeros(1)]
    count = checked = 0
    for block_starts, block_values in value_changes(blocks):
        starts.append(block_starts)
        values.append(block_values)
        count += len(block_starts)
        if count - checked > _CHECK_EVERY:  # refuse a CT before it fills the memory
            _as_labels(block_values.astype(float) * slope + intercept)
            checked = count
        if count > MAX_CHANGES:
            raise NotAMaskError(
                f"Its value changes more than {MAX_CHANGES:,} times, as an image's does.",
                "Choose the mask, not the image.",
            )
    every_start, every_value = np.concatenate(starts), np.concatenate(values) * slope + intercept
    first = int(count > 0 and every_start[1] == 0)  # the leading zero may cover no voxel
    return every_start[first:], every_value[first:]


def _as_labels(values: NDArray[np.float64]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    rounded = np.rint(values)
    with np.errstate(invalid="ignore"):
        error = np.abs(values - rounded)
    wrong = ~(error <= _ROUNDING_LIMIT) | (rounded < 0) | (rounded >= 2**32)
    if wrong.any():
        raise NotAMaskError(
            f"It holds the value {values[wrong][0]:g}, but labels are whole numbers from 0 up.",
            "Choose the mask, not the image; threshold a probability map first.",
        )
    labels = rounded.astype(np.int64)
    if labels.max(initial=0) > MAX_LABELS and len(np.unique(labels)) > MAX_LABELS:
        raise NotAMaskError(
            f"It holds more than {MAX_LABELS:,} different values, as an image does.",
            "Choose the mask, not the image.",
        )
    if not error.any():
        return labels, ()
    worst = values[error.argmax()]
    return labels, (f"Values such as {worst:.5g} were rounded to the nearest whole label.",)
