"""The checks of a record's quality. Each yields the rows that it doubts, and why."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from kitsview.analyses.cohort._units import unit_of
from kitsview.cohort import formula
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import Dictionary, level_text
from kitsview.core.errors import InputError
from kitsview.core.folders import resource
from kitsview.core.units import SCALES
from kitsview.stats.outliers import gross_outliers

Kind = Literal["duplicate", "impossible", "contradiction", "unusual"]
_BY_CHANCE = 0.01
_RARE = 0.05
_MASK_FINGERPRINT = ("_voxels", "_centroid_r_mm", "_centroid_a_mm", "_centroid_s_mm")


@dataclass(frozen=True)
class Check:
    kind: Kind
    title: str
    columns: Sequence[str]
    """Whose values a finding quotes."""
    failed: np.ndarray
    remarks: Mapping[int, str] | None = None
    """By row, in place of the values."""


@cache
def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads(resource("checks", f"{name}.toml").read_text("utf-8"))


def kits_rules(table: pd.DataFrame, skipped: list[str]) -> Iterator[Check]:
    """Those whose columns the table has. One that its types defeat is added to `skipped`."""
    for rule in _shipped("kits")["rule"]:
        names = formula.columns_in(rule["when"])
        if all(name in table and table[name].notna().any() for name in names):
            try:
                failed = formula.evaluate(rule["when"], table).fillna(False).to_numpy(bool)
            except InputError:
                skipped.append(rule["title"])
            else:
                yield Check(rule["kind"], rule["title"], names, failed)


def impossible_numbers(table: pd.DataFrame, columns: Dictionary) -> Iterator[Check]:
    general = _shipped("general")
    for name, column in columns.items():
        if column.kind != "number":
            continue
        values = table[name].to_numpy(float, na_value=np.nan)
        known = values[np.isfinite(values)]
        yield Check("impossible", "Infinite value", [name], np.isinf(values))
        words, unit = {*words_of(name), *words_of(column.label)}, unit_of(name, column)
        if not len(known) or words.intersection(general["signed"]):
            continue
        for rule in general["range"]:
            by_unit = unit in rule.get("units", ())
            by_unit |= rule.get("any_amount", False) and any(unit in scale for scale in SCALES)
            by_word = words.intersection(rule.get("words", ())) and unit in rule.get("in", [unit])
            by_role = column.role in rule.get("roles", ())
            low, high = rule.get("low", -np.inf), rule.get("high", np.inf)
            failed = np.isfinite(values) & ((values < low) | (values > high))
            # Where many values break a guessed rule, the guess is at fault, not the values.
            is_rare = failed.sum() <= max(1, _RARE * len(known))
            if by_role or ((by_unit or by_word) and is_rare):
                yield Check("impossible", rule["title"], [name], failed)
                break


def impossible_dates(table: pd.DataFrame, columns: Dictionary) -> Iterator[Check]:
    general = _shipped("general")
    dates = {
        name: table[name].dt.tz_localize(None).dt.normalize()
        for name in columns
        if table[name].dtype.kind == "M" and set(words_of(name)).isdisjoint(general["planned"])
    }
    for name, own in dates.items():
        future = (own > pd.Timestamp.now() + pd.Timedelta(days=1)).to_numpy()
        yield Check("impossible", "Date in the future", [name], future)
        for other, theirs in dates.items():
            for rule in general["order"]:
                if all(
                    set(words_of(n)) & set(rule[k]) for n, k in [(name, "first"), (other, "then")]
                ):
                    failed = (own > theirs).to_numpy()
                    yield Check("contradiction", rule["title"], [name, other], failed)


def outliers(table: pd.DataFrame, columns: Dictionary, known: Sequence[Check]) -> Iterator[Check]:
    """A value that a check of its column alone has found is not found again."""
    found: dict[str, np.ndarray] = {}
    for check in known:
        if len(check.columns) == 1:
            found[check.columns[0]] = check.failed | found.get(check.columns[0], False)
    for name, column in columns.items():
        if column.kind == "number":
            values = table[name].to_numpy(float, na_value=np.nan)
            far = gross_outliers(np.where(found.get(name, False), np.nan, values))
            yield Check("unusual", "Far from the other values", [name], far)


def repeated_ids(table: pd.DataFrame, ids: Sequence[str]) -> Iterator[Check]:
    """Letter case and outer spaces make no other patient."""
    for name in ids:
        texts = table[name].map(level_text, na_action="ignore").astype("string")
        keys = texts.str.strip().str.casefold().to_frame()
        yield _repeats("Repeated id", keys, keys[name].notna().to_numpy(), [name])
        yield Check("impossible", "No id", [name], table[name].isna().to_numpy())


def repeated_rows(record: pd.DataFrame, ids: Sequence[str]) -> Iterator[Check]:
    """Under different ids, rows count as copies only if chance would hardly make them alike."""
    values = record.drop(columns=list(ids))
    if values.empty:
        return
    codes = pd.DataFrame({name: pd.factorize(own)[0] for name, own in values.items()}, record.index)
    chance = np.zeros(len(record))
    for _, own in codes.items():
        share = np.bincount(own + 1)[own + 1] / len(own)
        chance += np.where(own < 0, 0, np.log(share))  # shared gaps are no evidence
    telling = chance + np.log(len(record) ** 2 / 2) < np.log(_BY_CHANCE)
    same_id = np.any([record.duplicated([name, *values.columns], keep=False) for name in ids], 0)
    yield _repeats("Repeated row", codes, telling | same_id)


def repeated_masks(measured: pd.DataFrame) -> Iterator[Check]:
    names = [name for name in measured.columns if name.endswith(_MASK_FINGERPRINT)]
    placed = measured[[name for name in names if name.endswith("_mm")]].notna().any(axis="columns")
    if names:
        yield _repeats("Masks of the same size and place", measured[names], placed.to_numpy())


def _repeats(title: str, keys: pd.DataFrame, among: np.ndarray, names: Sequence[str] = ()) -> Check:
    failed = keys.duplicated(keep=False).to_numpy() & among
    rows, cases = np.flatnonzero(failed), keys.index.to_numpy()
    remarks: dict[int, str] = {}
    for places in keys[failed].groupby(list(keys.columns), dropna=False).indices.values():
        value = f"“{keys.iloc[rows[places[0]], 0]}” is shared" if names else "Shared"
        remark = f"{value} by rows {name_cases([str(case) for case in cases[rows[places]]])}"
        remarks |= dict.fromkeys(rows[places].tolist(), remark)
    return Check("duplicate", title, names, failed, remarks)
