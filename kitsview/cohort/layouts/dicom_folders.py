"""DICOM as hospitals export it: one patient's series and masks, or a folder for each patient."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.listing import entries_of, is_mask_name, is_volume_file
from kitsview.cohort.tables.naming import distinct_names
from kitsview.core.errors import InputError
from kitsview.imaging import formats
from kitsview.imaging.formats import dicom_files

MAX_FOLDERS = 20_000
_NEIGHBOURS = 30


@dataclass
class _Contents:
    slices: list[Path] = field(default_factory=list)
    """One from each folder that holds any."""
    masks: list[Path] = field(default_factory=list)


def open_dicom_tree(folder: Path) -> Cohort | None:
    """None unless its subfolders hold DICOM, and no other volumes but masks named as such."""
    parts: dict[Path, _Contents] = defaultdict(_Contents)
    walk = dicom_files.folders_under(folder, dicom_files.MAX_DEPTH)
    for count, inner in enumerate(walk):
        volumes = list(filter(is_volume_file, entries_of(inner)))
        if count > MAX_FOLDERS or any(inner == folder or not is_mask_name(v.name) for v in volumes):
            return None
        if (found := _contents(inner, volumes)).slices or found.masks:
            own = parts[folder.joinpath(*inner.relative_to(folder).parts[:1])]
            own.slices += found.slices
            own.masks += found.masks
    slices = [file for part in parts.values() for file in part.slices]
    if not slices:
        return None
    complete = sum(bool(part.slices and part.masks) for part in parts.values())
    owners = {home: set(map(_owner, part.slices)) for home, part in parts.items()}
    if complete < 2 and len(set.union(*owners.values())) == 1:
        masks = [file for part in parts.values() for file in part.masks]
        return _cohort([_case(folder, _Contents(slices, masks))], folder)
    if folder in parts or any(len({patient for patient, _ in o}) != 1 for o in owners.values()):
        return None
    return _cohort([_case(home, part) for home, part in sorted(parts.items())], folder)


def open_dicom(path: Path) -> Cohort:
    """A series, from its folder or one of its files, with its masks; or a mask with its series."""
    name = formats.image_stem(path)
    if path.is_file() and dicom_files.is_mask_object(path):
        image = _drawn_on(path)
        images = {"image": image} if image else {}
        return Cohort.of_cases([Case(name, images, {"mask": path})], name, path)
    home = path if path.is_dir() else path.parent
    inside = formats.list_masks(home) if path.is_dir() else _contents(home).masks
    if path.is_dir() and len(inside) == len(dicom_files.files_under(path)):
        image = _drawn_on(inside[0])
        return _cohort([Case(name, {"image": image} if image else {}, _named(inside))], path)
    beside = [mask for mask in _masks_beside(home) if _drawn_on(mask) == home]
    return _cohort([Case(name, {"image": path}, _named([*inside, *beside]))], path)


def is_dicom(path: Path) -> bool:
    return formats.is_image(path) and (path.is_dir() or dicom_files.is_dicom(path))


def patient_id(case: Case) -> str:
    """From a file of its first image. Empty if that is not DICOM, or holds several patients."""
    if not (path := case.image_path or case.mask_path) or is_volume_file(path):
        return ""
    folders = dicom_files.folders_under(path, dicom_files.MAX_DEPTH) if path.is_dir() else ()
    files = [file for own in folders for file in dicom_files.sample_of(own)[:1]] or [path]
    ids = {_owner(file)[0] for file in files if dicom_files.is_dicom(file)}
    return ids.pop() if len(ids) == 1 else ""


def _cohort(cases: Sequence[Case], source: Path) -> Cohort:
    return Cohort.of_cases(cases, formats.image_stem(source), source)


def _contents(folder: Path, volumes: Sequence[Path] = ()) -> _Contents:
    files = dicom_files.files_in(folder)
    masks = list(filter(dicom_files.is_mask_object, files))
    slices = (file for file in files if file not in masks and dicom_files.is_dicom(file))
    return _Contents(list(islice(slices, 1)), [*masks, *volumes])


def _case(home: Path, contents: _Contents) -> Case:
    """Among several series, the first mask says which is meant. Otherwise the user is asked."""
    folders = [file.parent for file in contents.slices]
    first = folders[0] if len(folders) == 1 else None
    if not first and contents.masks and dicom_files.is_mask_object(contents.masks[0]):
        first = _drawn_on(contents.masks[0])
    if first not in folders:
        return Case(home.name, {"image": home}, _named(contents.masks))
    ordered = sorted(folders, key=lambda folder: folder != first)
    images = _named(ordered) if len(ordered) > 1 else {"image": ordered[0]}
    return Case(home.name, images, _named(contents.masks))


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    return dict(zip(distinct_names(map(formats.image_stem, paths)), paths, strict=True))


def _drawn_on(mask: Path) -> Path | None:
    """The folder of the series that a SEG or an RTSTRUCT refers to, if it is near."""
    files = (file for file in formats.files_of(mask) if not dicom_files.is_mask_object(file))
    return next((file.parent for file in files), None)


def _masks_beside(home: Path) -> list[Path]:
    """In the folder above and its other subfolders, unless that is a folder of many patients."""
    near = list(islice(dicom_files.folders_under(home.parent, 1), _NEIGHBOURS + 1))
    samples = (dicom_files.sample_of(folder) for folder in near if folder != home)
    found = (file for sample in samples for file in sample if dicom_files.is_mask_object(file))
    return sorted(found) if len(near) <= _NEIGHBOURS else []


def _owner(file: Path) -> tuple[str, str]:
    """The patient and the study, which are only compared and never shown."""
    from kitsview.imaging.formats.dicom import elements
    from kitsview.imaging.formats.dicom.instance import read_instance

    with suppress(InputError), elements.parsing():
        dataset = read_instance(file).dataset
        return elements.code(dataset, "PatientID"), elements.code(dataset, "StudyInstanceUID")
    return "", ""
