"""What is to be predicted, from what, and in whom."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kitsview.cohort.cohort import Cohort
from kitsview.core.columns import Column, Stage, count_of
from kitsview.stats.learning.contract import Target, TargetKind


@dataclass(frozen=True)
class Input:
    """A predictor. In a matrix, a category is its position in `column.levels`, and a gap is NaN."""

    name: str
    column: Column
    """With its kind filled in."""
    block: str = "clinical"
    """Or "imaging"; or "batch", which predicts nothing: the last input, which is harmonised away,
    and any that is only preserved."""
    preserved: bool = False
    """ComBat keeps its effect on the features."""


@dataclass(frozen=True)
class Outcome:
    name: str
    """Of the column; for survival, of the time."""
    column: Column
    """For classes, its `levels` are in the order of the outputs, so the positive one is second."""
    kind: TargetKind
    cap: float | None = None
    """A number is recorded only up to this."""
    event: str = ""
    event_levels: tuple[str, ...] = ()
    start: str = ""
    """The column of start dates, where the time is a date."""
    times: tuple[float, ...] = ()
    horizon: float | None = None
    """The one of `times` at which a patient's risk is stated."""
    entry: str = ""
    """The column of times of entry, where patients entered late."""

    @property
    def label(self) -> str:
        """Of `score`, with its unit."""
        if self.kind == "number":
            return f"Predicted {self.column.title}"
        if self.kind == "survival":
            return f"Risk by {self.when(self.horizon or 0)}"
        positive = list(self.column.levels.values())[-1]
        is_flag = self.column.kind == "boolean" and positive == "Yes"
        return f"Probability of {self.column.label}" + ("" if is_flag else f": {positive}")

    def when(self, time: float) -> str:
        """Such as “3 years” or “100 days”."""
        if self.column.unit == "days" and time and (years := time / 365.25).is_integer():
            return count_of(int(years), "year")
        return f"{time:g} {self.column.unit}" if self.column.unit else f"time {time:g}"

    def score(self, predictions: np.ndarray) -> np.ndarray:
        """One number from the outputs on the last axis: of classes, the last one's probability."""
        if self.horizon is not None:
            return 1 - predictions[..., self.times.index(self.horizon)]
        return predictions[..., -1]


@dataclass(frozen=True)
class Method:
    """The choices behind a model, with which it can be fitted again."""

    learners: tuple[str, ...]
    """Of several, each fold takes the one that does best inside it."""
    block: str = "both"
    keep: int | None = None
    select_by: Literal["univariate", "mrmr"] = "univariate"
    calibration: Literal["platt", "isotonic"] | None = None
    seed: int = 0


@dataclass(frozen=True)
class Task:
    cases: np.ndarray
    """The id of each row."""
    patients: np.ndarray
    """A number for each row, from 0, which a patient's rows share."""
    x: np.ndarray
    """Rows × inputs, as recorded: nothing is imputed, encoded or scaled."""
    inputs: tuple[Input, ...]
    target: Target
    outcome: Outcome
    decision_time: Stage | None
    test: np.ndarray | None = None
    """True for the rows of a locked test set."""
    notes: tuple[str, ...] = ()
    cohort: Cohort | None = field(default=None, repr=False)
    """The one that it was read from, less any locked test rows."""
    patient_column: str = ""
    """That which names each row's patient, where patients have several rows."""
