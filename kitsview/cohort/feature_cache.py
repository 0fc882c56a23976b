"""Radiomic features remembered between runs, by the files, settings and code behind them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from kitsview.cohort.case import Case, Source
from kitsview.cohort.identity import case_identity, digest
from kitsview.cohort.remembering import keep, recall
from kitsview.core.errors import InputError
from kitsview.imaging.radiomics.preset import Preset

Part = tuple[int, int]
"""A label, and the rank of one of its parts."""


@dataclass(frozen=True)
class RegionFeatures:
    ibsi: dict[str, float]
    lesion: dict[str, float]
    notes: list[str]


def stamp(case: Case) -> str | None:
    """Changes with any of the case's files, or the code. None if it is not all on disk."""
    try:
        images = {name: _image_identity(case, source) for name, source in case.images.items()}
        on_disk = case.mask_place and all(images.values())
        return digest((case_identity(case), images)) if on_disk else None
    except (InputError, OSError):  # reading the case will say what is wrong
        return None


def load(case: Case, stamp: str | None, preset: Preset) -> dict[Part, RegionFeatures]:
    return from_plain(recall(*_entry(case, preset), stamp) if stamp else ())


def to_plain(regions: Mapping[Part, RegionFeatures]) -> list[list[Any]]:
    return [[*part, vars(own)] for part, own in regions.items()]


def from_plain(stored: Any) -> dict[Part, RegionFeatures]:
    """Nothing, if it is not what `to_plain` makes."""
    with suppress(ValueError, TypeError, AttributeError):
        regions = {(label, rank): RegionFeatures(**own) for label, rank, own in stored}
        if all(map(_is_sound, regions.values())):
            return regions
    return {}


def save(
    case: Case, stamp: str | None, preset: Preset, regions: Mapping[Part, RegionFeatures]
) -> None:
    if stamp:
        keep(*_entry(case, preset), stamp, to_plain(regions))


def _is_sound(region: RegionFeatures) -> bool:
    numbers = {*map(type, region.ibsi.values()), *map(type, region.lesion.values())}
    return numbers <= {int, float} and {*map(type, region.notes)} <= {str}


def _entry(case: Case, preset: Preset) -> tuple[Path, object]:
    return case.shelf("radiomics"), (case.mask_place, preset.to_document()["settings"])


def _image_identity(case: Case, source: Source) -> object:
    if isinstance(source, Path):
        return case_identity(replace(case, images={"image": source}, masks={}))
    # A demo scan follows from its arguments; its mask's folder is named after the generator.
    if isinstance(source, partial) and source.func.__module__.startswith("kitsview.cohort.demo."):
        return source.func.__name__, source.args, source.keywords
    return None
