"""Survival learners without trees: Kaplan–Meier, Cox regression, and its elastic net."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.linear import LOGISTIC, Constant
from kitsview.stats.learning.learners.outputs import along_path
from kitsview.stats.survival.cox_path import CoxDescent
from kitsview.stats.survival.kaplan_meier import kaplan_meier

_ROWS_PER_TERM = 10
_MOST_TERMS_FOR_A_RIDGE = 300
"""A mix that is nearly a ridge keeps most terms, and its cost grows with their square."""
_MOST_LOG_HAZARD = 6.0
"""Survival is then 1e-175: as good as 0, yet with a logarithm."""


@dataclass(frozen=True)
class ProportionalHazards:
    coefficients: np.ndarray
    log_baseline: np.ndarray
    """Of the cumulative hazard at each time, where every term is 0."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        linear = np.einsum("ij,j->i", x, self.coefficients)  # with @, equal rows can round apart
        logs = np.minimum(linear[:, None] + self.log_baseline, _MOST_LOG_HAZARD)
        return np.exp(-np.exp(logs, out=logs), out=logs)

    def importance(self) -> np.ndarray:
        """The size of each standardised coefficient."""
        return np.abs(self.coefficients)


def follow_up(target: Target) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's time and event, and the times of the outputs."""
    assert target.exact is not None and target.times is not None  # noqa: PT018
    return target.values, target.exact, target.times


def _kaplan_meier(x: np.ndarray, target: Target, setting: Setting, seed: int) -> Constant:
    time, event, times = follow_up(target)
    return Constant(kaplan_meier(time, event, entry=target.entry).survival_at(times))


def _net_grid(rows: int, terms: int) -> list[Setting]:
    """A penalty is a fraction of the least one that keeps every term out."""
    penalties = np.geomspace(0.9, 5e-3 if rows >= _ROWS_PER_TERM * terms else 5e-2, 12)
    mixings = (0.1, 0.5, 1.0) if terms <= _MOST_TERMS_FOR_A_RIDGE else (0.5, 1.0)
    return [{"mixing": m, "penalty": float(p)} for p in penalties for m in mixings]


def _path(x: np.ndarray, target: Target, settings: Sequence[Setting]) -> list[ProportionalHazards]:
    time, event, times = follow_up(target)
    if not event.any():
        flat = ProportionalHazards(np.zeros(x.shape[1]), np.full(len(times), -np.inf))
        return [flat] * len(settings)
    ridge, turn = "ridge" in settings[0], None
    if ridge and x.shape[1] > len(x):
        # A ridge does not mind a turn of the axes, and the rows span only so many.
        values, vectors = np.linalg.eigh(x @ x.T)
        turn = x.T @ (vectors / np.sqrt(np.maximum(values, 1e-6)))
        x = x @ turn
    descents = {
        mixing: CoxDescent(x, time, event, mixing, 1e-6 if ridge else 1e-4, "efron", target.entry)
        for mixing in {setting.get("mixing", 0.0) for setting in settings}
    }
    models = []
    for setting in settings:
        descent = descents[setting.get("mixing", 0.0)]
        penalty = setting["ridge"] / len(x) if ridge else setting["penalty"] * descent.first_penalty
        beta = descent.fit(penalty)
        own = beta if turn is None else turn @ beta
        models.append(ProportionalHazards(own, descent.log_baseline(times)))
    return models


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> ProportionalHazards:
    """A weak penalty is approached in steps, or every term would come in at once."""
    share = setting.get("penalty", 1.0)
    approach = [{**setting, "penalty": 0.5**step} for step in range(1, int(-np.log2(share)) + 1)]
    return _path(x, target, [*approach, setting])[-1]


KAPLAN_MEIER = Learner("Kaplan–Meier", ("survival",), lambda rows, terms: [{}], _kaplan_meier)
_cox = partial(Learner, kinds=("survival",), fit=_fit, trial=partial(along_path, _path))
COX = _cox("Cox regression", grid=LOGISTIC.grid)  # the same ridges keep it finite
PENALISED_COX = _cox("Penalised Cox", grid=_net_grid)
