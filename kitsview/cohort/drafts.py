"""One case's edited mask, as a draft or a correction holds it. docs/editing.md has the format."""

import gzip
import hashlib
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError, reading
from kitsview.imaging.editing.edges import edges_of, from_edges
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import Label, LabelSet
from kitsview.imaging.mask import MAX_CHANGES, Mask
from kitsview.imaging.region import Region
from kitsview.imaging.volume import Volume

FORMAT, VERSION = "kitsview draft", 1

_LONGEST_HEADER = 1 << 22
_GAP = np.dtype("<i8")
_SAMPLES_A_SIDE = 16


@dataclass(frozen=True)
class DraftKey:
    origin: str
    case: str
    mask: str
    """The name of the case's mask, or nothing for a bare CT."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(astuple(self)).encode()).hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class Draft:
    key: DraftKey
    basis: str
    """The fingerprint of what the edits were made on."""
    edited_at: datetime
    mask: Mask
    """The whole edited mask, so that it outlives its source."""


def fingerprint(source: Mask | Volume) -> str:
    """Of a mask's grid and voxels, however they are stored; of a bare CT, a sample of them."""
    grid = source.grid
    digest = hashlib.sha256(np.r_[grid.shape, np.rint(grid.affine.ravel() * 1000)].astype(_GAP))
    if isinstance(source, Mask):
        for label, region in sorted(source.regions.items()):
            digest.update(np.r_[label, len(region.runs), edges_of(region)].astype(_GAP))
    else:
        every = tuple(slice(None, None, side // _SAMPLES_A_SIDE + 1) for side in grid.shape)
        digest.update(source.array[every].astype("<f4").tobytes())
    return digest.hexdigest()


def write_draft(draft: Draft, path: Path) -> None:
    content = draft_bytes(draft)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def read_draft(path: Path) -> Draft:
    with reading(path), path.open("rb") as file, _opened(file, "draft") as (header, stream):
        return _parsed(header, stream)


def draft_from(content: bytes) -> Draft:
    with _opened(io.BytesIO(content), "correction") as (header, stream):
        return _parsed(header, stream)


def basis_in(content: bytes) -> str:
    """Without unpacking the voxels."""
    with _opened(io.BytesIO(content), "correction") as (header, _):
        return str(header["basis"])


def draft_bytes(draft: Draft) -> bytes:
    mask = draft.mask
    header = {
        "format": FORMAT,
        "version": VERSION,
        "key": asdict(draft.key),
        "basis": draft.basis,
        "edited_at": draft.edited_at.isoformat(timespec="seconds"),
        "shape": [int(side) for side in mask.grid.shape],
        "affine": mask.grid.affine.tolist(),
        "names": asdict(mask.labels),
        "runs": {label: len(region.runs) for label, region in mask.regions.items()},
    }
    gaps = [np.diff(edges_of(r), prepend=0).astype(_GAP).tobytes() for r in mask.regions.values()]
    return gzip.compress(b"".join([json.dumps(header).encode(), b"\n", *gaps]), 1)


@contextmanager
def _opened(file: BinaryIO, noun: str) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with gzip.open(file) as stream:
            header = json.loads(stream.readline(_LONGEST_HEADER))
            if header["format"] != FORMAT:
                raise ValueError
            if header["version"] <= VERSION:
                yield header, stream
                return
    except (
        *(ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError),
        *(EOFError, gzip.BadGzipFile, zlib.error),
    ) as error:
        remedy = "It was left as it is: restore it from a backup, or discard it."
        raise InputError(f"This {noun} is damaged.", remedy) from error
    raise InputError(f"A newer kitsview wrote this {noun}.", "Upgrade kitsview to open it.")


def _parsed(header: dict[str, Any], stream: BinaryIO) -> Draft:
    grid = Grid(tuple(map(int, header["shape"])), np.array(header["affine"], float).reshape(4, 4))
    counts = {int(label): count for label, count in header["runs"].items()}
    if any(n < 1 for n in (*counts, *counts.values())) or sum(counts.values()) > MAX_CHANGES:
        raise ValueError
    regions = {label: _region(grid, count, stream) for label, count in counts.items()}
    if stream.read(1):  # reaching the end also checks the CRC
        raise ValueError
    names = header["names"]
    labels = LabelSet(
        {
            int(value): Label(str(n["name"]), n["color"], bool(n.get("is_external")))
            for value, n in names["labels"].items()
        },
        {union: tuple(values) for union, values in names["unions"].items()},
        names["name"],
    )
    key = DraftKey(**{name: str(value) for name, value in header["key"].items()})
    edited_at = datetime.fromisoformat(header["edited_at"]).astimezone()
    return Draft(key, str(header["basis"]), edited_at, Mask(grid, regions, labels))


def _region(grid: Grid, count: int, stream: BinaryIO) -> Region:
    """Compiled code trusts runs, so each is checked to lie inside the grid."""
    edges = np.frombuffer(stream.read(2 * count * _GAP.itemsize), _GAP, 2 * count).cumsum()
    region = from_edges(grid, edges)
    in_order = edges[0] >= 0 and (edges[1:] > edges[:-1]).all()
    if not in_order or (region.box[1] > grid.shape).any():
        raise ValueError
    return region
