"""A support-vector machine with a Gaussian kernel: each class against the rest, or ε-regression.

Probabilities come from a logistic fit to margins that were held out (Platt, 1999).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.linear import LinearModel, ridge_logistic
from kitsview.stats.learning.learners.margin import optimise
from kitsview.stats.learning.learners.neighbours import squared_distances
from kitsview.stats.learning.learners.outputs import Link, alike, responses, starting_scores
from kitsview.stats.penalised import deal_folds

MOST_ROWS = 4000
"""The kernel matrix grows with the square of the rows, so a machine is fitted to a sample."""
TOLERANCE = 1e-3
_TUBE = 0.1
_FOLDS = 4
_ENOUGH_HELD_OUT = 60
"""Of the rarest class."""
_LEAST_SLOPE = 0.3
"""For an SD of the margin. Chance must not turn the ranking over, nor flatten one fold's scores
so far that recalibrating on them would blow up another's."""


@dataclass(frozen=True)
class KernelExpansion:
    support: np.ndarray
    gamma: float
    head: LinearModel
    """Of the likeness to each support vector."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        blocks = squared_distances(x, self.support)
        return np.concatenate([self.from_distances(own) for own in blocks])

    def from_distances(self, squared: np.ndarray) -> np.ndarray:
        likeness = squared * -self.gamma
        return self.head.predict(np.exp(likeness, out=likeness))

    def importance(self) -> None:
        return None


def machines(
    gram: np.ndarray, y: np.ndarray, classes: bool, costs: np.ndarray, used: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each rising cost, the rows' weights, the intercepts, and every row's margin.

    Only the `used` rows are fitted. Each solution starts from the last.
    """
    weights, margins = np.empty((2, len(costs), *y.shape))
    intercepts = np.empty((len(costs), y.shape[1]))
    for k, column in enumerate(y.T):
        aim = 2 * column - 1 if classes else column
        low, high = (used * (column - 1), used * column) if classes else (-1.0 * used, 1.0 * used)
        a, residual, tube = np.zeros(len(y)), np.array(aim), 0.0 if classes else _TUBE
        for step, cost in enumerate(costs):
            intercept = optimise(gram, cost * low, cost * high, tube, TOLERANCE, a, residual)
            weights[step, :, k], intercepts[step, k] = a, intercept
            margins[step, :, k] = aim - residual + intercept
    return weights, intercepts, margins


def _platt(margins: np.ndarray, y: np.ndarray, link: Link) -> tuple[np.ndarray, np.ndarray]:
    """Intercepts and slopes. Targets stop short of 0 and 1, so separated classes stay finite."""
    every = np.column_stack([1 - y, y]) if y.shape[1] == 1 else y
    doubt = 1 / (every @ every.sum(axis=0) + 2)[:, None]
    soft = y * (1 - doubt) + (1 - y) * doubt / (every.shape[1] - 1)
    centre, spread = margins.mean(axis=0), margins.std() or 1.0
    beta = np.zeros((1 + y.shape[1], y.shape[1]))
    beta[0] = start = starting_scores(soft, link)
    design = np.column_stack([np.ones(len(y)), (margins - centre) / spread])
    beta = ridge_logistic(design, soft, 0.01, beta)
    if y.shape[1] == 1 and beta[1, 0] < _LEAST_SLOPE:
        beta[0], beta[1] = start, _LEAST_SLOPE
    return beta[0] - centre @ beta[1:] / spread, beta[1:] / spread


def _heads(
    gram: np.ndarray, y: np.ndarray, link: Link, costs: np.ndarray, folds: np.ndarray
) -> Iterator[LinearModel]:
    weights, intercepts, margins = machines(gram, y, link.is_log_odds, costs, folds >= 0)
    if not link.is_log_odds:
        yield from (LinearModel(*pair, link) for pair in zip(intercepts, weights, strict=True))
        return
    rarest = min(y.sum(axis=0).min(), (1 - y).sum(axis=0).min())
    needed = min(_FOLDS, int(np.ceil(_FOLDS * _ENOUGH_HELD_OUT / rarest)))
    for fold in range(needed):
        out = folds == fold
        margins[:, out] = machines(gram, y, True, costs, ~out)[2][:, out]
    for intercept, weight, margin in zip(intercepts, weights, margins, strict=True):
        shifts, slopes = _platt(margin[folds < needed], y[folds < needed], link)
        yield LinearModel(intercept @ slopes + shifts, weight @ slopes, link)


def _sample(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each stratum in proportion, with at least one row."""
    share = MOST_ROWS / len(strata)
    groups = (np.flatnonzero(strata == stratum) for stratum in np.unique(strata))
    return np.concatenate(
        [rng.permutation(own)[: int(np.ceil(share * len(own)))] for own in groups]
    )


def _models(
    x: np.ndarray, target: Target, settings: Sequence[Setting], seed: int
) -> dict[int, KernelExpansion]:
    rng = np.random.default_rng(seed)
    strata = target.values * (target.kind == "classes")
    if len(x) > MOST_ROWS:
        kept = _sample(strata, rng)
        x, target, strata = x[kept], target[kept], strata[kept]
    y, link = responses(target)
    folds = deal_folds(strata, _FOLDS, rng)
    distances = np.concatenate([own.astype(np.float32) for own in squared_distances(x, x)])
    variance, gram, models = float(x.var(axis=0).sum()) or 1.0, np.empty_like(distances), {}
    for own, costs in alike(settings, "cost"):
        gamma = settings[own[0]]["gamma"] / variance
        np.exp(np.multiply(distances, -gamma, out=gram), out=gram)
        for position, head in zip(own, _heads(gram, y, link, costs, folds), strict=True):
            support = head.coefficients.any(axis=1)
            head = LinearModel(head.intercepts, head.coefficients[support], link)
            models[position] = KernelExpansion(x[support], gamma, head)
    return models


def _grid(rows: int, terms: int) -> list[Setting]:
    """Gamma is in units of 1 / the terms' summed variance. A small one is nearly linear."""
    costs = {0.1: (1.0, 5.0, 25.0), 1.0: (0.3, 1.0, 5.0), 4.0: (1.0, 5.0)}
    return [{"gamma": gamma, "cost": cost} for gamma, own in costs.items() for cost in own]


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> KernelExpansion:
    return _models(x, target, [setting], seed)[0]


def _trial(
    x: np.ndarray, target: Target, settings: Sequence[Setting], seed: int, new: np.ndarray
) -> np.ndarray:
    models = _models(x, target, settings, seed)
    return np.stack([models[position].predict(new) for position in range(len(settings))])


# Its own folds cannot tell whose rows are whose, so several rows of a patient make it too sure.
SVM = Learner(
    "Support-vector machine",
    ("classes", "number"),
    _grid,
    _fit,
    _trial,
    calibrated=False,
    holds_rows=True,
)
