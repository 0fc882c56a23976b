"""The hazard ratios of a Cox model, with Firth's estimate wherever no ordinary one exists."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kitsview.analyses.ratios import Ratio
from kitsview.core.columns import Column, Dictionary
from kitsview.core.figures import Figure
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
) -> pd.DataFrame:
    """A row for each of the model's first columns, as many as are named.

    `firth` is needed for that method, and if one of those columns separates the events.
    """
    error = np.sqrt(np.diag(covariance))
    # Robust errors vanish when there are too few patients to estimate them from.
    error[(method == "lasso") | (error < 1e-6 * fit.std_error)] = np.nan
    estimate, count = np.where(fit.unselected, 0.0, fit.estimate), len(names)
    table = HAZARD_RATIO.table(names, estimate[:count], error[:count]).assign(method=method)
    if method in ("ridge", "lasso"):
        table["p"] = np.nan
    chosen = fit.used if method == "firth" else fit.separating
    return _with_firth(table, firth, chosen[:count]) if firth else table


def _with_firth(table: pd.DataFrame, firth: Firth, chosen: np.ndarray) -> pd.DataFrame:
    for row in np.flatnonzero(chosen).tolist():
        lower, upper, p = firth.profile(row)
        logs = [firth.fit.estimate[row], lower, upper]
        with np.errstate(over="ignore"):
            ratios = np.exp(logs)
        table.loc[row, ["hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper"]] = ratios
        table.loc[row, ["estimate", "lower", "upper"]] = logs
        table.loc[row, ["p", "std_error"]] = [p, firth.fit.std_error[row]]
        table.loc[row, "method"] = "firth"
    return table


def forest(table: pd.DataFrame, labels: dict[str, str]) -> Figure:
    """A row without an interval, as a lasso's, is a bare point."""
    ratios, bounds = table["hazard_ratio"], ["hazard_ratio_lower", "hazard_ratio_upper"]
    figure = HAZARD_RATIO.forest(table.fillna(dict.fromkeys(bounds, ratios)), labels)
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
    return replace(figure, panels=[replace(panel, margin=margin)])
