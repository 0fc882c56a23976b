"""Score test masks against a cohort's own."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from kitsview.analyses import scoring
from kitsview.analyses.contour._matching import (
    TEST_MASKS,
    MaskSource,
    pair_cases,
    read_against,
    regions_of,
)
from kitsview.analyses.contract import Advanced, Analysis, BaseParams, CohortChoice
from kitsview.cohort.case import Case
from kitsview.cohort.case_work import map_cases
from kitsview.cohort.cohort import Cohort
from kitsview.cohort.measuring import failure_table, name_cases, notes_by_case
from kitsview.cohort.others import open_other
from kitsview.cohort.remembering import entry_for, recalled_or_due
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.portable import Errand
from kitsview.core.result import Result
from kitsview.imaging.labels import Label
from kitsview.imaging.mask import Mask

LabelValue = Annotated[int, Field(ge=1, lt=2**32)]
_FIELDS_VERSION = 1


class Params(BaseParams):
    test: Annotated[MaskSource, CohortChoice(masks=True), TEST_MASKS] = Field(
        title="Test masks", description="A mask, or a folder of masks named by case."
    )
    labels: Annotated[list[LabelValue] | None, Advanced()] = Field(
        None, title="Labels", description="By default all, with KiTS's unions.", min_length=1
    )
    skip_missing: bool = Field(
        False,
        title="Skip missing",
        description="Leave out cases with no test mask, as for one fold. Otherwise they score 0.",
    )
    tolerance: scoring.Tolerance = 1.0
    metrics: scoring.Metrics = Field(default_factory=lambda: list(scoring.METRICS))


@dataclass(frozen=True)
class _Scored:
    rows: list[dict[str, Any]]
    """Each also has `empty`: in how many of the two masks the region is empty."""
    notes: list[str]
    failure: InputError | None = None
    label_set: str = ""


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    pairs, notes = pair_cases(cohort, open_other(cohort, params.test, masks=True))
    if absent := [case.id for case, partner in pairs if partner is None]:
        fate = "Left out" if params.skip_missing else "Scored as empty"
        notes.append(f"{fate}, having no test mask: {name_cases(absent)}.")
    pairs = [pair for pair in pairs if pair[1] or not params.skip_missing]
    settings = params.model_copy(update={"test": None})  # each pair holds its own test mask
    plan = partial(_plan, settings)
    outcomes: list[_Scored] = map_cases(
        lambda own, _: _score_case(settings, own), pairs, context, "Scoring masks", plan
    )
    by_case = {case.id: outcome for (case, _), outcome in zip(pairs, outcomes, strict=True)}
    failures = {case: outcome.failure for case, outcome in by_case.items() if outcome.failure}
    if len(failures) == sum(bool(partner or case.id in failures) for case, partner in pairs):
        raise next(iter(failures.values()))
    rows = [{"case": case, **row} for case, outcome in by_case.items() for row in outcome.rows]
    if not params.labels and (used := {row["region"] for row in rows if row["empty"] < 2}):
        rows = [row for row in rows if row["region"] in used]
    notes += [f"Labels are named as in {own.label_set}." for own in outcomes if own.label_set]
    notes += notes_by_case({case: outcome.notes for case, outcome in by_case.items()})
    notes += _notes_on_empty_regions(rows, {*absent, *failures})
    empties = [row.pop("empty") for row in rows]

    tables = {"agreement": scoring.agreement_table(rows)}
    lead = next((row for row in rows if Label(row["region"]).key == "tumor"), rows[0])
    region = Label(lead["region"]).title
    summary = f"{region} of {lead['case']}: {scoring.headline(lead)}."
    if len(pairs) > 1:
        tables["means"] = _means(tables["agreement"], empties, params)
        means = tables["means"].set_index("region").loc[lead["region"]].to_dict()
        cases = count_of(int(means["cases"]), "case")
        summary = f"{region}, mean of {cases}: {scoring.headline(means)}."
        if means["one_empty"]:
            summary += (
                f" It is absent from one mask in {count_of(int(means['one_empty']), 'case')}, "
                "where overlaps count as 0 and distances are left out."
            )
    if failures:
        tables["failures"] = failure_table(failures)
    return Result(summary, tables, scoring.agreement_columns(), notes=notes)


def _plan(params: Params, pair: tuple[Case, Case | None]) -> _Scored | Errand[_Scored]:
    settings = params.labels, params.tolerance, params.metrics
    entry = entry_for("agreement", pair, *settings, _FIELDS_VERSION)
    return recalled_or_due(
        entry, pair, lambda plain: _Scored(**plain), lambda own: None if own.failure else vars(own)
    )


def _score_case(params: Params, pair: tuple[Case, Case | None]) -> _Scored:
    case, test_case = pair
    try:
        reference = case.read_mask()
    except InputError as error:
        return _Scored([], [f"Not scored. {error}"], error)
    reference, test, notes, failure = read_against(reference, test_case)
    return _Scored(_score_regions(reference, test, params), notes, failure, reference.labels.name)


def _score_regions(reference: Mask, test: Mask, params: Params) -> list[dict[str, Any]]:
    from kitsview.imaging.agreement import Agreement

    rows = []
    for label, name, members in regions_of(reference, test, params.labels):
        pair = reference.region(*members), test.region(*members)
        scores = scoring.scores(Agreement(*pair, params.tolerance), params.metrics)
        empty = sum(not region.voxels for region in pair)
        rows.append({"label": label, "region": name, **scores, "empty": empty})
    return rows


def _notes_on_empty_regions(rows: list[dict[str, Any]], explained: set[str]) -> list[str]:
    consequences = {
        1: "empty in one mask, so overlaps are 0 and there are no distances.",
        2: "empty in both masks, so overlaps are 1 and distances 0.",
    }
    regions: dict[tuple[str, int], list[str]] = {}
    for row in rows:
        if row["empty"] and row["case"] not in explained:
            title = f"“{Label(row['region']).title}”"
            regions.setdefault((row["case"], row["empty"]), []).append(title)
    notes: dict[str, list[str]] = {}
    for (case, empty), titles in regions.items():
        verb = "is" if len(titles) == 1 else "are"
        notes.setdefault(case, []).append(f"{name_cases(titles)} {verb} {consequences[empty]}")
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
