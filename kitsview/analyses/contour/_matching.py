"""Which test mask, and which of its labels, answers to each of the reference's."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kitsview.analyses.contract import Carried, OpenedCohort
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.corrections import correction_notes
from kitsview.cohort.layouts.listing import is_mask_name
from kitsview.cohort.measuring import name_cases, notes_by_case
from kitsview.cohort.others import open_other
from kitsview.cohort.tables.naming import words_of
from kitsview.core.columns import count_of
from kitsview.core.errors import InputError
from kitsview.imaging.labels import shipped_labels
from kitsview.imaging.mask import Mask

_CYST = 3
_MOST_NOTES = 8

MaskSource = Path | OpenedCohort
TEST_MASKS = Carried("test masks")


def open_named(cohort: Cohort, sources: Sequence[Path | Cohort]) -> dict[str, Cohort]:
    """Each goes by as much of the end of its path as tells it from the rest."""
    paths = [(own.name,) if isinstance(own, Cohort) else own.absolute().parts for own in sources]
    for depth in range(1, max(map(len, paths), default=0) + 2):
        names = ["/".join(path[-depth:]) for path in paths]
        if len(set(names)) == len(set(paths)):
            break
    uses = Counter(names)
    names = [f"{name} {n}" if uses[name] > 1 else name for n, name in enumerate(names, 1)]
    pairs = zip(names, sources, strict=True)
    return {name: open_other(cohort, source, masks=True) for name, source in pairs}


def some_notes(by_case: Mapping[str, Sequence[str]]) -> list[str]:
    """Only the first few, since a folder of the wrong scans has another for every case."""
    notes = notes_by_case(by_case)
    rest = len(notes) - _MOST_NOTES
    return notes[:_MOST_NOTES] + [f"{count_of(rest, 'more note')} on other cases."] * (rest > 0)


def pair_cases(reference: Cohort, test: Cohort) -> tuple[list[tuple[Case, Case | None]], list[str]]:
    own, other = ({case.id: case for case in cohort if case.masks} for cohort in (reference, test))
    partners = {name: name for name in own if name in other}
    ours, theirs = (_by_bare_name(cases.keys() - partners.keys()) for cases in (own, other))
    partners |= {name: theirs[bare] for bare, name in ours.items() if bare in theirs}
    notes = correction_notes(test, "test ")
    if len(own) == len(other) == 1 and not partners:
        partners = dict(zip(own, other, strict=True))
        if all(any(map(str.isdigit, name)) for name in (*own, *other)):  # perhaps two patients
            notes.append(f"{next(iter(other))} was scored against {next(iter(own))}.")
    if not partners:
        numbered, tests = _by_number(own), _by_number(other)
        partners = {name: tests[number] for number, name in numbered.items() if number in tests}
        notes += [
            f"Masks were matched to cases by their numbers, as {partners[name]} to {name}."
            for name in [*partners][:1]
        ]
    if not partners:
        raise InputError(
            f"No test mask ({name_cases(list(other), 2) or 'there are none'}) is named for a "
            f"reference case ({name_cases(list(own), 2) or 'there are none'}).",
            "Give each test mask, or its folder, the name of its case.",
            test.source,
        )
    if extra := sorted(other.keys() - partners.values()):
        notes.append(f"Not scored, having no reference: {name_cases(extra)}.")
    if reference.release and test.release and reference.release != test.release:
        notes.append(f"The reference is {reference.release}, and the test is {test.release}.")
    return [(case, other.get(partners.get(name, ""))) for name, case in own.items()], notes


def _by_bare_name(names: Iterable[str]) -> dict[tuple[str, ...], str]:
    """`p1_seg` and `p1_pred` are both p1. Names that this would confuse are left out."""
    bare = {name: tuple(w for w in words_of(name) if not is_mask_name(w)) for name in names}
    uses = Counter(bare.values())
    return {words: name for name, words in bare.items() if uses[words] == 1}


def _by_number(names: Collection[str]) -> dict[int, str]:
    """`kits23_038` is 38, if one number alone tells the names apart."""
    numbers = [[int(word) for word in words_of(name) if word.isdecimal()] for name in names]
    if len({len(own) for own in numbers}) != 1:
        return {}
    places = list(zip(*numbers, strict=True))
    telling = [own for own in places if len(set(own)) > 1] or places
    if len(telling) != 1 or len(set(telling[0])) < len(names):
        return {}
    return dict(zip(telling[0], names, strict=True))


def read_against(
    reference: Mask, partner: Case | None
) -> tuple[Mask, Mask, list[str], InputError | None]:
    """Both on one grid with matched labels, and notes. A test that cannot be had is empty."""
    from kitsview.imaging.matching import on_one_grid

    test, failure = Mask(reference.grid, {}), None
    notes: list[str] = []
    try:
        if partner:
            reference, test, fit = on_one_grid(reference, partner.read_mask())
            notes += fit
    except InputError as error:
        failure = error
        notes.append(f"The test mask is scored as empty. {error}")
    reference, test = match_labels(reference, test)
    return reference, test, [*notes, *reference.notes, *test.notes], failure


def regions_of(
    reference: Mask, test: Mask, only: Sequence[int] | None = None
) -> list[tuple[int | None, str, tuple[int, ...]]]:
    """The label, name and members of each label and, unless `only` is given, of each union."""
    names = reference.labels
    labels = only or sorted({*names.labels, *reference.regions, *test.regions}) or [1]
    unions = [] if only else [(None, *union) for union in names.unions.items()]
    return [*((label, names[label].name, (label,)) for label in labels), *unions]


def match_labels(reference: Mask, test: Mask) -> tuple[Mask, Mask]:
    test = _renumbered(test, reference)
    if reference.labels != shipped_labels("kits19") or _CYST not in test.regions:
        return reference, test
    later, own = shipped_labels("kits23"), reference.labels
    if test.labels.labels and test.labels.find("cyst") != _CYST:
        return reference, test
    unions = {name: later.unions[name] for name in own.unions}
    note = (
        "Label 3 of the test is read as a cyst, as in KiTS23. KiTS19 draws cysts as kidney, so "
        "only the tumour and “kidney and masses” compare like with like."
    )
    labels = replace(own, labels=later.labels, unions=unions)
    return replace(reference, labels=labels, notes=(*reference.notes, note)), test


def _renumbered(test: Mask, reference: Mask) -> Mask:
    """Programs number segments as they like, and some write a binary mask as 255."""
    numbers = {value: reference.labels.find(test.labels[value].key) for value in test.regions}
    if len(test.regions) == 1 and {*reference.regions, *test.regions} == {1, 255}:
        numbers = dict(zip(test.regions, reference.regions, strict=False))
    moved = {old: new for old, new in numbers.items() if new not in (None, old)}
    kept = [value for value in test.regions if value not in moved]
    spare = max([*reference.regions, *reference.labels.labels, *test.regions], default=0) + 1
    clashing = [v for v in kept if v in moved.values() or _named_otherwise(v, reference, test)]
    moved |= {old: spare + n for n, old in enumerate(clashing)}
    regions = {moved.get(value) or value: region for value, region in test.regions.items()}
    notes = [f"Label {old} of the test mask is scored as label {moved[old]}." for old in moved]
    return replace(test, regions=regions, notes=(*test.notes, *notes))


def _named_otherwise(value: int, reference: Mask, test: Mask) -> bool:
    """Whether a number means two things. Names count only where the masks have one in common."""
    ours, theirs = ({label.key for label in m.labels.labels.values()} for m in (reference, test))
    both_named = value in reference.labels.labels and value in test.labels.labels
    return bool(ours & theirs) and both_named and test.labels[value].key not in ours
