"""DICOM: a series, from its folder or any of its files, and the masks drawn on one."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import InputError, reading
from kitsview.imaging.formats import dicom_files
from kitsview.imaging.formats.dicom import elements, reference
from kitsview.imaging.formats.dicom.instance import MASK_MODALITIES, Instance, read_instance
from kitsview.imaging.formats.dicom.stack import Stack
from kitsview.imaging.formats.dicom.survey import Survey, survey
from kitsview.imaging.formats.layers import layered_volume
from kitsview.imaging.formats.series import Series, SeveralSeriesError
from kitsview.imaging.grid import Grid
from kitsview.imaging.mask import Mask
from kitsview.imaging.volume import Volume

_HEADERS_SHARE = 0.5


def read_volume(path: Path, progress: Progress, series: Series | int | str | None = None) -> Volume:
    found = _find(path, series, lambda done: progress(done * _HEADERS_SHARE))
    if isinstance(found, Instance):
        return layered_volume(_read_drawn(found, None, progress))
    with elements.parsing():
        return found.read(path, lambda done: progress(1 - (1 - done) * (1 - _HEADERS_SHARE)))


def read_mask(path: Path, progress: Progress, image: Path | Grid | None = None) -> Mask:
    """`image` is a DICOM series, or the grid of an image in another format."""
    found = _find(path, None, no_progress)
    if isinstance(found, Instance):
        return _read_drawn(found, image, progress)
    with elements.parsing():
        return Mask.from_volume(found.read(path, progress))


def write_mask(mask: Mask, path: Path, image: Path) -> None:
    from kitsview.imaging.formats.dicom.seg_writer import write_seg

    with reading(image):
        source = _source(image, mask.path)
        with elements.parsing():
            grid, _ = source.placement
    write_seg(mask, source, grid, path)


def list_series(folder: Path, progress: Progress) -> list[Series]:
    return [stack.series for stack in _survey(folder, progress).offered]


def source_files(path: Path) -> list[Path]:
    """The files near a SEG or an RTSTRUCT that give it its grid."""
    with elements.parsing():
        return reference.nearby_files(read_instance(path))


def _survey(path: Path, progress: Progress) -> Survey:
    if path.is_dir():
        return survey(dicom_files.files_under(path), progress)
    return survey(sorted({path, *dicom_files.files_in(path.parent)}), progress)


def _find(path: Path, series: Series | int | str | None, progress: Progress) -> Stack | Instance:
    """The series, or the SEG or RTSTRUCT, that a path stands for."""
    path = dicom_files.unindexed(path)
    if not path.is_dir() and (instance := read_instance(path)).modality in MASK_MODALITIES:
        return instance
    found = _survey(path, progress)
    stacks = found.offered
    if not path.is_dir():
        stacks = [s for s in found.stacks if any(f.instance.path == path for f in s.frames)]
        stacks = stacks or [s for s in found.stacks if path in s.copies]
        if not stacks:
            raise found.failures.get(path) or InputError(
                "It is a DICOM file, but no image or mask.", "Give the series' folder."
            )
    if not stacks and len(found.masks) == 1:
        return read_instance(found.masks[0])
    if not stacks and found.masks:
        names = ", ".join(str(mask.relative_to(path)) for mask in found.masks[:5])
        raise InputError("It holds several DICOM masks and no image.", f"Give one file: {names}.")
    if not stacks:
        raise next(iter(found.failures.values()), None) or InputError(
            "This folder holds no DICOM image.", "Give an image file, or the folder of a series."
        )
    return _choose(stacks, series)


def _choose(stacks: list[Stack], series: Series | int | str | None) -> Stack:
    def is_meant(one: Series) -> bool:
        return series is None or series in (one, one.number, str(one.number), one.description)

    chosen = [stack for stack in stacks if is_meant(stack.series)]
    if len(chosen) == 1:
        return chosen[0]
    cause = "" if chosen else "It holds no such series."
    raise SeveralSeriesError([stack.series for stack in chosen or stacks], cause)


def _source(image: Path, mask: Path | None) -> Stack:
    """The series at `image`. Among several, a DICOM mask says which."""
    if image.is_dir() and mask and mask.is_file() and dicom_files.is_mask_object(mask):
        stacks = _survey(image, no_progress).offered
        with elements.parsing():
            stacks = reference.drawn_on(read_instance(mask), stacks) or stacks
        if stacks:
            return _choose(stacks, None)
    found = _find(image, None, no_progress)
    if isinstance(found, Instance):
        raise InputError("It is a mask, not an image.", "Give the CT or MR series.")
    return found


def _read_drawn(mask: Instance, image: Path | Grid | None, progress: Progress) -> Mask:
    with reading(mask.path), elements.parsing():
        grid, is_source, notes = image if isinstance(image, Grid) else None, False, []
        if isinstance(image, Path):
            with suppress(InputError):  # whoever reads the image itself reports its faults
                stack = _source(image, mask.path)
                grid, is_source = stack.placement[0], bool(reference.drawn_on(mask, [stack]))
                frame, own = stack.frame_uid, reference.frame_uids(mask)
                if frame and own and frame not in own:
                    notes.append("It was drawn on another scan than this image, so may not fit it.")
        read = _read_seg if mask.modality == "SEG" else _read_rtstruct
        drawn = read(mask, grid, is_source, progress)
        return replace(drawn, notes=(*notes, *drawn.notes))


def _read_seg(mask: Instance, grid: Grid | None, is_source: bool, progress: Progress) -> Mask:
    from kitsview.imaging.formats.dicom.seg import read_seg

    return read_seg(mask, grid or reference.nearby_grid(mask), progress)


def _read_rtstruct(mask: Instance, grid: Grid | None, is_source: bool, progress: Progress) -> Mask:
    from kitsview.imaging.formats.dicom.rtstruct import MisfitError, read_rtstruct

    problem = InputError(
        "An RTSTRUCT holds only contours, and no readable series that it refers to is near it.",
        "Give its image too, or keep it beside its DICOM series.",
    )
    if grid:
        try:
            return read_rtstruct(mask, grid, is_source, progress)
        except MisfitError as error:
            problem = error
    if source := reference.nearby_grid(mask):
        return read_rtstruct(mask, source, True, progress)
    raise problem
