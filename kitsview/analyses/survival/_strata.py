"""Groups and strata that are made of several columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from kitsview.analyses.contract import ColumnChoice
from kitsview.analyses.groups import FEW_NUMBERS, Group, Grouping, group_rows
from kitsview.analyses.rows import Rows
from kitsview.analyses.wording import listed
from kitsview.core.errors import InputError

_MOST_GROUPS = 20

StrataColumns = Annotated[list[str] | None, ColumnChoice(("number", "category", "boolean", "text"))]


@dataclass(frozen=True)
class Strata:
    numbers: np.ndarray
    """For each row, from 0."""
    names: Sequence[str]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: Rows, columns: Sequence[str] | None) -> "Strata":
        """One for each combination of values. With no columns, all rows share one."""
        if not columns:
            return cls(np.zeros(len(rows), int), ["All patients"])
        numbers = rows.table.groupby(list(columns), observed=True).ngroup().to_numpy()
        _, first, sizes = np.unique(numbers, return_index=True, return_counts=True)
        labels = listed(f"“{rows.columns[name].label}”" for name in columns)
        if 2 * (sizes == 1).sum() > len(rows):
            raise InputError(
                f"Most rows are alone in their stratum of {labels}, with none to be compared with.",
                "Choose a column with fewer values, or derive one.",
            )
        values = [map(rows.columns[name].format, rows.table[name].iloc[first]) for name in columns]
        names = [", ".join(own) for own in zip(*values, strict=True)]
        count = "the one stratum" if len(names) == 1 else f"{len(names):,} strata"
        return cls(numbers, names, (f"Patients are compared within {count} of {labels}.",))


def cross_groups(rows: Rows, by: Sequence[str] | None, cuts: Sequence[float] | None) -> Grouping:
    """A group for each combination that occurs. The cuts are for the first measured number."""
    by = list(dict.fromkeys(by or ()))
    if len(by) < 2:
        return group_rows(rows, by[0] if by else None, cuts)
    numbers = [name for name in by if rows.columns[name].kind == "number"]
    cut = [*(name for name in numbers if len(rows.levels(name)) > FEW_NUMBERS), *numbers, *by][0]
    parts = [group_rows(rows, name, cuts if name == cut else None) for name in by]
    combinations, members = np.unique(
        [part.positions for part in parts], axis=1, return_inverse=True
    )
    label = listed(part.label for part in parts)
    if combinations.shape[1] > _MOST_GROUPS:
        raise InputError(
            f"“{label}” make {combinations.shape[1]:,} groups, too many to draw.",
            f"Choose columns that make at most {_MOST_GROUPS}.",
        )
    # Beside another, a bare “Yes” or “2” would not say which column it is from.
    prefixes = [
        "" if column.kind == "category" or column.unit else f"{column.label}: "
        for column in map(rows.columns.__getitem__, by)
    ]
    groups = []
    for number, positions in enumerate(combinations.T):
        own = [part.groups[position] for part, position in zip(parts, positions, strict=True)]
        name = ", ".join(prefix + group.name for prefix, group in zip(prefixes, own, strict=True))
        groups.append(
            Group(", ".join(group.level for group in own), name, members.ravel() == number)
        )
    return Grouping(label, groups, tuple(note for part in parts for note in part.notes))
