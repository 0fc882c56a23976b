"""From intensities to grey levels, which count from 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kitsview.core.errors import InputError

_ON_THE_EDGE = 1e-9
"""A value on an edge belongs to the bin above, even if the division falls a hair short."""


@dataclass(frozen=True)
class Bins:
    start: float
    width: float
    count: int
    """The highest level. Values past either end join the bin at that end."""

    @classmethod
    def fixed_count(cls, lowest: float, highest: float, count: int) -> "Bins":
        return cls(lowest, (highest - lowest) / count or 1.0, count)

    @classmethod
    def fixed_width(cls, start: float, highest: float, width: float, limit: int) -> "Bins":
        count = max(np.floor((highest - start) / width + _ON_THE_EDGE) + 1, 1)
        if count > limit:
            raise InputError(
                f"Bins of width {width:g} from {start:g} to {highest:g} would make {count:,.10g} "
                f"grey levels, past the limit of {limit:,}.",
                "Choose wider bins, a bin count or a narrower range.",
            )
        return cls(start, width, int(count))

    def levels(self, values: NDArray[Any]) -> NDArray[np.int64]:
        places = (values - self.start) / self.width + (1 + _ON_THE_EDGE)
        return places.clip(1, self.count).astype(np.int64)

    @property
    def edges(self) -> NDArray[np.float64]:
        return self.start + self.width * np.arange(self.count + 1.0)
