"""What a folder holds, told from names alone."""

from pathlib import Path

from kitsview.cohort.tables.naming import words_of
from kitsview.core.errors import InputError, reading
from kitsview.imaging import formats
from kitsview.imaging.formats import dicom_files

_MASK_WORDS = {
    *("mask", "masks", "seg", "segs", "segmentation", "segmentations", "label", "labels"),
    *("labelmap", "roi", "voi", "gt", "truth", "contour", "contours", "rtstruct", "rtss", "rs"),
    *("pred", "prediction", "predictions", "annotation", "annotations"),
}
_IMAGE_WORDS = {
    *("image", "images", "imaging", "img", "ct", "mr", "mri", "scan", "scans", "volume", "dicom"),
    *("arterial", "venous", "nephrographic", "corticomedullary", "excretory", "unenhanced"),
}


class UnknownLayoutError(InputError):
    """The folder is in no layout that kitsview knows. The window then offers to pair its files."""


def entries_of(folder: Path) -> list[Path]:
    """In order of name, without hidden files, half-written ones and Office's lock files."""
    with reading(folder):
        return sorted(
            (
                path
                for path in folder.iterdir()
                if not path.name.startswith((".", "~$", "__MACOSX"))
            ),
            key=lambda path: path.name,
        )


def images_in(folder: Path) -> list[Path]:
    """One path for each image: a header stands for the file that holds its voxels."""
    images = [path for path in entries_of(folder) if formats.is_image(path)]
    images = without_screenshots(images)
    headers = {formats.image_stem(path) for path in images if ".hdr" in path.name.lower()}
    return [
        path
        for path in images
        if not (".img" in path.name.lower() and formats.image_stem(path) in headers)
    ]


def without_screenshots(images: list[Path]) -> list[Path]:
    """Pictures count only where there are no volumes."""
    return [path for path in images if not is_picture(path)] or images


def is_picture(path: Path) -> bool:
    return path.name.lower().endswith(formats.PICTURE_SUFFIXES)


def is_volume_file(path: Path) -> bool:
    """By its name: NIfTI, NRRD or MetaImage."""
    name = path.name.lower()
    is_other = is_picture(path) or name.endswith(dicom_files.SUFFIXES)
    return name.endswith(formats.IMAGE_SUFFIXES) and not is_other


def is_mask_name(name: str) -> bool:
    return not _MASK_WORDS.isdisjoint(words_of(name))


def is_image_name(name: str) -> bool:
    return not _IMAGE_WORDS.isdisjoint(words_of(name)) and not is_mask_name(name)
