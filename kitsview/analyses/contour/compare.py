"""Score test masks against a cohort's own."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import Field, InstanceOf, PlainSerializer

from kitsview.analyses import scoring
from kitsview.analyses.contract import Advanced, Analysis, BaseParams
from kitsview.cohort.case import Case
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import failure_table, name_cases, notes_by_case
from kitsview.cohort.opening import open_masks
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.imaging.mask import Mask

InMemory = Annotated[InstanceOf[Cohort], PlainSerializer(lambda cohort: cohort.name)]


class Params(BaseParams):
    test: Path | InMemory = Field(
        title="Test masks", description="A mask, or a folder of masks named by case."
    )
    labels: Annotated[list[int] | None, Advanced()] = Field(
        None, title="Labels", description="By default all, with KiTS's unions.", min_length=1
    )
    tolerance: scoring.Tolerance = 1.0
    metrics: scoring.Metrics = Field(default_factory=lambda: list(scoring.METRICS))


@dataclass(frozen=True)
class _Scored:
    rows: list[dict[str, Any]]
    """Each also has `empty`: in how many of the two masks the region is empty."""
    notes: list[str]
    failure: InputError | None = None


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    pairs, notes = _pair(cohort, open_masks(params.test))
    outcomes = context.map(partial(_score_case, params), pairs, "Scoring masks")
    by_case = {case.id: outcome for (case, _), outcome in zip(pairs, outcomes, strict=True)}
    failures = {case: outcome.failure for case, outcome in by_case.items() if outcome.failure}
    if len(failures) == len(pairs):
        raise next(iter(failures.values()))
    rows = [row for outcome in outcomes for row in outcome.rows]
    if not params.labels and (used := {row["region"] for row in rows if row["empty"] < 2}):
        rows = [row for row in rows if row["region"] in used]
    notes += notes_by_case({case: outcome.notes for case, outcome in by_case.items()})
    notes += _notes_on_empty_regions(rows)
    empties = [row.pop("empty") for row in rows]

    tables = {"agreement": scoring.agreement_table(rows)}
    lead = next((row for row in rows if row["region"] == "tumor"), rows[0])
    region = scoring.agreement_columns()["region"].format(lead["region"])
    summary = f"{region} of {lead['case']}: {scoring.headline(lead)}."
    if len(pairs) > 1:
        tables["means"] = _means(tables["agreement"], empties, params)
        means = tables["means"].set_index("region").loc[lead["region"]].to_dict()
        cases = count_of(int(means["cases"]), "case")
        summary = f"{region}, mean of {cases}: {scoring.headline(means)}."
    if failures:
        tables["failures"] = failure_table(failures)
    return Result(summary, tables, scoring.agreement_columns(), notes=notes)


def _pair(reference: Cohort, test: Cohort) -> tuple[list[tuple[Case, Case | None]], list[str]]:
    own, other = ({case.id: case for case in cohort if case.masks} for cohort in (reference, test))
    if len(own) == len(other) == 1:
        other = dict(zip(own, other.values(), strict=True))
    if not own.keys() & other.keys():
        raise InputError(
            f"No test mask ({name_cases(list(other), 2) or 'there are none'}) is named for a "
            f"reference case ({name_cases(list(own), 2) or 'there are none'}).",
            "Give each test mask, or its folder, the name of its case.",
            test.source,
        )
    notes = []
    if extra := [case for case in other if case not in own]:
        notes.append(f"Not scored, having no reference: {name_cases(extra)}.")
    if reference.release and test.release and reference.release != test.release:
        notes.append(f"The reference is {reference.release}, and the test is {test.release}.")
    return [(case, other.get(case.id)) for case in own.values()], notes


def _score_case(params: Params, pair: tuple[Case, Case | None]) -> _Scored:
    from kitsview.imaging.matching import on_one_grid

    case, test_case = pair
    try:
        reference = case.read_mask()
    except InputError as error:
        return _Scored([], [f"Not scored. {error}"], error)
    test, failure = Mask(reference.grid, {}), None
    notes = [] if test_case else ["There is no test mask, so it is scored as empty."]
    try:
        if test_case:
            reference, test, fit = on_one_grid(reference, test_case.read_mask())
            notes += fit
    except InputError as error:
        failure = error
        notes.append(f"The test mask is scored as empty. {error}")
    test = _with_labels_of(reference, test)
    notes += [*reference.notes, *test.notes]
    if reference.labels.name:
        notes.append(f"Labels are named as in {reference.labels.name}.")
    rows = [{"case": case.id, **row} for row in _score_regions(reference, test, params)]
    return _Scored(rows, notes, failure)


def _with_labels_of(reference: Mask, test: Mask) -> Mask:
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


def _score_regions(reference: Mask, test: Mask, params: Params) -> list[dict[str, Any]]:
    from kitsview.imaging.agreement import Agreement

    names = reference.labels
    labels = params.labels or sorted({*names.labels, *reference.regions, *test.regions}) or [1]
    regions: list[tuple[int | None, str, tuple[int, ...]]]
    regions = [(label, names[label].name, (label,)) for label in labels]
    regions += [] if params.labels else [(None, *union) for union in names.unions.items()]
    rows = []
    for label, name, members in regions:
        pair = reference.region(*members), test.region(*members)
        scores = scoring.scores(Agreement(*pair, params.tolerance), params.metrics)
        empty = sum(not region.voxels for region in pair)
        rows.append({"label": label, "region": name, **scores, "empty": empty})
    return rows


def _notes_on_empty_regions(rows: list[dict[str, Any]]) -> list[str]:
    consequences = {
        1: "is empty in one mask, so its overlaps are 0 and it has no distances.",
        2: "is empty in both masks, so its overlaps are 1 and its distances 0.",
    }
    notes: dict[str, list[str]] = {}
    for row in rows:
        if row["empty"]:
            notes.setdefault(row["case"], []).append(
                f"{row['region']} {consequences[row['empty']]}"
            )
    return notes_by_case(notes)


def _means(table: pd.DataFrame, empties: list[int], params: Params) -> pd.DataFrame:
    """Mean distances leave out the cases that have none, which `one_empty` counts."""
    empty = pd.Series(empties)
    groups = table.assign(cases=1, one_empty=empty == 1, both_empty=empty == 2).groupby(
        "region", sort=False
    )
    counts = groups[["cases", "one_empty", "both_empty"]].sum()
    return counts.join(groups[list(dict.fromkeys(params.metrics))].mean()).reset_index()


ANALYSIS = Analysis(
    title="Compare masks",
    summary="Dice, Hausdorff and surface distances of test masks against the reference",
    params=Params,
    run=run,
    reads_images=True,
    preset=lambda demo: {"test": demo},
)
