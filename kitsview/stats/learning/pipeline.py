"""Everything between recorded rows and predictions, fitted to training rows and to nothing else."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from kitsview.stats.learning import recalibration, selection
from kitsview.stats.learning.contract import Learner, Predictor, Setting, Target, allow_cancel
from kitsview.stats.learning.folds import deal_folds
from kitsview.stats.learning.preparation import Layout, Preparation, prepare
from kitsview.stats.learning.scoring import conformal_margins, mean_loss, youden_cut

Cuts = Callable[[np.ndarray, Target], np.ndarray]
"""From a training fold's predictions, rows × outputs, and their truth. They are its inner
folds', or for survival its own."""


@dataclass(frozen=True)
class Recipe:
    learner: Learner
    layouts: tuple[Layout, ...]
    """Several are fused late: each gets a model of its own, and their predictions are averaged."""
    keep: int | None = None
    select_by: selection.Method = "univariate"
    calibration: recalibration.Method | None = None
    cuts: Cuts = youden_cut
    inner_folds: int = 5
    only_to_tune: bool = False
    """With nothing to tune, skip the inner folds, and leave `inner_loss` NaN. Classes and numbers
    then get no recalibration, cuts or margins."""


@dataclass(frozen=True)
class Part:
    columns: np.ndarray
    preparation: Preparation
    setting: Mapping[str, float]
    predictor: Predictor


@dataclass(frozen=True)
class Pipeline:
    parts: tuple[Part, ...]
    recalibration: recalibration.Recalibration | None
    cuts: np.ndarray
    margins: np.ndarray
    inner_loss: float
    """Of its training rows, each predicted by an inner fold that had not seen it."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        each = [part.predictor.predict(part.preparation.terms(x)) for part in self.parts]
        predictions = _fused(each, x, [part.columns for part in self.parts])
        return self.recalibration.apply(predictions) if self.recalibration else predictions

    def shares(self, x: np.ndarray) -> np.ndarray:
        """Parts × rows: the weight of each part in a prediction."""
        return _shares(x, [part.columns for part in self.parts])

    def importance(self, inputs: int) -> np.ndarray | None:
        """The learner's own measure, summed over the terms of each input."""
        total = np.zeros(inputs)
        for part in self.parts:
            if (own := part.predictor.importance()) is None:
                return None
            total += np.bincount(part.preparation.sources, np.abs(own), inputs)
        return total / len(self.parts)


def fit_pipeline(
    x: np.ndarray, target: Target, patients: np.ndarray, recipe: Recipe, seed: int
) -> Pipeline:
    @cache
    def inner() -> np.ndarray:
        return deal_folds(target, patients, recipe.inner_folds, np.random.default_rng(seed))

    parts, terms, trials = zip(
        *(_fit_part(x, target, inner, recipe, layout, seed) for layout in recipe.layouts),
        strict=True,
    )
    blocks = [part.columns for part in parts]
    unseen = None if any(own is None for own in trials) else _fused(trials, x, blocks)
    if target.kind == "survival":
        # A quantile of the inner folds' risks need not be one of this refitted model's.
        own = [part.predictor.predict(each) for part, each in zip(parts, terms, strict=True)]
        loss = np.nan if unseen is None else float(mean_loss(unseen, target))
        return Pipeline(parts, None, recipe.cuts(_fused(own, x, blocks), target), np.empty(0), loss)
    if unseen is None:
        return Pipeline(parts, None, np.empty(0), np.empty(0), np.nan)
    method = recipe.calibration or (None if recipe.learner.calibrated else "platt")
    mapping = None
    if method and target.kind == "classes":
        mapping = recalibration.fit_recalibration(unseen, target.values, method)
        unseen = mapping.apply(unseen)
    cuts, margins = recipe.cuts(unseen, target), conformal_margins(unseen, target)
    return Pipeline(parts, mapping, cuts, margins, float(mean_loss(unseen, target)))


def _fit_part(
    x: np.ndarray,
    target: Target,
    inner: Callable[[], np.ndarray],
    recipe: Recipe,
    layout: Layout,
    seed: int,
) -> tuple[Part, np.ndarray, np.ndarray | None]:
    """With its terms, and the inner folds' predictions at the chosen setting."""
    preparation, terms = _prepared(x, target, recipe, layout)
    settings, best, unseen = recipe.learner.grid(*terms.shape), 0, None
    if len(settings) > 1 or not recipe.only_to_tune:
        trials = _trials(x, target, inner(), recipe, layout, settings, seed)
        best = int(np.nan_to_num(mean_loss(trials, target), nan=np.inf).argmin())
        unseen = trials[best]
    predictor = recipe.learner.fit(terms, target, settings[best], seed)
    return Part(layout.columns, preparation, dict(settings[best]), predictor), terms, unseen


def _trials(
    x: np.ndarray,
    target: Target,
    inner: np.ndarray,
    recipe: Recipe,
    layout: Layout,
    settings: Sequence[Setting],
    seed: int,
) -> np.ndarray:
    """Settings × rows × outputs. Each inner fold prepares and selects afresh."""
    learner, trials = recipe.learner, []
    for fold in range(inner.max() + 1):
        allow_cancel()
        seen = inner != fold
        preparation, terms = _prepared(x[seen], target[seen], recipe, layout)
        rest = preparation.terms(x[~seen])
        if learner.trial:
            trials.append(learner.trial(terms, target[seen], settings, seed, rest))
        else:
            fits = (learner.fit(terms, target[seen], setting, seed) for setting in settings)
            trials.append(np.stack([fit.predict(rest) for fit in fits]))
    return np.concatenate(trials, axis=1)[:, np.argsort(np.argsort(inner, kind="stable"))]


def _prepared(
    x: np.ndarray, target: Target, recipe: Recipe, layout: Layout
) -> tuple[Preparation, np.ndarray]:
    preparation, terms = prepare(x, target, layout)
    if recipe.keep is None:
        return preparation, terms
    places = selection.select_terms(terms, target, recipe.keep, recipe.select_by)
    return preparation.only(places), terms[:, places]


def _fused(each: Sequence[np.ndarray], x: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    return each[0] if len(each) == 1 else np.einsum("br,bro->ro", _shares(x, blocks), each)


def _shares(x: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    """Even among the blocks of which a row has anything, or else among all."""
    has = np.array([~np.isnan(x[:, columns]).all(axis=1) for columns in blocks])
    has |= ~has.any(axis=0)
    return has / has.sum(axis=0)
