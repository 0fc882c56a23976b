"""A label image, held as one region per label."""

import math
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
_CHOOSE_THE_MASK = "Choose the mask, not the image."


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
        from kitsview.imaging.run_coding import runs_by_label

        starts, values = _collect_changes(blocks, scaling)
        labels, notes = _as_labels(values, scaling)
        present = _distinct(labels)
        runs = runs_by_label(starts, labels, present, grid.shape)
        regions = {
            label: Region(grid, own) for label, own in zip(present.tolist(), runs, strict=True)
        }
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
    size = array[:, :, 0].nbytes
    slabs = max(1, _BLOCK_BYTES // size)
    slabs += -slabs % (8 // math.gcd(size, 8))  # so that each block starts on a 64-bit word
    for first in range(0, array.shape[2], slabs):
        yield array[:, :, first : first + slabs].ravel(order="F")


def _collect_changes(
    blocks: Iterable[NDArray[Any]], scaling: tuple[float, float]
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    from kitsview.imaging.run_coding import value_changes

    starts, values = [], []
    count = checked = 0
    for block_starts, block_values in value_changes(blocks):
        starts.append(block_starts)
        values.append(block_values)
        count += len(block_starts)
        if count - checked > _CHECK_EVERY:  # refuse a CT before it fills the memory
            _distinct(_as_labels(block_values, scaling)[0])
            checked = count
        if count > MAX_CHANGES:
            cause = f"Its value changes more than {MAX_CHANGES:,} times, as an image's does."
            raise NotAMaskError(cause, _CHOOSE_THE_MASK)
    if not count or starts[0][0]:
        starts.insert(0, np.zeros(1, np.int64))
        values.insert(0, np.zeros(1, np.uint8))
    return np.concatenate(starts), np.concatenate(values)


def _as_labels(
    stored: NDArray[Any], scaling: tuple[float, float]
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    if scaling == (1, 0) and np.can_cast(stored.dtype, np.uint32):
        return stored.astype(np.int64), ()
    with np.errstate(invalid="ignore", over="ignore"):
        values = stored.astype(float) * scaling[0] + scaling[1]
        rounded = np.rint(values)
        error = np.abs(values - rounded)
    wrong = ~(error <= _ROUNDING_LIMIT) | (rounded < 0) | (rounded >= 2**32)
    if wrong.any():
        raise NotAMaskError(
            f"It holds the value {values[wrong][0]:g}, but labels are whole numbers from 0 up.",
            f"{_CHOOSE_THE_MASK} Threshold a probability map first.",
        )
    note = f"Values such as {values[error.argmax()]:.5g} were rounded to the nearest whole label."
    return rounded.astype(np.int64), (note,) if error.any() else ()


def _distinct(labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """The labels that occur, without the background."""
    present = np.unique(labels) if labels.max() > MAX_LABELS else np.bincount(labels).nonzero()[0]
    if len(present) > MAX_LABELS:
        cause = f"It holds more than {MAX_LABELS:,} different values, as an image does."
        raise NotAMaskError(cause, _CHOOSE_THE_MASK)
    return present[present > 0]
