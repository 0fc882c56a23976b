"""One scan under two ids is one patient, who must not be both learnt from and held out."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from kitsview.cohort.measuring import name_cases


def with_copies_joined(patients: np.ndarray, signs: Sequence[Hashable]) -> np.ndarray:
    """Numbers from 0. Rows that share a patient or a sign, even by way of others, share one."""
    if not len(patients):
        return patients
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    copies = pd.factorize(np.array(signs, object))[0] + patients.max() + 1
    links = coo_array((np.ones(len(copies)), (patients, copies)), shape=(copies.max() + 1,) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][patients])[0]


def copies_notes(
    cases: Sequence[str] | np.ndarray, named: np.ndarray, joined: np.ndarray
) -> list[str]:
    """`named` and `joined` are the patients before and after `with_copies_joined`."""
    merged = pd.Series(named).groupby(joined).transform("nunique").to_numpy() > 1
    who = name_cases(list(np.asarray(cases)[merged])) if merged.any() else ""
    return [f"{who}: copies of one scan count as one patient."] * bool(who)
