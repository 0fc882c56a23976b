"""A single tree, and a random forest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.outputs import Link, alike, responses
from kitsview.stats.learning.learners.trees import Grower, Trees, bootstrap, enough_bins

_TUNING_SHARE = 1 / 3
_MOST_LEAVES = 700


@dataclass(frozen=True)
class Forest:
    trees: Trees
    link: Link

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.link.from_means(self.trees.total(x) / len(self.trees.roots))

    def importance(self) -> np.ndarray:
        return self.trees.shares()


def _tree_grid(rows: int, terms: int) -> list[Setting]:
    depths = [depth for depth in (1, 2, 3, 5, 8, 12) if 2**depth <= 4 * rows]
    return [{"depth": d, "leaf": 3, "shrinkage": s} for d in depths for s in (50.0, 5.0)]


def _forest_grid(rows: int, terms: int) -> list[Setting]:
    fixed = {"trees": 300 if rows < 1000 else 150, "leaf": math.ceil(rows / _MOST_LEAVES)}
    tries = sorted({math.isqrt(terms), max(math.ceil(terms / 2), min(terms, 8))})
    return [{"shrinkage": s, "tries": t, **fixed} for s in (100.0, 20.0, 4.0, 0.2) for t in tries]


def _grower(x: np.ndarray, setting: Setting) -> Grower:
    return Grower(x, enough_bins(len(x))) if "trees" in setting else Grower(x)


def _grow(grower: Grower, y: np.ndarray, setting: Setting, seed: int, share: float) -> Trees:
    leaf = int(setting["leaf"])
    if "trees" not in setting:
        return grower.forest(y, np.ones((1, len(y))), leaf, None, 0, int(setting["depth"]))
    weights = bootstrap(math.ceil(share * setting["trees"]), len(y), seed)
    return grower.forest(y, weights, leaf, int(setting["tries"]), seed)


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> Forest:
    y, link = responses(target)
    trees = _grow(_grower(x, setting), y, setting, seed, 1.0)
    return Forest(trees.shrunk(np.array([setting["shrinkage"]])), link)


def _trial(
    x: np.ndarray, target: Target, settings: Sequence[Setting], seed: int, new: np.ndarray
) -> np.ndarray:
    """The same trees serve every shrinkage, and a forest is tuned on the first of its trees."""
    y, link = responses(target)
    grower, means = _grower(x, settings[0]), np.empty((len(settings), len(new), y.shape[1]))
    for own, shrinkages in alike(settings, "shrinkage"):
        trees = _grow(grower, y, settings[own[0]], seed, _TUNING_SHARE).shrunk(shrinkages)
        means[own] = np.hsplit(trees.total(new) / len(trees.roots), len(own))
    return link.from_means(means)


_learner = partial(Learner, kinds=("classes", "number"), fit=_fit, trial=_trial)
TREE = _learner("Decision tree", grid=_tree_grid)
RANDOM_FOREST = _learner("Random forest", grid=_forest_grid)
