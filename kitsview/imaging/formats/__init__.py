"""Image files. Every command reads and writes through these functions."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from kitsview.core.atomic import atomic_path
from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError, reading
from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

IMAGE_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz")
MASK_OUTPUT_SUFFIXES = (".nii.gz", ".nii")


def read_volume(path: str | PathLike[str], *, progress: Progress = no_progress) -> Volume:
    """Read an image or a mask, with its values as stored and its place in the patient."""
    from kitsview.imaging.formats import nifti

    path = Path(path)
    with reading(path):
        _check_file(path)
        return nifti.read_volume(path, progress)


def read_mask(path: Path, *, image: Path | None = None, progress: Progress = no_progress) -> Mask:
    """Read labels. A format that has no grid of its own takes that of `image`."""
    from kitsview.imaging.formats import nifti

    with reading(path):
        _check_file(path)
        return nifti.read_mask(path, progress)


def read_grid(path: Path) -> Grid:
    """An image's geometry, without its voxels."""
    from kitsview.imaging.formats import nifti

    with reading(path):
        _check_file(path)
        return nifti.read_grid(path)


def write_volume(volume: Volume, path: Path) -> None:
    from kitsview.imaging.formats import nifti

    with atomic_path(path) as scratch:
        nifti.write_volume(volume, scratch, [volume.path] if volume.path else [])


def write_mask(mask: Mask, path: Path, *, image: Path | None = None) -> None:
    """Write labels in the format that the extension names."""
    if not path.name.lower().endswith(MASK_OUTPUT_SUFFIXES):
        remedy = f"End the name with {' or '.join(MASK_OUTPUT_SUFFIXES)}."
        raise InputError("A mask cannot be saved in this format.", remedy, path)
    write_volume(replace(mask.to_volume(), path=mask.path or image), path)


def is_image(path: Path) -> bool:
    """Whether `read_volume` is the reader for this file or folder."""
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def image_stem(path: Path) -> str:
    """The file's name without its image extension."""
    endings = [suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)]
    return path.name[: -max(map(len, endings))] if endings else path.name


def _check_file(path: Path) -> None:
    with path.open("rb") as stream:
        start = stream.read(64)
    if not start:
        raise InputError("The file is empty.", "Copy or download it again.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(
            "The image was not downloaded: this file is only a Git LFS pointer to it.",
            "Run `git lfs pull` in that repository, or download the image.",
        )
    if not is_image(path):
        raise InputError("It is not an image that kitsview reads.", "Give a NIfTI file.")


def files_of(path: Path) -> list[Path]:
    """Every file whose content `read_volume(path)` depends on."""
    if path.name.lower().endswith((".nii", ".nii.gz")):
        return [path]
    return sorted(file for file in path.parent.iterdir() if image_stem(file) == image_stem(path))
