"""Between a target and the scores that a model fits.

A number has one score. Two classes have one, the log-odds of the later class. More have one each.
Only the classes that the training rows hold get a score, and the others get no probability.
"""

from dataclasses import dataclass

import numpy as np

from kitsview.stats.learning.contract import Target


@dataclass(frozen=True)
class Link:
    seen: np.ndarray
    """For each class, whether the training rows held it. Empty for a number."""
    centre: float = 0.0
    scale: float = 1.0

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Predictions, from scores along the last axis."""
        if not len(self.seen):
            return self.centre + self.scale * scores
        if self.seen.sum() == 2:
            chances = np.exp(-np.logaddexp(0, scores * [1.0, -1.0]))
        else:
            chances = np.exp(scores - scores.max(axis=-1, keepdims=True))
            chances /= chances.sum(axis=-1, keepdims=True)
        return self.widen(chances)

    def widen(self, chances: np.ndarray) -> np.ndarray:
        """A column for every class, from one for each class seen."""
        if self.seen.all():
            return chances
        every = np.zeros((*chances.shape[:-1], len(self.seen)))
        every[..., self.seen] = chances
        return every


def outputs(target: Target) -> np.ndarray:
    """The perfect prediction: 1 for the true class, or the number."""
    if target.kind == "number":
        return np.array(target.values, float).reshape(-1, 1)
    return np.eye(target.classes)[target.values.astype(int)]


def responses(target: Target) -> tuple[np.ndarray, Link]:
    """Rows × scores to fit: indicators of classes, or the number with mean 0 and SD 1."""
    y = outputs(target)
    if target.kind == "number":
        link = Link(np.zeros(0, bool), float(y.mean()), float(y.std()) or 1.0)
        return (y - link.centre) / link.scale, link
    seen = np.asarray(y.any(axis=0))
    y = y[:, seen]
    return np.ascontiguousarray(y[:, 1:] if y.shape[1] == 2 else y), Link(seen)


def starting_scores(y: np.ndarray, link: Link) -> np.ndarray:
    """Those that predict the mean, or the prevalence."""
    mean = y.mean(axis=0)
    if not len(link.seen):
        return mean
    return np.log(mean / (1 - mean)) if link.seen.sum() == 2 else np.log(mean)
