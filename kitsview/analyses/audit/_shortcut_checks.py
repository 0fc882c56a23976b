"""Models that should know nothing of the outcome, and what it means if they do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kitsview.analyses.acquisition import acquisition_names
from kitsview.analyses.audit._acquisition import read_acquisition, split_by
from kitsview.analyses.audit._findings import ACQUISITION_TELLS_OUTCOME, ALARM, Finding, Severity
from kitsview.analyses.audit._scanner import Scanner
from kitsview.analyses.audit._shuffles import Shuffles
from kitsview.analyses.audit._stating import (
    alarms,
    in_words,
    skill_figure,
    skill_table,
    with_findings,
)
from kitsview.analyses.audit._subject import Subject
from kitsview.analyses.feature_choice import FeatureChoice, chosen_features, some_of
from kitsview.analyses.modelling.task import Input
from kitsview.analyses.row_order import places_in_file
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import InputError
from kitsview.core.result import Result
from kitsview.stats.evaluation.skill import skill_metric, skill_of
from kitsview.stats.learning.held_out import HeldOut

if TYPE_CHECKING:
    from kitsview.analyses.audit.shortcuts import Params

_LEVEL = ALARM / 4
"""For each of acquisition, gaps, named controls and the scanner."""
_LEAST_GAPS = 5
_MUCH_OF_THE_GAIN = 0.25
_TITLES = {
    "model": "The model",
    "group_held_out": "Each acquisition group held out",
    "acquisition": "Acquisition alone",
    "controls": "Negative controls alone",
    "gaps": "Missing values alone",
    "order": "Place in the table alone",
}


def find_shortcuts(subject: Subject, params: "Params", context: Context) -> Result:
    search = _Search(subject, params)
    search.acquisition(Stretch(context, 0, 0.5))
    search.controls(Stretch(context, 0.5, 0.6))
    search.shuffles.run(Stretch(context, 0.6, 1))
    return search.result()


class _Search:
    def __init__(self, subject: Subject, params: "Params") -> None:
        self.subject, self.params, self.trial = subject, params, subject.trial
        self.metric = skill_metric(subject.target).title
        self.skills = {"model": skill_of(subject.held_out, params.seed)}
        self.shuffles = Shuffles(subject, params.shuffles, params.quick, params.seed)
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self.scanner: Scanner | None = None

    def acquisition(self, context: Context) -> None:
        subject, rows, check = self.subject, self.subject.scored, "Acquisition alone"
        names = list(dict.fromkeys(self.params.acquisition or acquisition_names(subject.cohort)))
        inputs, x = read_acquisition(subject, self._not_the_outcome(names), context)
        x = x[rows.places]
        self._count_gaps(inputs, x)
        found = (split_by(own, x[:, place], rows.patients) for place, own in enumerate(inputs))
        splits = list({own.codes.tobytes(): own for own in reversed([*found]) if own}.values())
        if not splits:
            sentence = "No column gives the site, scanner or protocol"
            if names:
                sentence = f"There are no two groups of {some_of([own.column for own in inputs])}"
            sentence += ". Name one under “Acquisition”."
            self.findings.append(Finding("not checked", check, sentence))
            return

        # A number's two groups stand beside it, since a protocol's effect need not be a line.
        cut = [own for own in splits if inputs[names.index(own.name)].column.kind == "number"]
        flags = [Input(own.name, Column(own.label, kind="boolean")) for own in cut]
        x = np.column_stack([x, *(own.codes > 0 for own in cut)])
        alone = self._alone("acquisition", [*inputs, *flags], x, Stretch(context, 0, 0.1))
        self.scanner = Scanner(subject, splits[::-1], alone, self.params.seed, _LEVEL)
        self.findings.append(self.scanner.from_features(Stretch(context, 0.1, 0.2)))
        skill, split = self.skills["acquisition"], self.scanner.split
        score, used = in_words(skill, self.metric), some_of([own.column for own in inputs])
        if skill.p < _LEVEL or not self.params.quick:
            self._hold_out_groups(Stretch(context, 0.2, 0.3))
            self.shuffles.run(Stretch(context, 0.3, 1), split)
        if skill.p >= _LEVEL:
            sentence = f"There is no firm sign that {used} can predict the outcome: {score}."
            self.findings.append(Finding("passed", check, sentence, "controls", "controls"))
            return
        within = self.shuffles.runs["within"]
        gain, kept = within.observed - skill.chance, np.nanmean(within.scores) - skill.chance
        is_taken = bool(kept > _MUCH_OF_THE_GAIN * gain > 0)
        use = (
            f"and the model uses that: with outcomes shuffled within groups of “{split.label}”, it "
            f"keeps {min(kept / gain, 1):.0%} of its gain over chance"
            if is_taken
            else "though the model seems to draw little on that"
        )
        self.findings.append(
            Finding(
                "serious" if is_taken else "warning",
                check,
                f"The outcome can be told from {used} alone, with {score}, {use}.",
                "by_acquisition",
                "controls",
                self.scanner.outlying_cases(),
                ACQUISITION_TELLS_OUTCOME,
            )
        )

    def controls(self, context: Context) -> None:
        subject, rows = self.subject, self.subject.scored
        if given := self.params.controls:
            own = {each.name for each in subject.model.inputs}
            chosen = chosen_features(
                subject.cohort,
                given,
                FeatureChoice(),
                context,
                lambda name, _: name not in (*own, *self._outcomes),
                "Negative controls",
            )
            inputs, x = subject.columns(self._not_the_outcome([*chosen.columns]), context)
            self._count_gaps(inputs, x[rows.places])
            self._alone("controls", inputs, x[rows.places], context)
            what = some_of([each.column for each in inputs])
            self._judge("controls", what, "so something besides the disease tells it")

        gaps = np.isnan(rows.x)
        places = np.flatnonzero(np.minimum(gaps.sum(axis=0), (~gaps).sum(axis=0)) >= _LEAST_GAPS)
        places = places[np.sort(np.unique(gaps[:, places], axis=1, return_index=True)[1])]
        if len(places):
            columns = [subject.model.inputs[own].column for own in places]
            flags = [Input("", replace(own, kind="boolean")) for own in columns]
            self._alone("gaps", flags, gaps[:, places].astype(float), context)
            because = "and the model flags such gaps, which another clinic may leave otherwise"
            cases = tuple(rows.cases[gaps[:, places].any(axis=1)])
            self._judge("gaps", f"which values of {some_of(columns)} are missing", because, cases)

        order = [Input("", Column("", kind="number"))]
        listed = places_in_file(subject.cohort)[rows.places, None]
        self._alone("order", order, listed.astype(float), context)
        because = "so the table is sorted by it, or patients were gathered differently over time"
        self._judge("order", "a row’s place in the table", because)

    def result(self) -> Result:
        findings = [self.shuffles.finding(), *self.findings]
        skills = {name: self.skills[name] for name in _TITLES if name in self.skills}
        titled = {_TITLES[name]: own for name, own in skills.items()}
        title = "The model beside models that should know nothing"
        tables = {"controls": skill_table("control", skills), "shuffles": self.shuffles.table()}
        figures = [skill_figure("controls", title, titled, self.metric), self.shuffles.figure()]
        columns = {
            "control": Column("Predicted by", kind="category", levels=_TITLES),
            "estimate": Column(self.metric, decimals=3),
            **self.shuffles.columns,
        }
        if self.scanner:
            tables |= self.scanner.tables
            figures += self.scanner.figures()
            columns |= self.scanner.columns
        raised = alarms(findings)
        summary = (
            f"{self.subject.model.title}: {in_words(skills['model'], self.metric)} in "
            f"{count_of(self.subject.scored.patient_count, 'patient')}. "
            + (raised[0].sentence if raised else "None of the checks that ran found a shortcut.")
        )
        notes = [
            *self.notes,
            self.shuffles.note,
            "Each control is a plain regression in the model’s folds. A check that passes does "
            "not rule out a weak shortcut, or one through a column that is not recorded.",
        ]
        return with_findings(Result(summary, tables, columns, figures, notes), findings)

    @property
    def _outcomes(self) -> tuple[str, str]:
        return self.subject.model.outcome.name, self.subject.model.outcome.event

    def _not_the_outcome(self, names: list[str]) -> list[str]:
        if named := [name for name in names if name in self._outcomes]:
            label = self.subject.cohort.column(named[0]).label
            raise InputError(f"“{label}” is the model’s outcome.", "Choose another column.")
        return names

    def _count_gaps(self, inputs: Sequence[Input], x: np.ndarray) -> None:
        if (gaps := np.isnan(x)).any():
            holed = [own.column for own, has in zip(inputs, gaps.any(axis=0), strict=True) if has]
            rows = count_of(gaps.any(axis=1).sum(), "row")
            self.notes.append(f"Missing in {rows}, which counts as a clue too: {some_of(holed)}.")

    def _alone(
        self, name: str, inputs: Sequence[Input], x: np.ndarray, context: Context
    ) -> HeldOut:
        held_out = self.trial.with_inputs(inputs, x).plain().held_out(context, bare=True)
        self.skills[name] = skill_of(held_out, self.params.seed)
        return held_out

    def _judge(self, name: str, what: str, meaning: str, cases: tuple[str, ...] = ()) -> None:
        skill, check = self.skills[name], _TITLES[name].removesuffix(" alone")
        score = in_words(skill, self.metric)
        sentence = f"There is no firm sign that the outcome can be told from {what}: {score}."
        finding = Finding("passed", check, sentence, "controls", "controls")
        if skill.p < _LEVEL:
            sentence = f"The outcome can be told from {what}, with {score}, {meaning}."
            severity: Severity = "note" if name == "order" else "warning"
            finding = replace(finding, severity=severity, sentence=sentence, cases=cases)
        self.findings.append(finding)

    def _hold_out_groups(self, context: Context) -> None:
        """A patient whose rows lie in several groups goes with the first."""
        assert self.scanner
        split, trial = self.scanner.split, self.trial
        codes = pd.Series(split.codes).groupby(trial.patients).transform("first").to_numpy()
        try:
            own = replace(trial, folds=codes[None]).only(codes >= 0)
            self.skills["group_held_out"] = skill_of(own.held_out(context, True), self.params.seed)
        except InputError:
            self.notes.append(f"Groups of “{split.label}” hold too few outcomes to be held out.")
        else:
            self.notes.append(f"The groups that were held out are those of “{split.label}”.")
