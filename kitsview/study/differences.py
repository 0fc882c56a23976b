"""Every value in which two results differ."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kitsview.analyses.wording import choice_title
from kitsview.core.columns import describe, level_text
from kitsview.core.figures import Figure, Mark, Points
from kitsview.core.result import Result

_MOST_NAMING_FIELDS = 3
_DATA = {"x", "y", "positions", "values", "base", "estimate", "lower", "upper", "shade"}
_NOISE = 1e-12
"""Below this, a difference is rounding, however small the numbers are."""
_NUMBER = re.compile(r"[-−]?\d+(?:,\d{3})*(?:\.\d+)?")


@dataclass(frozen=True)
class Difference:
    where: str
    row: str
    field: str
    stored: Any
    replayed: Any


class Comparison:
    """Numbers agree if they differ by no more than `tolerance` of the larger."""

    def __init__(self, stored: Result, replayed: Result, tolerance: float) -> None:
        self._stored, self._tolerance = stored, tolerance
        self.numbers = 0
        self.differences = [*self._tables(replayed), *self._figures(replayed)]
        self.differences = self.differences or [*self._summary(replayed)]

    def _summary(self, replayed: Result) -> Iterator[Difference]:
        """It may hold a number that no table does. Another version may word it otherwise."""
        texts = self._stored.summary, replayed.summary
        old, new = (
            np.array([own.replace(",", "").replace("−", "-") for own in found], float)
            for found in map(_NUMBER.findall, texts)
        )
        if len(old) == len(new) and len(self._unequal(old, new)):
            yield Difference("Summary", "", "Its numbers", *texts)

    def _tables(self, replayed: Result) -> Iterator[Difference]:
        for name in self._stored.tables | replayed.tables:
            then, now = (own.tables.get(name) for own in (self._stored, replayed))
            if then is None or now is None:
                yield Difference(choice_title(name), "", "The table", *map(_presence, (then, now)))
            else:
                yield from self._table(choice_title(name), then, now)

    def _table(self, title: str, then: pd.DataFrame, now: pd.DataFrame) -> Iterator[Difference]:
        if len(then) != len(now):
            yield Difference(title, "", "Rows", len(then), len(now))
        first, second = self._paired(then, now)
        names: list[str] = []
        for field in dict.fromkeys([*then, *now]):
            label = describe(self._stored.columns, field).title
            if field not in then or field not in now:
                yield Difference(title, "", label, *(_presence(o.get(field)) for o in (then, now)))
                continue
            old, new = then[field].to_numpy()[first], now[field].to_numpy()[second]
            for at in self._unequal(old, new):
                names = names or self._row_names(then)
                yield Difference(title, names[first[at]], label, old[at], new[at])

    def _paired(self, then: pd.DataFrame, now: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Rows meet by their names where those tell them apart, so a new order is no difference."""
        for count in range(1, _MOST_NAMING_FIELDS + 1):
            keys = _naming_fields(then)[:count]
            if keys and set(keys) <= set(now):
                old, new = (pd.MultiIndex.from_frame(o[keys].astype(str)) for o in (then, now))
                if old.is_unique and new.is_unique:
                    partners = new.get_indexer(old)
                    if len(then) != len(now) or (partners >= 0).all():
                        return np.flatnonzero(partners >= 0), partners[partners >= 0]
        places = np.arange(min(len(then), len(now)))
        return places, places

    def _row_names(self, table: pd.DataFrame) -> list[str]:
        keys = _naming_fields(table)[:_MOST_NAMING_FIELDS]
        words = [table[key].map(describe(self._stored.columns, key).format) for key in keys]
        return [", ".join(own) for own in zip(map(str, range(1, len(table) + 1)), *words)]  # noqa: B905

    def _figures(self, replayed: Result) -> Iterator[Difference]:
        """A figure's thousands of points are counted, and the one that moved most is shown."""
        then, now = ({one.name: one for one in own.figures} for own in (self._stored, replayed))
        for name in then | now:
            where = f"Figure: {choice_title(name)}"
            old, new = (np.concatenate([[], *_numbers_in(own.get(name))]) for own in (then, now))
            if len(old) != len(new):
                yield Difference(where, "", "Values drawn", len(old), len(new))
            elif len(moved := self._unequal(old, new)):
                with np.errstate(all="ignore"):
                    worst = moved[np.argmax(np.nan_to_num(abs(old - new)[moved], nan=np.inf))]
                count = f"{len(moved):,} of {len(old):,} values"
                yield Difference(where, count, "The largest change", old[worst], new[worst])

    def _unequal(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        if old.dtype.kind in "biuf" and new.dtype.kind in "biuf":
            self.numbers += len(old)
            return np.flatnonzero(~self._close(old.astype(float), new.astype(float)))
        return np.flatnonzero([not self._same(a, b) for a, b in zip(old, new, strict=True)])

    def _same(self, old: Any, new: Any) -> bool:
        if isinstance(old, int | float) and isinstance(new, int | float):
            self.numbers += 1
            return bool(self._close(old, new))
        return _text(old) == _text(new)

    def _close(self, old: Any, new: Any) -> Any:
        return np.isclose(new, old, self._tolerance, _NOISE * bool(self._tolerance), equal_nan=True)


def _naming_fields(table: pd.DataFrame) -> list[str]:
    return [name for name, values in table.items() if values.dtype.kind == "O"]  # type: ignore[misc]


def _presence(value: object) -> str:
    return "absent" if value is None else "present"


def _text(value: Any) -> str:
    return "" if pd.isna(value) is True else level_text(value)


def _numbers_in(value: Any) -> Iterator[np.ndarray]:
    """Those of the marks alone: a later version may lay out or colour the same data otherwise."""
    if isinstance(value, Figure):
        yield from _numbers_in([panel.marks for panel in value.panels])
    elif isinstance(value, Points) and len(value.cases) == np.size(value.x):
        # Patients are matched, since the order in which they are drawn is no result.
        drawn = [
            np.asarray(own, float) for own in (value.x, value.y, value.shade) if own is not None
        ]
        order = np.lexsort([*drawn, np.array(value.cases, str)])
        yield from (own[order] for own in drawn)
    elif isinstance(value, Mark):
        yield from _numbers_in([own for name, own in vars(value).items() if name in _DATA])
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield value.astype(float).ravel()
    elif isinstance(value, list | tuple | np.ndarray):
        for own in value:
            yield from _numbers_in(own)
    elif isinstance(value, int | float):
        yield np.array([value], float)
