"""Measurements as one row per case, to stand beside a record that describes one tumour."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from kitsview.cohort.measurement_cache import CaseShapes
from kitsview.core.columns import Column, Dictionary, shipped_dictionary, within_a_phrase
from kitsview.core.wide_tables import Fields
from kitsview.imaging.grid import Grid
from kitsview.imaging.labels import Label
from kitsview.imaging.structures import KINDS, LEFT_OUT, likely_kind

Row = Mapping[str, Any]

MASK_SLICE_SPACING = "slice_spacing_mm"
SLICE_SPACINGS = ("z_spacing", MASK_SLICE_SPACING)
"""The record's, and that which is measured."""
THIN_MM = 1.0
SPACING_FIELDS = {
    MASK_SLICE_SPACING: ("Mask’s slice spacing", "From one axial slice to the next."),
    "pixel_size_mm": ("Mask’s pixel size", "The mean side of a pixel in an axial slice."),
}
"""They describe the case, and are remembered in each of its labels' rows."""
_SIDE_VOLUMES = {"right_volume_cm3": "Right", "left_volume_cm3": "Left"}
_NOT_OF_ONE_PART = {"label", "region", "rank", "components", *_SIDE_VOLUMES, *SPACING_FIELDS}
_TOTALS = ("volume_cm3", "surface_cm2", "face_surface_cm2", "box_extent_mm")
_ZERO_WHEN_ABSENT = ("voxels", "volume_cm3", "components", *_SIDE_VOLUMES)
LARGEST_LESION = "Of the largest lesion."


@dataclass(frozen=True)
class _Source:
    """Where one cohort column comes from."""

    name: str
    entry: Column
    field: str
    whole: bool
    """From the label's row, not that of its largest lesion."""


def case_columns(by_case: Mapping[str, CaseShapes]) -> tuple[Fields, Dictionary]:
    """Kidneys are described whole. Any other label is described by its largest lesion."""
    names = dict.fromkeys(row["region"] for shapes in by_case.values() for row in shapes.labels)
    keys = {name: Label(name).key for name in names}
    titles = {key: Label(name).title for name, key in keys.items()}

    def by_key(rows: Iterable[Row]) -> dict[str, Row]:
        return {keys[row["region"]]: row for row in reversed(list(rows))}

    wholes = [by_key(shapes.labels) for shapes in by_case.values()]
    largest = [by_key(row for row in s.lesions if row["rank"] == 1) for s in by_case.values()]
    values: dict[str, Any] = {"case": np.array(list(by_case), object)}
    dictionary = {}
    for key in sorted(titles, key=lambda key: key != "tumor"):
        fields = tuple(next(rows[key] for rows in wholes if key in rows))
        noughts = [0 if sure else np.nan for sure in _surely_absent(key, wholes)]
        for source in _sources(key, titles[key], fields):
            absent = noughts if source.field in _ZERO_WHEN_ABSENT else [np.nan] * len(noughts)
            found = [
                rows[key][source.field] if key in rows else lack
                for rows, lack in zip(wholes if source.whole else largest, absent, strict=True)
            ]
            values[source.name] = np.array(found, object if source.entry.kind else None)
            dictionary[source.name] = source.entry
    if {"tumor", "kidney"} <= titles.keys():
        ratios = np.array([tumor_kidney_ratio(s.labels) for s in by_case.values()], float)
        values["tumor_kidney_ratio"] = np.where(pd.isna(values["tumor_voxels"]), np.nan, ratios)
    for name, (label, about) in SPACING_FIELDS.items() if titles else ():
        found = [s.labels[0].get(name) if s.labels else None for s in by_case.values()]
        values[name] = np.array(found, float)
        dictionary[name] = Column(
            label, "mm", role="acquisition", known="before surgery", description=about
        )
    return values, dictionary


def guessed_kinds(cases: Collection[CaseShapes]) -> dict[str, str | None]:
    """By key: what its name suggests, unless its file says that it outlines the whole patient."""
    bodies = {key for shapes in cases for key in shapes.bodies}
    keys = (Label(name).key for name in _a_row_of_each(cases))
    return {key: LEFT_OUT if key in bodies else likely_kind(key) for key in keys}


def reading_order(cases: Collection[CaseShapes]) -> list[str]:
    """The structures' columns for people: likely tumours first, and the body and couch last."""
    kinds, ranks = guessed_kinds(cases), ("tumor", "kidney", "cyst", None, LEFT_OUT)
    rows = {Label(name): row for name, row in _a_row_of_each(cases).items()}
    labels = sorted(rows, key=lambda own: (ranks.index(kinds[own.key]), own.key not in KINDS))
    sources = (_sources(own.key, own.title, tuple(rows[own])) for own in labels)
    return list(dict.fromkeys(source.name for own in sources for source in own))


def _a_row_of_each(cases: Iterable[CaseShapes]) -> dict[str, Row]:
    return {row["region"]: row for shapes in cases for row in shapes.labels}


def _surely_absent(key: str, cases: Sequence[Mapping[str, Row]]) -> list[bool]:
    """Not if the case has a structure that may be this one by another name, as GTV is a tumour."""
    others = {other for own in cases if key in own for other in own}
    others |= set(KINDS) if key in KINDS else set()
    names = {name for own in cases for name in own} - {key}
    unnamed = {name for name in names if re.fullmatch(r"label_\d+", name)}
    doubtful = (names - others - unnamed) | {name for name in names if likely_kind(name) == key}
    return [doubtful.isdisjoint(own) for own in cases]


def spacing_of(grid: Grid) -> dict[str, float]:
    """Rounded, so that a spacing stored as 1.0000001 is still 1 mm or less."""
    across, deep, up = (grid.spacing[axis] for axis in grid.anatomical_axes)
    return dict(zip(SPACING_FIELDS, (round(up, 4), round((across + deep) / 2, 4)), strict=True))


def tumor_kidney_ratio(rows: Iterable[Row]) -> float | None:
    """From one case's rows of `measurements`; None unless it has a kidney."""
    volumes = {Label(row["region"]).key: row["volume_cm3"] for row in rows}
    return volumes.get("tumor", 0) / volumes["kidney"] if "kidney" in volumes else None


@lru_cache(maxsize=64)
def _sources(key: str, title: str, fields: tuple[str, ...]) -> list[_Source]:
    entries = shipped_dictionary("measurements")
    return [
        _Source(
            f"{key}_{suffix}",
            replace(
                entries[field],
                label=label,
                role="predictor",
                known="before surgery",
                description=f"{scope} {entries[field].description}".strip(),
            ),
            field,
            whole=scope != LARGEST_LESION,
        )
        for suffix, label, field, scope in _described(key == "kidney", title, fields)
    ]


def _described(is_kidney: bool, title: str, fields: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """Each column's name after the key, its label, its field, and what it covers."""
    entries = shipped_dictionary("measurements")

    def named(field: str, first_word: str = "") -> str:
        label = f"{title} {within_a_phrase(entries[field].label)}"
        return f"{first_word} {within_a_phrase(label)}" if first_word else label

    for field in (field for field in fields if field not in _NOT_OF_ONE_PART):
        if not is_kidney:
            yield field, named(field, "Largest" * (field in _TOTALS)), field, LARGEST_LESION
        elif field != "side":
            yield field, named(field), field, "Of both kidneys together."
    yield "components", named("components"), "components", ""
    if is_kidney:
        yield from (
            (field, f"{side} kidney volume", field, "") for field, side in _SIDE_VOLUMES.items()
        )
    else:
        yield from (
            (f"total_{field}", named(field, "Total"), field, "Over all lesions.")
            for field in _TOTALS
        )
