"""What a step read, as checksums, and how it has changed since."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kitsview.cohort.checksums import (
    MISSING,
    case_checksum,
    column_checksum,
    path_checksum,
    text_checksum,
)
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import name_cases
from kitsview.core.context import Context

_REVIEW = ("review", "review_comment", "mask_corrected")
_SETTINGS = {"radiomics": "radiomics settings", "embeddings": "embedding settings"}
_OF_CASES = {"masks": "The mask", "images": "The image", "other_masks": "A further mask"}


@dataclass(frozen=True)
class Inputs:
    rows: str
    """The checksum of the ids, in order."""
    columns: dict[str, str] = field(default_factory=dict)
    masks: dict[str, str] = field(default_factory=dict)
    images: dict[str, str] = field(default_factory=dict)
    """By case."""
    settings: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """By path, the files and folders that its parameters name."""
    other_masks: dict[str, str] = field(default_factory=dict)
    """By case, those after the first, such as other readers'."""
    labels: dict[str, str] = field(default_factory=dict)
    """Of the columns that it names, for a report that is written without the data."""


class Checksums:
    """Of some rows of a cohort as they are now. Each is worked out once."""

    def __init__(self, cohort: Cohort, context: Context, read_at: int | None = None) -> None:
        self._cohort, self._context, self._read_at = cohort, context, read_at
        self._cases: dict[str, dict[str, str]] = {kind: {} for kind in _OF_CASES}
        self._paths: dict[str, str] = {}

    def of_step(
        self,
        named: Iterable[str],
        paths: Iterable[str],
        *,
        masks: bool,
        images: bool,
        case: str | None,
        other_masks: bool,
    ) -> Inputs:
        """An analysis may choose its own columns, so all count but unnamed review marks."""
        unread = set(_REVIEW) - set(named)
        settings = self._settings() if masks else {}
        cases = [case] if case else list(self._cohort.cases)
        others = self._of_cases("other_masks", cases) if other_masks else {}
        return Inputs(
            self._rows,
            {name: own for name, own in self._columns.items() if name not in unread},
            self._of_cases("masks", cases) if masks else {},
            self._of_cases("images", cases) if images or settings else {},
            settings,
            {path: path_checksum(Path(path), self._context, self._read_at) for path in paths},
            {name: own for name, own in others.items() if own},
        )

    def changes(self, then: Inputs) -> Iterator[str]:
        """A sentence for each sort of change."""
        if then.rows != self._rows:
            yield "Other rows pass its filter now, or they stand in another order."
        elif names := _differing(then.columns, self._columns):
            labels = [f"“{self._cohort.column(name).label}”" for name in names]
            yield f"The values or the dictionary entry have changed for {name_cases(labels)}."
        for kind, noun in _OF_CASES.items():
            known = getattr(then, kind)
            present = {case: own for case, own in known.items() if case in self._cohort}
            lost = known.keys() - present.keys() if then.rows == self._rows else set()
            if cases := [*_differing(present, self._of_cases(kind, present)), *sorted(lost)]:
                yield f"{noun} has changed for {name_cases(cases)}."
        for name in _differing(then.settings, self._settings()):
            yield f"The {_SETTINGS.get(name, 'settings')} have changed."
        for path, checksum in then.files.items():
            if (now := self._of_path(path)) != checksum:
                yield f"{path} {'is missing' if now == MISSING else 'has changed'}."

    def _of_path(self, path: str) -> str:
        if path not in self._paths:
            self._paths[path] = path_checksum(self._cohort.store.locate(path), self._context)
        return self._paths[path]

    @cached_property
    def _rows(self) -> str:
        return column_checksum(self._cohort.record[self._cohort.id_column])

    @cached_property
    def _columns(self) -> dict[str, str]:
        cohort = self._cohort
        values = {str(name): column_checksum(own) for name, own in cohort.record.items()}
        values |= {own.name: repr(own) for own in cohort.pending}
        meanings = {name: cohort.column(name) for name in values}
        return {
            name: text_checksum([values[name], f"{own.kind} {own.role} {own.known}", *own.levels])
            for name, own in meanings.items()
        }

    def _settings(self) -> dict[str, str]:
        documents = {name: self._cohort.store.read(name) for name in _SETTINGS}
        return {name: hashlib.sha256(own).hexdigest() for name, own in documents.items() if own}

    def _of_cases(self, kind: str, cases: Iterable[str]) -> dict[str, str]:
        known, cohort = self._cases[kind], self._cohort
        wanted = [case for case in cases if case in cohort]

        def checksum(case: str) -> str:
            return case_checksum(cohort[case], kind, self._read_at)

        if new := [case for case in wanted if case not in known]:
            known.update(zip(new, self._context.map(checksum, new, "Checksums"), strict=True))
        return {case: known[case] for case in wanted}


def _differing(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name, checksum in then.items() if now.get(name) != checksum]
