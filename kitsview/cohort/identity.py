"""A fingerprint of the files behind a case, under which a cache can keep what it made of them."""

import hashlib
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path

from kitsview import imaging
from kitsview.cohort.case import Case, Correction
from kitsview.core.errors import InputError
from kitsview.core.version import __version__
from kitsview.imaging import formats

_GRIDDED = (".nii", ".nii.gz", ".nrrd", ".mha")
"""A mask in one of these files has a grid of its own."""


def case_identity(case: Case) -> str:
    """It changes with the first mask or image, the label names, or the imaging code."""
    first = next(iter(case.masks.values()), None)
    if isinstance(first, Correction):
        return digest((first.checksum, case_identity(case.without_correction())))
    return digest((_code_identity(), case.labels, case.structures or None, files_identity(case)))


def files_identity(case: Case) -> list[object]:
    image = next(iter(case.images.values()), None)
    image_path = image.path if isinstance(image, formats.Frame) else case.image_path
    paths = [path for path in (case.mask_path, image_path) if path]
    return [file_identity(file) for path in paths for file in formats.files_of(path)]


def quick_identity(case: Case) -> dict[str, object]:
    """By path, of the files that it is measured on. Slices count where a mask may lie on them."""
    plain = case.without_correction()
    paths = [path for path in (plain.mask_path, plain.image_path) if path]
    if not (plain.mask_path and plain.mask_path.name.lower().endswith(_GRIDDED)):
        with suppress(InputError):  # measuring it will say what is wrong
            paths += [file for path in paths for file in formats.files_of(path)]
    return {str(path): file_identity(path) for path in paths}


def written_state(path: Path) -> tuple[int, int] | None:
    """Not the inode or the change time, which a network drive or a backup may alter."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (0, 0) if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_mtime_ns)


def file_identity(path: Path) -> tuple[object, ...]:
    try:
        status = path.stat()
    except OSError:
        return (path.name,)
    # The change time and inode expose a replacement that kept the size and modified time.
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@cache
def _code_identity() -> str:
    sources = sorted(Path(imaging.__file__).parent.rglob("*.py"))
    return digest((__version__, [file_identity(source) for source in sources]))


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
