"""Finds whose rows they are in a table of slices or visits that has no plain patient id."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.tables.naming import words_of

_ID_WORDS = {"patient", "subject", "participant", "pt", "pat", "name", "key", "hash", "pseudonym"}
_STEM = r"^(\D*\d+)\D"
_LEAST_PATIENTS, _LEAST_ROWS_EACH, _GREATEST_SHARE = 15, 1.2, 0.15
"""Fewer or larger groups are more likely diagnoses or sites."""
_AGREEMENT, _CHANCE = 0.98, 0.001


def hidden_patients(
    cohort: Cohort, places: np.ndarray, outcomes: np.ndarray
) -> tuple[np.ndarray, str] | None:
    """A number for each of these rows, and a note.

    They come from a column of text, or its start as in `P07_slice3.png`, that is called like a
    patient or whose rows always share their outcome.
    """
    for name, keys, is_stem in _keys(cohort, places):
        codes = pd.factorize(keys)[0]
        codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
        sizes = np.bincount(codes)
        is_called_so = _ID_WORDS.issuperset(words_of(name) or [name]) and not is_stem
        if (
            _LEAST_PATIENTS <= len(sizes) <= len(codes) / _LEAST_ROWS_EACH
            and sizes.max() <= _GREATEST_SHARE * len(codes)
            and (is_called_so or _share_outcomes(codes, outcomes))
        ):
            what = f"{'The start of ' * is_stem}“{cohort.column(name).label}”"
            remedy = "If it does not, choose the column that does under “Patient”."
            return codes, f"{what} seems to name the patient. {remedy}"
    return None


def _keys(cohort: Cohort, places: np.ndarray) -> Iterator[tuple[str, pd.Series, bool]]:
    texts = cohort.record.select_dtypes(["object", "string", "category"]).iloc[places]
    for name in texts.columns:
        values = texts[name].astype("string")
        if not cohort.column(name).known and values.nunique() >= _LEAST_PATIENTS:
            yield name, values, False
            yield name, values.str.extract(_STEM, expand=False), True


def _share_outcomes(codes: np.ndarray, outcomes: np.ndarray) -> bool:
    order = np.argsort(codes, kind="stable")
    agree = (np.diff(outcomes[order]) == 0)[np.diff(codes[order]) == 0]
    shares = np.unique(outcomes, return_counts=True)[1] / len(outcomes)
    return bool(agree.mean() >= _AGREEMENT and (shares @ shares) ** agree.sum() < _CHANCE)
