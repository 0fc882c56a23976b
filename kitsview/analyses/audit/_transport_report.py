"""The tables and figures of a transported model."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from kitsview.analyses.audit import _gap_tables as gaps
from kitsview.analyses.audit._findings import Finding
from kitsview.analyses.audit._populations import Journey, Population
from kitsview.analyses.audit._shifts import (
    FOUND,
    POSSIBLE,
    SHIFTS,
    UNJUDGED,
    Transported,
    findings_of,
)
from kitsview.analyses.audit._stating import with_findings
from kitsview.analyses.audit._strata import terms_of
from kitsview.analyses.modelling.model import Model
from kitsview.analyses.modelling.reports.calibration import recalibration_section
from kitsview.analyses.modelling.reports.performance import BOUNDS, forest
from kitsview.analyses.modelling.reports.shown import Section, Shown
from kitsview.analyses.wording import listed
from kitsview.core.columns import Column, count_of
from kitsview.core.figures import Axis, Figure, Intervals, Line, Mark, Panel, Points, Rule
from kitsview.core.result import Result
from kitsview.stats.balance import mean_difference
from kitsview.stats.evaluation.gaps import effective_size

_MOST_DRAWN = 15
_POOR_OVERLAP = 0.25


def report(model: Model, journey: Journey, found: Transported, seed: int) -> Result:
    source, target, outcome = journey.source, journey.target, model.outcome
    names = {"target": target.name}
    if source:
        names = {"source": source.name, "weighted": f"{source.name}, reweighted", **names}
    shifts = [
        {"shift": own.kind, "metric": own.metric, **gaps.score_fields(own.score), "p": own.p}
        | {"p_adjusted": own.p_adjusted, "verdict": own.verdict}
        for own in found.shifts
    ]
    sections = [_performance(model, found, names)] if found.sides else []
    findings = findings_of(found, journey, outcome.column.label)
    if source and found.weights is not None:
        sections += [_inputs(model, source, target, found.weights), _weights(source, target, found)]
        findings += _overlap(source, target, found.weights)
    if (side := found.sides.get("target")) and side.held_out.target.classes == 2:
        cases = target.sample.cases[target.scored]
        shown = Shown(model.title, side.held_out, side.resamples, cases, outcome)
        sections.append(recalibration_section(shown, seed))
    columns = {**gaps.gap_columns(found.measures, outcome)}
    metrics = {"domain_auc": "AUC of telling the cohorts apart", "log_loss": "Log loss"}
    columns |= {
        "metric": Column("Metric", kind="category", levels={**columns["metric"].levels, **metrics}),
        "shift": Column("Shift", kind="category", levels=SHIFTS),
        "population": Column("Patients of", kind="category", levels=names),
    }
    fields = "shift", "verdict", "metric", *BOUNDS, "rests_on", "p", "p_adjusted"
    tables = {"shifts": gaps.table_of(shifts, *fields)}
    notes = [*journey.notes, *gaps.horizon_notes(outcome)]
    for section in sections:
        tables |= section.tables
        columns |= section.columns
        notes += section.notes
    figures = [figure for section in sections for figure in section.figures]
    summary = _summary(model, journey, found)
    return with_findings(Result(summary, tables, columns, figures, notes), findings)


def _summary(model: Model, journey: Journey, found: Transported) -> str:
    target, sentences = journey.target, []
    count = count_of(target.sample.patient_count, "patient")
    lead = f"{model.title}, carried to “{target.name}” ({count})"
    if found.sides:
        key, measure = next(iter(found.measures.items()))
        phrases = {"target": "{}", "source": "{} in the source", "weighted": "{} once reweighted"}
        scores = [
            phrase.format(gaps.words(found.scores[side, key]))
            for side, phrase in phrases.items()
            if side in found.sides
        ]
        lead += f": {gaps.in_a_sentence(measure)} {'; '.join(scores)}"
    for verdict in (FOUND, POSSIBLE, UNJUDGED):
        kinds = dict.fromkeys(own.kind for own in found.shifts if own.verdict == verdict)
        if kinds:
            sentences.append(f"{verdict}: {listed(SHIFTS[kind].lower() for kind in kinds)}.")
        elif verdict == FOUND:
            sentences.append("No shift was clearly found, though a modest one could be missed.")
    if target.held_out is None:
        sentences.append("Without their outcomes, only the inputs can be compared.")
    return " ".join([f"{lead}.", *sentences])


def _performance(model: Model, found: Transported, names: dict[str, str]) -> Section:
    rows = [
        {"metric": key, "population": side, **gaps.score_fields(own), "verdict": gaps.caution(own)}
        for (side, key), own in found.scores.items()
    ]
    by_aspect = {own.aspect: key for key, own in reversed(found.measures.items())}
    panels = [
        forest(
            [names[side] for side in found.sides],
            np.array([found.scores[side, key].bounds for side in found.sides]),
            gaps.title_of(found.measures[key], model.outcome),
            found.measures[key].ideal,
        )
        for key in (by_aspect[aspect] for aspect in ("discrimination", "level", "slope"))
    ]
    sides = {names[key]: side for key, side in found.sides.items() if key != "weighted"}
    curves = gaps.calibration_panel(sides, model.outcome)
    return Section(
        {"performance": pd.DataFrame(rows)},
        [
            Figure("performance", "The frozen model, with 95% intervals", panels),
            Figure("calibration", "Calibration, with 95% bands", [curves]),
        ],
    )


def _inputs(model: Model, source: Population, target: Population, weights: np.ndarray) -> Section:
    terms, rows = terms_of(model.inputs, np.vstack([source.sample.x, target.sample.x])), []
    for term in terms:
        old, new = np.split(term.values, [len(weights)])
        own, old, new = weights[~np.isnan(old)], old[~np.isnan(old)], new[~np.isnan(new)]
        if min(len(old), len(new)) > 1:
            moved = old - old.mean() + np.average(old, weights=own)
            bounds, after = (astuple(mean_difference(new, v))[:3] for v in (old, moved))
            rows.append([term.name, old.mean(), new.mean(), *bounds, after[0]])
    if not rows:
        return Section()
    table = pd.DataFrame(rows, columns=["input", "source_mean", "target_mean", *BOUNDS, "weighted"])
    table = table.sort_values("estimate", key=lambda d: -d.abs(), kind="stable", ignore_index=True)
    titles = {term.name: term.title for term in terms}
    shown = table[np.isfinite(table["estimate"])][:_MOST_DRAWN]
    y = -np.arange(len(shown), dtype=float)
    panel = Panel(
        Axis("Standardised difference from the source, with 95% interval"),
        Axis(
            ticks=dict(zip(y, shown["input"].map(titles), strict=True)), limits=(0.4 - len(y), 0.6)
        ),
        [
            Rule(x=0, series=None),
            Intervals(y, *shown[BOUNDS].to_numpy().T, name="As they are"),
            Points(shown["weighted"].to_numpy(), y - 0.2, name="After reweighting", series=1),
        ],
    )
    return Section(
        {"inputs": table},
        [Figure("inputs", f"The inputs of “{target.name}”", [panel])],
        columns={
            "input": Column("Input", kind="category", levels=titles),
            "source_mean": Column("Mean in the source"),
            "target_mean": Column("Mean in the target"),
            "weighted": Column("After reweighting", decimals=3),
        },
    )


def _weights(source: Population, target: Population, found: Transported) -> Section:
    assert found.domain is not None
    assert found.weights is not None
    chances = np.split(found.domain.held_out.predictions[0, :, 1], [len(source.sample)])
    marks: list[Mark] = []
    for series, (own, chance) in enumerate(zip((source, target), chances, strict=True)):
        order, share = np.argsort(chance), np.linspace(0, 100, len(chance) + 1)[1:]
        cases = own.sample.cases[order].tolist() if own.is_open else ()
        marks += [
            Line(chance[order], share, steps=True, series=series),
            Points(chance[order], share, cases, name=own.name, series=series),
        ]
    panel = Panel(
        Axis("Held-out probability of being in the target"), Axis("At or below (%)"), marks
    )
    count, worth = (
        source.sample.patient_count,
        effective_size(found.weights, source.sample.patients),
    )
    table = {
        "source_patients": count,
        "target_patients": target.sample.patient_count,
        "effective_size": worth,
        "largest_weight": found.weights.max(),
    }
    return Section(
        {"weighting": pd.DataFrame([table])},
        [Figure("overlap", f"Overlap: AUC {gaps.words(found.domain.auc)}", [panel])],
        [f"Reweighted, the source’s {count:,} patients are worth {worth:,.0f}."],
        {
            "source_patients": Column("Patients in the source"),
            "target_patients": Column("Patients in the target"),
            "effective_size": Column("Effective sample size", decimals=1),
            "largest_weight": Column("Largest weight", decimals=2),
        },
    )


def _overlap(source: Population, target: Population, weights: np.ndarray) -> list[Finding]:
    share = effective_size(weights, source.sample.patients) / source.sample.patient_count
    if share >= _POOR_OVERLAP:
        return []
    sentence = (
        f"Few patients of the source resemble those of “{target.name}”: reweighting keeps "
        f"{share:.0%} of their worth, so the reweighted figures are rough."
    )
    return [Finding("note", "Poor overlap", sentence, "overlap", "weighting")]
