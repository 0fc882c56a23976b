"""Quick looks at a large table: a search of its rows, and a sketch of each column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from kitsview.cohort.cohort import kind_of
from kitsview.cohort.filters import Rows
from kitsview.cohort.tables.special_values import plain_number
from kitsview.core.columns import Column, level_text
from kitsview.core.properties import cached_property


class Search:
    """Finds the rows that hold every word of a query. Keep one while its table is shown."""

    def __init__(self, table: pd.DataFrame, column: Callable[[str], Column] = Column) -> None:
        self._table, self._column = table, column

    def keep(self, query: str) -> Rows:
        """A word matches part of a text, a level's readable name or a date, or a whole number."""
        kept = np.ones(len(self._table), bool)
        for word in query.casefold().split():
            found = np.zeros_like(kept)
            for codes, texts in self._texts:
                hits = pc.match_substring(texts, word)
                if hits.true_count:
                    found |= hits.to_numpy(zero_copy_only=False)[codes]
            if (number := plain_number(word)) is not None:
                for values in self._numbers:
                    found |= values == number
            kept &= found
        return kept

    @cached_property
    def _numbers(self) -> list[np.ndarray]:
        return [values.to_numpy() for _, values in self._table.items() if _is_number(values)]

    @cached_property
    def _texts(self) -> list[tuple[np.ndarray, pa.Array]]:
        indexed = []
        for name, values in self._table.items():
            column = self._column(str(name))
            if column.levels or not _is_number(values):
                codes, levels = pd.factorize(values)
                texts = [f"{level_text(v)} {column.format(v)}".casefold() for v in levels]
                indexed.append((codes, pa.array([*texts, ""])))
        return indexed


def _is_number(values: pd.Series) -> bool:
    return isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf"


@dataclass(frozen=True)
class Sketch:
    """A histogram from `low` to `high`, or the counts of `levels`."""

    counts: tuple[int, ...]
    missing: int
    low: float | pd.Timestamp | None = None
    high: float | pd.Timestamp | None = None
    levels: tuple[str, ...] = ()
    """As a Levels filter names them: in the dictionary's order, else the commonest first."""
    other: int = 0
    """The rows in levels past the last bar."""


def sketch(values: pd.Series, column: Column, bars: int = 12) -> Sketch:
    is_date = types.is_datetime64_any_dtype(values)
    if is_date or (kind_of(values, column) == "number" and types.is_numeric_dtype(values)):
        numbers = (values.dropna().astype(np.int64) if is_date else values).to_numpy(
            float, na_value=np.nan
        )
        numbers = numbers[np.isfinite(numbers)]
        if not len(numbers):
            return Sketch((), len(values))
        low, high = (values.min(), values.max()) if is_date else (numbers.min(), numbers.max())
        numbers = numbers / 2  # so that the span cannot overflow
        span = np.ptp(numbers)
        if (2 * numbers == np.rint(2 * numbers)).all() and span < bars / 2:
            bars = int(2 * span) + 1
        bins = (numbers - numbers.min()) / (span or 1) * bars
        counts = np.bincount(np.minimum(bins.astype(int), bars - 1), minlength=bars)
        return Sketch(tuple(counts.tolist()), len(values) - len(numbers), low, high)
    present = values.dropna()
    missing = len(values) - len(present)
    tally = present.value_counts().head(bars)
    shown = dict(zip(map(level_text, tally.index), tally.tolist(), strict=True))
    levels = tuple(dict.fromkeys([*(level for level in column.levels if level in shown), *shown]))
    other = len(present) - sum(shown.values())
    return Sketch(tuple(shown[level] for level in levels), missing, levels=levels, other=other)


def level_name(column: Column, level: str) -> str:
    return {"True": "Yes", "False": "No", **column.levels}.get(level, level)


def summary_of(values: pd.Series, column: Column) -> str:
    """A column's spread, in a line."""
    drawn = sketch(values, column)
    if drawn.low is not None:
        parts = [f"From {column.format(drawn.low)} to {column.format(drawn.high)}"]
    else:
        counts = zip(drawn.levels, drawn.counts, strict=True)
        parts = [f"{level_name(column, level)}: {count:,}" for level, count in counts]
    rest = (("others", drawn.other), ("missing", drawn.missing))
    return "; ".join([*parts, *(f"{name}: {count:,}" for name, count in rest if count)])
