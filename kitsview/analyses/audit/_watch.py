"""What monitoring found, from which a result follows for any coverage."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from kitsview.analyses.audit import _abstaining as abstaining
from kitsview.analyses.audit._batches import read_batches, usual_order
from kitsview.analyses.audit._drift import STREAMS, drift
from kitsview.analyses.audit._findings import Finding
from kitsview.analyses.audit._gap_tables import horizon_notes
from kitsview.analyses.audit._stating import with_findings
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.modelling.reports.shown import Section
from kitsview.analyses.wording import COMMON_COLUMNS, listed
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.threads import one_blas_thread

if TYPE_CHECKING:
    from kitsview.analyses.audit.monitor import Params


@dataclass(frozen=True)
class Watch:
    summary: str
    drift: Section
    doubts: abstaining.Doubts
    curves: pd.DataFrame
    findings: list[Finding]
    notes: list[str]
    order: str | None

    def result(self, coverage: float) -> Result:
        own = abstaining.abstention_section(self.doubts, self.curves, coverage)
        result = Result(
            self.summary,
            self.drift.tables | own.tables,
            {**COMMON_COLUMNS, **self.drift.columns, **own.columns},
            [*self.drift.figures, *own.figures],
            list(self.notes),
            {"watch": self, "filled": {"order": self.order}},
        )
        return with_findings(result, self.findings)


def watch(subject: Subject, params: "Params", context: Context) -> Watch:
    each = params.false_alarms / (len(STREAMS) + 1)  # the charts, and the unfamiliar patients
    summary = f"{subject.model.title} in {count_of(subject.everyone.patient_count, 'patient')}"
    name: str | None
    try:
        name = params.order or usual_order(subject)
        batches = read_batches(subject, name, params, context)
    except InputError as error:
        if params.order or params.period or params.size or params.baseline:
            raise
        name, section, findings = None, Section(), [Finding("not checked", "Drift", error.cause)]
        summary += f". Drift was not checked: {error.cause}"
    else:
        with one_blas_thread():
            section, findings = drift(subject, batches, each, params.seed, context)
        charted = {n: own for n, own in zip(STREAMS, findings, strict=True) if own.figure}
        moved = [name for name, own in charted.items() if own.severity != "passed"]
        what = f"drift of {listed(moved)}" if moved else "no drift was found"
        summary += f", by “{batches.label}”: {what}."
        if "calibration" not in charted:
            summary += " Without outcomes, that says nothing of its accuracy."
        section.notes.append(
            f"If nothing drifts, the chance of any alarm in all these batches and charts is at "
            f"most {100 * params.false_alarms:g}%."
        )
    context.report(1.0, "Abstaining")
    doubts = abstaining.doubts_of(subject, params.seed)
    abstained = abstaining.findings_of(doubts, each)
    if helped := [own.check.split()[0].lower() for own in abstained if own.cases]:
        summary += f" The model errs more in {listed(helped)} patients, so abstaining would help."
    elif any(own.severity == "passed" for own in abstained):
        summary += " Abstaining would not clearly lower the error."
    notes = [*section.notes, *horizon_notes(subject.model.outcome)]
    curves = abstaining.curves(doubts)
    return Watch(summary, section, doubts, curves, findings + abstained, notes, name)
