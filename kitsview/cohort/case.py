"""One patient's images and masks."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.core.folders import result_cache
from kitsview.core.properties import cached_property
from kitsview.imaging import formats
from kitsview.imaging.labels import LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.structures import with_kinds
from kitsview.imaging.volume import Volume

Source = Path | Volume | Callable[[], Volume]
"""A file, a volume in memory, or a function that makes one on demand."""
Chosen = TypeVar("Chosen")
SET_ASIDE = "set aside"


@dataclass(frozen=True, eq=False)
class Correction:
    """An edited mask that stands in for a case's own. It needs no store to be read elsewhere."""

    content: bytes = field(repr=False)
    """In the format of `drafts`."""
    original: "Case"
    """The image and the mask that it was made on. A bare CT has no mask."""
    problem: str = ""
    """Why it is set aside."""

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    images: Mapping[str, Source] = field(default_factory=dict)
    """By phase or visit. The masks were drawn on the first."""
    masks: Mapping[str, Source | Mask | Correction] = field(default_factory=dict)
    """By name. The first is the one that the cohort is measured on."""
    labels: LabelSet = field(default_factory=LabelSet)
    """Names for the first mask's labels, which outrank those in its file."""
    synthetic: bool = False
    structures: Mapping[str, str] | None = None
    """Which of the first mask's labels are kidney or tumour, once the user has said."""
    set_aside: Correction | None = None
    """A correction that no longer fits. `with_mask_first(SET_ASIDE)` shows it."""
    movement: Callable[[str, int], NDArray[np.float64]] | None = None
    """By phase and label, where several contours of one scan share an alignment."""
    cache: Path | None = None
    """A folder in place of the user's cache, so that all is worked out afresh."""

    @property
    def image_path(self) -> Path | None:
        return _first_path(self.images)

    @property
    def mask_path(self) -> Path | None:
        return _first_path(self.masks)

    @property
    def mask_place(self) -> object:
        """The name under which a cache keeps its work on the first mask. None for one in memory."""
        first = next(iter(self.masks.values()), None)
        if not isinstance(first, Correction):
            return first.resolve() if isinstance(first, Path) else None
        path = first.original.mask_path or first.original.image_path
        return path and ("corrected", path.resolve())

    def shelf(self, kind: str) -> Path:
        """Where one kind of work on it is cached."""
        return (self.cache or result_cache()) / kind

    @property
    def correction(self) -> Correction | None:
        """Whether it is in use or set aside."""
        among = (own for own in self.masks.values() if isinstance(own, Correction))
        return next(among, self.set_aside)

    @property
    def is_corrected(self) -> bool:
        first = next(iter(self.masks.values()), None)
        return isinstance(first, Correction) and not first.problem

    def without_correction(self) -> "Case":
        masks = {name: own for name, own in self.masks.items() if not isinstance(own, Correction)}
        return replace(self, masks=masks, set_aside=None) if self.correction else self

    def with_mask_first(self, name: str) -> "Case":
        if self.set_aside and name == SET_ASIDE:
            return replace(self, masks={name: self.set_aside, **self.masks})
        if name == next(iter(self.masks)):
            return self
        case = replace(self, masks={name: self.masks[name], **self.masks})
        return case if self._is_named(name) else replace(case, labels=LabelSet(), structures={})

    def read_image(self, name: str | None = None, progress: Progress = no_progress) -> Volume:
        source = self._choose(self.images, name, "image")
        if isinstance(source, Path):
            return formats.read_volume(source, compact=True, progress=progress)
        return source() if callable(source) else source

    def read_mask(self, name: str | None = None, progress: Progress = no_progress) -> Mask:
        source = self._choose(self.masks, name, "mask")
        if isinstance(source, Correction):
            from kitsview.cohort.originals import read_correction

            return read_correction(source)
        if isinstance(source, Path):
            mask = formats.read_mask(source, image=self.image_path, progress=progress)
        elif isinstance(source, Mask):
            mask = source
        else:
            mask = Mask.from_volume(source() if callable(source) else source)
        if name is not None and not self._is_named(name):
            return mask
        mask = replace(mask, labels=self.labels) if self.labels.labels else mask
        return with_kinds(mask, self.structures) if self.structures else mask

    def _is_named(self, name: str) -> bool:
        """Whether `labels` is of this mask. A correction has names of its own."""
        return name == next(iter(self.without_correction().masks), None)

    def _choose(self, sources: Mapping[str, Chosen], name: str | None, noun: str) -> Chosen:
        if not sources:
            raise InputError(f"{self.id} has no {noun}.", f"Choose a case that has its {noun}.")
        if name is not None and name not in sources:
            remedy = f"Choose one of: {', '.join(sources)}."
            raise InputError(f"{self.id} has no {noun} named “{name}”.", remedy)
        return sources[name or next(iter(sources))]


def _first_path(sources: Mapping[str, object]) -> Path | None:
    first = next(iter(sources.values()), None)
    return first if isinstance(first, Path) else None
