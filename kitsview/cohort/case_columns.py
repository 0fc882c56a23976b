"""Measurements as one row per case, to stand beside a record that describes one tumour."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from kitsview.core.columns import Column, Dictionary, shipped_dictionary
from kitsview.imaging.labels import Label

_KEYS = ["case", "label", "region", "rank"]
_SIDES = ("right", "left")
_SIDE_VOLUMES = [f"{side}_volume_cm3" for side in _SIDES]
_TOTALS = ("volume_cm3", "surface_cm2", "face_surface_cm2", "box_extent_mm")
_ZERO_WHEN_ABSENT = ("voxels", "volume_cm3", "components", *_SIDE_VOLUMES)
LARGEST_LESION = "Of the largest lesion."


def case_columns(
    rows_by_case: Mapping[str, list[dict[str, Any]]], labels: pd.DataFrame, lesions: pd.DataFrame
) -> tuple[pd.DataFrame, Dictionary]:
    """Kidneys are described whole. Any other label is described by its largest lesion."""
    index = pd.Index(list(rows_by_case), name="case", dtype=object)
    values: dict[str, pd.Series] = {}
    dictionary: dict[str, Column] = {}
    fields = shipped_dictionary("measurements")

    def add(name: str, label: str, source: pd.DataFrame, field: str, scope: str) -> None:
        column = source[field].reindex(index, fill_value=0 if field in _ZERO_WHEN_ABSENT else None)
        entry = fields[field]
        values[name] = column
        description = f"{scope} {entry.description}".strip()
        dictionary[name] = replace(
            entry, label=label, role="predictor", known="before surgery", description=description
        )

    for key, title, wholes, largest in _by_region(labels, lesions):
        is_kidney = key == "kidney"
        source = wholes if is_kidney else largest
        scope = "Of both kidneys together." if is_kidney else LARGEST_LESION
        for field in source.columns.drop([*_KEYS, *_SIDE_VOLUMES], errors="ignore"):
            if field != "components" and not (is_kidney and field == "side"):
                label = f"{title} {_lower_first(fields[field].label)}"
                if field in _TOTALS and not is_kidney:
                    label = f"Largest {_lower_first(label)}"
                add(f"{key}_{field}", label, source, field, scope)
        add(f"{key}_components", f"{title} parts", wholes, "components", "")
        for side, field in zip(_SIDES, _SIDE_VOLUMES, strict=True) if is_kidney else ():
            add(f"kidney_{field}", f"{side.title()} kidney volume", wholes, field, "")
        for field in () if is_kidney else _TOTALS:
            label = f"Total {_lower_first(title)} {_lower_first(fields[field].label)}"
            add(f"{key}_total_{field}", label, wholes, field, "Over all lesions.")

    if "tumor_volume_cm3" in values and "kidney_volume_cm3" in values:
        ratios = {case: tumor_kidney_ratio(rows) for case, rows in rows_by_case.items()}
        values["tumor_kidney_ratio"] = pd.Series(ratios, dtype=float)
    return pd.DataFrame(values, index=index).reset_index(), dictionary


def tumor_kidney_ratio(rows: Iterable[Mapping[str, Any]]) -> float | None:
    """From one case's rows of `measurements`; None unless it has a kidney."""
    volumes = {Label(row["region"]).key: row["volume_cm3"] for row in rows}
    return volumes.get("tumor", 0) / volumes["kidney"] if "kidney" in volumes else None


def _by_region(
    labels: pd.DataFrame, lesions: pd.DataFrame
) -> list[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """Each region's key and title, its rows and its largest lesions' rows. The tumour leads."""
    if labels.empty:
        return []
    keys = {name: Label(name).key for name in labels["region"].unique()}
    titles = {key: Label(name).title for name, key in keys.items()}
    largest = lesions[lesions["rank"] == 1]

    def rows(table: pd.DataFrame, key: str) -> pd.DataFrame:
        own = table[table["region"].map(keys) == key]
        return own.drop_duplicates("case").set_index("case")

    order = sorted(titles, key=lambda key: key != "tumor")
    return [(key, titles[key], rows(labels, key), rows(largest, key)) for key in order]


def _lower_first(text: str) -> str:
    """An abbreviation such as GTV keeps its capitals."""
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]
