"""NIfTI-1 and -2. nibabel reads the header; the voxels stream past it, through ISA-L."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, cast

import numpy as np
from isal import igzip, isal_zlib
from nibabel.nifti1 import Nifti1Header, Nifti1Image
from nibabel.nifti2 import Nifti2Header, Nifti2Image
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from kitsview.core.context import Progress
from kitsview.core.errors import InputError
from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz")

_CACHED_BLOCK_BYTES = 1 << 20
_PROGRESS_BYTES = 1 << 23
_BEST_GZIP_RATIO = 1032
_MILLIMETRES_BY_UNIT_CODE = {1: 1000.0, 3: 0.001}
_COPY_AGAIN = "Copy or download it again."


@dataclass(frozen=True)
class _Layout:
    """What a header says about the voxels."""

    header: Nifti1Header
    grid: Grid
    dtype: np.dtype[Any]
    scaling: tuple[float, float]
    data_path: Path
    offset: int
    notes: tuple[str, ...]

    @property
    def count(self) -> int:
        return math.prod(self.grid.shape)


def read_grid(path: Path) -> Grid:
    return _read_layout(path).grid


def read_volume(path: Path, progress: Progress) -> Volume:
    layout = _read_layout(path)
    if layout.scaling == (1, 0) and layout.dtype.isnative:
        flat = np.empty(layout.count, layout.dtype)
        for _ in _stream(layout, progress, into=flat):
            pass
    else:
        flat = _read_converted(layout, progress)
    return Volume(
        flat.reshape(layout.grid.shape, order="F"), layout.grid.affine, path, layout.notes
    )


def read_mask(path: Path, progress: Progress) -> Mask:
    layout = _read_layout(path)
    mask = Mask.from_blocks(_stream(layout, progress), layout.grid, layout.scaling)
    return replace(mask, path=path, notes=layout.notes + mask.notes)


def write_volume(volume: Volume, path: Path) -> None:
    """Write one file. A volume on the grid of the NIfTI that it came from keeps both its forms."""
    image_type = Nifti1Image if max(volume.array.shape) < 2**15 else Nifti2Image
    image = image_type(volume.array, volume.affine, dtype=volume.array.dtype)
    image.header.set_xyzt_units("mm")
    source = volume.path
    if source and source.name.lower().endswith(SUFFIXES) and source.exists():
        layout = _read_layout(source)
        if layout.grid.same_as(volume.grid) and _millimetres(layout.header) == 1:
            image.set_sform(*layout.header.get_sform(coded=True))
            image.set_qform(*layout.header.get_qform(coded=True))
    if not volume.grid.is_sheared and not source:
        image.set_qform(volume.affine, "aligned")
    compressed = path.name.lower().endswith(".gz")
    with igzip.IGzipFile(path, "wb", mtime=0) if compressed else path.open("wb") as stream:
        image.to_stream(cast(Any, stream))


def _read_converted(layout: _Layout, progress: Progress) -> NDArray[Any]:
    slope, intercept = layout.scaling
    scaled = layout.scaling != (1, 0)
    dtype = np.result_type(layout.dtype, np.float32) if scaled else layout.dtype.newbyteorder("=")
    flat = np.empty(layout.count, dtype)
    done = 0
    for block in _stream(layout, progress):
        flat[done : done + len(block)] = (
            block.astype(float) * slope + intercept if scaled else block
        )
        done += len(block)
    return flat


def _stream(
    layout: _Layout, progress: Progress, into: NDArray[Any] | None = None
) -> Iterator[NDArray[Any]]:
    """Yield the voxels in blocks: parts of `into`, or else one small buffer, filled again."""
    size = (_CACHED_BLOCK_BYTES if into is None else _PROGRESS_BYTES) // layout.dtype.itemsize
    buffer = np.empty(min(size, layout.count), layout.dtype)
    with _open(layout.data_path) as stream:
        stream.seek(layout.offset)
        for first in range(0, layout.count, size):
            progress(first / layout.count)
            block = buffer[: layout.count - first] if into is None else into[first : first + size]
            if cast(Any, stream).readinto(block.view(np.uint8)) < block.nbytes:
                raise _cut_short(layout.data_path)
            yield block
        stream.read(1)  # reaching the end makes gzip verify its checksum


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    try:
        with igzip.open(path) if _is_gzip(path) else path.open("rb") as stream:
            yield stream
    except EOFError as error:
        raise _cut_short(path) from error
    except (isal_zlib.error, igzip.BadGzipFile) as error:
        raise InputError("Its compressed data is damaged.", _COPY_AGAIN, path) from error


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def _cut_short(path: Path) -> InputError:
    return InputError("The file is truncated: it ends before the image does.", _COPY_AGAIN, path)


def _read_layout(path: Path) -> _Layout:
    header_path, data_path = _partner(path, ".img", ".hdr"), _partner(path, ".hdr", ".img")
    header = _read_header(header_path)
    try:
        shape, dtype = header.get_data_shape(), header.get_data_dtype()
        slope, intercept = header.get_slope_inter()
        affine, notes = _affine(header)
        offset = header.get_data_offset()
    except (HeaderDataError, KeyError, OverflowError, ValueError) as error:
        raise InputError(f"Its header is damaged ({error}).", _COPY_AGAIN, header_path) from error
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise InputError(
            f"Its voxels are of type {header.get_value_label('datatype')}, not single numbers.",
            "Export one real-valued channel.",
        )
    if (frames := math.prod(shape[3:])) != 1:
        raise InputError(f"It holds {frames} frames, not one volume.", "Save each as its own file.")
    grid = Grid((*shape, 1, 1)[:3], affine)
    offset = max(offset, header.single_vox_offset if data_path == header_path else 0)
    room = data_path.stat().st_size * (_BEST_GZIP_RATIO if _is_gzip(data_path) else 1)
    if offset + math.prod(grid.shape) * dtype.itemsize > room:
        raise _cut_short(data_path)
    scaling = (slope or 1.0, intercept or 0.0)
    return _Layout(header, grid, dtype, scaling, data_path, offset, notes)


def _partner(path: Path, own: str, wanted: str) -> Path:
    """The other half of an .hdr/.img pair, where `path` is the `own` half."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    if plain.suffix.lower() != own:
        return path
    partner = plain.with_suffix(wanted.upper() if plain.suffix.isupper() else wanted)
    compressed = partner.with_name(f"{partner.name}.gz")
    if not partner.exists() and not compressed.exists():
        raise InputError(f"Its other half, {partner.name}, is missing.", "Keep the two together.")
    return partner if partner.exists() else compressed


def _read_header(path: Path) -> Nifti1Header:
    with _open(path) as stream:
        start = stream.read(Nifti2Header.sizeof_hdr)
    for header_type in (Nifti1Header, Nifti2Header):
        size = header_type.sizeof_hdr
        for order in ("little", "big"):
            if int.from_bytes(start[:4], cast(Any, order)) == size:
                if len(start) < size:
                    raise _cut_short(path)
                swapped = "native" if order == sys.byteorder else "swapped"
                return header_type(start[:size], swapped, check=False)
    raise InputError(
        "It is not a NIfTI image, whatever its name says.", "Check that it is the right file.", path
    )


def _millimetres(header: Nifti1Header) -> float:
    return _MILLIMETRES_BY_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)


def _affine(header: Nifti1Header) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """The sform, else the qform, else the voxel size alone, as the NIfTI standard ranks them."""
    sizes = header["pixdim"]
    sizes[0] = -1 if sizes[0] < 0 else 1
    sizes[1:4] = np.abs(sizes[1:4])
    if header["dim"][0] < 3 and not sizes[3]:
        sizes[3] = 1
    if not header["magic"].item().startswith(b"n"):  # Analyze has other fields in these bytes
        header["sform_code"] = header["qform_code"] = 0
    sform, qform = header.get_sform(coded=True)[0], header.get_qform(coded=True)[0]
    notes: tuple[str, ...] = ()
    if sform is None and qform is None:
        sform = np.diag([*sizes[1:4], 1.0])
        notes = ("The file stores no orientation, so left, right and axial are assumed.",)
    elif sform is not None and qform is not None and not np.allclose(sform, qform, atol=0.01):
        notes = ("The file's qform and sform place it differently. The sform was used.",)
    affine = np.array(qform if sform is None else sform, np.float64)
    affine[:3] *= _millimetres(header)
    return affine, notes
