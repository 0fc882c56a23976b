"""Everything besides its weights that makes a network what it is."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

SLICE_MM = 3.0
"""Every scan is resampled to slices this far apart."""
AIR_HU = -1000.0
ABDOMEN_HU = (-150.0, 300.0)
MOST_FILTERS = 1024
MOST_LABELS = 32


def _odd(count: int) -> int:
    if not count % 2:
        raise ValueError("It must be odd, so that one slice lies in the middle")
    return count


def _rising(window: tuple[float, float]) -> tuple[float, float]:
    if window[0] >= window[1]:
        raise ValueError("Give the lower value first")
    return window


Width = Annotated[int, Field(ge=2, le=256)]
Depth = Annotated[int, Field(ge=2, le=6)]
Slices = Annotated[int, Field(ge=1, le=9), AfterValidator(_odd)]
Pixel = Annotated[float, Field(ge=0.3, le=10)]
Side = Annotated[int, Field(ge=32, le=512, multiple_of=16)]
Window = Annotated[tuple[float, float], AfterValidator(_rising)]
Margin = Annotated[float, Field(ge=0, le=200)]


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Design(Stored):
    width: Width
    """Filters at the first level. Each further level has twice as many."""
    depth: Depth
    slices: Slices
    pixel_mm: Pixel
    window: Window

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.filters[-1] > MOST_FILTERS:
            raise ValueError(f"The deepest level may have at most {MOST_FILTERS:,} filters")
        return self

    @property
    def filters(self) -> list[int]:
        return [self.width * 2**level for level in range(self.depth)]

    @property
    def spacing(self) -> tuple[float, ...]:
        return SLICE_MM, self.pixel_mm, self.pixel_mm

    def neighbours(self, middles: NDArray[np.integer], count: int) -> NDArray[np.integer]:
        """Middles × slices: the planes, out of `count`, that the network sees for each."""
        return (middles[:, None] + np.arange(self.slices) - self.slices // 2).clip(0, count - 1)


class StoredLabel(Stored):
    name: str = Field(max_length=200)
    color: str | None = Field(pattern="^#[0-9a-fA-F]{6}$")


class SegmenterDesign(Design):
    kind: Literal["unet"] = "unet"
    labels: dict[Annotated[int, Field(gt=0, lt=2**32)], StoredLabel] = Field(
        min_length=1, max_length=MOST_LABELS
    )
    """In the order of the outputs, after the background."""
    unions: dict[str, tuple[int, ...]] = {}
    label_set: str = ""


class ClassifierDesign(Design):
    kind: Literal["cnn"] = "cnn"
    side: Side
    margin_mm: Margin
    """Farther than this from the tumour, a patch is blank."""
    outcome: str
    outcome_label: str
    outcome_kind: Literal["number", "category", "boolean"]
    classes: dict[str, str] = Field(min_length=2, max_length=20)
    """Stored level to readable name, in the order of the outputs."""


AnyDesign = SegmenterDesign | ClassifierDesign


def windowed(values: NDArray[Any], window: tuple[float, float]) -> NDArray[np.float32]:
    """From −1 at the bottom of the window to 1 at its top. Nothing is learnt from the data."""
    low, high = window
    return ((values.astype(np.float32) - low) * np.float32(2 / (high - low)) - 1).clip(-1, 1)
