"""Repeated nested cross-validation, and predictions through the folds that never saw a row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from kitsview.core.context import Context, Progress
from kitsview.core.portable import Portable
from kitsview.stats.learning.contract import Matrix, Target, measured, watched_by
from kitsview.stats.learning.folds import deal_folds, strata_of
from kitsview.stats.learning.held_out import HeldOut
from kitsview.stats.learning.pipeline import Pipeline, Recipe, fit_pipeline
from kitsview.stats.threads import one_blas_thread

NEW = -1
"""In place of a fold, for a patient whom no pipeline has seen."""


@dataclass(frozen=True)
class Pipelines:
    """In its methods, `folds` is repeats × rows: where each row was held out, or NEW."""

    final: Pipeline
    """Fitted to every training row."""
    by_fold: tuple[tuple[Pipeline, ...], ...]
    """Repeats × folds, each fitted without its fold's rows."""

    def __iter__(self) -> Iterator[Pipeline]:
        return chain([self.final], *self.by_fold)

    def predictions(self, x: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Repeats × rows × outputs. `x` may have repeats too, as `as_held_out` gives it."""
        x = np.broadcast_to(x, (len(folds), *x.shape[-2:]))
        return self._gather(folds, lambda pipeline, rows: pipeline.predict(x[rows]))

    def cuts(self, folds: np.ndarray) -> np.ndarray:
        return self._gather(folds, lambda pipeline, rows: pipeline.cuts)

    def margins(self, folds: np.ndarray) -> np.ndarray:
        flat = self._gather(folds, lambda pipeline, rows: pipeline.margins.ravel())
        return flat.reshape(*folds.shape, *self.final.margins.shape)

    def held_out(
        self, x: np.ndarray, target: Target, patients: np.ndarray, folds: np.ndarray | None = None
    ) -> HeldOut:
        """Without `folds`, of rows that are all new."""
        own = np.full((1, len(target)), NEW) if folds is None else folds
        predicted = self.predictions(x, own)
        cuts, margins = self.cuts(own), self.margins(own)
        return HeldOut(
            target, patients, predicted, np.maximum(own, 0), cuts, margins, folds is not None
        )

    def _gather(self, folds: np.ndarray, read: Callable[[Pipeline, Any], np.ndarray]) -> np.ndarray:
        is_new = folds[0] == NEW
        pieces: list[tuple[Any, np.ndarray, np.ndarray]] = [
            (repeat, rows, read(pipeline, (repeat, rows)))
            for repeat, own in enumerate(folds)
            for fold, pipeline in enumerate(self.by_fold[repeat])
            if (rows := own == fold).any()
        ]
        if is_new.any() or not pieces:
            pieces.append((slice(None), is_new, read(self.final, (0, is_new))))
        gathered = np.empty((*folds.shape, pieces[0][2].shape[-1]))
        for repeats, rows, values in pieces:
            gathered[repeats, rows] = values
        return gathered


def as_held_out(
    x: Matrix, folds: np.ndarray, trained: Sequence[Sequence[np.ndarray]] = ()
) -> np.ndarray:
    """Each row as the fold that holds it out measures it: repeats × rows × inputs, if they differ.

    `trained` is repeats × folds × rows, where a fold does not train on all the other rows.
    """
    if not callable(x):
        return x
    trained = trained or [[own != fold for fold in range(own.max() + 1)] for own in folds]
    rows = np.arange(folds.shape[1])
    each = (np.array([x(seen) for seen in repeat]) for repeat in trained)
    return np.array([own[fold, rows] for own, fold in zip(each, folds, strict=True)])


def repeated_folds(
    target: Target, patients: np.ndarray, folds: int, repeats: int, seed: int
) -> np.ndarray:
    """Repeats × rows. There are no more folds than can each have every class, or an event."""
    if target.kind != "number":
        strata = strata_of(target)
        needed = [1] if target.kind == "survival" else np.unique(strata)
        folds = min(folds, max(2, min(len(set(patients[strata == own])) for own in needed)))
    random = np.random.default_rng(seed)
    return np.stack([deal_folds(target, patients, folds, random) for _ in range(repeats)])


def cross_validate(
    jobs: Sequence[tuple[Matrix, Recipe]],
    target: Target,
    patients: np.ndarray,
    folds: np.ndarray,
    seed: int,
    context: Context,
) -> list[Pipelines]:
    """Each job, a matrix and a recipe, in the same folds."""
    sizes = (folds.max(axis=1) + 1).tolist()
    seen = [np.ones(len(target), dtype=bool)]
    seen += [own != fold for own, size in zip(folds, sizes, strict=True) for fold in range(size)]
    seeds = np.random.SeedSequence(seed).generate_state(len(seen)) // 2
    fitted = fit_each(
        [
            (x, recipe, rows, int(own))
            for x, recipe in jobs
            for rows, own in zip(seen, seeds, strict=True)
        ],
        target,
        patients,
        context,
    )
    pipelines = iter(fitted)
    return [
        Pipelines(next(pipelines), tuple(tuple(next(pipelines) for _ in range(n)) for n in sizes))
        for _ in jobs
    ]


def fit_each(
    jobs: Sequence[tuple[Matrix, Recipe, np.ndarray, int]],
    target: Target,
    patients: np.ndarray,
    context: Context,
    message: str = "Fitting in each fold",
) -> list[Pipeline]:
    """Side by side. A job is a matrix, a recipe, the rows to train on and a seed."""

    def fit(place: int, progress: Progress) -> Pipeline:
        x, recipe, rows, seed = jobs[place]
        with watched_by(progress):
            return fit_pipeline(measured(x, rows)[rows], target[rows], patients[rows], recipe, seed)

    work: Portable[int, Pipeline] = Portable(
        fit, on_progress=lambda done: context.report(done / len(jobs), message)
    )
    with one_blas_thread():
        return context.map(work, range(len(jobs)), message)


def best_of(candidates: Sequence[Pipelines]) -> Pipelines:
    """In each fold, the one that did best inside it, so that the choice is held out too."""

    def best(*pipelines: Pipeline) -> Pipeline:
        return min(pipelines, key=lambda pipeline: pipeline.inner_loss)

    repeats = zip(*(own.by_fold for own in candidates), strict=True)
    by_fold = tuple(tuple(map(best, *repeat)) for repeat in repeats)
    return Pipelines(best(*(own.final for own in candidates)), by_fold)
