"""Brings two columns to one unit, or says why they cannot be compared."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from kitsview.core.columns import Column
from kitsview.core.errors import InputError
from kitsview.core.units import AMBIGUOUS_IN_NAMES, LENGTHS_MM, VOLUMES_MM3, conversion, known_unit

_LAST_WORD = re.compile(r"(?<!per)[\s_.(\[]([^\W_]+)[)\]]?$")


def unit_of(name: str, column: Column, given: str | None = None) -> str:
    """The given unit, else the dictionary's, else the one that ends a name such as `size_mm`."""
    if stated := (given or column.unit).strip():
        return known_unit(stated) or stated
    word = found[1] if (found := _LAST_WORD.search(name.lower())) else ""
    return "" if word in AMBIGUOUS_IN_NAMES else known_unit(word)


@dataclass(frozen=True)
class Comparison:
    columns: tuple[Column, ...]
    """As they are once converted."""
    factors: tuple[float, ...] = (1.0, 1.0)
    powers: tuple[float, ...] = (1.0, 1.0)
    notes: tuple[str, ...] = ()

    @property
    def has_volume(self) -> bool:
        return min(self.powers) < 1

    def convert(self, *values: np.ndarray) -> list[np.ndarray]:
        steps = zip(values, self.factors, self.powers, strict=True)
        return [(own * factor) ** power for own, factor, power in steps]


def comparison(first: Column, second: Column) -> Comparison:
    """In the first's unit. Against a length, a volume becomes the diameter of an equal sphere."""
    if first.unit == second.unit:
        note = f"“{first.label}” and “{second.label}” have no unit, and are taken to share one."
        return Comparison((first, second), notes=() if first.unit else (note,))
    if factor := conversion(second.unit, first.unit):
        return Comparison(
            (first, replace(second, unit=first.unit, decimals=None)),
            factors=(1, factor),
            notes=(f"“{second.label}” was converted from {second.unit} to {first.unit}.",),
        )
    for length, volume, order in ((first, second, 1), (second, first, -1)):
        if length.unit in LENGTHS_MM and volume.unit in VOLUMES_MM3:
            factor = 6 / math.pi * VOLUMES_MM3[volume.unit] / LENGTHS_MM[length.unit] ** 3
            sphere = Column(f"{volume.label}, as a diameter", length.unit)
            note = (
                f"“{volume.label}” is compared as the diameter of a sphere of that volume, which "
                "is shorter than the longest diameter of any other shape."
            )
            columns, factors, powers = (length, sphere), (1.0, factor), (1.0, 1 / 3)
            return Comparison(columns[::order], factors[::order], powers[::order], (note,))
    units = [
        f"“{c.label}” " + (f"is in {c.unit}" if c.unit else "has no unit") for c in (first, second)
    ]
    raise InputError(
        f"{units[0]} and {units[1]}, so they cannot be compared.",
        "Choose two measurements of the same thing, or state the units: in the data dictionary, "
        "or with --x-unit and --y-unit.",
    )
