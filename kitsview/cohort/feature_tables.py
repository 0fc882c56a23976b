"""Extracted features as tables. Every row says which settings made it."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from kitsview.cohort.case_columns import LARGEST_LESION
from kitsview.cohort.extraction import CaseFeatures, Scope, whole_of
from kitsview.cohort.feature_cache import RegionFeatures
from kitsview.cohort.kept_features import SETTINGS_FIELD
from kitsview.core.columns import Column, Dictionary, shipped_dictionary, within_a_phrase
from kitsview.core.version import __version__
from kitsview.core.wide_tables import Fields, wide_table
from kitsview.imaging.labels import Label
from kitsview.imaging.radiomics.dictionary import feature_dictionary
from kitsview.imaging.radiomics.preset import Preset
from kitsview.imaging.radiomics.settings import Settings

SETTINGS_COLUMNS: Dictionary = {
    SETTINGS_FIELD: Column(
        "Radiomics settings",
        kind="text",
        role="other",
        description="Features may be compared only where this is the same.",
    ),
    "setting": Column("Setting", kind="text"),
    "value": Column("Value", kind="text"),
}
_PHASE_FIELDS = (
    ("mean_hu", "Mean", "HU", "In this phase, aligned rigidly to the mask's."),
    ("enhancement_hu", "Enhancement", "HU", "The mean with contrast, less that without."),
    ("washout_hu", "Washout", "HU", "The mean in the mask's phase, less that in this one."),
    ("washout_percent", "Relative washout", "%", "Washout over the mean in the mask's phase."),
)


def describe_features(names: Iterable[str], preset: Preset) -> dict[str, Column]:
    """In a fixed order: IBSI's, the kidney's, and then the phases'."""
    return dict(_described(tuple(names), preset.settings))


@lru_cache(maxsize=16)
def _described(names: tuple[str, ...], settings: Settings) -> Dictionary:
    wanted = dict.fromkeys(names)
    known = {**feature_dictionary(settings), **shipped_dictionary("kidney_features")}
    entries = {name: entry for name, entry in known.items() if name in wanted}
    return entries | {name: _phase_entry(name) for name in wanted if name not in entries}


def beside(
    shapes: Fields, by_case: Mapping[str, CaseFeatures], preset: Preset
) -> tuple[pd.DataFrame, Dictionary]:
    """The `measurements` or `lesions` table, with a field for each feature."""
    rows = []
    keys = [name for name in ("case", "label", "components", "rank") if name in shapes]
    for own in zip(*(shapes[name].tolist() for name in keys), strict=True):
        row = dict(zip(keys, own, strict=True))
        regions = by_case[row["case"]].regions
        part = (row["label"], row["rank"]) if "rank" in row else whole_of(row)
        largest = regions.get(part if "rank" in row else (row["label"], 1))
        rows.append(_values(regions.get(part), largest))
    entries = _described(_tags_of(rows), preset.settings)
    return _table(shapes, preset, entries, _block(rows, entries)), entries


def beside_cases(
    shapes: Fields, by_case: Mapping[str, CaseFeatures], preset: Preset, scope: Scope
) -> tuple[pd.DataFrame, Dictionary]:
    """The `cases` table, with columns such as `tumor_stat_mean`."""
    by_label: dict[str, dict[str, dict[str, float]]] = {}
    titles = {}
    for case, own in by_case.items():
        for name, part in scope.column_parts(own.shapes).items():
            region, label = own.regions.get(part), Label(name)
            by_label.setdefault(label.key, {})[case] = _values(region, region)
            titles[label.key] = label.title
    cases = shapes["case"].tolist()
    entries: dict[str, Column] = {}
    blocks = [np.empty((len(cases), 0))]
    for key, rows in by_label.items():
        tags = tuple(_described(_tags_of(rows.values()), preset.settings))
        entries |= _column_entries(key, titles[key], tags, preset)
        blocks.append(_block([rows.get(case, {}) for case in cases], tags))
    table = _table(shapes, preset, entries, np.concatenate(blocks, axis=1))
    return table, {SETTINGS_FIELD: SETTINGS_COLUMNS[SETTINGS_FIELD], **entries}


def case_columns(
    by_case: Mapping[str, CaseFeatures], preset: Preset, scope: Scope
) -> tuple[pd.DataFrame, Dictionary]:
    """Those columns alone, indexed by case."""
    ids = {"case": np.array(list(by_case), object)}
    table, dictionary = beside_cases(ids, by_case, preset, scope)
    return table.iloc[:, 1:].set_axis(pd.Index(ids["case"], dtype=object, name="case")), dictionary


@lru_cache(maxsize=16)
def _column_entries(
    key: str, title: str, tags: tuple[str, ...], preset: Preset
) -> dict[str, Column]:
    whose = "Of both kidneys together." if key == "kidney" else LARGEST_LESION
    made = f"Preset {preset.name} ({preset.id}): {preset.in_words()}."
    return {
        f"{key}_{tag}": replace(
            entry,
            label=f"{title} {within_a_phrase(entry.label)}",
            role="predictor",
            known="before surgery",
            description=" ".join(filter(None, [whose, entry.description, made])),
        )
        for tag, entry in describe_features(tags, preset).items()
    }


def _tags_of(rows: Iterable[dict[str, float]]) -> tuple[str, ...]:
    every: dict[str, float] = {}
    for row in rows:
        every |= row
    return tuple(every)


def _block(rows: list[dict[str, float]], tags: Collection[str]) -> np.ndarray:
    values = np.array([list(map(row.get, tags, itertools.repeat(np.nan))) for row in rows], float)
    return values.reshape(len(rows), len(tags))


def _table(
    shapes: Fields, preset: Preset, names: Iterable[str], values: np.ndarray
) -> pd.DataFrame:
    ids = np.full(len(values), preset.id, object)
    return wide_table({**shapes, SETTINGS_FIELD: ids}, list(names), values)


def settings_table(*presets: Preset) -> pd.DataFrame:
    return _settings_table(presets).copy()


@lru_cache(maxsize=16)
def _settings_table(presets: tuple[Preset, ...]) -> pd.DataFrame:
    rows = [
        {SETTINGS_FIELD: preset.id, "setting": name, "value": _text(value)}
        for preset in {preset.id: preset for preset in presets}.values()
        for name, value in (
            {"preset": preset.name, "kitsview": __version__} | preset.to_document()["settings"]
        ).items()
    ]
    return pd.DataFrame(rows)


def _phase_entry(name: str) -> Column:
    for ending, label, unit, description in _PHASE_FIELDS:
        if name.endswith(ending):
            phase = name.removesuffix(ending).replace("_", " ").strip()
            return Column(f"{label}, {phase}" if phase else label, unit, description=description)
    return Column(name)


def _values(region: RegionFeatures | None, lesion: RegionFeatures | None) -> dict[str, float]:
    return {**region.ibsi, **(lesion.lesion if lesion else {})} if region else {}


def _text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
