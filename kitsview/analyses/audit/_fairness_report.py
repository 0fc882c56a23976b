"""The verdicts, tables and figures of a model's gaps between groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.audit import _gap_tables as tables
from kitsview.analyses.audit._findings import ALARM, Finding, Severity
from kitsview.analyses.audit._group_gaps import Gap, Grouped, Scores
from kitsview.analyses.audit._stating import with_findings
from kitsview.analyses.groups import Group
from kitsview.analyses.modelling.reports.performance import BOUNDS, forest
from kitsview.analyses.modelling.reports.subgroups import FEWEST_TO_JUDGE
from kitsview.analyses.wording import listed
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Figure, Line, Mark, Panel, Rule
from kitsview.core.result import Result
from kitsview.stats.evaluation.comparison import holm
from kitsview.stats.evaluation.decisions import THRESHOLDS, benefit_of_all, net_benefit
from kitsview.stats.evaluation.gaps import Measure, Side
from kitsview.stats.evaluation.resampling import patient_count

if TYPE_CHECKING:
    from kitsview.analyses.audit.fairness import Params

CLEAR, POSSIBLE = "Clear gap", "Possible gap"
_CHECKS = {
    "discrimination": ("Discrimination by group", ("discrimination",)),
    "calibration": ("Calibration by group", ("level", "slope")),
    "error-rates": ("Error rates by group", ("errors",)),
}
"""By the name of its figure: each check's title, and the aspects that it tests."""
_MOST_DRAWN, _MOST_CURVES = 16, 6
_GROSS = 0.25
"""An error rate that is surely so far from the others’ is a warning whatever the priority."""
_TRADE_OFF = (
    "Where groups differ in risk, one threshold cannot give them equal error rates and equal "
    "calibration at once."
)


@dataclass(frozen=True)
class _Judged:
    gap: Gap
    p_adjusted: float
    verdict: str


def report(found: Grouped, params: "Params", context: Context) -> Result:
    measures, scores = found.at(params.threshold, context)
    judged = _judge(found, measures, scores)
    findings = [
        finding
        for name in _CHECKS
        if (finding := _finding(name, found, judged, measures, scores, params))
    ]
    small = _too_small(found, measures, scores)
    gaps = [
        {"metric": own.gap.key, "subgroup": own.gap.group.level, "against": own.gap.against.level}
        | {**tables.score_fields(own.gap.score), "p": own.gap.p}
        | {"p_adjusted": own.p_adjusted, "verdict": own.verdict}
        for own in judged
    ]
    performance = [
        {"metric": key, "subgroup": group.level, **tables.score_fields(scores[group.level, key])}
        | {"verdict": tables.caution(scores[group.level, key])}
        for key in measures
        for group in found.groups
    ]
    names = {own.level: own.name for own in (*found.groups, *(pair[1] for pair in found.pairs))}
    columns = {
        **tables.gap_columns(measures, found.outcome),
        "subgroup": Column("Subgroup", kind="category", levels=names),
        "against": Column("Against", kind="category", levels=names),
        "share": Column("Share of patients", decimals=3),
        "incomplete": Column("Share lacking an input", decimals=3),
    }
    notes = [*found.notes, *tables.horizon_notes(found.outcome), *_threshold_notes(found, params)]
    result = Result(
        _summary(found, judged, measures, bool(small)),
        {
            "gaps": pd.DataFrame(gaps),
            "performance": pd.DataFrame(performance),
            "groups": _sizes(found),
        },
        columns,
        _figures(found, measures, scores),
        notes,
        {"grouped": found},
    )
    return with_findings(result, [*findings, *small])


def _judge(found: Grouped, measures: Mapping[str, Measure], scores: Scores) -> list[_Judged]:
    """Other measures follow the groups' share of the outcome, so their gaps are only shown."""
    gaps, tested = found.gaps(measures, scores), {a for _, own in _CHECKS.values() for a in own}
    p = [own.p if measures[own.key].aspect in tested else np.nan for own in gaps]
    judged = []
    for gap, adjusted in zip(gaps, holm(np.array(p)), strict=True):
        verdict, reference = tables.caution(gap.score), scores["all", gap.key].bounds[0]
        if adjusted < 0.05 and measures[gap.key].matters(
            gap.score.bounds[0], reference, found.side
        ):
            verdict = CLEAR if adjusted < ALARM else POSSIBLE
        judged.append(_Judged(gap, adjusted, verdict))
    return judged


def _finding(
    name: str,
    found: Grouped,
    judged: list[_Judged],
    measures: Mapping[str, Measure],
    scores: Scores,
    params: "Params",
) -> Finding | None:
    title, aspects = _CHECKS[name]
    if not (own := [each for each in judged if measures[each.gap.key].aspect in aspects]):
        return None
    if not (tested := [each for each in own if np.isfinite(each.gap.p)]):
        sentence = f"Too small to judge: no gap rests on {FEWEST_TO_JUDGE} patients a side."
        return Finding("not checked", title, sentence, "", "gaps")
    if clear := [each for each in tested if each.verdict == CLEAR and name == "error-rates"]:
        worst = max(clear, key=lambda each: np.abs(each.gap.score.bounds).min())
    else:
        worst = min(tested, key=lambda own: (own.verdict != CLEAR, not own.verdict, own.gap.p))
    gap, measure = worst.gap, measures[worst.gap.key]
    first, second = (scores[each.level, gap.key].bounds[0] for each in (gap.group, gap.against))
    sentence = (
        f"{measure.title} is {first:z.3g} for {gap.group.name} and {second:z.3g} for "
        f"{gap.against.name}, a gap of {tables.words(gap.score)}."
    )
    if not worst.verdict:
        sentence = f"None of {count_of(len(tested), 'gap')} is clear. The nearest: {sentence}"
        return Finding("passed", title, sentence, name, "gaps")
    severity: Severity = "warning"
    if worst.verdict == POSSIBLE:
        severity, sentence = "note", f"{sentence} With so many comparisons, that may be chance."
    elif name == "error-rates":
        sentence += f" {_TRADE_OFF}"
        if params.priority != name and np.abs(gap.score.bounds).min() < _GROSS:
            severity = "note"
    if measure.ideal is not None:
        is_worse = abs(first - measure.ideal) > abs(second - measure.ideal)
    else:
        is_worse = (first < second) == (measure.better == "higher")
    cases = found.sample.cases[(gap.group if is_worse else gap.against).members]
    return Finding(severity, title, sentence, name, "gaps", tuple(cases))


def _too_small(found: Grouped, measures: Mapping[str, Measure], scores: Scores) -> list[Finding]:
    key, measure = next(iter(measures.items()))
    small = [
        own
        for own in found.groups[1:]
        if tables.caution(scores[own.level, key]) == tables.TOO_SMALL
    ]
    if not small:
        return []
    names = [own.name for own in small[:4]] + [f"{len(small) - 4} more"] * (len(small) > 4)
    whom = "patients" if found.outcome.kind == "number" else "patients with the rarer outcome"
    sentence = (
        f"{tables.TOO_SMALL} by {tables.in_a_sentence(measure)}, with under {FEWEST_TO_JUDGE} "
        f"{whom}: {'; '.join(names)}. The model may or may not work there."
    )
    cases = found.sample.cases[np.any([own.members for own in small], axis=0)]
    return [Finding("note", "Small groups", sentence, "", "performance", tuple(cases))]


def _summary(
    found: Grouped, judged: list[_Judged], measures: Mapping[str, Measure], has_small: bool
) -> str:
    tested = [own for own in judged if np.isfinite(own.p_adjusted)]
    clear = [own for own in tested if own.verdict == CLEAR]
    lead = (
        f"{found.title} in {count_of(found.sample.patient_count, 'patient')}, by "
        f"{listed(f'“{label}”' for label in found.families)}: "
    )
    if not tested:
        return f"{lead}every group is too small to judge."
    if clear:
        what = dict.fromkeys(tables.in_a_sentence(measures[own.gap.key]) for own in clear)
        lead += f"clear gaps in {listed(what)} ({len(clear)} of {len(tested)} tested)."
    else:
        lead += (
            f"none of {count_of(len(tested), 'gap')} tested is clear, which is no proof of none."
        )
    return lead + " Some groups are too small to judge." * has_small


def _threshold_notes(found: Grouped, params: "Params") -> list[str]:
    target = found.side.held_out.target
    if target.kind == "number" or target.classes > 2:
        return ["“Threshold” has no use for this outcome."] * (params.threshold is not None)
    where = f"the model’s own threshold, about {found.side.held_out.cuts[..., -1].mean():.3g}"
    where = where if params.threshold is None else f"a threshold of {params.threshold:g}"
    return [
        f"Every group is called at {where}. Gaps in PPV, NPV, net benefit and the Brier score "
        "follow the groups’ outcome rates, so they get no verdict."
    ]


def _sizes(found: Grouped) -> pd.DataFrame:
    lacking, rows = np.isnan(found.sample.x).any(axis=1), []
    for own in found.groups:
        count = patient_count(found.side.held_out, own.members)
        rows.append(
            [own.level, count, count / found.sample.patient_count, lacking[own.members].mean()]
        )
    return pd.DataFrame(rows, columns=["subgroup", "patients", "share", "incomplete"])


def _figures(found: Grouped, measures: Mapping[str, Measure], scores: Scores) -> list[Figure]:
    groups, held_out = found.groups[:_MOST_DRAWN], found.side.held_out

    def panel(key: str, shown: list[Group]) -> Panel:
        own, measure = [scores[each.level, key] for each in shown], measures[key]
        bounds = [each.bounds if tables.can_judge(each) else [np.nan] * len(BOUNDS) for each in own]
        at = own[0].bounds[0] if measure.ideal is None else measure.ideal
        return forest(
            [f"{each.name} ({patient_count(held_out, each.members):,})" for each in shown],
            np.array(bounds),
            f"{tables.title_of(measure, found.outcome)}, with 95% interval",
            at if np.isfinite(at) else None,
            "too small to judge",
        )

    plain = groups[: 1 + sum(map(len, found.families.values()))]
    figures = []
    for name, (title, aspects) in _CHECKS.items():
        keys = [key for key, own in measures.items() if own.aspect == aspects[0]]
        keys = keys[:1] if name == "discrimination" else keys[:3]
        if panels := [panel(key, groups if len(keys) == 1 else plain) for key in keys]:
            figures.append(Figure(name, f"{title}, with their patients", panels))
    curves, benefits = [], []
    for label, family in found.families.items():
        sides = {own.name.removeprefix(f"{label} "): found.side[own.members] for own in family}
        sides = dict(
            [(n, s) for n, s in sides.items() if s.count() >= FEWEST_TO_JUDGE][:_MOST_CURVES]
        )
        curves += [tables.calibration_panel(sides, found.outcome, label)] if sides else []
        if sides and "net_benefit" in measures:
            benefits.append(_benefit_panel(sides, label))
    for name, title, panels in (
        ("calibration-curves", "Calibration curves, with 95% bands", curves),
        ("net-benefit", "Decision curves; dashed is treating all of the group", benefits),
    ):
        figures += [Figure(name, title, panels, min(len(panels), 2))] if panels else []
    return figures


def _benefit_panel(sides: Mapping[str, Side], label: str) -> Panel:
    marks: list[Mark] = [Rule(y=0, series=None)]
    top, reach = 0.01, 0.05
    for series, (name, side) in enumerate(sides.items()):
        view, known = side.views[0]
        if known.any():
            own, of_all = (
                each(view, known[:, None]).mean(axis=0)[:, 0]
                for each in (net_benefit, benefit_of_all)
            )
            marks += [
                Line(THRESHOLDS, own, name=name, series=series),
                Line(THRESHOLDS, of_all, style="dashed", series=series),
            ]
            top, reach = (
                max(top, own.max(), of_all.max()),
                max(reach, view.predictions[..., 1].max()),
            )
    return Panel(
        Axis("Threshold probability", limits=(0, min(1.1 * reach, 1))),
        Axis("Net benefit per patient", limits=(-0.2 * top, 1.05 * top)),
        marks,
        legend=label,
    )
