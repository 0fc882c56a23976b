"""Files and folders that follow no convention: told apart by their names."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.listing import (
    UnknownLayoutError,
    entries_of,
    images_in,
    is_image_name,
    is_mask_name,
    is_picture,
)
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.tables.naming import distinct_names, words_of
from kitsview.core.errors import InputError
from kitsview.imaging import formats
from kitsview.imaging.mask import NotAMaskError

_MOST_LABELS_UNASKED, _MOST_PICTURE_LABELS, _MOST_CHANGES = 128, 20, 0.25
_REMEDY = "Pair its files in the window's import dialog, or list them in a manifest table."


def open_file(path: Path, *, as_mask: bool) -> Cohort:
    name = formats.image_stem(path)
    if as_mask or (not path.is_dir() and _is_label_map(path)):
        return Cohort.of_cases([Case(name, masks={"mask": path})], name, path)
    return Cohort.of_cases([Case(name, images={"image": path})], name, path)


def _is_label_map(path: Path) -> bool:
    """An 8-bit image has whole values too, but more of them than a mask."""
    try:
        mask = formats.read_mask(path)
    except NotAMaskError:
        return False
    if is_mask_name(formats.image_stem(path)):
        return True
    if (
        is_picture(path) and len(mask.regions) > 1
    ):  # a dim photograph has few greys, but no flat areas
        pixels = mask.to_volume().array
        changes = (pixels[1:] != pixels[:-1]).sum() / pixels.size
        return len(mask.regions) <= _MOST_PICTURE_LABELS and bool(changes < _MOST_CHANGES)
    return len(mask.regions) <= _MOST_LABELS_UNASKED


def open_plain(folder: Path, *, as_masks: bool) -> Cohort:
    """One case's image and masks, or a mask for each case."""
    paths = images_in(folder)
    if not paths:
        raise UnknownLayoutError("It holds no images or masks that can be paired.", _REMEDY, folder)
    stems = [formats.image_stem(path) for path in paths]
    named = dict(zip(distinct_names(stems), paths, strict=True))
    drawn_on = _drawn_on(stems)
    images = {name: path for name, path in named.items() if _is_scan(path, drawn_on)}
    if not images and not as_masks and _are_unnamed_images(paths):
        images = named
    masks = {name: path for name, path in named.items() if name not in images}
    if not images or (as_masks and not masks):
        cases = [Case(name, masks={"mask": path}) for name, path in named.items()]
    elif not masks:
        cases = [Case(name, images={"image": path}) for name, path in named.items()]
    elif len(images) == 1 and not _are_other_patients(next(iter(images)), list(masks)):
        cases = [Case(folder.name, images, masks)]
    else:
        raise UnknownLayoutError("It mixes several images with masks.", _REMEDY, folder)

    used = set(stems)
    skipped = [
        path.name
        for path in entries_of(folder)
        if not (path.stem in used or formats.image_stem(path) in used)
    ]
    notes = [f"Skipped what is not an image or a mask: {name_cases(skipped)}."] if skipped else []
    if twins := [name for name, stem in zip(named, stems, strict=True) if name != stem]:
        notes.append(f"Files that differ only in their extension became {name_cases(twins)}.")
    return replace(Cohort.of_cases(cases, folder.name, folder), notes=tuple(notes))


def _are_unnamed_images(paths: Sequence[Path]) -> bool:
    """Where no name says what the files are, the first one's values do."""
    if any(is_mask_name(name) for name in (paths[0].parent.name, *(path.name for path in paths))):
        return False
    try:
        return not _is_label_map(paths[0])
    except InputError:
        return False


def _is_scan(path: Path, drawn_on: Collection[str]) -> bool:
    """A DICOM folder, a file named as an image, or one that a mask is named after."""
    stem = formats.image_stem(path)
    if (path.is_dir() and not is_mask_name(stem)) or is_image_name(stem):
        return True
    return not is_mask_name(path.name) and stem in drawn_on


def _drawn_on(stems: Sequence[str]) -> set[str]:
    """p1 beside p1_mask, or the one file beside masks that name no case."""
    named_after = {
        stem[:end]
        for stem in filter(is_mask_name, stems)
        for end, character in enumerate(stem)
        if not character.isalnum() and is_mask_name(stem[end:])
    }
    others = {stem for stem in stems if not is_mask_name(stem) or _digits(stem)}
    return named_after | (others if len(others) == 1 < len(set(stems)) else set())


def _are_other_patients(image: str, masks: Sequence[str]) -> bool:
    own = _digits(image)
    return any(numbers and own and not numbers & own for numbers in map(_digits, masks))


def _digits(name: str) -> set[str]:
    return {word for word in words_of(name) if word.isdigit()}
