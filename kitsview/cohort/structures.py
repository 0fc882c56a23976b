"""Which of the masks' structures are kidney, tumour or cyst, whatever each file calls them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from statistics import median

import pandas as pd

from kitsview.cohort.additions import with_cases
from kitsview.cohort.case import Case
from kitsview.cohort.case_columns import guessed_kinds
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.corrections import checked_again
from kitsview.cohort.measuring import measure_cases, name_cases
from kitsview.cohort.store import Store, damaged, json_bytes, json_of
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.imaging.labels import Label
from kitsview.imaging.structures import KINDS, LEFT_OUT

DOCUMENT, VERSION = "structures", 1
_REMEDY = "It says which structures are kidney and tumour. Repair it, or move it away."
_TITLES = {"kidney": "Kidney", "tumor": "Tumour", "cyst": "Cyst", LEFT_OUT: "Left out"}
_COLUMNS = {
    "structure": Column("Structure"),
    "cases": Column("Cases"),
    "median_cm3": Column("Median volume", "cm³"),
    "guess": Column("Guess", levels=_TITLES),
    "named": Column("Named as", levels=_TITLES),
}


@dataclass(frozen=True)
class Structure:
    name: str
    cases: int
    median_cm3: float
    guess: str | None


def name_structures(
    cohort: Cohort, kinds: Mapping[str, str], context: Context | None = None
) -> Cohort:
    """From a name to "kidney", "tumor", "cyst" or "left out". It replaces any earlier choice."""
    chosen = {Label(name).key: Label(kind).key for name, kind in kinds.items()}
    if unknown := set(chosen.values()) - {*KINDS, LEFT_OUT}:
        raise InputError(f"“{min(unknown)}” is unknown.", "Give kidney, tumor, cyst or left out.")

    def renamed(case: Case) -> Case:
        return checked_again(replace(case, structures=chosen))

    cases = (context or LocalContext()).map(renamed, list(cohort), "Naming the structures")
    document = json_bytes({"version": VERSION, "kinds": chosen})
    cohort.store.update(DOCUMENT, lambda _: document)
    return with_cases(cohort, cases)


def with_structures(cohort: Cohort) -> Cohort:
    kinds = _load(cohort.store)
    return replace(cohort, cases={case.id: replace(case, structures=kinds) for case in cohort})


def structures_in(cohort: Cohort, context: Context) -> list[Structure]:
    """As the files name them, the commonest first."""
    plain = (replace(case.without_correction(), structures=None) for case in cohort)
    measured = measure_cases([case for case in plain if case.masks], context)
    rows, guesses = defaultdict(list), guessed_kinds(measured.by_case.values())
    for shapes in measured.by_case.values():
        for row in shapes.labels:
            rows[Label(row["region"]).key].append(row)
    return [
        Structure(
            own[0]["region"], len(own), median(row["volume_cm3"] for row in own), guesses[key]
        )
        for key, own in sorted(rows.items(), key=lambda item: (-len(item[1]), item[0]))
    ]


def checked_kinds(
    cohort: Cohort, kinds: Mapping[str, str], guess: bool, context: Context
) -> dict[str, str]:
    """For names that were typed: one that no mask has is refused. `guess` fills in the rest."""
    found = {Label(own.name).key: own for own in structures_in(cohort, context)}
    names = {key: own.name for key, own in found.items()}
    if unknown := [name for name in kinds if Label(name).key not in names]:
        remedy = f"Choose from: {name_cases([*names.values()], 30)}." if names else "Add masks."
        raise InputError(f"No mask of {cohort.name} has a structure “{unknown[0]}”.", remedy)
    guessed = {key: own.guess for key, own in found.items() if guess and own.guess}
    return guessed | {Label(name).key: kind for name, kind in kinds.items()}


def list_structures(cohort: Cohort, context: Context) -> Result:
    if not cohort.has_masks:
        raise InputError(f"{cohort.name} has no masks.", "Open a cohort folder or a case instead.")
    chosen = next((case.structures for case in cohort if case.structures), {})
    rows = [
        (*astuple(own), chosen.get(Label(own.name).key)) for own in structures_in(cohort, context)
    ]
    table = pd.DataFrame(rows, columns=list(_COLUMNS))
    summary = f"The masks of {cohort.name} hold {count_of(len(table), 'structure')}, "
    summary += f"of which you have named {table['named'].count()}."
    note = "A guess comes from the name, or an RTSTRUCT’s type, and counts only once you take it."
    return Result(summary, {"structures": table}, _COLUMNS, notes=[note], analysis="structures")


def _load(store: Store) -> dict[str, str]:
    kinds = json_of(store, DOCUMENT, store.read(DOCUMENT) or b"", _REMEDY, VERSION).get("kinds")
    if not isinstance(kinds, dict) or any(own not in (*KINDS, LEFT_OUT) for own in kinds.values()):
        raise damaged(store, DOCUMENT, _REMEDY)
    return kinds
