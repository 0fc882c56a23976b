"""Whether a file is the whole of what it should be."""

import hashlib
import json
import math
from pathlib import Path

from kitsview.cohort.download.releases import MASK_NAME, RemoteFile
from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError, reading

_BLOCK_BYTES = 1 << 22
_GZIP_MAGIC = b"\x1f\x8b"
_AGAIN = "Try again later."


def verify(file: RemoteFile, sha256: str, progress: Progress) -> None:
    """Raise InputError unless the bytes received for the file can take its place."""
    with file.partial.open("rb") as stream:
        start = stream.read(512).lstrip()
    if start.startswith(b"<"):
        remedy = "If this network has a sign-in page or a filter, get past it and try again."
        raise InputError("The server sent a web page instead of the file.", remedy)
    if start.startswith(b"version https://git-lfs"):
        remedy = "If it is a mirror, run `git lfs pull` there."
        raise InputError("The server sent a Git LFS pointer instead of the file.", remedy)
    if sha256 and _sha256(file.partial, progress) != sha256:
        raise InputError("It does not match the checksum that the server gave.", _AGAIN)
    if file.kind == "record":
        if not lists_cases(file.partial, file.case_ids):
            raise InputError("It is not the clinical record of this release.", _AGAIN)
        return
    if not start.startswith(_GZIP_MAGIC):
        raise InputError("It is not a compressed NIfTI image.", _AGAIN)
    _read_through(file.partial, progress)


def check_fits_mask(file: RemoteFile) -> None:
    """Refuse a CT beside a mask that was not drawn on it, as in a resampled or synthetic cohort."""
    from kitsview.imaging.formats import nifti

    mask = file.path.with_name(MASK_NAME)
    if file.kind != "CT" or not is_usable(mask):
        return
    with reading(mask):
        shapes = [nifti.read_grid(path).shape for path in (file.partial, mask)]
    if shapes[0] != shapes[1]:
        image_size, mask_size = ("×".join(map(str, shape)) for shape in shapes)
        raise InputError(
            f"The published CT has {image_size} voxels and the mask here has {mask_size}.",
            "Download the release into an empty folder.",
        )


def lists_cases(path: Path, case_ids: tuple[str, ...]) -> bool:
    """Whether this is a clinical record of exactly these cases, which tells releases apart."""
    try:
        return sorted(row["case_id"] for row in json.loads(path.read_bytes())) == list(case_ids)
    except (KeyError, RecursionError, TypeError, ValueError):
        return False


def is_usable(path: Path, *, thorough: bool = False, progress: Progress = no_progress) -> bool:
    """Whether an image on disk has a readable header or, if `thorough`, reads to its end."""
    from kitsview.imaging.formats import nifti

    with reading(path):  # a file that cannot be opened is not thereby damaged
        try:
            nifti.read_grid(path)
            if thorough:
                _read_through(path, progress)
        except (FileNotFoundError, InputError):
            return False
    return True


def _read_through(path: Path, progress: Progress) -> None:
    """Unpack to the end, where gzip checks its CRC, and count the bytes against the header."""
    from kitsview.imaging.formats import nifti, problems, voxels
    from kitsview.imaging.formats.nifti_header import LONGEST_HEADER, Header

    count = math.prod(nifti.read_grid(path).shape)
    with path.open("rb") as stream:
        packed = stream.read(2) == _GZIP_MAGIC
    with voxels.decoded(path, "gzip" if packed else "raw") as stream:
        header = Header(stream.read(LONGEST_HEADER), path)
        start = max(int(header.fields["vox_offset"]), header.size + 4)
        promised = start + count * header.dtype.itemsize
        while stream.read(_BLOCK_BYTES):
            progress(min(stream.tell() / promised, 1))
        if stream.tell() < promised:
            raise problems.cut_short(path)


def _sha256(path: Path, progress: Progress) -> str:
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES):
            digest.update(block)
            progress(stream.tell() / size)
    return digest.hexdigest()
