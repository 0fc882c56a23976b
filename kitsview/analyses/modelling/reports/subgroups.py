"""Performance in subgroups and in their intersections, with their sizes and intervals."""

from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from kitsview.analyses.groups import FEW_NUMBERS, Group, group_rows
from kitsview.analyses.modelling.reports.performance import BOUNDS, forest
from kitsview.analyses.modelling.reports.shown import Section, Shown
from kitsview.analyses.rows import Rows
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.core.columns import Column, count_of
from kitsview.core.context import Context
from kitsview.core.figures import Figure
from kitsview.stats.evaluation import conformal, decisions
from kitsview.stats.evaluation.metrics import metrics_for, rarest_class
from kitsview.stats.evaluation.resampling import Metric, only_rows, patient_count
from kitsview.stats.learning.held_out import HeldOut

FEWEST_TO_JUDGE = 10
"""Patients behind a figure: for an AUC or a Brier score, those of the rarest class."""
_METRICS = ("auc", "brier", "rmse", "mae", "bias")
_MOST_INTERSECTIONS, _MOST_DRAWN = 40, 30
_TOO_SMALL = "Too small to judge"

Scored = tuple[str, np.ndarray, np.ndarray]
"""A metric; for each group, the patients behind it; and groups × (estimate, lower, upper)."""


@dataclass(frozen=True, eq=False)
class Subgroups:
    groups: list[Group]
    """The first is everyone."""
    notes: list[str]


def read_subgroups(
    cohort: Cohort, cases: np.ndarray, names: list[str], cuts: list[float] | None, context: Context
) -> Subgroups:
    table = cohort.rows(names, context)
    table = table[~table.index.duplicated()].reindex(cases).reset_index(drop=True)
    families, notes = [], []
    brief: dict[str, str] = {}
    units = [cohort.column(name).unit for name in names]
    for name, values in table.items():
        column = replace(cohort.column(str(name)), kind=kind_of(values, cohort.column(str(name))))
        known = (values.notna() & ~values.isin([np.inf, -np.inf])).to_numpy(bool)
        if gaps := int((~known).sum()):
            notes.append(f"“{column.label}” is missing in {count_of(gaps, 'row')}, in no subgroup.")
        if known.any():
            cut = cuts if column.kind == "number" and values.nunique() > FEW_NUMBERS else None
            found = group_rows(Rows(table[known], {str(name): column}), str(name), cut)
            notes += found.notes
            families.append([_spread(own, str(name), column, known) for own in found.groups])
            if column.unit and units.count(column.unit) == 1:  # which then tells the column
                brief |= {f"{name}: {own.level}": own.name for own in found.groups}
    crossed = [
        Group(
            f"{a.level} & {b.level}", " & ".join(brief.get(g.level, g.name) for g in (a, b)), both
        )
        for pair in combinations(families, 2)
        for a, b in product(*pair)
        if (both := a.members & b.members).any()
    ]
    if len(crossed) > _MOST_INTERSECTIONS:
        notes.append(f"The subgroups have {len(crossed)} intersections, too many to score.")
        crossed = []
    everyone = Group("all", "All patients", np.ones(len(cases), bool))
    return Subgroups([everyone, *(own for family in families for own in family), *crossed], notes)


def _spread(group: Group, name: str, column: Column, known: np.ndarray) -> Group:
    """Over all rows, and named so that it reads without its column."""
    members = known.copy()
    members[known] = group.members
    plain = column.kind == "category" and group.name[:1].isalpha() and len(group.name) > 3
    title = group.name if plain else f"{column.label} {group.name}"
    return Group(f"{name}: {group.level}", title, members)


def subgroup_section(shown: Shown, held_out: HeldOut, found: Subgroups, level: int) -> Section:
    """`held_out` has the cuts that are in force."""
    scored = [*shown.once(_fixed, found), shown.once(_coverage, found, level)]
    masks = np.array([group.members for group in found.groups])
    if held_out.target.kind == "classes":
        truth = held_out.target.values
        right = decisions.called(held_out) == truth
        if held_out.target.classes == 2:
            for key, side in (("sensitivity", 1), ("specificity", 0)):
                scored.insert(-1, (key, *shown.shares(right, masks & (truth == side))))
        else:  # it leads, since a subgroup seldom has enough of every class for an AUC
            scored.insert(0, ("accuracy", *shown.shares(right, masks)))
    whom = "patients of a class" if held_out.target.classes == 2 else "patients"
    return scored_section(shown, found, scored, metrics_for(held_out.target)[scored[0][0]], whom)


def scored_section(
    shown: Shown, found: Subgroups, scored: list[Scored], main: Metric, whom: str
) -> Section:
    """The first of `scored` is of the `main` metric, and its sizes count `whom`."""
    groups = found.groups
    patients = [patient_count(shown.held_out, group.members) for group in groups]
    keys, sizes, bounds = (np.array(each) for each in zip(*scored, strict=True))
    table = pd.DataFrame(
        {
            "subgroup": np.tile([group.level for group in groups], len(keys)),
            "metric": np.repeat(keys, len(groups)),
            "patients": np.tile(patients, len(keys)),
            "rests_on": sizes.ravel(),
            **dict(zip(BOUNDS, bounds.reshape(-1, 3).T, strict=True)),
            "verdict": np.where(sizes.ravel() < FEWEST_TO_JUDGE, _TOO_SMALL, ""),
        }
    )
    small = sizes[0] < FEWEST_TO_JUDGE
    panel = forest(
        [f"{g.name} ({n:,})" for g, n in zip(groups[:_MOST_DRAWN], patients, strict=False)],
        np.where(small[:, None], np.nan, bounds[0])[:_MOST_DRAWN],
        Column(main.title, shown.outcome.column.unit * main.in_units).title + ", with 95% interval",
        at=bounds[0, 0, 0] if np.isfinite(bounds[0, 0, 0]) else None,
        blank=_TOO_SMALL.lower(),
    )
    notes = list(found.notes)
    if count := int(small[1:].sum()):
        notes.append(
            f"{_TOO_SMALL} by {main.title}: {count} of {count_of(len(groups) - 1, 'subgroup')}, "
            f"with under {FEWEST_TO_JUDGE} {whom}. The model may or may not work there."
        )
    if len(groups) > _MOST_DRAWN:
        notes.append(f"The figure has the first {_MOST_DRAWN} subgroups, and the table all.")
    figure = Figure("subgroups", f"Subgroups, with their patients: {shown.title}", [panel])
    names = {group.level: group.name for group in groups}
    return Section(
        {"subgroups": table},
        [] if small.all() else [figure],
        notes,
        {
            "subgroup": Column("Subgroup", kind="category", levels=names),
            "rests_on": Column("Rests on"),
            "verdict": Column("Caution", kind="text"),
        },
        {"coverage": "Conformal coverage"},
    )


def _fixed(shown: Shown, found: Subgroups) -> list[Scored]:
    parts = [(only_rows(shown.held_out, g.members), shown.weights[g.members]) for g in found.groups]
    scored = []
    for key, metric in metrics_for(shown.held_out.target).items():
        if key in _METRICS:
            count = rarest_class if shown.outcome.kind == "classes" else patient_count
            sizes = np.array([count(own) for own, _ in parts])
            scored.append((key, sizes, np.array([metric.interval(*part) for part in parts])))
    return scored


def _coverage(shown: Shown, found: Subgroups, level: int) -> Scored:
    masks = np.array([group.members for group in found.groups])
    return "coverage", *shown.shares(conformal.covered(shown.held_out, level), masks)
