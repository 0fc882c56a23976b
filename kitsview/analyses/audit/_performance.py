"""The model's own report, and what in it should give pause: few outcomes, poor calibration."""

from dataclasses import replace

import numpy as np

from kitsview.analyses.audit._findings import ALARM, Finding
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.modelling.reports.evaluation import Evaluation
from kitsview.analyses.modelling.reports.options import ClassOptions
from kitsview.analyses.modelling.reports.performance import with_bounds
from kitsview.analyses.modelling.reports.survival import SurvivalEvaluation
from kitsview.analyses.modelling.reports.survival_options import SurvivalOptions
from kitsview.analyses.wording import listed
from kitsview.core.columns import count_of
from kitsview.core.context import Context
from kitsview.core.result import Result
from kitsview.stats.evaluation.metrics import rarest_class
from kitsview.stats.evaluation.skill import implied_p

_FEW, _ENOUGH = 20, 100
_IDEALS = {
    "calibration_intercept": (0.0, 0.2),
    "observed_to_expected": (1.0, 0.2),
    "bias": (0.0, 0.1),
    "calibration_slope": (1.0, 0.2),
}
"""And the departure that matters; for the bias, in SDs of the outcome."""


def performance_of(subject: Subject, seed: int, context: Context) -> Result:
    """What `classify`, `regress` or `predict-survival` would say of these held-out predictions."""
    given = [(subject.model, subject.held_out)], subject.scored.cases, (), seed, context
    if subject.target.kind == "survival":
        report = SurvivalEvaluation(*given).result(subject.cohort, SurvivalOptions(), context)
    else:
        report = Evaluation(*given).result(subject.cohort, ClassOptions(), context)
    findings = [_sample_size(subject, report), *_calibration(subject, report)]
    summary, rows = report.summary, subject.scored
    if new := rows[rows.is_new].patient_count * (not rows.is_new.all()):
        summary = summary.partition(", by ")[0]
        summary += f", of whom {new:,} are new and the rest were held out in their folds."
    return replace(report, summary=summary, artefacts={"findings": findings})


def _sample_size(subject: Subject, report: Result) -> Finding:
    target, patients = subject.target, subject.scored.patients
    if target.kind == "classes":
        count, which = rarest_class(subject.held_out), " in the rarest class"
    elif target.kind == "survival":
        count, which = len(np.unique(patients[target.exact])), " with an event"
    else:
        count, which = subject.scored.patient_count, ""
    basis = f"The scores rest on {count_of(count, 'patient')}{which}"
    finding = Finding("passed", "Sample size", f"{basis}.", report.figures[0].name, "performance")
    if count >= _ENOUGH:
        return finding
    sentence = f"{basis}, where about {_ENOUGH} are needed to judge a model with any precision."
    return replace(finding, severity="warning" if count < _FEW else "note", sentence=sentence)


def _calibration(subject: Subject, report: Result) -> list[Finding]:
    scores = report.tables["performance"].set_index("metric")[["estimate", "lower", "upper"]]
    scores = scores[scores.index.isin(_IDEALS)].dropna()
    if scores.empty:
        return []
    said, wrong = [], []
    for name, bounds in zip(scores.index, scores.to_numpy(), strict=True):
        ideal, matters = _IDEALS[name]
        matters *= subject.target.values.std() if name == "bias" else 1
        title = report.columns["metric"].levels[name]
        said.append(f"{title[0].lower()}{title[1:]} {with_bounds(*bounds)} against {ideal:g}")
        is_sure = implied_p(bounds[0], bounds[1], bounds[2], ideal) < ALARM / len(scores)
        wrong += said[-1:] * bool(is_sure and abs(bounds[0] - ideal) > matters)
    names = [own.name for own in report.figures]
    figure = next((name for name in names if "calibration" in name), names[0])
    finding = Finding("passed", "Calibration", "", figure, "performance")
    if wrong:
        sentence = f"The predictions cannot be taken at face value: {listed(wrong)}."
        return [replace(finding, severity="warning", sentence=sentence)]
    return [replace(finding, sentence=f"There is no firm sign of miscalibration: {listed(said)}.")]
