"""Units that are typed into a column's cells, as in “21 mm”."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from kitsview.cohort.tables.cells import UNIT
from kitsview.core.units import AMBIGUOUS_IN_NAMES, conversion

_WITH_UNIT = re.compile(rf"([^a-zA-Z%]*\d) ?({UNIT})")


@dataclass(frozen=True)
class TypedUnits:
    unit: str = ""
    """The column's, if the cells tell it."""
    digits: dict[str, str] = field(default_factory=dict)
    """By cell, its text without the unit."""
    factors: dict[str, float] = field(default_factory=dict)
    """By cell, for those in another unit than the column's."""

    def bare(self, text: str) -> str:
        return self.digits.get(text, text)

    def converted(self, text: str, number: float) -> float:
        """Rounded, or 1.1 cm would be 11.000000000000002 mm."""
        return float(f"{number * self.factors[text]:.14g}") if text in self.factors else number


def typed_units(texts: Sequence[str], heading: str) -> TypedUnits:
    """Some of the numbers may lack a unit, if the heading ends with one and names no other.

    Several units become the heading's, or else the smallest.
    """
    matches = [match for text in texts if (match := _WITH_UNIT.fullmatch(text))]
    if not matches or any(match[1][0] in "<>≤≥" for match in matches):
        return TypedUnits()
    units, is_everywhere = sorted({match[2] for match in matches}), len(matches) == len(texts)
    if (unit := _unit_of_heading(heading)).lower() in AMBIGUOUS_IN_NAMES and unit not in units:
        unit = ""
    if is_everywhere and (len(units) == 1 or not conversion(units[0], unit)):
        unit = min(units, key=lambda own: conversion(own, units[0]) or 1)
    factors = {own: factor for own in units if (factor := conversion(own, unit))}
    if len(factors) < len(units):
        return TypedUnits()
    return TypedUnits(
        unit if is_everywhere else "",
        {match[0]: match[1] for match in matches},
        {match[0]: factors[match[2]] for match in matches if factors[match[2]] != 1},
    )


def _unit_of_heading(heading: str) -> str:
    *before, last = re.split(r"[ _(\[]", heading.rstrip(")]"))
    # In “Max d (mm)” or “min_size_mm”, the time is no unit.
    others = set(re.findall(rf"\b(?:{UNIT})\b", " ".join(before))) - {last, "d", "h", "min"}
    return "" if others else last
