"""The performance table and the paired differences, for any metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.fitting import BASELINE
from kitsview.analyses.wording import COMMON_COLUMNS
from kitsview.core.columns import Column, Dictionary, format_number
from kitsview.core.context import Context
from kitsview.core.figures import Axis, Figure, Intervals, Mark, Panel, Rule
from kitsview.stats.evaluation.comparison import difference, holm
from kitsview.stats.evaluation.resampling import Metric, resample, resamples
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.threads import one_blas_thread

BOUNDS = ["estimate", "lower", "upper"]


class Scores:
    """Models' predictions for the same rows, scored in the same resamples of the patients.

    `titles` names the models, and the first of `metrics` is the main one.
    """

    def __init__(
        self,
        held_outs: Mapping[str, HeldOut],
        titles: Mapping[str, str],
        metrics: Mapping[str, Metric],
        seed: int,
        context: Context,
        unit: str = "",
    ) -> None:
        first = next(iter(held_outs.values()))
        self.held_outs, self.titles = dict(held_outs), dict(titles)
        self.weights = resamples(first.patients, seed)
        # Without their functions, which need not survive the trip from the worker process.
        self.labels = {
            key: Column(metric.title, unit * metric.in_units).title
            for key, metric in metrics.items()
        }
        self.better = {key: metric.better for key, metric in metrics.items() if metric.better}
        self._compared = [key for key in self.better if metrics[key].compared]
        self._rules = {key: (m.scale, m.support(first), m.chance) for key, m in metrics.items()}
        spread = first.target.values.std() if first.target.kind == "number" else 1
        self._decimals = max(3, _decimals(spread) + 2)
        self.main = next(iter(metrics))
        keys = [(name, key) for key in metrics for name in held_outs]
        with one_blas_thread():
            draws = context.map(
                lambda own: resample(metrics[own[1]].statistic, held_outs[own[0]], self.weights),
                keys,
                "Resampling the patients",
            )
        self._draws = dict(zip(keys, draws, strict=True))

    @property
    def columns(self) -> Dictionary:
        model = Column("Model", kind="category", levels=self.titles)
        return {
            **COMMON_COLUMNS,
            "model": model,
            "reference": replace(model, label="Compared with"),
            "metric": Column("Metric", kind="category", levels=self.labels),
            "estimate": Column("Estimate", decimals=self._decimals),
            "lower": Column("Lower 95%", decimals=self._decimals),
            "upper": Column("Upper 95%", decimals=self._decimals),
            "p_adjusted": Column("Holm’s p", decimals=3, floor=0.001),
        }

    def interval(self, model: str, metric: str) -> np.ndarray:
        return self._draws[model, metric].interval(*self._rules[metric])

    def difference(self, model: str, reference: str, metric: str) -> list[float]:
        """The model's less the reference's: estimate, lower, upper and p."""
        first, second = self._draws[model, metric], self._draws[reference, metric]
        return difference(first, second, *self._rules[metric])

    def performance(self) -> pd.DataFrame:
        rows = [[*key, *self.interval(*key)] for key in self._draws]
        return pd.DataFrame(rows, columns=["model", "metric", *BOUNDS])

    def differences(self, pairs: Sequence[tuple[str, str]] | None = None) -> pd.DataFrame:
        """Of (model, reference) pairs; by default, of each model and every later one."""
        pairs = list(combinations(self.held_outs, 2)) if pairs is None else pairs
        rows = []
        for metric in self._compared:
            own = [self.difference(*pair, metric) for pair in pairs]
            adjusted = holm(np.array([each[-1] for each in own]))
            rows += [[*a, metric, *b, c] for a, b, c in zip(pairs, own, adjusted, strict=True)]
        return pd.DataFrame(
            rows, columns=["model", "reference", "metric", *BOUNDS, "p", "p_adjusted"]
        )

    def figure(self) -> Figure:
        """The main metric of each model."""
        bounds = [self.interval(name, self.main) for name in self.held_outs]
        axis = f"{self.labels[self.main]}, with 95% interval"
        panel = forest([self.titles[name] for name in self.held_outs], np.array(bounds), axis)
        title = f"{self.labels[self.main]} of each model; {self.better[self.main]} is better"
        return Figure("performance", title, [panel])

    def differences_figure(self, model: str) -> Figure:
        """One model against each of the others, on the main metric."""
        others = [name for name in self.held_outs if name != model]
        bounds = np.array([self.difference(model, name, self.main)[:3] for name in others])
        side = "above" if self.better[self.main] == "higher" else "below"
        axis = f"Difference in {self.labels[self.main]}, with 95% interval"
        panel = forest([self.titles[name] for name in others], bounds, axis, at=0)
        title = f"Differences: {self.titles[model]} less each other; {side} 0 is in its favour"
        return Figure("differences", title, [panel])


def comparable(names: Sequence[str]) -> list[tuple[str, str]]:
    """Each against the baseline, and those that differ in their learner or their block alone."""
    parts = {name: name.partition(":")[::2] for name in names}
    pairs = [
        (a, b)
        for a, b in combinations(names, 2)
        if b == BASELINE or parts[a][0] == parts[b][0] or parts[a][1] == parts[b][1]
    ]
    return sorted(pairs, key=lambda pair: pair[1] != BASELINE)


def forest(
    names: Sequence[str], bounds: np.ndarray, axis: str, at: float | None = None, blank: str = "–"
) -> Panel:
    """Rows of estimate, lower and upper from the top down, with a reference line `at`."""
    rows, known = -np.arange(len(names), dtype=float), np.isfinite(bounds).all(axis=1)
    marks: list[Mark] = [] if at is None else [Rule(x=at, series=None)]
    width = np.median(np.ptp(bounds[known], axis=1)) if known.any() else None
    texts = [with_bounds(*own, width=width) if np.isfinite(own).all() else blank for own in bounds]
    return Panel(
        Axis(axis),
        Axis(limits=(0.5 - len(rows), 0.5), ticks=dict(zip(rows.tolist(), names, strict=True))),
        [*marks, Intervals(rows[known], *bounds[known].T)],
        margin=dict(zip(rows.tolist(), texts, strict=True)),
    )


def with_bounds(
    estimate: float, lower: float, upper: float, *, width: float | None = None, lead: str = ""
) -> str:
    """Such as “0.66 (0.50 to 0.81)”, to two digits of the interval's width, or of another."""
    decimals = _decimals(width or upper - lower or abs(estimate))
    middle, low, high = (format_number(value, decimals) for value in (estimate, lower, upper))
    return f"{middle} ({lead}{low} to {high})"


def _decimals(size: float) -> int:
    return int(np.clip(1 - np.floor(np.log10(size)), 0, 12)) if 0 < size < np.inf else 2
