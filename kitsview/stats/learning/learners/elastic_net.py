"""The elastic net, with its mixing and its penalty tuned."""

from collections.abc import Sequence

import numpy as np

from kitsview.stats.learning.contract import Learner, Setting, Target
from kitsview.stats.learning.learners.linear import LinearModel
from kitsview.stats.learning.learners.outputs import responses, starting_scores
from kitsview.stats.penalised import Descent


def _grid(rows: int, terms: int) -> list[Setting]:
    """A penalty is a fraction of the least one that keeps every term out."""
    penalties = np.geomspace(1, 1e-3 if rows > terms else 1e-2, 20)
    return [{"mixing": m, "penalty": float(p)} for p in penalties for m in (1.0, 0.5, 0.1)]


def _path(x: np.ndarray, target: Target, settings: Sequence[Setting]) -> list[LinearModel]:
    y, link = responses(target)
    if len(link.seen) and link.seen.sum() == 1:
        flat = LinearModel(starting_scores(y, link), np.zeros((x.shape[1], 1)), link)
        return [flat] * len(settings)
    features = np.ascontiguousarray(x.T)
    descents = {
        mixing: [Descent(features, column, target.kind == "classes", mixing) for column in y.T]
        for mixing in {setting["mixing"] for setting in settings}
    }
    models = []
    for setting in settings:
        own = descents[setting["mixing"]]
        beta = np.column_stack([d.fit(setting["penalty"] * d.first_penalty) for d in own])
        models.append(LinearModel(np.array([d.intercept for d in own]), beta, link))
    return models


def _fit(x: np.ndarray, target: Target, setting: Setting, seed: int) -> LinearModel:
    return _path(x, target, [setting])[0]


def _trial(
    x: np.ndarray, target: Target, settings: Sequence[Setting], seed: int, new: np.ndarray
) -> np.ndarray:
    return np.stack([model.predict(new) for model in _path(x, target, settings)])


ELASTIC_NET = Learner("Elastic net", ("classes", "number"), _grid, _fit, _trial)
