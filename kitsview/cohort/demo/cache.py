"""Keeps the default cohort's record and masks between runs."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kitsview.cohort.demo.patients import case_id
from kitsview.cohort.demo.planted import PATIENTS, SEED
from kitsview.cohort.demo.writing import MASK_FILE, RECORD_FILE, write_files
from kitsview.core.atomic import atomic_path
from kitsview.core.context import Context
from kitsview.core.errors import InputError, reading
from kitsview.core.folders import result_cache
from kitsview.core.version import __version__


def cached_folder(context: Context) -> Path:
    """The files' folder: in the cache, or else one that lasts as long as this process."""
    try:
        return _filled(result_cache() / "demo" / generator_version(), context)
    except InputError:
        return _filled(Path(_scratch().name), context)


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="kitsview-demo-")


def _filled(folder: Path, context: Context) -> Path:
    """The files are made again unless they match the checksum, which is written last."""
    files = [folder / RECORD_FILE, *(folder / case_id(n) / MASK_FILE for n in range(PATIENTS))]
    checksum = folder / "checksum"
    with suppress(OSError):
        if checksum.read_bytes() == _digest(files).encode():
            return folder
    write_files(folder, context, (), PATIENTS, SEED)
    with reading(folder):
        digest = _digest(files)
    with atomic_path(checksum, durable=False) as scratch:
        scratch.write_bytes(digest.encode())
    return folder


def generator_version() -> str:
    """Changes with the code or with NumPy's random streams, so that masks always fit their CT."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return _digest(sources, f"{__version__} {np.__version__}")[:12]


def _digest(files: Iterable[Path], salt: str = "") -> str:
    digest = hashlib.sha256(salt.encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()
