"""What each report is given, and what it gives back."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from kitsview.analyses.modelling.task import Input, Outcome
from kitsview.core.columns import Column, Dictionary, Stage
from kitsview.core.figures import Axis, Band, Figure, Line, Mark
from kitsview.core.properties import cached_property
from kitsview.stats.evaluation.resampling import Scale, Statistic, patient_count, resample
from kitsview.stats.learning.held_out import HeldOut

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Described:
    """Stands in for a Model that predicts from images, which later steps cannot take."""

    name: str
    title: str
    inputs: tuple[Input, ...]
    outcome: Outcome
    decision_time: Stage | None


@dataclass(frozen=True)
class Section:
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: Dictionary = field(default_factory=dict)
    metrics: dict[str, str] = field(default_factory=dict)
    """Labels of the values that it adds to the field `metric`."""


@dataclass(frozen=True)
class Shown:
    """One model's held-out predictions. Marks that stand for patients show the first repeat."""

    title: str
    held_out: HeldOut
    weights: np.ndarray
    cases: np.ndarray
    outcome: Outcome
    _kept: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def once(self, make: Callable[..., Kept], *arguments: Hashable) -> Kept:
        """`make(self, *arguments)`, remembered until the arguments change."""
        key = f"{make.__module__}.{make.__name__}"
        kept = self._kept.get(key)
        if kept is None or kept[0] != arguments:
            kept = self._kept[key] = arguments, make(self, *arguments)
        return kept[1]

    def interval(self, statistic: Statistic, scale: Scale, support: float) -> np.ndarray:
        return resample(statistic, self.held_out, self.weights).interval(scale, support)

    def shares(self, hits: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of hits, repeats × rows, in each of the masks: its patients, and groups × bounds."""
        sizes = np.array([patient_count(self.held_out, own) for own in masks])
        members = masks.astype(float)
        found = hits[:, None] * members
        draws = resample(lambda _, w: (found @ w) / (members @ w), self.held_out, self.weights)
        return sizes, draws.interval("share", sizes).T

    @property
    def classes(self) -> list[str]:
        return list(self.outcome.column.levels.values())

    def class_name(self, position: int) -> str:
        return f"{self.outcome.column.label}: {self.classes[position]}"

    @property
    def class_column(self) -> Column:
        """Describes a field that holds a class as it is stored."""
        return Column(self.outcome.column.label, kind="category", levels=self.outcome.column.levels)

    @property
    def first_repeat(self) -> str:
        """To end the title of a figure of patients."""
        repeats = len(self.held_out.folds)
        return f", in the first of {repeats} repeats" if repeats > 1 else ""

    @cached_property
    def scores(self) -> np.ndarray:
        return self.held_out.predictions[0, :, -1]


def banded(x: np.ndarray, bounds: np.ndarray, name: str = "", series: int = 0) -> list[Mark]:
    """A curve in its 95% band, from the rows of estimate, lower and upper."""
    known = np.isfinite(bounds).all(axis=0)
    x, (estimate, lower, upper) = x[known], bounds[:, known]
    return [Band(x, lower, upper, series=series), Line(x, estimate, name=name, series=series)]


def diagonal(low: float = 0.0, high: float = 1.0) -> Line:
    return Line([low, high], [low, high], style="dashed", series=None)


def share_axis(label: str) -> Axis:
    return Axis(label, limits=(-0.02, 1.02))
