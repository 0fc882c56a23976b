"""Stores that give a cohort's documents as a study kept them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kitsview.cohort.store import LOG, Change, MemoryStore, Store
from kitsview.cohort.study_file import StudyFile


@dataclass(eq=False)
class Copy(MemoryStore):
    """A cohort's documents as a study holds them. Changes to them are not saved."""

    file: StudyFile = field(kw_only=True)
    cache: Path | None = field(default=None, kw_only=True)
    """What its cases use in place of the user's cache."""

    def where(self, name: str) -> Path:
        return self.file.path

    def locate(self, path: Path | str) -> Path:
        return self.file.locate(path)


@dataclass(eq=False)
class Snapshot(Copy):
    """The documents of the study's own cohort, as they were at one step."""

    step: int = field(kw_only=True)
    ran: tuple[str, Mapping[str, Any], int | None] = field(kw_only=True)
    """The step's analysis, parameters and number of rows."""
    log: Store | None = field(kw_only=True)
    """Where a use of a test set counts, as it does unless a step is only replayed."""

    def is_repeated_by(self, analysis: str, params: Mapping[str, Any], rows: int) -> bool:
        """A repeat leaves out the options that write files."""
        then = self.ran[1]
        is_alike = all(own == then.get(name) for name, own in params.items() if own is not None)
        return is_alike and (analysis, rows) == (self.ran[0], self.ran[2])

    def read(self, name: str) -> bytes | None:
        return self.log.read(name) if self.log and name == LOG else super().read(name)

    def update(self, name: str, change: Change) -> None:
        update = self.log.update if self.log and name == LOG else super().update
        update(name, change)
