"""Notices that another program has changed or removed a file of a cohort that is open."""

from collections.abc import Iterator
from pathlib import Path

from kitsview.cohort.cohort import Cohort
from kitsview.cohort.identity import written_state
from kitsview.cohort.inputs import input_files, records_of
from kitsview.core.columns import count_of
from kitsview.core.errors import InputError

_Stamp = tuple[int, ...] | None


class SourceStamps:
    """A file counts from when it is first seen, so one that is added to the cohort is no change."""

    def __init__(self, cohort: Cohort) -> None:
        self._first = dict(_stamps(cohort))

    def renew(self, path: Path) -> None:
        """For a file that kitsview has changed itself."""
        self._first[path] = written_state(path)

    def check(self, cohort: Cohort) -> None:
        """What was read from such a file is out of date, and nothing may be computed from it."""
        changed = {
            path: now
            for path, now in _stamps(cohort)
            if self._first.setdefault(path, now) not in (None, now)
        }
        if changed:
            path, others = min(changed), len(changed) - 1
            fate = "has gone" if changed[path] is None else "has changed"
            more = f", and {count_of(others, 'other file')} changed too" if others else ""
            cause = f"It {fate} since the cohort was opened{more}."
            raise InputError(cause, "Open the cohort again. Steps and edits are kept.", path)


def _stamps(cohort: Cohort) -> Iterator[tuple[Path, _Stamp]]:
    records = records_of(cohort.source) if cohort.source and cohort.source.is_dir() else ()
    return ((path, written_state(path)) for path in {*input_files(cohort), *records})
