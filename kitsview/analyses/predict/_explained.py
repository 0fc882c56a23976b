"""A model, the patients that it is explained in, and what `explain`'s figures have in common."""

from dataclasses import dataclass

import numpy as np

from kitsview.analyses.modelling.model import Model
from kitsview.core.columns import Column
from kitsview.core.errors import InputError
from kitsview.core.figures import Axis
from kitsview.stats.explanation.forms import Score
from kitsview.stats.explanation.mixing import Route, routes
from kitsview.stats.explanation.shapley import Attribution

SHOWN = 12
"""The most inputs in one figure."""
RAISES, LOWERS = 1, 0
"""Series."""
_LONGEST_NAME = 34


@dataclass(frozen=True)
class Explained:
    model: Model
    cases: np.ndarray
    x: np.ndarray
    folds: np.ndarray
    label: str
    score: Score
    shares: Attribution

    @property
    def strengths(self) -> np.ndarray:
        """Each input's mean absolute SHAP value."""
        return np.abs(self.shares.pushes).mean(axis=0)

    @property
    def ranking(self) -> list[int]:
        """The inputs that can predict, the strongest first."""
        order = np.argsort(-self.strengths, kind="stable").tolist()
        return [place for place in order if self.model.inputs[place].block != "batch"]

    @property
    def unit(self) -> str:
        """Of a difference between two predictions."""
        outcome = self.model.outcome
        return outcome.column.unit if outcome.kind == "number" else "probability"

    @property
    def push_axis(self) -> Axis:
        return Axis(Column("SHAP value", self.unit).title)

    def column(self, place: int) -> Column:
        return self.model.inputs[place].column

    def name(self, place: int, ending: str = "") -> str:
        """Short enough for a tick, so that no plot cuts into a value at its end."""
        ending = _shortened(ending, _LONGEST_NAME * 2 // 3)
        return _shortened(self.column(place).label, _LONGEST_NAME - len(ending)) + ending

    def input_axis(self, place: int) -> Axis:
        column = self.column(place)
        if column.kind == "number":
            return Axis(column.title)
        ticks = {float(code): name for code, name in enumerate(column.levels.values())}
        return Axis(column.title, limits=(-0.5, len(ticks) - 0.5), ticks=ticks)

    def place_of(self, name: str) -> int:
        places = {self.model.inputs[place].name: place for place in self.ranking}
        if name not in places:
            known = ", ".join(list(places)[:SHOWN])
            raise InputError(f"The model has no input “{name}”.", f"Its strongest are: {known}.")
        return places[name]

    def routes(self, rows: np.ndarray | slice = slice(None)) -> list[Route]:
        return list(routes(self.model.pipelines, self.folds[:, rows]))

    def some_rows(self, count: int) -> np.ndarray:
        """Spread evenly from the lowest prediction to the highest."""
        order = np.argsort(self.shares.predictions, kind="stable")
        return order[np.linspace(0, len(order) - 1, min(count, len(order))).round().astype(int)]


def _shortened(text: str, length: int) -> str:
    end = length // 3
    return text if len(text) <= length else f"{text[: length - end - 1]}…{text[-end:]}"


def rows_axis(names: list[str]) -> Axis:
    """Named rows at 0, −1, −2 and so on."""
    return Axis(limits=(0.5 - len(names), 0.5), ticks={-float(n): t for n, t in enumerate(names)})
