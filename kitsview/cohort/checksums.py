"""Checksums of columns and files, which stay the same when they are copied elsewhere."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from kitsview.cohort.case import Case
from kitsview.cohort.identity import digest, file_identity
from kitsview.cohort.remembering import keep, recall
from kitsview.cohort.study_file import is_study
from kitsview.core.columns import level_text
from kitsview.core.context import Context
from kitsview.core.folders import result_cache
from kitsview.imaging import formats

MISSING = "missing"
_REPLACED = "replaced since it was read"
_WHOLE_GZIP_BYTES = 2**24
_END_BYTES = 2**20
_DIGITS = 32
_MOST_FILES = 50_000


def column_checksum(values: pd.Series) -> str:
    """It does not depend on how the numbers or the levels are held in memory."""
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        numbers = values.to_numpy("<f8", na_value=np.nan)
        return _of([np.where(np.isnan(numbers), np.nan, numbers + 0.0).tobytes()])
    codes, levels = pd.factorize(values)
    return _of([codes.astype("<i8").tobytes(), text_checksum(map(level_text, levels)).encode()])


def text_checksum(texts: Iterable[str]) -> str:
    return _of(["\0".join(texts).encode(errors="surrogatepass")])


def case_checksum(case: Case, kind: str, read_at: int | None = None) -> str:
    """Of its first mask ("masks"), its "other_masks" or its "images".

    A file that has been written since `read_at` gets a checksum that no file matches.
    """
    masks, images = [*case.masks.values()], [*case.images.values()]
    sources = {"masks": masks[:1], "other_masks": masks[1:]}.get(kind, images)
    each = [_source_checksum(source, read_at) for source in sources]
    if kind == "masks" and case.structures:
        each.append(str(sorted(case.structures.items())))
    return text_checksum(each) if each[1:] else "".join(each)


def path_checksum(path: Path, context: Context, read_at: int | None = None) -> str:
    """Of a file, or of the names and contents of a folder's. A name says whose a mask is."""
    if not os.path.isdir(path):  # noqa: PTH112 - never raises
        return _remembered(path, [path], read_at)
    names = sorted(islice(_names_under(path), _MOST_FILES + 1))
    if len(names) > _MOST_FILES:
        return "too many files"
    files = [path / name for name in names]
    each = context.map(lambda file: _remembered(file, [file], read_at), files, "Checksums")
    return text_checksum([*names, *each])


def _source_checksum(source: object, read_at: int | None) -> str:
    """What is drawn on demand, as the demo's CT is, has none."""
    if isinstance(path := source.path if isinstance(source, formats.Frame) else source, Path):
        return _remembered(path, formats.files_of(path), read_at)
    return getattr(source, "checksum", "")


def _names_under(folder: Path) -> Iterator[str]:
    """Without what is hidden, and without studies, which change at every step."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [own for own in folders if not own.startswith(".")]
        paths = (Path(parent, own) for own in files if not own.startswith("."))
        yield from (own.relative_to(folder).as_posix() for own in paths if not is_study(own))


def _remembered(path: Path, files: list[Path], read_at: int | None) -> str:
    identities = [*map(file_identity, files)]
    # Up to now only, since an archive or a file server may date a file in the future.
    since = range(read_at, time.time_ns()) if read_at else ()
    if any(moment in since for own in identities for moment in own[2:4]):
        return _REPLACED
    return _checksum(path.absolute(), tuple(files), digest(identities))


@lru_cache(maxsize=2**16)
def _checksum(path: Path, files: tuple[Path, ...], identity: str) -> str:
    entry = result_cache() / "checksums", (path, len(files)), identity
    if isinstance(known := recall(*entry), str):
        return known
    try:
        each = [*map(_file_checksum, files)]
    except OSError:
        return MISSING
    checksum = each[0] if len(each) == 1 else text_checksum(each)
    keep(*entry, checksum)
    return checksum


def _file_checksum(path: Path) -> str:
    if not path.is_file():  # a pipe or a device might never end
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= _WHOLE_GZIP_BYTES or path.suffix.lower() != ".gz":
            return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
        start = file.read(_END_BYTES)
        file.seek(-_END_BYTES, os.SEEK_END)  # gzip ends with a CRC of all that it holds
        return _of([str(size).encode(), start, file.read()])


def _of(blocks: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(blocks)).hexdigest()[:_DIGITS]
