"""The coefficients table and forest plot of a model that estimates log ratios."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kitsview.analyses.design import Design
from kitsview.analyses.wording import without_interval
from kitsview.core.columns import Column, Dictionary
from kitsview.core.figures import Axis, Figure, Intervals, Panel, Rule
from kitsview.stats.few_clusters import NORMAL, Reference

_WIDEST_AXIS = (1e-4, 1e4)


@dataclass(frozen=True)
class Ratio:
    """A kind of ratio, such as Ratio("odds_ratio", "Odds ratio")."""

    field: str
    label: str

    @property
    def _fields(self) -> list[str]:
        return [self.field, f"{self.field}_lower", f"{self.field}_upper"]

    @property
    def columns(self) -> Dictionary:
        ratios = [Column(self.label), Column("Lower 95%"), Column("Upper 95%")]
        return {
            **dict(zip(self._fields, ratios, strict=True)),
            "estimate": Column(f"Log {self.label.lower()}"),
            "std_error": Column("Standard error"),
            "lower": Column("Log lower 95%"),
            "upper": Column("Log upper 95%"),
        }

    def table(
        self,
        terms: Sequence[str],
        estimate: np.ndarray,
        std_error: np.ndarray,
        profiled: np.ndarray | None = None,
        *,
        reference: Reference = NORMAL,
    ) -> pd.DataFrame:
        """A term whose estimate is NaN gets a blank row.

        Intervals and tests are Wald's, unless `profiled` gives each term's lower, upper and p.
        """
        margin = reference.multiplier * std_error
        lower, upper = estimate - margin, estimate + margin
        p = [reference.p(z) for z in estimate / std_error]
        if profiled is not None:
            lower, upper, p = profiled.T
        with np.errstate(over="ignore"):
            ratios = np.exp([estimate, lower, upper])
        return pd.DataFrame(
            {
                "term": terms,
                **dict(zip(self._fields, ratios, strict=True)),
                "p": p,
                "estimate": estimate,
                "std_error": std_error,
                "lower": lower,
                "upper": upper,
            }
        )

    def per_step(
        self, table: pd.DataFrame, labels: Mapping[str, str], design: Design
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """For a forest: the table with each ratio for its term's step, and labels that say so."""
        table, named = table.copy(), dict(labels)
        for term in (term for term in design.terms if term.step != 1):
            own = table["term"] == term.name
            logs = table.loc[own, ["estimate", "lower", "upper"]].to_numpy(float)
            with np.errstate(over="ignore"):
                table.loc[own, self._fields] = np.exp(term.step * logs)
            named[term.name] = label_per_step(term.label, term.step)
        return table, named

    def forest(self, table: pd.DataFrame, labels: Mapping[str, str]) -> Figure:
        """The table's terms from the top down. `labels` holds their readable names.

        A row without an interval is a bare point.
        """
        ratios = table[self._fields].to_numpy()
        rows = -np.arange(len(table), dtype=float)
        known = table["estimate"].notna().to_numpy()
        is_bare = np.isnan(ratios).any(axis=1, keepdims=True)
        drawn = np.clip(np.where(is_bare, ratios[:, :1], ratios)[known], *_WIDEST_AXIS)
        names = dict(zip(rows.tolist(), table["term"].map(labels), strict=True))
        panel = Panel(
            Axis(f"{self.label} (95% interval)", log=True),
            Axis(limits=(0.5 - len(rows), 0.5), ticks=names),
            [Rule(x=1, series=None), Intervals(rows[known], *drawn.T)],
            margin={row: ratio_text(*own) for row, own in zip(names, ratios, strict=True)},
        )
        return Figure("forest", f"{self.label}s", [panel])


def label_per_step(label: str, step: float) -> str:
    """“Sphericity (per unit)” becomes “Sphericity (per 0.1)”."""
    before, _, unit = label.rpartition("(per ")
    return f"{before}(per {step:g} {unit}".replace(" unit)", ")")


def ratio_text(ratio: float, lower: float, upper: float) -> str:
    """With digits enough to tell the bounds apart, however small the predictor's unit."""
    if math.isnan(ratio):
        return "not estimated"
    if math.isnan(lower) or math.isnan(upper):
        return without_interval(ratio)
    digits = next((n for n in range(3, 15) if upper >= lower * (1 + 10 ** (2 - n))), 15)
    own, low, high = (f"{value:#.{digits}g}".rstrip(".") for value in (ratio, lower, upper))
    return f"{own} ({low} to {high})"
