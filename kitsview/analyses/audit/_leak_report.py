"""Each leak's claim beside the honest score."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.audit import _leak_demonstrations as leaky
from kitsview.analyses.audit._findings import Finding
from kitsview.analyses.audit._leaks import Leak, copied_patients, late_predictors
from kitsview.analyses.audit._refitting import Trial
from kitsview.analyses.audit._stating import alarms, in_words, with_findings
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.feature_choice import some_of
from kitsview.core.columns import Column, count_of, format_number
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis, Figure, Intervals, Mark, Panel, Rule
from kitsview.core.properties import cached_property
from kitsview.core.result import Result
from kitsview.stats.evaluation.skill import Skill, skill_metric, skill_of
from kitsview.stats.learning.contract import measured

if TYPE_CHECKING:
    from kitsview.analyses.audit.leakage import Params

_NOISE, _KEEP = 500, 10
_STEPS = 10
_TITLES = {
    "late_predictors": "Found: late predictors",
    "copies": "Found: copied patients",
    "selection": "Selecting before splitting",
    "late_variable": "Adding a late variable",
    "rows": "Splitting a patient’s rows",
    "preparation": "Filling and scaling first",
    "training_rows": "Scoring the training rows",
}
_COLUMNS = {
    "leak": Column("Leak", kind="category", levels=_TITLES),
    "honest_lower": Column("Honest, lower 95%", decimals=3),
    "honest_upper": Column("Honest, upper 95%", decimals=3),
    "claimed_lower": Column("Claimed, lower 95%", decimals=3),
    "claimed_upper": Column("Claimed, upper 95%", decimals=3),
    "inflation": Column("Inflation", decimals=3),
    "copy": Column("Near copy", kind="text"),
}


@dataclass(frozen=True)
class _Claim:
    honest: Skill
    claimed: Skill

    @property
    def inflation(self) -> float:
        return self.claimed.estimate - self.honest.estimate


def report_leaks(subject: Subject, params: "Params", context: Context) -> Result:
    return _Report(subject, params, context).result()


class _Report:
    def __init__(self, subject: Subject, params: "Params", context: Context) -> None:
        self.subject, self.params, self._context, self._done = subject, params, context, 0
        self.metric = skill_metric(subject.target).title
        self.claims: dict[str, _Claim] = {}
        self.notes: list[str] = []
        self._deeds: dict[str, str] = {}

    def result(self) -> Result:
        subject, params = self.subject, self.params
        subject.cohort.rows(params.late or [], self._context)
        copies = copied_patients(subject, params.seed, self._step())
        findings = [
            self._weighed("late_predictors", late_predictors(subject, params.late or ())),
            self._weighed("copies", copies),
        ]
        if params.demonstrate:
            self._demonstrate()
        tables = {"claims": self._table()} if self.claims else {}
        if copies.pairs is not None:
            tables["copies"] = pd.DataFrame(
                subject.scored.cases[copies.pairs], columns=["case", "copy"]
            )
            findings[1] = replace(findings[1], table="copies")
        columns = _COLUMNS | {
            own: Column(f"{own.capitalize()} {self.metric}", decimals=3)
            for own in ("honest", "claimed")
        }
        figures = [self._figure()] if self.claims else []
        result = Result(self._summary(findings), tables, columns, figures, self.notes)
        return with_findings(result, findings)

    def _step(self) -> Context:
        self._done += 1
        return Stretch(self._context, (self._done - 1) / _STEPS, self._done / _STEPS)

    def _score(self, trial: Trial) -> Skill:
        return skill_of(trial.held_out(self._step(), bare=True), self.params.seed)

    @cached_property
    def _own(self) -> Skill:
        """Of the model's method as it stands, in these rows."""
        return skill_of(self.subject.comparable(self._step()), self.params.seed)

    def _weighed(self, name: str, leak: Leak) -> Finding:
        if leak.repaired is None:
            return leak.finding
        try:
            claim = self.claims[name] = _Claim(self._score(leak.repaired), self._own)
        except InputError:  # too few are left to fit, which makes the leak no less real
            return leak.finding
        sentence = (
            f"{leak.finding.sentence} Without that, it scores "
            f"{in_words(claim.honest, self.metric)}, not {format_number(self._own.estimate, 2)}."
        )
        return replace(leak.finding, sentence=sentence, figure="claims", table="claims")

    def _demonstrate(self) -> None:
        subject, trial = self.subject, self.subject.trial
        if trial.regions is None:
            self._add_columns()
            first = leaky.prepared_first(trial, False)
        else:
            self.notes.append(
                "BSGC selects nothing and predicts from no column, so those leaks are not shown. "
                "Its scaling is the grey levels, here also set once from all patients’ pixels."
            )
            pooled = measured(trial.matrix, np.ones(len(trial.x), bool))
            first = replace(trial, x=pooled, regions=None)
        if subject.scored.patient_count < len(subject.scored):
            self.claims["rows"] = _Claim(self._own, self._score(leaky.rows_apart(trial)))
        self.claims["preparation"] = _Claim(self._own, self._score(first))
        if subject.is_training_set:
            rows = subject.scored
            x = subject.measured_for(rows, np.isin(subject.everyone.places, rows.places))
            seen = subject.model.pipelines.held_out(x, subject.target, rows.patients)
            self.claims["training_rows"] = _Claim(self._own, skill_of(seen, self.params.seed))
        else:
            self.notes.append("The model’s method was fitted again to these rows for every score.")
        self.notes.append("A claimed score is wrong on purpose, and its model is not kept.")

    def _add_columns(self) -> None:
        subject, params, trial = self.subject, self.params, self.subject.trial
        selects = bool(trial.method.keep)
        keep = params.keep or trial.method.keep or _KEEP
        usual = 0 if selects else min(_NOISE, leaky.most_noise(trial))
        noise = usual if params.noise is None else params.noise
        wide = leaky.with_noise(trial, noise, keep, params.seed)
        honest = self._own if wide.method == trial.method and not noise else self._score(wide)
        self.claims["selection"] = _Claim(honest, self._score(leaky.prepared_first(wide, True)))
        among = f" and {count_of(noise, 'column')} of pure noise" * bool(noise)
        self._deeds["selection"] = f"Selecting from its predictors{among} before splitting"
        self.notes.append(
            f"Selection keeps {count_of(keep, 'term')} from the model’s predictors{among}: "
            "honestly inside each training fold, or once from all rows."
        )
        if late := leaky.with_late(subject, trial, params.late, self._context):
            self.claims["late_variable"] = _Claim(self._own, self._score(late[0]))
            added = some_of([own.column for own in late[1]])
            self._deeds["late_variable"] = f"Adding {added}, known too late,"
            self.notes.append(f"Added as late: {added}. The model sees missing values too.")
        else:
            self.notes.append("To see what a late variable adds, name one under “Late variables”.")

    def _summary(self, findings: list[Finding]) -> str:
        who = count_of(self.subject.scored.patient_count, "patient")
        if raised := alarms(findings):
            return f"{self.subject.model.title} may leak, in {who}. {raised[0].sentence}"
        summary = f"{self.subject.model.title} shows no leak in {who}."
        for name, leak in self._deeds.items():
            claim = self.claims[name]
            claimed, honest = (format_number(n.estimate, 2) for n in (claim.claimed, claim.honest))
            summary += f" {leak} would claim {self.metric} {claimed} for an honest {honest}."
        return summary

    def _table(self) -> pd.DataFrame:
        rows = [
            (name, own.inflation, *own.honest.bounds, *own.claimed.bounds)
            for name, own in self.claims.items()
        ]
        fields = [own + end for own in ("honest", "claimed") for end in ("", "_lower", "_upper")]
        table = pd.DataFrame(rows, columns=["leak", "inflation", *fields])
        return table[[*dict.fromkeys(["leak", "honest", "claimed", *table])]]

    def _figure(self) -> Figure:
        claims, chance = list(self.claims.values()), self._own.chance
        rows = -np.arange(len(claims), dtype=float)
        honest = np.transpose([own.honest.bounds for own in claims])
        claimed = np.transpose([own.claimed.bounds for own in claims])
        marks: list[Mark] = [
            Rule(x=chance, series=None),
            Intervals(rows + 0.13, *honest, name="Honest"),
            Intervals(rows - 0.13, *claimed, name="Claimed with the leak", series=1),
        ]
        names = dict(zip(rows.tolist(), (_TITLES[name] for name in self.claims), strict=True))
        panel = Panel(
            Axis(f"{self.metric}, with 95% interval; chance is {chance:g}"),
            Axis(limits=(-0.3 - len(rows), 0.5), ticks=names),
            marks,
            margin={y: f"{own.inflation:+z.2f}" for y, own in zip(names, claims, strict=True)},
        )
        return Figure("claims", "The honest score beside what each leak claims", [panel])
