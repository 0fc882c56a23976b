"""Held-out risks by one time: their calibration, their net benefit, and subgroups."""

import math

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.benefit import benefit_section
from kitsview.analyses.modelling.reports.shown import Section, Shown, banded, diagonal
from kitsview.analyses.modelling.reports.subgroups import Subgroups, scored_section
from kitsview.core.columns import Column, format_p
from kitsview.core.figures import Axis, Bars, Figure, Line, Mark, Panel, Points
from kitsview.stats.evaluation import calibration
from kitsview.stats.evaluation.decisions import THRESHOLDS, benefit_of_all, net_benefit
from kitsview.stats.evaluation.resampling import only_rows, patient_count, resample
from kitsview.stats.learning.learners.hazards import follow_up
from kitsview.stats.survival.calibration_tests import (
    LEAST_EVENTS,
    CalibrationGroups,
    calibration_groups,
)
from kitsview.stats.survival.held_out_scores import (
    by_then,
    events_by,
    status_at,
    support_at,
    survival_metrics,
)

_BINS = 25
_IN_SUBGROUPS = ("concordance", "auc", "brier", "observed_to_expected")
_TESTS = {
    "log-rank": "Log-rank, between risk groups",
    "nam-dagostino": "Nam–D’Agostino",
    "greenwood-nam-dagostino": "Greenwood–Nam–D’Agostino",
}


def calibration_section(shown: Shown, position: int) -> Section:
    """The tests take each patient's first row, in the repeat with Greenwood's median p."""
    held_out, fitted = shown.held_out, shown.held_out.cross_validated
    time, event, times = follow_up(held_out.target)
    first = np.unique(held_out.patients, return_index=True)[1]
    entry = held_out.target[first].entry
    each = [
        calibration_groups(1 - own, time[first], event[first], times[position], entry=entry)
        for own in held_out.predictions[:, first, position]
    ]
    groups = sorted(each, key=lambda own: np.nan_to_num(own.greenwood(fitted).p))[len(each) // 2]
    tests = groups.nam_dagostino(fitted), groups.greenwood(fitted)
    fields = ["patients", "events", "predicted", "observed", "lower", "upper"]
    table = pd.DataFrame({field: getattr(groups, field) for field in fields})
    title = f"Calibration at {shown.outcome.when(times[position])}: {shown.title}"
    note = (
        "Nam and D’Agostino’s test of calibration rejects too often under censoring, so prefer its "
        "Greenwood form. With few events, both are rough."
    )
    verdict = f"Greenwood’s test: {format_p(tests[1].p)}"
    if math.isnan(tests[1].p):
        note, verdict = (
            f"Calibration is tested only in groups of {LEAST_EVENTS} events or more.",
            "",
        )
    rows = [{"test": key, **own.fields()} for key, own in zip([*_TESTS][1:], tests, strict=True)]
    return Section(
        {"calibration": table, "calibration_tests": pd.DataFrame(rows)},
        [Figure("calibration", title, _panels(shown, position, groups, verdict), 2)],
        [note],
        {
            "predicted": Column("Mean predicted risk", decimals=3),
            "observed": Column("Kaplan–Meier risk", decimals=3),
            "test": Column("Test", levels=_TESTS),
        },
    )


def _panels(shown: Shown, position: int, groups: CalibrationGroups, verdict: str) -> list[Panel]:
    binary, known = status_at(shown.held_out, position)
    risks = binary.predictions[0, :, 1]
    low, high = max(risks.min() - 0.02, 0), min(risks.max() + 0.02, 1)
    x = Axis("Predicted risk", limits=(low, high))
    support = calibration.window_share(len(risks)) * patient_count(binary, known[:, 0] > 0)
    smooth = shown.interval(by_then(calibration.calibration_curve, position), "share", support)
    whiskers = [(groups.predicted,) * 2, (groups.lower, groups.upper)]
    gap = np.full(len(groups.predicted), np.nan)
    across, up = (np.column_stack([*own, gap]).ravel() for own in whiskers)
    marks = [
        diagonal(low, high),
        *banded(calibration.window_means(binary), smooth, "Smoothed"),
        Line(across, up, style="thin", series=1),
        Points(groups.predicted, groups.observed, name="Groups", series=1),
    ]
    edges = np.linspace(low, high, _BINS + 1)
    bins, width = np.searchsorted(edges[1:-1], risks, "right"), edges[1] - edges[0]
    time, _, times = follow_up(shown.held_out.target)
    happened, outlasted = binary.target.values == 1, time > times[position]
    kinds = [
        ("Event", happened, 1),
        ("No event", outlasted, 0),
        ("Censored before", ~(happened | outlasted), None),
    ]
    bars: list[Mark] = []
    centres, base = edges[1:] - width / 2, np.zeros(_BINS)
    for name, own, series in kinds:
        cases = [shown.cases[own & (bins == each)].tolist() for each in range(_BINS)]
        top = base + list(map(len, cases))
        bars.append(Bars(centres, top, 0.9 * width, base, cases=cases, name=name, series=series))
        base = top
    return [
        Panel(x, Axis("Observed risk, with 95% bounds"), marks, verdict),
        Panel(x, Axis("Patients", whole=True), bars, "Density"),
    ]


def decision_curve(shown: Shown, position: int) -> Section:
    if not (support := support_at(shown.held_out, position)):
        return Section()
    model, everyone = (
        resample(by_then(each, position), shown.held_out, shown.weights)
        for each in (net_benefit, benefit_of_all)
    )
    treated = f"Risk by {shown.outcome.when(shown.outcome.times[position])}"
    return benefit_section(shown.title, treated, THRESHOLDS, model, everyone, support)


def subgroup_section(shown: Shown, found: Subgroups, position: int) -> Section:
    """Each subgroup is weighted for its own censoring."""
    parts = [(only_rows(shown.held_out, g.members), shown.weights[g.members]) for g in found.groups]
    metrics, scored = survival_metrics(position), []
    for key in _IN_SUBGROUPS:
        sizes = [
            events_by(o) if key == "concordance" else support_at(o, position) for o, _ in parts
        ]
        bounds = [metrics[key].interval(*part) for part in parts]
        scored.append((key, np.array(sizes), np.array(bounds)))
    return scored_section(shown, found, scored, metrics["concordance"], "events")
