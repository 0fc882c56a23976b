"""Between a target and the scores that a model fits.

A number has one score. Two classes have one, the log-odds of the later class. More have one each.
Only the classes that the training rows hold get a score, and the others get no probability.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Predictor, Setting, Target


@dataclass(frozen=True)
class Link:
    seen: np.ndarray
    """For each class, whether the training rows held it. Empty for a number."""
    centre: float = 0.0
    scale: float = 1.0

    @property
    def is_log_odds(self) -> bool:
        """Not for a number, nor where one class alone leaves nothing to fit."""
        return int(self.seen.sum()) > 1

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Predictions, from scores along the last axis."""
        return self.from_means(expected(scores) if self.is_log_odds else scores)

    def from_means(self, means: np.ndarray) -> np.ndarray:
        """Predictions, from averages of the responses."""
        if not len(self.seen):
            return self.centre + self.scale * means
        chances = np.zeros((*means.shape[:-1], len(self.seen)))
        if means.shape[-1] < self.seen.sum():
            earlier, later = (chances[..., own] for own in np.flatnonzero(self.seen))
            np.subtract(1, means[..., 0].clip(0, 1, out=later), out=earlier)
        else:
            chances[..., self.seen] = means.clip(0, 1) if self.is_log_odds else 1.0
        return chances


def expected(log_odds: np.ndarray) -> np.ndarray:
    """The logistic function of one score, or the softmax of several."""
    if log_odds.shape[-1] == 1:
        # In place, since fresh memory for each step costs several times the arithmetic.
        odds = log_odds.clip(-36.0, 36.0)  # beyond that it would round to 1
        np.exp(np.negative(odds, out=odds), out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)
    odds = np.exp(log_odds - log_odds.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def outputs(target: Target) -> np.ndarray:
    """The perfect prediction: 1 for the true class, or the number."""
    if target.kind == "number":
        return np.array(target.values, float).reshape(-1, 1)
    return np.eye(target.classes)[target.values.astype(int)]


def responses(target: Target) -> tuple[np.ndarray, Link]:
    """Rows × scores to fit: indicators of classes, or the number with mean 0 and SD 1."""
    y = outputs(target)
    if target.kind == "number":
        if y.min() == y.max():
            return np.zeros_like(y), Link(np.zeros(0, bool), float(y[0, 0]), 0.0)
        link = Link(np.zeros(0, bool), float(y.mean()), float(y.std()))
        return (y - link.centre) / link.scale, link
    seen = np.asarray(y.any(axis=0))
    y = y[:, seen]
    return np.ascontiguousarray(y[:, 1:] if y.shape[1] == 2 else y), Link(seen)


def starting_scores(y: np.ndarray, link: Link) -> np.ndarray:
    """Those that predict the mean, or the prevalence."""
    mean = y.mean(axis=0)
    if not link.is_log_odds:
        return mean
    return np.log(mean / (1 - mean) if len(mean) == 1 else mean)


def alike(settings: Sequence[Setting], but: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions of settings that differ only in one value, and that value, rising."""
    groups = defaultdict(list)
    for position, setting in enumerate(settings):
        others = tuple(pair for pair in setting.items() if pair[0] != but)
        groups[others].append((setting[but], position))
    for group in groups.values():
        values, positions = zip(*sorted(group), strict=True)
        yield np.array(positions), np.array(values, float)


def along_path(
    path: Callable[[np.ndarray, Target, Sequence[Setting]], Iterable[Predictor]],
    x: np.ndarray,
    target: Target,
    settings: Sequence[Setting],
    seed: int,
    new: np.ndarray,
) -> np.ndarray:
    """Given a `path`, which fits each setting from the last, this is a Learner's `trial`."""
    return np.stack([model.predict(new) for model in path(x, target, settings)])
