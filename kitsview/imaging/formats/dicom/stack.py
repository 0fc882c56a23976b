"""The frames of one series, and the volume that they make."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import LocalContext, Progress
from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.imaging.formats import problems
from kitsview.imaging.formats.dicom import elements, planes
from kitsview.imaging.formats.dicom.instance import Frame, Instance
from kitsview.imaging.formats.lps import affine_from
from kitsview.imaging.formats.series import Series
from kitsview.imaging.grid import Grid
from kitsview.imaging.volume import Volume

_FRAMES_PER_JOB = 4


@dataclass(frozen=True, eq=False)
class Stack:
    frames: Sequence[Frame]
    """Sorted by position."""
    part: str = ""
    """Which acquisition this is, where a series holds several."""
    notes: tuple[str, ...] = ()
    copies: frozenset[Path] = frozenset()
    """Files that repeat one of the frames."""
    damage: InputError | None = None
    """Of a file that may have been one of its slices. At either end, that would leave no gap."""

    @property
    def first(self) -> Instance:
        return self.frames[0].instance

    @cached_property
    def series(self) -> Series:
        dataset = self.first.dataset
        folders = {frame.instance.path.parent for frame in self.frames}
        description = elements.text(dataset, dataset, "SeriesDescription")
        number = elements.code(dataset, "SeriesNumber")
        return Series(
            ", ".join(filter(None, (description, self.part))),
            self.first.modality if self.first.modality.isalnum() else "",
            len(self.frames),
            self.first.path if len(folders) == 1 else Path(os.path.commonpath(list(folders))),
            int(number) if number.isdecimal() else None,
        )

    @property
    def frame_uid(self) -> str:
        return elements.code(self.first.dataset, "FrameOfReferenceUID")

    @property
    def image_type(self) -> str:
        return elements.code(self.first.dataset, "ImageType")

    @property
    def is_volume(self) -> bool:
        """As opposed to a scout, a screenshot or a dose report."""
        first = self.frames[0]
        plain = first.is_placed and first.pixels.is_grey and "LOCALIZER" not in self.image_type
        return plain and len(self.frames) > 1

    @cached_property
    def placement(self) -> tuple[Grid, list[str]]:
        if self.damage:
            remedy = "Copy it again or, if it is no slice of the series, move it away."
            raise InputError(self.damage.cause, remedy, self.damage.path)
        for pixels in dict.fromkeys(frame.pixels for frame in self.frames):
            pixels.check()
        first = self.frames[0]
        if "MOSAIC" in self.image_type:
            raise InputError("Its slices are tiled as a mosaic.", "Convert it with dcm2niix.")
        if first.is_placed:
            return planes.place_series(self.frames)
        if len(self.frames) > 1:
            raise InputError(
                "Its slices do not say where they lie.", "Export the series with its geometry."
            )
        sized = len(first.spacing) == 2
        affine = affine_from(np.diag(first.spacing[::-1] if sized else (1, 1)), (0, 0))
        notes = [problems.NO_ORIENTATION] + ([] if sized else [problems.NO_PIXEL_SIZE])
        return Grid((*first.pixels.shape[::-1], 1), affine), notes

    def read(self, path: Path, progress: Progress) -> Volume:
        grid, notes = self.placement
        whole = all(number.is_integer() for frame in self.frames for number in frame.rescale)
        wide = max(frame.pixels.bits for frame in self.frames) > 16
        array = self._rescaled(grid, np.int16, progress) if whole else None
        if array is None:
            array = self._rescaled(grid, np.float64 if wide else np.float32, progress)
        assert array is not None
        if elements.items(self.first.dataset, "ModalityLUTSequence"):
            notes = [*notes, "Values are as stored: the file's modality table was not applied."]
        if elements.code(self.first.dataset, "LossyImageCompression") == "01":
            notes = [*notes, "It was compressed with loss, which changes texture features."]
        return Volume(array.T, grid.affine, path, (*self.notes, *notes))

    def _rescaled(self, grid: Grid, dtype: Any, progress: Progress) -> NDArray[Any] | None:
        """Slices, rows and columns; None if the values do not fit the type."""
        array = np.empty(grid.shape[::-1], dtype)

        def fill(first: int) -> None:
            for k, frame in enumerate(self.frames[first : first + _FRAMES_PER_JOB], first):
                _rescale(frame.pixels.frame(frame.index), *frame.rescale, array[k])

        try:
            jobs = range(0, len(self.frames), _FRAMES_PER_JOB)
            LocalContext(lambda fraction, _: progress(fraction)).map(fill, jobs)
        except _TooWideError:
            return None
        return array


class _TooWideError(Exception):
    """A value does not fit in int16."""


def _rescale(stored: NDArray[Any], slope: float, intercept: float, out: NDArray[Any]) -> None:
    if out.dtype == np.int16:
        ends = [int(end) * slope + intercept for end in (stored.min(), stored.max())]
        if min(ends) < -(2**15) or max(ends) >= 2**15:
            raise _TooWideError
        if slope == 1 and stored.itemsize == 2:
            # Both terms may wrap around, but their sum is known to fit.
            np.add(stored.view(np.uint16), int(intercept) % 2**16, out=out.view(np.uint16))
            return
    with np.errstate(over="ignore"):
        out[...] = stored * slope + intercept
