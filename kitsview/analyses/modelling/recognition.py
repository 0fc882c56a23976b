"""Tells a model's training patients from new ones, from salted digests and nothing else.

A row is recognised by an id that means something beyond its table, by its number and predictors
together, by everything that its table holds on it, or by predictors too detailed to recur.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kitsview.analyses.rows import patient_ids
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.kept_columns import row_fingerprints
from kitsview.stats.learning.validation import NEW

_TELLING_BITS = 30
"""Predictors that carry this much are unlikely to recur in a stranger."""


@dataclass(frozen=True)
class Register:
    salt: str
    by_values: bool
    """The predictors alone identify a row."""
    digests: np.ndarray
    """Rising."""
    folds: np.ndarray
    """Repeats × digests."""

    def folds_of(self, cohort: Cohort, x: np.ndarray) -> np.ndarray:
        """Repeats × the cohort's rows: where each was held out, or NEW."""
        folds = np.full((len(self.folds), len(x)), NEW)
        for keys in _keys(cohort, np.arange(len(x)), x, self.by_values):
            digests = _digests(keys, self.salt)
            places = np.searchsorted(self.digests, digests).clip(max=len(self.digests) - 1)
            found = (self.digests[places] == digests) & (folds[0] == NEW)
            folds[:, found] = self.folds[:, places[found]]
        # One row that is known gives away the rest of that patient's.
        patients = patient_ids(cohort, cohort.record[cohort.id_column].to_numpy(object))
        known = pd.DataFrame(np.where(folds == NEW, np.nan, folds).T).groupby(patients)
        return np.where(folds == NEW, known.transform("first").fillna(NEW).T, folds).astype(int)


def register(cohort: Cohort, cases: np.ndarray, x: np.ndarray, folds: np.ndarray) -> Register:
    ids = pd.Series(np.arange(len(cohort)), cohort.record[cohort.id_column].to_numpy())
    places = ids[~ids.index.duplicated()].loc[cases].to_numpy()
    distinct = 1 + (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0)
    varied = np.log2(distinct[distinct > 2]).sum()
    by_values = bool(varied >= _TELLING_BITS and len(set(_values(x))) == len(x))
    keys = list(_keys(cohort, places, x, by_values))
    # Drawn from the data, so that a run replays exactly, yet differs for each training set.
    salt = hashlib.sha256(np.ascontiguousarray(x).tobytes()).hexdigest()[:32]
    digests, first = np.unique([_digests(own, salt) for own in keys], return_index=True)
    return Register(salt, by_values, digests, folds[:, first % len(x)])


def _keys(
    cohort: Cohort, places: np.ndarray, x: np.ndarray, by_values: bool
) -> Iterator[list[str]]:
    """Each way to know the rows, the surest first."""
    cases = cohort.record[cohort.id_column].to_numpy(object)[places]
    # The demo borrows KiTS's ids. Short numbers start again in every table.
    world = "synthetic" if cohort.synthetic else "real"
    yield [
        f"id {world} {own}" if _is_telling(own) else f"number {own} {values}"
        for own, values in zip(map(str, patient_ids(cohort, cases)), _values(x), strict=True)
    ]
    if cohort.origin and not cohort.numbered:
        yield [f"file {cohort.origin} {own}" for own in cases]
    if not (cohort.release or cohort.synthetic or cohort.cases):
        yield [f"row {own}" for own in row_fingerprints(cohort).loc[cases]]
    if by_values:
        yield [f"values {own}" for own in _values(x)]


def _is_telling(patient: str) -> bool:
    return not patient.removeprefix("row ").isdigit() or len(patient) > 5 + 4 * ("row " in patient)


def _values(x: np.ndarray) -> list[str]:
    """To single precision, since a spreadsheet changes a number's last digits."""
    with np.errstate(over="ignore"):
        rounded = np.where(np.isnan(x), np.inf, x + 0.0).astype("<f4", order="C")
    return [hashlib.sha256(row.tobytes()).hexdigest() for row in rounded]


def _digests(keys: list[str], salt: str) -> np.ndarray:
    whole = (hashlib.sha256(f"{salt} {key}".encode(errors="replace")).digest() for key in keys)
    return np.frombuffer(b"".join(own[:8] for own in whole), "<i8")
