"""Which of a cohort's columns are on show, and which come first."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from kitsview.cohort.query import Sheet
from kitsview.cohort.store import cohort_path
from kitsview.core.atomic import atomic_path

_KITS_FIRST = (
    *("age_at_nephrectomy", "gender", "radiographic_size", "malignant"),
    *("tumor_side", "tumor_volume_cm3", "vital_status", "vital_days_after_surgery"),
    *("tumor_histologic_subtype", "pathology_t_stage", "tumor_isup_grade", "pathologic_size"),
    *("tumor_max_diameter_mm", "kidney_volume_cm3", "surgical_procedure", "last_preop_egfr"),
)


@dataclass(frozen=True)
class ColumnChoice:
    """A column that it does not name, such as a new one, is shown."""

    first: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()

    def order(self, sheet: Sheet) -> list[str]:
        """All but the id, and the notes, which show in their numbers' cells."""
        is_kits = sheet.cohort.release or sheet.cohort.synthetic
        kept = sheet.cohort.additions.kept if sheet.cohort.additions else {}
        names = dict.fromkeys(
            [*self.first, *kept, *(_KITS_FIRST if is_kits else ()), *_in_reading_order(sheet)]
        )
        apart = {sheet.cohort.id_column, *sheet.notes.values()}
        return [name for name in names if name in sheet.columns and name not in apart]

    def shown(self, sheet: Sheet) -> list[str]:
        hidden = set(self.hidden)
        return [sheet.cohort.id_column, *(n for n in self.order(sheet) if n not in hidden)]

    def leading(self, names: Sequence[str]) -> "ColumnChoice":
        return replace(self.showing(names, True), first=tuple(dict.fromkeys([*names, *self.first])))

    def showing(self, names: Sequence[str], shown: bool) -> "ColumnChoice":
        hidden = set(self.hidden) - set(names) if shown else {*self.hidden, *names}
        return replace(self, hidden=tuple(sorted(hidden)))


def _in_reading_order(sheet: Sheet) -> list[str]:
    """The structures' columns change places only with each other."""
    measured = sheet.cohort.measurements
    names = [name for name in measured.reading_order if name in sheet.columns] if measured else []
    moving, in_turn = set(names), iter(names)
    return [next(in_turn) if name in moving else name for name in sheet.columns]


def load_choice(origin: str) -> ColumnChoice:
    """It is only a view, so one that cannot be read gives way to the default."""
    try:
        saved = json.loads(_path(origin).read_bytes())
        return ColumnChoice(*(tuple(map(str, saved[key])) for key in ("first", "hidden")))
    except (OSError, ValueError, KeyError, TypeError):
        return ColumnChoice()


def save_choice(origin: str, choice: ColumnChoice) -> None:
    if origin:
        with atomic_path(_path(origin), durable=False) as scratch:
            scratch.write_text(json.dumps(asdict(choice)), "ascii")


def _path(origin: str) -> Path:
    return cohort_path(origin, ".columns.json")
