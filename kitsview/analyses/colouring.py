"""Colours the patients of any figure by a column of the cohort."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kitsview.analyses.groups import FEW_NUMBERS, group_rows
from kitsview.analyses.rows import Rows
from kitsview.cohort.cohort import Cohort, kind_of
from kitsview.core.context import Context
from kitsview.core.figure_style import SEQUENTIAL, shades
from kitsview.core.figures import Bars, Figure, HeatMap, Mark, Panel, Points

_QUANTILES = (0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True)
class _Group:
    cases: pd.Index
    style: Mark


def has_patients(figure: Figure) -> bool:
    return any(_is_colourable(mark) for panel in figure.panels for mark in panel.marks)


def coloured_by(figure: Figure, cohort: Cohort, name: str, context: Context) -> Figure:
    """Points take their group's colour, bars are stacked by it, and a heat map gains a strip."""
    groups = _groups(cohort, name, context)
    panels = []
    for panel in figure.panels:
        if any(map(_is_colourable, panel.marks)):
            marks = [each for mark in panel.marks for each in _recoloured(mark, groups)]
            panel = _with_room_for_strip(
                replace(panel, marks=marks, legend=cohort.column(name).label)
            )
        panels.append(panel)
    return replace(figure, panels=panels)


def _is_colourable(mark: Mark) -> bool:
    return (
        isinstance(mark, Points | Bars | HeatMap) and mark.cases is not None and len(mark.cases) > 0
    )


def _groups(cohort: Cohort, name: str, context: Context) -> list[_Group]:
    """Numbers are cut into fifths, in the colours of a scale."""
    table = cohort.rows([name], context)
    table = table[~table.index.duplicated()]
    column = replace(cohort.column(name), kind=kind_of(table[name], cohort.column(name)))
    rows = Rows(table, {name: column}).complete()
    scaled = column.kind == "number" and table[name].nunique() > FEW_NUMBERS
    cuts = (
        [float(f"{cut:.3g}") for cut in np.quantile(rows.numbers(name), _QUANTILES)]
        if scaled
        else None
    )
    found = group_rows(rows, name, cuts).groups
    colors = [
        f"#{rgb.tobytes().hex()}" for rgb in shades(SEQUENTIAL, np.linspace(0.15, 0.95, len(found)))
    ]
    groups = [
        _Group(
            rows.table.index[group.members],
            Mark(name=group.name, series=n, color=colors[n] * scaled),
        )
        for n, group in enumerate(found)
    ]
    return [
        *groups,
        _Group(table.index.difference(rows.table.index), Mark(name="Missing", series=None)),
    ]


def _recoloured(mark: Mark, groups: list[_Group]) -> Iterator[Mark]:
    if isinstance(mark, Points) and _is_colourable(mark):
        yield from _points(mark, groups)
    elif isinstance(mark, Bars) and _is_colourable(mark):
        yield from _stacked(mark, groups)
    elif isinstance(mark, HeatMap) and mark.cases:
        yield mark
        yield from _points(_strip(mark), groups)
    else:  # its colour would now be read as a group's
        yield replace(mark, series=None, color="", name="")


def _points(mark: Points, groups: list[_Group]) -> Iterator[Mark]:
    cases = pd.Index(mark.cases)
    for group in groups:
        if (own := cases.isin(group.cases)).any():
            x, y = np.asarray(mark.x)[own], np.asarray(mark.y)[own]
            yield Points(x, y, cases[own].tolist(), mark.symbol, **vars(group.style))


def _stacked(mark: Bars, groups: list[_Group]) -> Iterator[Mark]:
    base = np.broadcast_to(np.asarray(mark.base, float), np.shape(mark.values))
    each = np.subtract(mark.values, base) / [max(len(cases), 1) for cases in mark.cases]
    for group in groups:
        members = set(group.cases)
        own = [[case for case in cases if case in members] for cases in mark.cases]
        if any(own):
            top = base + each * list(map(len, own))
            yield replace(mark, base=base, values=top, cases=own, **vars(group.style))
            base = top


def _strip(mark: HeatMap) -> Points:
    _, right, bottom, _ = mark.edges
    if mark.cases == "rows":
        return Points(
            np.full(len(mark.rows), right * 1.02 + 0.1), -np.arange(len(mark.rows)), mark.rows
        )
    return Points(
        np.arange(len(mark.columns)), np.full(len(mark.columns), bottom * 1.02 - 0.1), mark.columns
    )


def _with_room_for_strip(panel: Panel) -> Panel:
    if not any(isinstance(mark, HeatMap) for mark in panel.marks):
        return panel
    return replace(panel, x=replace(panel.x, limits=None), y=replace(panel.y, limits=None))
