"""Files and folders that follow no convention."""

from pathlib import Path

from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.listing import UnknownLayoutError, entries_of
from kitsview.imaging import formats
from kitsview.imaging.mask import NotAMaskError

_MOST_LABELS_UNASKED = 128


def open_file(path: Path, *, as_mask: bool) -> Cohort:
    name = formats.image_stem(path)
    if as_mask or _is_label_map(path):
        return Cohort.of_cases([Case(name, masks={"mask": path})], name, path)
    return Cohort.of_cases([Case(name, images={"image": path})], name, path)


def _is_label_map(path: Path) -> bool:
    try:
        mask = formats.read_mask(path)
    except NotAMaskError:
        return False
    return len(mask.regions) <= _MOST_LABELS_UNASKED


def open_plain(folder: Path, *, as_masks: bool) -> Cohort:
    files = {formats.image_stem(p): p for p in entries_of(folder) if formats.is_image(p)}
    if not files:
        raise UnknownLayoutError("It holds no images or masks.", "Choose another folder.", folder)
    cases = [Case(name, masks={"mask": path}) for name, path in files.items()]
    return Cohort.of_cases(cases, folder.name, folder)
