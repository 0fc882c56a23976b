"""What drawing assumes of a figure beyond the types of its fields, for one that a file holds."""

import re

import numpy as np

from kitsview.core import figures
from kitsview.core.figures import Figure, Mark

_COLOR = re.compile(r"(#[0-9a-fA-F]{6})?")
_ONE_EACH = {
    figures.Points: ("x", "y"),
    figures.Line: ("x", "y"),
    figures.Bars: ("positions", "values"),
    figures.Pictures: ("x", "y", "images", "cases"),
    figures.Band: ("x", "lower", "upper"),
    figures.Intervals: ("y", "estimate", "lower", "upper"),
    figures.Texts: ("x", "y", "texts"),
}
"""The fields that have an item for each thing drawn."""
_NOT_NUMBERS = ("images", "cases", "texts")


def is_drawable(figure: Figure) -> bool:
    marks = (mark for panel in figure.panels for mark in panel.marks)
    has_grid = figure.panels and 0 < figure.columns <= 100
    return bool(has_grid) and all(_COLOR.fullmatch(own.color) and _is_whole(own) for own in marks)


def _is_whole(mark: Mark) -> bool:
    if isinstance(mark, figures.Rule):
        return (mark.x, mark.y) != (None, None)
    if isinstance(mark, figures.HeatMap):
        if np.ndim(mark.values) != 2:
            return False
        rows, columns = np.shape(mark.values)
        by_row = {len(mark.rows), len(mark.members)} <= {0, rows}
        return by_row and {len(mark.columns) or columns, *map(len, mark.members)} == {columns}
    names = _ONE_EACH[type(mark)]
    shapes = {_shape(mark, name) for name in names}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        return False
    match mark:
        case figures.Points():
            is_shaded_well = mark.shade is None or np.shape(mark.shade) == shape
            return is_shaded_well and len(mark.cases) in (0, *shape)
        case figures.Bars():
            sizes = {np.shape(mark.width), np.shape(mark.base)}
            return sizes <= {(), shape} and len(mark.cases) in (0, *shape)
        case figures.Pictures():
            return all(np.shape(own)[2:] == (3,) for own in mark.images)
    return True


def _shape(mark: Mark, name: str) -> tuple[int, ...]:
    value = getattr(mark, name)
    return (len(value),) if name in _NOT_NUMBERS else np.shape(value) or (1,)
