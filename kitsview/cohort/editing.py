"""The user's edits to a cohort. Each is checked, saved, and returns the whole cohort anew.

A cohort made from a DataFrame has no file to be saved under, so its edits last as long as it does.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kitsview.cohort import additions, saved
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.derived import Derived
from kitsview.cohort.filters import Step, apply_steps, count_steps
from kitsview.cohort.kept_columns import picked_rows, to_save
from kitsview.cohort.saved import Additions, FeatureSet, Join, Kept
from kitsview.cohort.tables.joining import Joined
from kitsview.cohort.tables.options import ReadOptions
from kitsview.core.columns import Column
from kitsview.core.context import Context, LocalContext
from kitsview.core.errors import InputError


def additions_of(cohort: Cohort) -> Additions:
    return cohort.additions or Additions()


def describe_column(cohort: Cohort, name: str, entry: Column | None) -> Cohort:
    """Set a column's dictionary entry, or with None go back to the one that it came with."""
    if entry:
        additions.with_entry(_whole(cohort), name, entry)
        entry = replace(entry, levels=dict(entry.levels))
    return apply_edit(
        cohort, lambda now: replace(now, dictionary=_set(now.dictionary, name, entry))
    )


def add_derived(cohort: Cohort, derived: Derived, context: Context | None = None) -> Cohort:
    """Masks are measured first if the formula names a measurement."""
    if not derived.name.strip():
        raise InputError("The derived column has no name.", "Give it one.")
    whole = _whole(cohort)
    derived.compute(whole.rows(derived.inputs, context or LocalContext()))

    def change(now: Additions) -> Additions:
        if derived.name in [*whole.known_table().columns, *(own.name for own in now.derived)]:
            raise InputError(f"There is already a column “{derived.name}”.", "Choose another name.")
        return replace(now, derived=(*now.derived, derived))

    return apply_edit(whole, change)


def remove_derived(cohort: Cohort, name: str) -> Cohort:
    def change(now: Additions) -> Additions:
        _check_unused(now, [name])
        kept = tuple(derived for derived in now.derived if derived.name != name)
        return replace(now, derived=kept, dictionary=_set(now.dictionary, name, None))

    return apply_edit(cohort, change)


def keep_column(cohort: Cohort, name: str, kept: Kept) -> Cohort:
    """Save a column that an analysis made, in place of an unlocked one of that name."""
    whole, kept = _whole(cohort), to_save(cohort, kept)

    def change(now: Additions) -> Additions:
        if now.kept.get(name) == kept:
            return now
        _check_unlocked(now, name)
        if not name.strip() or (name in whole.known_table() and name not in now.kept):
            raise InputError(f"“{name}” cannot name a new column.", "Choose another name.")
        return replace(now, kept={**now.kept, name: kept})

    return apply_edit(whole, change)


def keep_feature_set(cohort: Cohort, name: str, chosen: FeatureSet) -> Cohort:
    """Any list of columns may then hold it as @name. It replaces a set of that name."""
    if not name.strip():
        raise InputError("The feature set has no name.", "Give it one.")
    return apply_edit(
        cohort, lambda now: replace(now, feature_sets={**now.feature_sets, name: chosen})
    )


def feature_set(cohort: Cohort, name: str) -> tuple[str, ...]:
    """Its columns, even if it was saved after the cohort was opened."""
    sets = (saved.load(cohort.store) if cohort.origin else additions_of(cohort)).feature_sets
    if name not in sets:
        remedy = f"Choose one of: @{', @'.join(sets)}." if sets else "Save one with robustness."
        raise InputError(f"{cohort.name} has no feature set “@{name}”.", remedy)
    if sets[name].radiomics:
        cohort.measure(LocalContext())
        if not (preset := cohort.features.preset) or preset.id != sets[name].radiomics:
            cause = f"“@{name}” was chosen under other radiomics settings than the cohort has now."
            raise InputError(cause, "Run robustness again, and save the set anew.")
    return sets[name].columns


def remove_kept(cohort: Cohort, name: str) -> Cohort:
    def change(now: Additions) -> Additions:
        _check_unlocked(now, name)
        _check_unused(now, [name])
        entries = _set(now.dictionary, name, None)
        return replace(now, kept=_set(now.kept, name, None), dictionary=entries)

    return apply_edit(cohort, change)


def reloaded(cohort: Cohort) -> Cohort:
    """With the additions as they are saved now, as after an analysis has kept a column."""
    if not cohort.origin:
        return cohort
    return additions.with_additions(original_of(cohort), saved.load(cohort.store))


def _check_unlocked(now: Additions, name: str) -> None:
    if name in now.kept and now.kept[name].locked:
        raise InputError(f"“{name}” is locked, so it stays as it is.", "Save under another name.")


def preview_join(
    cohort: Cohort,
    path: Path | str,
    on: str | None = None,
    options: ReadOptions | None = None,
    loose: bool = False,
) -> Joined:
    """What `add_join` would do: the matches, and the ids that are on one side only."""
    whole, join = _whole(cohort), _join(path, on, options, loose)
    now = additions_of(whole)
    if earlier := _joined_alike(whole, now, join):
        whole = additions.with_additions(original_of(whole), _without(now, earlier))
    return additions.joined(whole, join)


def add_join(
    cohort: Cohort,
    path: Path | str,
    on: str | None = None,
    options: ReadOptions | None = None,
    loose: bool = False,
) -> Cohort:
    """The table is read afresh whenever the cohort is opened. `options.id_column` is its key.

    It takes the place of a join of the same sheet on the same column.
    """
    join = _join(path, on, options, loose)
    preview_join(cohort, path, on, options, loose)

    def change(now: Additions) -> Additions:
        earlier = _joined_alike(cohort, now, join)
        joins = (join if own in earlier else own for own in now.joins)
        return replace(now, joins=tuple(dict.fromkeys((*joins, join))))

    return apply_edit(cohort, change)


def remove_join(cohort: Cohort, join: Join) -> Cohort:
    return apply_edit(cohort, lambda now: _without(now, [join]))


def remove_joins_of(cohort: Cohort, path: Path | str) -> Cohort:
    place = Path(path).expanduser().resolve()
    joins = {own: cohort.store.locate(own.path) for own in additions_of(cohort).joins}
    if place not in joins.values():
        known = ", ".join(map(str, joins.values()))
        remedy = f"Choose one of: {known}." if joins else "There is no join to remove."
        raise InputError(f"It is not joined to {cohort.name}.", remedy, path)
    return apply_edit(cohort, lambda now: _without(now, [j for j in joins if joins[j] == place]))


def _joined_alike(cohort: Cohort, now: Additions, join: Join) -> list[Join]:
    def key(own: Join) -> object:
        return cohort.store.locate(own.path), own.options.sheet, own.on or cohort.id_column

    return [own for own in now.joins if key(own) == key(join)]


def _without(now: Additions, joins: Sequence[Join]) -> Additions:
    return replace(now, joins=tuple(own for own in now.joins if own not in joins))


def save_subset(
    cohort: Cohort, name: str, steps: Sequence[Step], context: Context | None = None
) -> Cohort:
    """Save the steps with their counts, in place of any subset of that name."""
    if not name.strip() or not steps:
        raise InputError("A subset needs a name and a filter.", "Give it both.")
    whole = _whole(cohort)
    table = whole.rows([step.filter.column for step in steps], context or LocalContext())
    counted = tuple(count_steps(table, steps)[1])
    return apply_edit(whole, partial(_with_subset, name, counted, picked_rows(whole, steps)))


def remove_subset(cohort: Cohort, name: str) -> Cohort:
    return apply_edit(cohort, partial(_with_subset, name, None, None))


def _with_subset(
    name: str, steps: tuple[Step, ...] | None, rows: Kept | None, now: Additions
) -> Additions:
    subsets, subset_rows = _set(now.subsets, name, steps), _set(now.subset_rows, name, rows)
    return replace(now, subsets=subsets, subset_rows=subset_rows)


def saved_subset(cohort: Cohort, name: str, context: Context | None = None) -> Cohort:
    subsets = additions_of(cohort).subsets
    if name not in subsets:
        remedy = f"Choose one of: {', '.join(subsets)}." if subsets else "Save one in the window."
        raise InputError(f"{cohort.name} has no saved subset “{name}”.", remedy)
    return apply_steps(cohort, subsets[name], name, context)


def _check_unused(now: Additions, names: Sequence[str]) -> None:
    users = [own.name for own in now.derived if set(own.inputs) & set(names)]
    users += [n for n, steps in now.subsets.items() if any(s.filter.column in names for s in steps)]
    if users:
        raise InputError(f"“{users[0]}” uses {', '.join(names)}.", "Remove that first.")


def _join(path: Path | str, on: str | None, options: ReadOptions | None, loose: bool) -> Join:
    return Join(str(Path(path).expanduser().resolve()), on, options or ReadOptions(), loose)


def _set(entries: dict, name: str, value: object) -> dict:
    return {key: own for key, own in {**entries, name: value}.items() if own is not None}


def original_of(cohort: Cohort) -> Cohort:
    if cohort.original is None:
        return cohort
    if len(cohort) < len(cohort.original):
        return cohort.original
    return replace(cohort.original, cases=cohort.cases, measurements=cohort.measurements)


def _whole(cohort: Cohort) -> Cohort:
    if cohort.original is None or len(cohort) == len(cohort.original):
        return cohort
    return additions.with_additions(cohort.original, additions_of(cohort))


def apply_edit(cohort: Cohort, change: Callable[[Additions], Additions]) -> Cohort:
    changed = saved.update(cohort.store, change) if cohort.origin else change(additions_of(cohort))
    return additions.with_additions(original_of(cohort), changed)
