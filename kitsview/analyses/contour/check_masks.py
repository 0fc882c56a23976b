"""Ranks the cases whose masks are worth a second look."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pandas as pd
from pydantic import Field

from kitsview.analyses.contract import Advanced, Analysis, BaseParams, ColumnChoice
from kitsview.cohort.case import Case
from kitsview.cohort.case_work import map_cases
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.cohort.remembering import entry_for, recalled_or_due
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context, Progress
from kitsview.core.errors import ChoiceNeededError, InputError
from kitsview.core.portable import Errand
from kitsview.core.result import POSITION, Result

if TYPE_CHECKING:
    from kitsview.imaging.mask_checks import Finding

_USUAL_SIZE = "radiographic_size"
_MILLIMETRES = {"mm": 1, "cm": 10}


class Params(BaseParams):
    size: Annotated[str | None, ColumnChoice(("number",), default="size")] = Field(
        None,
        title="Recorded size",
        description="The tumour's diameter in the record. By default, KiTS's radiographic size.",
    )
    size_unit: Annotated[Literal["mm", "cm"] | None, Advanced()] = Field(
        None, title="Its unit", description="Needed only if the data dictionary gives none."
    )


def recorded_sizes(cohort: Cohort, params: Params, context: Context) -> Mapping[str, float]:
    """Millimetres by case, where the record has a size."""
    name = params.size or _USUAL_SIZE
    if not params.size and name not in cohort.record:
        return {}
    values, column = cohort.rows([name], context)[name], cohort.column(name)
    unit = params.size_unit or column.unit
    is_number = kind_of(values, column) == "number"
    if is_number and unit in _MILLIMETRES:
        sizes = values[values > 0].groupby(level=0).first() * _MILLIMETRES[unit]
        return dict(zip(sizes.index, sizes.tolist(), strict=True))
    if not params.size:
        return {}
    if not is_number:
        raise InputError(f"“{name}” does not hold numbers.", "Choose a column of diameters.")
    raise ChoiceNeededError(f"The unit of “{name}” is not known.", "size_unit", list(_MILLIMETRES))


def _plan(order: tuple[Case, float | None]) -> "list[Finding] | Errand[list[Finding]]":
    """After a correction, only that case is checked again."""
    from kitsview.imaging.mask_checks import Finding

    def from_plain(rows: list[list[Any]]) -> list[Finding]:
        return [Finding(check, grade, text, at and tuple(at)) for check, grade, text, at in rows]

    def to_plain(findings: list[Finding]) -> list[tuple[Any, ...]] | None:
        was_read = all(own.check != "unreadable" for own in findings)
        return [astuple(own) for own in findings] if was_read else None

    case, size = order
    return recalled_or_due(entry_for("checks", [case], size), order, from_plain, to_plain)


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.imaging.mask_checks import CHECKS, Finding, case_severity, check_mask

    sizes = recorded_sizes(cohort, params, context)

    def check(order: tuple[Case, float | None], progress: Progress) -> list[Finding]:
        case, size = order
        try:
            return check_mask(case.read_mask(), size)
        except InputError as error:
            return [Finding("unreadable", 100, str(error))]

    cases = [case for case in cohort if case.masks]
    if not cases:
        raise InputError(f"{cohort.name} has no masks.", "Give a mask, or a folder that has some.")
    orders = [(case, sizes.get(case.id)) for case in cases]
    findings: list[list[Finding]] = map_cases(check, orders, context, "Checking masks", _plan)
    outcomes = zip(cases, findings, strict=True)
    ranked = {c.id: own for c, own in sorted(outcomes, key=lambda pair: -case_severity(pair[1]))}
    ranking = pd.DataFrame(
        [
            (case, case_severity(own), len(own), own[0].detail if own else "")
            for case, own in ranked.items()
        ],
        columns=["case", "severity", "findings", "worst"],
    )
    found = _findings_table(ranked)
    ranking = ranking.join(found.drop_duplicates("case").set_index("case")[POSITION], on="case")
    tally = Counter(check for own in ranked.values() for check in {f.check for f in own})
    kinds = "; ".join(f"{CHECKS[check].lower()}, {count}" for check, count in tally.most_common())
    summary = f"{(ranking['findings'] > 0).sum():,} of {count_of(len(cases), 'mask')} have findings"
    notes = [
        "A finding is a reason to look, not a verdict. Each has a severity from 1 to 100, and a "
        "case's severity is the sum of each check's worst."
    ]
    if unsized := sum(case.id not in sizes for case in cases):
        notes.append(f"With no recorded size to compare: {count_of(unsized, 'case')}.")
    if bare := len(cohort.cases) - len(cases):
        notes.append(f"With no mask to check: {count_of(bare, 'case')}.")
    return Result(
        f"{summary}: {kinds}." if kinds else f"{summary}.",
        {"cases": ranking, "findings": found},
        _columns(CHECKS),
        notes=notes,
    )


def _findings_table(ranked: "Mapping[str, list[Finding]]") -> pd.DataFrame:
    rows = [
        (case, found.check, found.severity, found.detail, *(found.position or (None,) * 3))
        for case, own in ranked.items()
        for found in own
    ]
    table = pd.DataFrame(rows, columns=["case", "check", "severity", "detail", *POSITION])
    return table.astype({"severity": int, **dict.fromkeys(POSITION, float)})


def _columns(checks: Mapping[str, str]) -> dict[str, Column]:
    directions = zip(POSITION, ("Right", "Anterior", "Superior"), strict=True)
    return {
        "case": Column("Case"),
        "severity": Column("Severity"),
        "findings": Column("Findings"),
        "worst": Column("Worst finding"),
        "check": Column("Check", levels=checks),
        "detail": Column("Detail"),
        **{name: Column(label, "mm", decimals=1) for name, label in directions},
    }


ANALYSIS = Analysis(
    title="Check masks",
    summary="Rank the cases by stray islands, holes, skipped slices and other signs of a fault",
    params=Params,
    run=run,
    reads_images=True,
)
