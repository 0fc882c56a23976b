"""One DICOM file: its header, and where its frames lie in the patient."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from kitsview.core.errors import InputError, reading
from kitsview.core.properties import cached_property
from kitsview.imaging.formats.dicom import elements
from kitsview.imaging.formats.dicom.encoding import Item, read_contents
from kitsview.imaging.formats.dicom.pixels import Pixels
from kitsview.imaging.formats.problems import COPY_AGAIN, cut_short

MAX_FRAMES = 200_000
MASK_MODALITIES = ("SEG", "RTSTRUCT")

# CT and MR, classic and enhanced: without pixels, such a file has lost its end.
_SCAN_CLASSES = {f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("2", "2.1", "2.2", "4", "4.1", "4.4")}
_LEAST_FRAME_BYTES = 16


@dataclass(frozen=True, eq=False)
class Instance:
    path: Path
    dataset: Item = field(repr=False)
    pixels: Pixels | None = field(repr=False)

    @cached_property
    def modality(self) -> str:
        return elements.code(self.dataset, "Modality")

    @cached_property
    def series_uid(self) -> str:
        return elements.code(self.dataset, "SeriesInstanceUID")


@dataclass(frozen=True, eq=False)
class Frame:
    instance: Instance
    pixels: Pixels = field(repr=False)
    index: int
    groups: tuple[Item, ...] = field(repr=False)
    """An enhanced file's functional groups: the frame's own, then the shared ones."""
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]
    """Between rows, then between columns."""
    rescale: tuple[float, float]

    @property
    def is_placed(self) -> bool:
        return len(self.position) == 3 and len(self.orientation) == 6 and len(self.spacing) == 2

    def group(self, sequence: str) -> Item:
        return _group(self.instance.dataset, self.groups, sequence)

    def measure(self, keyword: str) -> float:
        """Its SliceThickness or SpacingBetweenSlices, or 0 if it states none."""
        return abs(elements.number(self.group("PixelMeasuresSequence"), keyword))


def read_instance(path: Path) -> Instance:
    """Everything but the pixels."""
    with reading(path), elements.parsing():
        contents = read_contents(path)
        pixels, kind = (
            Pixels.found_in(contents, path),
            elements.code(contents.dataset, "SOPClassUID"),
        )
        if pixels is None and (not kind or kind in _SCAN_CLASSES):
            raise cut_short(path)
        return Instance(path, contents.dataset, pixels)


def frames_of(instance: Instance) -> list[Frame]:
    dataset, pixels = instance.dataset, instance.pixels
    if pixels is None:
        return []
    with reading(instance.path), elements.parsing():
        if pixels.frames > MAX_FRAMES:
            raise InputError(
                f"It claims {pixels.frames:,} frames, past the limit of {MAX_FRAMES:,}.",
                "The header may be damaged: export it again.",
            )
        shared = elements.items(dataset, "SharedFunctionalGroupsSequence")[:1]
        own = elements.items(dataset, "PerFrameFunctionalGroupsSequence")
        if not own and 1 < pixels.frames > instance.path.stat().st_size // _LEAST_FRAME_BYTES:
            raise cut_short(instance.path)
        if own and len(own) != pixels.frames:
            raise InputError("Its header does not describe each of its frames.", COPY_AGAIN)
        return [
            _frame(instance, pixels, n, (*own[n : n + 1], *shared)) for n in range(pixels.frames)
        ]


def _frame(instance: Instance, pixels: Pixels, index: int, groups: tuple[Item, ...]) -> Frame:
    def values(sequence: str, keyword: str) -> tuple[float, ...]:
        found = elements.numbers(_group(instance.dataset, groups, sequence), keyword)
        if not all(map(math.isfinite, found)):
            raise ValueError(keyword)
        return found

    slope = values("PixelValueTransformationSequence", "RescaleSlope") or (1.0,)
    intercept = values("PixelValueTransformationSequence", "RescaleIntercept") or (0.0,)
    return Frame(
        instance,
        pixels,
        index,
        groups,
        values("PlanePositionSequence", "ImagePositionPatient"),
        values("PlaneOrientationSequence", "ImageOrientationPatient"),
        values("PixelMeasuresSequence", "PixelSpacing"),
        (slope[0] or 1.0, intercept[0]),
    )


def _group(dataset: Item, groups: tuple[Item, ...], sequence: str) -> Item:
    """A classic file holds at its top level what an enhanced one holds in functional groups."""
    return next((item for group in groups for item in elements.items(group, sequence)), dataset)
