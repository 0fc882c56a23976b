"""The confusion matrix, with the patients in each cell, and the rates of several classes."""

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.performance import BOUNDS
from kitsview.analyses.modelling.reports.shown import Section, Shown
from kitsview.core.columns import Column
from kitsview.core.figures import Axis, Figure, HeatMap, Panel, Texts
from kitsview.stats.evaluation import decisions
from kitsview.stats.evaluation.metrics import TWO_CLASSES, against_rest, class_size
from kitsview.stats.evaluation.resampling import observe, patient_count, resample
from kitsview.stats.learning.held_out import HeldOut

_PER_CLASS = ("auc", "average_precision", "calibration_intercept", "calibration_slope")


def matrix(shown: Shown, held_out: HeldOut) -> Panel:
    """Of the first repeat, with the last class at the top as in the figure of the predictions."""
    count, names, label = held_out.target.classes, shown.classes, shown.outcome.column.label
    called, truth = decisions.called(held_out)[0], held_out.target.values
    order = range(count)[::-1] if count == 2 else range(count)
    members = [
        [shown.cases[(truth == row) & (called == column)].tolist() for column in range(count)]
        for row in order
    ]
    counts = np.array([list(map(len, row)) for row in members])
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rows, columns = np.indices(counts.shape).reshape(2, -1)
    observed = [names[row] for row in order]
    texts = [
        f"{n:,}\n{share:.0f}%" if count < 5 else f"{n:,}"
        for n, share in zip(counts.flat, shares.flat, strict=True)
    ]
    cells = HeatMap(
        shares,
        "",
        (0, 100),
        rows=[f"Observed {name}" for name in observed],
        columns=[f"Predicted {name}" for name in names],
        members=members,
    )
    return Panel(
        Axis(f"Predicted: {label}", ticks=dict(enumerate(names))),
        Axis(f"Observed: {label}", ticks={-row: name for row, name in enumerate(observed)}),
        [cells, Texts(columns, -rows, texts, boxed=True, series=None)],
        "Count, and share of the row",
    )


def counts_section(shown: Shown, held_out: HeldOut) -> Section:
    counts, levels = observe(decisions.confusion, held_out), list(shown.outcome.column.levels)
    observed, predicted = np.take(levels, np.indices(counts.shape[1:]).reshape(2, -1))
    table = {"observed": observed, "predicted": predicted, "count": counts[0].ravel().astype(int)}
    if len(counts) > 1:
        table["mean_count"] = counts.mean(axis=0).ravel()
    columns = {
        "count": Column("In the first repeat" if len(counts) > 1 else "Count"),
        "mean_count": Column("Mean of the repeats", decimals=1),
    }
    return Section({"confusion": pd.DataFrame(table)}, columns=columns)


def by_class(shown: Shown) -> Section:
    """For more than two classes, of which the likeliest is the prediction."""
    held_out = shown.held_out
    counts = resample(decisions.confusion, held_out, shown.weights)
    called, rows = decisions.called(held_out)[0], []
    for position, level in enumerate(shown.outcome.column.levels):
        size, own = class_size(held_out, position), against_rest(held_out, position)
        bounds = {key: TWO_CLASSES[key].interval(own, shown.weights) for key in _PER_CLASS}
        bounds["sensitivity"] = counts.of(decisions.recalls)[position].interval("share", size)
        named = patient_count(held_out, called == position)
        bounds["ppv"] = counts.of(decisions.precisions)[position].interval("share", named)
        rows += [[level, size, key, *values] for key, values in bounds.items()]
    title = f"Confusion matrix of the likeliest class: {shown.title}{shown.first_repeat}"
    return Section(
        {"classes": pd.DataFrame(rows, columns=["class", "patients", "metric", *BOUNDS])},
        [Figure("confusion", title, [matrix(shown, held_out)])],
        ["With more than two classes, the AUC is the mean of each class’s against the rest."],
        columns={"class": shown.class_column},
        metrics={key: TWO_CLASSES[key].title for key in _PER_CLASS}
        | {"sensitivity": "Sensitivity", "ppv": "PPV"},
    )
