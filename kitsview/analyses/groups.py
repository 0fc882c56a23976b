"""Splits rows into groups by a column's levels, or by cutting its numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from kitsview.analyses.contract import ColumnChoice
from kitsview.analyses.rows import Rows
from kitsview.analyses.wording import with_unit
from kitsview.core.columns import Column, level_text
from kitsview.core.errors import InputError

FEW_NUMBERS = 6
"""A column of numbers with no more different values than this is taken as levels."""
_MOST_GROUPS = 20

By = Annotated[
    str | None,
    ColumnChoice(),
    Field(title="Group by", description="The column that splits the patients into groups."),
]
Cut = Annotated[
    list[float] | None,
    Field(
        title="Cut at",
        description="Where to split a grouping column of numbers; by default, at its median. "
        "A value equal to a cut falls below it.",
        max_length=_MOST_GROUPS - 1,
    ),
]


@dataclass(frozen=True)
class Group:
    level: str
    """As stored, for tables."""
    name: str
    """For people."""
    members: np.ndarray
    """True for each of its rows."""


@dataclass(frozen=True)
class Grouping:
    label: str
    groups: Sequence[Group]
    """None of them is empty."""
    notes: tuple[str, ...] = ()

    @property
    def column(self) -> Column:
        """Describes a result's `group` field."""
        names = {group.level: group.name for group in self.groups}
        return Column(self.label, kind="category", levels=names)

    @property
    def positions(self) -> np.ndarray:
        """For each row, the position of its group."""
        return np.argmax([group.members for group in self.groups], axis=0)


def group_rows(rows: Rows, by: str | None, cuts: Sequence[float] | None) -> Grouping:
    """Group complete rows. With no column, they form the one group “all”."""
    if cuts and (by is None or rows.columns[by].kind != "number"):
        raise InputError(
            "“Cut at” needs a column of numbers to cut.",
            "Choose one as “Group by”, or drop the cut.",
        )
    if by is None:
        return Grouping("Group", [Group("all", "All patients", np.ones(len(rows), dtype=bool))])
    column, levels = rows.columns[by], rows.levels(by)
    if cuts:
        return _cut(rows.numbers(by), column, cuts)
    if column.kind == "number" and len(levels) > FEW_NUMBERS:
        return _cut_at_median(rows.numbers(by), column)
    if len(levels) > _MOST_GROUPS:
        raise InputError(
            f"“{column.label}” has {len(levels):,} different values, too many to group by.",
            f"Choose a column with at most {_MOST_GROUPS}.",
        )
    groups = [
        Group(level_text(level), with_unit(column.format(level), column), rows.holds(by, level))
        for level in levels
    ]
    return Grouping(column.label, groups)


def _cut_at_median(values: np.ndarray, column: Column) -> Grouping:
    cut, where = float(np.median(values)), "its median"
    if cut == values.max():
        cut, where = values[values < cut].max(), "the last value below its median"
    # The shortest number that splits the rows alike reads better in a legend.
    shorter = (float(f"{cut:.{digits}g}") for digits in range(3, 18))
    cut = next(each for each in shorter if np.array_equal(values <= each, values <= cut))
    note = f"“{column.label}” was cut at {where}, {with_unit(f'{cut:g}', column)}."
    return replace(_cut(values, column, [cut]), notes=(f"{note} “Cut at” sets other values.",))


def _cut(values: np.ndarray, column: Column, cuts: Sequence[float]) -> Grouping:
    edges = np.unique(cuts)

    def spans(digits: int, at_most: str, over: str) -> list[str]:
        texts = [f"{edge:.{digits}g}" for edge in edges]
        between = [f"{over}{low} to {high}" for low, high in pairwise(texts)]
        return [at_most + texts[0], *between, over + texts[-1]]

    span = np.searchsorted(edges, values)
    texts = zip(spans(15, "<=", ">"), spans(7, "≤ ", "> "), strict=True)
    groups = [
        Group(level, with_unit(name, column), span == position)
        for position, (level, name) in enumerate(texts)
    ]
    notes = [f"No patient has “{column.label}” {g.name}." for g in groups if not g.members.any()]
    return Grouping(column.label, [g for g in groups if g.members.any()], tuple(notes))
