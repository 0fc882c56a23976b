"""Finds the series that a SEG or an RTSTRUCT was drawn on."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from kitsview.core.errors import InputError
from kitsview.imaging.formats import dicom_files
from kitsview.imaging.formats.dicom import elements
from kitsview.imaging.formats.dicom.instance import Instance
from kitsview.imaging.formats.dicom.stack import Stack
from kitsview.imaging.formats.dicom.survey import survey
from kitsview.imaging.grid import Grid

_NEARBY_DEPTH = 2
_NEARBY_FOLDERS = 300
_HEADER_BYTES = 1 << 15
_RT_SERIES = (
    "ReferencedFrameOfReferenceSequence",
    "RTReferencedStudySequence",
    "RTReferencedSeriesSequence",
)


def series_uids(mask: Instance) -> set[str]:
    return _codes(mask, "SeriesInstanceUID", ("ReferencedSeriesSequence",), _RT_SERIES)


def frame_uids(mask: Instance) -> set[str]:
    """The coordinate systems that the mask's positions are in."""
    own = {elements.code(mask.dataset, "FrameOfReferenceUID")} - {""}
    return own | _codes(mask, "FrameOfReferenceUID", _RT_SERIES[:1])


def drawn_on(mask: Instance, stacks: list[Stack]) -> list[Stack]:
    if uids := series_uids(mask):
        return [stack for stack in stacks if stack.first.series_uid in uids]
    frames = frame_uids(mask)
    return [stack for stack in stacks if stack.frame_uid in frames]


def nearby_files(mask: Instance) -> list[Path]:
    """The files of the nearest folder whose images mention what the mask refers to."""
    wanted = [uid.encode("latin-1") for uid in series_uids(mask) or frame_uids(mask)]
    home = mask.path.absolute().parent

    def mentions(file: Path) -> bool:
        start = dicom_files.start_of(file, _HEADER_BYTES)
        return any(uid in start for uid in wanted) and not dicom_files.is_mask_object(file)

    for folder in islice(_nearby(home), _NEARBY_FOLDERS if wanted else 0):
        files = dicom_files.files_in(folder) if folder == home else dicom_files.sample_of(folder)
        if any(map(mentions, files)):
            return dicom_files.files_in(folder)
    return []


def nearby_grid(mask: Instance) -> Grid | None:
    with suppress(InputError):
        grids = [stack.placement[0] for stack in drawn_on(mask, survey(nearby_files(mask)).offered)]
        if grids and all(grid.same_as(grids[0]) for grid in grids):
            return grids[0]
    return None


def _nearby(home: Path) -> Iterator[Path]:
    below, beside = (dicom_files.folders_under(top, _NEARBY_DEPTH) for top in (home, home.parent))
    return chain(below, (folder for folder in beside if not folder.is_relative_to(home)))


def _codes(mask: Instance, keyword: str, *routes: tuple[str, ...]) -> set[str]:
    found = (item for route in routes for item in elements.items(mask.dataset, *route))
    return {elements.code(item, keyword) for item in found} - {""}
