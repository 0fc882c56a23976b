"""One input's value, between a matrix's number and what people read and type."""

import math

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.coding import UNSEEN, positions
from kitsview.analyses.wording import with_unit
from kitsview.core.columns import Column
from kitsview.core.errors import InputError


def value_of(column: Column, code: float) -> float | str | None:
    """The number, or the stored level. None for a gap, or a level that the model never saw."""
    if math.isnan(code) or (column.kind != "number" and code == UNSEEN):
        return None
    return float(code) if column.kind == "number" else list(column.levels)[int(code)]


def in_words(column: Column, code: float) -> str:
    value = value_of(column, code)
    if value is None:
        return "missing" if math.isnan(code) else "an unseen level"
    return (
        column.levels[value] if isinstance(value, str) else with_unit(column.format(value), column)
    )


def code_of(column: Column, value: object) -> float:
    """None is a gap. A level may be given as it is stored, or by its name."""
    if value is None:
        return math.nan
    if column.kind != "number":
        if (code := positions(pd.Series([value], dtype=object), column)[0]) == UNSEEN:
            cause = f"The model knows no “{value}” for “{column.label}”."
            raise InputError(cause, f"Give one of: {', '.join(column.levels)}.")
        return float(code)
    number = pd.to_numeric(str(value), errors="coerce")
    if not np.isfinite(number):
        unit = f" in {column.unit}" if column.unit else ""
        raise InputError(f"“{column.label}” cannot be “{value}”.", f"Give a number{unit}.")
    return float(number)
