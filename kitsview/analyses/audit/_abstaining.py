"""Whom a model should pass to a person, and how much that would lower its error."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kitsview.analyses.audit import _gap_tables as gaps
from kitsview.analyses.audit._findings import Finding
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.modelling.reports.shown import Section, banded
from kitsview.core.columns import Column
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Figure, Mark, Panel, Points, Rule
from kitsview.stats.evaluation.abstention import COVERAGES, answered, error_among, uncertainty
from kitsview.stats.evaluation.gaps import Side

RULES = {"unfamiliar": "Unfamiliar", "uncertain": "Uncertain"}
_TESTED_COVERAGE = 0.8
_WORSE = 1.5


@dataclass(frozen=True)
class Doubts:
    cases: np.ndarray
    scores: np.ndarray
    label: str
    """Of the scores."""
    by_rule: dict[str, np.ndarray]
    """Repeats × rows."""
    error: str
    """Its name, with any unit."""
    side: Side | None
    scored: np.ndarray
    """The rows that `side` is of."""
    lack: str


def doubts_of(subject: Subject, seed: int) -> Doubts:
    model, own = subject.model, subject.everyone
    outcome, by_rule = model.outcome, {}
    predictions = model.predict_each(own.x, own.folds)
    if novelty := model.novelty:
        percentile = novelty.percentile(scores := novelty.score(own.x, own.folds[0]))
        beyond = np.maximum(scores - novelty.training[-1], 0)  # keeps the strangest in order
        by_rule["unfamiliar"] = np.tile(percentile + beyond, (len(own.folds), 1))
    if outcome.kind == "classes" and predictions.shape[-1] > 2:
        by_rule["uncertain"] = uncertainty(predictions)
    elif outcome.kind != "number":
        cuts = model.pipelines.cuts(own.folds)[..., -1]
        by_rule["uncertain"] = uncertainty(outcome.score(predictions)[..., None], cuts)
    side, scored, lack = None, np.empty(0, int), ""
    try:
        side = gaps.side_of(subject.held_out, outcome, seed)
        scored = np.searchsorted(own.places, subject.scored.places)
    except InputError as error:
        lack = error.cause
    if side:  # new patients alone have one repeat
        by_rule = {rule: each[: len(side.held_out.folds)] for rule, each in by_rule.items()}
    name = Column("Mean absolute error", outcome.column.unit).title
    name = name if outcome.kind == "number" else "Share of calls that are wrong"
    scores = outcome.score(predictions.mean(axis=0))
    return Doubts(own.cases, scores, outcome.label, by_rule, name, side, scored, lack)


def curves(doubts: Doubts) -> pd.DataFrame:
    rows = []
    for rule, own in doubts.by_rule.items() if doubts.side else ():
        assert doubts.side is not None
        kept = answered(own, COVERAGES)[..., doubts.scored]
        scores = error_among(doubts.side, kept)
        for wanted, share, score in zip(COVERAGES, kept.mean(axis=(0, 2)), scores, strict=True):
            rows.append(
                {"rule": rule, "coverage": wanted, "answered": share, **gaps.score_fields(score)}
            )
    return gaps.table_of(
        rows, "rule", "coverage", "answered", "estimate", "lower", "upper", "rests_on"
    )


def findings_of(doubts: Doubts, false_alarms: float) -> list[Finding]:
    """Any model errs more near its threshold, so only the unfamiliar can be a fault."""
    if doubts.side is None:
        return [Finding("not checked", "Abstention", doubts.lack)]
    findings = []
    for rule, own in doubts.by_rule.items():
        kept, title = answered(own, _TESTED_COVERAGE)[..., doubts.scored], f"{RULES[rule]} patients"
        rest, passed = error_among(doubts.side, np.concatenate([kept, ~kept], axis=1))
        if not gaps.can_judge(gap := passed.less(rest)):
            sentence = f"Too few patients stand out as {rule} to judge the error among them."
            findings.append(Finding("not checked", title, sentence, "abstention", "abstention"))
            continue
        sentence = (
            f"{doubts.error}: {gaps.words(passed)} in the most {rule} fifth of the patients, and "
            f"{gaps.words(rest)} in the rest."
        )
        if gap.p() < false_alarms and passed.bounds[0] >= _WORSE * rest.bounds[0]:
            cases = tuple(doubts.cases[doubts.scored][~kept[0, 0]])
            sentence += " Passing them to a person would help."
            is_fault = rule == "unfamiliar"
            findings.append(
                Finding(
                    "warning" if is_fault else "note",
                    title,
                    sentence,
                    "abstention",
                    "abstention",
                    cases,
                )
            )
        else:
            findings.append(Finding("passed", title, sentence, "abstention", "abstention"))
    return findings


def abstention_section(doubts: Doubts, table: pd.DataFrame, coverage: float) -> Section:
    patients = pd.DataFrame({"case": doubts.cases, "score": doubts.scores})
    fields = {"unfamiliar": "novelty", "uncertain": "uncertainty"}
    for rule, own in doubts.by_rule.items():
        patients[fields[rule]] = np.minimum(own.mean(axis=0), 100)
        patients[rule] = ~answered(own.mean(axis=0)[None], coverage)[0, 0]
    figures, tables = [], {"patients": patients}
    if len(table):
        marks: list[Mark] = [Rule(x=coverage, series=None, sets="coverage")]
        for series, (key, part) in enumerate(table.groupby("rule", sort=False)):
            bounds = part[["estimate", "lower", "upper"]].to_numpy().T
            marks += banded(part["answered"].to_numpy(), bounds, RULES[str(key)], series)
        panel = Panel(
            Axis("Share of patients answered"), Axis(doubts.error), marks, legend="Passed over"
        )
        figures.append(Figure("abstention", "Error against coverage, with 95% bands", [panel]))
        tables = {"abstention": table, **tables}
    if "novelty" in patients:
        flagged = patients[list(doubts.by_rule)].any(axis=1)
        dots = [
            Points(
                part["score"].to_numpy(),
                part["novelty"].to_numpy(),
                part["case"].tolist(),
                name=name,
                series=n,
            )
            for n, name in enumerate(["Answered", "Passed over"])
            if len(part := patients[flagged == n])
        ]
        panel = Panel(Axis(doubts.label), Axis("Novelty (percentile of training)"), dots)
        figures.append(
            Figure("patients", f"Who is passed over when each rule answers {coverage:.0%}", [panel])
        )
    columns = {
        "rule": Column("Passing over the", kind="category", levels=RULES),
        "coverage": Column("Coverage", decimals=2),
        "answered": Column("Share answered", decimals=3),
        "estimate": Column(doubts.error, decimals=3),
        "rests_on": Column("Rests on"),
        "score": Column(doubts.label, decimals=3),
        "novelty": Column("Novelty", "percentile", decimals=0),
        "uncertainty": Column("Uncertainty", decimals=2),
        **{rule: Column(f"Passed over as {rule}", kind="boolean") for rule in RULES},
    }
    return Section(tables, figures, columns=columns)
