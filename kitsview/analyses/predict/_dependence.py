"""Partial dependence and each patient's own curve, shaded where the model knows little."""

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.shown import Section
from kitsview.analyses.modelling.values import in_words
from kitsview.analyses.predict._explained import Explained
from kitsview.core.columns import Column
from kitsview.core.figures import Axis, Figure, HeatMap, Line, Mark, Panel, Points, Rule, Texts
from kitsview.stats.explanation.dependence import altered, expectations, grid_of
from kitsview.stats.explanation.grouping import with_closest
from kitsview.stats.explanation.novelty import fit_novelty
from kitsview.stats.jitter import evenly

_POINTS = 16
_CURVES = 30
_CELLS = 12
"""Along each side of the map."""
_ROWS_IN_A_CELL = 60
_NARROW = 6
_NOVEL = 95
"""A cell is crossed if it would take nine patients in ten past this percentile of novelty."""
_CROSS = "#f03c28"
"""It shows on both colour scales."""


def curves(explained: Explained, place: int, anchor: float | None) -> Section:
    column, grid = explained.column(place), _grid(explained, place, _POINTS)
    grid = grid if anchor is None else np.union1d(grid, anchor)
    each = expectations(explained.routes(), explained.x, [place], grid[:, None], explained.score)
    label = explained.label
    if anchor is not None:
        each, label = each - each[:, grid == anchor], _change(explained)
    rows, mean = explained.some_rows(_CURVES), each.mean(axis=0)
    novelty = _novelty(explained, rows, [place], grid[:, None])
    x = grid + np.zeros((len(rows), 1))
    if column.kind != "number":
        x += 0.2 * (evenly(len(rows))[:, None] - 0.5)
    gap = np.full((len(rows), 1), np.nan)
    marks: list[Mark] = [
        Line(
            np.hstack([x, gap]).ravel(),
            np.hstack([each[rows], gap]).ravel(),
            style="thin",
            series=None,
        ),
        Points(
            x.ravel(),
            each[rows].ravel(),
            list(np.repeat(explained.cases[rows], len(grid))),
            shade=novelty.ravel(),
            shade_title="Novelty (percentile)",
            shade_limits=(50, 100),
        ),
        Line(grid, mean, series=2, name=f"Mean of {len(each):,}"),
    ]
    title = f"The curves of {len(rows)} patients"
    if anchor is not None:
        marks.append(Rule(x=anchor, series=None))
        title += f", against {in_words(column, anchor)}"
    panel = Panel(explained.input_axis(place), Axis(label), marks, title)
    values = grid if column.kind == "number" else [list(column.levels)[int(code)] for code in grid]
    table = pd.DataFrame({"at": values, "mean": mean, "novelty": np.median(novelty, axis=0)})
    columns = {
        "at": Column(column.label, column.unit, levels=column.levels),
        "mean": Column(label),
        "novelty": Column("Median novelty", "percentile", decimals=0),
    }
    figure = Figure("partial_dependence", "Partial dependence", [panel])
    return Section({"partial_dependence": table}, [figure], [], columns)


def surface(
    explained: Explained, place: int, second: int, anchor: float | None, other: float | None
) -> Section:
    """Anchored at one input alone, each line of cells is set against its own value there."""
    (across, x_edges), (up, y_edges) = (_cells(explained, own) for own in (place, second))
    inputs, up = [place, second], up[::-1]
    settings = np.column_stack([np.tile(across, len(up)), np.repeat(up, len(across))])
    anchors, against = settings.copy(), []
    for side, code in enumerate((anchor, other)):
        if code is not None:
            anchors[:, side] = code
            against.append(in_words(explained.column(inputs[side]), code))
    rows = explained.some_rows(_ROWS_IN_A_CELL)
    asked, where = np.unique(np.vstack([settings, anchors]), axis=0, return_inverse=True)
    means = expectations(explained.routes(rows), explained.x[rows], inputs, asked, explained.score)
    values, at_anchor = means.mean(axis=0)[where].reshape(2, len(up), len(across))
    limits, label = (float(values.min()), float(values.max())), explained.label
    if against:
        values, label = values - at_anchor, _change(explained)
        limits = (-np.abs(values).max(), np.abs(values).max())
    limits = limits if limits[1] - limits[0] > 1e-12 else (limits[0] - 0.5, limits[0] + 0.5)
    novelty = _novelty(explained, explained.some_rows(_CURVES), inputs, settings)
    novel = np.quantile(novelty, 0.1, axis=0) >= _NOVEL
    extent = (*x_edges, *y_edges)
    marks: list[Mark] = [HeatMap(values, label, limits, bool(against), extent=extent)]
    if novel.any():
        crosses = ["×"] * novel.sum()
        marks.append(Texts(settings[novel, 0], settings[novel, 1], crosses, color=_CROSS))
    own = explained.x[:, inputs]
    inside = ((extent[::2] <= own) & (own <= extent[1::2])).all(axis=1)
    is_level = [explained.column(each).kind != "number" for each in inputs]
    own += np.random.default_rng(0).uniform(-0.3, 0.3, own.shape) * is_level
    marks.append(Points(own[inside, 0], own[inside, 1], list(explained.cases[inside]), series=None))
    parts = [f"Against {' and '.join(against)}"] * bool(against)
    parts += ["× few such patients exist"] * bool(novel.any())
    panel = Panel(
        explained.input_axis(place), explained.input_axis(second), marks, "; ".join(parts)
    )
    return Section(figures=[Figure("partial_dependence_2d", "Partial dependence on two", [panel])])


def _change(explained: Explained) -> str:
    return Column("Change in the prediction", explained.unit).title


def _grid(explained: Explained, place: int, points: int) -> np.ndarray:
    """Where the model was trained, whatever the patients in hand."""
    if levels := explained.column(place).levels:
        return np.arange(len(levels), dtype=float)
    grid = grid_of(explained.model.reference[:, place], points)
    return grid if len(grid) else np.zeros(1)


def _cells(explained: Explained, place: int) -> tuple[np.ndarray, tuple[float, float]]:
    """The middles of even cells, and their outer edges."""
    grid = _grid(explained, place, _CELLS)
    if len(np.unique(np.diff(grid))) > 1:
        grid = np.linspace(grid[0], grid[-1], _CELLS)
    half = (grid[1] - grid[0]) / 2 if len(grid) > 1 else 0.5
    return grid, (float(grid[0] - half), float(grid[-1] + half))


def _novelty(
    explained: Explained, rows: np.ndarray, inputs: list[int], settings: np.ndarray
) -> np.ndarray:
    """Rows × settings, as percentiles.

    One changed input is lost among many, so a wide model gets a forest of its own, grown on these
    patients' values of the changed inputs and of those that follow them most closely.
    """
    x, forest, folds = explained.x, explained.model.novelty, explained.folds[0]
    if x.shape[1] > _NARROW and len(x) >= _CURVES:
        kept, folds = with_closest(x, inputs), np.arange(len(x)) % 5
        categories = np.array([explained.column(place).kind != "number" for place in kept])
        x, inputs = x[:, kept], list(range(len(inputs)))
        forest = fit_novelty(x, 0, categories, folds)
    if forest is None:
        return np.full((len(rows), len(settings)), np.nan)
    changed = altered(x[rows], inputs, settings).reshape(-1, x.shape[1])
    scores = forest.score(changed, np.repeat(folds[rows], len(settings)))
    return forest.percentile(scores).reshape(len(rows), -1)
