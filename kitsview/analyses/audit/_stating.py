"""Findings as a table whose rows lead to their figures, and scores as a table and a forest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from kitsview.analyses.audit._findings import Finding, Severity
from kitsview.analyses.modelling.reports.performance import BOUNDS, forest, with_bounds
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.core.columns import Column, Dictionary
from kitsview.core.figures import Figure
from kitsview.core.page import Link
from kitsview.core.result import Result
from kitsview.stats.evaluation.skill import Skill

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
COLUMNS: Dictionary = {
    **COMMON_COLUMNS,
    "severity": Column(
        "Severity", kind="category", levels={own: own.capitalize() for own in SEVERITIES}
    ),
    "check": Column("Check", kind="text"),
    "finding": Column("Finding", kind="text"),
}


def worst_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda own: SEVERITIES.index(own.severity))


def alarms(findings: Sequence[Finding]) -> list[Finding]:
    return [own for own in worst_first(findings) if own.severity in SEVERITIES[:2]]


def with_findings(result: Result, findings: Sequence[Finding]) -> Result:
    """They become its first table."""
    findings = worst_first(findings)
    rows = [(own.severity, own.check, own.sentence) for own in findings]
    table = pd.DataFrame(rows, columns=["severity", "check", "finding"])
    links = {"findings": [Link(own.figure, own.table, own.cases) for own in findings]}
    return replace(
        result,
        tables={"findings": table, **result.tables},
        columns={**COLUMNS, **result.columns},
        artefacts={**result.artefacts, "findings": findings, "links": links},
    )


def skill_table(field: str, skills: Mapping[str, Skill]) -> pd.DataFrame:
    rows = [(name, *own.bounds) for name, own in skills.items()]
    return pd.DataFrame(rows, columns=[field, *BOUNDS])


def skill_figure(name: str, title: str, skills: Mapping[str, Skill], metric: str) -> Figure:
    """`skills` go by their titles."""
    bounds, chance = [own.bounds for own in skills.values()], next(iter(skills.values())).chance
    axis = f"{metric}, with 95% interval; chance is {chance:g}"
    return Figure(name, title, [forest(list(skills), np.array(bounds), axis, at=chance)])


def in_words(skill: Skill, metric: str) -> str:
    """Such as “AUC 0.66 (0.50 to 0.81)”."""
    if not np.isfinite(skill.bounds).all():
        return f"too little to estimate {metric}"
    return f"{metric} {with_bounds(*skill.bounds)}"
