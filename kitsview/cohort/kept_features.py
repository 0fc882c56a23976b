"""The radiomic features that stand as columns of a cohort.

The choice of settings is saved. The values come from the cache or a study, under the identity of
each case's files, or are extracted again, so they cannot outlive the mask or image they describe.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from kitsview.cohort.store import Store, damaged, json_bytes, json_of
from kitsview.core.columns import Dictionary
from kitsview.core.errors import InputError, reading

if TYPE_CHECKING:
    from kitsview.cohort.cohort import Cohort
    from kitsview.cohort.extraction import CaseFeatures, Scope
    from kitsview.cohort.held_values import HeldValues
    from kitsview.cohort.measuring import Measurements
    from kitsview.core.context import Context
    from kitsview.imaging.radiomics.preset import Preset

SETTINGS_FIELD = "radiomics_settings"
NAME, VERSION = "radiomics", 1
_MIXED = "This table holds radiomic features made with different settings"
_REMEDY = "It names the settings of this cohort's radiomic columns. Extract them again."


@dataclass(frozen=True)
class _Kept:
    preset: Preset
    scope: Scope
    by_case: Mapping[str, CaseFeatures] = field(default_factory=dict)
    table: pd.DataFrame | None = None
    dictionary: Dictionary = field(default_factory=dict)


class KeptFeatures:
    """Its state is replaced whole, so that one thread may read while another extracts."""

    def __init__(self) -> None:
        self._kept: _Kept | None = None
        self._looked = False
        self._damage: InputError | None = None

    @property
    def preset(self) -> Preset | None:
        return self._kept.preset if self._kept else None

    @property
    def labels(self) -> tuple[int, ...]:
        """Those that were asked for; none means the usual."""
        return self._kept.scope.labels if self._kept else ()

    @property
    def dictionary(self) -> Dictionary:
        return self._kept.dictionary if self._kept else {}

    @property
    def failures(self) -> dict[str, InputError]:
        by_case = self._kept.by_case if self._kept else {}
        return {case: own.problem for case, own in by_case.items() if own.problem}

    def identity(self) -> dict[str, Any]:
        return {"id": self.preset.id, **self.preset.to_document()} if self.preset else {}

    def table(self, measured: Measurements) -> pd.DataFrame | None:
        """Without the cases whose masks have changed since."""
        if (kept := self._kept) is None or kept.table is None:
            return None
        return kept.table.drop(index=_outdated(kept, measured), errors="ignore")

    def outdated(self, measured: Measurements) -> list[str]:
        return _outdated(self._kept, measured) if self._kept else []

    def forget_changed(self, cohort: Cohort) -> bool:
        """Forget the cases whose files have changed, and say whether there were any."""
        if (kept := self._kept) is None:
            return False
        from kitsview.cohort.feature_cache import stamp

        known = [case for case in cohort if case.id in kept.by_case]
        changed = {case.id for case in known if stamp(case) != kept.by_case[case.id].stamp}
        if changed:
            rest = {case: own for case, own in kept.by_case.items() if case not in changed}
            self._kept = _with_cases(kept.preset, kept.scope, rest)
        return bool(changed)

    def recall(self, cohort: Cohort, measured: Measurements) -> None:
        """Take the saved choice, and whatever the cache or the study has for it."""
        if not self._looked and cohort.origin:
            try:
                self._kept = self._kept or _load(cohort.store)
            except InputError as error:
                self._damage = error
            self._looked = True
        if (kept := self._kept) and (cases := _outdated(kept, measured)):
            from kitsview.cohort.extraction import recall_case

            held, shapes = _held(cohort, kept), measured.by_case
            found = {
                case: recall_case(cohort[case], shapes[case], kept.preset, kept.scope, held)
                for case in cases
                if case in cohort.cases
            }
            self._add(kept, {case: own for case, own in found.items() if own})

    def complete(self, cohort: Cohort, measured: Measurements, context: Context) -> None:
        if self._damage:
            raise self._damage
        if (kept := self._kept) and (outdated := set(_outdated(kept, measured))):
            from kitsview.cohort.extraction import extract_cases

            cases = [case for case in cohort if case.id in outdated]
            self._add(kept, extract_cases(cases, measured, kept.preset, kept.scope, context))

    def extract(
        self, cohort: Cohort, preset: Preset, context: Context, labels: tuple[int, ...] = ()
    ) -> None:
        """Replace the columns, and save the choice. A run that is stopped changes nothing."""
        from kitsview.cohort.extraction import extract_cases

        measured = cohort.measure_shapes(context)
        by_case = extract_cases(list(cohort), measured, preset, _scope(labels), context)
        self.keep(cohort, preset, labels, by_case)

    def under(
        self, cohort: Cohort, presets: Sequence[Preset], context: Context
    ) -> list[KeptFeatures]:
        """The same labels' columns with other settings. No choice is saved."""
        from kitsview.cohort.extraction import extract_under

        scope, others = _scope(self.labels), [KeptFeatures() for _ in presets]
        found = extract_under(list(cohort), cohort.measure_shapes(context), presets, scope, context)
        for other, preset, by_case in zip(others, presets, found, strict=True):
            other._kept, other._looked = _with_cases(preset, scope, by_case), True
        return others

    def keep(
        self,
        cohort: Cohort,
        preset: Preset,
        labels: tuple[int, ...],
        by_case: Mapping[str, CaseFeatures],
    ) -> None:
        kept = _with_cases(preset, _scope(labels), by_case)
        document = {"version": VERSION, "labels": labels, "preset": preset.to_document()}
        cohort.store.update(NAME, lambda _: json_bytes(document))
        self._kept, self._looked, self._damage = kept, True, None

    def held_documents(self, cohort: Cohort, measured: Measurements) -> dict[str, bytes]:
        """What its study lacks of these cases' values."""
        if (kept := self._kept) is None:
            return {}
        from kitsview.cohort.feature_cache import stamp, to_plain

        known = ((case, kept.by_case.get(case.id)) for case in cohort)
        outdated = set(_outdated(kept, measured))
        values = {
            case: to_plain(own.regions)
            for case, own in known
            if own and not own.problem and case.id not in outdated and own.stamp == stamp(case)
        }
        return _held(cohort, kept).with_cases(values)

    def remove(self, cohort: Cohort) -> None:
        cohort.store.update(NAME, lambda _: None)
        self._kept, self._looked, self._damage = None, True, None

    def _add(self, kept: _Kept, found: Mapping[str, CaseFeatures]) -> None:
        now = self._kept  # other settings may have taken over meanwhile
        if found and now and (now.preset, now.scope) == (kept.preset, kept.scope):
            self._kept = _with_cases(now.preset, now.scope, {**now.by_case, **found})


def with_mixing_note(notes: tuple[str, ...], table: pd.DataFrame) -> tuple[str, ...]:
    """Stacked or joined exports keep their settings ids, which give the mixing away."""
    fields = [name for name in table.columns.tolist() if str(name).startswith(SETTINGS_FIELD)]
    ids = sorted({str(own) for name in fields for own in table[name].dropna().unique()})
    others = tuple(note for note in notes if not note.startswith(_MIXED))
    note = f"{_MIXED} ({', '.join(ids[:6])}). They cannot be compared: extract all with one preset."
    return (*others, note) if len(ids) > 1 else others


def _load(store: Store) -> _Kept | None:
    if (content := store.read(NAME)) is None:
        return None
    from kitsview.imaging.radiomics.preset import Preset

    with reading(store.where(NAME)):
        match json_of(store, NAME, content, _REMEDY, VERSION):
            case {"labels": list(labels), "preset": preset}:
                return _Kept(Preset.from_document(preset), _scope(tuple(labels)))
    raise damaged(store, NAME, _REMEDY)


def _held(cohort: Cohort, kept: _Kept) -> HeldValues:
    from kitsview.cohort.held_values import HeldValues

    return HeldValues(cohort.store, NAME, f"{kept.preset.id} {list(kept.scope.labels)}")


def _scope(labels: tuple[int, ...]) -> Scope:
    from kitsview.cohort.extraction import Scope

    return Scope(labels, tables=False, columns=True)


def _with_cases(preset: Preset, scope: Scope, by_case: Mapping[str, CaseFeatures]) -> _Kept:
    from kitsview.cohort.feature_tables import case_columns

    return _Kept(preset, scope, by_case, *case_columns(by_case, preset, scope))


def _outdated(kept: _Kept, measured: Measurements) -> list[str]:
    def is_current(own: CaseFeatures | None, shapes: Any) -> bool:
        # As text, in which one NaN equals another.
        return own is not None and (own.shapes is shapes or repr(own.shapes) == repr(shapes))

    by_case = kept.by_case
    return [
        case for case, own in measured.by_case.items() if not is_current(by_case.get(case), own)
    ]
