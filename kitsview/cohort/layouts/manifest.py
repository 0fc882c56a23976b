"""A table whose image and mask columns name each case's files."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pandas.api import types

from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.layouts.listing import entries_of, is_image_name, is_mask_name
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.tables.naming import distinct_names
from kitsview.core.columns import describe
from kitsview.core.errors import InputError
from kitsview.imaging import formats
from kitsview.imaging.labels import Label, LabelSet

LABELS_COLUMN = "label_names"
_LABEL = re.compile(r"\s*([1-9][0-9]{0,8})\s*[=:]\s*(\S.*?)(?: (#[0-9a-fA-F]{6}))?\s*")
_ROLE_PREFIX = re.compile(r"^(?:image|mask)[_ ](?=.)", re.IGNORECASE)
_PEEK_BYTES = 4096
_PEEK_ROWS = 20


def find_manifests(folder: Path) -> list[Path]:
    """The tables in a folder that are named as manifests, or whose header names image files."""
    from kitsview.cohort.tables.reading import TABLE_SUFFIXES

    tables = [path for path in entries_of(folder) if path.suffix.lower() in TABLE_SUFFIXES]
    named = [path for path in tables if "manifest" in path.stem.lower() and path.is_file()]
    return named or [path for path in tables if _lists_files(path)]


def _lists_files(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv") or not path.is_file():
        return False
    with path.open(errors="replace", encoding="utf-8-sig") as stream:
        header, row = (re.split('[,;\t"\n]', stream.readline(_PEEK_BYTES)) for _ in range(2))
    has_role = any(is_image_name(name) or is_mask_name(name) for name in header)
    return has_role and _any_is_image(filter(None, row), path.parent)


def with_listed_files(cohort: Cohort, folder: Path) -> Cohort:
    """Give a table's rows the files that they name. A table that names none stays as it is."""
    record = cohort.record
    columns = [name for name in record.columns if _names_files(name, record[name], folder)]
    if not columns:
        return cohort
    masks = [name for name in columns if is_mask_name(name)]
    images = [name for name in columns if name not in masks]
    absent: list[str] = []

    def files(row: Mapping[str, str], names: list[str]) -> dict[str, Path]:
        found = {}
        for name, key in zip(names, _keys(names), strict=True):
            if pd.isna(row[name]):
                continue
            if os.path.exists(path := _resolve(row[name], folder)):  # noqa: PTH110 - never raises
                found[key] = path
            else:
                absent.append(row[name])
        return found

    cases = {}
    wanted = [cohort.id_column, *columns, *({LABELS_COLUMN} & set(record))]
    for values in record[wanted].itertuples(index=False):
        row = dict(zip(wanted, values, strict=True))
        labels = (
            parse_labels(row[LABELS_COLUMN]) if pd.notna(row.get(LABELS_COLUMN)) else LabelSet()
        )
        own_masks = files(row, masks)
        # Another column's mask must not stand in for the one that the cohort is measured on.
        if own_masks and (first := _keys(masks)[0]) not in own_masks:
            own_masks = {first: _no_mask, **own_masks}  # type: ignore[dict-item]
        case = Case(row[cohort.id_column], files(row, images), own_masks, labels)
        if case.images or case.masks:
            cases[case.id] = case
    note = f"Files not found, looking from {folder}: {name_cases(absent, 3)}."
    entries = {
        name: replace(describe(cohort.dictionary, name), kind="text", role="other")
        for name in columns
    }
    return replace(
        cohort,
        record=record.drop(columns=LABELS_COLUMN, errors="ignore"),
        cases=cases,
        dictionary={**cohort.dictionary, **entries},
        notes=(*cohort.notes, note) if absent else cohort.notes,
    )


def _no_mask() -> None:
    raise InputError("The manifest's first mask column has no file for it.", "Add that mask.")


def _keys(names: list[str]) -> list[str]:
    return distinct_names(_ROLE_PREFIX.sub("", name) for name in names)


def _names_files(name: str, values: pd.Series, folder: Path) -> bool:
    if not types.is_object_dtype(values):
        return False
    sample = values.dropna()[:_PEEK_ROWS].astype(str)
    if len(sample) and all(formats.image_stem(Path(text)) != Path(text).name for text in sample):
        return is_image_name(name) or is_mask_name(name) or _any_is_image(sample, folder)
    return (is_image_name(name) or is_mask_name(name)) and _any_is_image(sample, folder)


def _any_is_image(texts: Iterable[str], folder: Path) -> bool:
    paths = (_resolve(text, folder) for text in texts)
    return any(os.path.exists(path) and formats.is_image(path) for path in paths)  # noqa: PTH110


def _resolve(text: str, folder: Path) -> Path:
    return folder / text.strip().replace("\\", "/")


def parse_labels(text: object) -> LabelSet:
    matches = [_LABEL.fullmatch(part) for part in str(text).split(";") if part.strip()]
    if not all(matches):
        cause = f"The {LABELS_COLUMN} “{text}” cannot be read."
        raise InputError(cause, "Write them as: 1=kidney; 2=tumor")
    return LabelSet({int(match[1]): Label(match[2], match[3]) for match in matches if match})


def format_labels(labels: Mapping[int, str | Label]) -> str:
    names = {
        value: own if isinstance(own, str) else f"{own.name} {own.color or ''}"
        for value, own in labels.items()
    }
    named = {value: " ".join(name.replace(";", ",").split()) for value, name in names.items()}
    return "; ".join(f"{value}={name}" for value, name in sorted(named.items()) if name and value)
