"""The embeddings that stand as columns of a cohort.

The choice of encoder is saved. The values lie in the cache, and in a study, under the identity of
each case's files, so they cannot outlive the mask or image that they describe.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from kitsview.cohort import remembering
from kitsview.cohort.case import Case
from kitsview.cohort.measuring import name_cases
from kitsview.cohort.store import Store, damaged, json_bytes, json_of
from kitsview.core.columns import Column, Dictionary
from kitsview.core.errors import InputError
from kitsview.core.properties import cached_property

if TYPE_CHECKING:
    from kitsview.cohort.cohort import Cohort
    from kitsview.cohort.held_values import HeldValues

NAME, VERSION = "embeddings", 1
PATTERN = "embedding_*"
_MOST_COLUMNS = 100_000
_REMEDY = "It names the encoder of this cohort's embedding columns. Run embed again."


@dataclass(frozen=True)
class Choice:
    id: str
    """A digest of the encoder's weights and of the settings."""
    encoder: str
    columns: int

    @cached_property
    def dictionary(self) -> Dictionary:
        """The names hold the id, so a model of one encoder's columns refuses another's."""
        about = f"From {self.encoder}, over the slices of the largest tumour."
        return {
            f"embedding_{self.id[:6]}_{number}": Column(
                f"Embedding {number}", kind="number", known="before surgery", description=about
            )
            for number in range(1, self.columns + 1)
        }


@dataclass(frozen=True)
class Embedded:
    source: str | Case
    """The stamp of the case's files or, if it has none, the case itself."""
    values: Sequence[float]
    """Empty if the case has no tumour, or could not be read."""


@dataclass(frozen=True)
class _Kept:
    choice: Choice
    by_case: Mapping[str, Embedded] = field(default_factory=dict)
    lost: tuple[str, ...] = ()

    @cached_property
    def table(self) -> pd.DataFrame:
        rows = {case: own.values for case, own in self.by_case.items() if own.values}
        return pd.DataFrame([*rows.values()], [*rows], [*self.choice.dictionary], float)


class KeptEmbeddings:
    """Its state is replaced whole, so that one thread may read while another recalls."""

    def __init__(self) -> None:
        self._kept: _Kept | None = None
        self._damage = ""
        self.looked = False

    @property
    def dictionary(self) -> Dictionary:
        return self._kept.choice.dictionary if self._kept else {}

    @property
    def table(self) -> pd.DataFrame | None:
        return self._kept.table if self._kept else None

    def notes(self, cohort: Cohort) -> list[str]:
        lost = [case for case in (self._kept.lost if self._kept else ()) if case in cohort]
        note = (
            f"The embedding columns are empty for {name_cases(lost)}: the image or mask has "
            "changed, or was never embedded. Run embed again."
        )
        return [note] * bool(lost) + [self._damage] * bool(self._damage)

    def recall(self, cohort: Cohort) -> None:
        """Take the saved choice, and for each of these cases what holds for its files now."""
        kept, self._damage = self._kept, ""
        try:
            choice = _load(cohort.store) if cohort.origin else kept and kept.choice
        except InputError as error:
            choice, self._damage = None, str(error)
        if choice:
            kept = kept if kept and kept.choice == choice else _Kept(choice)
            by_case, lost = dict(kept.by_case), [own for own in kept.lost if own not in cohort]
            held = _held(cohort, choice)
            for case in (case for case in cohort if case.masks):
                source, own = source_of(case), by_case.pop(case.id, None)
                if (
                    own := own
                    if own and own.source == source
                    else _found(case, source, choice, held)
                ):
                    by_case[case.id] = own
                elif case.images:
                    lost.append(case.id)
            if (now := _Kept(choice, by_case, tuple(lost))) != kept:
                kept = now
        self._kept, self.looked = kept if choice else None, True

    def keep(self, cohort: Cohort, choice: Choice, by_case: Mapping[str, Embedded]) -> None:
        """Other cases keep their values, if the same encoder and settings made them."""
        document = {"version": VERSION, "choice": asdict(choice)}
        cohort.store.update(NAME, lambda _: json_bytes(document))
        earlier = self._kept.by_case if self._kept and self._kept.choice.id == choice.id else {}
        self._kept = _Kept(choice, {**earlier, **by_case})
        self.recall(cohort)
        self.looked = False  # the cases outside a subset are still to be looked up

    def held_documents(self, cohort: Cohort) -> dict[str, bytes]:
        """What its study lacks of these cases' values."""
        self.recall(cohort)
        if (kept := self._kept) is None:
            return {}
        known = (case for case in cohort if case.id in kept.by_case)
        values = {case: kept.by_case[case.id].values for case in known}
        return _held(cohort, kept.choice).with_cases(values)

    def remove(self, cohort: Cohort) -> None:
        cohort.store.update(NAME, lambda _: None)
        self._kept, self._damage = None, ""


def source_of(case: Case) -> str | Case:
    from kitsview.cohort.feature_cache import stamp

    return stamp(case) or case


def cached(case: Case, source: str | Case, choice: str) -> Embedded | None:
    entry = _entry(case, source, choice)
    values = remembering.recall(*entry) if entry else None
    return None if values is None else Embedded(source, values)


def remember(case: Case, embedded: Embedded, choice: str) -> None:
    if entry := _entry(case, embedded.source, choice):
        remembering.keep(*entry, embedded.values)


def _held(cohort: Cohort, choice: Choice) -> HeldValues:
    from kitsview.cohort.held_values import HeldValues

    return HeldValues(cohort.store, NAME, choice.id)


def _found(case: Case, source: str | Case, choice: Choice, held: HeldValues) -> Embedded | None:
    """Only `embed` makes them, so a replay without that step takes those that there are."""
    for own in (case, replace(case, cache=None)) if case.cache else (case,):
        if found := cached(own, source, choice.id):
            return found
    values = held.of(case)
    is_whole = isinstance(values, list) and len(values) in (0, choice.columns)
    is_whole = is_whole and all(isinstance(own, int | float) for own in values)
    return Embedded(source, values) if is_whole else None


def _entry(case: Case, source: str | Case, choice: str) -> tuple[Path, Any, str] | None:
    if isinstance(source, str):
        return case.shelf("embeddings"), (case.mask_place, choice), source
    return None


def _load(store: Store) -> Choice | None:
    if (content := store.read(NAME)) is None:
        return None
    match json_of(store, NAME, content, _REMEDY, VERSION).get("choice"):
        case {"id": str(key), "encoder": str(encoder), "columns": int(columns)} if (
            0 < columns <= _MOST_COLUMNS
        ):
            return Choice(key, encoder, columns)
    raise damaged(store, NAME, _REMEDY)
