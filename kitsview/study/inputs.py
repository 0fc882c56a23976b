"""What a step read, as checksums, and how it has changed since."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from kitsview.cohort.checksums import (
    MISSING,
    case_checksum,
    column_checksum,
    path_checksum,
    text_checksum,
)
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.filters import Step, apply_steps
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.opening import DEMO
from kitsview.cohort.others import open_other, place_of
from kitsview.cohort.store import Store
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property
from kitsview.study.step import StudyStep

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
    others: "dict[str, Inputs]" = field(default_factory=dict)
    """By path, each second cohort, with what had been added to it."""
    as_masks: bool = False
    """This is a second cohort that was opened for its masks."""
    filters: tuple[Step, ...] = ()
    """Those that picked a second cohort's rows."""


class Checksums:
    """Of some rows of a cohort as they are now. Each is worked out once."""

    def __init__(self, cohort: Cohort, context: Context, read_at: int | None = None) -> None:
        self._cohort, self._context, self._read_at = cohort, context, read_at
        self._cases: dict[str, dict[str, str]] = {kind: {} for kind in _OF_CASES}
        self._paths: dict[str, str] = {}
        self._others: dict[object, Checksums] = {}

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
        settings = kept_settings(self._cohort.store) if masks else {}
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

    def of_other(self, as_masks: bool, filters: tuple[Step, ...]) -> Inputs:
        """Of a second cohort. Where only its masks are read, its columns do not count."""
        uses = self.of_step((), (), masks=True, images=False, case=None, other_masks=False)
        uses = Inputs(uses.rows, masks=uses.masks, as_masks=True) if as_masks else uses
        return replace(uses, filters=filters)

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
            now = self._of_cases(kind, present)
            cases = [*_differing(present, now), *sorted(lost)]
            absent = {case for case in cases if now.get(case) in ("", MISSING)}
            if changed := [case for case in cases if case not in absent]:
                yield f"{noun} has changed for {name_cases(changed)}."
            if absent:
                yield f"{noun} is missing for {name_cases(sorted(absent))}."
        for name in _differing(then.settings, kept_settings(self._cohort.store)):
            yield f"The {_SETTINGS.get(name, 'settings')} have changed."
        for path in dict.fromkeys([*then.files, *then.others]):
            if path != DEMO and not os.path.exists(self._cohort.store.locate(path)):  # noqa: PTH110
                yield f"{path} is missing."
            elif path in then.files and self._of_path(path) != then.files[path]:
                yield f"{path} has changed."
            elif other := then.others.get(path):
                yield from (f"In {path}: {own}" for own in self._changes_in(path, other))

    def _changes_in(self, path: str, then: Inputs) -> list[str]:
        if (key := (path, then.as_masks, then.filters)) not in self._others:
            place = place_of(self._cohort.store, path)
            try:
                other = open_other(self._cohort, place, self._context, masks=then.as_masks)
                other = apply_steps(other, then.filters, context=self._context)
            except InputError as error:
                return [error.cause]
            self._others[key] = Checksums(other, self._context)
        return [*self._others[key].changes(then)]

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

    def _of_cases(self, kind: str, cases: Iterable[str]) -> dict[str, str]:
        known, cohort = self._cases[kind], self._cohort
        wanted = [case for case in cases if case in cohort]

        def checksum(case: str) -> str:
            return case_checksum(cohort[case], kind, self._read_at)

        if new := [case for case in wanted if case not in known]:
            known.update(zip(new, self._context.map(checksum, new, "Checksums"), strict=True))
        return {case: known[case] for case in wanted}


def changes_by_step(
    steps: Iterable[StudyStep],
    inputs_of: Callable[[StudyStep], Inputs],
    whole: Cohort,
    context: Context,
) -> dict[int, list[str]]:
    by_rows: dict[object, Checksums] = {}
    found = {}
    for step in steps:
        try:
            if step.filters not in by_rows:
                rows = apply_steps(whole, step.filters, step.subset, context)
                by_rows[step.filters] = Checksums(rows, context)
            found[step.number] = list(by_rows[step.filters].changes(inputs_of(step)))
        except InputError as error:
            found[step.number] = [error.cause]
    return {number: reasons for number, reasons in found.items() if reasons}


def kept_settings(store: Store) -> dict[str, str]:
    """The checksum of those behind each kind of column that is made from the images."""
    documents = {name: store.read(name) for name in _SETTINGS}
    return {name: hashlib.sha256(own).hexdigest() for name, own in documents.items() if own}


def _differing(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name, checksum in then.items() if now.get(name) != checksum]
