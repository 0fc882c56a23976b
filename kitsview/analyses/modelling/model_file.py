"""Frozen dataclasses of arrays as a zip of JSON and .npy files. Reading one runs none of it."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from kitsview.core.atomic import atomic_path
from kitsview.core.errors import InputError
from kitsview.core.version import __version__

VERSION = 1
MOST_BYTES = 2**30
MOST_TEXT_BYTES = 2**26
_DOCUMENT = "model.json"
_LEARNERS = "stats.learning.learners."
_HOMES = {
    "analyses.modelling.model": ("Model",),
    "analyses.modelling.recognition": ("Register",),
    "analyses.modelling.task": ("Input", "Method", "Outcome"),
    "core.columns": ("Column",),
    "stats.combat": ("Combat",),
    "stats.explanation.novelty": ("Novelty",),
    "stats.learning.pipeline": ("Part", "Pipeline"),
    "stats.learning.preparation": ("Harmonisation", "Preparation"),
    "stats.learning.recalibration": ("Isotonic", "Platt", "Recalibration"),
    "stats.learning.validation": ("Pipelines",),
    _LEARNERS + "boosting": ("BoostedTrees",),
    _LEARNERS + "forest": ("Forest",),
    _LEARNERS + "hazards": ("ProportionalHazards",),
    _LEARNERS + "linear": ("Constant", "LinearModel"),
    _LEARNERS + "neighbours": ("Neighbours",),
    _LEARNERS + "network": ("Network",),
    _LEARNERS + "outputs": ("Link",),
    _LEARNERS + "survival_forest": ("SurvivalForest",),
    _LEARNERS + "svm": ("KernelExpansion",),
    _LEARNERS + "trees": ("Trees",),
}
"""The only classes that a file may name. Their names and fields are the format."""
_MODULES = {name: f"kitsview.{home}" for home, names in _HOMES.items() for name in names}


def write_document(value: Any, path: Path) -> None:
    arrays: dict[int, tuple[str, np.ndarray]] = {}
    document = {"kitsview_model": VERSION, "written_by": __version__, "model": _flat(value, arrays)}
    text = json.dumps(document, allow_nan=False)
    size = len(text) + sum(array.nbytes + 128 for _, array in arrays.values())
    if size > MOST_BYTES or len(text) > MOST_TEXT_BYTES:
        remedy = "Use fewer repeats or folds, or keep fewer terms."
        raise InputError(f"The model is too large to save ({size / 2**20:,.0f} MB).", remedy, path)
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_entry(_DOCUMENT), text)
        for name, array in arrays.values():
            with archive.open(_entry(name), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_document(path: Path) -> Any:
    """A damaged file may raise almost anything."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > MOST_BYTES or archive.getinfo(_DOCUMENT).file_size > MOST_TEXT_BYTES:
            cause = f"It unpacks to {size / 2**20:,.0f} MB, more than kitsview saves for a model."
            raise InputError(cause, "Choose a file that “Save model” wrote.")
        document = json.loads(archive.read(_DOCUMENT))
        if document["kitsview_model"] > VERSION:
            raise InputError("A newer kitsview wrote it.", "Update kitsview to use it.")

        @cache
        def array(name: str) -> np.ndarray:
            with archive.open(name) as member:
                found = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1) or found.dtype.kind not in "biuf":  # the end checks the CRC
                    raise ValueError(f"{name} is no array of numbers")
            return found.astype(found.dtype.newbyteorder("="), order="C", copy=False)

        return _built(document["model"], array)


def _entry(name: str) -> zipfile.ZipInfo:
    """With no date, so that the same model gives the same bytes."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry


def _flat(value: Any, arrays: dict[int, tuple[str, np.ndarray]]) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))[0]}
    if is_dataclass(value):
        kind = next(own for own in type(value).__mro__ if own.__name__ in _MODULES)
        own = {field.name: _flat(getattr(value, field.name), arrays) for field in fields(kind)}
        return {"class": kind.__name__, "fields": own}
    if isinstance(value, Mapping):
        return {"map": {key: _flat(own, arrays) for key, own in value.items()}}
    if isinstance(value, tuple | list):
        items = [_flat(own, arrays) for own in value]
        return items if isinstance(value, tuple) else {"list": items}
    value = value.item() if isinstance(value, np.generic) else value
    return {"number": str(value)} if isinstance(value, float) and not np.isfinite(value) else value


def _built(flat: Any, array: Any) -> Any:
    match flat:
        case list(items):
            return tuple(_built(own, array) for own in items)
        case {"list": list(items)}:
            return [_built(own, array) for own in items]
        case {"array": str(name)}:
            return array(name)
        case {"number": str(text)}:
            return float(text)
        case {"map": dict(items)}:
            return {key: _built(own, array) for key, own in items.items()}
        case {"class": str(name), "fields": dict(items)}:
            kind, hints = _allowed(name)
            values = {key: _built(own, array) for key, own in items.items()}
            if not all(_fits(own, hints[key]) for key, own in values.items()):
                raise TypeError(f"A field of {name} has the wrong type")
            return kind(**values)
        case dict():
            raise TypeError("An object of no known kind")
    return flat


@cache
def _allowed(name: str) -> tuple[type, dict[str, Any]]:
    kind = getattr(import_module(_MODULES[name]), name)
    return kind, get_type_hints(kind)


def _fits(value: Any, hint: Any) -> bool:
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, own) for own in inner)
    if origin is Literal:
        return isinstance(value, str) and value in inner
    if origin is Any or getattr(origin, "_is_protocol", False):
        return True
    if origin is float:
        return isinstance(value, int | float)
    if not isinstance(value, origin):
        return False
    if origin is Mapping:
        return all(_fits(own, inner[1]) for own in value.values())
    return inner[1:] != (...,) or all(_fits(own, inner[0]) for own in value)
