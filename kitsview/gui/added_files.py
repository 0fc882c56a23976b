"""The masks that the user gave a case in the window, and the series that they chose for it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.gui import settings
from kitsview.imaging.labels import LabelSet

_KEY = "added files"
Kind = Literal["masks", "images"]


def with_masks(case: Case, masks: Mapping[str, Path]) -> Case:
    """They come last, so that a case that has a mask is still measured on that one."""
    new = {name: path for name, path in masks.items() if name not in case.masks}
    labels = case.labels if case.masks or not new else LabelSet()
    return replace(case, masks={**case.masks, **new}, labels=labels)


def recall(origin: str, case_id: str, kind: Kind) -> dict[str, Path]:
    return _paths(_stored().get(origin, {}).get(case_id, {}), kind)


def remember(origin: str, case_id: str, kind: Kind, files: Mapping[str, Path]) -> None:
    stored = _stored()
    entry = stored.setdefault(origin, {}).setdefault(case_id, {})
    entry[kind] = {name: str(path.absolute()) for name, path in files.items()}
    settings.remember(_KEY, stored)


def with_added_files(cohort: Cohort) -> Cohort:
    """A file that is gone is passed over, and comes back when it does."""
    changed = {}
    for case_id, entry in _stored().get(cohort.origin, {}).items():
        if case := cohort.cases.get(case_id):
            masks = {name: path for name, path in _paths(entry, "masks").items() if path.exists()}
            images = _paths(entry, "images")
            if images and all(path.exists() for path in images.values()):
                case = replace(case, images=images)
            changed[case_id] = with_masks(case, masks)
    return replace(cohort, cases={**cohort.cases, **changed}) if changed else cohort


def _stored() -> dict[str, Any]:
    return settings.recall(_KEY, {})


def _paths(entry: Mapping[str, Any], kind: Kind) -> dict[str, Path]:
    return {name: Path(path) for name, path in entry.get(kind, {}).items()}
