"""Tumour sizes as volumes, whether a column holds those or diameters."""

import math
import re
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from kitsview.analyses.contract import Advanced
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import Column
from kitsview.core.errors import InputError

Size = Literal["cm3", "mm3", "cm", "mm"]
SizeUnit = Annotated[
    Size | None,
    Advanced(),
    Field(
        title="Unit of the size",
        description="If the column states none: cm3 or mm3 for volumes, cm or mm for diameters.",
    ),
]

_SPELLINGS: dict[str, Size] = {
    **dict.fromkeys(("cm3", "ml", "cc"), "cm3"),
    "mm3": "mm3",
    "cm": "cm",
    "mm": "mm",
}
_UNIT = re.compile(rf"(?<![a-z])({'|'.join(_SPELLINGS)})(?![a-z2²])")
_TO_CM: dict[Size, float] = {"cm3": 1, "mm3": 1e-3, "cm": 1, "mm": 0.1}


def size_unit(column: Column) -> Size | None:
    """That which the dictionary states, else that which the name holds."""
    text = (column.unit or column.label).lower().replace("³", "3").replace("^", "")
    found = _UNIT.search(text)
    return _SPELLINGS[found[1]] if found else None


def is_volume(column: Column) -> bool:
    named = not {"vol", "volume"}.isdisjoint(words_of(column.label))
    return named or column.unit in ("cm³", "mm³")


def as_volumes(
    sizes: np.ndarray, owners: np.ndarray, column: Column, unit: Size | None
) -> tuple[np.ndarray, Column, list[str]]:
    """In cm³ where the unit is known, with a note if they were diameters."""
    if (negative := sizes < 0).any():
        named = name_cases([str(owner) for owner in dict.fromkeys(owners[negative])])
        cause = f"“{column.label}” is negative for {named}."
        raise InputError(cause, "Correct those rows, or filter them out.")
    unit = unit or size_unit(column)
    scaled = sizes * (_TO_CM[unit] if unit else 1)
    named_diameter = not {"diam", "diameter"}.isdisjoint(words_of(column.label))
    if unit in ("cm", "mm") or (unit is None and named_diameter):
        note = f"“{column.label}” is a diameter, and the tumour is taken to be a sphere."
        volume = Column("Volume", "cm³" if unit else f"units of {column.label}, cubed")
        return sphere_volume(scaled), volume, [note]
    if unit is None:
        return sizes, column, [f"“{column.label}” is taken to be a volume."]
    return scaled, Column(column.label if column.unit else "Volume", "cm³"), []


def sphere_volume(diameter: ArrayLike) -> np.ndarray:
    return math.pi / 6 * np.asarray(diameter, float) ** 3


def sphere_diameter(volume: ArrayLike) -> np.ndarray:
    return np.cbrt(6 / math.pi * np.asarray(volume, float))
