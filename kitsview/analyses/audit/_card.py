"""Lays out a model card from facts that are worked out once, and the makers' own words."""

from dataclasses import dataclass, replace

import pandas as pd

from kitsview.analyses.audit import _checklist
from kitsview.analyses.audit._card_facts import INPUT_COLUMNS, facts_of, input_table
from kitsview.analyses.audit._gathering import PERFORMANCE, joined, tally
from kitsview.analyses.audit._stating import alarms, in_words
from kitsview.analyses.audit._subject import LEAST_PATIENTS, Subject
from kitsview.analyses.audit.audit import examine_model
from kitsview.analyses.audit.model_card import Params, Statements
from kitsview.analyses.modelling.reports.performance import BOUNDS
from kitsview.analyses.predict import apply_model
from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column
from kitsview.core.context import Context, Stretch
from kitsview.core.errors import InputError
from kitsview.core.page import Link, Page, Section
from kitsview.core.result import Result
from kitsview.stats.evaluation.skill import skill_metric, skill_of

_LAYOUT = {
    "Model": "name owner software file",
    "Use": "intended_use not_for population",
    "Inputs": "predictors preparation gaps scans contours",
    "Output": "outcome reference output",
    "Development": "training data_source study_size learner folds",
    "Performance": "flow performance new_patients",
    "Limits": "limits sensitivity findings",
    "Governance": "rows governance monitoring protocol availability funding involvement",
}
_TABLES = {
    "Inputs": ["inputs"],
    "Performance": ["performance", "at_the_threshold", "test_set"],
    "Limits": ["findings"],
}
_FIGURES = ("roc", "observed", "risk-groups", "calibration", "decision-curve")
_SCORES = {"performance": "performance", "threshold": "at_the_threshold"}
_NOT_GIVEN = "Not given."


@dataclass(frozen=True)
class Card:
    title: str
    facts: dict[str, tuple[str, str]]
    checked: frozenset[str]
    """The parts of the checklist that the audit's checks answer."""
    evidence: Result
    """Its tables, figures and notes."""

    @classmethod
    def of(cls, cohort: Cohort, params: Params, context: Context) -> "Card":
        subject, examined = examine_model(cohort, params, Stretch(context, 0, 0.9))
        audit, facts, report = joined(examined), facts_of(subject), examined[0].result
        findings = audit.artefacts["findings"]
        facts["findings"] = "Audit", f"It gave {tally(findings)}."
        linked = {own.figure for own in alarms(findings) if PERFORMANCE not in own.figure}
        evidence = Result(
            "",
            {"findings": audit.tables["findings"], "inputs": input_table(subject)},
            {**audit.columns, **INPUT_COLUMNS},
            [own for own in audit.figures if own.name in linked],
            list(subject.notes),
            {"links": {"findings": [Link(own.figure) for own in findings]}},
        )
        if report:
            facts["performance"] = "Scores", report.summary
            _add_scores(evidence, report, _SCORES)
            evidence.figures[:0] = [own for own in report.figures if own.name in _FIGURES]
            facts |= _on_new_patients(subject, params.seed)
        if params.partition:
            test = _on_test_set(cohort, subject, params, Stretch(context, 0.9, 1))
            facts["new_patients"] = "Test set", test.summary
            _add_scores(evidence, test, {"performance": "test_set"})
            evidence.notes = [own for own in evidence.notes if f"“{params.partition}”" not in own]
        checked = {own.name for own in examined if own.result}
        checked |= {"scanners" for own in findings if own.table == "shortcuts_scanner"}
        title = f"{subject.model.title} for “{subject.model.outcome.column.label}”"
        return cls(title, facts, frozenset(checked), evidence)

    def result(self, params: Statements) -> Result:
        fields, evidence = Statements.model_fields, self.evidence
        given = {key: text for key in fields if (text := (getattr(params, key) or "").strip())}
        parts = self.facts | {
            key: (str(own.title), given.get(key, _NOT_GIVEN)) for key, own in fields.items()
        }
        questions = {key: f"{own.title}: {own.description}" for key, own in fields.items()}
        items = _checklist.checklist({*self.facts, *self.checked, *given}, questions)
        names = [own.name for own in evidence.figures]
        figures = {
            "Performance": [name for name in names if name in _FIGURES],
            "Limits": [name for name in names if name not in _FIGURES],
        }
        sections = [
            Section(
                heading,
                [parts[key] for key in keys.split() if key in parts],
                [name for name in _TABLES.get(heading, ()) if name in evidence.tables],
                figures.get(heading, ()),
            )
            for heading, keys in _LAYOUT.items()
        ]
        card = pd.DataFrame(
            [(*entry, own.heading) for own in sections for entry in own.entries],
            columns=["item", "text", "section"],
        )
        sections.append(Section("Reporting checklist", tables=["checklist"]))
        title, counts = given.get("name", self.title), items["status"].value_counts()
        summary = (
            f"{self.facts.get('performance', ('', f'{self.title} was not scored.'))[1]} "
            f"Of {len(items)} reporting topics, {counts.get('missing', 0)} are still missing and "
            f"{counts.get('partly', 0)} partly so."
        )
        labels = {own: Column(own.capitalize(), kind="text") for own in card.columns}
        return replace(
            evidence,
            summary=summary,
            tables={"card": card, "checklist": items, **evidence.tables},
            columns={**evidence.columns, **_checklist.COLUMNS, **labels},
            notes=[
                *evidence.notes,
                "The checklist says what this card holds, not that it is adequate. Its numbers "
                "are those of TRIPOD+AI (2024) and CLAIM (2024 update), whose own wording decides.",
            ],
            artefacts=evidence.artefacts
            | {
                "card": self,
                "printed": ["card", "checklist"],
                "page": Page(f"Model card: {title}", sections),
            },
        )


def _add_scores(evidence: Result, report: Result, names: dict[str, str]) -> None:
    """The model's own rows of these tables, under new names."""
    for name in (name for name in names if name in report.tables):
        table = report.tables[name]
        if "model" in table:
            table = table[table["model"] == table["model"].iloc[0]]
        table = table[["metric", *BOUNDS]]  # each fold had a threshold of its own
        evidence.tables[names[name]] = table.reset_index(drop=True)
        evidence.columns = {
            **evidence.columns,
            **{own: report.columns[own] for own in table.columns},
        }


def _on_new_patients(subject: Subject, seed: int) -> dict[str, tuple[str, str]]:
    rows = subject.scored[subject.scored.is_new]
    if rows.patient_count < LEAST_PATIENTS:
        return {}
    target = subject.target[subject.scored.is_new]
    skill = skill_of(subject.model.pipelines.held_out(rows.x, target, rows.patients), seed)
    score = in_words(skill, skill_metric(target).title)
    text = f"In the {rows.patient_count:,} patients who had no part in training: {score}."
    return {"new_patients": ("New patients", text)}


def _on_test_set(cohort: Cohort, subject: Subject, params: Params, context: Context) -> Result:
    options = apply_model.Params(model=subject.model, partition=params.partition, seed=params.seed)
    result = apply_model.run(cohort, options, context)
    if "performance" not in result.tables:
        raise InputError(
            f"The test set has under {LEAST_PATIENTS} patients with an outcome who are new to the "
            "model.",
            "Fit the model after making the partition, or leave “Score on test set” empty.",
        )
    return result
