"""The one table of held-out predictions, from which every other figure can be computed again."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.reports.shown import Section
from kitsview.analyses.modelling.task import Outcome
from kitsview.core.columns import Column
from kitsview.stats.evaluation import conformal, decisions
from kitsview.stats.learning.held_out import HeldOut


class Predictions:
    """A row for each model, repeat and case."""

    def __init__(self, held_outs: Mapping[str, HeldOut], cases: np.ndarray, outcome: Outcome):
        first, each = next(iter(held_outs.values())), list(held_outs.values())
        repeats, rows = first.folds.shape
        self._outcome, self._held_outs = outcome, each
        places = np.indices((len(each), repeats, rows)).reshape(3, -1)
        values = first.target.values[places[2]]
        predicted = np.concatenate([own.predictions for own in each]).reshape(len(values), -1)
        fields: dict[str, Any] = {
            "case": cases[places[2]],
            "model": pd.Categorical.from_codes(places[0], pd.Index(list(held_outs))),
            "repeat": places[1] + 1,
            "fold": np.ravel([own.folds for own in each]) + 1,
        }
        unit, levels = outcome.column.unit, outcome.column.levels
        self._columns = {"repeat": Column("Repeat"), "fold": Column("Fold")}
        if outcome.kind == "number":
            fields |= {"observed": values, "predicted": predicted[:, 0]}
            self._columns |= {
                "observed": Column("Observed", unit),
                "predicted": Column("Predicted", unit),
                "interval_lower": Column("Interval from", unit),
                "interval_upper": Column("Interval to", unit),
                "capped": Column("At the cap"),
            }
            if outcome.cap is not None:
                fields["capped"] = values >= outcome.cap
        else:
            fields["observed"] = self._class(values)
            labels = {f"probability_{key}": f"Probability: {name}" for key, name in levels.items()}
            if len(levels) == 2:
                labels, predicted = {"probability": outcome.label}, predicted[:, 1:]
            fields |= dict(zip(labels, predicted.T, strict=True))
            self._columns |= {key: Column(label, decimals=3) for key, label in labels.items()} | {
                "observed": Column("Observed", kind="category", levels=levels),
                "predicted": Column("Predicted", kind="category", levels=levels),
                "threshold": Column("Threshold", decimals=3),
                "conformal_set": Column("Conformal set", kind="category"),
            }
        self._table, self._conformal = pd.DataFrame(fields), (-1, dict[str, Any]())

    def section(self, threshold: float | None, level: int) -> Section:
        if (kept := self._conformal)[0] != level:
            kept = self._conformal = level, self._conformal_fields(level)
        fields: dict[str, Any] = {}
        if self._outcome.kind == "classes":
            each = [decisions.with_threshold(own, threshold) for own in self._held_outs]
            if each[0].target.classes == 2:
                fields["threshold"] = np.ravel([own.cuts for own in each])
            fields["predicted"] = self._class(np.ravel([decisions.called(own) for own in each]))
        table = self._table.assign(**fields, **kept[1])
        return Section({"predictions": table}, columns=self._columns)

    def _conformal_fields(self, level: int) -> dict[str, Any]:
        if self._outcome.kind == "number":
            lower, upper = zip(
                *(conformal.bounds(own, level) for own in self._held_outs), strict=True
            )
            return {"interval_lower": np.ravel(lower), "interval_upper": np.ravel(upper)}
        names = list(self._outcome.column.levels.values())
        bits = 1 << np.arange(len(names))
        codes = np.ravel([conformal.sets(own, level) @ bits for own in self._held_outs])
        known, places = np.unique(codes, return_inverse=True)
        texts = [" or ".join(compress(names, code & bits)) or "(empty)" for code in known]
        return {"conformal_set": np.array(texts, object)[places]}

    def _class(self, positions: np.ndarray) -> Any:
        levels = pd.Index(list(self._outcome.column.levels))
        return pd.Categorical.from_codes(positions.astype(int), levels)
