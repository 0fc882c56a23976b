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
from kitsview.stats.evaluation.delong import delong
from kitsview.stats.evaluation.metrics import against_rest, class_size, rarest_class
from kitsview.stats.evaluation.resampling import observe
from kitsview.stats.learning.held_out import HeldOut

_MOST_CURVES = 7


def curves(shown: Shown) -> Figure:
    """Of more than two classes, each against the rest."""
    classes = shown.held_out.target.classes
    shares = np.bincount(shown.held_out.target.values.astype(int), minlength=classes)
    shares = shares / shares.sum()
    present = np.flatnonzero((shares > 0) & (shares < 1)).tolist()
    roc: list[Mark] = []
    precision: list[Mark] = []
    for series, position in enumerate(present[::-1] if classes == 2 else present):
        own, name = against_rest(shown.held_out, position), shown.classes[position]
        if classes > 2 or position == 1:
            roc += roc_marks(shown, own, name if classes > 2 else shown.title, series)
        # Precision says most about the rarer class, which may be the negative one.
        if classes > 2 or position == 1 or shares[position] < 0.4:
            support = rarest_class(own) if shares[position] > 0.5 else class_size(own, 1)
            bounds = shown.interval(ranking.precision_recall, "share", support, own)
            precision += banded(ranking.RECALLS, bounds, name, series)
            precision.append(Rule(y=shares[position], series=series))
    legend = shown.outcome.column.label
    panels = [
        roc_panel(roc, legend if classes > 2 else ""),
        Panel(
            share_axis("Recall (sensitivity)"),
            share_axis("Precision (PPV)"),
            precision,
            "Precision-recall",
            legend=legend,
        ),
    ]
    return Figure("roc", f"{shown.title}, with 95% bands; the dashed lines are chance", panels, 2)


def roc_panel(marks: Sequence[Mark], legend: str = "") -> Panel:
    x, y = share_axis("1 − specificity"), share_axis("Sensitivity")
    return Panel(x, y, [diagonal(), *marks], "ROC", legend=legend)


def roc_marks(shown: Shown, held_out: HeldOut, name: str, series: int) -> list[Mark]:
    bounds = shown.interval(ranking.roc, "share", class_size(held_out, 1), held_out)
    return banded(np.r_[0, ranking.RATES], np.pad(bounds, ((0, 0), (1, 0))), name, series)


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
    at = Points([point[0]], [point[1]], name="At the threshold", series=1)
    return replace(figure, panels=[replace(roc, marks=[*roc.marks, *lines, at]), precision])


def delong_tables(
    held_outs: Mapping[str, HeldOut], pairs: Sequence[tuple[str, str]]
) -> dict[str, pd.DataFrame]:
    """For scores that were not cross-validated. A single AUC is tested against 0.5."""
    each = {
        name: delong(own.target.values == 1, own.predictions[0, :, -1], own.patients)
        for name, own in held_outs.items()
    }
    fields = [*BOUNDS, "std_error", "p"]
    rows = [[name, a.estimate, *a.bounds(), a.std_error, a.p(0.5)] for name, a in each.items()]
    tables = {"delong": pd.DataFrame(rows, columns=["model", *fields])}
    if pairs:
        gaps = {pair: each[pair[0]] - each[pair[1]] for pair in pairs}
        rows = [[*pair, d.estimate, *d.bounds(-1), d.std_error, d.p()] for pair, d in gaps.items()]
        tests = pd.DataFrame(rows, columns=["model", "reference", *fields])
        tables["delong_tests"] = tests.assign(p_adjusted=holm(tests["p"].to_numpy()))
    return tables
