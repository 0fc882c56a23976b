"""The hazard ratios of a Cox model, with Firth's estimate wherever no ordinary one exists."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kitsview.analyses.ratios import Ratio
from kitsview.core.columns import Column, Dictionary
from kitsview.core.figures import Figure
from kitsview.stats.few_clusters import NORMAL, Reference
from kitsview.stats.survival.cox import CoxFit
from kitsview.stats.survival.firth import Firth

HAZARD_RATIO = Ratio("hazard_ratio", "Hazard ratio")
RATIO_COLUMNS: Dictionary = {
    **HAZARD_RATIO.columns,
    "method": Column(
        "Method",
        levels={
            "wald": "Ordinary",
            "robust": "Robust errors",
            "firth": "Firth’s penalty",
            "ridge": "Ridge",
            "lasso": "Lasso",
        },
    ),
}


def ratio_table(
    names: Sequence[str],
    fit: CoxFit,
    covariance: np.ndarray,
    method: str,
    firth: Firth | None = None,
    reference: Reference = NORMAL,
) -> pd.DataFrame:
    """A row for each of the model's first columns, as many as are named.

    `firth` is needed for that method, and if one of those columns separates the events.
    """
    error = np.sqrt(np.diag(covariance))
    # Robust errors vanish when there are too few patients to estimate them from.
    error[(method == "lasso") | (error < 1e-6 * fit.std_error)] = np.nan
    estimate, count = np.where(fit.unselected, 0.0, fit.estimate), len(names)
    table = HAZARD_RATIO.table(names, estimate[:count], error[:count], reference=reference)
    table = table.assign(method=method)
    if method in ("ridge", "lasso"):
        table["p"] = np.nan
    own = np.flatnonzero((fit.used if method == "firth" else fit.separating)[:count]).tolist()
    if firth and firth.converged and own:
        profiles = np.array([firth.profile(column) for column in own])
        found = firth.fit.estimate[own], np.sqrt(np.diag(firth.covariance))[own], profiles
        rows = HAZARD_RATIO.table([names[column] for column in own], *found).set_axis(own)
        table.loc[own] = rows.assign(method="firth")
    return table


def forest(table: pd.DataFrame, labels: dict[str, str]) -> Figure:
    ratios, bounds = table["hazard_ratio"], ["hazard_ratio_lower", "hazard_ratio_upper"]
    figure = HAZARD_RATIO.forest(table, labels)
    (panel,) = figure.panels
    margin = {
        row: f"{ratio:.4g}"
        if method == "lasso"
        else f"Firth: {text}"
        if method == "firth"
        else text
        for (row, text), ratio, method in zip(
            panel.margin.items(), ratios, table["method"], strict=True
        )
    }
    x = (
        replace(panel.x, label=HAZARD_RATIO.label)
        if table[bounds].isna().all(axis=None)
        else panel.x
    )
    return replace(figure, panels=[replace(panel, x=x, margin=margin)])
