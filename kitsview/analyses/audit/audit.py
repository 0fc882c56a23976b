"""Every check that applies to a model, as one page of findings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from kitsview.analyses.audit._findings import ALARM, AuditParams, Finding, chosen_subject
from kitsview.analyses.audit.shortcuts import Acquisition, Controls
from kitsview.analyses.contract import Advanced, Analysis, ColumnChoice
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import count_of
from kitsview.core.context import Context, Stretch
from kitsview.core.page import Page, Section
from kitsview.core.result import Result

if TYPE_CHECKING:
    from kitsview.analyses.audit._gathering import Examined
    from kitsview.analyses.audit._subject import Subject

_MOST_ROWS = 12
"""A longer table stays off the page."""


class Params(AuditParams):
    """A check is given those that it has a parameter for."""

    acquisition: Acquisition = None
    subgroups: Annotated[list[str] | None, ColumnChoice()] = Field(
        default=None,
        max_length=4,
        title="Subgroups",
        description="Columns whose groups should fare alike. By default, sex, age and the like.",
    )
    order: Annotated[str | None, ColumnChoice(("date", "number", "category", "text"))] = Field(
        default=None,
        title="Date or order",
        description="When each prediction was made, for drift. By default, a column of dates.",
    )
    controls: Annotated[Controls, Advanced()] = None
    thorough: Annotated[bool, Advanced()] = Field(
        default=False,
        title="Thorough",
        description="Run each check in full, as its own command does, which takes longer.",
    )


def examine_model(
    cohort: Cohort, params: Params, context: Context
) -> tuple["Subject", list["Examined"]]:
    from kitsview.analyses.audit._gathering import examine_all

    given = {key: own for key in Params.model_fields if (own := getattr(params, key)) is not None}
    named = [*(params.acquisition or ()), *(params.subgroups or ()), *(params.controls or ())]
    named = [name for name in (*named, params.order) if name and "*" not in name]
    cohort.rows(named, context)  # a slip of the keys is an error, not a finding
    subject = chosen_subject(cohort, params, Stretch(context, 0, 0.1))
    return subject, examine_all(subject, given, params.thorough, Stretch(context, 0.1, 1))


def run(cohort: Cohort, params: Params, context: Context) -> Result:
    from kitsview.analyses.audit._gathering import joined, tally

    subject, examined = examine_model(cohort, params, context)
    result, model = joined(examined), subject.model
    findings, what = result.artefacts["findings"], f"“{model.outcome.column.label}”"
    summary = (
        f"{model.title} for {what} in {count_of(subject.everyone.patient_count, 'patient')}: "
        f"{tally(findings)}."
    )
    if findings[0].severity in ("serious", "warning"):
        summary += f" {findings[0].sentence}"
    notes = [
        *([own.summary] if (own := examined[0].result) else []),
        *subject.notes,
        f"On sound data, each analysis raises an alarm by chance at most about once in "
        f"{1 / ALARM:.0f} times. A check that passes does not prove the model safe: with few "
        "patients, it can miss a real fault.",
    ]
    page = Page(f"Audit of {model.title} for {what}", list(_sections(result)))
    filled = {
        name: value
        for own in examined
        for name, value in (own.result.artefacts.get("filled", {}) if own.result else {}).items()
        if name in ("subgroups", "order")
    }
    return replace(
        result,
        summary=summary,
        notes=notes,
        artefacts=result.artefacts | {"page": page, "printed": ["findings"], "filled": filled},
    )


def _sections(result: Result) -> Iterator[Section]:
    """The findings, and then each plot or group of patients with the findings that lead to it."""
    yield Section("Findings", tables=["findings"])
    grouped: dict[str, list[Finding]] = {}
    for own in result.artefacts["findings"]:
        if own.figure or own.cases:
            grouped.setdefault(own.figure or own.check, []).append(own)
    short = {name for name, table in result.tables.items() if len(table) <= _MOST_ROWS}
    for about in grouped.values():
        entries = []
        for own in about:
            entries.append((own.severity.capitalize(), own.sentence))
            entries += [("Patients", ", ".join(own.cases))] * bool(own.cases)
        tables = sorted(short.intersection(own.table for own in about))
        short.difference_update(tables)
        heading = "; ".join(dict.fromkeys(own.check for own in about))
        yield Section(heading, entries, tables, [about[0].figure] * bool(about[0].figure))


ANALYSIS = Analysis(
    title="Audit this model",
    summary="Runs every check that applies to a model, and lists the findings, worst first",
    params=Params,
    run=run,
    test_rows="held back",
    knows_patients=True,
)
