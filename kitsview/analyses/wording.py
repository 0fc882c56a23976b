"""Phrases and table headings that analyses share."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from kitsview.core.columns import MISSING_TEXT, Column, Dictionary


class PValueColumn(Column):
    def format(self, value: Any) -> str:
        if pd.isna(value):
            return MISSING_TEXT
        return "< 0.001" if value < 0.001 else f"{value:.3f}"


COMMON_COLUMNS: Dictionary = {
    "case": Column("Case", kind="text", role="id"),
    "patients": Column("Patients"),
    "events": Column("Events"),
    "lower": Column("Lower 95%", decimals=3),
    "upper": Column("Upper 95%", decimals=3),
    "statistic": Column("Chi-square", decimals=2),
    "df": Column("Degrees of freedom"),
    "p": PValueColumn("p"),
}


def listed(words: Iterable[str]) -> str:
    """Such as “a, b and c”."""
    *rest, last = words
    return f"{', '.join(rest)} and {last}" if rest else last


def with_unit(number: str, column: Column) -> str:
    return f"{number} {column.unit}".strip()
