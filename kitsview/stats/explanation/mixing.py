"""What a pipeline predicts for rows that take some inputs from other rows.

Each term comes from one input, so rows are prepared once and their terms are mixed. A harmonised
value thus keeps the batch of the row that it came from.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kitsview.stats.explanation.forms import Form, Score, Sums, TreeSums, along_last
from kitsview.stats.learning.learners.boosting import BoostedTrees
from kitsview.stats.learning.learners.forest import Forest
from kitsview.stats.learning.learners.hazards import ProportionalHazards
from kitsview.stats.learning.learners.linear import Constant, LinearModel
from kitsview.stats.learning.learners.neighbours import Neighbours
from kitsview.stats.learning.learners.network import Network
from kitsview.stats.learning.learners.svm import KernelExpansion
from kitsview.stats.learning.learners.trees import Trees
from kitsview.stats.learning.pipeline import Pipeline
from kitsview.stats.learning.validation import NEW, Pipelines

_BATCH_COST = 1e7
"""Keeps the mixtures of one batch of rows to a few megabytes."""
_UNKNOWN_WORK = 2000
_RECALIBRATION_COST = 80


@dataclass(frozen=True)
class _Totals:
    """Stands in for trees, so that a predictor can be handed their totals."""

    roots: np.ndarray

    def total(self, totals: np.ndarray) -> np.ndarray:
        return totals


def form_of(model: Any, terms: int) -> Form:
    outputs = model.predict(np.zeros((1, terms))).shape[1]
    match model:
        case Constant():
            return Sums(np.zeros((terms, 1)), model.predict, outputs, straight=True)
        case LinearModel(intercepts, coefficients, link):
            straight = not link.is_log_odds
            return Sums(coefficients, lambda t: link(t + intercepts), outputs, straight=straight)
        case ProportionalHazards(coefficients):
            head = replace(model, coefficients=np.ones(1))
            return Sums(coefficients[:, None], head.predict, outputs)
        case Network(weights, biases, last):
            return Sums(weights, lambda t: last.predict(np.maximum(t + biases, 0)), outputs)
        case KernelExpansion(known) | Neighbours(known):
            return Sums(known.T, model.from_distances, outputs, distances=True)
    if isinstance(trees := getattr(model, "trees", None), Trees):
        is_boosted_number = isinstance(model, BoostedTrees) and not model.link.is_log_odds
        straight = isinstance(model, Forest) or is_boosted_number
        return TreeSums(
            trees, replace(model, trees=_Totals(trees.roots)).predict, outputs, straight
        )
    return Form(np.arange(terms), model.predict, _UNKNOWN_WORK, outputs)


class Mixer:
    """Its players are the inputs that the pipeline uses. No other input changes a prediction."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._forms = [form_of(p.predictor, len(p.preparation.sources)) for p in pipeline.parts]
        sources = [
            part.preparation.sources[form.used]
            for part, form in zip(pipeline.parts, self._forms, strict=True)
        ]
        self.inputs = np.unique(np.concatenate(sources))
        self._players = [np.searchsorted(self.inputs, own) for own in sources]
        extra = _RECALIBRATION_COST * bool(pipeline.recalibration)
        self.straight = not extra and all(form.straight for form in self._forms)
        self.row_cost = extra + sum(form.row_cost for form in self._forms)
        self.step_cost = extra + sum(form.step_cost for form in self._forms)

    def swap(
        self, x: np.ndarray, donors: np.ndarray, picks: np.ndarray, groups: np.ndarray, count: int
    ) -> np.ndarray:
        """As `Form.swap`, with `groups` for each input."""
        groups = groups[self.inputs]
        return self._fused(
            x,
            donors,
            picks.shape[1] * count * self.step_cost,
            lambda form, own, other, players, rows: form.swap(
                own, other, picks[rows], groups[players], count
            ),
        )

    def walk(self, x: np.ndarray, starts: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """As `Form.walk`, with `turns` for each player."""
        return self._fused(
            x,
            starts,
            turns.size * self.step_cost,
            lambda form, own, other, players, rows: form.walk(
                own, other, turns[:, players], len(self.inputs)
            ),
        )

    def mix(self, x: np.ndarray, others: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Rows × others × sets × outputs. `kept` is sets × players: those taken from the row."""
        return self._fused(
            x,
            others,
            len(others) * len(kept) * self.row_cost,
            lambda form, own, other, players, rows: along_last(
                form.predict, np.where(kept[:, players], own[:, None, None], other[:, None])
            ),
        )

    def closed_form(self, x: np.ndarray, background: np.ndarray, score: Score) -> np.ndarray:
        """Rows × players: the Shapley values of a `straight` pipeline."""
        parts = zip(
            self._forms, self._terms(x), self._terms(background), self._players, strict=True
        )
        each = [
            form.shapley(own, other, players, len(self.inputs), score)
            for form, own, other, players in parts
        ]
        return np.einsum("br,brp->rp", self.pipeline.shares(x), each)

    def _terms(self, x: np.ndarray) -> list[np.ndarray]:
        parts = zip(self.pipeline.parts, self._forms, strict=True)
        return [part.preparation.terms(x)[:, form.used] for part, form in parts]

    def _fused(
        self, x: np.ndarray, others: np.ndarray, cost: float, ask: Callable[..., np.ndarray]
    ) -> np.ndarray:
        """Late fusion weighs the parts as it does for the row itself."""
        parts = list(
            zip(self._forms, self._terms(x), self._terms(others), self._players, strict=True)
        )
        shares, batches, size = self.pipeline.shares(x), [], max(int(_BATCH_COST / (cost + 1)), 1)
        for rows in (slice(first, first + size) for first in range(0, len(x), size)):
            each = [
                ask(form, own[rows], other, players, rows) for form, own, other, players in parts
            ]
            fused = (
                each[0] if len(each) == 1 else np.einsum("br,br...->r...", shares[:, rows], each)
            )
            mapping = self.pipeline.recalibration
            batches.append(along_last(mapping.apply, fused) if mapping else fused)
        return np.concatenate(batches)


@dataclass(frozen=True)
class Route:
    """A pipeline, and some rows that it never saw."""

    mixer: Mixer
    rows: np.ndarray
    repeats: Sequence[int]
    """Those for which it answers: one, or all for new patients."""


def routes(pipelines: Pipelines, folds: np.ndarray) -> Iterator[Route]:
    """`folds` is repeats × rows. Each row has one route in each repeat."""
    for repeat, own in enumerate(folds):
        for fold in np.unique(own[own != NEW]):
            mixer = Mixer(pipelines.by_fold[repeat][fold])
            yield Route(mixer, np.flatnonzero(own == fold), [repeat])
    if (is_new := folds[0] == NEW).any():
        yield Route(Mixer(pipelines.final), np.flatnonzero(is_new), range(len(folds)))
