"""Measures a cohort's masks. One unreadable file does not stop the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from kitsview.cohort import measurement_cache
from kitsview.cohort.case import Case
from kitsview.cohort.case_columns import SPACING_FIELDS, case_columns, reading_order, spacing_of
from kitsview.cohort.case_work import map_cases
from kitsview.cohort.identity import file_identity, quick_identity
from kitsview.cohort.measurement_cache import CaseShapes
from kitsview.core.columns import Dictionary, count_of, shipped_dictionary
from kitsview.core.context import Context, Progress
from kitsview.core.errors import InputError
from kitsview.core.portable import Errand
from kitsview.core.properties import cached_property
from kitsview.core.wide_tables import Fields, wide_table
from kitsview.imaging import formats
from kitsview.imaging.label_roles import body_labels


@dataclass(frozen=True)
class Measurements:
    by_case: Mapping[str, CaseShapes]
    failures: Mapping[str, InputError]
    files: Mapping[str, Mapping[str, object]] = field(default_factory=dict, compare=False)
    """By case and path, the identity of each file just before it was measured."""

    def are_outdated(self) -> bool:
        files = (item for own in self.files.values() for item in own.items())
        return any(file_identity(Path(path)) != then for path, then in files)

    def of(self, ids: Collection[str]) -> "Measurements":
        return Measurements(
            {case: shapes for case, shapes in self.by_case.items() if case in ids},
            {case: error for case, error in self.failures.items() if case in ids},
            {case: files for case, files in self.files.items() if case in ids},
        )

    def fields(self, labels: Collection[int] = ()) -> dict[str, Fields]:
        """Of the three tables. Those with a row for a label or a lesion may keep to `labels`."""
        return {
            "measurements": _stack({c: own.labels for c, own in self.by_case.items()}, labels),
            "lesions": _stack({c: own.lesions for c, own in self.by_case.items()}, labels),
            "cases": self._columns[0],
        }

    @cached_property
    def labels(self) -> pd.DataFrame:
        return wide_table(_stack({case: own.labels for case, own in self.by_case.items()}))

    @cached_property
    def _columns(self) -> tuple[Fields, Dictionary]:
        return case_columns(self.by_case)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """One row per case: the columns that join the record."""
        return wide_table(self._columns[0])

    @cached_property
    def reading_order(self) -> list[str]:
        return reading_order(self.by_case.values())

    @property
    def dictionary(self) -> Dictionary:
        return {**shipped_dictionary("measurements"), **self._columns[1]}

    @property
    def notes(self) -> list[str]:
        notes = [f"{case} was not measured. {error}" for case, error in self.failures.items()]
        return notes + notes_by_case({case: s.notes for case, s in self.by_case.items()})


def measure_cases(cases: Sequence[Case], context: Context) -> Measurements:
    files = {case.id: quick_identity(case) for case in cases}
    by_id: dict[str, object] = {}
    for case in cases:  # threads would only slow each other at reading the cache
        context.report(0.0, "Measuring masks")
        by_id[case.id] = _plan(case)
    due = {case: own for case, own in by_id.items() if isinstance(own, Errand)}
    made = map_cases(_try_measuring, [*due.values()], context, "Measuring masks", lambda own: own)
    by_id |= zip(due, made, strict=True)
    return Measurements(
        {case: outcome for case, outcome in by_id.items() if isinstance(outcome, CaseShapes)},
        {case: outcome for case, outcome in by_id.items() if isinstance(outcome, InputError)},
        files,
    )


def failure_table(failures: Mapping[str, InputError]) -> pd.DataFrame:
    return pd.DataFrame({"case": list(failures), "problem": list(map(str, failures.values()))})


def notes_by_case(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each distinct note once, with the cases that it concerns."""
    cases_by_note: dict[str, list[str]] = {}
    for case, own in notes.items():
        for note in own:
            cases_by_note.setdefault(note, []).append(case)
    return [f"{name_cases(cases)}: {note}" for note, cases in cases_by_note.items()]


def name_cases(cases: Sequence[str], most: int = 5) -> str:
    rest = f" and {count_of(len(cases) - most, 'other')}" if len(cases) > most else ""
    return ", ".join(cases[:most]) + rest


def _plan(case: Case) -> CaseShapes | InputError | Errand[CaseShapes | InputError]:
    try:
        return measurement_cache.remembered(case)
    except InputError as error:
        return error.with_traceback(None)


def _try_measuring(case: Case, progress: Progress) -> CaseShapes | InputError:
    try:
        return _measure(case)
    except InputError as error:
        return error.with_traceback(None)


def _measure(case: Case) -> CaseShapes:
    from kitsview.imaging.matching import check_fit
    from kitsview.imaging.morphometry import MAX_LISTED_LESIONS, measure_mask

    mask = case.read_mask()
    labels, lesions = measure_mask(mask)
    spacing = spacing_of(mask.grid)
    bodies = [mask.labels[value].key for value in body_labels(mask)]
    shapes = CaseShapes([row | spacing for row in labels], lesions, list(mask.notes), bodies)
    if not mask.regions:
        shapes.notes.append("The mask is empty.")
    if any(row["components"] > MAX_LISTED_LESIONS for row in shapes.labels):
        shapes.notes.append(f"Only a label's {MAX_LISTED_LESIONS:,} largest parts are listed.")
    try:
        if case.image_path and (grid := formats.read_grid(case.image_path)):
            shapes.notes.extend(check_fit(mask, grid))
    except InputError as error:  # shape needs no image, so it still stands
        shapes.notes.append(str(error))
    return shapes


def _stack(rows_by_case: Mapping[str, list[dict]], labels: Collection[int] = ()) -> Fields:
    rows = [
        {"case": case, **row}
        for case, own in rows_by_case.items()
        for row in own
        if not labels or row["label"] in labels
    ]
    first = rows[0] if rows else dict.fromkeys(("case", "label", "region"))
    return {
        name: np.array(
            [row[name] for row in rows], None if isinstance(one, int | float) else object
        )
        for name, one in first.items()
        if name not in SPACING_FIELDS
    }
