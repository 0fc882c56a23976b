"""What a table's columns mean, and how their values read."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from kitsview.core.folders import resource

Kind = Literal["number", "category", "boolean", "date", "text"]
Role = Literal["id", "predictor", "outcome", "time", "event", "acquisition", "other"]
Stage = Literal["before surgery", "at planning", "during surgery", "at pathology", "in follow-up"]

MISSING_TEXT = "–"
_FRACTIONAL, _YES_OR_NO = (float, np.floating), (bool, np.bool_)  # not built again for each cell


@dataclass(frozen=True)
class Column:
    """One entry of a data dictionary."""

    label: str
    unit: str = ""
    kind: Kind | None = None
    role: Role | None = None
    known: Stage | None = None
    levels: Mapping[str, str] = field(default_factory=dict)
    """Stored level to readable name, in their order. The first is a model's reference."""
    description: str = ""
    decimals: int | None = None
    floor: float | None = None
    """A smaller value reads as "< floor", as a p-value does."""

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def format(self, value: Any) -> str:
        if pd.isna(value):
            return MISSING_TEXT
        if isinstance(value, _YES_OR_NO):
            return "Yes" if value else "No"
        if isinstance(value, pd.Timestamp):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        if not isinstance(value, _FRACTIONAL) or (self.levels and level_text(value) in self.levels):
            return self.levels.get(text := level_text(value), text)
        if self.floor is not None and value < self.floor:
            return f"< {self.floor:g}"
        return format_number(float(value), self.decimals)


Dictionary = Mapping[str, Column]


def describe(dictionary: Dictionary, name: str) -> Column:
    """A column's entry. One with no entry goes by the name that its owner gave it."""
    return dictionary.get(name) or Column(name)


def level_text(value: Any) -> str:
    """A value as the user would type it: 2.0 is "2"."""
    whole = isinstance(value, _FRACTIONAL) and float(value).is_integer()
    return str(int(value) if whole else value)


def format_number(value: float, decimals: int | None = None) -> str:
    """Four significant digits, unless `decimals` is given, and no exponent in everyday sizes."""
    if decimals is not None:
        return f"{value:z.{decimals}f}"
    if math.isfinite(value) and 1000 <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:z.4g}"


def format_p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def within_a_phrase(label: str) -> str:
    """Without its capital, which an abbreviation such as GTV keeps."""
    return label if label[:2].isupper() else label[:1].lower() + label[1:]


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


@cache
def shipped_dictionary(name: str) -> Dictionary:
    """One of resources/dictionaries."""
    entries = tomllib.loads(resource("dictionaries", f"{name}.toml").read_text("utf-8"))
    return {column: Column(**entry) for column, entry in entries.items()}
