"""Each column summarised in each group, with how far the groups differ."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kitsview.analyses.groups import Group, Grouping
from kitsview.analyses.rows import Rows
from kitsview.core.columns import MISSING_TEXT, Column, format_number
from kitsview.core.figures import Axis, Bars, Panel, Rule
from kitsview.stats.balance import category_difference, mean_difference

NOTICEABLE = 0.1
"""The customary bound on a standardised difference between balanced groups."""
MOST_BARS = 20
_INDENT = "   "
_STATISTICS = {
    "mean": "Mean",
    "sd": "SD",
    "minimum": "Minimum",
    "q1": "Lower quartile",
    "median": "Median",
    "q3": "Upper quartile",
    "maximum": "Maximum",
}


@dataclass(frozen=True)
class TableOne:
    readable: pd.DataFrame
    """As a paper prints it."""
    numbers: pd.DataFrame
    categories: pd.DataFrame
    """The same at full precision, a row for each group."""
    differences: dict[str, float]
    """By column, the largest unsigned standardised difference between two groups."""
    columns: dict[str, Column]


def table_one(rows: Rows, grouping: Grouping, special: Mapping[str, pd.Series]) -> TableOne:
    """`special` holds, by column, the text that stands for some of its values."""
    compared = grouping.groups if len(grouping.groups) > 1 else []
    groups = [Group("all", "All", np.ones(len(rows), bool)), *compared]
    fields = ["all", *(f"group_{place + 1}" for place in range(len(compared)))]
    lines, numbers, categories, differences = [], [], [], {}
    for name, column in rows.columns.items():
        if column.kind == "number":
            values = rows.numbers(name)
            parts = [values[group.members & np.isfinite(values)] for group in groups]
            summaries = [_summary(part) for part in parts]
            numbers += [
                {"column": name, "group": group.level, **summary}
                for group, summary in zip(groups, summaries, strict=True)
            ]
            cells = _number_cells(summaries, parts[0])
            difference = _largest(parts[1:], lambda a, b: abs(mean_difference(a, b).estimate))
        else:
            levels = rows.levels(name)
            counts = _counts([rows.holds(name, level) for level in levels], groups)
            categories += [
                {"column": name, "group": group.level, "level": column.format(level)}
                | {"patients": count, "percent": 100 * count / own.sum() if own.any() else None}
                for group, own in zip(groups, counts, strict=True)
                for level, count in zip(levels, own, strict=True)
            ]
            cells = list(_count_cells([column.format(v) for v in levels], counts, counts.sum(1)))
            cells = cells[1:] if column.kind == "boolean" and len(cells) == 2 else cells
            difference = _largest(list(counts[1:]), category_difference)
        if name in special:
            texts = sorted(special[name].dropna().unique())
            counts = _counts([special[name].isin([text]).to_numpy() for text in texts], groups)
            sizes = np.array([group.members.sum() for group in groups])
            cells += _count_cells([f"Recorded as {spoken(text)}" for text in texts], counts, sizes)
        differences[name] = difference
        heading = {"row": column.title, "missing": gaps(rows, name).sum(), "smd": difference}
        lines.append({"column": name, **heading, **dict.fromkeys(fields, "")})
        lines += [
            {"column": name, "row": _INDENT + row, **dict(zip(fields, texts, strict=True))}
            for row, texts in cells
        ]

    shown = ["row", *fields, "missing", *(["smd"] if compared else []), "column"]
    columns = {
        field: Column(_heading(grouping, group))
        for field, group in zip(fields, groups, strict=True)
    } | {
        "column": Column("Column", levels={n: c.title for n, c in rows.columns.items()}),
        "row": Column("Characteristic"),
        "group": Column(grouping.label, levels={group.level: group.name for group in groups}),
        "level": Column("Value"),
        "percent": Column("Share", "%", decimals=1),
        "missing": Column("Missing"),
        "smd": Column("Standardised difference", decimals=2),
        **{name: Column(label) for name, label in _STATISTICS.items()},
    }
    readable = pd.DataFrame(lines, columns=shown).astype({"missing": "Int64"})
    return TableOne(readable, pd.DataFrame(numbers), pd.DataFrame(categories), differences, columns)


def gaps(rows: Rows, name: str) -> np.ndarray:
    """Where a column has no value, or an infinite one."""
    if rows.columns[name].kind == "number":
        return ~np.isfinite(rows.numbers(name))
    return rows.table[name].isna().to_numpy()


def spoken(text: Any) -> str:
    """`>=90` reads “≥ 90”, and `not_applicable` “not applicable”."""
    return f"“{str(text).replace('_', ' ').replace('>=', '≥ ').replace('<=', '≤ ')}”"


def ranked(differences: Mapping[str, float]) -> list[str]:
    """The columns that have a difference, the largest first."""
    known = [name for name, value in differences.items() if not math.isnan(value)]
    return sorted(known, key=lambda name: -abs(differences[name]))


def difference_panel(table: TableOne, rows: Rows) -> Panel:
    names = ranked(table.differences)[:MOST_BARS]
    values = np.array([table.differences[name] for name in names])
    end = 1.1 * max([NOTICEABLE * 2, *values[np.isfinite(values)]])
    y = -np.arange(len(names), dtype=float)
    return Panel(
        Axis("Largest standardised difference between two groups", limits=(0, end)),
        Axis(ticks={at: rows.columns[name].label for at, name in zip(y, names, strict=True)}),
        [Bars(y, np.minimum(values, end), horizontal=True), Rule(x=NOTICEABLE, series=None)],
        margin={
            at: f"{value:.2f}" if np.isfinite(value) else "no overlap"
            for at, value in zip(y, values, strict=True)
        },
    )


def _heading(grouping: Grouping, group: Group) -> str:
    """“Yes” and “≤ 4 cm” say nothing without the name of their column."""
    is_bare = group.name in ("Yes", "No") or not group.name[:1].isalpha()
    return f"{grouping.label}: " * is_bare + f"{group.name}, n\u00a0=\u00a0{group.members.sum():,}"


def _summary(values: np.ndarray) -> dict[str, float]:
    found = [math.nan] * len(_STATISTICS)
    if len(values):
        spread = values.std(ddof=1) if len(values) > 1 else math.nan
        found = [values.mean(), spread, *np.quantile(values, [0, 0.25, 0.5, 0.75, 1])]
    return {"patients": len(values), **dict(zip(_STATISTICS, found, strict=True))}


def _number_cells(
    summaries: Sequence[Mapping[str, float]], everyone: np.ndarray
) -> list[tuple[str, list[str]]]:
    size = np.abs(everyone).mean() if len(everyone) else 0
    decimals = max(0, 2 - math.floor(math.log10(size))) if 1e-4 < size < 1e9 else None

    def cells(pattern: str) -> list[str]:
        return [
            pattern.format_map(
                {
                    key: MISSING_TEXT if math.isnan(value) else format_number(value, decimals)
                    for key, value in summary.items()
                }
            )
            if summary["patients"]
            else MISSING_TEXT
            for summary in summaries
        ]

    return [
        ("Mean (SD)", cells("{mean} ({sd})")),
        ("Median [quartiles]", cells("{median} [{q1}, {q3}]")),
    ]


def _counts(holders: Sequence[np.ndarray], groups: Sequence[Group]) -> np.ndarray:
    """Groups × levels."""
    return np.array([[(own & group.members).sum() for own in holders] for group in groups], int)


def _count_cells(
    names: Sequence[str], counts: np.ndarray, totals: np.ndarray
) -> Iterator[tuple[str, list[str]]]:
    for name, own in zip(names, counts.T, strict=True):
        pairs = zip(own, totals, strict=True)
        yield name, [f"{n:,} ({n / total:.1%})" if total else MISSING_TEXT for n, total in pairs]


def _largest(
    parts: Sequence[np.ndarray], between: Callable[[np.ndarray, np.ndarray], float]
) -> float:
    found = (between(first, second) for first, second in combinations(parts, 2))
    return max((value for value in found if not math.isnan(value)), default=math.nan)
