"""Gives each column of text its type. What can be read in two ways is asked about."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, TypeVar, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kitsview.cohort.tables import numerals
from kitsview.cohort.tables.cells import MISSING, MISSING_NUMBERS, Cells
from kitsview.cohort.tables.dates import century_is_unsure, date_readings, dates_of_numbers
from kitsview.cohort.tables.levels import common_spellings
from kitsview.cohort.tables.naming import free_name, is_code_name, is_date_name, words_of
from kitsview.cohort.tables.options import DateOrder, Decimal, ReadOptions
from kitsview.cohort.tables.special_values import (
    NOTE_SUFFIX,
    as_numbers,
    split_notes,
    without_bound,
)
from kitsview.cohort.tables.typed_units import typed_units
from kitsview.core.columns import count_of
from kitsview.core.context import Progress, no_progress
from kitsview.core.errors import ChoiceNeededError, InputError

_SPECIAL = re.compile(
    r"#\w[\w/]*[!?]|age ?[<>].*|not[ _].*|died[ _].*|unknown|unk|none|missing|pending|n\.?d\.?",
    re.IGNORECASE,
)
_OTHER_SIGN = re.compile(r"\((.+)\)|(.+?) ?[-−]")
_CODE = r"^(0\d{2,}|\d{16,})$"
_LIKE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_MOST_CODES = 10
_SAMPLE = 50

Choice = TypeVar("Choice", bound=str)


class Typist:
    """Types one table, whose columns vouch for each other's decimal mark and order of dates."""

    def __init__(self, cells: Cells, options: ReadOptions) -> None:
        self.cells, self.options = cells, options
        self.values: dict[str, pd.Series] = {}
        self._marks: set[Decimal] = set()
        self._orders: set[DateOrder] = set()
        self._undecided: list[str] = []
        self._heard_all = False
        self._beside: dict[str, dict[str, pd.Series]] = {}

    def run(self, verbatim: Collection[str], progress: Progress = no_progress) -> dict[str, Any]:
        """The typed columns, each followed by its notes if it has any."""
        columns = self.cells.columns
        for done, (name, cells) in enumerate(columns.items()):
            progress(done / len(columns))
            if pa.types.is_floating(cells.type):
                self._marks.add("point")
                self.values[name] = as_numbers(cells.to_numpy(zero_copy_only=False))
            elif name in verbatim or is_code_name(name):
                self.values[name] = _texts(cells)
            else:
                self._spell_dates(name)
                self._type(name)
        self._heard_all = True
        for name in self._undecided:
            self._type(name)
        return {
            own: values
            for name in columns
            for own, values in {name: self.values[name], **self._beside.get(name, {})}.items()
        }

    def _spell_dates(self, name: str) -> None:
        """Numbers are dates where the column's name says so."""
        cells = self.cells.columns[name]
        if is_date_name(name) and (dates := dates_of_numbers(cells.drop_null().to_pylist())):
            spelt = [dates.get(text, text) for text in cells.to_pylist()]
            self.cells.columns[name] = pa.array(spelt, pa.string())
            number, date = next(iter(dates.items()))
            self.cells.notes.append(f"Numbers in “{name}” are dates: {number} is {date[:10]}.")

    def _type(self, name: str) -> None:
        cells = self.cells.columns[name]
        try:
            if (values := self._plain_numbers(name, cells)) is None:
                values = self._other(name, cells)
        except ChoiceNeededError:
            if self._heard_all:
                raise
            self._undecided.append(name)
        else:
            self.values[name] = values

    def _plain_numbers(self, name: str, cells: pa.Array) -> pd.Series | None:
        """The fast way, for numbers with one decimal mark and no grouping."""
        mark: Decimal = "point"
        if (numbers := _cast(cells)) is None:
            cells = _without(cells, MISSING_NUMBERS)
            if cells.null_count < len(cells) and (numbers := _cast(cells)) is None:
                mark, numbers = "comma", _cast(pc.replace_substring(cells, ",", "."))
            if numbers is None or (mark == "comma" and _any(cells, r"\.")):
                return None
        if _is_whole(numbers) and _has_codes(cells):
            return _texts(cells)
        for part in (cells[:_SAMPLE], cells):
            marked = part.filter(pc.match_substring(part, "." if mark == "point" else ","))
            if pc.match_substring_regex(marked, _LIKE_THOUSANDS).false_count:
                self._marks.add(mark)
                return as_numbers(numbers)
        if len(marked) and self._decimal(name, marked[0].as_py(), set()) != mark:
            return None
        return as_numbers(numbers)

    def _other(self, name: str, cells: pa.Array) -> pd.Series:
        filled = _without(cells, MISSING_NUMBERS)
        counted = filled.drop_null().value_counts()
        texts, counts = (counted.field(part).to_pylist() for part in ("values", "counts"))
        if texts and {text.lower() for text in texts} <= {"true", "false"}:
            flags = pc.equal(pc.utf8_lower(filled), "true").to_pandas()
            return flags.astype("boolean") if filled.null_count else flags
        if _any(counted.field("values"), r"\pN"):
            for attempt in (self._numbers, self._dates):
                if (values := attempt(name, filled, texts, counts)) is not None:
                    return values
        return self._levels(name, _without(cells, MISSING))

    def _numbers(
        self, name: str, cells: pa.Array, texts: list[str], counts: list[int]
    ) -> pd.Series | None:
        numeric = [text for text in texts if not _SPECIAL.fullmatch(text)]
        typed = typed_units(numeric, self.cells.units.get(name) or name)
        readings = {text: numerals.readings(without_bound(typed.bare(text))) for text in texts}
        plain = [text for text in texts if readings[text] and without_bound(text) == text]
        words = [text for text in texts if not readings[text] and not _SPECIAL.fullmatch(text)]
        if not plain or _has_codes(cells):
            return None
        if words:  # 0, 1, 2, 3a and X are stages, but 2.5, 7 and “about 3” are sizes
            numbers = [min(readings[text].values()) for text in plain]
            measured = len(plain) > _MOST_CODES or any(number % 1 for number in numbers)
            if measured and min(numbers) >= 0:
                _refuse_other_signs(name, words)
            share = sum(n for text, n in zip(texts, counts, strict=True) if readings[text])
            if not measured or 2 * share <= sum(counts):
                return None
        shown = numerals.marks_shown(readings.values())
        self._marks |= shown

        def number(text: str) -> float | None:
            if not (found := numerals.readings(typed.bare(text))):
                return None
            mark = self._decimal(name, text, shown) if len(set(found.values())) > 1 else min(found)
            return typed.converted(text, found[mark])

        values, notes = split_notes(cells.to_pylist(), number)
        if typed.unit:
            self.cells.units[name] = typed.unit
        if example := next(iter(typed.factors), None):
            unit = typed.unit or "the unit of its heading"
            note = f"In “{name}”, cells such as “{example}” were converted to {unit}."
            self.cells.notes.append(note)
        self._keep_notes(name, notes, "plain numbers", "A bound counts as its number")
        return values

    def _decimal(self, name: str, text: str, shown: set[Decimal]) -> Decimal:
        unmarked = self._heard_all and not self._marks and "," not in text
        if unmarked and self.cells.point_is_decimal and not self.options.decimal:
            return "point"
        cause = f"“{text}” in column “{name}” can be read with a decimal point or a decimal comma."
        return self._settle("decimal", get_args(Decimal), shown, self._marks, cause)

    def _dates(
        self, name: str, cells: pa.Array, texts: list[str], counts: list[int]
    ) -> pd.Series | None:
        if not any(map(date_readings, texts[:_SAMPLE])):
            return None
        readings = [date_readings(text) for text in texts]
        if 2 * sum(n for found, n in zip(readings, counts, strict=True) if found) < sum(counts):
            return None
        if century_is_unsure(texts, readings):
            self.cells.notes.append(
                f"“{name}” stays text, because its two-digit years may be of either century. "
                "Save them with four digits."
            )
            return None
        proofs = {
            o: t for t, found in zip(texts, readings, strict=True) for o in found if len(found) == 1
        }
        if len(proofs) > 1:
            raise InputError(
                f"Column “{name}” has the day first in “{proofs['day-first']}” and the month "
                f"first in “{proofs['month-first']}”.",
                "Write its dates in one way, best as 2024-01-31.",
            )
        self._orders |= proofs.keys()
        dates = {}
        for text, found in zip(texts, readings, strict=True):
            if len(set(found.values())) > 1:
                cause = f"“{text}” in column “{name}” can have the day or the month first."
                order = self._settle("dates", get_args(DateOrder), set(proofs), self._orders, cause)
                dates[text] = found[order]
            elif found:
                dates[text] = next(iter(found.values()))
        original = _texts(cells)
        values = pd.Series([dates.get(text) for text in original], dtype="datetime64[ns]")
        self._keep_notes(name, original.where(values.isna(), None), "dates", "")
        return values

    def _settle(
        self, option: str, choices: Sequence[str], own: set[Choice], table: set[Choice], cause: str
    ) -> Choice:
        """By the column's own values, else the user's word, else the other columns' values."""
        if len(own) == 1:
            return next(iter(own))
        if given := getattr(self.options, option):
            return given
        if self._heard_all and len(table) == 1:
            return next(iter(table))
        raise ChoiceNeededError(cause, option, choices)

    def _keep_notes(self, name: str, notes: pd.Series, noun: str, bounds: str) -> None:
        if not (count := int(notes.notna().sum())):
            return
        own = free_name(name + NOTE_SUFFIX, self.cells.columns)
        self._beside[name] = {own: notes}
        examples = ", ".join(f"“{text[:30]}”" for text in notes.dropna().unique()[:3])
        rule = f"{bounds}, and any other text" if bounds else "Such text counts"
        self.cells.notes.append(
            f"Among its {noun}, “{name}” has {count_of(count, 'other value')} ({examples}), "
            f"kept in “{own}”. {rule} as missing."
        )

    def _levels(self, name: str, cells: pa.Array) -> pd.Series:
        values = _texts(cells)
        if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
            values = values.map(lambda text: text and unicodedata.normalize("NFC", text))
        counts = values.value_counts(sort=False)
        if "note" in words_of(name) or not (
            changes := common_spellings(list(counts.index), list(counts))
        ):
            return values
        examples = ", ".join(f"“{old}” as “{new}”" for old, new in list(changes.items())[:3])
        self.cells.notes.append(f"In “{name}”, spellings were joined: {examples}.")
        return values.map(lambda text: changes.get(text, text))


def _refuse_other_signs(name: str, words: list[str]) -> None:
    """To count these as missing would remove just the negative values."""
    for text in words:
        if (match := _OTHER_SIGN.fullmatch(text)) and numerals.readings(match[1] or match[2]):
            raise InputError(
                f"“{text}” in column “{name}” may be a negative number, or a remark on a number.",
                f"Write it as -{match[1] or match[2]} if it is negative, or else without the mark.",
            )


def _cast(cells: pa.Array) -> np.ndarray | None:
    try:
        cells[:_SAMPLE].cast(pa.float64())  # a failing cast visits every cell, slowly
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None


def _is_whole(numbers: np.ndarray) -> bool:
    return not (numbers > np.floor(numbers)).any()


def _has_codes(cells: pa.Array) -> bool:
    """Leading zeros, or more digits than a number holds."""
    return (pc.max(pc.binary_length(cells)).as_py() or 0) > 2 and _any(cells, _CODE)


def _any(cells: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(cells, pattern).true_count > 0


def _without(cells: pa.Array, missing: Sequence[str]) -> pa.Array:
    return pc.if_else(pc.is_in(cells, pa.array(missing)), None, cells)


def _texts(cells: pa.Array) -> pd.Series:
    return pd.Series(cells.to_numpy(zero_copy_only=False), dtype=object)
