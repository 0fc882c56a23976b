"""One patient's images and masks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError
from kitsview.imaging import formats
from kitsview.imaging.labels import LabelSet
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

Source = Path | Volume | Callable[[], Volume]
"""A file, a volume in memory, or a function that makes one on demand."""
Chosen = TypeVar("Chosen")


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    images: Mapping[str, Source] = field(default_factory=dict)
    """By phase or visit. The masks were drawn on the first."""
    masks: Mapping[str, Source | Mask] = field(default_factory=dict)
    """By name. The first is the one that the cohort is measured on."""
    labels: LabelSet = field(default_factory=LabelSet)
    """Names for the first mask's labels, which outrank those in its file."""
    synthetic: bool = False

    @property
    def image_path(self) -> Path | None:
        return _first_path(self.images)

    @property
    def mask_path(self) -> Path | None:
        return _first_path(self.masks)

    def with_mask_first(self, name: str) -> "Case":
        if name == next(iter(self.masks)):
            return self
        return replace(self, masks={name: self.masks[name], **self.masks}, labels=LabelSet())

    def read_image(self, name: str | None = None, progress: Progress = no_progress) -> Volume:
        source = self._choose(self.images, name, "image")
        if isinstance(source, Path):
            return formats.read_volume(source, compact=True, progress=progress)
        return source() if callable(source) else source

    def read_mask(self, name: str | None = None, progress: Progress = no_progress) -> Mask:
        source = self._choose(self.masks, name, "mask")
        if isinstance(source, Path):
            mask = formats.read_mask(source, image=self.image_path, progress=progress)
        elif isinstance(source, Mask):
            mask = source
        else:
            mask = Mask.from_volume(source() if callable(source) else source)
        is_first = name in (None, next(iter(self.masks)))
        return replace(mask, labels=self.labels) if is_first and self.labels.labels else mask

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
