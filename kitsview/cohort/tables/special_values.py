"""Numbers among which stand values such as `>=90`. Those keep their meaning in a note column."""

import math
import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from kitsview.core.columns import Column, Dictionary, describe

NOTE_SUFFIX = "_note"
_PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_BOUND = re.compile(r"(?:[<>]=?|[≤≥])\s*(.+)")
_EXACT_WHOLE_NUMBERS = 2**53

NumberReader = Callable[[str], float | None]


def plain_number(text: str) -> float | None:
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def without_bound(text: str) -> str:
    """`>=90` is `90`."""
    bound = _BOUND.fullmatch(text)
    return bound[1] if bound else text


def split_notes(
    cells: Iterable[str | None], read_number: NumberReader = plain_number
) -> tuple[pd.Series, pd.Series]:
    """The numbers, and the text of each cell that is not just one. A bound counts as its number."""
    codes, distinct = pd.factorize(np.array(list(cells), dtype=object))
    numbers = [read_number(without_bound(text)) for text in distinct]
    notes = [text if read_number(text) is None else None for text in distinct]
    return (
        as_numbers(np.array([*numbers, math.nan], dtype=float)[codes]),
        pd.Series(np.array([*notes, None], dtype=object)[codes], dtype=object),
    )


def as_numbers(values: np.ndarray) -> pd.Series:
    """Integers where every value is whole, so that a count is written without a decimal."""
    whole = (np.rint(values) == values).all() and (np.abs(values) < _EXACT_WHOLE_NUMBERS).all()
    return pd.Series(values.astype(np.int64) if whole else values)


def note_entries(names: Iterable[str], dictionary: Dictionary) -> dict[str, Column]:
    """Entries for the note columns among `names`. A note is known when its number is."""
    present = dict.fromkeys(names)
    entries = {}
    for name in present:
        if name + NOTE_SUFFIX in present:
            number = describe(dictionary, name)
            entries[name + NOTE_SUFFIX] = Column(
                f"{number.label}, note",
                kind="category",
                role="other",
                known=number.known,
                description=f"What the record says where {name} is not a plain number.",
            )
    return entries


def note_columns(table: pd.DataFrame) -> dict[str, str]:
    """By column, the one whose text stands in for its values.

    A user's own `size_note` is a remark beside a number, and so is not one.
    """
    found = {}
    for note in table.columns:
        name = note.removesuffix(NOTE_SUFFIX)
        if name != note and name in table and table[name].dtype.kind in "iufM":
            beside_a_value = table[note][table[name].notna()].dropna().unique()
            if all(_BOUND.fullmatch(str(text)) for text in beside_a_value):
                found[name] = note
    return found
