"""What each KiTS release holds, and where its files are published."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kitsview.core.errors import InputError

MASK_NAME = "segmentation.nii.gz"
IMAGE_NAME = "imaging.nii.gz"
LICENCE = (
    "CC BY-NC-SA 4.0 (https://creativecommons.org/licenses/by-nc-sa/4.0/): give credit, "
    "no commercial use, and share what you derive under the same terms."
)

_IMAGES = "https://huggingface.co/datasets/neheller/KiTS-Challenge-Imaging/resolve/main/images"

Kind = Literal["record", "mask", "CT"]

_TYPICAL_BYTES: dict[Kind, int] = {"record": 1_000_000, "mask": 320_000, "CT": 90_000_000}
_MOST_BYTES: dict[Kind, int] = {"record": 50_000_000, "mask": 200_000_000, "CT": 4_000_000_000}


@dataclass(frozen=True)
class RemoteFile:
    kind: Kind
    url: str
    path: Path
    case_ids: tuple[str, ...]
    """The cases that it describes."""

    @property
    def name(self) -> str:
        return self.path.name if self.kind == "record" else f"{self.case_ids[0]}/{self.path.name}"

    @property
    def partial(self) -> Path:
        """Holds the bytes until they are verified, under a name that no reader takes."""
        return self.path.with_name(f".{self.path.name}.part")

    @property
    def received_bytes(self) -> int:
        try:
            return self.partial.stat().st_size
        except OSError:
            return 0

    @property
    def estimated_bytes(self) -> int:
        return max(_TYPICAL_BYTES[self.kind], self.received_bytes)

    @property
    def most_bytes(self) -> int:
        return _MOST_BYTES[self.kind]


@dataclass(frozen=True)
class Release:
    key: str
    title: str
    record_name: str
    branch: str
    data_folder: str
    """Where its Git repository keeps the record and the masks."""
    case_ids: tuple[str, ...]
    credit: str
    licence: str = LICENCE

    def record_file(self, folder: Path, mirror: str | None = None) -> RemoteFile:
        url = f"{self._address(mirror)}/{self.record_name}"
        return RemoteFile("record", url, folder / self.record_name, self.case_ids)

    def mask_file(self, case_id: str, folder: Path, mirror: str | None = None) -> RemoteFile:
        url = f"{self._address(mirror)}/{case_id}/{MASK_NAME}"
        return RemoteFile("mask", url, folder / case_id / MASK_NAME, (case_id,))

    def choose(self, cases: str | Iterable[str | int] | None) -> tuple[str, ...]:
        """The ids meant by numbers, ids and ranges such as `0-9`, which skip the release's gaps."""
        if cases is None:
            return self.case_ids
        text = cases if isinstance(cases, str) else ",".join(map(str, cases))
        words = re.findall(r"[^\s,;]+", re.sub(r" ?[-–] ?", "-", text))
        chosen: set[str] = set()
        for word in words or [""]:
            span = re.fullmatch(r"(?:case_)?(\d{1,5})(?:-(?:case_)?(\d{1,5}))?", word, re.I)
            first, last = _ids([int(span[1]), int(span[2] or span[1])]) if span else ("", "")
            found = [case_id for case_id in self.case_ids if first <= case_id <= last]
            if not found:
                remedy = f"Give numbers or ranges out of {self.numbering}."
                raise InputError(f"{self.title} has no case “{word}”.", remedy)
            chosen.update(found)
        return tuple(sorted(chosen))

    @property
    def numbering(self) -> str:
        """Such as `0-299, 400-588`."""
        numbers = {int(case_id.removeprefix("case_")) for case_id in self.case_ids}
        starts = sorted(number for number in numbers if number - 1 not in numbers)
        ends = sorted(number for number in numbers if number + 1 not in numbers)
        return ", ".join(f"{start}-{end}" for start, end in zip(starts, ends, strict=True))

    def _address(self, mirror: str | None) -> str:
        home = f"https://raw.githubusercontent.com/neheller/{self.key}/{self.branch}"
        return _mirrored(mirror, self.key) or f"{home}/{self.data_folder}"


def _ids(numbers: Iterable[int]) -> tuple[str, ...]:
    return tuple(f"case_{number:05d}" for number in numbers)


RELEASES = {
    "kits19": Release(
        key="kits19",
        title="KiTS19",
        record_name="kits.json",
        branch="master",
        data_folder="data",
        case_ids=_ids(range(210)),
        credit="Heller and colleagues, University of Minnesota (arXiv:1904.00445).",
    ),
    "kits23": Release(
        key="kits23",
        title="KiTS23",
        record_name="kits23.json",
        branch="main",
        data_folder="dataset",
        case_ids=_ids([*range(300), *range(400, 589)]),
        credit="Heller, Isensee, Tejpaul, Papanikolopoulos, Weight and the KiTS annotators "
        "(arXiv:2307.01984).",
    ),
}


def image_file(case_id: str, folder: Path, mirror: str | None = None) -> RemoteFile:
    """A case's CT. The releases share their CTs, and KiTS23 has them all."""
    every_case = RELEASES["kits23"]
    if case_id not in every_case.case_ids:
        remedy = f"Its cases are named like case_00000 and numbered {every_case.numbering}."
        raise InputError(f"KiTS publishes no CT for “{case_id}”.", remedy)
    url = f"{_mirrored(mirror, 'images') or _IMAGES}/{case_id}.nii.gz"
    return RemoteFile("CT", url, folder / case_id / IMAGE_NAME, (case_id,))


def _mirrored(mirror: str | None, part: str) -> str | None:
    mirror = (mirror or os.environ.get("KITSVIEW_MIRROR", "")).strip()
    if mirror and not re.match(r"https?://[^/]", mirror, re.I):
        remedy = "Set KITSVIEW_MIRROR to an http:// or https:// address, or unset it."
        raise InputError(f"The mirror “{mirror}” is not a web address.", remedy)
    return f"{mirror.rstrip('/')}/{part}" if mirror else None
