"""Tells apart a shift in the patients, in how common the outcome is, and in what predicts it."""

from dataclasses import dataclass, replace

import numpy as np

from kitsview.analyses.audit._findings import ALARM, Finding, Severity
from kitsview.analyses.audit._gap_tables import (
    can_judge,
    in_a_sentence,
    measures_of,
    side_of,
    words,
)
from kitsview.analyses.audit._populations import Journey
from kitsview.analyses.audit._telling_apart import PLAINLY_APART, Telling, scored, tell_apart
from kitsview.analyses.modelling.model import Model
from kitsview.core.context import Context
from kitsview.stats.evaluation.comparison import holm
from kitsview.stats.evaluation.gaps import Measure, Score, Side, importance_weights
from kitsview.stats.evaluation.ranking import of_scores
from kitsview.stats.evaluation.resampling import only_rows
from kitsview.stats.learning.contract import Target
from kitsview.stats.threads import one_blas_thread

SHIFTS = {
    "covariate": "Covariate shift",
    "prevalence": "Prevalence shift",
    "calibration": "Calibration shift",
    "performance": "Loss of performance",
}
FOUND, POSSIBLE, NOT_FOUND, UNJUDGED = "Found", "Possible", "Not found", "Cannot be judged"
_SLIGHTLY_APART = 0.55


@dataclass(frozen=True)
class Shift:
    kind: str
    metric: str
    score: Score
    """The domain classifier's AUC, or a measure's gap."""
    p: float
    matters: bool
    evidence: str
    p_adjusted: float = np.nan

    @property
    def verdict(self) -> str:
        if np.isnan(self.p):
            return UNJUDGED
        if not self.matters or self.p_adjusted >= 0.05:
            return NOT_FOUND
        return FOUND if self.p_adjusted < ALARM else POSSIBLE


@dataclass(frozen=True)
class Transported:
    domain: Telling | None
    weights: np.ndarray | None
    """Of the source's rows, which give it the target's mix of inputs."""
    sides: dict[str, Side]
    """Those of "source", "weighted" and "target" that have outcomes."""
    measures: dict[str, Measure]
    scores: dict[tuple[str, str], Score]
    """By side and measure."""
    shifts: list[Shift]


def transported(
    model: Model, journey: Journey, flexible: bool, seed: int, context: Context
) -> Transported:
    source, target = journey.source, journey.target
    domain, weights, sides = _domain(model, journey, flexible, seed, context), None, {}
    if source and domain:
        weights = importance_weights(domain.held_out.predictions[0, : len(source.sample), 1])
        if source.held_out:
            sides["source"] = side_of(source.held_out, model.outcome, seed)
            sides["weighted"] = replace(sides["source"], importance=weights[source.scored])
    if target.held_out:
        sides["target"] = side_of(target.held_out, model.outcome, seed + 1)
    measures = measures_of(next(iter(sides.values())), model.outcome) if sides else {}
    keys = [(side, key) for key in measures for side in sides]
    with one_blas_thread():
        found = context.map(lambda own: measures[own[1]].score(sides[own[0]]), keys, "Scoring")
    scores = dict(zip(keys, found, strict=True))
    shifts = []
    if "target" in sides:
        for key, own in measures.items():
            if own.ideal is not None:
                shifts.append(_miscalibration(key, own, scores, sides["target"]))
        if "source" in sides:
            shifts.append(_loss(*next(iter(measures.items())), scores, sides["target"]))
    if domain:
        is_commoner = any(own.kind == "prevalence" and own.p < 0.05 for own in shifts)
        shifts.insert(0, _covariate(domain, journey, is_commoner, seed))
    adjusted = holm(np.array([own.p for own in shifts]))
    shifts = [replace(own, p_adjusted=p) for own, p in zip(shifts, adjusted, strict=True)]
    return Transported(domain, weights, sides, measures, scores, shifts)


def _domain(
    model: Model, journey: Journey, flexible: bool, seed: int, context: Context
) -> Telling | None:
    new = journey.target.sample
    if journey.source is None:
        if model.novelty is None:
            return None
        scores = np.concatenate([old := model.novelty.training, model.novelty.score(new.x)])
        sources = Target("classes", np.repeat([0, 1], [len(old), len(new)]), 2)
        patients = np.concatenate([np.arange(len(old)), len(old) + new.patients])
        return scored(of_scores(sources, scores, patients), seed)
    known = journey.source.sample
    used = [place for place, own in enumerate(model.inputs) if own.block != "batch"]
    return tell_apart(
        [model.inputs[place] for place in used],
        np.vstack([known.x, new.x])[:, used],
        np.repeat([0, 1], [len(known), len(new)]),
        np.concatenate([known.patients, known.patient_count + new.patients]),
        flexible,
        seed,
        context,
    )


def _covariate(domain: Telling, journey: Journey, is_commoner: bool, seed: int) -> Shift:
    """Another share of each class moves the inputs too, but not those within a class."""
    source, target, p = journey.source, journey.target, domain.p
    judge = "A held-out classifier" if source else "The model’s score of novelty"
    evidence = f"{judge} tells these patients from the others with an AUC of {words(domain.auc)}"
    if is_commoner and source and source.held_out and target.held_out:
        truths = source.held_out.target, target.held_out.target
        if truths[0].kind == "classes":
            own = only_rows(domain.held_out, np.concatenate([source.scored, target.scored]))
            classes = np.concatenate([each.values for each in truths]).astype(int)
            within = scored(replace(own, folds=own.folds * truths[0].classes + classes), seed)
            p = max(p, within.p)
            evidence += f", and {words(within.auc)} within each class"
    matters = domain.auc.bounds[0] >= _SLIGHTLY_APART
    return Shift("covariate", "domain_auc", domain.auc, p, matters, evidence)


def _miscalibration(
    key: str, measure: Measure, scores: dict[tuple[str, str], Score], side: Side
) -> Shift:
    """It counts if the target departs from the ideal, and from the source at the same case mix."""
    own, ideal, like = scores["target", key], measure.ideal or 0, scores.get(("weighted", key))
    gap = Score(own.bounds - ideal, own.rests_on)
    p, matters = gap.p(), measure.matters(gap.bounds[0], ideal, side)
    evidence = f"{measure.title} is {words(own)}"
    if like and can_judge(like):
        gap = own.less(like)
        p, matters = max(p, gap.p()), matters and measure.matters(gap.bounds[0], ideal, side)
        evidence += f", against {words(like)} in the source at this case mix"
    else:
        evidence += f", where {ideal:g} is ideal"
    kind = "prevalence" if measure.aspect == "level" else "calibration"
    if not can_judge(own):
        p, evidence = np.nan, _lack(measure, own)
    return Shift(kind, key, gap, p, matters, evidence)


def _loss(key: str, measure: Measure, scores: dict[tuple[str, str], Score], side: Side) -> Shift:
    own, before, like = (scores[each, key] for each in ("target", "source", "weighted"))
    gap = own.less(before)
    if not can_judge(gap):
        return Shift("performance", key, gap, np.nan, False, _lack(measure, gap))
    is_worse = (gap.bounds[0] < 0) == (measure.better == "higher")
    evidence = (
        f"The {in_a_sentence(measure)} is {words(own)}, against {words(before)} in the source. "
        f"The case mix alone would give {words(like)}"
    )
    matters = is_worse and measure.matters(gap.bounds[0], before.bounds[0], side)
    return Shift("performance", key, gap, gap.p(), matters, evidence)


def _lack(measure: Measure, score: Score) -> str:
    name = measure.title
    if np.isfinite(score.bounds).all() or score.rests_on < 2:
        return f"{name} rests on too few patients to judge ({score.rests_on:.0f})"
    return f"{name} cannot be estimated, as the predictions hardly vary or separate the classes"


_MEANINGS = {
    "covariate": "The inputs differ, which need not harm the model.",
    "prevalence": "The outcome is at another level than these inputs explain. A new intercept "
    "would correct that.",
    "calibration": "The inputs bear on the outcome otherwise here. The model needs a new slope, or "
    "a new fit.",
    "performance": "The model does worse here.",
}
_FIGURES = {
    "covariate": "inputs",
    "prevalence": "calibration",
    "calibration": "calibration",
    "performance": "performance",
}


def findings_of(found: Transported, journey: Journey, outcome: str) -> list[Finding]:
    """One for each kind of shift, from its clearest measure."""
    findings, target = [], journey.target
    for kind, title in SHIFTS.items():
        if not (own := [each for each in found.shifts if each.kind == kind]):
            lacking = f"{target.name} lacks “{outcome}”"
            if kind == "covariate" or target.held_out:
                lacking = "No training patients are at hand"
            findings.append(Finding("not checked", title, f"{lacking}."))
            continue
        shift = min(
            own, key=lambda each: [FOUND, POSSIBLE, NOT_FOUND, UNJUDGED].index(each.verdict)
        )
        severity: Severity = "passed" if shift.verdict == NOT_FOUND else "note"
        severity = "not checked" if shift.verdict == UNJUDGED else severity
        sentence = f"{target.name}: {shift.evidence}."
        if shift.verdict == POSSIBLE:
            sentence += " With so many comparisons, that may be chance."
        elif shift.verdict == FOUND:
            sentence += f" {_MEANINGS[kind]}"
            if kind != "covariate" or shift.score.bounds[0] >= PLAINLY_APART:
                severity = "serious" if kind == "performance" else "warning"
        figure = "" if kind == "covariate" and not journey.source else _FIGURES[kind]
        cases = tuple(target.sample.cases) if target.is_open else ()
        findings.append(Finding(severity, title, sentence, figure, "shifts", cases))
    return findings
