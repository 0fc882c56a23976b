"""Keeps a locked test set unread until the user names it."""

from dataclasses import replace

import numpy as np

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.partitions import saved_partitions
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError

TEST = ("test", "testing")
TRAINING = ("train", "training", "validation")


def without_test_rows(cohort: Cohort, but: str | None = None) -> tuple[Cohort, list[str]]:
    """Less the test rows of every locked partition except `but`, with a note for each."""
    notes, ids = [], cohort.record[cohort.id_column]
    locked = np.zeros(len(cohort), dtype=bool)
    for name, kept in saved_partitions(cohort).items():
        if name != but and (test := ids.map(kept.values).eq("test").to_numpy()).any():
            locked |= test
            notes.append(
                f"The test set of “{name}” ({count_of(test.sum(), 'patient')}) stayed unread. "
                "When every choice is made, name it under “Score on test set” (--partition)."
            )
    if not notes:
        return cohort, []
    if locked.all():
        remedy = "Include training patients. To score a saved model on these, use apply-model."
        raise InputError("All these patients are in a locked test set.", remedy)
    return replace(cohort.subset(~locked, "outside the test set"), notes=cohort.notes), notes


def named_test_rows(
    cohort: Cohort, partition: str | None, context: Context
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are for testing, and which are in no part. Validation rows help to train."""
    if partition is None:
        return np.zeros(len(cohort), dtype=bool), np.zeros(len(cohort), dtype=bool)
    parts = cohort.rows([partition], context)[partition].astype(str).str.strip().str.lower()
    test = parts.isin(TEST).to_numpy()
    training = parts.isin(TRAINING).to_numpy()
    if not training.any():
        raise InputError(
            f"No row of “{cohort.column(partition).label}” is “train”.",
            "Make the column with the partition analysis, or leave “Score on test set” empty.",
        )
    return test, ~(test | training)
