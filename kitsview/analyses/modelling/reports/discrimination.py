"""ROC and precision-recall curves, and DeLong's intervals and tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.performance import BOUNDS
from kitsview.analyses.modelling.reports.shown import Shown, banded, diagonal, share_axis
from kitsview.core.figures import Figure, Line, Mark, Panel, Points, Rule
from kitsview.stats.evaluation import ranking
from kitsview.stats.evaluation.comparison import holm
from kitsview.stats.evaluation.delong import held_out_delong
from kitsview.stats.evaluation.metrics import against_rest, class_size
from kitsview.stats.evaluation.resampling import observe, resample
from kitsview.stats.learning.held_out import HeldOut

_MOST_CURVES = 7
_RARE = 0.4


def curves(shown: Shown) -> Figure:
    """Of more than two classes, each against the rest."""
    shares = np.bincount(shown.held_out.target.values, minlength=len(shown.classes))
    shares, binary = shares / shares.sum(), len(shares) == 2
    roc: list[Mark] = []
    precision: list[Mark] = []
    for position in np.flatnonzero((shares > 0) & (shares < 1)).tolist():
        own, name, series = (
            against_rest(shown.held_out, position),
            shown.classes[position],
            position,
        )
        if binary:
            name, series = (shown.title, 0) if position else (f"Finding “{name}” instead", 1)
        if position or not binary:
            roc += roc_marks(own, shown.weights, name, series)
        # Precision says most about the rarer class, which may be the negative one.
        if position or not binary or shares[position] < _RARE:
            precision += _precision_marks(own, shown.weights, name, series)
            precision.append(Rule(y=shares[position], series=series))
    legend = f"Finding “{shown.class_name(1)}”" if binary else shown.outcome.column.label
    x, y = share_axis("Recall (sensitivity)"), share_axis("Precision (PPV)")
    panels = [
        roc_panel(roc, legend),
        Panel(x, y, precision, "Precision-recall (dashed: chance)", legend=legend),
    ]
    return Figure("roc", f"ROC and precision-recall, with 95% bands: {shown.title}", panels, 2)


def roc_panel(marks: Sequence[Mark], legend: str = "") -> Panel:
    x, y = share_axis("1 − specificity"), share_axis("Sensitivity")
    return Panel(x, y, [diagonal(), *marks], "ROC", legend=legend)


def roc_marks(held_out: HeldOut, weights: np.ndarray, name: str, series: int) -> list[Mark]:
    draws = resample(ranking.roc, held_out, weights)
    curve, lower, upper = draws.interval("share", class_size(held_out, 1))
    # The true curve never falls, so a bound holds on its far side too.
    bounds = [curve, np.maximum.accumulate(lower), np.minimum.accumulate(upper[::-1])[::-1]]
    return banded(np.r_[0, ranking.RATES], np.pad(bounds, ((0, 0), (1, 0))), name, series)


def _precision_marks(held_out: HeldOut, weights: np.ndarray, name: str, series: int) -> list[Mark]:
    draws = resample(ranking.precision_recall, held_out, weights)
    called = ranking.RECALLS * class_size(held_out, 1) / draws.estimate
    return banded(ranking.RECALLS, draws.interval("share", called), name, series)


def roc_line(shown: Shown) -> Line:
    sensitivity = observe(ranking.roc, shown.held_out).mean(axis=0)
    return Line(np.r_[0, ranking.RATES], np.r_[0, sensitivity], name=shown.title, style="thin")


def with_others(figure: Figure, others: Sequence[Shown], point: tuple[float, float]) -> Figure:
    """Adds to the ROC of two classes a few other models, and where the threshold puts it."""
    roc, precision = figure.panels
    lines = [
        replace(other.once(roc_line), series=2 + place)
        for place, other in enumerate(others if len(others) < _MOST_CURVES else ())
    ]
    at = Points([point[0]], [point[1]], name="At the threshold", series=None)
    return replace(figure, panels=[replace(roc, marks=[*roc.marks, *lines, at]), precision])


def delong_tables(
    held_outs: Mapping[str, HeldOut], pairs: Sequence[tuple[str, str]]
) -> dict[str, pd.DataFrame]:
    """A single AUC is tested against 0.5."""
    each = {name: held_out_delong(own) for name, own in held_outs.items()}
    fields = [*BOUNDS, "std_error", "p"]
    rows = [[name, *own.against_chance(0.5)] for name, own in each.items()]
    tables = {"delong": pd.DataFrame(rows, columns=["model", *fields])}
    if pairs:
        gaps = {pair: each[pair[0]] - each[pair[1]] for pair in pairs}
        rows = [
            [*pair, d.estimate, *d.bounds(-1), d.std_error, d.p()]
            if each[pair[1]].std_error
            else [*pair, *d.against_chance(0, least=-1)]
            for pair, d in gaps.items()
        ]
        tests = pd.DataFrame(rows, columns=["model", "reference", *fields])
        tables["delong_tests"] = tests.assign(p_adjusted=holm(tests["p"].to_numpy()))
    return tables
