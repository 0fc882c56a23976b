"""Which cases a network may learn from or be scored on, and which of them it has seen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.locked_rows import named_test_rows, without_test_rows
from kitsview.analyses.rows import patient_ids
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.identity import digest
from kitsview.cohort.measuring import name_cases, notes_by_case
from kitsview.cohort.tables.naming import require_column
from kitsview.core.context import Context
from kitsview.core.errors import InputError

Read = TypeVar("Read")
_LOCK_IT = "Make the column with the partition analysis, or leave “Score on test set” empty."


@dataclass
class Roster:
    """The cases with a CT that no other locked test set holds back."""

    cohort: Cohort
    patients: dict[str, str] = field(default_factory=dict)
    """By case id."""
    test: frozenset[str] = frozenset()
    """The cases of the test set that was named."""
    notes: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """Why each of the cases that were left out could not be used."""

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        partition: str | None,
        patient: str | None,
        context: Context,
        *,
        with_masks: bool,
    ) -> "Roster":
        if patient:
            require_column(patient, cohort.record.columns, cohort.name)
        cohort, notes = without_test_rows(cohort, but=partition)
        test, unassigned = named_test_rows(cohort, partition, context)
        ids = cohort.record[cohort.id_column].to_numpy(object)
        patients = dict(zip(ids, patient_ids(cohort, ids, patient or ""), strict=True))
        if partition and not test.any():
            raise InputError(f"No row of “{cohort.column(partition).label}” is “test”.", _LOCK_IT)
        tested = {patients[case] for case in ids[test]}
        if both := [case for case in ids[~test & ~unassigned] if patients[case] in tested]:
            cause = f"The patients of {name_cases(both)} are in both training and test."
            raise InputError(cause, _LOCK_IT)
        roster = cls(cohort, patients, frozenset(ids[test]), notes)
        roster.leave_out(dict.fromkeys(ids[unassigned], "It is in no part of the partition."))
        roster.leave_out(lacking(cohort, roster.cases, with_masks=with_masks))
        return roster

    @property
    def cases(self) -> list[str]:
        return list(self.patients)

    @property
    def left_out(self) -> list[str]:
        return left_out_notes(self.problems)

    def leave_out(self, problems: Mapping[str, str]) -> None:
        self.problems |= problems
        self.patients = {case: own for case, own in self.patients.items() if case not in problems}
        if not self.patients:
            remedy = "Choose cases that have a CT and a mask. A saved U-Net needs only the CT."
            raise self.refusal("No case can be used.", remedy)

    def read(
        self, cases: Sequence[str], read: Callable[[Case], Read], context: Context, message: str
    ) -> dict[str, Read]:
        """A case that cannot be read is left out."""
        found, problems = read_each([self.cohort[case] for case in cases], read, context, message)
        self.leave_out(problems)
        return found

    def refusal(self, cause: str, remedy: str) -> InputError:
        """It names the cases that were left out, since they are the usual reason."""
        return InputError(" ".join([cause, *self.left_out[:3]]), remedy)

    def numbers(self, cases: Sequence[str]) -> np.ndarray:
        """From 0. A patient's cases share one."""
        return pd.factorize(np.array([self.patients[case] for case in cases], object))[0]

    def signs(self, case: str, scan: str) -> set[str]:
        """What a checkpoint knows a patient by: the scan's digest, and the id in this cohort."""
        origin = self.cohort.origin
        return {scan, digest((origin, self.patients[case]))} if origin else {scan}


def lacking(cohort: Cohort, cases: Sequence[str], *, with_masks: bool) -> dict[str, str]:
    problems = {}
    for case in cases:
        if case not in cohort.cases or not cohort[case].images:
            problems[case] = "There is no CT."
        elif with_masks and not cohort[case].masks:
            problems[case] = "There is no mask."
    return problems


def read_each(
    cases: Sequence[Case], read: Callable[[Case], Read], context: Context, message: str
) -> tuple[dict[str, Read], dict[str, str]]:
    """What was read, and why the rest was not, by case id."""
    found, problems = {}, {}

    def attempt(case: Case) -> None:
        try:
            found[case.id] = read(case)
        except InputError as error:
            problems[case.id] = str(error)

    context.map(attempt, cases, message)
    return (
        {case.id: found[case.id] for case in cases if case.id in found},
        {case.id: problems[case.id] for case in cases if case.id in problems},
    )


def left_out_notes(problems: Mapping[str, str]) -> list[str]:
    notes = notes_by_case({case: [problem] for case, problem in problems.items()})
    return [f"Left out {note}" for note in notes]
