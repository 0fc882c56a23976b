"""Turns a partition's options into each row's stratum, group and part."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kitsview.analyses.cohort._table_one import gaps
from kitsview.analyses.groups import FEW_NUMBERS
from kitsview.analyses.rows import Rows
from kitsview.analyses.usual_columns import MOST_LEVELS
from kitsview.cohort.case_columns import SLICE_SPACINGS, THIN_MM
from kitsview.cohort.filters import Filter, Levels, Range, typed_range
from kitsview.core.columns import count_of, level_text
from kitsview.core.errors import ChoiceNeededError, InputError


@dataclass
class Splitter:
    """Each step adds what it did to `method`, and what it could not do to `notes`."""

    rows: Rows
    numbered: bool = False
    """The ids are only the rows' places in the file."""
    method: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def strata(self, name: str | None) -> np.ndarray:
        if name is None:
            return np.zeros(len(self.rows), int)
        column, values = self.rows.columns[name], self.rows.table[name]
        missing = self._missing(name, "They form a stratum of their own.")
        if column.kind == "number" and values.nunique() > FEW_NUMBERS:
            numbers = self.rows.numbers(name)
            quartiles = np.quantile(numbers[~missing], [0.25, 0.5, 0.75])
            self.method.append(f"stratified by the quartiles of “{column.label}”")
            return np.where(missing, -1, np.searchsorted(quartiles, numbers))
        if values.nunique() > MOST_LEVELS:
            cause = f"“{column.label}” has {values.nunique():,} values, too many to stratify by."
            raise InputError(cause, f"Choose a column with at most {MOST_LEVELS}.")
        self.method.append(f"stratified by “{column.label}”")
        return pd.factorize(values.astype(str).mask(missing), sort=True)[0]

    def groups(self, names: list[str]) -> np.ndarray:
        """Rows that share an id or a value of any of these columns, directly or through others.

        Groups are numbered in the order of their ids, or with none in that of the rows.
        """
        groups = pd.factorize(self.rows.table.index, sort=not self.numbered)[0]
        keys = [groups]
        for name in names:
            missing = self._missing(name, "Each stands alone.")
            texts = self.rows.table[name].map(level_text).astype(str).str.strip().str.casefold()
            keys.append(np.where(missing, -1 - groups, pd.factorize(texts)[0]))
            self.method.append(
                f"keeping together the rows of each “{self.rows.columns[name].label}”"
            )
        while True:
            before = groups
            for key in keys:
                groups = pd.Series(groups).groupby(key).transform("min").to_numpy()
            if (groups == before).all():
                return groups

    def held_out(
        self, name: str, level: str | None, low: str | None, high: str | None, share: float
    ) -> np.ndarray:
        column, values = self.rows.columns[name], self.rows.table[name]
        rule: Filter
        if level is not None and (low or high):
            raise InputError("A value and limits are both given.", "Hold out by one of the two.")
        if level is not None:
            rule = Levels(name, (self._level(name, level),))
        elif column.kind not in ("number", "date"):
            options = [level_text(own) for own in self.rows.levels(name)[:MOST_LEVELS]]
            raise ChoiceNeededError(f"Which “{column.label}” is held out?", "value", options)
        elif low or high:
            rule = typed_range(name, low or "", high or "", column.kind == "date")
        elif column.kind == "date":
            rule = Range(name, low=values.quantile(1 - share, "higher").date().isoformat())
        elif name in SLICE_SPACINGS:
            rule = Range(name, high=THIN_MM)
        else:
            raise InputError(
                f"Which values of “{column.label}” are held out?",
                "Give “Held-out value”, “Hold out from” or “Hold out up to”.",
            )
        held = rule.keep(self.rows.table)
        if held.all() or not held.any():
            who = "Every" if held.any() else "No"
            cause = f"{who} patient meets “{rule.describe(column)}”."
            raise InputError(cause, "Hold out some of the patients, but not all.")
        self._missing(name, "They are not held out.")
        self.method.insert(0, f"test set held out where {rule.describe(column)}")
        return held

    def _level(self, name: str, typed: str) -> str:
        """As stored or as shown, in any letter case."""
        column, levels = self.rows.columns[name], self.rows.levels(name)
        if typed in map(level_text, levels):
            return typed
        for level in levels:
            if typed.strip().casefold() in (
                level_text(level).casefold(),
                column.format(level).casefold(),
            ):
                return level_text(level)
        options = [level_text(level) for level in levels[:MOST_LEVELS]]
        raise ChoiceNeededError(f"“{column.label}” is never “{typed}”.", "value", options)

    def _missing(self, name: str, effect: str) -> np.ndarray:
        if (missing := gaps(self.rows, name)).any():
            label = self.rows.columns[name].label
            self.notes.append(f"“{label}” is missing in {count_of(missing.sum(), 'row')}. {effect}")
        return missing
