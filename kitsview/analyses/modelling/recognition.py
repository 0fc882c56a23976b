"""Tells a model's training patients from new ones, by salted digests of what identifies a row.

A digest of a few coarse values, such as an age and a size, would match strangers, and could be
undone by trying them all. So values are a clue only where they are too detailed for either.
"""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kitsview.analyses.rows import patient_ids
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.kept_columns import row_fingerprints
from kitsview.stats.learning.validation import NEW

_TELLING_BITS = 36
_COARSE = 4
"""Columns of so few steps, such as grades, go together too much to be added up."""
_SHORT_NUMBER = 5
"""With up to so many digits, an id starts again in every table."""
_CLUES = ("id", "file", "table", "row", "values", "number")
"""The surest first. The last is a short id, or a row's number, with four bits of its values."""


@dataclass(frozen=True)
class Register:
    salt: str
    clues: tuple[str, ...]
    rows: int
    luck: float
    """The chance that a stranger with a training row's number also has its four bits."""
    digests: np.ndarray
    """Rising."""
    folds: np.ndarray
    """Repeats × digests."""
    patient_column: str = ""

    @property
    def is_weak(self) -> bool:
        """It knows its patients only in the same table, or under the same numbers."""
        return not {"id", "row", "values"} & set(self.clues)

    def patients_of(self, cohort: Cohort) -> np.ndarray:
        whose = self.patient_column if self.patient_column in cohort.record else ""
        return patient_ids(cohort, cohort.record[cohort.id_column].to_numpy(object), whose)

    def folds_of(self, cohort: Cohort, x: np.ndarray, by_id: bool = True) -> np.ndarray:
        """Repeats × the cohort's rows: where each was held out, or NEW."""
        wanted = [clue for clue in self.clues if by_id or clue not in ("id", "file")]
        folds = np.full((len(self.folds), len(x)), NEW)
        cases, patients = cohort.record[cohort.id_column].to_numpy(object), self.patients_of(cohort)
        for clue, keys in _clues(cohort, cases, patients, _values(x), wanted).items():
            digests = _digests(clue, keys, self.salt)
            places = np.searchsorted(self.digests, digests).clip(max=len(self.digests) - 1)
            found, is_open = self.digests[places] == digests, folds[0] == NEW
            if clue == "values":
                found &= np.isnan(x).mean(axis=1) < 0.5
            lucky = self.luck * min(is_open.sum(), self.rows) if clue == "number" else 0
            if (found := found & is_open).sum() > lucky + 4 * np.sqrt(lucky):
                folds[:, found] = self.folds[:, places[found]]
        # One row that is known gives away the rest of that patient's.
        known = pd.DataFrame(np.where(folds == NEW, np.nan, folds).T).groupby(patients)
        return np.where(folds == NEW, known.transform("first").fillna(NEW).T, folds).astype(int)


def register(
    cohort: Cohort, cases: np.ndarray, x: np.ndarray, folds: np.ndarray, patient_column: str
) -> Register:
    values, wanted = _values(x), {"id", "file", "number"}
    if _bits(x) >= _TELLING_BITS:
        wanted.add("values")
    elif not (cohort.release or cohort.cases):
        numbers = cohort.record.select_dtypes("number").to_numpy(float, na_value=np.nan)
        wanted |= {"table", "row"} if _bits(numbers) >= _TELLING_BITS else {"table"}
    clues = _clues(cohort, cases, patient_ids(cohort, cases, patient_column), values, wanted)
    shares = np.unique([own[0] for own in values], return_counts=True)[1] / len(x)
    # Drawn from the data, so that a run replays exactly, yet differs for each training set.
    salt = hashlib.sha256("".join(values).encode()).hexdigest()[:32]
    every = [_digests(clue, keys, salt) for clue, keys in clues.items()]
    digests, first = np.unique(every, return_index=True)
    luck, folds = float(shares @ shares), folds[:, first % len(x)]
    return Register(salt, tuple(clues), len(x), luck, digests, folds, patient_column)


def telling_values(x: np.ndarray) -> list[str] | None:
    """A digest of each row, if they are too detailed to recur in a stranger."""
    return _values(x) if _bits(x) >= _TELLING_BITS else None


def _clues(
    cohort: Cohort,
    cases: np.ndarray,
    whose: np.ndarray,
    values: Sequence[str],
    wanted: Collection[str],
) -> dict[str, Sequence[str]]:
    patients = [str(own) for own in whose]
    numbers = [f"{own} {row[0]}" for own, row in zip(patients, values, strict=True)]
    clues: dict[str, Sequence[str]] = {"number": numbers, "values": values}
    if any(map(is_telling, patients)):
        world = "synthetic" if cohort.synthetic else "real"  # the demo borrows KiTS's ids
        pairs = zip(patients, numbers, strict=True)
        clues["id"] = [f"{world} {own if is_telling(own) else key}" for own, key in pairs]
    if cohort.origin and not cohort.numbered:
        clues["file"] = [f"{cohort.origin} {own}" for own in cases]
    if "table" in wanted:
        rows = row_fingerprints(cohort)
        table = hashlib.sha256("".join(sorted(rows)).encode()).hexdigest()
        clues["row"] = rows.reindex(cases).astype(str).tolist()
        clues["table"] = [f"{table} {row}" for row in clues["row"]]
    return {clue: clues[clue] for clue in _CLUES if clue in clues and clue in wanted}


def is_telling(patient: str) -> bool:
    return not (patient.startswith("row ") or (patient.isdigit() and len(patient) <= _SHORT_NUMBER))


def _bits(x: np.ndarray) -> float:
    """Roughly, how much a row tells: each column's middle half, in steps of its last digit."""
    bits = 0.0
    for column in x.T:
        if bits < _TELLING_BITS and len(known := column[np.isfinite(column)]):
            digits = next((n for n in range(7) if (known.round(n) == known).all()), 7)
            steps = np.ptp(np.quantile(known, [0.25, 0.75])) * 10.0**digits
            bits += min(np.log2(2 * steps), 20) if steps > _COARSE else 0
    return bits


def _values(x: np.ndarray) -> list[str]:
    """To single precision, since a spreadsheet changes a number's last digits."""
    with np.errstate(over="ignore"):
        rounded = np.where(np.isnan(x), np.inf, x + 0.0).astype("<f4", order="C")
    return [hashlib.sha256(row.tobytes()).hexdigest() for row in rounded]


def _digests(clue: str, keys: Sequence[str], salt: str) -> np.ndarray:
    texts = (f"{salt} {clue} {key}".encode(errors="replace") for key in keys)
    return np.frombuffer(b"".join(hashlib.sha256(text).digest()[:8] for text in texts), "<i8")
