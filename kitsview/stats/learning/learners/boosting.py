"""Stochastic gradient boosting. Classes share each tree, with a value each in its leaves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.outputs import Link, alike, responses, starting_scores
from kitsview.stats.learning.learners.trees import Grower, Trees, enough_bins


@dataclass(frozen=True)
class BoostedTrees:
    trees: Trees
    start: np.ndarray
    link: Link

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.link(self.start + self.trees.total(x))

    def importance(self) -> np.ndarray:
        return self.trees.shares()


def _grid(rows: int, terms: int) -> list[Setting]:
    fixed = {
        "rate": 0.1,
        "leaf": 3 if rows < 100 else 5,
        "tries": max(math.ceil(terms / 2), min(terms, 8)),
        "sample": 0.7,
        "ridge": 1.0,
    }
    depths = (1, 3) if rows < 1000 else (2, 5)
    return [{"trees": t, "depth": d, **fixed} for t in (3, 10, 25, 50, 100, 200) for d in depths]


def _boost(grower: Grower, target: Target, setting: Setting, seed: int) -> BoostedTrees:
    y, link = responses(target)
    draws = np.random.default_rng(seed).random((int(setting["trees"]), len(y)), np.float32)
    weights = (draws < setting["sample"]) | (draws == draws.min(axis=1, keepdims=True))
    start = starting_scores(y, link)
    leaf, tries, depth = (int(setting[name]) for name in ("leaf", "tries", "depth"))
    steps = {"rate": setting["rate"], "ridge": setting["ridge"]}
    trees = grower.boosted(
        y, weights, leaf, tries, seed, depth, start=start, classes=link.is_log_odds, **steps
    )
    return BoostedTrees(trees, start, link)


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> BoostedTrees:
    return _boost(Grower(x, enough_bins(len(x))), target, setting, seed)


def _trial(
    x: np.ndarray, target: Target, settings: Sequence[Setting], seed: int, new: np.ndarray
) -> np.ndarray:
    """The longest run is read off at each number of trees."""
    grower, found = Grower(x, enough_bins(len(x))), {}
    for own, counts in alike(settings, "trees"):
        model = _boost(grower, target, settings[own[-1]], seed)
        scores, done = model.start, 0
        for position, count in zip(own, counts.astype(int), strict=True):
            scores, done = scores + model.trees.total(new, slice(done, count)), count
            found[position] = model.link(scores)
    return np.stack([found[position] for position in range(len(settings))])


GRADIENT_BOOSTING = Learner("Gradient boosting", ("classes", "number"), _grid, _fit, _trial)
