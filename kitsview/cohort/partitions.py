"""Saved partitions, and the log of each use of their test sets."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.editing import additions_of, keep_column
from kitsview.cohort.kept_columns import by_case
from kitsview.cohort.saved import Kept, load
from kitsview.cohort.snapshots import Snapshot
from kitsview.cohort.store import LOG, Store, damaged, json_bytes, json_of
from kitsview.core.columns import Column, count_of
from kitsview.core.errors import InputError

PARTS = {"train": "Training", "validation": "Validation", "test": "Test"}
VERSION = 1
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
    if cohort.origin and LOG not in cohort.store.names():
        _append(cohort, [])
    entry = Column(name, kind="category", role="other", levels=PARTS, description=method)
    return keep_column(cohort, name, Kept(entry, dict(parts), locked=True))


def saved_partitions(cohort: Cohort) -> dict[str, Kept]:
    """By case id, with any saved since the cohort was opened, which leaves a log."""
    kept = additions_of(cohort).kept
    return _partitions(cohort, kept | load(cohort.store).kept if _has_log(cohort) else kept)


def _has_log(cohort: Cohort) -> bool:
    try:
        return LOG in cohort.store.names()
    except InputError:  # a study that cannot be reached leaves the cohort's own partitions
        return False


def _partitions(cohort: Cohort, kept: Mapping[str, Kept]) -> dict[str, Kept]:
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
        new = _uses(cohort, analysis, params, test_rows)
        log = _append(cohort, new) if new else []
    except InputError as error:
        return [f"This use of a test set could not be recorded. {error}"]
    return [_note(use, sum(own.partition == use.partition for own in log)) for use in new]


def _uses(
    cohort: Cohort, analysis: str, params: Mapping[str, Any], test_rows: TestRows
) -> list[Use]:
    when, new = datetime.now(UTC).isoformat(timespec="seconds"), []
    given, known = params.get("partition"), saved_partitions(cohort)
    for name, kept in (_locked_since(cohort, analysis, params) | known).items():
        count = int(cohort.record[cohort.id_column].map(kept.values).eq("test").sum())
        kind = test_rows if name == given else "analysed"
        if name not in known:
            kind = "analysed"
        elif test_rows == "held back" or kind == "held back":
            kind = "projected" if name == given else "unread"
        if count and kind != "unread":
            new.append(Use(when, name, analysis, count, kind))
    return new


def _locked_since(cohort: Cohort, analysis: str, params: Mapping[str, Any]) -> dict[str, Kept]:
    """A new analysis of the cohort as it was at an early step sees rows that are locked now."""
    then = cohort.store
    if not isinstance(then, Snapshot) or not then.log:
        return {}
    is_repeat = then.is_repeated_by(analysis, params, len(cohort))
    return {} if is_repeat else _partitions(cohort, load(then.log).kept)


def uses_of(cohort: Cohort) -> list[Use]:
    return uses_in(cohort.store)


def uses_in(store: Store) -> list[Use]:
    """Oldest first."""
    return _parsed(store, store.read(LOG))


def _parsed(store: Store, content: bytes | None) -> list[Use]:
    if content is None:
        return []
    from pydantic import TypeAdapter

    document = json_of(store, LOG, content, _REMEDY, VERSION)
    try:
        return TypeAdapter(list[Use]).validate_python(document["uses"])
    except (KeyError, ValueError) as error:
        raise damaged(store, LOG, _REMEDY) from error


def _append(cohort: Cohort, new: Sequence[Use]) -> list[Use]:
    if not cohort.origin:
        raise InputError("The table has no file to keep a log for.", "Open it from a file.")
    log: list[Use] = []

    def extended(content: bytes | None) -> bytes:
        log[:] = [*_parsed(cohort.store, content), *new]
        return json_bytes({"version": VERSION, "uses": [*map(asdict, log)]})

    cohort.store.update(LOG, extended)
    return log


def _note(use: Use, number: int) -> str:
    patients = count_of(use.test_patients, "test patient")
    how = (
        f"the fit saw only training rows, and was applied to {patients}"
        if use.kind == "projected"
        else f"the rows include {patients}. Filter them out while you are still making choices"
    )
    return f"This is use {number:,} of the test set of “{use.partition}”: {how}."
