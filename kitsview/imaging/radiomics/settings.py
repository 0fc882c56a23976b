"""Everything that decides a radiomic feature's value, besides the image and the region."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, get_args

from kitsview.core.errors import InputError

if TYPE_CHECKING:
    from kitsview.imaging.radiomics.filters import Filter

Family = Literal["morphology", "intensity", "local", "histogram", "ivh", "texture", "spatial"]
Aggregation = Literal["2D_avg", "2D_comb", "2_5D_avg", "2_5D_comb", "3D_avg", "3D_comb"]
Interpolator = Literal["nearest", "linear", "cubic"]

FAMILIES: tuple[Family, ...] = get_args(Family)
AGGREGATIONS: tuple[Aggregation, ...] = get_args(Aggregation)
INTERPOLATORS: tuple[Interpolator, ...] = get_args(Interpolator)

DEFAULT_BIN_WIDTH = 25.0
CT_LOWER_EDGE = -1000.0
MAX_GREY_LEVELS = 4096
MAX_IVH_BINS = 1_000_000
MAX_RESAMPLED_VOXELS = 250_000_000


@dataclass(frozen=True)
class Settings:
    """Lists are taken for tuples, and equal settings compare and hash alike."""

    families: tuple[Family, ...] = FAMILIES[:-1]
    aggregations: tuple[Aggregation, ...] = ("3D_avg", "3D_comb")
    """Named as in the tags. Matrices that have no direction follow the 2D, 2_5D or 3D part."""
    resample_mm: float | None = None
    """The side of the new voxels. None, or 0, keeps the grid."""
    in_plane: bool = False
    """Resample within the axial slices only."""
    interpolator: Interpolator = "linear"
    """For the image; `cubic` is a spline. The mask is always linear, and cut at one half."""
    anti_aliasing: bool = False
    rounding: bool = True
    """Round resampled intensities to whole Hounsfield units."""
    range: tuple[float | None, float | None] | None = None
    """Re-segmentation keeps intensities from the first to the second. Either may be open."""
    outlier_sigma: float | None = None
    """Then it keeps those within this many standard deviations of their mean."""
    bin_width: float | None = None
    """25 unless there is a `bin_count`."""
    bin_count: int | None = None
    lower_edge: float | None = None
    """Where bins of fixed width start: by default the range's start, else the region's minimum."""
    ivh_bin_width: float | None = None
    ivh_bin_count: int | None = None
    """With neither, the intensity-volume histogram takes the intensities as they are."""
    filter: Filter | None = None
    """Applied after resampling. Re-segmentation looks at the unfiltered image."""

    def __post_init__(self) -> None:
        if self.bin_width is None and self.bin_count is None:
            object.__setattr__(self, "bin_width", DEFAULT_BIN_WIDTH)
        clean = {
            "families": _chosen("feature family", self.families, FAMILIES),
            "aggregations": _chosen("aggregation", self.aggregations, AGGREGATIONS),
            "interpolator": _chosen("interpolator", [self.interpolator], INTERPOLATORS)[0],
            "resample_mm": _positive("voxel size", self.resample_mm or None),
            "range": _range(self.range),
            "outlier_sigma": _positive("outlier limit", self.outlier_sigma),
            "bin_width": _positive("bin width", self.bin_width),
            "bin_count": _count("bin count", self.bin_count, MAX_GREY_LEVELS),
            "lower_edge": _number("lower bin edge", self.lower_edge),
            "ivh_bin_width": _positive("IVH bin width", self.ivh_bin_width),
            "ivh_bin_count": _count("IVH bin count", self.ivh_bin_count, MAX_IVH_BINS),
        }
        for name, value in clean.items():
            object.__setattr__(self, name, value)
        if (self.bin_width and self.bin_count) or (self.ivh_bin_width and self.ivh_bin_count):
            raise InputError("There is both a bin width and a bin count.", "Give one of them.")
        for name in ("in_plane", "anti_aliasing", "rounding"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} is {getattr(self, name)!r}.", "Give true or false.")

    @property
    def is_binned(self) -> bool:
        """Whether any chosen family works on grey levels."""
        return "histogram" in self.families or "texture" in self.families

    @property
    def known_range(self) -> tuple[float | None, float | None]:
        """The limits of the measured values. The range says nothing of a filter's response."""
        return self.range if self.range and self.filter is None else (None, None)


def _chosen(noun: str, given: Any, options: tuple[str, ...]) -> tuple[str, ...]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    remedy = f"Choose from {', '.join(options)}."
    if not names:
        raise InputError(f"No {noun} is chosen.", remedy)
    for name in names:
        if name not in options:
            raise InputError(f"There is no {noun} called {name!r}.", remedy)
    return tuple(option for option in options if option in names)


def _number(noun: str, value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"The {noun} is {value!r}.", "Give a finite number.")
    return float(value)


def _positive(noun: str, value: Any) -> float | None:
    number = _number(noun, value)
    if number is not None and number <= 0:
        raise InputError(f"The {noun} is {number:g}.", "Give a number above 0.")
    return number


def _count(noun: str, value: Any, limit: int) -> int | None:
    number = _number(noun, value)
    if number is not None and not (number.is_integer() and 1 <= number <= limit):
        raise InputError(f"The {noun} is {number:g}.", f"Give a whole number from 1 to {limit:,}.")
    return None if number is None else int(number)


def _range(given: Any) -> tuple[float | None, float | None] | None:
    if given is None:
        return None
    remedy = "Give the lowest intensity to keep, and then a higher one."
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise InputError(f"The range is {given!r}.", remedy)
    low = _number("range's start", None if given[0] == -math.inf else given[0])
    high = _number("range's end", None if given[1] == math.inf else given[1])
    if low is not None and high is not None and low >= high:
        raise InputError(f"The range runs from {low:g} to {high:g}.", remedy)
    return None if low is None and high is None else (low, high)
