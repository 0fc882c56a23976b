"""Finds DICOM files by their first bytes, without importing a DICOM library."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from kitsview.core.errors import InputError

SUFFIXES = (".dcm", ".dicom", ".ima", ".seg")
MAX_DEPTH = 6
MAX_FILES = 100_000

_INDEX = "DICOMDIR"
_START_BYTES = 512
_SAMPLED_FILES = 16
_MASK_CLASSES = tuple(b"1.2.840.10008.5.1.4.1.1." + end for end in (b"66.4", b"66.7", b"481.3"))
# Old exports have no preamble, and begin with one of the first elements of group 2 or 8.
_BARE_STARTS = {bytes([group, 0, element, 0]) for group in (2, 8) for element in (0, 1, 5, 8, 22)}


def has_marker(start: bytes) -> bool:
    return start[128:132] == b"DICM"


def is_dicom(path: Path) -> bool:
    start = start_of(path)
    return has_marker(start) or start[:4] in _BARE_STARTS


def may_be_dicom(name: str) -> bool:
    """By name alone. Scanners often give no extension, or end a name with part of a UID."""
    stem, dot, ending = name.lower().rpartition(".")
    if name.startswith(".") or name.upper() == _INDEX:
        return False
    return not (stem and ending[:1].isalpha()) or dot + ending in (*SUFFIXES, ".img")


def unindexed(path: Path) -> Path:
    """The index of a disc or an export stands for its folder."""
    return path.parent if path.name.upper() == _INDEX else path


def is_mask_object(path: Path) -> bool:
    """Whether the file announces itself as a SEG or an RTSTRUCT."""
    start = start_of(path)
    return any(uid in start for uid in _MASK_CLASSES)


def sample_of(folder: Path) -> list[Path]:
    """The DICOM files among the first few candidates that lie directly in a folder."""
    with suppress(OSError):
        return [file for file in islice(_candidates(folder), _SAMPLED_FILES) if is_dicom(file)]
    return []


def files_in(folder: Path) -> list[Path]:
    """The files of one folder that may be DICOM."""
    return sorted(_within_limit(_candidates(folder)))


def files_under(folder: Path) -> list[Path]:
    found = (file for inner in folders_under(folder, MAX_DEPTH) for file in _candidates(inner))
    return sorted(_within_limit(found))


def folders_under(folder: Path, depth: int) -> Iterator[Path]:
    """The folder, then each level below it. Links and hidden folders are not entered."""
    level = [folder]
    yield folder
    for _ in range(depth):
        parents, level = level, []
        for parent in parents:
            with suppress(OSError), os.scandir(parent) as entries:
                for name in sorted(e.name for e in entries if e.is_dir(follow_symlinks=False)):
                    if not name.startswith(".") and os.access(parent / name, os.R_OK):
                        level.append(parent / name)
                        yield parent / name


def start_of(path: Path, size: int = _START_BYTES) -> bytes:
    with suppress(OSError), path.open("rb", buffering=0) as file:
        return file.read(size)
    return b""


def _candidates(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        yield from (folder / e.name for e in entries if may_be_dicom(e.name) and e.is_file())


def _within_limit(files: Iterator[Path]) -> list[Path]:
    found = list(islice(files, MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise InputError(
            f"It holds more than the limit of {MAX_FILES:,} files.", "Open one patient's folder."
        )
    return found
