"""Dataclasses, tables and arrays as a zip of JSON and .npy files. Reading one runs none of it."""

import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib import import_module
from io import BytesIO
from types import UnionType
from typing import IO, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kitsview.core.errors import InputError
from kitsview.core.version import __version__

MOST_BYTES = 2**30
MOST_TEXT_BYTES = 2**26
_NUMBERS = "biufMm"
_NUMBERS_HINTS = (ArrayLike, ArrayLike | None)
_Arrays = dict[int, tuple[str, np.ndarray]]


@dataclass(frozen=True)
class Packing:
    """One format."""

    noun: str
    version: int
    homes: Mapping[str, tuple[str, ...]]
    """By module, the only classes that a file may name. Their names and fields are the format."""

    def pack(self, value: Any) -> bytes:
        """The same value gives the same bytes."""
        arrays: _Arrays = {}
        head = {f"kitsview_{self.noun}": self.version, "written_by": __version__}
        text = json.dumps(head | {self.noun: self._flat(value, arrays)}, allow_nan=False)
        self._check_size(sum(array.nbytes + 128 for _, array in arrays.values()), len(text))
        with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo(f"{self.noun}.json"), text, zipfile.ZIP_DEFLATED, 1)
            for name, array in arrays.values():
                np.lib.format.write_array(member := BytesIO(), array, allow_pickle=False)
                archive.writestr(zipfile.ZipInfo(name), member.getvalue(), zipfile.ZIP_DEFLATED, 1)
        return packed.getvalue()

    def unpack(self, file: IO[bytes]) -> Any:
        """A damaged file may raise almost anything."""
        with zipfile.ZipFile(file) as archive:
            text = archive.getinfo(f"{self.noun}.json")
            size = sum(member.file_size for member in archive.infolist())
            self._check_size(size - text.file_size, text.file_size)
            document = json.loads(archive.read(text))
            if document[f"kitsview_{self.noun}"] > self.version:
                raise InputError("A newer kitsview wrote it.", "Update kitsview to use it.")

            @cache
            def array(name: str) -> np.ndarray:
                with archive.open(name) as member:
                    found = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1) or found.dtype.kind not in _NUMBERS:  # the end checks the CRC
                        raise ValueError(f"{name} is no array of numbers")
                return found.astype(found.dtype.newbyteorder("="), order="C", copy=False)

            return self._built(document[self.noun], array)

    def _check_size(self, arrays: int, text: int) -> None:
        if arrays + text > MOST_BYTES or text > MOST_TEXT_BYTES:
            size = f"{(arrays + text) / 2**20:,.0f} MB"
            cause = f"At {size}, it is too large for a saved {self.noun}."
            raise InputError(cause, "Use fewer repeats, folds or columns.")

    def _home(self, name: str) -> str | None:
        return next((home for home, names in self.homes.items() if name in names), None)

    def _flat(self, value: Any, arrays: _Arrays) -> Any:
        def flat(own: Any) -> Any:
            return self._flat(own, arrays)

        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if np.isfinite(value) else {"number": str(value)}
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, np.ndarray):
            if value.dtype.kind not in _NUMBERS:
                return {"objects": [*map(flat, value.ravel().tolist())], "shape": value.shape}
            return {"array": arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))[0]}
        if is_dataclass(value):
            kind = next(own for own in type(value).__mro__ if self._home(own.__name__))
            own = {field.name: flat(getattr(value, field.name)) for field in fields(kind)}
            return {"class": kind.__name__, "fields": own}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) for key in value):
                return {"map": {key: flat(own) for key, own in value.items()}}
            return {"pairs": [*map(flat, value.items())]}
        if isinstance(value, tuple):
            return [*map(flat, value)]
        if isinstance(value, list | range):
            return {"list": [*map(flat, value)]}
        if isinstance(value, pd.DataFrame):
            return _flat_table(value, flat)
        if isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
            return flat(np.asarray(value))
        if value is pd.NA or value is pd.NaT:
            return None
        return {"time": value.isoformat()} if isinstance(value, pd.Timestamp) else str(value)

    def _built(self, flat: Any, array: Callable[[str], np.ndarray]) -> Any:
        def built(own: Any) -> Any:
            return self._built(own, array)

        match flat:
            case str() | int() | float() | None:
                return flat
            case list(items):
                return tuple(map(built, items))
            case {"list": list(items)}:
                return [*map(built, items)]
            case {"array": str(name)}:
                return array(name)
            case {"objects": list(items), "shape": list(shape)}:
                return np.fromiter(map(built, items), object, len(items)).reshape(shape)
            case {"number": str(text)}:
                return float(text)
            case {"time": str(text)}:
                return pd.Timestamp(text)
            case {"map": dict(items)}:
                return {key: built(own) for key, own in items.items()}
            case {"pairs": list(items)}:
                return dict(map(built, items))
            case {"table": list(names), "types": list(types), "blocks": dict(blocks)}:
                return _built_table(built(names), types, {k: built(v) for k, v in blocks.items()})
            case {"class": str(name), "fields": dict(items)} if home := self._home(name):
                kind, hints = _class_of(home, name)
                values = {key: built(own) for key, own in items.items()}
                if not all(_fits(v, hints[k]) for k, v in values.items()):
                    raise TypeError(f"A field of {name} has the wrong type")
                return kind(**values)
        raise TypeError("An object of no known kind")


def _flat_table(table: pd.DataFrame, flat: Callable[[Any], Any]) -> dict[str, Any]:
    """The columns of each type make one block, since a table may have thousands."""
    types = ["object" if isinstance(own, pd.CategoricalDtype) else str(own) for own in table.dtypes]
    blocks = {
        name: flat(table.iloc[:, np.array(types) == name].to_numpy(_plain(name)).T)
        for name in dict.fromkeys(types)
    }
    return {"table": flat(tuple(table.columns)), "types": types, "blocks": blocks}


def _built_table(names: Any, types: list[str], blocks: dict[str, np.ndarray]) -> pd.DataFrame:
    if not types:
        return pd.DataFrame()
    parts = [
        pd.DataFrame(block.T, dtype=block.dtype)
        .astype(pd.api.types.pandas_dtype(name))
        .set_axis(np.flatnonzero(np.array(types) == name), axis="columns")
        for name, block in blocks.items()
    ]
    table = pd.concat(parts, axis="columns").sort_index(axis="columns")
    return table.set_axis(list(names), axis="columns")


def _plain(name: str) -> Any:
    dtype = pd.api.types.pandas_dtype(name)
    return dtype if isinstance(dtype, np.dtype) else object


@cache
def _class_of(home: str, name: str) -> tuple[type, dict[str, Any]]:
    kind = getattr(import_module(f"kitsview.{home}"), name)
    return kind, get_type_hints(kind)


def _fits(value: Any, hint: Any) -> bool:
    if type(value) is hint:
        return True
    if hint in _NUMBERS_HINTS:
        return _are_numbers(value) or (value is None and hint != ArrayLike)
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, own) for own in inner)
    if origin is Literal:
        return isinstance(value, str) and value in inner
    if origin is Any or getattr(origin, "_is_protocol", False):
        return True
    if origin is float:
        return isinstance(value, int | float | np.integer | np.floating)
    if origin is Sequence:
        return _is_row(value) and all(_fits(own, inner[0]) for own in value)
    if origin is tuple and inner and set(inner) == {float}:  # limits, which may be an array
        return _is_row(value) and len(value) == len(inner) and all(_fits(o, float) for o in value)
    if not isinstance(value, origin):
        return False
    if origin is Mapping:
        return all(_fits(key, inner[0]) and _fits(own, inner[1]) for key, own in value.items())
    return inner[1:] != (...,) or all(_fits(own, inner[0]) for own in value)


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _are_numbers(value: Any) -> bool:
    """Among objects, None is a missing number."""
    array = np.asarray(value)  # a ValueError if it is ragged
    if array.dtype.kind != "O":
        return array.dtype.kind in "biuf"
    return array.ndim > 0 and {*map(type, array.flat)} <= {int, float, bool, type(None)}
