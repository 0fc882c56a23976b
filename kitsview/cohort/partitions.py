"""Saved partitions, and the log of each use of their test sets."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.editing import additions_of, keep_column
from kitsview.cohort.kept_columns import by_case
from kitsview.cohort.saved import Kept, load, saved_path
from kitsview.cohort.tables.json_records import read_json
from kitsview.core.atomic import atomic_path
from kitsview.core.columns import Column, count_of
from kitsview.core.errors import InputError, reading

PARTS = {"train": "Training", "validation": "Validation", "test": "Test"}
VERSION = 1
_LOCK_SECONDS = 10
_REMEDY = "It logs the uses of this cohort's test sets, and was left as it is. Repair it."

TestRows = Literal["analysed", "projected", "unread", "held back"]
"""Held back: unread, unless the partition is named, and then projected."""


@dataclass(frozen=True)
class Use:
    when: str
    """ISO 8601, in UTC."""
    partition: str
    analysis: str
    test_patients: int
    kind: Literal["analysed", "projected"]
    """Projected: something fitted on the training rows alone was applied to them."""


def save_partition(cohort: Cohort, name: str, parts: Mapping[str, str], method: str) -> Cohort:
    """Keep each case's part as a locked column, and start the log."""
    if cohort.origin and not log_path(cohort.origin).exists():
        _append(cohort.origin, [])
    entry = Column(name, kind="category", role="other", levels=PARTS, description=method)
    return keep_column(cohort, name, Kept(entry, dict(parts), locked=True))


def saved_partitions(cohort: Cohort) -> dict[str, Kept]:
    """By case id, with any saved since the cohort was opened, which leaves a log."""
    kept = additions_of(cohort).kept
    if cohort.origin and log_path(cohort.origin).exists():
        kept = kept | load(cohort.origin).kept
    return {
        name: replace(own, values=by_case(cohort, own))
        for name, own in kept.items()
        if own.locked and own.entry.levels == PARTS
    }


def record_use(
    cohort: Cohort, analysis: str, params: Mapping[str, Any], test_rows: TestRows = "analysed"
) -> list[str]:
    """Log a finished analysis against each test set among the rows, and return a note for each.

    `test_rows` is what it did with those of the partition that `params` names.
    """
    try:
        new = _uses(cohort, analysis, params.get("partition"), test_rows)
        log = _append(cohort.origin, new) if new else []
    except InputError as error:
        return [f"This use of a test set could not be recorded. {error}"]
    return [_note(use, sum(own.partition == use.partition for own in log)) for use in new]


def _uses(cohort: Cohort, analysis: str, given: str | None, test_rows: TestRows) -> list[Use]:
    when, new = datetime.now(UTC).isoformat(timespec="seconds"), []
    for name, kept in saved_partitions(cohort).items():
        count = int(cohort.record[cohort.id_column].map(kept.values).eq("test").sum())
        kind = test_rows if name == given else "analysed"
        if test_rows == "held back" or kind == "held back":
            kind = "projected" if name == given else "unread"
        if count and kind != "unread":
            new.append(Use(when, name, analysis, count, kind))
    return new


def uses_of(origin: str) -> list[Use]:
    """Oldest first."""
    if not origin or not (path := log_path(origin)).exists():
        return []
    from pydantic import TypeAdapter

    document = read_json(path, _REMEDY)
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError("A newer kitsview wrote it.", "Update kitsview.", path)
    try:
        return TypeAdapter(list[Use]).validate_python(version == VERSION and document["uses"])
    except (KeyError, ValueError) as error:
        raise InputError("It is damaged.", _REMEDY, path) from error


def log_path(origin: str) -> Path:
    return saved_path(origin).with_suffix(".uses.json")


def _append(origin: str, new: Sequence[Use]) -> list[Use]:
    from filelock import FileLock, Timeout

    if not origin:
        raise InputError("The table has no file to keep a log for.", "Open it from a file.")
    path = log_path(origin)
    with reading(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(path.with_suffix(".lock"), timeout=_LOCK_SECONDS):
                log = [*uses_of(origin), *new]
                document = {"version": VERSION, "cohort": origin, "uses": [*map(asdict, log)]}
                with atomic_path(path) as scratch:
                    scratch.write_text(json.dumps(document, indent=1), "ascii")
        except Timeout as error:
            raise InputError("Another kitsview is saving it.", "Try again.") from error
    return log


def _note(use: Use, number: int) -> str:
    patients = count_of(use.test_patients, "test patient")
    how = (
        f"the fit saw only training rows, and was applied to {patients}"
        if use.kind == "projected"
        else f"the rows include {patients}. Filter them out while you are still making choices"
    )
    return f"This is use {number:,} of the test set of “{use.partition}”: {how}."
