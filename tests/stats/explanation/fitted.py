"""Small pipelines of every family, and Shapley values from their definition."""

import itertools
import math
from functools import cache

import numpy as np

from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.learners import find_learner, learner_names
from kitsview.stats.learning.pipeline import Recipe, fit_pipeline
from kitsview.stats.learning.preparation import Layout

FAMILIES = [
    (name, kind) for kind in ("classes", "number", "survival") for name in learner_names(kind)
]
LAYOUT = Layout(np.array([0, 1, 2, 4]), np.array([3]))


def last(outputs):
    return outputs[..., -1]


@cache
def sample(kind, rows=90):
    """Five inputs: one with gaps, one of three levels, one constant, and an interaction."""
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.normal(size=(rows, 3)), rng.integers(0, 3, rows), np.ones(rows)])
    y = x[:, 0] * (1 + (x[:, 3] == 1)) + x[:, 1] + 0.5 * x[:, 2] + 0.5 * rng.normal(size=rows)
    x[rng.random(rows) < 0.15, 1] = np.nan
    if kind == "classes":
        return x, Target(kind, (y > 0.3).astype(int), 2)
    if kind == "number":
        return x, Target(kind, y)
    return x, Target(kind, np.exp(-y / 2), exact=rng.random(rows) < 0.8, times=np.array([0.5, 1.0]))


@cache
def pipeline(name, kind, fused=False, calibration=None):
    x, target = sample(kind)
    halves = Layout(np.array([0, 2, 4]), np.array([3])), Layout(np.array([1]), np.array([], int))
    layouts = halves if fused else (LAYOUT,)
    recipe = Recipe(find_learner(name, kind), layouts, calibration=calibration, inner_folds=2)
    return fit_pipeline(x, target, np.arange(len(x)), recipe, 0)


def by_definition(predict, row, background):
    """The mean, over every order of the inputs, of what each adds."""
    count = len(row)
    worth = {
        kept: predict(np.where(kept, row, background)).mean()
        for kept in itertools.product([False, True], repeat=count)
    }
    values = np.zeros(count)
    for order in itertools.permutations(range(count)):
        kept = [False] * count
        for player in order:
            before, kept[player] = worth[tuple(kept)], True
            values[player] += worth[tuple(kept)] - before
    return values / math.factorial(count)
