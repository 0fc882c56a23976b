"""MetaImage: .mha, or an .mhd header beside its data file."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress
from kitsview.core.errors import InputError
from kitsview.imaging.formats import problems
from kitsview.imaging.formats.lps import affine_from
from kitsview.imaging.formats.voxels import Encoding, Layout, detached_file, header_lines
from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

_SIGNED = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_UNSIGNED = {f"U{name}": code.replace("i", "u") for name, code in _SIGNED.items()}
_TYPES = _SIGNED | _UNSIGNED | {"FLOAT": "f4", "DOUBLE": "f8"}
_SYNONYMS = {
    "Position": "Offset",
    "Origin": "Offset",
    "Rotation": "TransformMatrix",
    "Orientation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}


def read_grid(path: Path) -> Grid:
    return _read_layout(path).grid


def read_volume(path: Path, progress: Progress) -> Volume:
    return _read_layout(path).read_volume(path, progress)


def read_mask(path: Path, progress: Progress) -> Mask:
    return _read_layout(path).read_mask(path, progress)


def files_of(path: Path) -> list[Path]:
    return sorted({path, _read_layout(path).data_path})


def _read_layout(path: Path) -> Layout:
    fields, start = _read_fields(path)

    def is_set(name: str, default: str = "False") -> bool:
        return fields.get(name, default).lower().startswith(("t", "1"))

    with problems.parsing_header(), np.errstate(all="ignore"):
        if (channels := int(fields.get("ElementNumberOfChannels", 1))) != 1:
            raise problems.not_single_numbers(f"lists of {channels} values")
        if not is_set("BinaryData", "True"):
            raise InputError("Its voxels are written as text.", "Save it as binary data.")
        kind = fields["ElementType"].removeprefix("MET_")
        if kind not in _TYPES:
            raise ValueError("its ElementType is unknown")
        dtype = np.dtype((">" if is_set("BinaryDataByteOrderMSB") else "<") + _TYPES[kind])
        grid, notes = _grid(fields)
        data_path = path
        if fields["ElementDataFile"].upper() != "LOCAL":
            data_path, start = detached_file(path, fields["ElementDataFile"]), 0
        encoding: Encoding = "zlib" if is_set("CompressedData") else "raw"
        header_size = int(fields.get("HeaderSize", 0))
        if header_size == -1 and encoding == "raw":  # the voxels end the file
            header_size = data_path.stat().st_size - math.prod(grid.shape) * dtype.itemsize
        return Layout(grid, dtype, data_path, encoding, max(start, header_size), notes=notes)


def _read_fields(path: Path) -> tuple[dict[str, str], int]:
    fields = {}
    with path.open("rb") as file:
        for line in filter(None, header_lines(file)):
            name, _, value = (part.strip() for part in line.partition("="))
            fields[_SYNONYMS.get(name, name)] = value
            if name == "ElementDataFile":
                return fields, file.tell()
    raise problems.cut_short(path) if "NDims" in fields else problems.misnamed("MetaImage")


def _grid(fields: dict[str, str]) -> tuple[Grid, tuple[str, ...]]:
    rank = int(fields["NDims"])
    shape = tuple(int(side) for side in fields["DimSize"].split()[:rank])
    if len(shape) != rank or not 2 <= rank <= 10:
        raise ValueError("its NDims and DimSize disagree")
    if (frames := math.prod(shape[3:])) != 1:
        raise problems.several_frames(frames)

    def numbers(name: str, default: NDArray[np.float64]) -> NDArray[np.float64]:
        if name not in fields:
            return default
        return np.array(fields[name].split()[: default.size], float).reshape(default.shape)

    spacing = numbers("ElementSpacing", numbers("ElementSize", np.ones(rank)))
    steps = numbers("TransformMatrix", np.eye(rank)) * spacing[:, None]
    affine = affine_from(steps[:3, :3], numbers("Offset", np.zeros(rank))[:3])
    notes = []
    if "ElementSpacing" not in fields and "ElementSize" not in fields:
        notes.append(problems.NO_PIXEL_SIZE)
    if "TransformMatrix" not in fields:
        notes.append(problems.NO_ORIENTATION)
    return Grid((*shape, 1)[:3], affine), tuple(notes)
