"""The KiTS19, KiTS21 and KiTS23 folders."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.kits_record import EGFR_FIELDS, Entry, flat_record, read_entries
from kitsview.cohort.layouts.listing import entries_of
from kitsview.core.errors import InputError
from kitsview.imaging.labels import shipped_labels

RECORD_NAMES = ("kits.json", "kits23.json")
_DATA_FOLDERS = (".", "data", "dataset", "kits21/data")
_CASE_FOLDER = re.compile(r"case_\d{5}")
_NIFTI = re.compile(r"(.+)\.nii(?:\.gz)?")
_IMAGE = re.compile(r"imaging(?:_(.+))?")
_SERIAL_VOLUME = re.compile(r"watched_volume_\d+")
_MASKS = {
    "segmentation": "segmentation",
    "aggregated_MAJ_seg": "majority",
    "aggregated_AND_seg": "intersection",
    "aggregated_OR_seg": "union",
}
_INSTANCE_FOLDERS = ("instances", "segmentations")
_DEMO_NAME = "Demo cohort (synthetic)"
SYNTHETIC_NOTE = (
    "The data are synthetic, with planted effects. They say nothing about real patients."
)


def find_kits(folder: Path) -> Path | None:
    """The folder that holds the record or the cases: this one, or the one in a repository."""
    for candidate in (folder / name for name in _DATA_FOLDERS):
        if candidate.is_dir() and any(
            path.name in RECORD_NAMES or is_kits_case(path) for path in entries_of(candidate)
        ):
            return candidate
    return None


def is_kits_case(folder: Path) -> bool:
    return bool(_CASE_FOLDER.fullmatch(folder.name) and _read_case(folder))


def open_kits(folder: Path) -> Cohort:
    """Every row of the record, and every case folder that holds an image or a mask."""
    folder = find_kits(Path(folder)) or Path(folder)
    cases, notes = [], []
    for path in entries_of(folder):
        try:
            if _CASE_FOLDER.fullmatch(path.name) and (case := _read_case(path)):
                cases.append(case)
        except InputError as error:
            notes.append(f"Left out: {error}")
    cohort = _assemble(folder, cases, only=None)
    name = folder.parent.name if folder.name in _DATA_FOLDERS else folder.name
    name = _DEMO_NAME if cohort.synthetic else name
    return replace(cohort, name=name, source=folder, notes=(*cohort.notes, *notes))


def open_kits_case(folder: Path, mask: Path | None = None) -> Cohort:
    """One case, with its row of the record beside it. It is measured on `mask` if that is given."""
    case = _read_case(folder) or Case(folder.name)
    masks = dict(sorted(case.masks.items(), key=lambda item: item[1] != mask))
    cohort = _assemble(folder.parent, [replace(case, masks=masks)], only=[case.id])
    name = f"{case.id} (synthetic)" if cohort.synthetic else case.id
    return replace(cohort, name=name, source=folder)


def is_kits_mask(path: Path) -> bool:
    return _stem(path) in _MASKS and bool(_CASE_FOLDER.fullmatch(path.parent.name))


def is_kits_image(path: Path) -> bool:
    return bool(_IMAGE.fullmatch(_stem(path)) and _CASE_FOLDER.fullmatch(path.parent.name))


def _assemble(folder: Path, cases: list[Case], only: Collection[str] | None) -> Cohort:
    records = [folder / name for name in RECORD_NAMES if (folder / name).exists()]
    if len(records) > 1:
        raise InputError(
            "It holds the records of two KiTS releases, whose labels and values differ.",
            "Keep each release in a folder of its own.",
            folder,
        )
    if not records:
        if not cases:
            raise InputError("It holds no KiTS cases.", "Choose a KiTS data folder.", folder)
        return Cohort.of_cases([_labelled(case, "kits23") for case in cases], folder.name)

    entries = read_entries(records[0])
    synthetic = any(entry.get("synthetic") is True for entry in entries)
    release = "" if synthetic else _release(records[0], entries, cases)
    relabelled = release == "KiTS19" and any(len(case.masks) > 1 for case in cases)
    labels = "kits19" if release == "KiTS19" and not relabelled else "kits23"
    listed = {entry["case_id"] for entry in entries}
    entries += [{"case_id": case.id} for case in cases if case.id not in listed]
    record, dictionary = flat_record(entries, records[0])
    if only:
        record = record[record["case_id"].isin(only)].reset_index(drop=True)
    mixed = "The record is KiTS19's, but annotators' masks of a later release lie beside it."
    return Cohort(
        release,
        record,
        "case_id",
        {case.id: replace(_labelled(case, labels), synthetic=synthetic) for case in cases},
        dictionary,
        _defaults(
            record.columns.tolist(),
            has_masks=2 * sum(bool(case.masks) for case in cases) > len(record),
        ),
        release=release,
        synthetic=synthetic,
        notes=(mixed,) * relabelled + (SYNTHETIC_NOTE,) * synthetic,
    )


def _release(path: Path, entries: list[Entry], cases: list[Case]) -> str:
    if path.name == "kits23.json" or "aua_risk_score" in entries[0]:
        return "KiTS23"
    return "KiTS21" if any("majority" in case.masks for case in cases) else "KiTS19"


def _defaults(columns: Collection[str], has_masks: bool) -> dict[str, Any]:
    single = {
        "time": "vital_days_after_surgery",
        "event": "vital_status",
        "cause": "cause_of_death",
        "outcome": "malignant",
        "numeric_outcome": "first_postop_egfr",
        "marker": "first_postop_egfr",
        "x": "radiographic_size",
        "size": "radiographic_size",
        "y": "pathologic_size",
        "volume": "radiographic_size",
    }
    defaults: dict[str, Any] = {key: name for key, name in single.items() if name in columns}
    predictors = ["radiographic_size", "age_at_nephrectomy", "gender"]
    if present := [name for name in predictors if name in columns]:
        defaults["predictors"] = present
    if groups := [name for name in ("gender", "age_at_nephrectomy") if name in columns]:
        defaults["subgroups"] = groups
    later = ["last_preop_egfr", "surgical_procedure", "pathology_t_stage", "tumor_isup_grade"]
    defaults["later_predictors"] = [name for name in later if name in columns]
    if volumes := [name for name in columns if _SERIAL_VOLUME.fullmatch(name)]:
        defaults["serial_volumes"] = volumes
    if serial := volumes or [name for name in EGFR_FIELDS if name in columns]:
        defaults["serial_values"] = serial
    measured = {"y": "tumor_max_diameter_mm", "volume": "tumor_volume_cm3"}
    return defaults | (measured if has_masks else {})


def _read_case(folder: Path) -> Case | None:
    files = _nifti_files(folder)
    images = {
        match[1] or "CT": path
        for stem, path in sorted(files.items())
        if (match := _IMAGE.fullmatch(stem))
    }
    masks = {name: files[stem] for stem, name in _MASKS.items() if stem in files}
    for name in _INSTANCE_FOLDERS if masks else ():
        masks |= _nifti_files(folder / name)
    return Case(folder.name, images, masks) if images or masks else None


def _nifti_files(folder: Path) -> Mapping[str, Path]:
    paths = entries_of(folder) if folder.is_dir() else []
    return {stem: path for path in paths if (stem := _stem(path))}


def _stem(path: Path) -> str:
    match = _NIFTI.fullmatch(path.name)
    return match[1] if match else ""


def _labelled(case: Case, labels: str) -> Case:
    return replace(case, labels=shipped_labels(labels))
