"""How often a patient's interval covers, and how often shuffling finds an input in noise."""

import numpy as np

from kitsview.core.context import LocalContext
from kitsview.stats.evaluation.metrics import metrics_for
from kitsview.stats.explanation.mixing import routes
from kitsview.stats.explanation.permutation import Permutation
from kitsview.stats.explanation.uncertainty import sampling_interval
from kitsview.stats.learning.contract import Target
from kitsview.stats.learning.learners import find_learner
from kitsview.stats.learning.pipeline import Recipe
from kitsview.stats.learning.preparation import Layout
from kitsview.stats.learning.validation import cross_validate, repeated_folds

ROWS, SAMPLES = 210, 50
PATIENTS = np.arange(ROWS)


def fitted(name, x, y, seed):
    target, layout = Target("classes", y.astype(int), 2), Layout(np.arange(x.shape[1]), y[:0] * 1)
    folds = repeated_folds(target, PATIENTS, 5, 3, seed)
    job = x, Recipe(find_learner(name, "classes"), (layout,), inner_folds=3)
    return cross_validate([job], target, PATIENTS, folds, seed, LocalContext())[0], target, folds


def chance(x):
    """About 18 of 210 are positive."""
    return 1 / (1 + np.exp(2.7 - x @ [0.7, 0.5, 0]))


def coverage(name):
    rng = np.random.default_rng(0)
    new, found = rng.normal(size=(20, 3)), []
    for seed in range(SAMPLES):
        x = rng.normal(size=(ROWS, 3))
        y = rng.random(ROWS) < chance(x)
        pipelines = fitted(name, x, y, seed)[0]
        by_fold = np.array([[own.predict(new)[:, 1] for own in r] for r in pipelines.by_fold])
        found.append(
            [
                (value, *sampling_interval(value, by_fold[..., row], (y.sum(), (~y).sum()), False))
                for row, value in enumerate(pipelines.final.predict(new)[:, 1])
            ]
        )
    value, lower, upper = np.transpose(found, (2, 0, 1))
    usual, true = (np.mean((lower <= aim) & (aim <= upper)) for aim in (value.mean(0), chance(new)))
    print(f"{name}: covers its mean prediction {usual:.1%}, the true probability {true:.1%}")


def false_findings(inputs):
    rng, claims = np.random.default_rng(1), []
    for seed in range(SAMPLES // 2):
        x, y = rng.normal(size=(ROWS, inputs)), rng.random(ROWS) < 0.3
        pipelines, target, folds = fitted("logistic", x, y, seed)
        held_out, auc = pipelines.held_out(x, target, PATIENTS, folds), metrics_for(target)["auc"]
        permutation = Permutation(list(routes(pipelines, folds)), x, held_out, auc, seed)
        claims.append(permutation.importance(np.arange(inputs), LocalContext())[:, 1] > 0)
    print(
        f"{inputs} inputs of noise: {np.mean(claims):.1%} of the intervals lie above 0, and one "
        f"does in {np.any(claims, axis=1).mean():.0%} of the samples"
    )


if __name__ == "__main__":
    false_findings(20)
    for learner in ("logistic", "elastic-net", "random-forest"):
        coverage(learner)
