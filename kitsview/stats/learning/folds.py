"""Deals rows into folds that resemble each other and never part a patient's rows."""

import numpy as np

from kitsview.stats.allocation import allocate
from kitsview.stats.learning.contract import Target

_NUMBER_STRATA = 4


def deal_folds(
    target: Target, patients: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Each row's fold, from 0. With fewer patients than `count`, there are fewer folds."""
    strata = strata_of(target)
    if len(np.unique(patients)) < len(patients):
        dealt = allocate(strata, patients, [1 / count] * count, random)
        return np.unique(dealt, return_inverse=True)[1]
    folds = np.empty(len(strata), dtype=int)
    folds[np.lexsort((random.permutation(len(strata)), strata))] = np.arange(len(strata)) % count
    return folds


def strata_of(target: Target) -> np.ndarray:
    """The class, whether the event happened, or the number's quarter."""
    if target.kind == "classes":
        return target.values.astype(int)
    if target.kind == "survival" and target.exact is not None:
        return target.exact.astype(int)
    return np.searchsorted(np.sort(target.values), target.values) * _NUMBER_STRATA // len(target)
