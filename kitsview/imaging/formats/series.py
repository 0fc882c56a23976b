"""The choice among the DICOM series of a folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kitsview.core.errors import InputError

_LISTED = 12


@dataclass(frozen=True)
class Series:
    description: str
    modality: str
    slices: int
    path: Path
    """Reading this gives the series: one of its files, or the folder above all of them."""
    number: int | None = None
    """The scanner's series number."""

    @property
    def title(self) -> str:
        number = "" if self.number is None else f" {self.number}"
        description = f" “{self.description}”" if self.description else ""
        slices = "1 slice" if self.slices == 1 else f"{self.slices} slices"
        return f"{self.modality} series{number}{description}, {slices}".strip()


class SeveralSeriesError(InputError):
    """Only the user can say which series is meant."""

    def __init__(self, series: Sequence[Series], cause: str = "") -> None:
        lines = [f"\n  {one.title}: {one.path}" for one in series[:_LISTED]]
        rest = f"\n  and {len(series) - _LISTED} more" if len(series) > _LISTED else ""
        super().__init__(
            cause or f"It holds {len(series)} DICOM series.",
            "Give a file of the one that you mean (or series= in Python):" + "".join(lines) + rest,
        )
        self.series = tuple(series)
        self.args = (self.series, cause)  # what a worker process sends back
