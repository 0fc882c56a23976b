"""Everything between recorded rows and predictions, fitted to training rows and to nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning import recalibration, selection
from kitsview.stats.learning.contract import Learner, Predictor, Target
from kitsview.stats.learning.folds import deal_folds
from kitsview.stats.learning.preparation import Layout, Preparation, prepare
from kitsview.stats.learning.scoring import conformal_margins, mean_loss, youden_cut

Cuts = Callable[[np.ndarray, Target], np.ndarray]
"""From a training fold's own held-out predictions, rows × outputs, and their truth."""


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
    """With nothing to tune, skip the inner folds and read the cuts from the fitted rows."""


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
    x: np.ndarray,
    target: Target,
    patients: np.ndarray,
    recipe: Recipe,
    seed: int,
) -> Pipeline:
    inner = deal_folds(target, patients, recipe.inner_folds, np.random.default_rng(seed))
    fitted = [_fit_part(x, target, inner, recipe, own, seed) for own in recipe.layouts]
    parts = tuple(part for part, _ in fitted)
    unseen = _fused([own for _, own in fitted], x, [part.columns for part in parts])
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
    inner: np.ndarray,
    recipe: Recipe,
    layout: Layout,
    seed: int,
) -> tuple[Part, np.ndarray]:
    """With the inner folds' predictions at the chosen setting. Each of them prepares afresh."""
    learner = recipe.learner
    preparation, terms = _prepared(x, target, recipe, layout)
    settings = learner.grid(*terms.shape)
    if recipe.only_to_tune and len(settings) == 1:
        predictor = learner.fit(terms, target, settings[0], seed)
        part = Part(layout.columns, preparation, dict(settings[0]), predictor)
        return part, predictor.predict(terms)
    trials = []
    for fold in range(inner.max() + 1):
        seen = inner != fold
        own, train = _prepared(x[seen], target[seen], recipe, layout)
        rest = own.terms(x[~seen])
        if learner.trial:
            trials.append(learner.trial(train, target[seen], settings, seed, rest))
        else:
            fits = (learner.fit(train, target[seen], setting, seed) for setting in settings)
            trials.append(np.stack([fit.predict(rest) for fit in fits]))
    unseen = np.concatenate(trials, axis=1)[:, np.argsort(np.argsort(inner, kind="stable"))]
    best = int(np.nan_to_num(mean_loss(unseen, target), nan=np.inf).argmin())
    predictor = learner.fit(terms, target, settings[best], seed)
    return Part(layout.columns, preparation, dict(settings[best]), predictor), unseen[best]


def _prepared(
    x: np.ndarray, target: Target, recipe: Recipe, layout: Layout
) -> tuple[Preparation, np.ndarray]:
    preparation, terms = prepare(x, target, layout)
    if recipe.keep is None:
        return preparation, terms
    places = selection.select_terms(terms, target, recipe.keep, recipe.select_by)
    return preparation.only(places), terms[:, places]


def _fused(each: list[np.ndarray], x: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    return each[0] if len(each) == 1 else np.einsum("br,bro->ro", _shares(x, blocks), each)


def _shares(x: np.ndarray, blocks: list[np.ndarray]) -> np.ndarray:
    """Even among the blocks of which a row has anything, or else among all."""
    has = np.array([~np.isnan(x[:, columns]).all(axis=1) for columns in blocks])
    has |= ~has.any(axis=0)
    return has / has.sum(axis=0)
