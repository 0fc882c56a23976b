"""A random survival forest, split on log-rank scores.

A node holds the events seen and expected in each of up to three periods. Their ratio, over the
leaves that a row reaches, scales the overall hazard in that period. So curves may cross, and a
node needs a few numbers rather than a whole curve.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.hazards import follow_up
from kitsview.stats.learning.learners.outputs import alike
from kitsview.stats.learning.learners.trees import Grower, Trees, bootstrap
from kitsview.stats.survival.hazard import while_at_risk
from kitsview.stats.survival.kaplan_meier import kaplan_meier

_EVENTS_PER_PERIOD = 50
_MOST_PERIODS = 3
_MOST_LEAVES = 200
_TUNING_SHARE = 1 / 4
_FAINT = 2.0**-30
"""An output this faint sways no split, yet the grower still averages it in every node."""


@dataclass(frozen=True)
class SurvivalForest:
    trees: Trees
    """Their outputs are each period's log-rank score, then its expected events times `_FAINT`."""
    hazards: np.ndarray
    """Periods × times: the part of the overall cumulative hazard that falls in each."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        return _survival(self.trees.total(x), self.hazards)

    def importance(self) -> np.ndarray:
        return self.trees.shares()


def _survival(totals: np.ndarray, hazards: np.ndarray) -> np.ndarray:
    excess, expected = np.split(totals, 2, axis=-1)
    ratios = np.maximum(1 + _FAINT * excess / np.where(expected > 0, expected, np.inf), 0)
    return np.exp(-np.einsum("ip,pt->it", ratios, hazards))


def _responses(target: Target) -> tuple[np.ndarray, np.ndarray]:
    """The outputs to grow on, and the hazards by period. Each period has about as many events."""
    time, event, times = follow_up(target)
    curve = kaplan_meier(time, event, entry=target.entry)
    count = int(np.clip(event.sum() // _EVENTS_PER_PERIOD, 1, _MOST_PERIODS))
    period = (np.cumsum(curve.events) - curve.events) * count // (event.sum() + 1)
    within = period[:, None] == np.arange(count)
    rates = within * (curve.events / curve.at_risk)[:, None]
    expected = while_at_risk(curve, rates, time, target.entry)
    seen = within[np.searchsorted(curve.time, time)] * event[:, None]
    y = np.hstack([seen - expected, _FAINT * expected])
    # On Kaplan–Meier's scale, so that ratios of 1 give its curve however many times are tied.
    steps = -np.log(np.maximum(1 - curve.events / curve.at_risk, 1e-3))
    reached = np.vstack([np.zeros(count), np.cumsum(within * steps[:, None], axis=0)])
    return y, reached[np.searchsorted(curve.time, times, side="right")].T


def _grid(rows: int, terms: int) -> list[Setting]:
    fixed = {"trees": 200 if rows < 2500 else 100, "leaf": max(math.ceil(rows / _MOST_LEAVES), 5)}
    tries = max(math.ceil(math.sqrt(terms)), math.ceil(min(terms, 100) / 3))
    return [{"shrinkage": s, "tries": tries, **fixed} for s in (400.0, 100.0, 20.0, 2.0)]


def _grow(x: np.ndarray, y: np.ndarray, setting: Setting, seed: int, share: float) -> Trees:
    weights = bootstrap(math.ceil(share * setting["trees"]), len(y), seed)
    return Grower(x).forest(y, weights, int(setting["leaf"]), int(setting["tries"]), seed)


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> SurvivalForest:
    y, hazards = _responses(target)
    trees = _grow(x, y, setting, seed, 1.0)
    return SurvivalForest(trees.shrunk(np.array([setting["shrinkage"]])), hazards)


def _trial(
    x: np.ndarray, target: Target, settings: Sequence[Setting], seed: int, new: np.ndarray
) -> np.ndarray:
    """The same trees serve every shrinkage, and a forest is tuned on the first of its trees."""
    y, hazards = _responses(target)
    survival = np.empty((len(settings), len(new), hazards.shape[1]))
    for own, shrinkages in alike(settings, "shrinkage"):
        totals = _grow(x, y, settings[own[0]], seed, _TUNING_SHARE).shrunk(shrinkages).total(new)
        survival[own] = [_survival(each, hazards) for each in np.hsplit(totals, len(own))]
    return survival


SURVIVAL_FOREST = Learner("Survival forest", ("survival",), _grid, _fit, _trial)
