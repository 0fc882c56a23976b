"""Measurements remembered between runs, by the identity of the files behind them."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from kitsview import imaging
from kitsview.cohort.case import Case
from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError
from kitsview.core.folders import result_cache
from kitsview.core.version import __version__
from kitsview.imaging import formats


@dataclass(frozen=True)
class CaseShapes:
    labels: list[dict[str, Any]]
    lesions: list[dict[str, Any]]
    notes: list[str]


def remembered(case: Case, measure: Callable[[Case], CaseShapes]) -> CaseShapes:
    """The cached shapes, unless a file, the label names or the measuring code has changed."""
    if case.mask_path is None:
        return measure(case)
    entry = result_cache() / "measurements" / f"{_digest(case.mask_path.resolve())}.json"
    identity = _identity(case)  # taken first, so a file that changes meanwhile is read again
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(entry.read_bytes())
        if stored["identity"] == identity:
            return CaseShapes(**stored["shapes"])
    shapes = measure(case)
    with suppress(InputError), atomic_path(entry, durable=False) as scratch:
        scratch.write_text(json.dumps({"identity": identity, "shapes": vars(shapes)}))
    return shapes


def _identity(case: Case) -> str:
    paths = [path for path in (case.mask_path, case.image_path) if path]
    files = [_file_identity(file) for path in paths for file in formats.files_of(path)]
    return _digest((_code_identity(), case.labels, files))


def _file_identity(path: Path) -> tuple[object, ...]:
    try:
        status = path.stat()
    except OSError:
        return (path.name,)
    # The change time and inode expose a replacement that kept the size and modified time.
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@cache
def _code_identity() -> str:
    sources = sorted(Path(imaging.__file__).parent.rglob("*.py"))
    return _digest((__version__, [_file_identity(source) for source in sources]))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
